//! Notes a context's ergs and passes, and cuts them into batches.
//!
//! A pass begins at its first erg and ends with its batch at the latest, so every batch stands alone. A framebuffer's
//! pass is always the innermost.

use std::sync::Arc;

use ergscope_model::{NoticeKind, Timing};
use ergscope_platform::now_ns;
use ergscope_probe::notice;
use ergscope_protocol::record::Marker;
use parking_lot::Mutex;

use crate::action::{Action, Value};
use crate::bindings::Bound;
use crate::meter::{Meter, Stamp};
use crate::pacer::{Pacer, Place};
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
    /// Where passes are timed: the ops up to the next `Stretch` lie between this stamp and the one after it.
    Stretch(Option<Stamp>),
    Begin(Marker, Arc<str>),
    End(Marker),
    Erg(Erg),
    OverrideTag(Box<ergscope_protocol::overrides::OverrideTag>),
}

/// The work between two points at which the driver sends it to the GPU.
#[derive(Default)]
pub struct Noted {
    pub opened_ns: u64,
    pub ops: Vec<Op>,
    pub values: Vec<Value>,
    pub ergs: u32,
    pub snapshots: Option<Box<ergscope_protocol::snapshots::BatchSnapshots>>,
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
    /// Whether ergs have come since the last stamp, where passes are timed.
    is_in_stretch: bool,
    /// Stands for the passes of the last erg.
    last_passes: Place,
    /// How many ergs those passes have had in a row.
    ergs_in_passes: u64,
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
            is_in_stretch: false,
            last_passes: 0,
            ergs_in_passes: 0,
        }
    }

    /// It stands for the passes that are open.
    pub fn place(&self) -> u64 {
        ergscope_protocol::hash((&self.labels, self.framebuffer))
    }

    pub fn labels(&self) -> &[Arc<str>] {
        &self.labels
    }

    fn times_passes(&self) -> bool {
        self.meter.device.policy.timing == Timing::Pass
    }

    fn end_stretch(&mut self) {
        if std::mem::take(&mut self.is_in_stretch) {
            let _ = self.meter.stamp();
        }
    }

    fn end(&mut self, marker: Marker) {
        self.end_stretch();
        self.noted.ops.push(Op::End(marker));
    }

    fn end_framebuffer(&mut self) {
        if self.framebuffer.take().is_some() {
            self.end(Marker::RenderPass);
        }
    }

    /// Sends the work so far to the GPU with the stamp that ends it, if the pacer finds that `is_wanted`.
    #[inline]
    fn flush_if(&mut self, is_wanted: impl FnOnce(&mut Pacer) -> bool) {
        if self.meter.pacer.as_mut().is_some_and(is_wanted) && self.meter.may_flush() {
            self.end_stretch();
            self.meter.flush();
            if self.times_passes() {
                // It goes out with the next work, and so marks the start of any uploads before that.
                let _ = self.meter.stamp();
            }
        }
    }

    /// Comes before a call that ends the batch, but with which the driver may not flush.
    pub fn flush_held_work(&mut self) {
        if !self.noted.ops.is_empty() {
            self.flush_if(|pacer| {
                pacer.resume();
                pacer.is_holding_work()
            });
        }
    }

    /// The program has ended a pass, and may pause now.
    fn after_pass(&mut self) {
        let place = !self.last_passes;
        self.flush_if(|pacer| {
            pacer.resume();
            pacer.wants_flush_at(place)
        });
    }

    /// Ends the pass of any framebuffer for which `ends` holds.
    pub fn leave(&mut self, ends: impl FnOnce(u32) -> bool) {
        if self.framebuffer.is_some_and(ends) {
            self.end_framebuffer();
            self.after_pass();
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
            self.end_framebuffer();
            self.begun -= 1;
            self.end(Marker::Label);
            self.after_pass();
        }
    }

    /// Begins the passes of an erg that writes to `framebuffer`.
    #[inline]
    pub fn enter(&mut self, framebuffer: Option<u32>, name: impl FnOnce(u32) -> Arc<str>) {
        let is_first = self.noted.ops.is_empty();
        if is_first {
            self.noted.opened_ns = now_ns();
            self.meter.begin_batch();
        } else {
            self.flush_if(|pacer| {
                pacer.resume();
                pacer.is_slice_over()
            });
        }
        let changes_passes = is_first || self.framebuffer != framebuffer || self.begun < self.labels.len();
        if changes_passes {
            self.end_framebuffer();
        }
        if self.times_passes() && (changes_passes || !self.is_in_stretch) {
            self.noted.ops.push(Op::Stretch(self.meter.stamp().ok()));
            self.is_in_stretch = true;
        }
        if changes_passes {
            let labels =
                self.labels[self.begun..].iter().map(|label| Op::Begin(Marker::Label, Arc::clone(label)));
            let innermost = framebuffer.map(|framebuffer| Op::Begin(Marker::RenderPass, name(framebuffer)));
            self.noted.ops.extend(labels.chain(innermost));
            self.begun = self.labels.len();
            self.framebuffer = framebuffer;
            self.last_passes = self.place();
            self.ergs_in_passes = 0;
        }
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
        self.meter.before_call();
    }

    #[inline]
    pub fn end_erg(&mut self) {
        self.meter.after_call();
        let Some(Op::Erg(erg)) = self.noted.ops.last_mut() else { return };
        if let Some(Ok((start, _))) = erg.stamps {
            erg.stamps = Some(self.meter.stamp().map(|end| (start, end)));
        }
        if let Some(Ok(_)) = erg.counts {
            self.meter.end_counting(erg.counters);
        }
        if let Some(pacer) = &mut self.meter.pacer {
            pacer.issued_erg(self.meter.device.is_software);
        }
        self.ergs_in_passes += 1;
        let place = self.last_passes.wrapping_add(self.ergs_in_passes);
        let is_isolated = self.meter.device.policy.timing == Timing::Isolated;
        self.flush_if(|pacer| is_isolated || pacer.wants_flush_at(place));
    }

    /// `None` if it has no work.
    pub fn close(&mut self) -> Option<Noted> {
        self.noted.ops.first()?;
        self.meter.pacer.iter_mut().for_each(Pacer::resume);
        self.end_framebuffer();
        (0..std::mem::take(&mut self.begun)).for_each(|_| self.end(Marker::Label));
        self.end_stretch();
        Some(std::mem::replace(&mut self.noted, SPARE.lock().pop().unwrap_or_default()))
    }
}
