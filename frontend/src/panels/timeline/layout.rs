//! Where each lane of the timeline lies.

use super::lane_kinds::{Events, LaneStyle, style};
use super::tracks::NamedLane;

pub const RULER_PX: f64 = 22.0;
/// The room for the tracks' names, left of the plot, and the margins of a name in it.
pub const GUTTER_PX: f64 = 116.0;
pub const TITLE_X_PX: f64 = 10.0;
pub const TITLE_ROOM_PX: f64 = GUTTER_PX - 14.0;
const TRACK_PADDING_PX: f64 = 5.0;

/// A lane that is shown. Its `top` is counted from the top of the ruler.
pub struct Row {
    /// The lane's index in the server's list.
    pub lane: u32,
    pub style: LaneStyle,
    pub top: f64,
    pub height: f64,
    /// The track's name, on its first lane.
    pub title: Option<String>,
    /// Whether the lane above is of another kind or track.
    pub starts_kind: bool,
}

impl Row {
    pub fn track_top(&self) -> f64 {
        self.top - TRACK_PADDING_PX
    }
}

pub struct Layout {
    pub rows: Vec<Row>,
    pub counters_top: f64,
    /// The height of everything, the ruler included.
    pub height: f64,
}

/// Stacks the lanes in their order. The counters get `counters_px` below the first track with ergs, which is
/// mostly the main queue.
pub fn lay_out(lanes: &[NamedLane], is_compact: bool, counters_px: f64) -> Layout {
    let mut rows: Vec<Row> = Vec::new();
    let mut top = RULER_PX - TRACK_PADDING_PX;
    let mut counters_top = None;
    let mut last_shown = None;
    for &NamedLane { index, lane, ref title } in lanes {
        let style = style(lane.kind);
        let height = if is_compact { style.compact_height_px } else { Some(style.height_px) };
        let Some(height) = height else { continue };

        let lane_above = last_shown.replace(lane);
        let starts_track = lane_above.is_none_or(|above| above.track != lane.track);
        let starts_kind = starts_track || lane_above.is_some_and(|above| above.kind != lane.kind);
        if starts_track {
            let follows_ergs = rows.last().is_some_and(|row| row.style.events == Events::Ergs);
            if follows_ergs && counters_top.is_none() {
                counters_top = Some(top + TRACK_PADDING_PX);
                top += counters_px;
            }
            top += 2.0 * TRACK_PADDING_PX;
        }

        let title = starts_track.then(|| title.clone());
        let next_top = top + height + style.gap_px();
        rows.push(Row { lane: index, style, top, height, title, starts_kind });
        top = next_top;
    }

    let end = top + TRACK_PADDING_PX;
    match counters_top {
        Some(counters_top) => Layout { rows, counters_top, height: end },
        None => Layout { rows, counters_top: end, height: end + counters_px },
    }
}

#[cfg(test)]
mod tests {
    use ergscope_api::{Lane, LaneKind};

    use super::*;

    #[test]
    fn tracks_stack_in_the_servers_order_with_the_counters_below_the_first_queue() {
        let lanes = [(LaneKind::Spans, 0), (LaneKind::Passes, 1), (LaneKind::Ergs, 1), (LaneKind::Ergs, 2)]
            .map(|(kind, track)| Lane { kind, track: Some(track), track_name: format!("T{track}") });
        let lanes: Vec<_> = (0..).zip(&lanes).map(|(index, lane)| NamedLane::new(index, lane)).collect();

        let full = lay_out(&lanes, false, 100.0);
        let rows: Vec<_> = full.rows.iter().map(|row| (row.top, row.title.as_deref())).collect();
        assert_eq!(rows, [(27.0, Some("CPU: T0")), (55.0, Some("T1")), (76.0, None), (222.0, Some("T2"))]);
        assert_eq!((full.counters_top, full.height), (117.0, 263.0));

        let compact = lay_out(&lanes, true, 0.0);
        assert_eq!(compact.rows.iter().map(|row| row.lane).collect::<Vec<_>>(), [1, 2, 3]);
    }
}
