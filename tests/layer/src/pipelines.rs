//! Counts the graphics pipelines that reach the driver.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use vulkanalia_sys::{self as vk, Handle};

use crate::creation::Device;
use crate::settings::SETTINGS;

struct Counts {
    alive: BTreeSet<u64>,
    /// How many pipelines have been created in all.
    created: u32,
}

/// Changes the counts, and writes them to their file if the test has named one.
fn count(change: impl FnOnce(&mut Counts)) {
    static COUNTS: Mutex<Counts> = Mutex::new(Counts { alive: BTreeSet::new(), created: 0 });
    if let Some(file) = &SETTINGS.pipelines_file {
        let mut counts = COUNTS.lock();
        change(&mut counts);
        std::fs::write(file, format!("{} of {}", counts.alive.len(), counts.created))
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
        for made in crate::slice(pipelines, length).iter().filter(|pipeline| !pipeline.is_null()) {
            count(|counts| counts.created += u32::from(counts.alive.insert(made.as_raw())));
        }
        result
    }
}

pub unsafe extern "system" fn destroy_pipeline(
    handle: vk::Device,
    pipeline: vk::Pipeline,
    allocator: *const vk::AllocationCallbacks,
) {
    count(|counts| _ = counts.alive.remove(&pipeline.as_raw()));
    // SAFETY: the device is live, and the arguments go on unchanged.
    unsafe { (Device::of(handle).next.destroy_pipeline)(handle, pipeline, allocator) }
}
