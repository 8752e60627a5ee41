//! Follows shaders and programs from their code to their first use.
//!
//! Whether a link worked is asked only when the program is used, since asking would end a parallel compile.

use std::any::Any;
use std::sync::{Arc, LazyLock};

use ergscope_model::{NoticeKind, Stage};
use ergscope_probe::{new_id, notice, send};
use ergscope_protocol::record::{ObjectId, ProgramStage, Record};
use ergscope_protocol::variants::ShaderSource;
use parking_lot::Mutex;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::gl::{self, Gl};

/// Each stage with its type of shader, in the order of their bits in `glUseProgramStages`.
pub const STAGES: [(Stage, u32); 6] = [
    (Stage::Vertex, gl::VERTEX_SHADER),
    (Stage::Pixel, gl::FRAGMENT_SHADER),
    (Stage::Geometry, gl::GEOMETRY_SHADER),
    (Stage::Hull, gl::TESS_CONTROL_SHADER),
    (Stage::Domain, gl::TESS_EVALUATION_SHADER),
    (Stage::Compute, gl::COMPUTE_SHADER),
];

/// The code behind each program binary that the driver has handed out or been given, in whichever context.
static BINARIES: LazyLock<Mutex<FxHashMap<blake3::Hash, ProgramCode>>> = LazyLock::new(Mutex::default);

pub fn stage_of(shader_type: u32) -> Option<Stage> {
    STAGES.into_iter().find_map(|(stage, other_type)| (other_type == shader_type).then_some(stage))
}

pub fn shader_type_of(stage: Stage) -> Option<u32> {
    STAGES.into_iter().find_map(|(other_stage, shader_type)| (other_stage == stage).then_some(shader_type))
}

/// Splits GLSL into the words that could be identifiers.
pub fn identifiers(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '_')
        .filter(|word| !word.is_empty())
}

fn stage_with_main(stage: Stage, module: ObjectId) -> ProgramStage {
    ProgramStage { stage, module, entry_point: "main".into(), constants: Vec::new() }
}

/// Tells the recorder an object's label, if it has one.
pub fn send_label(object: ObjectId, label: Option<&Arc<str>>) {
    if let Some(label) = label {
        send(Record::Name { object, name: label.to_string() });
    }
}

/// Tells the recorder of a shader whose code is unknown. `key` tells it from other such shaders.
pub fn announce_codeless(stage: Stage, key: &[u8]) -> ProgramStage {
    let id = new_id();
    send(Record::Codeless { id, key: key.to_vec() });
    stage_with_main(stage, id)
}

/// Notes that a shader object was compiled from other code than the program gave it.
pub struct Replacement {
    /// The recorder's number for the other code.
    pub number: usize,
    pub original: String,
}

#[derive(Default)]
struct Shader {
    code: Option<ProgramStage>,
    label: Option<Arc<str>>,
    replacement: Option<Replacement>,
    source: Option<ShaderSource>,
}

/// The shaders of one link.
#[derive(Clone, Default)]
pub struct ProgramCode {
    pub stages: Vec<ProgramStage>,
    /// Whether the program came as an unknown binary. It then lists every stage, and is not known to run any.
    pub is_opaque: bool,
    /// The GLSL of the stages, if sources are kept.
    pub sources: Vec<ShaderSource>,
}

impl ProgramCode {
    pub fn has(&self, stage: Stage) -> bool {
        self.stages.iter().any(|linked| linked.stage == stage)
    }
}

/// A value that an optional feature keeps with a program, until that is linked again or deleted.
#[derive(Default)]
pub struct FeatureData(Option<Box<dyn Any + Send>>);

impl FeatureData {
    /// There is room for one value, so all callers must name the same type.
    pub fn get_or_default<T: Any + Send + Default>(&mut self) -> &mut T {
        let value = self.0.get_or_insert_with(|| Box::new(T::default()));
        value.downcast_mut().expect("only one feature keeps data with a program")
    }
}

#[derive(Default)]
pub struct Program {
    /// The code of a link whose outcome has not been asked for yet.
    pending_link: Option<ProgramCode>,
    /// The code of the last link that worked, which stays in use after one that fails.
    pub code: ProgramCode,
    /// The id of that link in the capture, once it has run a draw.
    pub graphics_id: Option<ObjectId>,
    /// The id of that link in the capture, once it has run a dispatch.
    pub compute_id: Option<ObjectId>,
    pub label: Option<Arc<str>>,
    /// Whether `glUseProgram` is known to accept the program.
    pub is_usable: bool,
    is_deleted: bool,
    /// Whether the program's label also names its one shader, which has no object of its own to be labelled.
    labels_its_shader: bool,
    /// Whether the program has ever been linked with a replacement.
    pub is_replaced: bool,
    pub feature_data: FeatureData,
}

