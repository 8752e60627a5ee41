//! The points of the moving graphs.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::sync::Arc;

use ergscope_api::live::{HISTORY_MS, Point};
use ergscope_protocol::record::Record;

use super::frames::Frame;

const POINT_NS: u64 = 100_000_000;
const MOST_PASSES: usize = 100;

fn add(sum: &mut Option<u64>, more: Option<u64>) {
    *sum = sum.zip(more).map(|(sum, more)| sum + more);
}

/// The sums of the frames since the last point.
#[derive(Default)]
struct Sums {
    frames: u64,
    end_ns: u64,
    frame_ns: u64,
    longest_ns: u64,
    gpu_time_ns: Option<u64>,
    ergs: u64,
    primitives: Option<u64>,
    /// Each with its place in the order.
    passes: HashMap<Arc<str>, (usize, Option<u64>)>,
    /// Value times weight, and weight.
    counters: BTreeMap<u32, (f64, f64)>,
}

#[derive(Default)]
pub struct Graphs {
    pub launch_ns: u64,
    pub points: VecDeque<Point>,
    sums: Option<Sums>,
    due_ns: u64,
}

impl Graphs {
    pub fn ms(&self, ns: u64) -> u64 {
        ns.saturating_sub(self.launch_ns) / 1_000_000
    }

    pub fn add(&mut self, frame: &Frame) {
        let sums = self.sums.get_or_insert_with(|| Sums {
            gpu_time_ns: Some(0),
            primitives: Some(0),
            ..Sums::default()
        });
        let frame_ns = frame.end_ns - frame.start_ns;
        (sums.frames, sums.frame_ns, sums.ergs) =
            (sums.frames + 1, sums.frame_ns + frame_ns, sums.ergs + frame.ergs);
        (sums.end_ns, sums.longest_ns) = (frame.end_ns, sums.longest_ns.max(frame_ns));
        add(&mut sums.gpu_time_ns, frame.gpu_time_ns);
        add(&mut sums.primitives, frame.primitives);
        for (path, ns) in &frame.passes {
            let place = sums.passes.len();
            add(&mut sums.passes.entry(Arc::clone(path)).or_insert((place, Some(0))).1, *ns);
        }
        for (_, record) in &frame.records {
            let Record::Samples { counter, samples } = record else { continue };
            let sum = sums.counters.entry(*counter).or_default();
            for (sample, value) in samples.iter().filter_map(|it| Some((it, f64::from(it.value?)))) {
                let weight =
                    sample.weight.map_or(sample.end_ns.saturating_sub(sample.start_ns) as f64, f64::from);
                *sum = (sum.0 + value * weight, sum.1 + weight);
            }
        }
    }

    /// Returns whether there is a new point. `counter` gives the name of each number.
    pub fn tick(&mut self, now_ns: u64, counter: impl Fn(u32) -> Option<String>) -> bool {
        let Some(sums) = self.sums.take_if(|_| now_ns >= self.due_ns) else { return false };
        self.due_ns = now_ns + POINT_NS;
        let mean = |sum: Option<u64>| sum.map(|sum| (sum + sums.frames / 2) / sums.frames);
        let mut passes: Vec<_> = sums.passes.iter().collect();
        passes.sort_by_key(|(_, (place, ns))| (Reverse(*ns), *place));
        passes.truncate(MOST_PASSES);
        passes.sort_by_key(|(_, (place, _))| *place);
        let counters = sums.counters.iter().filter(|(_, sum)| sum.1 > 0.0);
        let at_ms = self.ms(sums.end_ns).max(self.points.back().map_or(0, |last| last.at_ms + 1));
        self.points.retain(|point| point.at_ms + HISTORY_MS > at_ms);
        self.points.push_back(Point {
            at_ms,
            frame_ns: mean(Some(sums.frame_ns)),
            longest_frame_ns: Some(sums.longest_ns),
            gpu_time_ns: mean(sums.gpu_time_ns),
            ergs: mean(Some(sums.ergs)).unwrap_or(0),
            primitives: mean(sums.primitives),
            passes: passes.into_iter().map(|(path, (_, ns))| (path.to_string(), mean(*ns))).collect(),
            counters: counters.filter_map(|(&number, sum)| Some((counter(number)?, sum.0 / sum.1))).collect(),
        });
        true
    }
}
