//! What a pipeline was made from, and the making of its variants.

use std::ffi::CString;
use std::ptr::null;
use std::sync::Arc;

use ergscope_model::experiment::Change;
use ergscope_probe::snapshots::PixelTestStep;
use ergscope_probe::variants::{OriginalProgram, StageCodes, VariantCache};
use ergscope_protocol::record::{Executable, ObjectId};
use ergscope_protocol::variants::ShaderSource;
use parking_lot::Mutex;
use vulkanalia_sys::{self as vk, DynamicState as Dynamic, Handle, StructureType as Type};

use super::copy::Arena;
use super::store::{Held, Store};
use crate::device::Device;
use crate::executables;
use crate::ffi::{check, find, slice, text};
use crate::programs::stages_in;

type PixelTrial = (PixelTestStep, [u32; 2]);

/// A pipeline of the layer's own, and the libraries that it was linked from.
pub struct Variant {
    pub handle: vk::Pipeline,
    _held: Vec<Held>,
}

pub struct Recipe {
    /// For a compute pipeline, its chain, flags and layout.
    info: vk::GraphicsPipelineCreateInfo,
    /// Its own. Their sources come first in `sources`, and then those of its libraries.
    stages: Vec<vk::PipelineShaderStageCreateInfo>,
    sources: Vec<ShaderSource>,
    libraries: Vec<Arc<Recipe>>,
    /// Why it cannot be made again.
    obstacle: Option<String>,
    /// With those of its libraries.
    pub dynamic: Vec<Dynamic>,
    pub variants: Mutex<VariantCache<Variant>>,
    pub trials: Mutex<super::trial::Trials>,
    _kept: (Arena, Held, Held),
}

// SAFETY: its pointers lead into its own arena, which never changes.
unsafe impl Send for Recipe {}
// SAFETY: as above.
unsafe impl Sync for Recipe {}

pub fn of_compute(info: &vk::ComputePipelineCreateInfo) -> vk::GraphicsPipelineCreateInfo {
    vk::GraphicsPipelineCreateInfo {
        next: info.next,
        flags: info.flags,
        layout: info.layout,
        ..Default::default()
    }
}

