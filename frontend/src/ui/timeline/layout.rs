//! Where each lane of the timeline lies.

use ergscope_model::api::{Lane, LaneKind};

use super::MARK_PX;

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

/// The rows, and the height of them all with the ruler. `compact` keeps only passes and ergs.
pub fn rows(lanes: &[Lane], compact: bool) -> (Vec<Row>, f64) {
    let (mut rows, mut top) = (Vec::new(), RULER_PX - TRACK_PADDING_PX);
    let is_shown = |lane: &Lane| !compact || matches!(lane.kind, LaneKind::Passes | LaneKind::Ergs);
    let mut before = None;
    for (number, lane) in lanes.iter().enumerate().filter(|(_, lane)| is_shown(lane)) {
        let above = before.replace(lane).filter(|above| above.track == lane.track);
        if above.is_none() {
            top += 2.0 * TRACK_PADDING_PX;
        }
        let height = match lane.kind {
            LaneKind::Frames | LaneKind::Spans | LaneKind::Submits => 17.0,
            LaneKind::Passes if compact => 17.0,
            LaneKind::Ergs if compact => 22.0,
            LaneKind::Passes => 20.0,
            LaneKind::Ergs => 30.0,
        };
        let (title, starts_kind) = (
            above.is_none().then(|| {
                format!("{}{}", if lane.kind == LaneKind::Spans { "CPU: " } else { "" }, lane.track_name)
            }),
            above.is_none_or(|above| above.kind != lane.kind),
        );
        rows.push(Row { lane: number as u32, kind: lane.kind, top, height, title, starts_kind });
        top += height + if lane.kind == LaneKind::Ergs { MARK_PX + 3.0 } else { 1.0 };
    }
    (rows, top + TRACK_PADDING_PX)
}

impl Row {
    pub fn track_top(&self) -> f64 {
        self.top - TRACK_PADDING_PX
    }
}
