//! Pipelines: their shaders, the time spent compiling them, and which one is bound.

use std::ffi::c_void;

use ergscope_model::{NoticeKind, SpanKind};
use ergscope_probe::{guard, notice, span};
use vulkanalia_sys::{self as vk, Handle, StructureType as Type};

use super::{UNKNOWN_HANDLE, command_hooks, destroy_hooks};
use crate::chain::Copies;
use crate::device::Device;
use crate::executables;
use crate::ffi::{find, slice};
use crate::pipeline_cache::Creation;
use crate::programs::{Deferred, Described};
use crate::replace::Replaced;
use crate::steer::recipe::{self, Recipe};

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
    wider.map_or(flags.contains(vk::PipelineCreateFlags::LIBRARY_KHR), |it| {
        it.flags.contains(vk::PipelineCreateFlags2::LIBRARY_KHR)
    })
}

/// Whether each pipeline is now either made or null.
fn compiled(result: vk::Result) -> bool {
    use vk::Result as R;
    matches!(result, R::SUCCESS | R::PIPELINE_COMPILE_REQUIRED | R::OPERATION_NOT_DEFERRED_KHR)
}

/// Declares the hook of a command that makes pipelines before it returns.
macro_rules! create_pipelines {
    ($name:literal $hook:ident($type:ty) => |$info:ident| $stages:expr, |$replaced:ident| $replace:expr, $as_graphics:expr) => {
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
                let Some(device) = Device::of(handle) else { return UNKNOWN_HANDLE };
                let Some(next) = crate::commands::Command::<Create>::get(&device.next.$hook) else {
                    return UNKNOWN_HANDLE;
                };
                let (mut infos, mut copies) = (slice(infos, count).to_vec(), Copies::default());
                let mut $replaced = Replaced::default();
                if ergscope_probe::edits::is_replacing() {
                    guard(|| infos.iter_mut().for_each(|$info| $replace));
                }
                let keep = |it: &mut $type| {
                    guard(|| executables::keep(&device, &mut copies, &mut it.flags, &mut it.next))
                };
                let own = infos.clone();
                let mut kept: Vec<_> = infos.iter_mut().map(keep).collect();
                let create =
                    |infos: &[$type]| next(handle, cache, count, infos.as_ptr(), allocator, pipelines);
                // `--driver-code` asks for a compile.
                let spares_cache = device.adapter.is_radv
                    && device.captures == vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR;
                let (result, has_statistics) = span($name, SpanKind::Compile, || {
                    if !spares_cache || infos.is_empty() {
                        return (create(&infos), true);
                    }
                    let creation = Creation::<$type> {
                        device: &device,
                        allocator,
                        pipelines,
                        flags_and_chain: |info| (&mut info.flags, &mut info.next),
                        create: &create,
                    };
                    creation.run(&own, &infos)
                });
                if !has_statistics {
                    infos = own;
                    kept.fill(Some(false));
                    guard(|| notice(NoticeKind::CachedPipelines, "", count.into()));
                }
                let made = infos.iter().zip(slice(pipelines, count)).zip(kept).filter(|_| compiled(result));
                for (($info, &pipeline), kept) in made.filter(|((_, pipeline), _)| !pipeline.is_null()) {
                    guard(|| {
                        let programs = &device.objects.programs;
                        let libraries = find($info.next, Type::PIPELINE_LIBRARY_CREATE_INFO_KHR);
                        let is_library = is_library($info.flags, $info.next);
                        let told =
                            (kept == Some(true) && !is_library).then(|| executables::read(&device, pipeline));
                        let mut described = programs.describe($stages, libraries, is_library);
                        described.recipe =
                            $as_graphics.and_then(|whole| Recipe::new(&device, whole, $stages));
                        programs.add(pipeline, described, told.unwrap_or_default());
                    });
                }
                result
            }
        }
    };
}

create_pipelines!("vkCreateGraphicsPipelines" create_graphics_pipelines(vk::GraphicsPipelineCreateInfo)
    => |info| if has_stages(info.next) { slice(info.stages, info.stage_count) } else { &[] },
    |replaced| if has_stages(info.next) { replaced.stages(&mut info.stages, info.stage_count) }, Some(*info));
create_pipelines!("vkCreateComputePipelines" create_compute_pipelines(vk::ComputePipelineCreateInfo)
    => |info| &[info.stage], |replaced| replaced.stage(&mut info.stage), Some(recipe::of_compute(info)));
create_pipelines!("vkCreateRayTracingPipelinesNV" create_ray_tracing_pipelines_nv(vk::RayTracingPipelineCreateInfoNV)
    => |info| slice(info.stages, info.stage_count), |replaced| replaced.stages(&mut info.stages, info.stage_count), None);

/// # Safety
/// The driver has written the pipelines, and the program has not yet been told so.
unsafe fn add_all(device: &Device, Deferred(described, pipelines): Deferred) {
    // SAFETY: by the contract above.
    let pipelines = unsafe { slice(pipelines as *const vk::Pipeline, described.len() as u32) };
    for (&pipeline, described) in pipelines.iter().zip(described) {
        device.objects.programs.add(pipeline, described, Vec::new());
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
        let Some(device) = Device::of(handle) else { return UNKNOWN_HANDLE };
        let Some(next) = device.next.create_ray_tracing_pipelines else { return UNKNOWN_HANDLE };
        let create = || next(handle, operation, cache, count, infos, allocator, pipelines);
        let result = span("vkCreateRayTracingPipelinesKHR", SpanKind::Compile, create);
        guard(|| {
            let programs = &device.objects.programs;
            let describe = |it: &vk::RayTracingPipelineCreateInfoKHR| -> Described {
                programs.describe(
                    slice(it.stages, it.stage_count),
                    it.library_info.as_ref(),
                    is_library(it.flags, it.next),
                )
            };
            let all = || Deferred(slice(infos, count).iter().map(describe).collect(), pipelines as usize);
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
        let Some(device) = Device::of(handle) else { return UNKNOWN_HANDLE };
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
        let Some(device) = Device::of(handle) else { return UNKNOWN_HANDLE };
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
        let known = if group == 0 { pipeline } else { vk::Pipeline::null() };
        recording.bind(point, known);
    };
}
