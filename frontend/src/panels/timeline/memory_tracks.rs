//! The timeline's memory tracks: a graph of the bytes that each allocator has handed out.

#![cfg(target_arch = "wasm32")]

use ergscope_api::counters::Graphs;
use ergscope_api::memory::MemoryPool;
use ergscope_api::table::byte_size;
use ergscope_model::callers::Allocator;
use leptos::prelude::*;

use super::buckets::{self, bucket_ns};
use super::layout::{GUTTER_PX, RULER_PX, TITLE_ROOM_PX, TITLE_X_PX};
use crate::browser::remote::Remote;
use crate::charts::canvas::Painter;
use crate::charts::surface::ChartSurface;
use crate::charts::theme::Theme;
use crate::geometry::{Point, Rect};
use crate::panels::memory::pool_name;
use crate::state::overlays::TooltipText;
use crate::state::viewport::Viewport;

const TRACK_PX: f64 = 36.0;
const GRAPH_PX: f64 = 31.0;
/// The middles of the two lines in the gutter, from the track's top.
const TITLE_Y_PX: f64 = 12.0;
const PEAK_Y_PX: f64 = 26.0;
/// The palette's green.
const GRAPH_COLOUR: u8 = 2;
const GRAPH_ALPHA: f64 = 0.6;

struct Track {
    /// The pool's position in the overview, and so in [`Graphs::values`].
    pool: usize,
    title: String,
    peak_bytes: u64,
}

#[derive(Clone, Copy)]
pub struct MemoryTracks {
    surface: ChartSurface,
    tracks: StoredValue<Vec<Track>>,
    pub top_px: f64,
    pub graphs: Remote<Graphs>,
}

/// Under PyTorch, what CUDA has handed out is mostly the cache behind the tensors, which hardly changes.
fn is_behind_tensors(pool: &MemoryPool, pools: &[MemoryPool]) -> bool {
    let holds_tensors =
        |other: &MemoryPool| other.allocator == Allocator::PyTorch && other.process == pool.process;
    pool.allocator == Allocator::Cuda && pools.iter().any(holds_tensors)
}

impl MemoryTracks {
    pub fn new(surface: ChartSurface) -> Self {
        let overview = surface.store.overview.read_value();
        let pools = if surface.store.linked.is_some() { &[] } else { overview.memory_pools.as_slice() };
        let shown = pools.iter().enumerate().filter(|(_, pool)| !is_behind_tensors(pool, pools));
        let track = |(position, pool): (usize, &MemoryPool)| Track {
            pool: position,
            title: pool_name(&overview, pool),
            peak_bytes: pool.peak_bytes,
        };
        let tracks: Vec<_> = shown.map(track).collect();
        let graphs = buckets::fetch(surface, "memory-graphs", !tracks.is_empty());
        Self { surface, tracks: StoredValue::new(tracks), top_px: 0.0, graphs }
    }

    pub fn height_px(self) -> f64 {
        self.tracks.read_value().len() as f64 * TRACK_PX
    }

    /// A graph reaches from zero to its pool's peak.
    pub fn draw(self, painter: &Painter, theme: &Theme, view: Viewport) {
        for (place, track) in self.tracks.read_value().iter().enumerate() {
            let top = self.top_px + place as f64 * TRACK_PX - self.surface.scroll_px.get();
            if top + TRACK_PX < 0.0 || top > painter.height {
                continue;
            }
            self.graphs.map(|graphs| self.draw_graph(painter, theme, view, graphs, track, top + TRACK_PX));
            painter.fill(Rect::new(0.0, top, GUTTER_PX, TRACK_PX), &theme.surface, 1.0);
            painter.fill(Rect::new(0.0, top, painter.width, 1.0), &theme.line, 1.0);
            painter.text_within(&track.title, TITLE_X_PX, top + TITLE_Y_PX, TITLE_ROOM_PX, &theme.text);
            let peak = format!("Peak {}", byte_size(track.peak_bytes));
            painter.text_within(&peak, TITLE_X_PX, top + PEAK_Y_PX, TITLE_ROOM_PX, &theme.muted);
        }
    }

    fn draw_graph(
        self,
        painter: &Painter,
        theme: &Theme,
        view: Viewport,
        graphs: &Graphs,
        track: &Track,
        floor: f64,
    ) {
        let Some(levels) = graphs.values.get(track.pool) else { return };
        let x_px = self.surface.scale(view);
        let height_px =
            |bytes: &Option<f64>| Some((bytes.as_ref()? / track.peak_bytes.max(1) as f64 * GRAPH_PX).round());
        let mut start_ns = graphs.from_ns as f64;
        // Memory stays level for long, so neighbours of one height are one rectangle.
        for run in levels.chunk_by(|a, b| height_px(a) == height_px(b)) {
            let end_ns = start_ns + run.len() as f64 * bucket_ns(graphs);
            let left = x_px(start_ns).round();
            let right = x_px(end_ns).round();
            if let Some(height) = height_px(&run[0]).filter(|_| left < right) {
                let rect = Rect::new(left, floor - height, right - left, height);
                painter.fill(rect, theme.colour(Some(GRAPH_COLOUR)), GRAPH_ALPHA);
            }
            start_ns = end_ns;
        }
    }

    pub fn tooltip(self, at: Point) -> Option<TooltipText> {
        let below_px = at.y + self.surface.scroll_px.get() - self.top_px;
        if below_px < 0.0 || at.y <= RULER_PX {
            return None;
        }
        let tracks = self.tracks.read_value();
        let track = tracks.get((below_px / TRACK_PX) as usize)?;
        let level_here = |graphs: &Graphs| {
            let bucket = (self.surface.value_at(at.x)? - graphs.from_ns as f64) / bucket_ns(graphs);
            *graphs.values.get(track.pool)?.get(bucket as usize)?
        };
        let here =
            self.graphs.map(level_here).flatten().map(|bytes| format!("{} here", byte_size(bytes as u64)));
        let peak = format!("{} at the peak", byte_size(track.peak_bytes));
        Some(TooltipText { title: track.title.clone(), lines: here.into_iter().chain([peak]).collect() })
    }
}
