//! The gaps of a range of time, as boxes for the timeline.

use std::ops::Range;

use ergscope_api::counters::GraphQuery;
use ergscope_api::idle::{GapBox, GapLane, Gaps, IdleCause};
use rustc_hash::FxHashMap;

use super::{Gpu, Stretch};
use crate::Analysis;
use crate::hardware::buckets_of;

/// The timeline waits for its gaps, so it gets none for a range with more work than this.
const MAX_WORK: usize = 500_000;

/// Stretches that share a box.
struct Cluster {
    /// The bucket in which the stretches start. A stretch that fills a bucket has a box of its own, and none here.
    bucket: Option<u64>,
    ns: Range<u64>,
    /// For each cause, its time and its longest stretch.
    causes: Vec<(u64, Stretch)>,
}

impl Cluster {
    fn add(&mut self, stretch: Stretch) {
        let duration_ns = stretch.duration_ns();
        self.ns.end = stretch.ns.end;
        match self.causes.iter_mut().find(|(_, longest)| longest.reason.cause == stretch.reason.cause) {
            Some((ns, longest)) => {
                *ns += duration_ns;
                if duration_ns > longest.duration_ns() {
                    *longest = stretch;
                }
            }
            None => self.causes.push((duration_ns, stretch)),
        }
    }

    fn into_box(self, number_of_caller: impl FnOnce(Option<u32>) -> Option<u32>) -> GapBox {
        let largest = self.causes.iter().max_by_key(|(ns, _)| *ns).map(|(_, longest)| longest.reason);
        GapBox {
            start_ns: self.ns.start,
            end_ns: self.ns.end,
            idle_ns: self.causes.iter().map(|(ns, _)| ns).sum(),
            cause: largest.map_or(IdleCause::Unknown, |reason| reason.cause),
            caller: number_of_caller(largest.and_then(|reason| reason.caller)),
        }
    }
}

impl Analysis {
    fn clusters(&self, gpu: &Gpu, ns: &Range<u64>, bucket_ns: u64) -> Vec<Cluster> {
        let mut clusters: Vec<Cluster> = Vec::new();
        self.walk(gpu, ns, |arrival| {
            for stretch in arrival.gap.iter().filter_map(|stretch| stretch.within(ns)) {
                let bucket =
                    (stretch.duration_ns() < bucket_ns).then_some((stretch.ns.start - ns.start) / bucket_ns);
                match clusters.last_mut().filter(|last| bucket.is_some() && last.bucket == bucket) {
                    Some(last) => last.add(stretch),
                    None => clusters.push(Cluster {
                        bucket,
                        ns: stretch.ns.clone(),
                        causes: vec![(stretch.duration_ns(), stretch)],
                    }),
                }
            }
        });
        clusters
    }

    pub fn gaps(&self, query: &GraphQuery) -> Gaps {
        let ns = query.from_ns..query.to_ns.max(query.from_ns);
        let gpus = self.timed_gpus();
        if gpus.iter().map(|gpu| gpu.count_starting_in(&ns)).sum::<usize>() > MAX_WORK {
            return Gaps { is_too_wide: true, ..Gaps::default() };
        }

        let tree = self.index.call_tree();
        let bucket_ns = (ns.end - ns.start).div_ceil(buckets_of(query).len() as u64).max(1);
        let mut callers = Vec::new();
        let mut numbers = FxHashMap::default();
        let mut number_of = |caller: Option<u32>| {
            let line = tree.attribution(caller).line?;
            Some(*numbers.entry(line).or_insert_with(|| {
                callers.push(tree.source_line(line));
                callers.len() as u32 - 1
            }))
        };
        let mut lanes = Vec::new();
        for gpu in &gpus {
            let clusters = self.clusters(gpu, &ns, bucket_ns).into_iter();
            let boxes = clusters.map(|cluster| cluster.into_box(&mut number_of)).collect();
            lanes.push(GapLane { process: gpu.process, tracks: gpu.tracks(), boxes });
        }
        Gaps { lanes, callers, is_too_wide: false }
    }
}
