//! Follows shaders and programs from their code to their first use.
//!
//! Whether a link worked is asked only when the program is used, since asking would end a parallel compile.

use std::sync::{Arc, LazyLock};

use ergscope_model::{NoticeKind, Stage};
use ergscope_probe::variants::VariantCache;
use ergscope_probe::{edits, new_id, notice, send};
use ergscope_protocol::record::{ObjectId, ProgramStage, Record};
use ergscope_protocol::variants::ShaderSource;
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::device;
use crate::gl::{self, Gl};
use crate::replace::{self, Replaced};
use crate::steer::variant::Variant;

/// Each with its type of shader, in the order of their bits in a pipeline.
pub const STAGES: [(Stage, u32); 6] = [
    (Stage::Vertex, 0x8B31),
    (Stage::Pixel, 0x8B30),
    (Stage::Geometry, 0x8DD9),
    (Stage::Hull, 0x8E88),
    (Stage::Domain, 0x8E87),
    (Stage::Compute, 0x91B9),
];

/// The stages of each binary that the program has been given, in whichever context.
static BINARIES: LazyLock<Mutex<FxHashMap<blake3::Hash, Code>>> = LazyLock::new(Mutex::default);

pub fn stage_of(kind: u32) -> Option<Stage> {
    STAGES.iter().find(|it| it.1 == kind).map(|it| it.0)
}

fn main_of(stage: Stage, module: ObjectId) -> ProgramStage {
    ProgramStage { stage, module, entry_point: "main".into(), constants: Vec::new() }
}

fn source(kind: u32, text: &str) -> Option<ShaderSource> {
    let stage = stage_of(kind).filter(|_| ergscope_probe::overrides::is_enabled())?;
    Some(ShaderSource { stage, entry_point: "main".into(), is_spirv: false, code: text.as_bytes().into() })
}

pub fn name(object: ObjectId, label: Option<&Arc<str>>) {
    label.into_iter().for_each(|label| send(Record::Name { object, name: label.to_string() }));
}

pub fn codeless(stage: Stage, key: &[u8]) -> ProgramStage {
    let id = new_id();
    send(Record::Codeless { id, key: key.to_vec() });
    main_of(stage, id)
}

#[derive(Default)]
struct Shader {
    code: Option<ProgramStage>,
    label: Option<Arc<str>>,
    replaced: Option<Replaced>,
    source: Option<ShaderSource>,
}

#[derive(Clone, Default)]
pub struct Code {
    pub stages: Vec<ProgramStage>,
    /// It came as a binary, so it has every stage and is not known to run any.
    pub is_opaque: bool,
    /// Their GLSL, in a probe that is steered.
    pub sources: Vec<ShaderSource>,
}

#[derive(Default)]
pub struct Program {
    /// Of a link whose outcome has not been asked for.
    linking: Option<Code>,
    /// Of the last link that worked, which stays in use after one that fails.
    pub code: Code,
    /// What that link is in the capture, for graphics and for compute.
    pub ids: [Option<ObjectId>; 2],
    pub label: Option<Arc<str>>,
    /// Whether `glUseProgram` is known to accept it.
    pub is_usable: bool,
    is_deleted: bool,
    /// Its one shader has no object to be labelled.
    names_shader: bool,
    /// Whether it has ever been linked with a replacement.
    pub is_replaced: bool,
    pub variants: VariantCache<Variant>,
}

impl Program {
    fn settle(&mut self, gl: &Gl, own_name: u32) {
        if let Some(code) = self.linking.take() {
            let has_linked = gl.program(own_name, gl::LINK_STATUS).is_some_and(|status| status != 0);
            self.is_usable = has_linked && !self.is_deleted;
            if has_linked {
                self.code = code;
                self.ids = [None; 2];
                self.variants = VariantCache::default();
            }
        }
    }
}

#[derive(Default)]
pub struct Shaders {
    shaders: FxHashMap<u32, Shader>,
    programs: FxHashMap<u32, Program>,
    extensions: Option<FxHashSet<String>>,
}

impl Shaders {
    /// Shaders and programs share their names, and drivers use them again.
    pub fn create(&mut self, name: u32) {
        self.shaders.remove(&name);
        self.programs.remove(&name);
    }

    /// It lives on while it is in use.
    pub fn delete(&mut self, program: u32) {
        if let Some(program) = self.programs.get_mut(&program) {
            program.is_deleted = true;
            program.is_usable = false;
            program.variants = VariantCache::default();
        }
    }

    fn set_code(&mut self, shader: u32, code: Option<ProgramStage>) {
        let shader = self.shaders.entry(shader).or_default();
        code.iter().for_each(|code| name(code.module, shader.label.as_ref()));
        shader.code = code;
        shader.replaced = None;
        shader.source = None;
    }

    fn glsl(&mut self, gl: &Gl, kind: u32, text: String) -> Option<ProgramStage> {
        let id = new_id();
        let stage = stage_of(kind)?;
        let all = self.extensions.get_or_insert_with(|| device::extensions(gl).into_iter().collect());
        let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
        let extensions =
            words.filter(|word| word.starts_with("GL_")).filter_map(|word| all.get(word).cloned()).collect();
        send(Record::Glsl { id, stage, text, extensions });
        Some(main_of(stage, id))
    }

    fn set_glsl(&mut self, gl: &Gl, shader: u32, text: Option<String>) {
        if let Some((kind, text)) = gl.shader(shader, gl::SHADER_TYPE).zip(text) {
            let source = source(kind, &text);
            let code = self.glsl(gl, kind, text);
            self.set_code(shader, code);
            self.shaders.entry(shader).or_default().source = source;
        }
    }

