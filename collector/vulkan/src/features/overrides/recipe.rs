//! Keeps what a pipeline was created from, and builds its variants.

use std::ffi::CString;
use std::ptr::null;
use std::sync::Arc;

use ergscope_model::experiment::Change;
use ergscope_probe::snapshots::PixelTestStep;
use ergscope_probe::variants::{OriginalProgram, SharedVariant, StageCodes, VariantCache};
use ergscope_protocol::record::{Executable, ObjectId};
use ergscope_protocol::variants::ShaderSource;
use parking_lot::Mutex;
use vulkanalia_sys::{self as vk, DynamicState as Dynamic, Handle, StructureType as Type};

use super::deep_copy::Arena;
use super::fixed_state::{TestStep, apply_change, apply_test_step};
use super::store::{HeldObject, ObjectStore};
use crate::Map;
use crate::api::ffi::{chain, check, find, slice, spirv_words, text};
use crate::state::device::Device;
use crate::state::executables::read_executables;
use crate::state::objects::Object;
use crate::state::programs::stages_in;

/// The recipe of each of the program's pipelines that has one.
pub type Recipes = Map<vk::Pipeline, Arc<Recipe>>;

/// How a variant differs from the program's pipeline.
#[derive(Clone, Copy)]
pub struct VariantSpec<'a> {
    pub codes: &'a StageCodes,
    pub change: Option<Change>,
    pub test: Option<TestStep>,
}

/// A pipeline for each step of a pixel test, or why there are none.
pub struct TestPipelines {
    /// The generation of the plan whose edits they have.
    pub generation: u32,
    pub pixel: [u32; 2],
    pub pipelines: Result<Vec<SharedVariant<Variant>>, String>,
}

/// A pipeline of the layer's own, and the libraries that it was linked from.
pub struct Variant {
    pub handle: vk::Pipeline,
    _held: Vec<HeldObject>,
}

/// All that is needed to create one of the program's pipelines again.
pub struct Recipe {
    /// A deep copy of the create info. For a compute pipeline it holds only the chain, the flags and the layout.
    info: vk::GraphicsPipelineCreateInfo,
    /// The pipeline's stages, without those of its libraries.
    stages: Vec<vk::PipelineShaderStageCreateInfo>,
    /// The sources of `stages`, and then those of the libraries.
    sources: Vec<ShaderSource>,
    libraries: Vec<Arc<Recipe>>,
    /// Why the pipeline cannot be created again.
    obstacle: Option<String>,
    /// The dynamic state of the pipeline and of its libraries.
    pub dynamic: Vec<Dynamic>,
    pub variants: Mutex<VariantCache<Variant>>,
    pub test_pipelines: Mutex<Option<TestPipelines>>,
    store: Arc<ObjectStore>,
    _arena: Arena,
    _layout: HeldObject,
    _render_pass: HeldObject,
}

// SAFETY: a recipe's pointers lead into its own arena, which never changes.
unsafe impl Send for Recipe {}
// SAFETY: as above.
unsafe impl Sync for Recipe {}

/// Puts a compute pipeline's create info in the form that a [`Recipe`] keeps.
pub fn as_graphics_info(info: &vk::ComputePipelineCreateInfo) -> vk::GraphicsPipelineCreateInfo {
    vk::GraphicsPipelineCreateInfo {
        next: info.next,
        flags: info.flags,
        layout: info.layout,
        ..Default::default()
    }
}

/// Returns the code of a stage, or `None` if the program gave only its identifier.
///
/// # Safety
/// `stage` is valid.
unsafe fn source(store: &ObjectStore, stage: &vk::PipelineShaderStageCreateInfo) -> Option<ShaderSource> {
    // SAFETY: by the contract above.
    unsafe {
        let chained: Option<&vk::ShaderModuleCreateInfo> = find(stage.next, Type::SHADER_MODULE_CREATE_INFO);
        let chained =
            || chained.map(|module| store.intern_code(slice(module.code.cast(), module.code_size as u32)));
        let code = store.modules.get(&stage.module).map(|code| Arc::clone(&code)).or_else(chained)?;
        Some(ShaderSource {
            stage: stages_in(stage.stage).next()?,
            entry_point: text(stage.name),
            is_spirv: true,
            code,
        })
    }
}

