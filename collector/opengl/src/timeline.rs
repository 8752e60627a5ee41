//! Notes a context's ergs and passes, and cuts them into batches.
//!
//! A pass begins at its first erg and ends with its batch at the latest, so every batch stands alone. A framebuffer's
//! pass is always the innermost.

use std::sync::Arc;

use ergscope_model::{NoticeKind, Timing};
use ergscope_probe::record::Marker;
use ergscope_probe::{notice, now_ns};
use parking_lot::Mutex;

use crate::action::{Action, Value};
use crate::bindings::Bound;
use crate::meter::{Meter, Stamp};
use crate::queries::Counters;

/// The recorder nests 64 deep.
const DEEPEST_LABEL: usize = 63;

pub struct Erg {
    pub action: &'static Action,
    pub bound: Bound,
    /// `None` where only passes are timed.
    pub stamps: Option<Result<(Stamp, Stamp), &'static str>>,
    pub counters: Counters,
    /// The position of its first count.
    pub counts: Option<Result<u32, &'static str>>,
    pub area: Option<u64>,
}

pub enum Op {
    Begin(Marker, Arc<str>, Option<Stamp>),
    End(Marker, Option<Stamp>),
    Erg(Erg),
    Mark(Box<ergscope_probe::steering::Mark>),
}

/// The work between two points at which the driver sends it to the GPU.
#[derive(Default)]
pub struct Noted {
    pub opened_ns: u64,
    pub ops: Vec<Op>,
    pub values: Vec<Value>,
    pub ergs: u32,
    pub snapshots: Option<Box<ergscope_probe::snapshots::Snapshots>>,
    /// Where passes are timed, its first and last stamp.
    pub ends: Option<(Stamp, Stamp)>,
}

/// Emptied lists. Fresh ones would cost the program's thread a page fault for every few ergs.
static SPARE: Mutex<Vec<Noted>> = Mutex::new(Vec::new());

impl Noted {
    pub fn recycle(mut self) {
        const MOST_SPARE: usize = 8;
        self.ops.clear();
        self.values.clear();
        self.ergs = 0;
        let mut spare = SPARE.lock();
        if spare.len() < MOST_SPARE {
            spare.push(self);
        }
    }
}

pub struct Timeline {
    pub meter: Meter,
    pub noted: Noted,
    labels: Vec<Arc<str>>,
    labels_too_deep: u32,
    /// How many of `labels` have begun in this batch.
    begun: usize,
    framebuffer: Option<u32>,
    first_stamp: Option<Stamp>,
    /// The last one, if no erg has come since.
    fresh_stamp: Option<Stamp>,
}

impl Timeline {
    pub fn new(meter: Meter) -> Self {
        Self {
            meter,
            noted: Noted::default(),
            labels: Vec::new(),
            labels_too_deep: 0,
            begun: 0,
            framebuffer: None,
            first_stamp: None,
            fresh_stamp: None,
        }
    }

    /// It stands for the passes that are open.
    pub fn place(&self) -> u64 {
        ergscope_probe::steering::hash((&self.labels, self.framebuffer))
    }

    pub fn labels(&self) -> &[Arc<str>] {
        &self.labels
    }

    fn times_passes(&self) -> bool {
        self.meter.device.policy.timing == Timing::Pass
    }

    fn pass_stamp(&mut self) -> Option<Stamp> {
        if self.fresh_stamp.is_none() && self.times_passes() {
            self.fresh_stamp = self.meter.stamp().ok();
        }
        self.fresh_stamp
    }

    fn end(&mut self, marker: Marker) {
        let at = self.pass_stamp();
        self.noted.ops.push(Op::End(marker, at));
    }

    /// Ends the pass of any framebuffer for which `ends` holds.
    pub fn leave(&mut self, ends: impl FnOnce(u32) -> bool) {
        if self.framebuffer.take_if(|it| ends(*it)).is_some() {
            self.end(Marker::RenderPass);
        }
    }

    pub fn push(&mut self, label: Arc<str>) {
        if self.labels.len() == DEEPEST_LABEL {
            self.labels_too_deep += 1;
            return;
        }
        self.leave(|_| true);
        self.labels.push(label);
    }

    pub fn pop(&mut self) {
        if self.labels_too_deep > 0 || self.labels.pop().is_none() {
            self.labels_too_deep = self.labels_too_deep.saturating_sub(1);
            if ergscope_probe::arming::is_armed() {
                notice(NoticeKind::UnbalancedLabels, "", 1);
            }
        } else if self.begun > self.labels.len() {
            self.leave(|_| true);
            self.begun -= 1;
            self.end(Marker::Label);
        }
    }

    /// Begins the passes of an erg that writes to `framebuffer`.
    #[inline]
    pub fn enter(&mut self, framebuffer: Option<u32>, name: impl FnOnce(u32) -> Arc<str>) {
        let is_first = self.noted.ops.is_empty();
        if is_first || self.framebuffer != framebuffer || self.begun < self.labels.len() {
            // The last end may be long past.
            self.fresh_stamp = None;
            self.leave(|_| true);
            let begins = is_first || framebuffer.is_some() || self.begun < self.labels.len();
            if is_first {
                self.noted.opened_ns = now_ns();
            }
            let at = begins.then(|| self.pass_stamp()).flatten();
            if is_first {
                self.first_stamp = at;
            }
            let labels =
                self.labels[self.begun..].iter().map(|label| Op::Begin(Marker::Label, Arc::clone(label), at));
            self.noted
                .ops
                .extend(labels.chain(framebuffer.map(|it| Op::Begin(Marker::RenderPass, name(it), at))));
            (self.begun, self.framebuffer) = (self.labels.len(), framebuffer);
        }
        self.fresh_stamp = None;
    }

    /// The statistics lie outside the stamps. [`Timeline::end_erg`] comes next.
    #[inline]
    pub fn begin_erg(
        &mut self,
        action: &'static Action,
        bound: Bound,
        counters: Option<Counters>,
        area: Option<u64>,
    ) {
        let counts = counters.and_then(|counters| self.meter.begin_counting(counters));
        let stamps =
            (!self.times_passes()).then(|| self.meter.stamp_before_erg().map(|start| (start, start)));
        self.noted.ergs += 1;
        self.noted.ops.push(Op::Erg(Erg {
            action,
            bound,
            stamps,
            counters: counters.unwrap_or_default(),
            counts,
            area,
        }));
    }

    #[inline]
    pub fn end_erg(&mut self) {
        let Some(Op::Erg(erg)) = self.noted.ops.last_mut() else { return };
        if let Some(Ok((start, _))) = erg.stamps {
            erg.stamps = Some(self.meter.stamp().map(|end| (start, end)));
        }
        if let Some(Ok(_)) = erg.counts {
            self.meter.end_counting(erg.counters);
        }
    }

    /// `None` if it has no work.
    pub fn close(&mut self) -> Option<Noted> {
        self.noted.ops.first()?;
        self.leave(|_| true);
        (0..std::mem::take(&mut self.begun)).for_each(|_| self.end(Marker::Label));
        self.noted.ends = self.first_stamp.zip(self.pass_stamp());
        Some(std::mem::replace(&mut self.noted, SPARE.lock().pop().unwrap_or_default()))
    }
}
