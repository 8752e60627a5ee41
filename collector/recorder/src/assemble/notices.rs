//! What the reader of a capture must know about how it was measured.

use ergscope_capture::schema::Erg;
use ergscope_model::{DeviceInfo, FrameSource, Notice, NoticeKind, Timing};

use super::Assembler;
use crate::tables::{Device, Tables};

/// A stamp costs about 0.6 µs on the GPUs measured, which is much of an erg below this.
const TINY_ERG_NS: u64 = 2000;
const STAMP_NS: u64 = 600;
const STATISTICS_NS: u64 = 2300;
/// There each counter is a query of its own.
const OPENGL_STATISTICS_NS: u64 = 14_000;
const OPENGL: &str = "OpenGL";

/// What tells whether the measuring distorted the ergs.
#[derive(Default)]
pub struct Costs {
    stamped_ns: u64,
    tiny_ergs: u64,
    counted_ergs: u64,
    counted_opengl_ergs: u64,
}

impl Costs {
    pub fn add(&mut self, device: &DeviceInfo, ergs: &[Erg]) {
        let is_opengl = device.api.starts_with(OPENGL);
        if device.timing == Timing::Erg && !device.software {
            let counted = if is_opengl { &mut self.counted_opengl_ergs } else { &mut self.counted_ergs };
            *counted += ergs.iter().filter(|erg| erg.statistics.known().next().is_some()).count() as u64;
            for gpu_time_ns in ergs.iter().filter_map(|erg| erg.gpu_time_ns) {
                self.stamped_ns += gpu_time_ns;
                self.tiny_ergs += u64::from(gpu_time_ns < TINY_ERG_NS);
            }
        }
    }
}

impl Assembler {
    pub fn notices(&self) -> Vec<Notice> {
        let Tables { rows, devices, notices, .. } = &self.tables;
        let ergs_on = |wanted: &dyn Fn(&Device) -> bool| {
            devices.iter().filter(|it| wanted(it)).filter_map(|it| it.ergs).sum()
        };
        let sampled = self.counters.counters.first().map(|counter| counter.device);
        // A cost matters once it is a twentieth of all that was measured.
        let if_costly =
            |ergs: u64, each_ns: u64| if ergs * each_ns * 20 > self.costs.stamped_ns { ergs } else { 0 };
        let unended = self.frame_end.as_ref().and_then(|name| match self.tables.frames.source {
            Some(FrameSource::NamedWork) => None,
            Some(FrameSource::Presents | FrameSource::Boundaries) => {
                Some("the program ends its frames itself".into())
            }
            _ => Some(format!("no pass or erg of Vulkan or OpenGL is named {name:?}; `ergscope report --table ergs` lists them")),
        });
        let own = [
            (NoticeKind::NoFrameEnd, unended.as_deref().unwrap_or_default(), unended.is_some().into()),
            (NoticeKind::IsolatedTiming, "", ergs_on(&|device| device.info.timing == Timing::Isolated)),
            (NoticeKind::PassTiming, "", ergs_on(&|device| device.info.timing == Timing::Pass)),
            (NoticeKind::OtherDevice, "", ergs_on(&|device| sampled.is_some_and(|gpu| device.gpu != gpu))),
            (NoticeKind::SnapshotFrames, "", self.tables.frames.disturbed),
            (NoticeKind::UntimedPasses, "", rows.untimed_passes),
            (NoticeKind::Unanalysed, "", self.tables.programs.unreadable),
            (NoticeKind::TinyErgs, "", if_costly(self.costs.tiny_ergs, STAMP_NS)),
            (NoticeKind::CostlyStatistics, "", if_costly(self.costs.counted_ergs, STATISTICS_NS)),
            (
                NoticeKind::CostlyStatistics,
                OPENGL,
                if_costly(self.costs.counted_opengl_ergs, OPENGL_STATISTICS_NS),
            ),
            // After a trigger, a label may have begun in a frame that was left out.
            (NoticeKind::UnbalancedLabels, "", if self.is_gated { 0 } else { rows.unbalanced }),
            (NoticeKind::Untimed, "the driver's timestamps ran backwards", rows.backwards),
        ];
        let reported = notices
            .iter()
            .chain(&self.counters.notices)
            .map(|((kind, detail), count)| (*kind, detail.as_str(), *count));
        let unread = self
            .structures
            .unread
            .iter()
            .map(|(why, count)| (NoticeKind::UnreadInputs, why.as_str(), *count));
        let missing = self
            .snapshots
            .missing
            .0
            .iter()
            .map(|(why, count)| (NoticeKind::MissingSnapshots, why.as_str(), *count));
        let notices =
            own.into_iter().chain(reported).chain(unread).chain(missing).filter(|(_, _, count)| *count > 0);
        notices.map(|(kind, detail, count)| kind.notice(detail, count)).chain(self.losses.notices()).collect()
    }
}
