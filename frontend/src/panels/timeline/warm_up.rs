//! Greys the time before a compute program's work begins.

#![cfg(target_arch = "wasm32")]

use ergscope_api::report::FrameRow;
use ergscope_api::{Scope, Selection};
use leptos::prelude::*;

use crate::browser::fetch::encode;
use crate::browser::remote::Remote;
use crate::charts::canvas::Painter;
use crate::charts::surface::ChartSurface;
use crate::charts::theme::Theme;
use crate::geometry::Rect;
use crate::state::viewport::Viewport;

const ALPHA: f64 = 0.2;

#[derive(Clone, Copy)]
pub struct WarmUp {
    surface: ChartSurface,
    /// The first step after the warm-up, which may wait for its input before it launches anything.
    first_step: Remote<Vec<FrameRow>>,
}

impl WarmUp {
    pub fn new(surface: ChartSurface) -> Self {
        let store = surface.store;
        let first_step = Remote::new(move || {
            let step = Some(store.greyed_frames()).filter(|&steps| steps > 0)?;
            Some(store.api(&format!("tables/frames?{}", encode(&Selection::of(Scope::frame(step))))))
        });
        Self { surface, first_step }
    }

    pub fn draw(self, painter: &Painter, theme: &Theme, view: Viewport) {
        let overview = self.surface.store.overview.read_value();
        let step_start_ns = self.first_step.map(|steps| Some(steps.first()?.start_ns)).flatten();
        let end_ns = overview.work_start_ns.min(step_start_ns.unwrap_or(u64::MAX)) as f64;
        if overview.is_compute && view.start < end_ns {
            let (left, right) = self.surface.edges_px(view, 0.0, end_ns);
            painter.fill(Rect::new(left, 0.0, right - left, painter.height), &theme.neutral, ALPHA);
        }
    }
}
