//! The timeline: frames, CPU calls, and each queue's passes over its ergs.

#![cfg(target_arch = "wasm32")]

use std::ops::Range;

use ergscope_api::{LaneKind, Place, Scope, Selection, Term, TileBox};
use ergscope_model::units::{count, counted, time};
use leptos::prelude::*;

use super::counter_tracks::CounterTracks;
use super::layout::{self, GUTTER_PX, Layout, RULER_PX, Row};
use super::loader::Loader;
use super::{draw, tiles};
use crate::charts::surface::{ChartInput, Point, Surface};
use crate::state::axes::Axis;
use crate::state::selecting::{Gesture, Target, extend_frames};
use crate::state::viewport::Viewport;
use crate::widgets::forms::failure;
use crate::widgets::overlay_layer::Menu;

/// How much is left of an erg that is not selected, and the height of the mark under one that is.
pub const DIMMED: f64 = 0.25;
pub const MARK_PX: f64 = 3.0;
/// How far beside a thin box the pointer still finds it.
const REACH_PX: f64 = 3.0;

#[derive(Clone, Copy)]
pub struct Timeline {
    pub surface: Surface,
    pub rows: StoredValue<Vec<Row>>,
    pub loader: Loader,
    pub counters: CounterTracks,
}

pub struct Hit {
    pub lane: u32,
    pub kind: LaneKind,
    pub event: TileBox,
    pub name: String,
}

impl Hit {
    fn target(&self) -> Option<Target> {
        let term = match self.kind {
            LaneKind::Ergs => Term::erg(self.event.id),
            LaneKind::Spans => Term::Ergs(self.event.launched.clone()?),
            _ => Term::Pass(self.event.path?),
        };
        Some(Target { term, place: self.event.place, selected: self.event.selected })
    }
}

impl Timeline {
    pub fn hit(self, at: Point) -> Option<Hit> {
        let ns = self.surface.value_at(at.x).filter(|_| at.y > RULER_PX)?;
        let y = at.y + self.surface.scroll_px.get();
        let reach_ns = self.surface.view.get()?.span() / self.surface.plot_px() * REACH_PX;
        let rows = self.rows.read_value();
        let row = rows.iter().find(|row| (row.top..row.top + row.height + 1.0).contains(&y))?;
        let away_ns = |event: &TileBox| {
            (event.start_ns as f64 - ns).max(ns - (event.start_ns + event.duration_ns) as f64)
        };
        let cache = self.loader.cache.read();
        let boxes = cache.boxes(&self.loader.needed.read(), row.lane);
        let (event, name) = boxes.into_iter().min_by(|a, b| away_ns(a.0).total_cmp(&away_ns(b.0)))?;
        (away_ns(event) <= reach_ns).then(|| Hit {
            lane: row.lane,
            kind: row.kind,
            event: event.clone(),
            name: name.to_owned(),
        })
    }
}

impl ChartInput for Timeline {
    fn drag_selects(self, at: Point) -> bool {
        at.y <= RULER_PX
    }

    fn select_range(self, range: Range<f64>, _: Gesture) {
        if self.surface.store.linked.is_some() {
            return self
                .surface
                .store
                .move_view(Axis::Time, |_| Viewport { start: range.start, end: range.end });
        }
        self.surface.store.set_scope(Scope::Time(range.start as u64..range.end as u64 + 1), false);
    }

    fn click(self, at: Point, gesture: Gesture) {
        let store = self.surface.store;
        let hit = self.hit(at);
        if let Some(linked) = store.linked {
            let term =
                hit.and_then(|hit| hit.event.shader.map(Term::Shader).or(hit.event.path.map(Term::Pass)));
            return linked.clicked.run(term);
        }
        let scope = store.selection.get().scope;
        match (hit.as_ref().and_then(Hit::target), hit) {
            (Some(target), _) => store.click(target, gesture),
            (_, Some(Hit { kind: LaneKind::Frames, event, .. })) if gesture != Gesture::Replace => {
                store.set_scope(extend_frames(&scope, event.id), false);
            }
            (_, Some(Hit { kind: LaneKind::Frames, event: TileBox { id: frame, .. }, .. }))
            | (_, Some(Hit { event: TileBox { place: Place::InFrame(frame), .. }, .. })) => {
                store.set_scope(Scope::frame(frame), false)
            }
            _ if gesture == Gesture::Replace => store.set_selection(Selection::of(scope), false),
            _ => {}
        }
    }

