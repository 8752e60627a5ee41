//! A bar for each frame. Clicking and dragging here chooses the scope.

#![cfg(target_arch = "wasm32")]

use std::ops::Range;

use ergscope_api::{Bar, BarsQuery, Scope};
use ergscope_model::units::{count, counted, time, time_or_unknown};
use leptos::prelude::*;

use crate::browser::fetch::{Remote, encode};
use crate::charts::canvas::{Painter, Rect, Theme};
use crate::charts::surface::{ChartInput, Point, Surface};
use crate::state::axes::Axis;
use crate::state::selecting::{Gesture, extend_frames};
use crate::state::viewport::{Viewport, tick_step, ticks};

const GUTTER_PX: f64 = 64.0;
const AXIS_PX: f64 = 14.0;
const TOP_PX: f64 = 5.0;
/// A frame longer than this many medians is a hitch. The strip is a little taller than that.
const HITCH: f64 = 2.0;
const TALLEST: f64 = 2.4;

/// The bars of a chart over ids, each at least two pixels wide.
pub fn bars_of(surface: Surface, url: impl Fn(String) -> String + Send + Sync + 'static) -> Remote<Vec<Bar>> {
    Remote::new(move || {
        let view = surface.view.get().filter(|_| surface.size.get().0 > 0.0)?;
        Some(url(encode(&BarsQuery {
            from: view.start as u32,
            to: view.end as u32,
            bars: (surface.plot_px() / 2.0) as u32,
        })))
    })
}

pub fn bar_at(surface: Surface, bars: Remote<Vec<Bar>>, at: Point) -> Option<Bar> {
    let id = surface.value_at(at.x)? as u32;
    bars.map(|bars| bars.iter().find(|bar| bar.ids.contains(&id)).cloned())?
}

/// A bar's left edge and width, with a gap to the next where there is room.
pub fn bar_px(surface: Surface, view: Viewport, ids: &Range<u32>) -> (f64, f64) {
    let (left, right) = surface.edges_px(view, ids.start.into(), ids.end.into());
    let gap = if right - left > 2.5 { ((right - left) * 0.12).clamp(1.0, 4.0) } else { 0.0 };
    (left + gap / 2.0, right - left - gap)
}

/// Ids under the middle of their bars.
pub fn draw_ids(surface: Surface, painter: &Painter, theme: &Theme, view: Viewport, y: f64) {
    let last = surface.store.limits(surface.axis).end;
    for id in ticks(view, tick_step(view.span(), surface.plot_px() / 70.0)).filter(|&id| id < last) {
        let label = count(id as u64);
        let (left, right) = surface.edges_px(view, id, id + 1.0);
        let half = painter.text_width(&label) / 2.0;
        if (left + right) / 2.0 + half < painter.width {
            painter.text(&label, (left + right) / 2.0 - half, y, &theme.muted);
        }
    }
}

#[derive(Clone, Copy)]
struct Strip {
    surface: Surface,
    bars: Remote<Vec<Bar>>,
    median_ns: f64,
}

impl ChartInput for Strip {
    fn drag_selects(self, _: Point) -> bool {
        true
    }

    fn select_range(self, range: Range<f64>, _: Gesture) {
        let frames = range.start as u32
            ..(range.end.ceil() as u32).min(self.surface.store.limits(Axis::Frames).end as u32);
        if !frames.is_empty() {
            self.surface.store.set_scope(Scope::Frames(frames), true);
        }
    }

    fn click(self, at: Point, gesture: Gesture) {
        let (store, Some(bar)) = (self.surface.store, bar_at(self.surface, self.bars, at)) else { return };
        let extended = store.selection.with(|selection| extend_frames(&selection.scope, bar.id));
        store.set_scope(if gesture == Gesture::Replace { Scope::frame(bar.id) } else { extended }, true);
    }

    fn describe(self, at: Point) -> Option<(String, Vec<String>)> {
        let bar = bar_at(self.surface, self.bars, at)?;
        let mut lines = vec![
            format!("Frame time {}", time_or_unknown(bar.duration_ns)),
            format!("GPU time {}", time_or_unknown(bar.gpu_time_ns)),
        ];
        if self.is_hitch(&bar) {
            lines.push(format!("{:.1} times the median", bar.duration_ns? as f64 / self.median_ns));
        }
        if bar.compiles > 0 {
            lines.push(format!("{} here, which spoils timing", counted(bar.compiles, "shader compile")));
        }
        let own_number = bar.program_frame.filter(|&number| number != u64::from(bar.id));
        lines.extend(own_number.map(|number| format!("The program's frame {}", count(number))));
        lines.extend(bar.disturbed.then(|| "Slowed by snapshots, and left out of statistics".to_owned()));
        lines.extend(bar.sampled.then(|| "Has counter samples".to_owned()));
        if bar.ids.len() > 1 {
            lines.push(format!("The longest of {} frames here", bar.ids.len()));
        }
        Some((format!("Frame {}", bar.id), lines))
    }
}

