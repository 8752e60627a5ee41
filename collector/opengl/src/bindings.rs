//! Which program a context's next erg runs.
//!
//! It follows the program's calls and seldom asks the driver, because a question stalls a driver's own thread.

use std::sync::{Arc, LazyLock};

use ergscope_model::{NoticeKind, Stage};
use ergscope_probe::{new_id, notice, send};
use ergscope_protocol::record::{ObjectId, ProgramStage, Record};
use rustc_hash::FxHashMap;

use crate::device::Device;
use crate::gl;
use crate::group::Group;
use crate::shaders::{self, Code, STAGES, Shaders};

const FIXED_FUNCTION: &str = "fixed function";
const FROM_BINARY: &str = "their programs came as binaries; empty the program's shader cache to see them";

/// Its vertex and pixel stages, and the program of both.
static FIXED: LazyLock<([ProgramStage; 2], ObjectId)> = LazyLock::new(|| {
    let label = Some(FIXED_FUNCTION.into());
    let stages =
        [Stage::Vertex, Stage::Pixel].map(|stage| shaders::codeless(stage, FIXED_FUNCTION.as_bytes()));
    stages.iter().for_each(|stage| shaders::name(stage.module, label.as_ref()));
    (stages.clone(), announce(&Code { stages: stages.into(), ..Code::default() }, label.as_ref()))
});

