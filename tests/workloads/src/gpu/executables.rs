//! Asks the driver what it compiled a shader to, through `VK_KHR_pipeline_executable_properties`.

use std::ptr;

use anyhow::{Result, ensure};
use serde_json::Value;
use vulkanalia::prelude::v1_3::*;

use super::pipeline::stage_of;
use super::{Capability, Gpu, Pipeline};

impl Gpu {
    /// Returns the statistics of one of a pipeline's shaders by their names, if the driver gives any.
    pub fn driver_statistics(&self, pipeline: Pipeline, file: &str) -> Result<Option<Value>> {
        if !self.has(Capability::DriverStatistics) {
            return Ok(None);
        }
        let commands = self.device.commands();
        let device = self.device.handle();
        let info = vk::PipelineInfoKHR::builder().pipeline(pipeline.raw).build();
        // SAFETY: the extension is enabled, and `list` passes null or room for `count` items.
        let executables = list(|count, items| unsafe {
            (commands.get_pipeline_executable_properties_khr)(device, &info, count, items)
        })?;
        let stage = stage_of(file)?;
        let Some(index) = executables.iter().position(|executable| executable.stages.contains(stage)) else {
            return Ok(None);
        };
        let info = vk::PipelineExecutableInfoKHR::builder()
            .pipeline(pipeline.raw)
            .executable_index(index as u32)
            .build();
        // SAFETY: as above, and the pipeline was created to capture statistics.
        let statistics = list(|count, items| unsafe {
            (commands.get_pipeline_executable_statistics_khr)(device, &info, count, items)
        })?;
        Ok(Some(statistics.iter().map(|statistic| (statistic.name.to_string(), value(statistic))).collect()))
    }
}

/// Runs Vulkan's two-call pattern. Vulkanalia's own wrappers leave each item's `sType` and `pNext` uninitialised.
fn list<T: Clone + Default>(call: impl Fn(&mut u32, *mut T) -> vk::Result) -> Result<Vec<T>> {
    let mut count = 0;
    let counted = call(&mut count, ptr::null_mut());
    ensure!(counted == vk::Result::SUCCESS, "cannot ask the driver about a pipeline: {counted:?}");
    let mut items = vec![T::default(); count as usize];
    let filled = call(&mut count, items.as_mut_ptr());
    ensure!(filled == vk::Result::SUCCESS, "cannot ask the driver about a pipeline: {filled:?}");
    items.truncate(count as usize);
    Ok(items)
}

fn value(statistic: &vk::PipelineExecutableStatisticKHR) -> Value {
    use vk::PipelineExecutableStatisticFormatKHR as Format;
    // SAFETY: the format says which field of the union the driver wrote.
    unsafe {
        match statistic.format {
            Format::BOOL32 => (statistic.value.b32 == vk::TRUE).into(),
            Format::INT64 => statistic.value.i64.into(),
            Format::UINT64 => statistic.value.u64.into(),
            Format::FLOAT64 => statistic.value.f64.into(),
            _ => Value::Null,
        }
    }
}
