//! Records the snapshots of one command buffer, between the pieces of its render passes.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use ergscope_model::Timing;
use ergscope_model::targets::{Cause, TILE, Wish};
use ergscope_protocol::snapshots::MissingSnapshots;
use vulkanalia_sys as vk;

use super::differ::{Job, UNIT_BYTES};
use super::images::{Use, View};
use super::mirror::Mirror;
use crate::recording::{Recording, StampWriter};
use crate::slots::Slot;
use crate::split::Piece;

/// For one command buffer. Far more could keep a GPU busy until its driver resets it.
const MOST_COPIED_BYTES: u64 = 32 << 30;
const PINNED: &str = "a query, conditional rendering or transform feedback of the program was active";

pub struct Noted {
    pub erg: u32,
    pub mirror: Arc<Mirror>,
    pub cause: Cause,
    /// By which the log knows it.
    pub number: u32,
}

/// What a finished command buffer has of them.
#[derive(Default)]
pub struct Taken {
    /// Whether it was recorded for the frame with snapshots.
    pub is_on: bool,
    pub is_disturbed: bool,
    pub begun_in_frame: u64,
    /// At which its draws are tested.
    pub pixel: Option<[u32; 2]>,
    pub shots: Vec<Noted>,
    /// The erg, the pixel, and the first of its queries.
    pub tests: Vec<(u32, [u32; 2], Slot)>,
    pub missing: MissingSnapshots,
}

#[derive(Default)]
struct Pass {
    name: Option<Arc<str>>,
    area: vk::Rect2D,
    uses: Vec<Use<View>>,
    /// Why it is not split.
    whole: Option<&'static str>,
    has_ergs: bool,
    labels_outside: usize,
    /// What began within it ends with it.
    pins_outside: u32,
    /// Whether the last snapshots are of the targets as they are.
    is_seen: bool,
}

impl Pass {
    /// Undefined colours are mostly those of the frame before, and a draw that wrote them again would not show.
    ///
    /// # Safety
    /// The buffer is recording the start of this pass.
    unsafe fn mark_undefined(&self, writer: &StampWriter) {
        let clear_value = vk::ClearValue { color: vk::ClearColorValue { float32: [0.83, 0.07, 0.79, 0.31] } };
        let area = vk::ClearRect { rect: self.area, base_array_layer: 0, layer_count: 1 };
        for used in self
            .uses
            .iter()
            .filter(|it| it.cause() == Cause::Undefined && it.aspect == vk::ImageAspectFlags::COLOR)
        {
            let clear =
                vk::ClearAttachment { aspect_mask: used.aspect, color_attachment: used.slot, clear_value };
            // SAFETY: by the contract above.
            unsafe { (writer.device.next.cmd_clear_attachments)(writer.buffer, 1, &clear, 1, &area) };
        }
    }
}

/// What the program has bound, and the layer must bind again.
#[derive(Clone, Copy)]
pub enum Compute {
    Pipeline(vk::Pipeline),
    Object(vk::ShaderEXT),
}

pub struct Taker {
    wish: Arc<Wish>,
    pub taken: Taken,
    pub labels: Vec<Arc<str>>,
    pub compute: Option<Compute>,
    /// The program's queries and the like that are active.
    pub pins: u32,
    pass: Option<Pass>,
    copied_bytes: u64,
}

impl Taker {
    pub fn new(wish: Arc<Wish>, is_on: bool, continues_pass: bool) -> Self {
        let taken = Taken {
            is_on,
            begun_in_frame: ergscope_probe::arming::frame(),
            pixel: wish.pixel,
            ..Taken::default()
        };
        let pass = continues_pass
            .then(|| Pass { whole: Some("they are in a secondary command buffer"), ..Pass::default() });
        Self { wish, taken, labels: Vec::new(), compute: None, pins: 0, pass, copied_bytes: 0 }
    }

    /// `None` outside the wanted passes.
    fn may_shoot(&self, writer: &StampWriter) -> Option<Result<(), String>> {
        let pass = self.pass.as_ref()?;
        let (outer, inner) = self.labels.split_at(pass.labels_outside.min(self.labels.len()));
        self.wish.takes(outer.iter().chain(&pass.name).chain(inner).map(|it| &**it)).then_some(())?;
        let obstacle = match pass.whole {
            _ if !self.taken.is_on => {
                Some("their command buffer was recorded too long before its frame".into())
            }
            Some(why) if why.starts_with("they") => Some(why.into()),
            Some(why) => Some(format!("their render pass cannot be split: {why}")),
            None if self.pins > 0 => Some(PINNED.into()),
            None if self.copied_bytes > MOST_COPIED_BYTES => {
                Some("their command buffer has copied 32 GiB already. Name a pass".into())
            }
            None => writer.device.snapshots.as_ref()?.differ(&writer.device).err().map(str::to_owned),
        };
        Some(obstacle.map_or(Ok(()), Err))
    }

