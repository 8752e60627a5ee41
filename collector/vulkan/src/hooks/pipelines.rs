//! Pipelines: their shaders, the time spent compiling them, and which one is bound.

use std::ffi::c_void;

use ergscope_model::{NoticeKind, SpanKind};
use ergscope_probe::{guard, notice, span};
use vulkanalia_sys::{self as vk, Handle, StructureType as Type};

use super::macros::{UNKNOWN_HANDLE, command_hooks, destroy_hooks};
use crate::api::chain::InfoCopies;
use crate::api::ffi::{find, slice};
use crate::state::device::Device;
use crate::state::events::{CreateInfo, ObjectEvent};
use crate::state::executables::{add_capture_flags, read_executables};
use crate::state::pipeline_cache::PipelineCreation;
use crate::state::programs::{DeferredPipelines, PipelineDescription};
use crate::timing::device::TimedDevice;

/// A library of vertex input or fragment output has no shaders, and its `stages` pointer may be stale.
///
/// # Safety
/// `next` is a valid chain.
unsafe fn has_stages(next: *const c_void) -> bool {
    use vk::GraphicsPipelineLibraryFlagsEXT as Parts;
    // SAFETY: by the contract above.
    let library: Option<&vk::GraphicsPipelineLibraryCreateInfoEXT> =
        unsafe { find(next, Type::GRAPHICS_PIPELINE_LIBRARY_CREATE_INFO_EXT) };
    library.is_none_or(|library| {
        library.flags.intersects(Parts::PRE_RASTERIZATION_SHADERS | Parts::FRAGMENT_SHADER)
    })
}

/// # Safety
/// `next` is a valid chain.
unsafe fn is_library(flags: vk::PipelineCreateFlags, next: *const c_void) -> bool {
    // SAFETY: by the contract above.
    let wider: Option<&vk::PipelineCreateFlags2CreateInfo> =
        unsafe { find(next, Type::PIPELINE_CREATE_FLAGS_2_CREATE_INFO) };
    wider.map_or(flags.contains(vk::PipelineCreateFlags::LIBRARY_KHR), |wider| {
        wider.flags.contains(vk::PipelineCreateFlags2::LIBRARY_KHR)
    })
}

/// Whether each pipeline of a call with this result is now either created or null.
fn compiled(result: vk::Result) -> bool {
    use vk::Result as R;
    matches!(result, R::SUCCESS | R::PIPELINE_COMPILE_REQUIRED | R::OPERATION_NOT_DEFERRED_KHR)
}

/// What the create infos of the kinds of pipeline have in common. The unsafe methods need a valid info.
trait PipelineInfo: Copy {
    fn flags_and_chain(&mut self) -> (&mut vk::PipelineCreateFlags, &mut *const c_void);

    unsafe fn stages(&self) -> &[vk::PipelineShaderStageCreateInfo];

    /// Returns the stages in the form in which features may change them.
    unsafe fn stages_mut(&mut self) -> Option<CreateInfo<'_>>;

    /// Returns the event that tells features of the new pipeline.
    unsafe fn created(&self, pipeline: vk::Pipeline) -> Option<ObjectEvent<'_>>;
}

impl PipelineInfo for vk::GraphicsPipelineCreateInfo {
    fn flags_and_chain(&mut self) -> (&mut vk::PipelineCreateFlags, &mut *const c_void) {
        (&mut self.flags, &mut self.next)
    }

    unsafe fn stages(&self) -> &[vk::PipelineShaderStageCreateInfo] {
        // SAFETY: the info is valid.
        unsafe { if has_stages(self.next) { slice(self.stages, self.stage_count) } else { &[] } }
    }

