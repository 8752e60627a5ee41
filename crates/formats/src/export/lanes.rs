//! Spreads a track's slices over as many threads as it takes for each thread's to nest, as viewers demand.

use std::ops::Range;

#[derive(Default)]
struct Lane {
    last_start_ns: u64,
    /// The end and the key of each slice that may still hold others, outermost first.
    open: Vec<(u64, Option<u32>)>,
}

#[derive(Default)]
pub struct Lanes(Vec<Lane>);

impl Lanes {
    /// Puts a slice in the first lane that is free, or where it lies within a slice whose key `is_parent`. Returns the
    /// lane's number.
    pub fn place(&mut self, ns: Range<u64>, key: Option<u32>, is_parent: impl Fn(u32) -> bool) -> usize {
        let fits = |lane: &Lane| {
            let around = lane.open.iter().rfind(|(end_ns, _)| *end_ns > ns.start);
            lane.last_start_ns <= ns.start
                && around.is_none_or(|&(end_ns, key)| ns.end <= end_ns && key.is_some_and(&is_parent))
        };
        let number = self.0.iter().position(fits).unwrap_or_else(|| {
            self.0.push(Lane::default());
            self.0.len() - 1
        });
        let lane = &mut self.0[number];
        while lane.open.pop_if(|(end_ns, _)| *end_ns <= ns.start).is_some() {}
        lane.last_start_ns = ns.start;
        lane.open.push((ns.end, key));
        number
    }
}