    /// Without a cause, it is what came before the erg.
    unsafe fn shoot(&mut self, writer: &StampWriter, erg: u32, cause: Option<Cause>) -> Option<()> {
        static NUMBERS: AtomicU32 = AtomicU32::new(0);
        let device = &*writer.device;
        let buffer = writer.buffer;
        let split = writer.split.as_ref()?;
        let pass = self.pass.as_mut()?;
        let snapshots = device.snapshots.as_ref()?;
        let differ = snapshots.differ(device).ok()?;
        self.taken.is_disturbed = true;
        pass.is_seen = true;
        // SAFETY: the buffer is recording a piece of this pass, and nothing is active that a split would break.
        unsafe {
            split.end(device, buffer);
            device.drain(buffer);
            for used in &pass.uses {
                let Some(mirror) = snapshots.mirror(device, used, &mut self.taken.missing) else { continue };
                let Some((job, tiles)) = mirror.copy(device, buffer, used, cause.map(|_| pass.area)) else {
                    continue;
                };
                self.copied_bytes +=
                    u64::from(tiles[0] * tiles[1]) * u64::from(TILE * job.row_units) * UNIT_BYTES as u64;
                let number = NUMBERS.fetch_add(1, Relaxed);
                differ.compare(device, buffer, Job { number, ..job }, tiles);
                let cause = cause.unwrap_or(if pass.has_ergs { Cause::Earlier } else { used.cause() });
                self.taken.shots.push(Noted { erg, mirror, cause, number });
            }
            match (self.compute, device.next.cmd_bind_shaders) {
                (Some(Compute::Pipeline(own)), _) => {
                    (device.next.cmd_bind_pipeline)(buffer, vk::PipelineBindPoint::COMPUTE, own)
                }
                (Some(Compute::Object(own)), Some(bind)) => {
                    bind(buffer, 1, &vk::ShaderStageFlags::COMPUTE, &own)
                }
                _ => {}
            }
            split.begin(device, buffer, Piece::Middle);
        }
        Some(())
    }
}

impl Recording {
    fn shoot(&mut self, erg: u32, cause: Option<Cause>) {
        // SAFETY: `may_shoot` has agreed.
        self.taker.as_mut().and_then(|taker| unsafe { taker.shoot(&self.writer, erg, cause) });
        self.steer.iter_mut().for_each(|steer| steer.unbind_compute_variant());
    }

    /// The first piece has begun, unless `whole` says why there are none.
    pub fn begin_snapshots(
        &mut self,
        name: Option<Arc<str>>,
        area: vk::Rect2D,
        uses: Vec<Use<View>>,
        whole: Option<&'static str>,
    ) {
        let Some(taker) = &mut self.taker else { return };
        taker.taken.is_disturbed |= whole.is_none() && self.writer.device.policy.timing != Timing::Isolated;
        taker.pass = Some(Pass {
            name,
            area,
            uses,
            whole,
            labels_outside: taker.labels.len(),
            pins_outside: taker.pins,
            ..Pass::default()
        });
        if taker.may_shoot(&self.writer) == Some(Ok(())) {
            // SAFETY: the first piece has just begun.
            taker.pass.iter().for_each(|pass| unsafe { pass.mark_undefined(&self.writer) });
            self.shoot(self.writer.ergs, None);
        }
    }

    pub fn end_snapshots(&mut self) {
        self.taker
            .iter_mut()
            .for_each(|taker| taker.pins = taker.pass.take().map_or(0, |it| it.pins_outside));
    }

    /// Comes before an erg. `draw` records it, if it is a draw.
    ///
    /// # Safety
    /// The erg's command follows, and then [`Recording::snap_after`].
    #[inline(never)]
    pub unsafe fn snap_before(&mut self, draw: Option<&dyn Fn()>) -> Option<()> {
        let taker = self.taker.as_mut()?;
        taker.may_shoot(&self.writer)?.map_err(|why| taker.taken.missing.erg(&why)).ok()?;
        let Pass { is_seen, area, .. } = taker.pass.as_ref()?;
        let pixel = taker.wish.pixel;
        let is_seen = *is_seen;
        let area = *area;
        if !is_seen {
            self.shoot(self.writer.ergs, None);
        }
        let (pixel, draw) = pixel.zip(draw)?;
        // SAFETY: by the contract above, and no query is active.
        let tested = unsafe {
            self.steer.as_mut()?.test(&self.writer, self.counter.counts.samples(), (pixel, area), draw)
        };
        let taken = &mut self.taker.as_mut()?.taken;
        let first = tested.map_err(|why| taken.missing.test(&why)).ok()??;
        taken.tests.push((self.writer.ergs, pixel, first));
        Some(())
    }

    #[inline(never)]
    pub fn snap_after(&mut self) -> Option<()> {
        let taker = self.taker.as_mut()?;
        let may = taker.may_shoot(&self.writer) == Some(Ok(()));
        let pass = taker.pass.as_mut()?;
        pass.has_ergs = true;
        (std::mem::take(&mut pass.is_seen) && may).then(|| self.shoot(self.writer.ergs - 1, Some(Cause::Erg)))
    }
}