/// # Safety
/// `stage` is valid.
unsafe fn source(store: &Store, stage: &vk::PipelineShaderStageCreateInfo) -> Option<ShaderSource> {
    // SAFETY: by the contract above.
    unsafe {
        let chained: Option<&vk::ShaderModuleCreateInfo> = find(stage.next, Type::SHADER_MODULE_CREATE_INFO);
        let chained = || chained.map(|it| store.code(slice(it.code.cast(), it.code_size as u32)));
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
    /// # Safety
    /// The driver has just accepted `info` with these `stages`.
    pub unsafe fn new(
        device: &Device,
        info: vk::GraphicsPipelineCreateInfo,
        stages: &[vk::PipelineShaderStageCreateInfo],
    ) -> Option<Arc<Self>> {
        let store = device.store.as_ref()?;
        let mut arena = Arena::default();
        let info = arena.graphics(info);
        // SAFETY: by the contract above, and the copy is whole.
        let (own, linked, mut dynamic) = unsafe {
            let linked: Option<&vk::PipelineLibraryCreateInfoKHR> =
                find(info.next, Type::PIPELINE_LIBRARY_CREATE_INFO_KHR);
            (
                stages.iter().map(|stage| source(store, stage)).collect::<Option<Vec<_>>>(),
                linked.map_or(&[][..], |it| slice(it.libraries, it.library_count)),
                info.dynamic_state
                    .as_ref()
                    .map_or(&[][..], |it| slice(it.dynamic_states, it.dynamic_state_count))
                    .to_vec(),
            )
        };
        let recipe_of = |library| device.objects.programs.pipelines.get(library)?.recipe.clone();
        let libraries = linked.iter().map(recipe_of).collect::<Option<Vec<_>>>()?;
        let stages = stages.iter().map(|&stage| arena.stage(stage)).collect();
        let obstacle = (own.is_none().then(|| "a shader of its pipeline came without code".to_owned()))
            .or(arena.unknown.map(|it| format!("its pipeline has a {it:?}, which the layer cannot copy")))
            .or(libraries.iter().find_map(|library| library.obstacle.clone()));
        dynamic.extend(libraries.iter().flat_map(|library| &library.dynamic));
        let sources =
            own.into_iter().flatten().chain(libraries.iter().flat_map(|it| it.sources.clone())).collect();
        let _kept = (arena, store.hold(info.layout), store.hold(info.render_pass));
        Some(Arc::new(Self {
            info,
            stages,
            sources,
            libraries,
            obstacle,
            dynamic,
            variants: Mutex::default(),
            trials: Mutex::default(),
            _kept,
        }))
    }

    fn blends(&self) -> bool {
        // SAFETY: the copy is whole.
        let targets = unsafe {
            self.info.color_blend_state.as_ref().map(|it| slice(it.attachments, it.attachment_count))
        };
        targets.unwrap_or_default().iter().any(|it| it.blend_enable != vk::FALSE)
            || self.libraries.iter().any(|it| it.blends())
    }

    /// A copy of its info with `change`, from which the driver must compile.
    fn changed(&self, arena: &mut Arena, change: Option<Change>) -> vk::GraphicsPipelineCreateInfo {
        use vk::PipelineCreateFlags as Flags;
        let mut info = arena.graphics(self.info);
        let unwanted =
            Flags::DERIVATIVE | Flags::FAIL_ON_PIPELINE_COMPILE_REQUIRED | Flags::EARLY_RETURN_ON_FAILURE;
        info.flags -= unwanted;
        info.base_pipeline_handle = Handle::null();
        info.base_pipeline_index = -1;
        // SAFETY: the copy is whole, and is this call's own.
        unsafe {
            if let Some(wider) =
                own::<vk::PipelineCreateFlags2CreateInfo>(&info, Type::PIPELINE_CREATE_FLAGS_2_CREATE_INFO)
            {
                wider.flags -= vk::PipelineCreateFlags2::from_bits_truncate(unwanted.bits().into());
            }
            match (change, info.viewport_state.as_ref(), info.color_blend_state.as_ref()) {
                (Some(Change::Scissor), Some(state), _) if !state.scissors.is_null() => {
                    (0..state.scissor_count as usize)
                        .map(|at| state.scissors.add(at).cast_mut())
                        .for_each(|scissor| *scissor = super::one_pixel(*scissor))
                }
                (Some(Change::Blending), _, Some(state)) if !state.attachments.is_null() => {
                    (0..state.attachment_count as usize)
                        .for_each(|at| (*state.attachments.add(at).cast_mut()).blend_enable = vk::FALSE)
                }
                _ => {}
            }
        }
        info
    }

    /// # Safety
    /// The device is live, and the recipe has no obstacle.
    unsafe fn make(
        &self,
        (device, store): (&Device, &Arc<Store>),
        purpose @ (codes, change, trial): (&StageCodes, Option<Change>, Option<PixelTrial>),
        held: &mut Vec<Held>,
    ) -> Result<vk::Pipeline, vk::Result> {
        let next = &device.next;
        let mut arena = Arena::default();
        let mut pipeline = vk::Pipeline::null();
        let mut info = self.changed(&mut arena, change);
        let mut stages = self.stages.clone();
        let names: Vec<_> =
            self.sources.iter().map(|it| CString::new(&*it.entry_point).unwrap_or_default()).collect();
        // SAFETY: the driver has taken these infos before, what they name is held, and new code has been validated.
        unsafe {
            let libraries = self.libraries.iter().map(|it| it.make((device, store), purpose, held));
            let libraries = libraries.collect::<Result<Vec<_>, _>>()?;
            if let Some(linked) =
                own::<vk::PipelineLibraryCreateInfoKHR>(&info, Type::PIPELINE_LIBRARY_CREATE_INFO_KHR)
            {
                linked.libraries = libraries.as_ptr();
            }
            let modules =
                stages.iter_mut().zip(&self.sources).zip(&names).try_for_each(|((stage, source), name)| {
                    let code = codes.iter().find(|it| it.0 == source.stage).map_or(&source.code, |it| &it.1);
                    let words: Vec<_> = code.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect();
                    let module = vk::ShaderModuleCreateInfo {
                        code: words.as_ptr(),
                        code_size: code.len(),
                        ..Default::default()
                    };
                    stage.name = name.as_ptr();
                    check((next.create_shader_module)(device.handle, &module, null(), &mut stage.module))
                });
            trial.into_iter().for_each(|(trial, pixel)| super::trial::prepare(&info, trial, pixel));
            let runs = |it: &&vk::PipelineShaderStageCreateInfo| {
                it.stage != vk::ShaderStageFlags::FRAGMENT
                    || trial.is_none_or(|it| it.0 != PixelTestStep::Cover)
            };
            let result = modules.and_then(|()| {
                let stages: Vec<_> = stages.iter().filter(runs).copied().collect();
                check(match stages[..] {
                    [stage] if stage.stage == vk::ShaderStageFlags::COMPUTE => {
                        let vk::GraphicsPipelineCreateInfo { next: chain, flags, layout, .. } = info;
                        let info = vk::ComputePipelineCreateInfo {
                            next: chain,
                            flags,
                            layout,
                            stage,
                            ..Default::default()
                        };
                        (next.create_compute_pipelines)(
                            device.handle,
                            Handle::null(),
                            1,
                            &info,
                            null(),
                            &mut pipeline,
                        )
                    }
                    _ => {
                        info.stages = stages.first().map_or(null(), |_| stages.as_ptr());
                        info.stage_count = stages.len() as u32;
                        (next.create_graphics_pipelines)(
                            device.handle,
                            Handle::null(),
                            1,
                            &info,
                            null(),
                            &mut pipeline,
                        )
                    }
                })
            });
            stages.iter().for_each(|stage| (next.destroy_shader_module)(device.handle, stage.module, null()));
            result?;
        }
        held.insert(0, store.own(pipeline));
        Ok(pipeline)
    }
}

/// # Safety
/// `info` is a copy that nothing else uses, and `T` is the structure that `s_type` stands for.
unsafe fn own<'a, T>(info: &vk::GraphicsPipelineCreateInfo, s_type: Type) -> Option<&'a mut T> {
    // SAFETY: by the contract above.
    unsafe { crate::ffi::chain(info.next).find(|it| it.0 == s_type).map(|it| &mut *it.1.cast_mut().cast()) }
}

/// A pipeline that is bound, so that its device is live.
pub struct Bound<'a> {
    pub device: &'a Device,
    pub recipe: &'a Recipe,
    pub id: ObjectId,
}

