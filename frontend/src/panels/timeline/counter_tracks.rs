//! The timeline's counter tracks: a graph for each counter, and one for all stall reasons.

#![cfg(target_arch = "wasm32")]

use std::collections::BTreeMap;

use ergscope_api::counters::{CounterInfo, Graphs, with_unit};
use ergscope_api::stalls::Share;
use ergscope_model::counters::{COUNTERS, Group, STALL_PREFIX, group, title};
use leptos::prelude::*;

use super::buckets::{self, bucket_ns};
use super::layout::{GUTTER_PX, RULER_PX, TITLE_ROOM_PX, TITLE_X_PX};
use crate::browser::remote::Remote;
use crate::charts::canvas::{Bitmap, Painter};
use crate::charts::raster::{Raster, rgb};
use crate::charts::surface::ChartSurface;
use crate::charts::theme::Theme;
use crate::geometry::{Point, Rect};
use crate::panels::stalls::stacked_bar::{Segment, colour, share_lines, stack};
use crate::state::overlays::TooltipText;
use crate::state::viewport::Viewport;

const TRACK_PX: f64 = 28.0;
const GRAPH_PX: f64 = 24.0;
/// A stall reason below this share would be thinner than a pixel.
const MIN_STALL_PERCENT: f64 = 1.0;
/// A value further outside its counter's scale than this is drawn as a warning.
const SCALE_TOLERANCE: f64 = 0.01;
/// The counters that are shown until the user asks for all.
const MAIN_COUNTERS: [&str; 4] = ["sm_throughput", "occupancy", "dram_throughput", "l2_hit_rate"];

/// One counter, or all stall reasons stacked.
struct Track {
    title: String,
    /// Each counter with its index in [`Graphs::values`].
    counters: Vec<(usize, CounterInfo)>,
    is_stalls: bool,
}

/// The graphs as they were last painted. A pan or a zoom only stretches them.
#[derive(Default)]
struct Bitmaps {
    source: Option<PaintedWith>,
    by_track: BTreeMap<usize, Option<Bitmap>>,
}

/// What the bitmaps depend on. When any of it changes, they are painted again.
#[derive(PartialEq)]
struct PaintedWith {
    from_ns: u64,
    to_ns: u64,
    bucket_ns: f64,
    pixel_ratio: f64,
    theme: Theme,
}

#[derive(Clone, Copy)]
pub struct CounterTracks {
    surface: ChartSurface,
    tracks: StoredValue<Vec<Track>>,
    pub top_px: f64,
    pub graphs: Remote<Graphs>,
    bitmaps: StoredValue<Bitmaps, LocalStorage>,
}

fn tracks(counters: &[CounterInfo], all: bool) -> Vec<Track> {
    let (stalls, mut others): (Vec<_>, Vec<_>) =
        counters.iter().cloned().enumerate().partition(|(_, counter)| group(&counter.name) == Group::Stalls);
    let is_main = |counter: &CounterInfo| MAIN_COUNTERS.contains(&counter.name.as_str());
    // An import may have none of the main counters. It lists its most useful ones first, so those stand in.
    let first = if others.iter().any(|(_, counter)| is_main(counter)) { 0 } else { MAIN_COUNTERS.len() };
    others.retain(|(position, counter)| all || is_main(counter) || *position < first);
    others.sort_by_key(|(_, counter)| {
        (group(&counter.name), COUNTERS.iter().position(|known| known.name == counter.name))
    });
    let single = |(index, counter): (usize, CounterInfo)| Track {
        title: title(&counter.name).to_owned(),
        counters: vec![(index, counter)],
        is_stalls: false,
    };
    let stacked =
        (!stalls.is_empty()).then(|| Track { title: "Stalls".to_owned(), counters: stalls, is_stalls: true });
    stacked.into_iter().chain(others.into_iter().map(single)).collect()
}

impl Track {
    fn values(&self, graphs: &Graphs, bucket: usize) -> impl Iterator<Item = (&CounterInfo, f64)> {
        self.counters
            .iter()
            .filter_map(move |(at, counter)| Some((counter, (*graphs.values.get(*at)?.get(bucket)?)?)))
    }

    fn shares(&self, graphs: &Graphs, bucket: usize) -> Vec<Share> {
        let share = |(counter, percent): (&CounterInfo, f64)| Share {
            reason: counter.name[STALL_PREFIX.len()..].to_owned(),
            percent,
        };
        self.values(graphs, bucket).map(share).collect()
    }

