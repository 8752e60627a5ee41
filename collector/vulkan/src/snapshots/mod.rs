//! `--snapshots`: what each erg of one frame changed in its targets.
//!
//! The `taker` cuts a render pass after each erg, and copies each of its `images` to a `mirror`. The `differ` logs the
//! tiles that have changed. A command buffer may run in many frames, so each submit says whether to log.

mod differ;
pub mod images;
mod mirror;
pub mod taker;

use std::collections::HashMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use differ::Differ;
pub use differ::Logged;
use ergscope_probe::arming;
use ergscope_probe::snapshots::{self, PixelTestStep};
use ergscope_protocol::record::{Batch, ObjectId};
use ergscope_protocol::snapshots::{MissingSnapshots, OVER_BUDGET, Snapshot};
use images::{Images, Use, View};
use mirror::Mirror;
use parking_lot::Mutex;
use taker::{Taken, Taker};
use vulkanalia_sys as vk;

use crate::device::Device;
use crate::plan::Run;
use crate::slots::Slot;

/// How many frames before its submit a command buffer may be recorded, and still get snapshots.
const MOST_AHEAD: u64 = 3;

/// By image, level, layer, aspect and format.
type Mirrors = HashMap<(ObjectId, u32, u32, vk::ImageAspectFlags, vk::Format), Result<Arc<Mirror>, String>>;

#[derive(Default)]
pub struct Snapshots {
    pub images: Images,
    has_addresses: bool,
    differ: OnceLock<Result<Differ, &'static str>>,
    /// With the bytes that they take.
    mirrors: Mutex<(Mirrors, u64)>,
    /// How far ahead the program has been seen to record.
    ahead: AtomicU64,
    /// The first that ran any. They all use one log, so a second queue spoils them.
    queue: OnceLock<ObjectId>,
    is_spoilt: AtomicBool,
}

fn taken(run: &Run) -> Vec<&Taken> {
    let mut all = Vec::new();
    run.visit(&mut |recorded| all.extend(recorded.taken.as_deref()));
    all
}

impl Snapshots {
    pub fn new(has_addresses: bool) -> Self {
        Self { has_addresses, ..Self::default() }
    }

    /// `may_stay` is whether the command buffer may be one that the program records once, and runs in every frame.
    pub fn taker(&self, may_stay: bool, continues_pass: bool) -> Option<Box<Taker>> {
        let (wish, is_due) = snapshots::current_request(self.ahead.load(Relaxed))?;
        Some(Box::new(Taker::new(wish, is_due || may_stay, continues_pass)))
    }

