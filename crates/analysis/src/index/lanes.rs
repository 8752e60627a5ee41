//! Deals events out to lanes in which they do not overlap.

use std::collections::HashMap;

use ergscope_model::api::LaneKind;

/// More events than this at one time, at one depth of one track, are not drawn.
const MAX_OVERLAP: usize = 64;

/// Lanes are shown in this order: frames, then threads, then queues with their passes above their ergs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Row {
    pub on_gpu: bool,
    pub track: Option<u32>,
    pub kind: LaneKind,
    pub depth: u32,
}

pub struct OpenLane {
    pub row: Row,
    pub events: Vec<u32>,
    end_ns: u64,
}

#[derive(Default)]
pub struct Lanes {
    /// In the order of their first event.
    pub lanes: Vec<OpenLane>,
    by_row: HashMap<Row, Vec<u32>>,
    pub left_out: u64,
}

impl Lanes {
    /// Puts the event in its row's first lane that is free by then.
    pub fn place(&mut self, row: Row, id: u32, start_ns: u64, duration_ns: u64) -> Option<u32> {
        let of_row = self.by_row.entry(row).or_default();
        let free = of_row.iter().copied().find(|&lane| self.lanes[lane as usize].end_ns <= start_ns);
        let number = match free {
            Some(lane) => lane,
            None if of_row.len() == MAX_OVERLAP => {
                self.left_out += 1;
                return None;
            }
            None => {
                of_row.push(self.lanes.len() as u32);
                self.lanes.push(OpenLane { row, events: Vec::new(), end_ns: 0 });
                self.lanes.len() as u32 - 1
            }
        };
        let lane = &mut self.lanes[number as usize];
        lane.events.push(id);
        lane.end_ns = start_ns + duration_ns;
        Some(number)
    }
}