    /// A column of pixels for each bucket.
    fn raster(&self, graphs: &Graphs, ratio: f64, theme: &Theme) -> Raster {
        let buckets = graphs.values.first().map_or(0, Vec::len);
        let mut raster = Raster::new(buckets, (GRAPH_PX * ratio).round() as usize);
        let full = raster.height as f64;
        let neutral = rgb(&theme.neutral);
        let usual = rgb(theme.colour(Some(0)));
        let warn = rgb(&theme.warn);
        for bucket in 0..buckets {
            let Some((counter, value)) = self.values(graphs, bucket).next() else { continue };
            let mut column = |from: f64, to: f64, colour, alpha| {
                let x_px = bucket as f64;
                raster.fill(x_px..x_px + 1.0, (1.0 - to) * full..(1.0 - from) * full, colour, alpha)
            };
            if self.is_stalls {
                column(0.0, 1.0, neutral, 0.3);
                for Segment { share, percent } in stack(&self.shares(graphs, bucket)) {
                    if share.percent >= MIN_STALL_PERCENT {
                        column(percent.start / 100.0, percent.end / 100.0, rgb(colour(&share.reason)), 1.0);
                    }
                }
            } else {
                let part = value / counter.top.max(f64::MIN_POSITIVE);
                column(
                    0.0,
                    part.clamp(1.0 / GRAPH_PX, 1.0),
                    if (-SCALE_TOLERANCE..=1.0 + SCALE_TOLERANCE).contains(&part) { usual } else { warn },
                    1.0,
                );
            }
        }
        raster
    }
}

impl CounterTracks {
    pub fn new(surface: ChartSurface, all: bool) -> Self {
        let store = surface.store;
        let tracks = if store.linked.is_some() {
            Vec::new()
        } else {
            tracks(&store.overview.read_value().counters, all)
        };
        let graphs = buckets::fetch(surface, "graphs", !tracks.is_empty());
        Self {
            surface,
            tracks: StoredValue::new(tracks),
            top_px: 0.0,
            graphs,
            bitmaps: StoredValue::new_local(Bitmaps::default()),
        }
    }

    pub fn height_px(self) -> f64 {
        self.tracks.read_value().len() as f64 * TRACK_PX
    }

    /// Time without a sample is left blank, and a sampled zero has a base line.
    pub fn draw(self, painter: &Painter, theme: &Theme, view: Viewport) {
        let graphs = self.graphs.value.read();
        let mut bitmaps = self.bitmaps.write_value();
        let source = graphs.as_ref().map(|graphs| PaintedWith {
            from_ns: graphs.from_ns,
            to_ns: graphs.to_ns,
            bucket_ns: bucket_ns(graphs),
            pixel_ratio: painter.ratio,
            theme: theme.clone(),
        });
        if bitmaps.source != source {
            *bitmaps = Bitmaps { source, by_track: BTreeMap::new() };
        }
        for (place, track) in self.tracks.read_value().iter().enumerate() {
            let top = self.top_px + place as f64 * TRACK_PX - self.surface.scroll_px.get();
            if top + TRACK_PX < 0.0 || top > painter.height {
                continue;
            }
            if let Some(graphs) = &*graphs {
                let [left, right] = [graphs.from_ns, graphs.to_ns]
                    .map(|ns| GUTTER_PX + view.x_px(ns as f64, self.surface.plot_px()));
                let bitmap = bitmaps
                    .by_track
                    .entry(place)
                    .or_insert_with(|| Bitmap::new()?.filled(&track.raster(graphs, painter.ratio, theme)));
                if let Some(bitmap) = bitmap {
                    painter.stretch(bitmap, Rect::new(left, top + 3.0, right - left, GRAPH_PX));
                }
            }
            painter.fill(Rect::new(0.0, top, GUTTER_PX, TRACK_PX), &theme.surface, 1.0);
            painter.fill(
                Rect::new(0.0, top, painter.width, 1.0),
                &theme.line,
                if place == 0 { 1.0 } else { 0.5 },
            );
            painter.text_within(&track.title, TITLE_X_PX, top + TRACK_PX / 2.0, TITLE_ROOM_PX, &theme.muted);
        }
    }

    pub fn tooltip(self, at: Point) -> Option<TooltipText> {
        let below_px = Some(at.y + self.surface.scroll_px.get() - self.top_px)
            .filter(|&px| px >= 0.0 && at.y > RULER_PX)?;
        let tracks = self.tracks.read_value();
        let graphs = self.graphs.value.read();
        let track = tracks.get((below_px / TRACK_PX) as usize)?;
        let graphs = graphs.as_ref()?;
        let Some(ns) = self.surface.value_at(at.x) else {
            return Some(TooltipText { title: track.title.clone(), lines: Vec::new() });
        };
        let bucket = ((ns - graphs.from_ns as f64) / bucket_ns(graphs)) as usize;
        let lines: Vec<_> = match track.values(graphs, bucket).next() {
            None => vec!["Not sampled here, or no activity".to_owned()],
            Some(_) if track.is_stalls => {
                let mut shares = track.shares(graphs, bucket);
                shares.sort_by(|a, b| b.percent.total_cmp(&a.percent));
                share_lines(&shares).chain(["Of the active warps, sampled".to_owned()]).collect()
            }
            Some((counter, value)) => vec![format!("{}, sampled", with_unit(Some(value), &counter.unit))],
        };
        Some(TooltipText { title: track.title.clone(), lines })
    }
}