impl Recipe {
    /// Returns `None` if one of the pipeline's libraries has no recipe.
    ///
    /// # Safety
    /// The driver has just accepted `info` with these `stages`.
    pub unsafe fn new(
        store: &Arc<ObjectStore>,
        recipes: &Recipes,
        info: vk::GraphicsPipelineCreateInfo,
        stages: &[vk::PipelineShaderStageCreateInfo],
    ) -> Option<Arc<Self>> {
        let mut arena = Arena::default();
        let info = arena.graphics(info);
        // SAFETY: by the contract above.
        let own_sources: Option<Vec<_>> =
            stages.iter().map(|stage| unsafe { source(store, stage) }).collect();
        // SAFETY: the copy is whole.
        let linked = unsafe {
            let linked =
                find::<vk::PipelineLibraryCreateInfoKHR>(info.next, Type::PIPELINE_LIBRARY_CREATE_INFO_KHR);
            linked.map_or(&[][..], |linked| slice(linked.libraries, linked.library_count))
        };
        // SAFETY: the copy is whole.
        let own_dynamic = unsafe {
            info.dynamic_state
                .as_ref()
                .map_or(&[][..], |state| slice(state.dynamic_states, state.dynamic_state_count))
        };
        let recipe_of = |library| recipes.get(library).map(|recipe| Arc::clone(&recipe));
        let libraries = linked.iter().map(recipe_of).collect::<Option<Vec<_>>>()?;
        let stages = stages.iter().map(|&stage| arena.stage(stage)).collect();

        let obstacle = if own_sources.is_none() {
            Some("a shader of its pipeline came without code".to_owned())
        } else if let Some(s_type) = arena.unknown {
            Some(format!("its pipeline has a {s_type:?}, which the layer cannot copy"))
        } else {
            libraries.iter().find_map(|library| library.obstacle.clone())
        };
        let mut dynamic = own_dynamic.to_vec();
        let mut sources = own_sources.unwrap_or_default();
        for library in &libraries {
            dynamic.extend(&library.dynamic);
            sources.extend_from_slice(&library.sources);
        }

        Some(Arc::new(Self {
            info,
            stages,
            sources,
            libraries,
            obstacle,
            dynamic,
            variants: Mutex::default(),
            test_pipelines: Mutex::default(),
            store: Arc::clone(store),
            _arena: arena,
            _layout: store.hold(Object::of(info.layout)),
            _render_pass: store.hold(Object::of(info.render_pass)),
        }))
    }

    fn blends(&self) -> bool {
        // SAFETY: the copy is whole.
        let targets = unsafe {
            self.info.color_blend_state.as_ref().map(|state| slice(state.attachments, state.attachment_count))
        };
        targets.unwrap_or_default().iter().any(|target| target.blend_enable != vk::FALSE)
            || self.libraries.iter().any(|library| library.blends())
    }

    /// Returns a deep copy of the create info with `change`, and with flags that let the driver compile it.
    fn changed_info(&self, arena: &mut Arena, change: Option<Change>) -> vk::GraphicsPipelineCreateInfo {
        use vk::PipelineCreateFlags as Flags;
        let mut info = arena.graphics(self.info);
        let unwanted =
            Flags::DERIVATIVE | Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED | Flags::EARLY_RETURN_ON_FAILURE;
        info.flags -= unwanted;
        info.base_pipeline_handle = Handle::null();
        info.base_pipeline_index = -1;
        // SAFETY: the copy is whole, and is this call's own.
        unsafe {
            if let Some(wider) = find_mut::<vk::PipelineCreateFlags2CreateInfo>(
                &info,
                Type::PIPELINE_CREATE_FLAGS_2_CREATE_INFO,
            ) {
                wider.flags -= vk::PipelineCreateFlags2::from_bits_truncate(unwanted.bits().into());
            }
            if let Some(change) = change {
                apply_change(&info, change);
            }
        }
        info
    }

    /// Creates a shader module for each of `stages`, up to the first failure. `names` are their entry points.
    ///
    /// # Safety
    /// The device is live, and `codes` have been validated.
    unsafe fn create_modules(
        &self,
        device: &Device,
        codes: &StageCodes,
        names: &[CString],
        stages: &mut [vk::PipelineShaderStageCreateInfo],
    ) -> Result<(), vk::Result> {
        for ((stage, source), name) in stages.iter_mut().zip(&self.sources).zip(names) {
            let edited = codes.iter().find(|(stage, _)| *stage == source.stage);
            let code = edited.map_or(&source.code, |(_, code)| code);
            let words = spirv_words(code);
            let module = vk::ShaderModuleCreateInfo {
                code: words.as_ptr(),
                code_size: code.len(),
                ..Default::default()
            };
            stage.name = name.as_ptr();
            // SAFETY: by the contract above.
            check(unsafe {
                (device.next.create_shader_module)(device.handle, &module, null(), &mut stage.module)
            })?;
        }
        Ok(())
    }

