//! The shaders and pipelines that the program has made, and which of them a command buffer has bound.

use std::sync::Arc;

use ergscope_model::Stage;
use ergscope_probe::{new_id, send};
use ergscope_protocol::record::{Executable, ObjectId, ProgramStage, Record};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use vulkanalia_sys::{self as vk, Handle, StructureType as Type};

use crate::Map;
use crate::api::ffi::{find, slice, text};

const STAGES: [(vk::ShaderStageFlags, Stage); 14] = [
    (vk::ShaderStageFlags::VERTEX, Stage::Vertex),
    (vk::ShaderStageFlags::TESSELLATION_CONTROL, Stage::Hull),
    (vk::ShaderStageFlags::TESSELLATION_EVALUATION, Stage::Domain),
    (vk::ShaderStageFlags::GEOMETRY, Stage::Geometry),
    (vk::ShaderStageFlags::TASK_EXT, Stage::Task),
    (vk::ShaderStageFlags::MESH_EXT, Stage::Mesh),
    (vk::ShaderStageFlags::FRAGMENT, Stage::Pixel),
    (vk::ShaderStageFlags::COMPUTE, Stage::Compute),
    (vk::ShaderStageFlags::RAYGEN_KHR, Stage::RayGeneration),
    (vk::ShaderStageFlags::INTERSECTION_KHR, Stage::Intersection),
    (vk::ShaderStageFlags::ANY_HIT_KHR, Stage::AnyHit),
    (vk::ShaderStageFlags::CLOSEST_HIT_KHR, Stage::ClosestHit),
    (vk::ShaderStageFlags::MISS_KHR, Stage::Miss),
    (vk::ShaderStageFlags::CALLABLE_KHR, Stage::Callable),
];

pub fn stages_in(flags: vk::ShaderStageFlags) -> impl Iterator<Item = Stage> {
    STAGES.into_iter().filter(move |(flag, _)| flags.contains(*flag)).map(|(_, stage)| stage)
}

#[derive(Default)]
pub struct Programs {
    pub modules: Map<vk::ShaderModule, ObjectId>,
    /// The modules whose identifiers the program has asked for. It may give those in place of the code.
    pub identified: Map<Vec<u8>, ObjectId>,
    pub pipelines: Map<vk::Pipeline, Pipeline>,
    pub shaders: Map<vk::ShaderEXT, Arc<ProgramStage>>,
    /// The program for each set of shader objects that has been used, by their modules.
    combined: Map<Vec<ObjectId>, ObjectId>,
    pub deferred: Mutex<FxHashMap<vk::DeferredOperationKHR, DeferredPipelines>>,
}

pub struct Pipeline {
    pub id: ObjectId,
    stages: Vec<ProgramStage>,
}

/// What the layer knows of a pipeline before the driver has returned its handle.
pub struct PipelineDescription {
    stages: Vec<ProgramStage>,
    is_library: bool,
}

/// The pipelines that a deferred operation will create.
pub struct DeferredPipelines {
    pub descriptions: Vec<PipelineDescription>,
    /// The address of the program's array that receives their handles.
    pub handles_address: usize,
}

/// Returns the id and the bits of each specialisation constant.
///
/// # Safety
/// `info` is null or valid.
unsafe fn constants(info: *const vk::SpecializationInfo) -> Vec<(u32, u64)> {
    // SAFETY: by the contract above.
    let Some(info) = (unsafe { info.as_ref() }) else { return Vec::new() };
    // SAFETY: by the contract above.
    let entries = unsafe { slice(info.map_entries, info.map_entry_count) };
    // SAFETY: by the contract above.
    let data = unsafe { slice(info.data.cast::<u8>(), info.data_size as u32) };
    let constant = |entry: &vk::SpecializationMapEntry| {
        let mut bits = [0; 8];
        bits.get_mut(..entry.size)?.copy_from_slice(data.get(entry.offset as usize..)?.get(..entry.size)?);
        Some((entry.constant_id, u64::from_le_bytes(bits)))
    };
    entries.iter().filter_map(constant).collect()
}

/// Tells the recorder of a shader's code, or of what the program gave in its place. Returns the shader's id.
fn send_code(bytes: &[u8], is_spirv: bool) -> ObjectId {
    let id = new_id();
    let bytes = bytes.to_vec();
    send(if is_spirv { Record::Module { id, spirv: bytes } } else { Record::Codeless { id, key: bytes } });
    id
}

/// # Safety
/// `info` is valid.
pub unsafe fn send_module(info: &vk::ShaderModuleCreateInfo) -> ObjectId {
    // SAFETY: `code` holds `code_size` bytes.
    send_code(unsafe { slice(info.code.cast::<u8>(), info.code_size as u32) }, true)
}

/// # Safety
/// `info` is valid.
pub unsafe fn shader_object(info: &vk::ShaderCreateInfoEXT) -> Option<ProgramStage> {
    // SAFETY: by the contract above.
    unsafe {
        let code = slice(info.code.cast::<u8>(), info.code_size as u32);
        let is_spirv = info.code_type == vk::ShaderCodeTypeEXT::SPIRV;
        Some(ProgramStage {
            stage: stages_in(info.stage).next()?,
            module: send_code(code, is_spirv),
            entry_point: if is_spirv { text(info.name) } else { "main".to_owned() },
            constants: if is_spirv { constants(info.specialization_info) } else { Vec::new() },
        })
    }
}

