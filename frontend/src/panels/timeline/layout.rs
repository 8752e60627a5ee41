//! Where each lane of the timeline lies.

#![cfg(target_arch = "wasm32")]

use ergscope_api::{Lane, LaneKind};

use super::view::MARK_PX;

pub const RULER_PX: f64 = 22.0;
pub const GUTTER_PX: f64 = 116.0;
const TRACK_PADDING_PX: f64 = 5.0;

pub struct Row {
    pub lane: u32,
    pub kind: LaneKind,
    pub top: f64,
    pub height: f64,
    /// The track's name, on its first lane.
    pub title: Option<String>,
    /// Whether the lane above is of another kind.
    pub starts_kind: bool,
}

pub struct Layout {
    pub rows: Vec<Row>,
    pub counters_top: f64,
    /// With the ruler.
    pub height: f64,
}

/// `compact` keeps only passes and ergs. The counters stand below the first queue, which is mostly the main one.
pub fn lay_out(lanes: &[Lane], compact: bool, counters_px: f64) -> Layout {
    let mut rows = Vec::new();
    let mut top = RULER_PX - TRACK_PADDING_PX;
    let is_shown = |lane: &Lane| !compact || matches!(lane.kind, LaneKind::Passes | LaneKind::Ergs);
    let mut before = None::<&Lane>;
    let mut counters_top = None;
    for (number, lane) in lanes.iter().enumerate().filter(|(_, lane)| is_shown(lane)) {
        if counters_top.is_none()
            && before.is_some_and(|it| it.kind == LaneKind::Ergs && it.track != lane.track)
        {
            counters_top = Some(top + TRACK_PADDING_PX);
            top += counters_px;
        }
        let above = before.replace(lane).filter(|above| above.track == lane.track);
        if above.is_none() {
            top += 2.0 * TRACK_PADDING_PX;
        }
        let height = match lane.kind {
            LaneKind::Frames | LaneKind::Spans | LaneKind::Submits | LaneKind::Barriers => 17.0,
            LaneKind::Passes if compact => 17.0,
            LaneKind::Ergs if compact => 22.0,
            LaneKind::Passes => 20.0,
            LaneKind::Ergs => 30.0,
        };
        let title = above.is_none().then(|| {
            format!("{}{}", if lane.kind == LaneKind::Spans { "CPU: " } else { "" }, lane.track_name)
        });
        let starts_kind = above.is_none_or(|above| above.kind != lane.kind);
        rows.push(Row { lane: number as u32, kind: lane.kind, top, height, title, starts_kind });
        top += height + if lane.kind == LaneKind::Ergs { MARK_PX + 3.0 } else { 1.0 };
    }
    let end = top + TRACK_PADDING_PX;
    Layout {
        rows,
        counters_top: counters_top.unwrap_or(end),
        height: end + counters_top.map_or(counters_px, |_| 0.0),
    }
}

impl Row {
    pub fn track_top(&self) -> f64 {
        self.top - TRACK_PADDING_PX
    }
}
