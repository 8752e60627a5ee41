//! Runs the user's edits and experiments. Whatever is changed for an erg is changed back right after it, so the
//! program never sees it.

mod calls;
mod trial;
mod uniforms;
pub mod variant;

use std::ffi::CStr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use calls::{BLEND, Calls, SCISSOR_BOX, SCISSOR_TEST};
use ergscope_model::experiment::Change;
use ergscope_probe::overrides::ActivePlan;
use ergscope_probe::variants::SharedVariant;
use ergscope_protocol::overrides::{OverrideResult, OverrideTag};
use ergscope_protocol::record::ObjectId;
use rustc_hash::FxHashMap;
use variant::{Linked, Variant};

use crate::action::Runs;
use crate::gl::{self, Gl};
use crate::group::Group;
use crate::symbols::Address;

const MAX_DRAW_BUFFERS: u32 = 0x8824;
const TRANSFORM_FEEDBACK_VARYINGS: u32 = 0x8C83;

pub struct Tools {
    calls: Calls,
    find: fn(&CStr) -> Address,
    is_es: bool,
    version: (u32, u32),
    /// Tells it from the others.
    context: u64,
}

impl Tools {
    fn has(&self, desktop: (u32, u32), es: Option<(u32, u32)>) -> bool {
        if self.is_es { es } else { Some(desktop) }.is_some_and(|since| self.version >= since)
    }

    /// Whether a linked program captures any output by transform feedback.
    fn may_use_transform_feedback(&self, gl: &Gl, program: u32) -> bool {
        self.has((3, 0), Some((3, 0))) && gl.program(program, TRANSFORM_FEEDBACK_VARYINGS) != Some(0)
    }

    fn scissor_index(&self) -> Option<u32> {
        self.has((4, 1), None).then_some(0)
    }
}

/// An erg that is about to run.
pub struct Erg<'a> {
    pub gl: &'a Gl,
    pub group: &'a Group,
    pub runs: Runs,
    /// The name of the program in use, and what runs in the capture.
    pub program: (u32, Option<ObjectId>),
    pub place: u64,
    /// Whether a display list holds it, or is being compiled.
    pub is_listed: bool,
}

pub struct Steer {
    tools: Tools,
    pub is_skipped: bool,
    /// What is to be changed back: the program and what stands in for it, the scissor test and its box, and the
    /// targets that blend.
    program: Option<(u32, SharedVariant<Variant>)>,
    scissor: Option<(bool, [i32; 4])>,
    blending: Vec<Option<u32>>,
    /// The answers of [`Tools::may_use_transform_feedback`], because asking the driver at each draw would be slow.
    feedback_programs: FxHashMap<ObjectId, bool>,
}

impl Steer {
    /// For the current context. `None` unless the probe is steered.
    pub fn new(gl: &Gl, find: fn(&CStr) -> Address) -> Option<Self> {
        let text = ergscope_probe::overrides::is_enabled().then(|| gl.string(gl::VERSION))?;
        let (is_es, version, _) = crate::device::parse_version(&text)?;
        static CONTEXTS: AtomicU64 = AtomicU64::new(0);
        let tools =
            Tools { calls: Calls::load(find), find, is_es, version, context: CONTEXTS.fetch_add(1, Relaxed) };
        Some(Self {
            tools,
            is_skipped: false,
            program: None,
            scissor: None,
            blending: Vec::new(),
            feedback_programs: FxHashMap::default(),
        })
    }

    /// Of the current erg.
    pub fn variant(&self) -> Option<ObjectId> {
        self.program.as_ref().map(|(_, variant)| variant.id)
    }

