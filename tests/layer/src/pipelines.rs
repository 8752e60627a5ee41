//! Counts the graphics pipelines that reach the driver.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use vulkanalia_sys::{self as vk, Handle};

use crate::creation::Device;
use crate::settings::SETTINGS;

/// Those that are alive, and how many have been made.
type Counts = (BTreeSet<u64>, u32);

fn count(change: impl FnOnce(&mut Counts)) {
    static COUNTS: Mutex<Counts> = Mutex::new((BTreeSet::new(), 0));
    if let Some(file) = &SETTINGS.pipelines_file {
        let mut counts = COUNTS.lock();
        change(&mut counts);
        std::fs::write(file, format!("{} of {}", counts.0.len(), counts.1))
            .expect("TEST_LAYER_PIPELINES can be written");
    }
}

pub unsafe extern "system" fn create_pipelines(
    handle: vk::Device,
    cache: vk::PipelineCache,
    length: u32,
    infos: *const vk::GraphicsPipelineCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    pipelines: *mut vk::Pipeline,
) -> vk::Result {
    // SAFETY: the device is live, the arguments go on unchanged, and each pipeline is then made or null.
    unsafe {
        let result =
            (Device::of(handle).next.create_pipelines)(handle, cache, length, infos, allocator, pipelines);
        for made in crate::slice(pipelines, length).iter().filter(|it| !it.is_null()) {
            count(|(alive, all)| *all += u32::from(alive.insert(made.as_raw())));
        }
        result
    }
}

pub unsafe extern "system" fn destroy_pipeline(
    handle: vk::Device,
    pipeline: vk::Pipeline,
    allocator: *const vk::AllocationCallbacks,
) {
    count(|(alive, _)| _ = alive.remove(&pipeline.as_raw()));
    // SAFETY: the device is live, and the arguments go on unchanged.
    unsafe { (Device::of(handle).next.destroy_pipeline)(handle, pipeline, allocator) }
}