    unsafe fn stages_mut(&mut self) -> Option<CreateInfo<'_>> {
        // SAFETY: the info is valid.
        unsafe { has_stages(self.next) }
            .then_some(CreateInfo::ShaderStages { stages: &mut self.stages, count: self.stage_count })
    }

    unsafe fn created(&self, pipeline: vk::Pipeline) -> Option<ObjectEvent<'_>> {
        // SAFETY: the info is valid.
        Some(ObjectEvent::GraphicsPipelineCreated(pipeline, self, unsafe { self.stages() }))
    }
}

impl PipelineInfo for vk::ComputePipelineCreateInfo {
    fn flags_and_chain(&mut self) -> (&mut vk::PipelineCreateFlags, &mut *const c_void) {
        (&mut self.flags, &mut self.next)
    }

    unsafe fn stages(&self) -> &[vk::PipelineShaderStageCreateInfo] {
        std::slice::from_ref(&self.stage)
    }

    unsafe fn stages_mut(&mut self) -> Option<CreateInfo<'_>> {
        Some(CreateInfo::ShaderStage(&mut self.stage))
    }

    unsafe fn created(&self, pipeline: vk::Pipeline) -> Option<ObjectEvent<'_>> {
        Some(ObjectEvent::ComputePipelineCreated(pipeline, self))
    }
}

impl PipelineInfo for vk::RayTracingPipelineCreateInfoNV {
    fn flags_and_chain(&mut self) -> (&mut vk::PipelineCreateFlags, &mut *const c_void) {
        (&mut self.flags, &mut self.next)
    }

    unsafe fn stages(&self) -> &[vk::PipelineShaderStageCreateInfo] {
        // SAFETY: the info is valid.
        unsafe { slice(self.stages, self.stage_count) }
    }

    unsafe fn stages_mut(&mut self) -> Option<CreateInfo<'_>> {
        Some(CreateInfo::ShaderStages { stages: &mut self.stages, count: self.stage_count })
    }

    unsafe fn created(&self, _: vk::Pipeline) -> Option<ObjectEvent<'_>> {
        None
    }
}

/// Tells the recorder and the features of a pipeline. `can_query` says whether it has the device's capture flags.
///
/// # Safety
/// The driver has just created `pipeline` from `info`.
unsafe fn register_pipeline(
    device: &TimedDevice,
    pipeline: vk::Pipeline,
    mut info: impl PipelineInfo,
    can_query: bool,
) {
    let programs = &device.objects.programs;
    let (&mut flags, &mut next) = info.flags_and_chain();
    // SAFETY: by the contract above.
    unsafe {
        let libraries = find(next, Type::PIPELINE_LIBRARY_CREATE_INFO_KHR);
        let is_library = is_library(flags, next);
        let executables =
            if can_query && !is_library { read_executables(device, pipeline) } else { Vec::new() };
        let description = programs.describe(info.stages(), libraries, is_library);
        if let Some(event) = info.created(pipeline) {
            device.features.notify(event);
        }
        programs.add(pipeline, description, executables);
    }
}

/// Passes on a command that creates its pipelines before it returns. `create` calls the next layer.
///
/// # Safety
/// `infos` are valid, and `pipelines` has room for a handle for each.
unsafe fn create_pipelines<T: PipelineInfo>(
    name: &'static str,
    device: &TimedDevice,
    infos: &[T],
    allocator: *const vk::AllocationCallbacks,
    pipelines: *mut vk::Pipeline,
    create: &dyn Fn(&[T]) -> vk::Result,
) -> vk::Result {
    let count = infos.len() as u32;
    let mut infos = infos.to_vec();
    let mut copies = InfoCopies::default();
    // SAFETY: by the contract above. Only flags and code change, and the infos do not outlive `copies`.
    unsafe {
        for info in &mut infos {
            if let Some(stages) = info.stages_mut() {
                device.features.before_create(stages, &mut copies);
            }
        }
        let without_statistics = infos.clone();
        let mut can_query = Vec::with_capacity(infos.len());
        for info in &mut infos {
            let (flags, next) = info.flags_and_chain();
            can_query.push(guard(|| add_capture_flags(device, &mut copies, flags, next)) == Some(true));
        }

        // `--driver-code` adds a second flag, and then a compile is what the user asked for.
        let spares_cache =
            device.adapter.is_radv && device.capture_flags == vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR;
        let (result, has_statistics) = span(name, SpanKind::Compile, || {
            if !spares_cache || infos.is_empty() {
                return (create(&infos), true);
            }
            let creation = PipelineCreation {
                device,
                allocator,
                pipelines,
                flags_and_chain: T::flags_and_chain,
                create,
            };
            creation.run(&without_statistics, &infos)
        });
        if !has_statistics {
            infos = without_statistics;
            can_query.fill(false);
            guard(|| notice(NoticeKind::CachedPipelines, "", count.into()));
        }

        if compiled(result) {
            for ((&info, &pipeline), can_query) in infos.iter().zip(slice(pipelines, count)).zip(can_query) {
                if !pipeline.is_null() {
                    guard(|| register_pipeline(device, pipeline, info, can_query));
                }
            }
        }
        result
    }
}

