//! Deals events out to lanes in which they do not overlap.

use std::io;

use ergscope_api::LaneKind;
use rustc_hash::FxHashMap;

use super::streams::Streams;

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

#[derive(Default)]
pub struct Lanes {
    /// The ids in each lane. Lanes are numbered in the order of their first event.
    pub events: Streams<u32>,
    lane_rows: Vec<Row>,
    /// For each row, the number of each of its lanes and the end of that lane's last event.
    open: Vec<Vec<(usize, u64)>>,
    numbers: FxHashMap<Row, usize>,
    last: Option<(Row, usize)>,
    pub left_out: u64,
}

pub fn bit(lane: usize) -> u64 {
    1 << (lane % 64)
}

impl Lanes {
    pub fn rows(&self) -> impl Iterator<Item = Row> {
        self.lane_rows.iter().copied()
    }

    /// Puts the event in its row's first lane that is free by then. Returns that lane's bit.
    #[inline]
    pub fn place(&mut self, row: Row, id: u32, start_ns: u64, duration_ns: u64) -> io::Result<u64> {
        let number = self.last.filter(|last| last.0 == row).map(|last| last.1).unwrap_or_else(|| {
            let number = *self.numbers.entry(row).or_insert(self.open.len());
            self.open.resize_with(self.numbers.len(), Vec::new);
            self.last.insert((row, number)).1
        });
        let of_row = &mut self.open[number];
        let free = of_row.iter().position(|&(_, end_ns)| end_ns <= start_ns).unwrap_or(of_row.len());
        if free == MAX_OVERLAP {
            self.left_out += 1;
            return Ok(0);
        }
        if free == of_row.len() {
            of_row.push((self.lane_rows.len(), 0));
            self.lane_rows.push(row);
            self.events.open();
        }
        of_row[free].1 = start_ns + duration_ns;
        self.events.push(of_row[free].0, id);
        self.events.relieve().map(|()| bit(of_row[free].0))
    }
}