    fn swap_program(
        &mut self,
        erg: &Erg,
        now: &ActivePlan,
        change: Option<Change>,
    ) -> Result<OverrideResult, &'static str> {
        let Erg { gl, group, program: (name, id), .. } = erg;
        let tools = &self.tools;
        let mut shaders = group.shaders.lock();
        let program = shaders.program(gl, *name).filter(|_| *name != 0);
        let (program, id) =
            program.zip(*id).ok_or("they are fixed function, or run in a program pipeline")?;
        // It would end the moment it is out of use.
        program.is_usable.then_some(()).ok_or("their program was deleted, or its last link failed")?;
        let sources = &program.code.sources[..];
        let is_whole = program.code.sources.len() == program.code.stages.len();
        let linked = Linked { gl, tools, name: *name, id, sources, is_whole, trash: &group.trash };
        let (variant, result) = program.variants.get(&linked, &now.plan, now.trial, change);
        drop(shaders);
        std::mem::take(&mut *group.trash.lock()).into_iter().for_each(|old| tools.calls.delete_program(old));
        self.program = variant.inspect(|it| it.object.take_over(tools)).map(|it| (*name, it));
        is_whole.then_some(result).ok_or("their program came as a binary or as SPIR-V")
    }

    /// A display list or a program pipeline cannot be asked, and so may.
    fn may_feed_back(&mut self, erg: &Erg) -> bool {
        match erg.program {
            _ if erg.runs == Runs::Compute => false,
            (name, Some(id)) if name != 0 && !erg.is_listed => *self
                .feedback_programs
                .entry(id)
                .or_insert_with(|| self.tools.may_use_transform_feedback(erg.gl, name)),
            _ => true,
        }
    }

    /// Leaves the current erg out if an experiment may have spoilt its arguments. Call it before [`Steer::begin`].
    pub fn meet_command(&mut self, command: &str) {
        self.is_skipped = ergscope_probe::overrides::must_skip_command(command);
    }

    fn shrink_scissor(&mut self, gl: &Gl) {
        let calls = &self.tools.calls;
        let index = self.tools.scissor_index();
        let was_on = gl.is_enabled(SCISSOR_TEST);
        let old @ [x, y, width, height] = gl.integers(SCISSOR_BOX);
        self.scissor = Some((was_on, old));
        calls.scissor(index, if was_on { [x, y, width.min(1), height.min(1)] } else { [0, 0, 1, 1] });
        calls.switch(gl, SCISSOR_TEST, index, true);
    }

    fn stop_blending(&mut self, gl: &Gl) {
        let calls = &self.tools.calls;
        self.blending = match self.tools.has((3, 0), Some((3, 2))) {
            true => (0..gl.integer(MAX_DRAW_BUFFERS))
                .filter(|&it| calls.is_enabled_at(BLEND, it))
                .map(Some)
                .collect(),
            false => Vec::from_iter(gl.is_enabled(BLEND).then_some(None)),
        };
        self.blending.iter().for_each(|&target| calls.switch(gl, BLEND, target, false));
    }

    /// [`Steer::end`] follows the erg.
    #[inline(never)]
    pub fn begin(&mut self, erg: &Erg) -> Option<OverrideTag> {
        let now = ActivePlan::current()?;
        let (mut mark, change) = now.tag_erg(erg.program.1, erg.place);
        mark.may_use_transform_feedback = self.may_feed_back(erg);
        let change =
            change.filter(|it| erg.runs != Runs::Compute || matches!(it, Change::Skip | Change::Textures));
        let result = if erg.is_listed {
            Err("they are in display lists, which may set state too")
        } else {
            let rewrites = change.filter(|it| matches!(it, Change::PixelShader | Change::Textures));
            let swapped = self.swap_program(erg, &now, rewrites);
            match change {
                Some(Change::Skip) if erg.runs == Runs::Immediate => {
                    Err("they lie between glBegin and glEnd")
                }
                Some(Change::Skip) => {
                    self.is_skipped = true;
                    Ok(OverrideResult::Changed)
                }
                Some(Change::Scissor) => {
                    self.shrink_scissor(erg.gl);
                    Ok(OverrideResult::Changed)
                }
                Some(Change::Blending) => {
                    self.stop_blending(erg.gl);
                    Ok(if self.blending.is_empty() {
                        OverrideResult::Untouched
                    } else {
                        OverrideResult::Changed
                    })
                }
                _ => swapped,
            }
        };
        if change.is_some() || result == Ok(OverrideResult::Changed) {
            mark.result = result.unwrap_or_else(|why| OverrideResult::Failed(why.into()));
        }
        Some(mark)
    }

    #[inline(never)]
    pub fn end(&mut self, gl: &Gl) {
        let calls = &self.tools.calls;
        let index = self.tools.scissor_index();
        self.is_skipped = false;
        self.program.take().into_iter().for_each(|(original, _)| calls.use_program(original));
        if let Some((was_on, old)) = self.scissor.take() {
            calls.scissor(index, old);
            calls.switch(gl, SCISSOR_TEST, index, was_on);
        }
        self.blending.drain(..).for_each(|target| calls.switch(gl, BLEND, target, true));
    }
}
