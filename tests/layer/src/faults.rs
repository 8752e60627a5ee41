//! A device that is lost, or hangs, at a chosen draw. No fill after that draw runs, and no later command buffer.

use std::ffi::c_void;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use vulkanalia_sys::{self as vk, Handle};

use crate::creation::{Device, Instance};
use crate::settings::SETTINGS;

const FAULT_OFFSET: u64 = 100;

struct State {
    draws: u32,
    doomed: Option<vk::CommandBuffer>,
    struck_at: Option<Instant>,
    /// Of images as they are bound, and of buffers as they are asked for.
    addresses: Vec<u64>,
    /// The callback that wants addresses, and its data.
    listener: Option<(vk::PFN_vkDebugUtilsMessengerCallbackEXT, usize)>,
}

static STATE: Mutex<State> =
    Mutex::new(State { draws: 0, doomed: None, struck_at: None, addresses: Vec::new(), listener: None });

pub fn extensions() -> impl Iterator<Item = &'static [u8]> {
    let reports =
        SETTINGS.fault_in.map(|_| [&b"VK_EXT_device_fault"[..], b"VK_EXT_device_address_binding_report"]);
    reports.into_iter().flatten().chain(SETTINGS.markers.then_some(&b"VK_AMD_buffer_marker"[..]))
}

/// What a wait of up to `patience_ns` returns, once the device has been struck.
pub fn outcome(patience_ns: u64) -> Option<vk::Result> {
    let left = Duration::from_millis(SETTINGS.hang_ms).saturating_sub(STATE.lock().struck_at?.elapsed());
    let patience = Duration::from_nanos(patience_ns);
    std::thread::sleep(left.min(patience));
    Some(if patience < left { vk::Result::TIMEOUT } else { vk::Result::ERROR_DEVICE_LOST })
}

/// Takes the place of a submit that has the doomed command buffer, and of all later ones.
///
/// # Safety
/// `buffers` are those of a valid submit, and it is this thread's turn on `queue`.
pub unsafe fn strike(device: &Device, queue: vk::Queue, buffers: &[vk::CommandBuffer]) -> Option<vk::Result> {
    let mut state = STATE.lock();
    if state.struck_at.is_none() {
        let last = buffers.iter().position(|&it| Some(it) == state.doomed)?;
        let info = vk::SubmitInfo {
            command_buffer_count: last as u32 + 1,
            command_buffers: buffers.as_ptr(),
            ..Default::default()
        };
        // SAFETY: by the contract above.
        let results = unsafe {
            [(device.next.submit)(queue, 1, &info, vk::Fence::null()), (device.next.queue_wait_idle)(queue)]
        };
        assert_eq!(results, [vk::Result::SUCCESS; 2]);
        state.struck_at = Some(Instant::now());
    }
    Some(vk::Result::SUCCESS)
}

pub unsafe extern "system" fn draw(
    buffer: vk::CommandBuffer,
    vertices: u32,
    instances: u32,
    first: u32,
    first_instance: u32,
) {
    if let Some(chosen) = SETTINGS.lose_at {
        let mut state = STATE.lock();
        state.doomed = state.doomed.or((state.draws == chosen).then_some(buffer));
        state.draws += 1;
    }
    // SAFETY: the arguments go on unchanged.
    unsafe { (Device::of(buffer).next.draw)(buffer, vertices, instances, first, first_instance) }
}

/// Those that are to run. A doomed secondary command buffer is the last, and dooms its primary.
pub fn executed(primary: vk::CommandBuffer, secondaries: &[vk::CommandBuffer]) -> &[vk::CommandBuffer] {
    let doomed = &mut STATE.lock().doomed;
    let last = secondaries.iter().position(|&it| Some(it) == *doomed).inspect(|_| *doomed = Some(primary));
    last.map_or(secondaries, |last| &secondaries[..=last])
}

pub unsafe extern "system" fn fill(
    buffer: vk::CommandBuffer,
    target: vk::Buffer,
    offset: u64,
    bytes: u64,
    value: u32,
) {
    if STATE.lock().doomed != Some(buffer) {
        // SAFETY: the arguments go on unchanged.
        unsafe { (Device::of(buffer).next.fill)(buffer, target, offset, bytes, value) }
    }
}

pub unsafe extern "system" fn mark(
    buffer: vk::CommandBuffer,
    _: vk::PipelineStageFlags,
    target: vk::Buffer,
    offset: u64,
    value: u32,
) {
    // SAFETY: lavapipe takes a fill within a render pass too.
    unsafe { fill(buffer, target, offset, 4, value) }
}

pub unsafe extern "system" fn buffer_address(
    handle: vk::Device,
    info: *const vk::BufferDeviceAddressInfo,
) -> u64 {
    // SAFETY: the arguments go on unchanged.
    let address = unsafe { (Device::of(handle).next.buffer_address)(handle, info) };
    STATE.lock().addresses.push(address);
    address
}