impl Program {
    /// Asks the driver whether the pending link has worked.
    fn resolve_link(&mut self, gl: &Gl, name: u32) {
        let Some(code) = self.pending_link.take() else { return };
        let has_linked = gl.program_property(name, gl::LINK_STATUS).is_some_and(|status| status != 0);
        self.is_usable = has_linked && !self.is_deleted;
        if has_linked {
            self.code = code;
            self.graphics_id = None;
            self.compute_id = None;
            self.feature_data = FeatureData::default();
        }
    }
}

/// The shader and program objects of one share group, by their OpenGL names.
#[derive(Default)]
pub struct Shaders {
    shaders: FxHashMap<u32, Shader>,
    programs: FxHashMap<u32, Program>,
    /// The driver's extensions, from when they were first needed.
    extensions: Option<FxHashSet<String>>,
    keeps_sources: bool,
}

impl Shaders {
    pub fn new(keeps_sources: bool) -> Self {
        Self { keeps_sources, ..Self::default() }
    }

    /// Notes a new shader or program. Both kinds share their names, and drivers use a name again.
    pub fn create(&mut self, name: u32) {
        self.shaders.remove(&name);
        self.programs.remove(&name);
    }

    /// Notes that a program was deleted. It lives on for as long as it is in use.
    pub fn delete(&mut self, program: u32) {
        if let Some(program) = self.programs.get_mut(&program) {
            program.is_deleted = true;
            program.is_usable = false;
            program.feature_data = FeatureData::default();
        }
    }

    fn set_code(&mut self, shader: u32, code: Option<ProgramStage>, source: Option<ShaderSource>) {
        let shader = self.shaders.entry(shader).or_default();
        if let Some(code) = &code {
            send_label(code.module, shader.label.as_ref());
        }
        shader.code = code;
        shader.replacement = None;
        shader.source = source;
    }

    fn source_to_keep(&self, shader_type: u32, text: &str) -> Option<ShaderSource> {
        let stage = stage_of(shader_type).filter(|_| self.keeps_sources)?;
        Some(ShaderSource {
            stage,
            entry_point: "main".into(),
            is_spirv: false,
            code: text.as_bytes().into(),
        })
    }

    fn announce_glsl(&mut self, gl: &Gl, shader_type: u32, text: String) -> Option<ProgramStage> {
        let id = new_id();
        let stage = stage_of(shader_type)?;
        let supported = self.extensions.get_or_insert_with(|| gl.extensions().into_iter().collect());
        let mentioned = identifiers(&text).filter(|word| word.starts_with("GL_"));
        let extensions = mentioned.filter_map(|word| supported.get(word).cloned()).collect();
        send(Record::Glsl { id, stage, text, extensions });
        Some(stage_with_main(stage, id))
    }

    /// Notes that a shader is compiled from `text`.
    pub fn set_glsl(&mut self, gl: &Gl, shader: u32, text: String) {
        if let Some(shader_type) = gl.shader_property(shader, gl::SHADER_TYPE) {
            let source = self.source_to_keep(shader_type, &text);
            let code = self.announce_glsl(gl, shader_type, text);
            self.set_code(shader, code, source);
        }
    }

    /// Notes that a shader is about to be compiled from the source that it has.
    pub fn before_compile(&mut self, gl: &Gl, shader: u32) {
        if let Some(text) = gl.source(shader) {
            self.set_glsl(gl, shader, text);
        }
    }

    pub fn replacement(&self, shader: u32) -> Option<&Replacement> {
        self.shaders.get(&shader)?.replacement.as_ref()
    }

    pub fn set_replacement(&mut self, shader: u32, replacement: Replacement) {
        self.shaders.entry(shader).or_default().replacement = Some(replacement);
    }

    /// Follows `glShaderBinary`.
    pub fn load_shader_binary(&mut self, gl: &Gl, shaders: &[u32], format: u32, bytes: &[u8]) {
        let announce = |stage| {
            if format == gl::SHADER_BINARY_FORMAT_SPIR_V {
                let id = new_id();
                send(Record::Module { id, spirv: bytes.to_vec() });
                stage_with_main(stage, id)
            } else {
                notice(NoticeKind::UnknownShaders, "they came in the driver's own binary format", 1);
                announce_codeless(stage, blake3::hash(bytes).as_bytes())
            }
        };
        for &shader in shaders {
            let stage = gl.shader_property(shader, gl::SHADER_TYPE).and_then(stage_of);
            self.set_code(shader, stage.map(announce), None);
        }
    }