impl Bound<'_> {
    pub fn make(
        &self,
        codes: &StageCodes,
        change: Option<Change>,
        trial: Option<PixelTrial>,
    ) -> Result<Variant, String> {
        let Self { device, recipe, .. } = self;
        let mut held = Vec::new();
        recipe.obstacle.clone().map_or(Ok(()), Err)?;
        let store = device.store.as_ref().ok_or("the layer is not steered")?;
        // SAFETY: the device is live, and there is no obstacle.
        let made = unsafe { recipe.make((device, store), (codes, change, trial), &mut held) };
        let handle = made.map_err(|result| format!("the driver refused the new pipeline with {result:?}"))?;
        Ok(Variant { handle, _held: held })
    }
}

impl OriginalProgram for Bound<'_> {
    type Variant = Variant;

    fn id(&self) -> ObjectId {
        self.id
    }

    fn sources(&self) -> &[ShaderSource] {
        &self.recipe.sources
    }

    fn holds_state(&self, change: Change) -> bool {
        let is = |state| self.recipe.dynamic.contains(&state);
        match change {
            Change::Scissor => !is(Dynamic::SCISSOR) && !is(Dynamic::SCISSOR_WITH_COUNT),
            Change::Blending => !is(Dynamic::COLOR_BLEND_ENABLE_EXT) && self.recipe.blends(),
            _ => false,
        }
    }

    fn build(
        &self,
        codes: &StageCodes,
        change: Option<Change>,
    ) -> Result<(Variant, Vec<Executable>), String> {
        let Self { device, recipe, .. } = self;
        let variant = self.make(codes, change, None)?;
        let is_kept = !device.captures.is_empty() && recipe.info.flags.contains(device.captures);
        // SAFETY: it has just been made, with the flags that allow this.
        let read = || unsafe { executables::read(device, variant.handle) };
        let executables = if is_kept { read() } else { Vec::new() };
        Ok((variant, executables))
    }
}