impl Programs {
    /// Returns the id of a stage's code. The stage may name a module, hold the code itself, or give its identifier.
    ///
    /// # Safety
    /// `info` is valid.
    unsafe fn module(&self, info: &vk::PipelineShaderStageCreateInfo) -> ObjectId {
        if let Some(id) = self.modules.get(&info.module) {
            return *id;
        }
        // SAFETY: by the contract above.
        unsafe {
            let code = find(info.next, Type::SHADER_MODULE_CREATE_INFO);
            let identifier: Option<&vk::PipelineShaderStageModuleIdentifierCreateInfoEXT> =
                find(info.next, Type::PIPELINE_SHADER_STAGE_MODULE_IDENTIFIER_CREATE_INFO_EXT);
            let key = identifier.map_or(&[][..], |info| slice(info.identifier, info.identifier_size));
            let object =
                code.map(|code| send_module(code)).or_else(|| self.identified.get(key).map(|module| *module));
            let object = object.unwrap_or_else(|| send_code(key, false));
            let named: Option<&vk::DebugUtilsObjectNameInfoEXT> =
                find(info.next, Type::DEBUG_UTILS_OBJECT_NAME_INFO_EXT);
            if let Some(name) = named.map(|named| text(named.object_name)).filter(|name| !name.is_empty()) {
                send(Record::Name { object, name });
            }
            object
        }
    }

    /// # Safety
    /// The driver has accepted `stages` and `libraries`.
    pub unsafe fn describe(
        &self,
        stages: &[vk::PipelineShaderStageCreateInfo],
        libraries: Option<&vk::PipelineLibraryCreateInfoKHR>,
        is_library: bool,
    ) -> PipelineDescription {
        // SAFETY: by the contract above, the names, chains and arrays are valid.
        let mut stages: Vec<_> = unsafe {
            let direct = stages.iter().filter_map(|info| {
                Some(ProgramStage {
                    stage: stages_in(info.stage).next()?,
                    module: self.module(info),
                    entry_point: text(info.name),
                    constants: constants(info.specialization_info),
                })
            });
            let libraries = libraries.map_or(&[][..], |linked| slice(linked.libraries, linked.library_count));
            let linked =
                libraries.iter().filter_map(|library| Some(self.pipelines.get(library)?.stages.clone()));
            direct.chain(linked.flatten()).collect()
        };
        stages.sort_by_key(|stage| stage.stage);
        PipelineDescription { stages, is_library }
    }

    /// Registers a pipeline. A library is not announced as a program: it only hands its shaders on to what links it.
    pub fn add(
        &self,
        pipeline: vk::Pipeline,
        PipelineDescription { stages, is_library }: PipelineDescription,
        executables: Vec<Executable>,
    ) {
        if pipeline.is_null() {
            return;
        }
        let id = new_id();
        if !is_library {
            send(Record::Program { id, stages: stages.clone(), executables });
        }
        self.pipelines.insert(pipeline, Pipeline { id, stages });
    }

    /// Returns the program that a set of shader objects forms. The recorder hears of each set once.
    fn combine<'a>(&self, shaders: impl Iterator<Item = &'a Arc<ProgramStage>> + Clone) -> ObjectId {
        *self.combined.entry(shaders.clone().map(|shader| shader.module).collect()).or_insert_with(|| {
            let id = new_id();
            let stages = shaders.map(|shader| ProgramStage::clone(shader)).collect();
            send(Record::Program { id, stages, executables: Vec::new() });
            id
        })
    }
}

/// What one command buffer has bound.
#[derive(Default)]
pub struct BoundPrograms {
    graphics: Option<ObjectId>,
    compute: Option<ObjectId>,
    rays: Option<ObjectId>,
    /// Whether the graphics program is known to have no tessellation and no geometry shader.
    pub is_plain: bool,
    /// The graphics shader objects, by stage. They become a program at the next draw.
    objects: [Option<Arc<ProgramStage>>; Stage::Compute as usize],
}

fn is_plain(shader: &ProgramStage) -> bool {
    matches!(shader.stage, Stage::Vertex | Stage::Pixel)
}

impl BoundPrograms {
    pub fn bind_pipeline(
        &mut self,
        programs: &Programs,
        point: vk::PipelineBindPoint,
        pipeline: vk::Pipeline,
    ) {
        let pipeline = programs.pipelines.get(&pipeline);
        let program = pipeline.as_ref().map(|pipeline| pipeline.id);
        match point {
            vk::PipelineBindPoint::GRAPHICS => {
                self.graphics = program;
                self.objects = Default::default();
                self.is_plain = pipeline.is_some_and(|pipeline| pipeline.stages.iter().all(is_plain));
            }
            vk::PipelineBindPoint::COMPUTE => self.compute = program,
            vk::PipelineBindPoint::RAY_TRACING_KHR => self.rays = program,
            _ => {}
        }
    }

    pub fn bind_shader(&mut self, programs: &Programs, stage: Stage, shader: vk::ShaderEXT) {
        let shader = programs.shaders.get(&shader).map(|shader| Arc::clone(&shader));
        if stage == Stage::Compute {
            self.compute = shader.is_some().then(|| programs.combine(shader.iter()));
        } else if let Some(bound) = self.objects.get_mut(stage as usize) {
            *bound = shader;
            self.graphics = None;
            self.is_plain = self.objects.iter().flatten().all(|shader| is_plain(shader));
        }
    }

    /// Returns the program that a command at `point` would run.
    #[inline(always)]
    pub fn at(&mut self, programs: &Programs, point: vk::PipelineBindPoint) -> Option<ObjectId> {
        match point {
            vk::PipelineBindPoint::GRAPHICS => self.graphics(programs),
            vk::PipelineBindPoint::COMPUTE => self.compute,
            _ => self.rays,
        }
    }

    #[inline]
    fn graphics(&mut self, programs: &Programs) -> Option<ObjectId> {
        if self.graphics.is_none() && self.objects.iter().any(Option::is_some) {
            self.graphics = Some(programs.combine(self.objects.iter().flatten()));
        }
        self.graphics
    }
}