    fn double_click(self, at: Point) {
        if let Some(Hit { event, .. }) = self.hit(at) {
            self.surface.store.move_view(Axis::Time, |_| {
                Viewport::from(event.start_ns..event.start_ns + event.duration_ns).padded()
            });
        }
    }

    fn describe(self, at: Point) -> Option<(String, Vec<String>)> {
        let Some(Hit { kind, event, name, .. }) = self.hit(at) else { return self.counters.describe(at) };
        let duration = time(event.duration_ns as f64);
        let (title, line) = match (kind, event.shader) {
            (LaneKind::Ergs, Some(shader)) => {
                (format!("{shader} {name}"), format!("Erg {} · {duration}", event.id))
            }
            (LaneKind::Ergs, None) => (name, format!("Erg {} · {duration}", event.id)),
            (LaneKind::Frames, _) => (format!("{name} {}", event.id), duration),
            (LaneKind::Spans, _) => (name, format!("{duration} on the CPU")),
            (LaneKind::Barriers, _) => (name, format!("{duration}, unattributed in its pass")),
            _ if event.has_waits => {
                (name, format!("{duration} with any waits between its ergs, which tables leave out"))
            }
            _ => (name, duration),
        };
        let crowd = (event.count > 1)
            .then(|| format!("One of {} here, {} in all", count(event.count), time(event.sum_ns as f64)));
        let launched = event
            .launched
            .map(|ergs| format!("Launches {}. Click to select.", counted(ergs.end - ergs.start, "erg")));
        Some((title, std::iter::once(line).chain(launched).chain(crowd).collect()))
    }

    fn menu(self, at: Point, at_px: (f64, f64)) -> Option<Menu> {
        let hit = self.hit(at).filter(|_| self.surface.store.linked.is_none())?;
        Some(Menu { at_px, target: hit.target()?, shader: hit.event.shader })
    }
}

#[component]
pub fn TimelineChart(#[prop(optional)] all_counters: bool) -> impl IntoView {
    let surface = Surface::new(Axis::Time, GUTTER_PX);
    let compact = surface.store.linked.is_some();
    let mut counters = CounterTracks::new(surface, all_counters);
    let Layout { rows, counters_top, height } =
        layout::lay_out(&surface.store.overview.read_value().lanes, compact, counters.height_px());
    counters.top_px = counters_top;
    let rows = StoredValue::new(rows);
    let needed = Memo::new(move |_| {
        let top = surface.scroll_px.get();
        let (width, height) = surface.size.get();
        let rows = rows.read_value();
        let mut visible = rows.iter().filter(|row| row.top + row.height >= top && row.top < top + height);
        let first = visible.next().map_or(0, |row| row.lane);
        let lanes = first..visible.next_back().map_or(first, |row| row.lane) + 1;
        let view = surface.view.get().filter(|_| width > 0.0);
        view.map_or_else(Vec::new, |view| tiles::needed(view, surface.plot_px(), lanes))
    });
    let timeline = Timeline { surface, rows, loader: Loader::new(surface.store, needed), counters };
    let marked = StoredValue::new(false);
    surface.paint(move |painter, theme, view| {
        draw::Scene { timeline, painter, theme, view }.draw();
        if timeline.loader.is_complete()
            && !counters.graphs.busy.get()
            && !std::mem::replace(&mut *marked.write_value(), true)
        {
            window().performance().inspect(|performance| drop(performance.mark("timeline-drawn")));
        }
    });
    let busy = move || (!timeline.loader.is_complete() || counters.graphs.busy.get()).to_string();
    view! { <div class="chart-panel" role="tabpanel" aria-busy=busy>{surface.view(timeline, "Timeline", height)}{failure(timeline.loader.error)}</div> }
}
