//! A bar for each erg, in submit order, as tall as its GPU time.

#![cfg(target_arch = "wasm32")]

use std::ops::Range;

use ergscope_api::{Bar, Place, Term};
use ergscope_model::units::time_or_unknown;
use leptos::prelude::*;

use crate::browser::remote::{Remote, aria_busy};
use crate::charts::canvas::Painter;
use crate::charts::id_bars::{GUTTER_PX, bar_at, bar_px, draw_ids, fetch_bars, ids_in};
use crate::charts::surface::{ChartInput, ChartSurface};
use crate::charts::theme::Theme;
use crate::charts::{DIMMED_ALPHA, MARK_PX};
use crate::geometry::{Point, Rect};
use crate::state::overlays::{Menu, TooltipText};
use crate::state::selecting::{ClickTarget, Gesture};
use crate::state::viewport::{Axis, Viewport, tick_label, tick_step, ticks};
use crate::widgets::forms::failure;

/// The height of the axis of ids, below the bars.
const AXIS_PX: f64 = 24.0;
/// The room above the tallest bar.
const TOP_PX: f64 = 12.0;
const MIN_TICK_SPACING_PX: f64 = 32.0;

#[derive(Clone, Copy)]
struct Bars {
    surface: ChartSurface,
    bars: Remote<Vec<Bar>>,
}

fn target(bar: &Bar) -> ClickTarget {
    ClickTarget { term: Term::erg(bar.id), place: bar.place, selected: bar.selected }
}

impl ChartInput for Bars {
    fn drag_selects(self, at: Point) -> bool {
        at.y > self.surface.size.get_untracked().height - AXIS_PX
    }

    fn select_range(self, range: Range<f64>, gesture: Gesture) {
        let store = self.surface.store;
        let ids = ids_in(self.surface, range);
        let scope = store.totals.map(|totals| totals.scope.ids.clone()).flatten();
        let inside = scope.is_some_and(|scope| scope.start <= ids.start && ids.end <= scope.end);
        if !ids.is_empty() {
            let place = if inside { Place::InScope } else { Place::Unframed };
            store.click(ClickTarget { term: Term::Ergs(ids), place, selected: false }, gesture);
        }
    }

    fn click(self, at: Point, gesture: Gesture) {
        if let Some(bar) = bar_at(self.surface, self.bars, at) {
            self.surface.store.click(target(&bar), gesture);
        }
    }

    fn tooltip(self, at: Point) -> Option<TooltipText> {
        let bar = bar_at(self.surface, self.bars, at)?;
        let mut lines = vec![format!("Erg {} · GPU time {}", bar.id, time_or_unknown(bar.gpu_time_ns))];
        if bar.ids.len() > 1 {
            lines.push(format!("The longest of {} ergs here", bar.ids.len()));
        }
        let title = bar.shader.map_or_else(|| bar.name.clone(), |shader| format!("{shader} {}", bar.name));
        Some(TooltipText { title, lines })
    }

    fn menu(self, at: Point, at_px: Point) -> Option<Menu> {
        bar_at(self.surface, self.bars, at).map(|bar| Menu {
            at_px,
            target: target(&bar),
            shader: bar.shader,
        })
    }
}

impl Bars {
    fn draw(self, painter: &Painter, theme: &Theme, view: Viewport, bars: &[Bar]) {
        let surface = self.surface;
        let floor = painter.height - AXIS_PX;
        let Some(tallest_ns) = bars.iter().filter_map(|bar| bar.gpu_time_ns).max().map(|ns| ns.max(1) as f64)
        else {
            let why = "No erg here has a time. The notices say why; --timing erg or --timing isolated records them.";
            return painter.text(
                if bars.is_empty() { "There are no ergs." } else { why },
                GUTTER_PX,
                floor / 2.0,
                &theme.muted,
            );
        };
        let y = |ns: f64| floor - ns / tallest_ns * (floor - TOP_PX);
        let step_ns = tick_step(tallest_ns, (floor - TOP_PX) / MIN_TICK_SPACING_PX);
        let levels = || ticks(Viewport { start: 0.0, end: tallest_ns }, step_ns);
        for ns in levels() {
            painter.fill(Rect::new(GUTTER_PX, y(ns), painter.width, 1.0), &theme.line, 0.7);
        }

        let selection = surface.store.selection.read();
        let has_scope = selection.scope != ergscope_api::Scope::None;
        let has_terms = !selection.terms.is_empty();
        let hovered = surface.hovered_id();
        for bar in bars {
            let (x, width) = bar_px(surface, view, &bar.ids);
            if let Some(top) = bar.gpu_time_ns.map(|ns| y(ns as f64).min(floor - 1.0)) {
                let alpha = if has_scope && !bar.selected { DIMMED_ALPHA } else { 1.0 };
                painter.fill(Rect::new(x, top, width, floor - top), theme.colour(bar.colour), alpha);
            }
            if has_terms && bar.any_selected {
                painter.fill(Rect::new(x, floor + 2.0, width, MARK_PX), &theme.accent, 1.0);
            }
            if hovered.is_some_and(|id| bar.ids.contains(&id)) {
                painter.fill(Rect::new(x, 0.0, width, floor), &theme.text, 0.1);
            }
        }
        // The gutter is painted last, over the bars that reach into it.
        painter.fill(Rect::new(0.0, 0.0, GUTTER_PX, painter.height), &theme.surface, 1.0);
        for ns in levels() {
            let label = tick_label(ns, step_ns, tallest_ns);
            painter.text(&label, GUTTER_PX - 8.0 - painter.text_width(&label), y(ns), &theme.muted);
        }
        draw_ids(surface, painter, theme, view, floor + 15.0);
    }
}

#[component]
pub fn ErgBars() -> impl IntoView {
    let surface = ChartSurface::new(Axis::Ergs, GUTTER_PX);
    let store = surface.store;
    let bars = fetch_bars(surface, move |query| {
        store.viewer_api(&format!("ergs?{query}&{}", store.selection_query()))
    });
    let chart = Bars { surface, bars };
    surface.paint(move |painter, theme, view| {
        bars.map(|bars| chart.draw(painter, theme, view, bars));
    });
    view! {
        <div class="chart-panel" role="tabpanel" aria-busy=aria_busy(bars.busy)>
            {surface.view(chart, "GPU time of each erg", 0.0)}{failure(bars.error)}
        </div>
    }
}
