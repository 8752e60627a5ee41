//! Works out what the reader of a capture must know about how it was measured.

use std::borrow::Cow;
use std::collections::BTreeMap;

use ergscope_capture::schema::Erg;
use ergscope_model::{DeviceInfo, FrameSource, Notice, NoticeKind, Timing};
use ergscope_protocol::record::{Batch, Event};

/// What one timestamp costs on the GPUs that have been measured.
const TIMESTAMP_COST_NS: u64 = 600;
/// A timestamp's cost is much of an erg that is shorter than this.
const TINY_ERG_NS: u64 = 2000;
/// What the pipeline statistics of one erg cost in Vulkan.
const VULKAN_STATISTICS_COST_NS: u64 = 2300;
/// What they cost in OpenGL, where each counter is a query of its own.
const OPENGL_STATISTICS_COST_NS: u64 = 14_000;
/// A cost of measuring gets a notice once it is more than this share of all that was measured.
const MAX_UNMENTIONED_COST_PERCENT: u64 = 5;
const OPENGL: &str = "OpenGL";

/// Adds up notices of the same kind and detail.
#[derive(Clone, Default)]
pub struct NoticeTally(BTreeMap<(NoticeKind, String), u64>);

impl NoticeTally {
    pub fn add(&mut self, kind: NoticeKind, detail: impl Into<String>, count: u64) {
        if count > 0 {
            *self.0.entry((kind, detail.into())).or_default() += count;
        }
    }

    /// Returns each kind and detail with its count.
    pub fn iter(&self) -> impl Iterator<Item = (NoticeKind, &str, u64)> {
        self.0.iter().map(|((kind, detail), count)| (*kind, detail.as_str(), *count))
    }

    pub fn to_notices(&self) -> Vec<Notice> {
        self.iter().map(|(kind, detail, count)| kind.notice(detail, count)).collect()
    }
}

/// Explains why CUDA's work has no frames. `frame_range` is the name that `--frame-range` gives.
pub fn why_no_cuda_frames(frame_range: Option<&str>) -> String {
    match frame_range {
        Some(name) => format!("no NVTX range named {name:?} ended"),
        None => "the launches do not repeat, and no NVTX range is named frame, step or iteration. Add one, or name \
            yours with --frame-range"
            .into(),
    }
}

/// Explains why `--frame-end NAME` had no effect, given what has ended the frames. `None` if it had.
pub fn why_no_frame_end(name: &str, source: Option<FrameSource>) -> Option<String> {
    match source {
        Some(FrameSource::NamedWork) => None,
        Some(FrameSource::Presents | FrameSource::Boundaries) => {
            Some("the program ends its frames itself".into())
        }
        _ => Some(format!(
            "no pass or erg of Vulkan or OpenGL is named {name:?}; `ergscope report --table ergs` lists them"
        )),
    }
}

/// The sums that tell whether the measuring has distorted the ergs.
#[derive(Default)]
pub struct TimingCosts {
    measured_ns: u64,
    tiny_ergs: u64,
    vulkan_ergs_with_statistics: u64,
    opengl_ergs_with_statistics: u64,
}

impl TimingCosts {
    pub fn add(&mut self, device: &DeviceInfo, ergs: &[Erg]) {
        if device.timing != Timing::Erg || device.software {
            return;
        }
        let with_statistics =
            ergs.iter().filter(|erg| erg.statistics.known().next().is_some()).count() as u64;
        if device.api.starts_with(OPENGL) {
            self.opengl_ergs_with_statistics += with_statistics;
        } else {
            self.vulkan_ergs_with_statistics += with_statistics;
        }
        for gpu_time_ns in ergs.iter().filter_map(|erg| erg.gpu_time_ns) {
            self.measured_ns += gpu_time_ns;
            self.tiny_ergs += u64::from(gpu_time_ns < TINY_ERG_NS);
        }
    }

    /// Returns the kind, the detail and the number of ergs of each notice. A cost that does not matter has no ergs.
    pub fn notices(&self) -> [(NoticeKind, &'static str, u64); 3] {
        let if_costly = |ergs: u64, cost_ns: u64| {
            let is_costly = ergs * cost_ns * 100 > self.measured_ns * MAX_UNMENTIONED_COST_PERCENT;
            if is_costly { ergs } else { 0 }
        };
        [
            (NoticeKind::TinyErgs, "", if_costly(self.tiny_ergs, TIMESTAMP_COST_NS)),
            (
                NoticeKind::CostlyStatistics,
                "",
                if_costly(self.vulkan_ergs_with_statistics, VULKAN_STATISTICS_COST_NS),
            ),
            (
                NoticeKind::CostlyStatistics,
                OPENGL,
                if_costly(self.opengl_ergs_with_statistics, OPENGL_STATISTICS_COST_NS),
            ),
        ]
    }
}

/// The ergs that lack something for one cause.
struct LossSum {
    ergs: u64,
    /// The GPU time that they cover. It is unknown if it is unknown for any of them.
    covers_ns: Option<u64>,
}

/// Adds up the ergs that lack something, and the share of GPU time that they cover.
#[derive(Default)]
pub struct Losses {
    by_cause: BTreeMap<(NoticeKind, Cow<'static, str>), LossSum>,
    all_batches_ns: u64,
}

impl Losses {
    pub fn add(&mut self, batch: &Batch) {
        let length = |(start_ns, end_ns): (u64, u64)| end_ns.saturating_sub(start_ns);
        let erg_times =
            |event: &Event| if let Event::Erg { start_end_ns, .. } = event { *start_end_ns } else { None };
        self.all_batches_ns += if batch.has_ranges {
            batch.events.iter().filter_map(erg_times).map(length).sum()
        } else {
            batch.start_ns.zip(batch.end_ns).map_or(0, length)
        };

        for loss in &batch.losses {
            let cause = (loss.kind, loss.detail.clone());
            let sum = self.by_cause.entry(cause).or_insert(LossSum { ergs: 0, covers_ns: Some(0) });
            let covers_ns = loss.covers_ns.filter(|_| batch.start_ns.is_some());
            sum.ergs += loss.ergs;
            sum.covers_ns = sum.covers_ns.zip(covers_ns).map(|(so_far, more)| so_far + more);
        }
    }

    pub fn notices(&self) -> impl Iterator<Item = Notice> {
        self.by_cause.iter().map(|((kind, detail), sum)| {
            let covers_ns = sum.covers_ns.filter(|_| self.all_batches_ns > 0);
            let percent_gpu_time =
                covers_ns.map(|ns| (100.0 * ns as f64 / self.all_batches_ns as f64) as f32);
            Notice { percent_gpu_time, ..kind.notice(detail, sum.ergs) }
        })
    }
}