/// Declares the hooks that call [`create_pipelines`].
macro_rules! pipeline_hooks {
    ($($name:literal $hook:ident($type:ty);)+) => {$(
        pub unsafe extern "system" fn $hook(
            handle: vk::Device,
            cache: vk::PipelineCache,
            count: u32,
            infos: *const $type,
            allocator: *const vk::AllocationCallbacks,
            pipelines: *mut vk::Pipeline,
        ) -> vk::Result {
            type Create = unsafe extern "system" fn(
                vk::Device,
                vk::PipelineCache,
                u32,
                *const $type,
                *const vk::AllocationCallbacks,
                *mut vk::Pipeline,
            ) -> vk::Result;
            // SAFETY: the device is live, only flags and code may change, and both arrays hold `count` items.
            unsafe {
                let Some(device) = TimedDevice::of(handle) else { return UNKNOWN_HANDLE };
                let Some(next) = crate::api::commands::CommandPointer::<Create>::get(&device.next.$hook) else {
                    return UNKNOWN_HANDLE;
                };
                let create = |infos: &[$type]| next(handle, cache, count, infos.as_ptr(), allocator, pipelines);
                create_pipelines($name, &device, slice(infos, count), allocator, pipelines, &create)
            }
        }
    )+};
}

pipeline_hooks! {
    "vkCreateGraphicsPipelines" create_graphics_pipelines(vk::GraphicsPipelineCreateInfo);
    "vkCreateComputePipelines" create_compute_pipelines(vk::ComputePipelineCreateInfo);
    "vkCreateRayTracingPipelinesNV" create_ray_tracing_pipelines_nv(vk::RayTracingPipelineCreateInfoNV);
}

/// # Safety
/// The driver has written the pipelines, and the program has not yet been told so.
unsafe fn add_all(device: &Device, DeferredPipelines { descriptions, handles_address }: DeferredPipelines) {
    // SAFETY: by the contract above.
    let pipelines = unsafe { slice(handles_address as *const vk::Pipeline, descriptions.len() as u32) };
    for (&pipeline, description) in pipelines.iter().zip(descriptions) {
        device.objects.programs.add(pipeline, description, Vec::new());
    }
}