    /// Follows `glSpecializeShader`.
    pub fn specialise(&mut self, shader: u32, entry_point: String, constants: Vec<(u32, u64)>) {
        if let Some(code) = self.shaders.get_mut(&shader).and_then(|shader| shader.code.as_mut()) {
            code.entry_point = entry_point;
            code.constants = constants;
        }
    }

    /// This must come before the driver's link, while the outcome of the previous one can still be asked for.
    fn begin_link(&mut self, gl: &Gl, name: u32, code: ProgramCode) -> &mut Program {
        let program = self.programs.entry(name).or_default();
        program.resolve_link(gl, name);
        program.pending_link = Some(code);
        program
    }

    /// Notes that a program is about to be linked from its attached shaders.
    pub fn before_link(&mut self, gl: &Gl, program: u32) {
        let Some(names) = gl.attached_shaders(program) else { return };
        let attached = || names.iter().filter_map(|name| self.shaders.get(name));
        let code = ProgramCode {
            stages: attached().filter_map(|shader| shader.code.clone()).collect(),
            is_opaque: false,
            sources: attached().filter_map(|shader| shader.source.clone()).collect(),
        };
        let has_replacement = attached().any(|shader| shader.replacement.is_some());
        self.begin_link(gl, program, code).is_replaced |= has_replacement;
    }

    /// Notes a program that `glCreateShaderProgramv` has made.
    pub fn create_linked(&mut self, gl: &Gl, program: u32, shader_type: u32, text: String) -> &mut Program {
        self.create(program);
        let sources = self.source_to_keep(shader_type, &text).into_iter().collect();
        let stages = self.announce_glsl(gl, shader_type, text).into_iter().collect();
        let program = self.begin_link(gl, program, ProgramCode { stages, is_opaque: false, sources });
        program.labels_its_shader = true;
        program
    }

    /// Follows `glGetProgramBinary`. The `buffer` may be longer than the binary, or too short for the driver to have
    /// written it.
    pub fn save_program_binary(&mut self, gl: &Gl, program: u32, buffer: &mut [u8]) -> Option<()> {
        let length = gl.program_property(program, gl::PROGRAM_BINARY_LENGTH).filter(|&length| length > 0)?;
        let binary = buffer.get_mut(..length as usize)?;
        let program = self.program(gl, program)?;
        if program.is_replaced {
            // An engine would cache the binary under the original's name, for later runs. So it is spoilt: every
            // engine must expect a binary that does not load.
            binary.fill(0);
        } else {
            BINARIES.lock().insert(blake3::hash(binary), program.code.clone());
        }
        Some(())
    }

    /// Follows `glProgramBinary`.
    pub fn load_program_binary(&mut self, gl: &Gl, program: u32, binary: &[u8]) {
        let hash = blake3::hash(binary);
        let opaque = || ProgramCode {
            stages: STAGES.map(|(stage, _)| announce_codeless(stage, hash.as_bytes())).into(),
            is_opaque: true,
            ..ProgramCode::default()
        };
        let code = BINARIES.lock().entry(hash).or_insert_with(opaque).clone();
        self.begin_link(gl, program, code);
    }

    /// Returns a program, with the outcome of its last link known.
    pub fn program(&mut self, gl: &Gl, name: u32) -> Option<&mut Program> {
        let program = self.programs.get_mut(&name)?;
        program.resolve_link(gl, name);
        Some(program)
    }

    pub fn label_shader(&mut self, shader: u32, label: Option<Arc<str>>) {
        let shader = self.shaders.entry(shader).or_default();
        if let Some(code) = &shader.code {
            send_label(code.module, label.as_ref());
        }
        shader.label = label;
    }

    pub fn label_program(&mut self, program: u32, label: Option<Arc<str>>) {
        let program = self.programs.entry(program).or_default();
        for id in [program.graphics_id, program.compute_id].into_iter().flatten() {
            send_label(id, label.as_ref());
        }
        if program.labels_its_shader {
            for stage in &program.pending_link.as_ref().unwrap_or(&program.code).stages {
                send_label(stage.module, label.as_ref());
            }
        }
        program.label = label;
    }
}