fn announce(code: &Code, label: Option<&Arc<str>>) -> ObjectId {
    let id = new_id();
    send(Record::Program { id, stages: code.stages.clone(), executables: Vec::new() });
    shaders::name(id, label);
    if code.is_opaque {
        notice(NoticeKind::UnknownShaders, FROM_BINARY, code.stages.len() as u64);
    }
    id
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Bound {
    pub program: Option<ObjectId>,
    pub has_geometry: bool,
    pub has_tessellation: bool,
    /// Why an erg's shaders are unknown.
    pub unknown: Option<&'static str>,
}

impl Bound {
    /// `code` holds the stages of one kind of work. `id` names what runs in the end.
    fn of(device: &Device, mut code: Code, id: impl FnOnce(&Code) -> ObjectId) -> Self {
        let has = |code: &Code, stage| code.stages.iter().any(|it| it.stage == stage);
        if code.stages.is_empty() {
            return Self::default();
        } else if device.has_fixed_function && !has(&code, Stage::Compute) {
            for (position, stage) in [Stage::Vertex, Stage::Pixel].into_iter().enumerate() {
                if !has(&code, stage) {
                    code.stages.push(FIXED.0[position].clone());
                }
            }
        }
        let has_geometry = has(&code, Stage::Geometry);
        let has_tessellation = has(&code, Stage::Domain);
        Self { program: Some(id(&code)), has_geometry, has_tessellation, unknown: None }
    }
}

#[derive(Default)]
struct Pipeline {
    /// By [`STAGES`].
    programs: [u32; STAGES.len()],
    label: Option<Arc<str>>,
    /// By their modules.
    ids: FxHashMap<Vec<ObjectId>, ObjectId>,
}

#[derive(Default)]
pub struct Bindings {
    /// As last asked for, which may have failed.
    program: u32,
    must_ask: bool,
    pipeline: u32,
    pipelines: FxHashMap<u32, Pipeline>,
    generation: u64,
    /// By program, or else by pipeline, and whether it is for compute.
    known: FxHashMap<(u32, u32, bool), Bound>,
}

impl Bindings {
    pub fn use_program(&mut self, program: u32) {
        self.program = program;
        self.must_ask = false;
    }

    /// As of the last [`Bindings::bound`].
    pub fn in_use(&self) -> u32 {
        self.program
    }

    pub fn forget_program(&mut self) {
        self.must_ask = true;
    }

    pub fn bind_pipeline(&mut self, pipeline: u32) {
        self.pipeline = pipeline;
    }

    pub fn use_stages(&mut self, pipeline: u32, bits: u32, program: u32) {
        let programs = &mut self.pipelines.entry(pipeline).or_default().programs;
        (0..STAGES.len()).filter(|bit| bits >> bit & 1 == 1).for_each(|bit| programs[bit] = program);
        [false, true].into_iter().for_each(|is_compute| _ = self.known.remove(&(0, pipeline, is_compute)));
    }

    pub fn delete_pipeline(&mut self, pipeline: u32) {
        self.pipelines.remove(&pipeline);
        self.known.clear();
        if self.pipeline == pipeline {
            self.pipeline = 0;
        }
    }

    pub fn label_pipeline(&mut self, pipeline: u32, label: Option<Arc<str>>) {
        let pipeline = self.pipelines.entry(pipeline).or_default();
        pipeline.ids.values().for_each(|&id| shaders::name(id, label.as_ref()));
        pipeline.label = label;
    }

    fn key(&self, is_compute: bool) -> (u32, u32, bool) {
        (self.program, if self.program == 0 { self.pipeline } else { 0 }, is_compute)
    }

    #[inline]
    pub fn bound(&mut self, device: &Device, group: &Group, is_compute: bool) -> Bound {
        if std::mem::replace(&mut self.generation, group.generation()) != self.generation {
            self.known.clear();
        }
        let known = self.known.get(&self.key(is_compute)).filter(|_| !self.must_ask).copied();
        let bound = known.unwrap_or_else(|| self.find(device, &mut group.shaders.lock(), is_compute));
        let mut features =
            [gl::VERTEX_PROGRAM_ARB, gl::FRAGMENT_PROGRAM_ARB].into_iter().zip(&group.has_assembly);
        if self.program == 0
            && features.any(|(feature, used)| used.is_raised() && device.gl.is_enabled(feature))
        {
            return Bound { unknown: Some("they are ARB assembly programs"), ..Bound::default() };
        }
        bound
    }

    #[cold]
    fn find(&mut self, device: &Device, shaders: &mut Shaders, is_compute: bool) -> Bound {
        let gl = &device.gl;
        let mut is_sure = |name| name == 0 || shaders.program(gl, name).is_some_and(|it| it.is_usable);
        if (std::mem::take(&mut self.must_ask) || !is_sure(self.program)) && device.has_programs {
            self.program = gl.integer(gl::CURRENT_PROGRAM);
        }
        let is_lasting = is_sure(self.program);
        let is_wanted = |it: &&ProgramStage| (it.stage == Stage::Compute) == is_compute;
        let bound = if let Some(program) = shaders.program(gl, self.program).filter(|_| self.program != 0) {
            let is_opaque = program.code.is_opaque;
            let is_usual =
                |it: &&ProgramStage| matches!(it.stage, Stage::Vertex | Stage::Pixel | Stage::Compute);
            let stages = program.code.stages.iter().filter(is_wanted).filter(|it| !is_opaque || is_usual(it));
            Bound::of(
                device,
                Code { stages: stages.cloned().collect(), is_opaque, ..Code::default() },
                |code| {
                    *program.ids[usize::from(is_compute)]
                        .get_or_insert_with(|| announce(code, program.label.as_ref()))
                },
            )
        } else if self.program != 0 {
            Bound { unknown: Some("their programs were linked out of the probe's sight"), ..Bound::default() }
        } else if let Some(pipeline) = self.pipelines.get_mut(&self.pipeline) {
            let mut code = Code::default();
            for (&(stage, _), &program) in STAGES.iter().zip(&pipeline.programs) {
                let Some(own) = shaders.program(gl, program).map(|program| &program.code) else { continue };
                code.stages
                    .extend(own.stages.iter().filter(is_wanted).filter(|it| it.stage == stage).cloned());
                code.is_opaque |= own.is_opaque;
            }
            Bound::of(device, code, |code| {
                let modules = code.stages.iter().map(|stage| stage.module).collect();
                *pipeline.ids.entry(modules).or_insert_with(|| announce(code, pipeline.label.as_ref()))
            })
        } else {
            Bound { program: (device.has_fixed_function && !is_compute).then(|| FIXED.1), ..Bound::default() }
        };
        if is_lasting {
            self.known.insert(self.key(is_compute), bound);
        }
        bound
    }
}
