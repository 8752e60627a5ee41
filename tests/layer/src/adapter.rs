//! What the physical device claims to have: queue families and extensions.

use std::ffi::c_char;
use std::ptr::null_mut;

use vulkanalia_sys::{self as vk, QueueFlags};

use crate::creation::Instance;
use crate::settings::SETTINGS;

/// A queue family that the layer pretends.
struct PretendedFamily {
    /// The abilities of the driver's family that this one lacks.
    lacks: QueueFlags,
    queue_count: u32,
}

const FAMILIES: [PretendedFamily; 3] = [
    PretendedFamily { lacks: QueueFlags::empty(), queue_count: 2 },
    PretendedFamily { lacks: QueueFlags::GRAPHICS, queue_count: 1 },
    PretendedFamily { lacks: QueueFlags::GRAPHICS.union(QueueFlags::COMPUTE), queue_count: 1 },
];

/// Answers either call of Vulkan's two-call pattern, for a list of `available` items.
unsafe fn answer<T>(available: usize, count: *mut u32, items: *mut T, mut fill: impl FnMut(usize, &mut T)) {
    // SAFETY: `count` is writable, and `items` is null or has room for that many.
    unsafe {
        if items.is_null() {
            *count = available as u32;
            return;
        }
        *count = (*count).min(available as u32);
        for number in 0..*count as usize {
            fill(number, &mut *items.add(number));
        }
    }
}

fn family_count() -> usize {
    if SETTINGS.queues { FAMILIES.len() } else { 1 }
}

fn pretend(number: usize, family: &mut vk::QueueFamilyProperties) {
    let PretendedFamily { lacks, queue_count } = FAMILIES[number];
    if SETTINGS.queues {
        family.queue_flags -= lacks;
        family.queue_count = queue_count;
    }
    let untimed = SETTINGS.untimed_transfers && lacks.contains(QueueFlags::COMPUTE);
    family.timestamp_valid_bits = if untimed { 0 } else { SETTINGS.bits };
}

pub unsafe extern "system" fn properties(
    physical: vk::PhysicalDevice,
    properties: *mut vk::PhysicalDeviceProperties,
) {
    // SAFETY: the arguments are valid, and the driver fills `properties`.
    unsafe {
        (Instance::of(physical).next.properties)(physical, properties);
        if let Some(vendor_id) = SETTINGS.vendor_id {
            (*properties).vendor_id = vendor_id;
            (*properties).device_type = vk::PhysicalDeviceType::INTEGRATED_GPU;
        }
    }
}

pub unsafe extern "system" fn families(
    physical: vk::PhysicalDevice,
    count: *mut u32,
    items: *mut vk::QueueFamilyProperties,
) {
    // SAFETY: the arguments are valid, and the driver fills one item.
    unsafe {
        answer(family_count(), count, items, |number, family| {
            (Instance::of(physical).next.families)(physical, &mut 1, family);
            pretend(number, family);
        });
    }
}

pub unsafe extern "system" fn families2(
    physical: vk::PhysicalDevice,
    count: *mut u32,
    items: *mut vk::QueueFamilyProperties2,
) {
    // SAFETY: the arguments are valid, and the driver fills one item and its chain.
    unsafe {
        answer(family_count(), count, items, |number, family| {
            (Instance::of(physical).next.families2)(physical, &mut 1, family);
            pretend(number, &mut family.queue_family_properties);
        });
    }
}

pub unsafe extern "system" fn surface_support(
    physical: vk::PhysicalDevice,
    _family: u32,
    surface: vk::SurfaceKHR,
    supported: *mut vk::Bool32,
) -> vk::Result {
    // SAFETY: the arguments are valid, and family 0 exists.
    unsafe { (Instance::of(physical).next.surface_support)(physical, 0, surface, supported) }
}

pub unsafe extern "system" fn extensions(
    physical: vk::PhysicalDevice,
    layer: *const c_char,
    count: *mut u32,
    items: *mut vk::ExtensionProperties,
) -> vk::Result {
    // SAFETY: the arguments are valid, and `all` has room for as many as the driver counted.
    unsafe {
        let next = Instance::of(physical).next.extensions;
        let mut available = 0;
        if !layer.is_null() || next(physical, layer, &mut available, null_mut()) != vk::Result::SUCCESS {
            return next(physical, layer, count, items);
        }
        let mut all = vec![vk::ExtensionProperties::default(); available as usize];
        let result = next(physical, layer, &mut available, all.as_mut_ptr());
        all.retain(|extension| {
            !SETTINGS.hides_calibration
                || !extension.extension_name.as_cstr().to_bytes().ends_with(b"_calibrated_timestamps")
        });
        let named = |name| vk::ExtensionProperties {
            extension_name: vk::StringArray::from_bytes(name),
            spec_version: 1,
        };
        all.extend(crate::faults::extensions().map(named));
        answer(all.len(), count, items, |number, item| *item = all[number]);
        if (*count as usize) < all.len() { vk::Result::INCOMPLETE } else { result }
    }
}
