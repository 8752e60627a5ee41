//! Puts the timeline together from its layout, its tiles and its counter tracks.

#![cfg(target_arch = "wasm32")]

use leptos::prelude::*;

use super::counter_tracks::CounterTracks;
use super::idle_gaps::IdleGaps;
use super::input::Timeline;
use super::layout::{self, GUTTER_PX, Layout};
use super::loader::Loader;
use super::memory_tracks::MemoryTracks;
use super::warm_up::WarmUp;
use super::{draw, launch, tiles, tracks};
use crate::charts::surface::ChartSurface;
use crate::geometry::Size;
use crate::state::viewport::Axis;
use crate::widgets::forms::failure;

#[component]
pub fn TimelineChart(#[prop(optional)] all_counters: bool) -> impl IntoView {
    let surface = ChartSurface::new(Axis::Time, GUTTER_PX);
    let compact = surface.store.linked.is_some();
    let mut counters = CounterTracks::new(surface, all_counters);
    let mut memory = MemoryTracks::new(surface);
    let graphs_px = counters.height_px() + memory.height_px();
    let Layout { rows, counters_top, height } =
        layout::lay_out(&tracks::arrange(&surface.store.overview.read_value()), compact, graphs_px);
    counters.top_px = counters_top;
    memory.top_px = counters_top + counters.height_px();
    let rows = StoredValue::new(rows);
    let needed = Memo::new(move |_| {
        let top = surface.scroll_px.get();
        let Size { width, height } = surface.size.get();
        let rows = rows.read_value();
        let visible = rows.iter().filter(|row| row.top + row.height >= top && row.top < top + height);
        let indices = visible.map(|row| row.lane);
        let lanes = indices.clone().min().unwrap_or(0)..indices.max().unwrap_or(0) + 1;
        let view = surface.view.get().filter(|_| width > 0.0);
        view.map_or_else(Vec::new, |view| tiles::needed(view, surface.plot_px(), lanes))
    });
    let idle = IdleGaps::new(surface);
    let timeline = Timeline {
        surface,
        rows,
        loader: Loader::new(surface.store, needed),
        counters,
        memory,
        idle,
        warm_up: WarmUp::new(surface),
    };
    launch::follow_wanted_launch(timeline);
    let is_loaded = move || {
        let others =
            [counters.graphs.busy, memory.graphs.busy, idle.gaps.busy, surface.store.first_step.busy];
        timeline.loader.is_complete() && !others.iter().any(|busy| busy.get())
    };
    let has_been_drawn = StoredValue::new(false);
    surface.paint(move |painter, theme, view| {
        draw::Painting { timeline, painter, theme, view }.draw();
        // The benchmarks read this mark to tell when the first whole picture was there.
        if is_loaded() && !has_been_drawn.get_value() {
            has_been_drawn.set_value(true);
            if let Some(performance) = window().performance() {
                let _ = performance.mark("timeline-drawn");
            }
        }
    });
    view! {
        <div class="chart-panel" role="tabpanel" aria-busy=move || (!is_loaded()).to_string()>
            {surface.view(timeline, "Timeline", height)}{failure(timeline.loader.error)}
        </div>
    }
}