    fn differ(&self, device: &Device) -> Result<&Differ, &'static str> {
        let make = || {
            let budget = snapshots::budget_bytes()
                .filter(|_| self.has_addresses)
                .ok_or("the device lacks VK_KHR_buffer_device_address")?;
            // SAFETY: the program is recording on the device, and it has addresses.
            unsafe { Differ::new(device, budget) }.map_err(|_| "the device had no memory for their budget")
        };
        self.differ.get_or_init(make).as_ref().map_err(|why| *why)
    }

    fn mirror(
        &self,
        device: &Device,
        used: &Use<View>,
        missing: &mut MissingSnapshots,
    ) -> Option<Arc<Mirror>> {
        let View { image, level, layer, format, .. } = used.view;
        let (mirrors, bytes) = &mut *self.mirrors.lock();
        let mirror = mirrors
            .entry((image.id, level, layer, used.aspect, format))
            .or_insert_with(|| Mirror::new(device, used, bytes).map(Arc::new));
        mirror.as_ref().map_err(|why| missing.target(&mirror::name(device, used), why)).ok().cloned()
    }

    /// Decides whether a run that is being submitted is logged.
    pub fn claim(&self, queue: ObjectId, run: &mut Run) {
        let all = taken(run);
        let oldest = all
            .iter()
            .filter(|it| !it.shots.is_empty() || !it.missing.0.is_empty())
            .map(|it| it.begun_in_frame)
            .min();
        let ahead =
            oldest.and_then(|frame| arming::frame().checked_sub(frame)).filter(|&it| it <= MOST_AHEAD);
        self.ahead.fetch_max(ahead.unwrap_or(0), Relaxed);
        if all.iter().any(|it| !it.shots.is_empty()) && *self.queue.get_or_init(|| queue) != queue {
            self.is_spoilt.store(true, Relaxed);
        }
        let has_some = all.iter().any(|it| it.is_on && (!it.shots.is_empty() || !it.missing.0.is_empty()));
        run.logged = snapshots::claim(has_some).filter(|_| oldest.is_some()).map(Logged::new);
    }

    fn logging(&self, run: &Run) -> Option<(&Differ, Logged)> {
        let has_shots = taken(run).iter().any(|it| !it.shots.is_empty());
        self.differ
            .get()?
            .as_ref()
            .ok()
            .zip(run.logged)
            .filter(|_| has_shots && !run.repeats && !self.is_spoilt.load(Relaxed))
    }

    /// # Safety
    /// Both buffers are recording, and run right before and right after the run.
    pub unsafe fn surround(&self, device: &Device, [before, after]: [vk::CommandBuffer; 2], run: &Run) {
        let Some((differ, logged)) = self.logging(run) else { return };
        // SAFETY: by the contract above.
        unsafe {
            device.drain(before);
            taken(run)
                .into_iter()
                .flat_map(|it| &it.shots)
                .for_each(|it| it.mirror.renew(device, before, logged.epoch));
            differ.open(device, before, logged);
            device.drain(before);
            differ.close(device, after, logged);
        }
    }

    /// `counts` are the results of the run's queries, if it has finished.
    ///
    /// # Safety
    /// With `counts`, the device is live.
    pub unsafe fn read(&self, run: &Run, mut counts: Option<&[u64]>, batch: &mut Batch) {
        if taken(run).iter().any(|it| it.is_disturbed) {
            batch.disturb();
        }
        let Some(logged) = run.logged else { return };
        let mut out =
            ergscope_protocol::snapshots::BatchSnapshots { epoch: logged.epoch, ..Default::default() };
        // SAFETY: by the contract above.
        let mut entries = counts.and(self.logging(run)).map(|(differ, _)| unsafe { differ.entries(logged) });
        let pixel = snapshots::current_request(0).and_then(|(wish, _)| wish.pixel);
        run.visit_placed(&mut |recorded, first| {
            let own =
                counts.as_mut().and_then(|all| all.split_off(..recorded.counts.words())).unwrap_or_default();
            let Some(taken) = &recorded.taken else { return };
            taken.missing.0.iter().for_each(|(sentence, &count)| out.missing.add(sentence.clone(), count));
            if pixel.is_some() && taken.pixel != pixel && !taken.shots.is_empty() {
                out.missing.test("their command buffers were recorded before it was chosen");
            }
            for &(erg, pixel, Slot(slot)) in &taken.tests {
                let passed =
                    recorded.counts.read_samples(own).get(slot as usize..).and_then(|it| it.first_chunk());
                out.tests.extend(passed.map(|it| ergscope_protocol::snapshots::PixelTest {
                    erg: first + erg,
                    pixel,
                    outcome: PixelTestStep::outcome(it.map(|samples| samples > 0)),
                }));
            }
            for it in &taken.shots {
                let Some(entries) = &mut entries else {
                    out.missing
                        .erg("their submit was not timed, ran them twice, or shared them with another queue");
                    continue;
                };
                let tiles = entries
                    .tiles
                    .remove(&it.number)
                    .unwrap_or_default()
                    .into_iter()
                    .map(|(tile, pixels)| (tile, pixels.into()));
                out.snapshots.push(Snapshot {
                    erg: first + it.erg,
                    target: Arc::clone(&it.mirror.target),
                    cause: it.cause,
                    tiles: tiles.collect(),
                });
            }
        });
        out.snapshots.sort_by_key(|it| it.erg);
        if entries.is_some_and(|it| it.is_full) {
            out.snapshots.truncate(out.snapshots.iter().rposition(|it| !it.tiles.is_empty()).unwrap_or(0));
            out.missing.add(OVER_BUDGET.into(), 1);
        }
        out.read_ns = ergscope_platform::now_ns();
        batch.snapshots = Some(out.into());
    }
}