    /// Creates a variant of the pipeline and of its libraries, and adds them all to `held`.
    ///
    /// # Safety
    /// The device is live, and the recipe has no obstacle.
    unsafe fn make(
        &self,
        device: &Device,
        spec: VariantSpec,
        held: &mut Vec<HeldObject>,
    ) -> Result<vk::Pipeline, vk::Result> {
        let mut arena = Arena::default();
        let info = self.changed_info(&mut arena, spec.change);
        let mut stages = self.stages.clone();
        let names: Vec<_> = self
            .sources
            .iter()
            .map(|source| CString::new(&*source.entry_point).unwrap_or_default())
            .collect();

        // SAFETY: the driver has taken these infos before, what they name is held, and new code has been validated.
        let pipeline = unsafe {
            let libraries = self.libraries.iter().map(|library| library.make(device, spec, held));
            let libraries = libraries.collect::<Result<Vec<_>, _>>()?;
            if let Some(linked) =
                find_mut::<vk::PipelineLibraryCreateInfoKHR>(&info, Type::PIPELINE_LIBRARY_CREATE_INFO_KHR)
            {
                linked.libraries = libraries.as_ptr();
            }

            let modules = self.create_modules(device, spec.codes, &names, &mut stages);
            if let Some(test) = spec.test {
                apply_test_step(&info, test);
            }
            let mut running = stages.clone();
            if spec.test.is_some_and(|test| test.step == PixelTestStep::Cover) {
                running.retain(|stage| stage.stage != vk::ShaderStageFlags::FRAGMENT);
            }
            let result = modules.and_then(|()| create_pipeline(device, info, &running));
            for stage in &stages {
                (device.next.destroy_shader_module)(device.handle, stage.module, null());
            }
            result?
        };
        // A pipeline is destroyed before the libraries that it was linked from.
        held.insert(0, self.store.adopt(pipeline));
        Ok(pipeline)
    }
}

/// Creates a compute or a graphics pipeline, as `stages` require.
///
/// # Safety
/// The device is live, and `info` is valid with these `stages`.
unsafe fn create_pipeline(
    device: &Device,
    mut info: vk::GraphicsPipelineCreateInfo,
    stages: &[vk::PipelineShaderStageCreateInfo],
) -> Result<vk::Pipeline, vk::Result> {
    let next = &device.next;
    let no_cache = vk::PipelineCache::null();
    let mut pipeline = vk::Pipeline::null();
    // SAFETY: by the contract above.
    let result = unsafe {
        if let &[stage] = stages
            && stage.stage == vk::ShaderStageFlags::COMPUTE
        {
            let vk::GraphicsPipelineCreateInfo { next: chain, flags, layout, .. } = info;
            let info =
                vk::ComputePipelineCreateInfo { next: chain, flags, layout, stage, ..Default::default() };
            (next.create_compute_pipelines)(device.handle, no_cache, 1, &info, null(), &mut pipeline)
        } else {
            info.stages = if stages.is_empty() { null() } else { stages.as_ptr() };
            info.stage_count = stages.len() as u32;
            (next.create_graphics_pipelines)(device.handle, no_cache, 1, &info, null(), &mut pipeline)
        }
    };
    check(result).map(|()| pipeline)
}

/// # Safety
/// `info` is a copy that nothing else uses, and `T` is the structure that `s_type` stands for.
unsafe fn find_mut<'a, T>(info: &vk::GraphicsPipelineCreateInfo, s_type: Type) -> Option<&'a mut T> {
    // SAFETY: by the contract above.
    unsafe { chain(info.next).find(|(found, _)| *found == s_type).map(|(_, at)| &mut *at.cast_mut().cast()) }
}

/// Builds the variants of a pipeline that is bound, so that its device is live.
pub struct VariantBuilder<'a> {
    pub device: &'a Device,
    pub recipe: &'a Recipe,
    pub id: ObjectId,
}

impl VariantBuilder<'_> {
    pub fn make(&self, spec: VariantSpec) -> Result<Variant, String> {
        if let Some(obstacle) = &self.recipe.obstacle {
            return Err(obstacle.clone());
        }
        let mut held = Vec::new();
        // SAFETY: the device is live, and there is no obstacle.
        let made = unsafe { self.recipe.make(self.device, spec, &mut held) };
        let handle = made.map_err(|result| format!("the driver refused the new pipeline with {result:?}"))?;
        Ok(Variant { handle, _held: held })
    }
}

impl OriginalProgram for VariantBuilder<'_> {
    type Variant = Variant;

    fn id(&self) -> ObjectId {
        self.id
    }

    fn sources(&self) -> &[ShaderSource] {
        &self.recipe.sources
    }

    fn holds_state(&self, change: Change) -> bool {
        let is_dynamic = |state| self.recipe.dynamic.contains(&state);
        match change {
            Change::Scissor => !is_dynamic(Dynamic::SCISSOR) && !is_dynamic(Dynamic::SCISSOR_WITH_COUNT),
            Change::Blending => !is_dynamic(Dynamic::COLOR_BLEND_ENABLE_EXT) && self.recipe.blends(),
            _ => false,
        }
    }

    fn build(
        &self,
        codes: &StageCodes,
        change: Option<Change>,
    ) -> Result<(Variant, Vec<Executable>), String> {
        let Self { device, recipe, .. } = self;
        let variant = self.make(VariantSpec { codes, change, test: None })?;
        let can_query = !device.capture_flags.is_empty() && recipe.info.flags.contains(device.capture_flags);
        let executables = if can_query {
            // SAFETY: the variant has just been created, with the flags that allow this.
            unsafe { read_executables(device, variant.handle) }
        } else {
            Vec::new()
        };
        Ok((variant, executables))
    }
}
