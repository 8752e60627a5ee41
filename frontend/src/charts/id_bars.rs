//! A bar chart over ids, which the frame strip and the erg bars both are. Where ids are too many for a bar each,
//! the server sends the longest of each group.

#![cfg(target_arch = "wasm32")]

use std::ops::Range;

use ergscope_api::{Bar, BarsQuery};
use ergscope_model::units::count;
use leptos::prelude::*;

use super::canvas::Painter;
use super::surface::ChartSurface;
use super::theme::Theme;
use crate::browser::fetch::encode;
use crate::browser::remote::Remote;
use crate::geometry::Point;
use crate::state::viewport::{Viewport, tick_step, ticks};

/// The room for labels, left of the bars.
pub const GUTTER_PX: f64 = 64.0;
const MIN_BAR_PX: f64 = 2.0;
/// Bars that are wider than this have a gap between them.
const MIN_BAR_WITH_GAP_PX: f64 = 2.5;
const GAP_FRACTION: f64 = 0.12;
const MAX_GAP_PX: f64 = 4.0;
const MIN_LABEL_SPACING_PX: f64 = 70.0;

/// Fetches the bars that are in view. `url` gets the query that says which those are.
pub fn fetch_bars(
    surface: ChartSurface,
    url: impl Fn(String) -> String + Send + Sync + 'static,
) -> Remote<Vec<Bar>> {
    Remote::new(move || {
        let view = surface.view.get().filter(|_| surface.size.get().width > 0.0)?;
        let bars = (surface.plot_px() / MIN_BAR_PX) as u32;
        Some(url(encode(&BarsQuery { from: view.start as u32, to: view.end as u32, bars })))
    })
}

pub fn bar_at(surface: ChartSurface, bars: Remote<Vec<Bar>>, at: Point) -> Option<Bar> {
    let id = surface.value_at(at.x)? as u32;
    bars.map(|bars| bars.iter().find(|bar| bar.ids.contains(&id)).cloned())?
}

/// The ids whose bars a dragged range touches.
pub fn ids_in(surface: ChartSurface, range: Range<f64>) -> Range<u32> {
    let id_count = surface.store.limits(surface.axis).end as u32;
    range.start as u32..(range.end.ceil() as u32).min(id_count)
}

/// A bar's left edge and width, with a gap to the next where there is room.
pub fn bar_px(surface: ChartSurface, view: Viewport, ids: &Range<u32>) -> (f64, f64) {
    let (left, right) = surface.edges_px(view, ids.start.into(), ids.end.into());
    let width = right - left;
    let gap = if width > MIN_BAR_WITH_GAP_PX { (width * GAP_FRACTION).clamp(1.0, MAX_GAP_PX) } else { 0.0 };
    (left + gap / 2.0, width - gap)
}

/// Draws round ids under the middles of their bars.
pub fn draw_ids(surface: ChartSurface, painter: &Painter, theme: &Theme, view: Viewport, y: f64) {
    let id_count = surface.store.limits(surface.axis).end;
    let step = tick_step(view.span(), surface.plot_px() / MIN_LABEL_SPACING_PX);
    for id in ticks(view, step).filter(|&id| id < id_count) {
        let label = count(id as u64);
        let (left, right) = surface.edges_px(view, id, id + 1.0);
        let middle = (left + right) / 2.0;
        let half_width = painter.text_width(&label) / 2.0;
        if middle + half_width < painter.width {
            painter.text(&label, middle - half_width, y, &theme.muted);
        }
    }
}