impl Strip {
    fn is_hitch(self, bar: &Bar) -> bool {
        !bar.disturbed && bar.duration_ns.is_some_and(|ns| ns as f64 > HITCH * self.median_ns)
    }

    fn draw(self, painter: &Painter, theme: &Theme, view: Viewport) {
        let surface = self.surface;
        let floor = painter.height - AXIS_PX;
        let y = |ns: f64| floor - (ns / self.median_ns / TALLEST).min(1.0) * (floor - TOP_PX);
        let chosen = match surface.store.selection.get().scope {
            Scope::Frames(frames) => frames,
            Scope::All => 0..surface.store.limits(Axis::Frames).end as u32,
            Scope::None | Scope::Time(_) => 0..0,
        };
        if !chosen.is_empty() {
            let (left, right) = surface.edges_px(view, chosen.start.into(), chosen.end.into());
            painter.fill(Rect::new(left - 1.0, 0.0, right - left + 2.0, floor), &theme.accent, 0.16);
            painter.fill(Rect::new(left - 1.0, floor, right - left + 2.0, 2.0), &theme.accent, 1.0);
        }
        let hovered = surface.hover.get().and_then(|at| surface.value_at(at.x)).map(|id| id as u32);
        self.bars.map(|bars| {
            for bar in bars {
                let (x, width) = bar_px(surface, view, &bar.ids);
                let colour = match (self.is_hitch(bar), chosen.contains(&bar.id)) {
                    (true, _) => &theme.warn,
                    (_, true) => &theme.accent,
                    _ => &theme.neutral,
                };
                // The frame is pale, and the GPU's part of it solid.
                let pale = if self.is_hitch(bar) { 0.7 } else { 0.45 };
                for (ns, alpha) in [(bar.duration_ns, pale), (bar.gpu_time_ns.min(bar.duration_ns), 1.0)] {
                    let top = y(ns.unwrap_or(0) as f64);
                    painter.fill(Rect::new(x, top, width, floor - top), colour, alpha);
                }
                if bar.sampled {
                    painter.fill(Rect::new(x, 1.0, width + 1.0, 3.0), theme.colour(Some(2)), 1.0);
                }
                if bar.compiles > 0 || bar.disturbed {
                    let side = 7.0;
                    let mark = |side: f64| Rect::new(x + (width - side) / 2.0, 10.0 - side / 2.0, side, side);
                    painter.fill(mark(side + 2.0), &theme.surface, 1.0);
                    painter.fill(mark(side), &theme.text, 0.8);
                }
                if hovered.is_some_and(|id| bar.ids.contains(&id)) {
                    painter.fill(Rect::new(x, 0.0, width, floor), &theme.text, 0.12);
                }
            }
        });
        painter.fill(Rect::new(0.0, 0.0, GUTTER_PX, painter.height), &theme.surface, 1.0);
        painter.fill(Rect::new(GUTTER_PX, y(self.median_ns), painter.width, 1.0), &theme.text, 0.2);
        painter.text("Frames", 10.0, 11.0, &theme.text);
        painter.text(&time(self.median_ns), 10.0, y(self.median_ns), &theme.muted);
        draw_ids(surface, painter, theme, view, floor + 8.0);
    }
}

#[component]
pub fn FrameStrip() -> impl IntoView {
    let surface = Surface::new(Axis::Frames, GUTTER_PX);
    let store = surface.store;
    let strip = Strip {
        surface,
        bars: bars_of(surface, move |query| store.viewer_api(&format!("frames?{query}"))),
        median_ns: store.overview.with_value(|overview| overview.median_frame_ns).unwrap_or(1).max(1) as f64,
    };
    surface.paint(move |painter, theme, view| strip.draw(painter, theme, view));
    view! { <section class="frame-strip" aria-label="Frames">{surface.view(strip, "Frame times", 0.0)}</section> }
}
