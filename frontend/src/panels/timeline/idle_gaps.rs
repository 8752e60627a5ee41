//! The gaps in which a GPU had nothing to do. Each is drawn with its cause, in the room that it leaves between ergs.

#![cfg(target_arch = "wasm32")]

use ergscope_api::idle::{GapBox, GapLane, Gaps};
use ergscope_api::{Lane, LaneKind};
use ergscope_model::units::time;
use leptos::prelude::*;

use super::buckets;
use super::lane_kinds::Events;
use super::layout::{GUTTER_PX, Row};
use crate::browser::remote::Remote;
use crate::charts::canvas::Painter;
use crate::charts::raster::rgb;
use crate::charts::surface::ChartSurface;
use crate::charts::theme::Theme;
use crate::geometry::Rect;
use crate::state::overlays::TooltipText;
use crate::state::viewport::Viewport;

/// A gap is lower than an erg and pale, so that nobody takes it for work.
const GAP_PX: f64 = 16.0;
const GAP_ALPHA: f64 = 0.2;
const MIN_LABELLED_PX: f64 = 40.0;
const LABEL_MARGIN_PX: f64 = 4.0;

#[derive(Clone, Copy)]
pub struct IdleGaps {
    surface: ChartSurface,
    pub gaps: Remote<Gaps>,
}

impl IdleGaps {
    pub fn new(surface: ChartSurface) -> Self {
        let overview = surface.store.overview.read_value();
        let is_wanted =
            overview.is_compute && !overview.about.reconstructed && surface.store.linked.is_none();
        Self { surface, gaps: buckets::fetch(surface, "gaps", is_wanted) }
    }

    /// The gaps of a GPU, if the row is its topmost lane of ergs.
    fn boxes_in<'a>(self, gaps: &'a Gaps, row: &Row) -> Option<&'a [GapBox]> {
        let lanes = &self.surface.store.overview.read_value().lanes;
        let is_on = |gpu: &GapLane, lane: &Lane| {
            lane.kind == LaneKind::Ergs && lane.track.is_some_and(|track| gpu.tracks.contains(&track))
        };
        let gpu = gaps.lanes.iter().find(|gpu| is_on(gpu, &lanes[row.lane as usize]))?;
        let topmost = lanes.iter().position(|lane| is_on(gpu, lane))?;
        (topmost == row.lane as usize).then_some(&gpu.boxes)
    }

    /// `top` is where the row lies on the canvas.
    pub fn draw(self, painter: &Painter, theme: &Theme, view: Viewport, row: &Row, top: f64) {
        let gaps = self.gaps.value.read();
        let Some(boxes) = gaps.as_ref().and_then(|gaps| self.boxes_in(gaps, row)) else { return };
        let x_px = self.surface.scale(view);
        let extent = |gap: &GapBox| {
            let left = x_px(gap.start_ns as f64).max(GUTTER_PX);
            Rect::new(left, top + (row.height - GAP_PX) / 2.0, x_px(gap.end_ns as f64) - left, GAP_PX)
        };

        let mut raster = painter.raster(1);
        let colour = rgb(&theme.warn);
        for rect in boxes.iter().map(extent).filter(|rect| rect.width > 0.0) {
            let across = rect.x * painter.ratio..(rect.x + rect.width - 1.0).max(rect.x) * painter.ratio;
            raster.fill(across, 0.0..1.0, colour, GAP_ALPHA);
        }
        painter.blit(&raster, top + (row.height - GAP_PX) / 2.0, GAP_PX);

        for gap in boxes {
            let rect = extent(gap);
            if rect.width >= MIN_LABELLED_PX {
                let room_px = rect.width - 2.0 * LABEL_MARGIN_PX;
                let y = rect.y + GAP_PX / 2.0;
                painter.text_within(gap.cause.title(), rect.x + LABEL_MARGIN_PX, y, room_px, &theme.text);
            }
        }
    }

    pub fn tooltip(self, row: &Row, ns: u64) -> Option<TooltipText> {
        let gaps = self.gaps.value.read();
        let gaps = gaps.as_ref()?;
        if gaps.is_too_wide && row.style.events == Events::Ergs {
            return Some(TooltipText {
                title: "Zoom in to see why the GPU is idle".to_owned(),
                lines: Vec::new(),
            });
        }
        let gap = self.boxes_in(gaps, row)?.iter().find(|gap| (gap.start_ns..gap.end_ns).contains(&ns))?;
        let idle = time(gap.idle_ns as f64);
        let is_one_gap = gap.idle_ns == gap.end_ns - gap.start_ns;
        let mut lines = vec![if is_one_gap {
            format!("The GPU is idle for {idle}")
        } else {
            format!("The largest cause of {idle} in short gaps")
        }];
        let caller = gap.caller.and_then(|caller| gaps.callers.get(caller as usize));
        lines.extend(caller.map(ToString::to_string));
        Some(TooltipText { title: gap.cause.title().to_owned(), lines })
    }
}