/// The driver may read a deferred call's arguments after it returns, so they go on unchanged.
pub unsafe extern "system" fn create_ray_tracing_pipelines(
    handle: vk::Device,
    operation: vk::DeferredOperationKHR,
    cache: vk::PipelineCache,
    count: u32,
    infos: *const vk::RayTracingPipelineCreateInfoKHR,
    allocator: *const vk::AllocationCallbacks,
    pipelines: *mut vk::Pipeline,
) -> vk::Result {
    // SAFETY: the device is live, the arguments go on unchanged, and both arrays hold `count` items.
    unsafe {
        let Some(device) = TimedDevice::of(handle) else { return UNKNOWN_HANDLE };
        let Some(next) = device.next.create_ray_tracing_pipelines else { return UNKNOWN_HANDLE };
        let create = || next(handle, operation, cache, count, infos, allocator, pipelines);
        let result = span("vkCreateRayTracingPipelinesKHR", SpanKind::Compile, create);
        guard(|| {
            let programs = &device.objects.programs;
            let describe = |info: &vk::RayTracingPipelineCreateInfoKHR| -> PipelineDescription {
                programs.describe(
                    slice(info.stages, info.stage_count),
                    info.library_info.as_ref(),
                    is_library(info.flags, info.next),
                )
            };
            let all = || DeferredPipelines {
                descriptions: slice(infos, count).iter().map(describe).collect(),
                handles_address: pipelines as usize,
            };
            if compiled(result) {
                add_all(&device, all());
            } else if result == vk::Result::OPERATION_DEFERRED_KHR {
                programs.deferred.lock().insert(operation, all());
            }
        });
        result
    }
}

/// The program learns only through the two hooks below that an operation has ended. The lock keeps every thread
/// from learning it, and freeing the array, until one has read the pipelines.
///
/// # Safety
/// `operation` has just been seen to have ended.
unsafe fn finish(device: &Device, operation: vk::DeferredOperationKHR) {
    guard(|| {
        let mut deferred = device.objects.programs.deferred.lock();
        // SAFETY: by the contract above. Each pipeline is then made or null.
        deferred.remove(&operation).map(|all| unsafe { add_all(device, all) })
    });
}

pub unsafe extern "system" fn deferred_operation_join(
    handle: vk::Device,
    operation: vk::DeferredOperationKHR,
) -> vk::Result {
    // SAFETY: the device is live, the arguments go on unchanged, and success means that the operation has ended.
    unsafe {
        let Some(device) = TimedDevice::of(handle) else { return UNKNOWN_HANDLE };
        let Some(next) = device.next.deferred_operation_join else { return UNKNOWN_HANDLE };
        let compiles = device.objects.programs.deferred.lock().contains_key(&operation);
        let kind = if compiles { SpanKind::Compile } else { SpanKind::Call };
        let result = span("vkDeferredOperationJoinKHR", kind, || next(handle, operation));
        if result == vk::Result::SUCCESS {
            finish(&device, operation);
        }
        result
    }
}

pub unsafe extern "system" fn get_deferred_operation_result(
    handle: vk::Device,
    operation: vk::DeferredOperationKHR,
) -> vk::Result {
    // SAFETY: the device is live, the arguments go on unchanged, and the result is that of the operation.
    unsafe {
        let Some(device) = TimedDevice::of(handle) else { return UNKNOWN_HANDLE };
        let Some(next) = device.next.get_deferred_operation_result else { return UNKNOWN_HANDLE };
        let result = next(handle, operation);
        if result != vk::Result::NOT_READY {
            finish(&device, operation);
        }
        result
    }
}

destroy_hooks! {
    destroy_pipeline(pipeline: vk::Pipeline) => |device| device.objects.programs.pipelines.remove(&pipeline);
    destroy_pipeline_layout(layout: vk::PipelineLayout);
    destroy_deferred_operation(operation: vk::DeferredOperationKHR)
        => |device| device.objects.programs.deferred.lock().remove(&operation);
}

command_hooks! {
    cmd_bind_pipeline(point: vk::PipelineBindPoint, pipeline: vk::Pipeline) => |recording| {
        if !recording.tracker.is_passive() {
            recording.bind(point, pipeline);
        }
    };
    // Only the first group's shaders are known, and they must not be billed for another's work.
    cmd_bind_pipeline_shader_group(point: vk::PipelineBindPoint, pipeline: vk::Pipeline, group: u32) => |recording| {
        recording.bind(point, if group == 0 { pipeline } else { vk::Pipeline::null() });
    };
}
