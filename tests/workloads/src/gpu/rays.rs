//! A ray-tracing pipeline with one group of each kind, and its shader table.

use std::ptr::null;

use anyhow::{Context, Result};
use vulkanalia::prelude::v1_3::*;
use vulkanalia::vk::{
    KhrDeferredHostOperationsExtensionDeviceCommands, KhrRayTracingPipelineExtensionDeviceCommands,
    RayTracingShaderGroupTypeKHR as Group, SHADER_UNUSED_KHR as UNUSED,
};

use super::{Commands, DescriptorSet, Gpu, Pipeline};

/// Vulkan fixes the size of a group's handle, and no device may align a table more strictly than this stride.
const HANDLE_BYTES: usize = 32;
const STRIDE_BYTES: u64 = 64;

#[derive(Clone, Copy)]
pub struct Rays {
    pub pipeline: Pipeline,
    /// Whether the driver took the offer to defer.
    pub was_deferred: bool,
    /// The regions of the shader table: ray generation, miss, hit and callable.
    regions: [vk::StridedDeviceAddressRegionKHR; 4],
}

impl Gpu {
    /// The files are the ray-generation, miss, closest-hit, any-hit and callable shaders.
    pub fn ray_pipeline(
        &self,
        name: &str,
        files: [&str; 5],
        set: DescriptorSet,
        defer: bool,
    ) -> Result<Rays> {
        let stages = files.iter().map(|file| self.stage(file)).collect::<Result<Vec<_>>>()?;
        let group = |type_, general, [closest, any]: [u32; 2]| {
            vk::RayTracingShaderGroupCreateInfoKHR::builder()
                .type_(type_)
                .general_shader(general)
                .closest_hit_shader(closest)
                .any_hit_shader(any)
                .intersection_shader(UNUSED)
        };
        let general = |shader| group(Group::GENERAL, shader, [UNUSED; 2]);
        let groups = [general(0), general(1), group(Group::TRIANGLES_HIT_GROUP, UNUSED, [2, 3]), general(4)];
        let info = vk::RayTracingPipelineCreateInfoKHR::builder()
            .stages(&stages)
            .groups(&groups)
            .max_pipeline_ray_recursion_depth(1)
            .layout(set.layout);
        let (raw, was_deferred) =
            self.create_rays(&info, defer).with_context(|| format!("cannot create the pipeline {name:?}"))?;
        let created = Ok((vec![raw], vk::SuccessCode::SUCCESS));
        let pipeline = self.adopt(name, created, vk::PipelineBindPoint::RAY_TRACING_KHR)?;

        let mut handles = [[0; HANDLE_BYTES]; 4];
        // SAFETY: there is room for the handles of the four groups.
        unsafe {
            self.device.get_ray_tracing_shader_group_handles_khr(raw, 0, 4, handles.as_flattened_mut())
        }?;
        let table = handles.map(|handle| [handle, [0; HANDLE_BYTES]].concat()).concat();
        let start = self.upload("Shader table", &table, vk::BufferUsageFlags::SHADER_BINDING_TABLE_KHR)?;
        let regions = [0, 1, 2, 3].map(|index| vk::StridedDeviceAddressRegionKHR {
            device_address: start + index * STRIDE_BYTES,
            stride: STRIDE_BYTES,
            size: STRIDE_BYTES,
        });
        Ok(Rays { pipeline, was_deferred, regions })
    }

    fn create_rays(
        &self,
        info: &vk::RayTracingPipelineCreateInfoKHR,
        defer: bool,
    ) -> Result<(vk::Pipeline, bool)> {
        let mut operation = vk::DeferredOperationKHR::null();
        if defer {
            // SAFETY: the extension is enabled.
            operation = unsafe { self.device.create_deferred_operation_khr(None) }?;
            // SAFETY: this runs once, long after the operation is complete.
            self.on_drop(move |device| unsafe { device.destroy_deferred_operation_khr(operation, None) });
        }
        let create = self.device.commands().create_ray_tracing_pipelines_khr;
        let mut raw = vk::Pipeline::null();
        // SAFETY: the info and `raw` stay in place, and untouched, until the operation is complete.
        let result = unsafe {
            create(self.device.handle(), operation, vk::PipelineCache::null(), 1, info, null(), &raw mut raw)
        };
        if result < vk::Result::SUCCESS {
            return Err(vk::ErrorCode::from(result).into());
        }
        let was_deferred = result == vk::Result::OPERATION_DEFERRED_KHR;
        // SAFETY: the operation is this thread's alone.
        unsafe {
            while was_deferred
                && self.device.get_deferred_operation_result_khr(operation)? == vk::SuccessCode::NOT_READY
            {
                self.device.deferred_operation_join_khr(operation)?;
            }
        }
        Ok((raw, was_deferred))
    }
}

impl Commands<'_> {
    pub fn trace(&mut self, rays: &Rays, width: u32, height: u32) {
        let [generation, miss, hit, callable] = &rays.regions;
        erg!(self, TraceRaysKHR, cmd_trace_rays_khr(generation, miss, hit, callable, width, height, 1));
    }

    pub fn trace_indirect(&mut self, rays: &Rays, size: vk::DeviceAddress) {
        let [generation, miss, hit, callable] = &rays.regions;
        erg!(self, TraceRaysIndirectKHR, cmd_trace_rays_indirect_khr(generation, miss, hit, callable, size));
    }
}
