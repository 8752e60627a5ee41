//! Debug labels and object names.

use std::sync::Arc;

use ergscope_probe::{arming, frame_end, guard, send};
use ergscope_protocol::record::{Marker, Record};
use vulkanalia_sys::{self as vk, Handle};

use super::macros::{UNKNOWN_HANDLE, command_hooks};
use crate::api::ffi::text;
use crate::state::device::Device;
use crate::state::events::{CommandEvent, ObjectEvent};
use crate::state::objects::Object;
use crate::timing::device::TimedDevice;
use crate::timing::recording::Recording;

fn begin(recording: &mut Recording, name: Arc<str>) {
    // SAFETY: the command buffer is recording, and the event holds no pointer.
    unsafe { recording.notify(CommandEvent::BeginLabel(&name)) };
    recording.tracker.begin(Marker::Label, Some(name));
}

fn end(recording: &mut Recording) {
    // SAFETY: the command buffer is recording, and the event holds no pointer.
    unsafe { recording.notify(CommandEvent::EndLabel) };
    recording.tracker.end(Marker::Label);
}

command_hooks! {
    cmd_begin_debug_utils_label(label: *const vk::DebugUtilsLabelEXT)
        => |recording| begin(recording, label_name(label));
    cmd_end_debug_utils_label() => |recording| end(recording);
    cmd_debug_marker_begin(marker: *const vk::DebugMarkerMarkerInfoEXT)
        => |recording| begin(recording, text((*marker).marker_name).into());
    cmd_debug_marker_end() => |recording| end(recording);
    cmd_debug_marker_insert(marker: *const vk::DebugMarkerMarkerInfoEXT) => |_recording| ();
}

/// # Safety
/// `label` is null or valid.
unsafe fn label_name(label: *const vk::DebugUtilsLabelEXT) -> Arc<str> {
    // SAFETY: by the contract above.
    unsafe { label.as_ref().map(|label| text(label.label_name)) }.unwrap_or_default().into()
}

/// Begins a label on a queue, or without a name ends the innermost one.
fn queue_label(device: &Device, queue: vk::Queue, name: Option<Arc<str>>) {
    if let Some(queue) = device.objects.queues.get(&queue).filter(|_| !arming::is_stopped()) {
        frame_end::search(queue.id, |search| match name {
            Some(_) => search.begin(Marker::QueueLabel, name.clone()),
            None => search.end(Marker::QueueLabel),
        });
        send(Record::QueueLabel { queue: queue.id, name });
    }
}

pub unsafe extern "system" fn queue_begin_debug_utils_label(
    queue: vk::Queue,
    label: *const vk::DebugUtilsLabelEXT,
) {
    // SAFETY: the queue is live, and the program's arguments go on unchanged.
    unsafe {
        let Some(device) = TimedDevice::of(queue) else { return };
        guard(|| queue_label(&device, queue, Some(label_name(label))));
        if let Some(next) = device.next.queue_begin_debug_utils_label {
            next(queue, label);
        }
    }
}

pub unsafe extern "system" fn queue_end_debug_utils_label(queue: vk::Queue) {
    // SAFETY: the queue is live.
    unsafe {
        let Some(device) = TimedDevice::of(queue) else { return };
        guard(|| queue_label(&device, queue, None));
        if let Some(next) = device.next.queue_end_debug_utils_label {
            next(queue);
        }
    }
}

pub unsafe extern "system" fn set_debug_utils_object_name(
    handle: vk::Device,
    info: *const vk::DebugUtilsObjectNameInfoEXT,
) -> vk::Result {
    // SAFETY: the device is live, `info` is valid, and the program's arguments go on unchanged.
    unsafe {
        let Some(device) = TimedDevice::of(handle) else { return UNKNOWN_HANDLE };
        guard(|| name_object(&device, (*info).object_type, (*info).object_handle, text((*info).object_name)));
        device.next.set_debug_utils_object_name.map_or(vk::Result::SUCCESS, |next| next(handle, info))
    }
}

pub unsafe extern "system" fn debug_marker_set_object_name(
    handle: vk::Device,
    info: *const vk::DebugMarkerObjectNameInfoEXT,
) -> vk::Result {
    // SAFETY: the device is live, `info` is valid, and the program's arguments go on unchanged.
    unsafe {
        let Some(device) = TimedDevice::of(handle) else { return UNKNOWN_HANDLE };
        // The two enums agree on the objects of Vulkan 1.0.
        let kind = vk::ObjectType::from_raw((*info).object_type.as_raw());
        guard(|| name_object(&device, kind, (*info).object, text((*info).object_name)));
        device.next.debug_marker_set_object_name.map_or(vk::Result::SUCCESS, |next| next(handle, info))
    }
}

pub unsafe extern "system" fn debug_marker_set_object_tag(
    handle: vk::Device,
    info: *const vk::DebugMarkerObjectTagInfoEXT,
) -> vk::Result {
    // SAFETY: the device is live, and the program's arguments go on unchanged.
    unsafe {
        let next = TimedDevice::of(handle).and_then(|device| device.next.debug_marker_set_object_tag);
        next.map_or(vk::Result::SUCCESS, |next| next(handle, info))
    }
}

fn name_object(device: &TimedDevice, kind: vk::ObjectType, handle: u64, name: String) {
    // SAFETY: the program is naming an object of this device, so the device is live.
    unsafe { device.features.notify(ObjectEvent::Named(Object { kind, handle }, &name)) };

    let objects = &device.objects;
    let object = match kind {
        vk::ObjectType::SHADER_MODULE => {
            objects.programs.modules.get(&Handle::from_raw(handle)).map(|id| *id)
        }
        vk::ObjectType::SHADER_EXT => {
            objects.programs.shaders.get(&Handle::from_raw(handle)).map(|shader| shader.module)
        }
        vk::ObjectType::PIPELINE => {
            objects.programs.pipelines.get(&Handle::from_raw(handle)).map(|pipeline| pipeline.id)
        }
        vk::ObjectType::QUEUE => objects.queues.get(&Handle::from_raw(handle as usize)).map(|queue| queue.id),
        vk::ObjectType::BUFFER | vk::ObjectType::IMAGE | vk::ObjectType::RENDER_PASS => {
            return objects.set_name(Object { kind, handle }, &name);
        }
        _ => None,
    };
    if let Some(object) = object.filter(|_| !name.is_empty()) {
        send(Record::Name { object, name });
    }
}
