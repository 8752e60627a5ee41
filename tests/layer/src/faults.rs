//! A device that is lost, or hangs, at a chosen draw. No fill after that draw runs, and no later command buffer.

use std::ffi::c_void;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use vulkanalia_sys::{self as vk, Handle};

use crate::creation::{Device, Instance};
use crate::settings::SETTINGS;

/// How far into its object the reported fault lies, in bytes.
const FAULT_OFFSET: u64 = 100;
/// Images get made-up addresses this far apart, and are all said to have this size.
const IMAGE_SPACING_BYTES: u64 = 1 << 20;
const IMAGE_BYTES: u64 = 4096;

struct State {
    /// How many draws have been recorded.
    draws: u32,
    /// The command buffer that holds the chosen draw.
    faulting_buffer: Option<vk::CommandBuffer>,
    /// When the device was lost, or began to hang.
    failed_at: Option<Instant>,
    /// The addresses of images in the order of their binding, and of buffers in the order of the program's queries.
    addresses: Vec<u64>,
    /// The callback that takes reports of addresses, and its user data.
    listener: Option<(vk::PFN_vkDebugUtilsMessengerCallbackEXT, usize)>,
}

static STATE: Mutex<State> = Mutex::new(State {
    draws: 0,
    faulting_buffer: None,
    failed_at: None,
    addresses: Vec::new(),
    listener: None,
});

/// Lists the extensions that the layer adds to the driver's.
pub fn extensions() -> impl Iterator<Item = &'static [u8]> {
    let reports =
        SETTINGS.fault_in.map(|_| [&b"VK_EXT_device_fault"[..], b"VK_EXT_device_address_binding_report"]);
    reports.into_iter().flatten().chain(SETTINGS.markers.then_some(&b"VK_AMD_buffer_marker"[..]))
}

/// Waits as a failed device would, and returns the result of that wait. Returns `None` while the device works.
pub fn failed_wait(timeout_ns: u64) -> Option<vk::Result> {
    let left = Duration::from_millis(SETTINGS.hang_ms).saturating_sub(STATE.lock().failed_at?.elapsed());
    let timeout = Duration::from_nanos(timeout_ns);
    std::thread::sleep(left.min(timeout));
    Some(if timeout < left { vk::Result::TIMEOUT } else { vk::Result::ERROR_DEVICE_LOST })
}

/// Takes the place of the submit that has the faulting command buffer, and of all later ones. Returns `None` for earlier ones.
///
/// # Safety
/// `buffers` are those of a valid submit, and this thread holds the lock on `queue`.
pub unsafe fn submit_or_fail(
    device: &Device,
    queue: vk::Queue,
    buffers: &[vk::CommandBuffer],
) -> Option<vk::Result> {
    let mut state = STATE.lock();
    if state.failed_at.is_none() {
        let last = buffers.iter().position(|&buffer| Some(buffer) == state.faulting_buffer)?;
        let info = vk::SubmitInfo {
            command_buffer_count: last as u32 + 1,
            command_buffers: buffers.as_ptr(),
            ..Default::default()
        };
        // SAFETY: by the contract above.
        let submitted = unsafe { (device.next.submit)(queue, 1, &info, vk::Fence::null()) };
        // SAFETY: by the contract above.
        let waited = unsafe { (device.next.queue_wait_idle)(queue) };
        assert_eq!([submitted, waited], [vk::Result::SUCCESS; 2]);
        state.failed_at = Some(Instant::now());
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
        state.faulting_buffer = state.faulting_buffer.or((state.draws == chosen).then_some(buffer));
        state.draws += 1;
    }
    // SAFETY: the arguments go on unchanged.
    unsafe { (Device::of(buffer).next.draw)(buffer, vertices, instances, first, first_instance) }
}

/// Returns the secondaries that are to run. A faulting one is the last of them, and makes its primary the faulting buffer.
pub fn secondaries_to_run(
    primary: vk::CommandBuffer,
    secondaries: &[vk::CommandBuffer],
) -> &[vk::CommandBuffer] {
    let faulting_buffer = &mut STATE.lock().faulting_buffer;
    let Some(last) = secondaries.iter().position(|&secondary| Some(secondary) == *faulting_buffer) else {
        return secondaries;
    };
    *faulting_buffer = Some(primary);
    &secondaries[..=last]
}

pub unsafe extern "system" fn fill(
    buffer: vk::CommandBuffer,
    target: vk::Buffer,
    offset: u64,
    bytes: u64,
    value: u32,
) {
    if STATE.lock().faulting_buffer != Some(buffer) {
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
        let address = (state.addresses.len() as u64 + 1) * IMAGE_SPACING_BYTES;
        state.addresses.push(address);
        (address, state.listener)
    };
    let mut binding =
        vk::DeviceAddressBindingCallbackDataEXT { base_address, size: IMAGE_BYTES, ..Default::default() };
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
        if let Some((Some(callback), user_data)) = listener {
            let kind = vk::DebugUtilsMessageTypeFlagsEXT::DEVICE_ADDRESS_BINDING;
            callback(vk::DebugUtilsMessageSeverityFlagsEXT::INFO, kind, &data, user_data as *mut c_void);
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
    timeout_ns: u64,
) -> vk::Result {
    // SAFETY: the arguments go on unchanged.
    let wait = |timeout_ns| unsafe { crate::stamps::wait_for_fences(handle, count, fences, all, timeout_ns) };
    let has_failed = STATE.lock().failed_at.is_some();
    if !has_failed {
        return wait(timeout_ns);
    }
    // What was submitted before the fault has ended by now.
    if wait(0) == vk::Result::SUCCESS {
        return vk::Result::SUCCESS;
    }
    failed_wait(timeout_ns).unwrap_or(vk::Result::ERROR_DEVICE_LOST)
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