    /// Call it before the compile.
    pub fn compile(&mut self, gl: &Gl, shader: u32) {
        self.set_glsl(gl, shader, gl.source(shader));
    }

    /// Returns whether it has compiled a replacement, which the program's own call would undo.
    pub fn replace(&mut self, gl: &Gl, shader: u32) -> bool {
        let Some((replaced, text)) = replace::compile(gl, shader) else { return false };
        self.set_glsl(gl, shader, Some(text));
        self.shaders.entry(shader).or_default().replaced = Some(replaced);
        true
    }

    /// Call it after a link. Returns whether that failed with replacements, which are the originals again now.
    pub fn undo_replacements(&mut self, gl: &Gl, program: u32) -> bool {
        let mut is_undone = false;
        for name in edits::is_replacing().then(|| gl.attached(program)).flatten().unwrap_or_default() {
            let Some(replaced) = self.shaders.get(&name).and_then(|it| it.replaced.as_ref()) else {
                continue;
            };
            let outcome = gl.link_outcome(program);
            edits::report_outcome(replaced.number, outcome.clone());
            if outcome.is_err() {
                let original = replaced.original.clone();
                is_undone |= gl.compile(name, original.as_bytes()).is_ok();
                self.set_glsl(gl, name, Some(original));
            }
        }
        is_undone
    }

    pub fn load_binary(&mut self, gl: &Gl, shaders: &[u32], format: u32, bytes: &[u8]) {
        let is_spirv = format == gl::SHADER_BINARY_FORMAT_SPIR_V;
        for &shader in shaders {
            let code = gl.shader(shader, gl::SHADER_TYPE).and_then(stage_of).map(|stage| {
                if !is_spirv {
                    notice(NoticeKind::UnknownShaders, "they came in the driver's own binary format", 1);
                    return codeless(stage, blake3::hash(bytes).as_bytes());
                }
                let id = new_id();
                send(Record::Module { id, spirv: bytes.to_vec() });
                main_of(stage, id)
            });
            self.set_code(shader, code);
        }
    }

    pub fn specialise(&mut self, shader: u32, entry_point: String, constants: Vec<(u32, u64)>) {
        if let Some(code) = self.shaders.get_mut(&shader).and_then(|shader| shader.code.as_mut()) {
            code.entry_point = entry_point;
            code.constants = constants;
        }
    }

    /// Call it before the link.
    fn begin_link(&mut self, gl: &Gl, name: u32, code: Code) -> &mut Program {
        let program = self.programs.entry(name).or_default();
        program.settle(gl, name);
        program.linking = Some(code);
        program
    }

    pub fn link(&mut self, gl: &Gl, program: u32) {
        let Some(attached) = gl.attached(program) else { return };
        let stages = attached.iter().filter_map(|shader| self.shaders.get(shader)?.code.clone()).collect();
        let is_replaced =
            attached.iter().any(|it| self.shaders.get(it).is_some_and(|it| it.replaced.is_some()));
        let sources = attached.iter().filter_map(|shader| self.shaders.get(shader)?.source.clone()).collect();
        self.begin_link(gl, program, Code { stages, is_opaque: false, sources }).is_replaced |= is_replaced;
    }

    /// `glCreateShaderProgramv` has made it.
    pub fn create_linked(&mut self, gl: &Gl, program: u32, kind: u32, text: String) -> &mut Program {
        self.create(program);
        let sources = Vec::from_iter(source(kind, &text));
        let code =
            Code { stages: self.glsl(gl, kind, text).into_iter().collect(), is_opaque: false, sources };
        let program = self.begin_link(gl, program, code);
        program.names_shader = true;
        program
    }

    /// `room` may be more than the binary, or too little for the driver to have written it.
    pub fn save_program(&mut self, gl: &Gl, program: u32, room: &mut [u8]) -> Option<()> {
        let binary =
            room.get_mut(..gl.program(program, gl::PROGRAM_BINARY_LENGTH).filter(|&it| it > 0)? as usize)?;
        let program = self.program(gl, program)?;
        if program.is_replaced {
            // An engine would keep it under the original's name, for later runs. It must expect one that does not load.
            binary.fill(0);
        } else {
            BINARIES.lock().insert(blake3::hash(binary), program.code.clone());
        }
        Some(())
    }

    pub fn load_program(&mut self, gl: &Gl, program: u32, binary: &[u8]) {
        let hash = blake3::hash(binary);
        let opaque = || Code {
            stages: STAGES.map(|it| codeless(it.0, hash.as_bytes())).into(),
            is_opaque: true,
            ..Code::default()
        };
        let code = BINARIES.lock().entry(hash).or_insert_with(opaque).clone();
        self.begin_link(gl, program, code);
    }

    pub fn program(&mut self, gl: &Gl, name: u32) -> Option<&mut Program> {
        let program = self.programs.get_mut(&name)?;
        program.settle(gl, name);
        Some(program)
    }

    pub fn label_shader(&mut self, shader: u32, label: Option<Arc<str>>) {
        let shader = self.shaders.entry(shader).or_default();
        shader.code.iter().for_each(|code| name(code.module, label.as_ref()));
        shader.label = label;
    }

    pub fn label_program(&mut self, program: u32, label: Option<Arc<str>>) {
        let program = self.programs.entry(program).or_default();
        let stages = &program.linking.as_ref().unwrap_or(&program.code).stages;
        let modules = stages.iter().filter(|_| program.names_shader).map(|stage| stage.module);
        program.ids.into_iter().flatten().chain(modules).for_each(|id| name(id, label.as_ref()));
        program.label = label;
    }
}
