//! Deals events out to the lanes of the timeline, in which they do not overlap.

use std::io;

use ergscope_api::LaneKind;
use rustc_hash::FxHashMap;

use super::spill_streams::SpillStreams;

/// More events than this at one time, at one depth of one track, are not drawn.
const MAX_OVERLAP: usize = 64;

/// What the events of a lane have in common. Events with one key that overlap take several lanes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct LaneKey {
    pub on_gpu: bool,
    /// The lane of the frames has no track.
    pub track: Option<u32>,
    pub kind: LaneKind,
    pub depth: u32,
}

struct OpenLane {
    number: usize,
    /// The end of the lane's last event.
    end_ns: u64,
}

/// Lanes are numbered in the order of their first events.
#[derive(Default)]
pub struct Lanes {
    /// The ids in each lane.
    pub events: SpillStreams<u32>,
    /// The key of each lane.
    pub keys: Vec<LaneKey>,
    /// How many events found no free lane.
    pub left_out: u64,
    /// The lanes of each key.
    open: Vec<Vec<OpenLane>>,
    /// Each key's position in `open`.
    positions: FxHashMap<LaneKey, usize>,
    /// The last key with its position. Most events have the key of the event before them.
    last: Option<(LaneKey, usize)>,
}

/// The bit that stands for a lane in an erg group's `lanes`.
pub fn bit(lane: usize) -> u64 {
    1 << (lane % 64)
}

impl Lanes {
    #[inline]
    fn position_of(&mut self, key: LaneKey) -> usize {
        if let Some((last_key, position)) = self.last
            && last_key == key
        {
            return position;
        }
        let position = *self.positions.entry(key).or_insert(self.open.len());
        self.open.resize_with(self.positions.len(), Vec::new);
        self.last = Some((key, position));
        position
    }

    /// Puts the event in the first lane of its key that is free by then. Returns that lane's bit, or 0 if none is free.
    #[inline]
    pub fn place(&mut self, key: LaneKey, id: u32, start_ns: u64, duration_ns: u64) -> io::Result<u64> {
        let position = self.position_of(key);
        let lanes = &mut self.open[position];
        let free = lanes.iter().position(|lane| lane.end_ns <= start_ns).unwrap_or(lanes.len());
        if free == MAX_OVERLAP {
            self.left_out += 1;
            return Ok(0);
        }
        if free == lanes.len() {
            lanes.push(OpenLane { number: self.keys.len(), end_ns: 0 });
            self.keys.push(key);
            self.events.add_stream();
        }

        let lane = &mut lanes[free];
        lane.end_ns = start_ns + duration_ns;
        self.events.push(lane.number, id);
        self.events.spill_if_full()?;
        Ok(bit(lane.number))
    }
}
