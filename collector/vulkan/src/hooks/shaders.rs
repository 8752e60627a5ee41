//! Shader modules, their identifiers, and shader objects.

use std::sync::Arc;

use ergscope_model::SpanKind;
use ergscope_probe::{guard, span};
use ergscope_protocol::record::ObjectId;
use vulkanalia_sys::{self as vk, Handle};

use super::{UNKNOWN_HANDLE, command_hooks, destroy_hooks};
use crate::device::Device;
use crate::ffi::slice;
use crate::programs::{send_module, shader_object, stages_in};
use crate::replace::Replaced;

pub unsafe extern "system" fn create_shader_module(
    handle: vk::Device,
    info: *const vk::ShaderModuleCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    module: *mut vk::ShaderModule,
) -> vk::Result {
    // SAFETY: the device is live, only the code may change, and on success `module` is written.
    unsafe {
        let Some(device) = Device::of(handle) else { return UNKNOWN_HANDLE };
        let mut info = *info;
        let mut replaced = Replaced::default();
        guard(|| replaced.module(&mut info));
        let result = (device.next.create_shader_module)(handle, &info, allocator, module);
        if result == vk::Result::SUCCESS {
            guard(|| {
                let code = slice(info.code.cast(), info.code_size as u32);
                device.store.iter().for_each(|store| drop(store.modules.insert(*module, store.code(code))));
                device.objects.programs.modules.insert(*module, send_module(&info))
            });
        }
        result
    }
}

fn identify(
    device: &Device,
    identifier: &vk::ShaderModuleIdentifierEXT,
    module: impl FnOnce() -> Option<ObjectId>,
) -> Option<()> {
    let key =
        identifier.identifier.get(..identifier.identifier_size as usize).filter(|key| !key.is_empty())?;
    let identified = &device.objects.programs.identified;
    if !identified.contains_key(key) {
        identified.insert(key.to_vec(), module()?);
    }
    Some(())
}

pub unsafe extern "system" fn get_shader_module_identifier(
    handle: vk::Device,
    module: vk::ShaderModule,
    identifier: *mut vk::ShaderModuleIdentifierEXT,
) {
    // SAFETY: the device is live, the arguments go on unchanged, and `identifier` is written.
    unsafe {
        let Some(device) = Device::of(handle) else { return };
        let Some(next) = device.next.get_shader_module_identifier else { return };
        next(handle, module, identifier);
        guard(|| {
            identify(&device, &*identifier, || device.objects.programs.modules.get(&module).map(|id| *id))
        });
    }
}

pub unsafe extern "system" fn get_shader_module_create_info_identifier(
    handle: vk::Device,
    info: *const vk::ShaderModuleCreateInfo,
    identifier: *mut vk::ShaderModuleIdentifierEXT,
) {
    // SAFETY: the device is live, `info` is valid, the arguments go on unchanged, and `identifier` is written.
    unsafe {
        let Some(device) = Device::of(handle) else { return };
        let Some(next) = device.next.get_shader_module_create_info_identifier else { return };
        next(handle, info, identifier);
        guard(|| identify(&device, &*identifier, || Some(send_module(&*info))));
    }
}

pub unsafe extern "system" fn create_shaders(
    handle: vk::Device,
    count: u32,
    infos: *const vk::ShaderCreateInfoEXT,
    allocator: *const vk::AllocationCallbacks,
    shaders: *mut vk::ShaderEXT,
) -> vk::Result {
    // SAFETY: the device is live, only the code may change, and both arrays hold `count` items. Whatever the
    // result, each shader is then made or null.
    unsafe {
        let Some(device) = Device::of(handle) else { return UNKNOWN_HANDLE };
        let Some(next) = device.next.create_shaders else { return UNKNOWN_HANDLE };
        let mut infos = slice(infos, count).to_vec();
        let mut replaced = Replaced::default();
        guard(|| infos.iter_mut().for_each(|info| replaced.object(info)));
        let create = || next(handle, count, infos.as_ptr(), allocator, shaders);
        let result = span("vkCreateShadersEXT", SpanKind::Compile, create);
        for (info, shader) in infos.iter().zip(slice(shaders, count)).filter(|it| !it.1.is_null()) {
            guard(|| device.objects.programs.shaders.insert(*shader, Arc::new(shader_object(info)?)));
        }
        result
    }
}

destroy_hooks! {
    destroy_shader_module(module: vk::ShaderModule) => |device| {
        device.store.iter().for_each(|store| drop(store.modules.remove(&module)));
        device.objects.programs.modules.remove(&module)
    };
    destroy_shader(shader: vk::ShaderEXT) => |device| device.objects.programs.shaders.remove(&shader);
}

command_hooks! {
    cmd_bind_shaders(count: u32, stages: *const vk::ShaderStageFlags, shaders: *const vk::ShaderEXT) => |recording| {
        for (position, &stage) in slice(stages, count).iter().enumerate().filter(|_| !recording.tracker.is_passive()) {
            let shader = slice(shaders, count).get(position).copied().unwrap_or_default();
            for stage in stages_in(stage) {
                recording.programs.bind_shader(&recording.writer.device.objects.programs, stage, shader);
                if let Some(taker) = recording.taker.as_mut().filter(|_| stage == ergscope_model::Stage::Compute) {
                    taker.compute = Some(crate::snapshots::taker::Compute::Object(shader));
                }
                if let Some(steer) = &mut recording.steer {
                    steer.bind_object(stage);
                }
            }
        }
    };
}
