//! The order and the names of the timeline's tracks.

use ergscope_api::{Lane, LaneKind, Overview};

use super::lane_kinds::style;

/// A lane of the server's list, with the name that its track has on the timeline.
pub struct NamedLane<'a> {
    /// The lane's index in the server's list.
    pub index: u32,
    pub lane: &'a Lane,
    pub title: String,
}

impl<'a> NamedLane<'a> {
    pub fn new(index: u32, lane: &'a Lane) -> Self {
        Self { index, lane, title: format!("{}{}", style(lane.kind).title_prefix, lane.track_name) }
    }
}

/// The ranks of a job have streams of the same names, so a track begins with its rank unless it names that already.
fn title_with_rank(overview: &Overview, lane: &Lane) -> Option<String> {
    let track = lane.track?;
    let process = overview.processes.iter().find(|process| process.tracks.contains(&track))?;
    let is_named = lane.track_name.to_lowercase().starts_with(&process.name.to_lowercase());
    let needs_rank = process.rank.is_some() && overview.processes.len() > 1 && !is_named;
    needs_rank.then(|| format!("{}: {}", process.name, lane.track_name))
}

/// The lanes from top to bottom. That is the server's order, except that the threads of a single process with callers
/// go below its queues, which they would push out of sight.
pub fn arrange(overview: &Overview) -> Vec<NamedLane<'_>> {
    let mut lanes: Vec<_> =
        (0..).zip(&overview.lanes).map(|(index, lane)| NamedLane::new(index, lane)).collect();
    for named in &mut lanes {
        if let Some(title) = title_with_rank(overview, named.lane) {
            named.title = title;
        }
    }
    if overview.has_callers && overview.processes.len() <= 1 {
        let is_thread = |track| {
            let mut of_track = overview.lanes.iter().filter(|lane| lane.track == track);
            of_track.all(|lane| lane.kind == LaneKind::Spans)
        };
        lanes.sort_by_cached_key(|named| is_thread(named.lane.track));
    }
    lanes
}
