//! Tells the program of the extensions that the layer emulates.

use std::ffi::{c_char, c_void};

use vulkanalia_sys as vk;

use super::macros::UNKNOWN_HANDLE;
use crate::state::emulated::EmulatedExtensions;
use crate::state::instance::Instance;

pub unsafe extern "system" fn enumerate_device_extension_properties(
    physical: vk::PhysicalDevice,
    layer: *const c_char,
    count: *mut u32,
    properties: *mut vk::ExtensionProperties,
) -> vk::Result {
    // SAFETY: the physical device is live, and `properties` is null or has room for `count` items.
    unsafe {
        let Some(instance) = Instance::of(physical) else { return UNKNOWN_HANDLE };
        if instance.is_passive || layer.as_ref().is_some_and(|first| *first != 0) {
            return (instance.extensions)(physical, layer, count, properties);
        }
        let mut all = instance.extensions_of(physical);
        all.extend(EmulatedExtensions::missing_from(&all).extensions().map(|(name, spec_version)| {
            vk::ExtensionProperties { extension_name: vk::StringArray::from_cstr(name), spec_version }
        }));
        let given = if properties.is_null() { all.len() } else { all.len().min(*count as usize) };
        if !properties.is_null() {
            properties.copy_from_nonoverlapping(all.as_ptr(), given);
        }
        *count = given as u32;
        if given < all.len() { vk::Result::INCOMPLETE } else { vk::Result::SUCCESS }
    }
}

pub unsafe extern "system" fn get_physical_device_features2(
    physical: vk::PhysicalDevice,
    features: *mut vk::PhysicalDeviceFeatures2,
) {
    type Boundary = vk::PhysicalDeviceFrameBoundaryFeaturesEXT;
    // SAFETY: the physical device is live, and the chain is the program's to be written. It is whole again on return.
    unsafe {
        let Some(instance) = Instance::of(physical) else { return };
        let Some(next) = instance.features2 else { return };
        let mut link: *mut *mut c_void = &raw mut (*features).next;
        while let Some(structure) = (*link).cast::<vk::BaseOutStructure>().as_mut() {
            if structure.s_type == vk::StructureType::PHYSICAL_DEVICE_FRAME_BOUNDARY_FEATURES_EXT {
                break;
            }
            link = (&raw mut structure.next).cast();
        }
        let boundary = (*link).cast::<Boundary>();
        if boundary.is_null()
            || !EmulatedExtensions::missing_from(&instance.extensions_of(physical)).frame_boundary
        {
            return next(physical, features);
        }

        // The driver must not see a structure of an extension that it lacks.
        *link = (*boundary).next;
        next(physical, features);
        *link = boundary.cast();
        (*boundary).frame_boundary = vk::TRUE;
    }
}
