//! Changes a context's program, scissor and blending for one erg, and changes them back.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use ergscope_model::experiment::Change;
use ergscope_probe::overrides::ActivePlan;
use ergscope_probe::variants::{SharedVariant, VariantCache};
use ergscope_protocol::overrides::OverrideResult;
use ergscope_protocol::record::ObjectId;

use super::variant::{LinkedProgram, Variant};
use crate::feature::UpcomingErg;
use crate::gl::{self, Gl, call};
use crate::state::device::Device;

#[derive(Clone, Copy)]
pub struct Scissor {
    is_enabled: bool,
    /// The x, y, width and height of the box.
    rectangle: [i32; 4],
}

impl Scissor {
    pub fn current(gl: &Gl) -> Self {
        Self { is_enabled: gl.is_enabled(gl::SCISSOR_TEST), rectangle: gl.integers(gl::SCISSOR_BOX) }
    }

    pub fn lets_through(&self, x: i32, y: i32) -> bool {
        let [left, bottom, width, height] = self.rectangle;
        !self.is_enabled
            || ((0..width).contains(&x.saturating_sub(left))
                && (0..height).contains(&y.saturating_sub(bottom)))
    }
}

/// Remembers what it has changed, until [`StateSwap::restore`]. A clone serves the same context.
#[derive(Clone)]
pub struct StateSwap {
    device: Device,
    /// A number that no other context has.
    context_number: u64,
    /// The variant that is in use in place of the program's own.
    variant: Option<SharedVariant<Variant>>,
    original_scissor: Option<Scissor>,
    /// The draw buffers whose blending is switched off. `None` stands for all, in a context with one switch for all.
    unblended_buffers: Vec<Option<u32>>,
}

impl StateSwap {
    pub fn new(device: Device) -> Self {
        static NEXT_CONTEXT: AtomicU64 = AtomicU64::new(0);
        Self {
            device,
            context_number: NEXT_CONTEXT.fetch_add(1, Relaxed),
            variant: None,
            original_scissor: None,
            unblended_buffers: Vec::new(),
        }
    }

    pub fn variant_id(&self) -> Option<ObjectId> {
        self.variant.as_ref().map(|variant| variant.id)
    }

    /// Puts the variant of the erg's program in use that has the user's edits and `change`, if any of them applies.
    pub fn use_variant(
        &mut self,
        erg: &UpcomingErg,
        plan: &ActivePlan,
        change: Option<Change>,
    ) -> Result<OverrideResult, &'static str> {
        let gl = &self.device.gl;
        let name = erg.program_name;
        let mut shaders = erg.group.shaders.lock();
        let program = shaders.program(gl, name).filter(|_| name != 0);
        let (program, id) =
            program.zip(erg.program).ok_or("they are fixed function, or run in a program pipeline")?;
        // Such a program could not be put back in use after the erg.
        if !program.is_usable {
            return Err("their program was deleted, or its last link failed");
        }

        let has_all_sources = program.code.sources.len() == program.code.stages.len();
        let original = LinkedProgram {
            device: &self.device,
            name,
            id,
            sources: &program.code.sources,
            has_all_sources,
            pending_deletions: &erg.group.pending_deletions,
        };
        let variants = program.feature_data.get_or_default::<VariantCache<Variant>>();
        let (variant, result) = variants.get(&original, &plan.plan, plan.trial, change);
        drop(shaders);

        let unused_programs = std::mem::take(&mut *erg.group.pending_deletions.lock());
        for unused in unused_programs {
            call!(gl.DeleteProgram(unused));
        }
        if let Some(variant) = &variant {
            variant.object.put_in_use(gl, self.context_number);
        }
        self.variant = variant;
        if has_all_sources { Ok(result) } else { Err("their program came as a binary or as SPIR-V") }
    }

    /// Cuts drawing down to at most one pixel of the program's scissor.
    pub fn shrink_scissor(&mut self) {
        let original = Scissor::current(&self.device.gl);
        let [x, y, width, height] = original.rectangle;
        let rectangle = if original.is_enabled { [x, y, width.min(1), height.min(1)] } else { [0, 0, 1, 1] };
        self.replace_scissor(original, rectangle);
    }

    pub fn replace_scissor(&mut self, original: Scissor, rectangle: [i32; 4]) {
        self.original_scissor = Some(original);
        self.set_scissor(Scissor { is_enabled: true, rectangle });
    }

    /// Sets the scissor of the first viewport, and leaves any others alone.
    fn set_scissor(&self, scissor: Scissor) {
        let gl = &self.device.gl;
        let index = self.device.version.is_desktop_since((4, 1)).then_some(0);
        let [x, y, width, height] = scissor.rectangle;
        match index {
            Some(index) => call!(gl.ScissorIndexed(index, x, y, width, height)),
            None => call!(gl.Scissor(x, y, width, height)),
        };
        set_enabled_at(gl, gl::SCISSOR_TEST, index, scissor.is_enabled);
    }

    /// Switches all blending off, and returns whether any was on.
    pub fn disable_blending(&mut self) -> bool {
        let gl = &self.device.gl;
        self.unblended_buffers = if self.device.version.is_at_least((3, 0), (3, 2)) {
            let blends = |buffer: &u32| call!(gl.IsEnabledi(gl::BLEND, *buffer)) == Some(gl::TRUE);
            (0..gl.integer(gl::MAX_DRAW_BUFFERS)).filter(blends).map(Some).collect()
        } else if gl.is_enabled(gl::BLEND) {
            vec![None]
        } else {
            Vec::new()
        };
        for &buffer in &self.unblended_buffers {
            set_enabled_at(gl, gl::BLEND, buffer, false);
        }
        !self.unblended_buffers.is_empty()
    }

    pub fn restore(&mut self) {
        let gl = self.device.gl;
        if let Some(variant) = self.variant.take() {
            call!(gl.UseProgram(variant.object.original));
        }
        if let Some(original) = self.original_scissor.take() {
            self.set_scissor(original);
        }
        for buffer in self.unblended_buffers.drain(..) {
            set_enabled_at(&gl, gl::BLEND, buffer, true);
        }
    }
}

/// Switches a capability for one viewport or draw buffer, or without an `index` for all.
fn set_enabled_at(gl: &Gl, capability: u32, index: Option<u32>, is_enabled: bool) {
    let Some(index) = index else { return gl.set_enabled(capability, is_enabled) };
    if is_enabled {
        call!(gl.Enablei(capability, index));
    } else {
        call!(gl.Disablei(capability, index));
    }
}
