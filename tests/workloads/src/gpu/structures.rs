//! Acceleration structures of one geometry each.

use anyhow::{Context, Result};
use vulkanalia::prelude::v1_3::*;
use vulkanalia::vk::{
    AccelerationStructureTypeKHR as Level, BufferUsageFlags as Usage,
    BuildAccelerationStructureFlagsKHR as Flags, KhrAccelerationStructureExtensionDeviceCommands,
};

use super::{Commands, Gpu, float_bytes, word_bytes};

const BUILD_INPUT: Usage = Usage::ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY_KHR;

/// A structure, and all that it is built from.
#[derive(Clone, Copy)]
pub struct Structure {
    pub(super) raw: vk::AccelerationStructureKHR,
    level: Level,
    geometry: vk::AccelerationStructureGeometryKHR,
    flags: Flags,
    primitives: u32,
    scratch: vk::DeviceAddress,
}

/// One instance of a bottom-level structure, moved by `offset`.
#[derive(Clone, Copy)]
pub struct StructureInstance {
    pub of: Structure,
    pub offset: [f32; 3],
    pub mask: u32,
}

impl Gpu {
    pub fn triangle_structure(&self, name: &str, corners: &[[f32; 3]], flags: Flags) -> Result<Structure> {
        let device_address = self.upload("Corners", &float_bytes(corners.as_flattened()), BUILD_INPUT)?;
        let triangles = vk::AccelerationStructureGeometryTrianglesDataKHR::builder()
            .vertex_format(vk::Format::R32G32B32_SFLOAT)
            .vertex_data(vk::DeviceOrHostAddressConstKHR { device_address })
            .vertex_stride(12)
            .max_vertex(corners.len() as u32 - 1)
            .index_type(vk::IndexType::NONE_KHR)
            .build();
        let geometry = vk::AccelerationStructureGeometryKHR::builder()
            .geometry_type(vk::GeometryTypeKHR::TRIANGLES)
            .geometry(vk::AccelerationStructureGeometryDataKHR { triangles });
        self.structure(name, (Level::BOTTOM_LEVEL, flags), geometry.build(), corners.len() as u32 / 3)
    }

    /// Each instance has its position as its custom index, and the first hit group.
    pub fn instance_structure(
        &self,
        name: &str,
        placed_instances: &[StructureInstance],
        flags: Flags,
    ) -> Result<Structure> {
        let instance =
            |(index, StructureInstance { of, offset: [x, y, z], mask }): (u32, StructureInstance)| {
                let info =
                    vk::AccelerationStructureDeviceAddressInfoKHR::builder().acceleration_structure(of.raw);
                // SAFETY: the structure's buffer is bound, and was made to have an address.
                let reference = unsafe { self.device.get_acceleration_structure_device_address_khr(&info) };
                let transform = float_bytes(&[1.0, 0.0, 0.0, x, 0.0, 1.0, 0.0, y, 0.0, 0.0, 1.0, z]);
                [transform, word_bytes(&[mask << 24 | index, 0]), reference.to_ne_bytes().to_vec()].concat()
            };
        let bytes: Vec<_> = (0..).zip(placed_instances.iter().copied()).flat_map(instance).collect();
        let device_address = self.upload("Instances", &bytes, BUILD_INPUT)?;
        let instances = vk::AccelerationStructureGeometryInstancesDataKHR::builder()
            .data(vk::DeviceOrHostAddressConstKHR { device_address })
            .build();
        let geometry = vk::AccelerationStructureGeometryKHR::builder()
            .geometry_type(vk::GeometryTypeKHR::INSTANCES)
            .geometry(vk::AccelerationStructureGeometryDataKHR { instances });
        self.structure(name, (Level::TOP_LEVEL, flags), geometry.build(), placed_instances.len() as u32)
    }

    fn structure(
        &self,
        name: &str,
        (level, flags): (Level, Flags),
        geometry: vk::AccelerationStructureGeometryKHR,
        primitives: u32,
    ) -> Result<Structure> {
        let unmade = Structure {
            raw: vk::AccelerationStructureKHR::null(),
            level,
            geometry,
            flags,
            primitives,
            scratch: 0,
        };
        let mut sizes = vk::AccelerationStructureBuildSizesInfoKHR::default();
        let on = vk::AccelerationStructureBuildTypeKHR::DEVICE;
        // SAFETY: there is one count for the one geometry.
        unsafe {
            self.device.get_acceleration_structure_build_sizes_khr(
                on,
                &unmade.build_info(),
                &[primitives],
                &mut sizes,
            )
        };
        let usage = Usage::ACCELERATION_STRUCTURE_STORAGE_KHR | Usage::SHADER_DEVICE_ADDRESS;
        let buffer = self.buffer(name, sizes.acceleration_structure_size, usage)?;
        let info = vk::AccelerationStructureCreateInfoKHR::builder()
            .buffer(buffer.raw)
            .size(buffer.size_bytes)
            .type_(level);
        let raw = create!(self, create_acceleration_structure_khr, destroy_acceleration_structure_khr, &info);
        self.set_name(raw, name)?;
        Ok(Structure {
            raw,
            scratch: self.scratch(sizes.build_scratch_size.max(sizes.update_scratch_size))?,
            ..unmade
        })
    }
}

impl Structure {
    fn build_info(&self) -> vk::AccelerationStructureBuildGeometryInfoKHRBuilder<'_> {
        vk::AccelerationStructureBuildGeometryInfoKHR::builder()
            .type_(self.level)
            .flags(self.flags)
            .mode(vk::BuildAccelerationStructureModeKHR::BUILD)
            .dst_acceleration_structure(self.raw)
            .geometries(std::slice::from_ref(&self.geometry))
            .scratch_data(vk::DeviceOrHostAddressKHR { device_address: self.scratch })
    }
}

impl Commands<'_> {
    pub fn build(&mut self, structure: &Structure) {
        self.build_from(&structure.build_info(), structure.primitives);
    }

    pub fn update(&mut self, structure: &Structure) {
        let info = structure.build_info().mode(vk::BuildAccelerationStructureModeKHR::UPDATE);
        self.build_from(&info.src_acceleration_structure(structure.raw), structure.primitives);
    }

    fn build_from(&mut self, info: &vk::AccelerationStructureBuildGeometryInfoKHR, primitive_count: u32) {
        let range = vk::AccelerationStructureBuildRangeInfoKHR { primitive_count, ..Default::default() };
        let build = self.gpu.device.commands().cmd_build_acceleration_structures_khr;
        self.ergs.count(super::counts::Command::BuildAccelerationStructuresKHR);
        // SAFETY: the buffer is recording, and there is one range for the one geometry.
        // Vulkanalia's wrapper would pass slices where Vulkan expects pointers.
        unsafe { build(self.raw, 1, info, &&raw const range) };
    }

    pub fn clone_structure(&mut self, from: &Structure, to: &Structure) {
        let info = vk::CopyAccelerationStructureInfoKHR::builder()
            .src(from.raw)
            .dst(to.raw)
            .mode(vk::CopyAccelerationStructureModeKHR::CLONE);
        erg!(self, CopyAccelerationStructureKHR, cmd_copy_acceleration_structure_khr(&info));
    }
}