pub unsafe extern "system" fn create_messenger(
    handle: vk::Instance,
    info: *const vk::DebugUtilsMessengerCreateInfoEXT,
    allocator: *const vk::AllocationCallbacks,
    messenger: *mut vk::DebugUtilsMessengerEXT,
) -> vk::Result {
    // SAFETY: the arguments are valid, and go on unchanged.
    unsafe {
        if (*info).message_type.contains(vk::DebugUtilsMessageTypeFlagsEXT::DEVICE_ADDRESS_BINDING) {
            STATE.lock().listener = Some(((*info).user_callback, (*info).user_data as usize));
        }
        (Instance::of(handle).next.create_messenger)(handle, info, allocator, messenger)
    }
}

pub unsafe extern "system" fn bind_image(
    handle: vk::Device,
    image: vk::Image,
    memory: vk::DeviceMemory,
    offset: u64,
) -> vk::Result {
    let (base_address, listener) = {
        let mut state = STATE.lock();
        let address = (state.addresses.len() as u64 + 1) << 20;
        state.addresses.push(address);
        (address, state.listener)
    };
    let mut binding =
        vk::DeviceAddressBindingCallbackDataEXT { base_address, size: 4096, ..Default::default() };
    let object = vk::DebugUtilsObjectNameInfoEXT {
        object_type: vk::ObjectType::IMAGE,
        object_handle: image.as_raw(),
        ..Default::default()
    };
    let next = (&raw mut binding).cast();
    let data = vk::DebugUtilsMessengerCallbackDataEXT {
        next,
        object_count: 1,
        objects: &object,
        ..Default::default()
    };
    // SAFETY: the profiler's messenger lives as long as the device, and the arguments go on unchanged.
    unsafe {
        if let Some((Some(hear), own)) = listener {
            let kind = vk::DebugUtilsMessageTypeFlagsEXT::DEVICE_ADDRESS_BINDING;
            hear(vk::DebugUtilsMessageSeverityFlagsEXT::INFO, kind, &data, own as *mut c_void);
        }
        (Device::of(handle).next.bind_image)(handle, image, memory, offset)
    }
}

pub unsafe extern "system" fn report(
    _: vk::Device,
    counts: *mut vk::DeviceFaultCountsEXT,
    info: *mut vk::DeviceFaultInfoEXT,
) -> vk::Result {
    let start = SETTINGS.fault_in.and_then(|number| STATE.lock().addresses.get(number).copied());
    // SAFETY: `counts` is writable, and `info` is null or has room for the one address.
    unsafe {
        (*counts).address_info_count = 1;
        (*counts).vendor_info_count = 0;
        (*counts).vendor_binary_size = 0;
        if let Some(info) = info.as_mut() {
            info.description = vk::StringArray::from_bytes(b"A pretended page fault");
            *info.address_infos = vk::DeviceFaultAddressInfoEXT {
                address_type: vk::DeviceFaultAddressTypeEXT::READ_INVALID,
                reported_address: start.unwrap_or(0) + FAULT_OFFSET,
                address_precision: 1,
            };
        }
    }
    vk::Result::SUCCESS
}

pub unsafe extern "system" fn wait_for_fences(
    handle: vk::Device,
    count: u32,
    fences: *const vk::Fence,
    all: vk::Bool32,
    patience_ns: u64,
) -> vk::Result {
    // SAFETY: the arguments go on unchanged.
    let wait =
        |patience_ns| unsafe { crate::stamps::wait_for_fences(handle, count, fences, all, patience_ns) };
    // What was submitted before the blow still ends.
    let has_ended = SETTINGS.lose_at.is_some() && wait(0) == vk::Result::SUCCESS;
    if has_ended { vk::Result::SUCCESS } else { outcome(patience_ns).unwrap_or_else(|| wait(patience_ns)) }
}

/// Keeps the pretended features from the driver.
///
/// # Safety
/// `chain` is valid, and the profiler's own to change.
pub unsafe fn hide_features(mut chain: *mut vk::BaseOutStructure) {
    // SAFETY: by the contract above.
    unsafe {
        while !chain.is_null() {
            match (*chain).s_type {
                vk::StructureType::PHYSICAL_DEVICE_FAULT_FEATURES_EXT => {
                    (*chain.cast::<vk::PhysicalDeviceFaultFeaturesEXT>()).device_fault = vk::FALSE
                }
                vk::StructureType::PHYSICAL_DEVICE_ADDRESS_BINDING_REPORT_FEATURES_EXT => {
                    (*chain.cast::<vk::PhysicalDeviceAddressBindingReportFeaturesEXT>())
                        .report_address_binding = vk::FALSE
                }
                _ => {}
            }
            chain = (*chain).next;
        }
    }
}
