//! Descriptor sets, and the pipeline layouts that go with them.

use anyhow::{Context, Result};
use vulkanalia::prelude::v1_3::*;

use super::{Buffer, Gpu, Image, Structure};

const STORAGE_IMAGE: u32 = 2;
const FIRST_TEXTURE: u32 = 4;
pub(super) const PUSH_RANGES: &[vk::PushConstantRange] =
    &[vk::PushConstantRange { stage_flags: vk::ShaderStageFlags::ALL, offset: 0, size: 64 }];

/// One descriptor. Each kind has a fixed binding number, which the shaders rely on.
#[derive(Clone, Copy)]
pub enum Binding {
    /// Binding 0.
    Uniforms(Buffer),
    /// Binding 1.
    StorageBuffer(Buffer),
    /// Binding 2, in `GENERAL`.
    StorageImage(Image),
    /// Binding 3, in `SHADER_READ_ONLY_OPTIMAL`.
    Input(Image),
    /// Binding 3. The whole set is then for the ray-generation shader.
    Scene(Structure),
    /// Bindings 4 and up in the order given, in `SHADER_READ_ONLY_OPTIMAL`.
    Texture(Image),
}

/// A descriptor set. A pipeline built for one also accepts any other with the same kinds of bindings.
#[derive(Clone, Copy)]
pub struct DescriptorSet {
    pub(super) raw: vk::DescriptorSet,
    pub(super) set_layout: vk::DescriptorSetLayout,
    pub(super) layout: vk::PipelineLayout,
}

impl Gpu {
    /// Each set has a layout of its own, because lavapipe 22.3 crashes on a binding that was never written.
    pub fn descriptor_set(&self, bindings: &[Binding]) -> Result<DescriptorSet> {
        let slots = slots(bindings);
        let info = vk::DescriptorSetLayoutCreateInfo::builder().bindings(&slots);
        let layouts = [create!(self, create_descriptor_set_layout, destroy_descriptor_set_layout, &info)];
        let sizes: Vec<_> = slots
            .iter()
            .map(|slot| vk::DescriptorPoolSize { type_: slot.descriptor_type, descriptor_count: 1 })
            .collect();
        let info = vk::DescriptorPoolCreateInfo::builder().max_sets(1).pool_sizes(&sizes);
        let pool = create!(self, create_descriptor_pool, destroy_descriptor_pool, &info);
        let info = vk::DescriptorSetAllocateInfo::builder().descriptor_pool(pool).set_layouts(&layouts);
        // SAFETY: the pool was sized for this layout. The set is freed with the pool.
        let raw = unsafe { self.device.allocate_descriptor_sets(&info) }?[0];
        for (slot, &binding) in slots.iter().zip(bindings) {
            self.write(raw, slot, binding)?;
        }
        Ok(DescriptorSet { raw, set_layout: layouts[0], layout: self.pipeline_layout(&layouts)? })
    }

    /// Stands for a set with one `StorageImage`, to build pipelines before there is an image. It cannot be bound.
    pub fn storage_image_layout(&self) -> Result<DescriptorSet> {
        let slots = [vk::DescriptorSetLayoutBinding::builder()
            .binding(STORAGE_IMAGE)
            .descriptor_type(vk::DescriptorType::STORAGE_IMAGE)
            .descriptor_count(1)
            .stage_flags(vk::ShaderStageFlags::COMPUTE)];
        let info = vk::DescriptorSetLayoutCreateInfo::builder().bindings(&slots);
        let layouts = [create!(self, create_descriptor_set_layout, destroy_descriptor_set_layout, &info)];
        Ok(DescriptorSet {
            raw: vk::DescriptorSet::null(),
            set_layout: layouts[0],
            layout: self.pipeline_layout(&layouts)?,
        })
    }

    /// All layouts have the same push constants, so a push through any of them serves every pipeline.
    pub(super) fn pipeline_layout(&self, sets: &[vk::DescriptorSetLayout]) -> Result<vk::PipelineLayout> {
        let info =
            vk::PipelineLayoutCreateInfo::builder().set_layouts(sets).push_constant_ranges(PUSH_RANGES);
        Ok(create!(self, create_pipeline_layout, destroy_pipeline_layout, &info))
    }

    fn write(
        &self,
        set: vk::DescriptorSet,
        slot: &vk::DescriptorSetLayoutBinding,
        binding: Binding,
    ) -> Result<()> {
        let mut buffer_info = [vk::DescriptorBufferInfo::default()];
        let mut image_info =
            [vk::DescriptorImageInfo::builder().image_layout(vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL)];
        let mut scene = vk::WriteDescriptorSetAccelerationStructureKHR::builder();
        let write = vk::WriteDescriptorSet::builder()
            .dst_set(set)
            .dst_binding(slot.binding)
            .descriptor_type(slot.descriptor_type);
        let mut write = match binding {
            Binding::Scene(ref structure) => {
                scene = scene.acceleration_structures(std::slice::from_ref(&structure.raw));
                write.push_next(&mut scene)
            }
            Binding::Uniforms(buffer) | Binding::StorageBuffer(buffer) => {
                buffer_info[0].buffer = buffer.raw;
                buffer_info[0].range = buffer.size_bytes;
                write.buffer_info(&buffer_info)
            }
            Binding::StorageImage(image) | Binding::Input(image) | Binding::Texture(image) => {
                image_info[0].image_view = image.view;
                match binding {
                    Binding::StorageImage(_) => image_info[0].image_layout = vk::ImageLayout::GENERAL,
                    Binding::Texture(_) => image_info[0].sampler = self.sampler_for(image)?,
                    _ => {}
                }
                write.image_info(&image_info)
            }
        };
        write.descriptor_count = 1;
        // SAFETY: the set is new, so no command buffer uses it.
        unsafe { self.device.update_descriptor_sets(&[write], &[] as &[vk::CopyDescriptorSet]) };
        Ok(())
    }

    fn sampler_for(&self, image: Image) -> Result<vk::Sampler> {
        // Filtering depth is optional in Vulkan.
        let filter = if image.is_depth() { vk::Filter::NEAREST } else { vk::Filter::LINEAR };
        let info = vk::SamplerCreateInfo::builder()
            .mag_filter(filter)
            .min_filter(filter)
            .address_mode_u(vk::SamplerAddressMode::CLAMP_TO_EDGE)
            .address_mode_v(vk::SamplerAddressMode::CLAMP_TO_EDGE);
        Ok(create!(self, create_sampler, destroy_sampler, &info))
    }
}

fn slots(bindings: &[Binding]) -> Vec<vk::DescriptorSetLayoutBinding> {
    use vk::{DescriptorType as Type, ShaderStageFlags as Stages};
    let is_for_rays = bindings.iter().any(|binding| matches!(binding, Binding::Scene(_)));
    let mut textures = 0;
    let slot = |binding: &Binding| {
        let (number, type_, stages) = match binding {
            Binding::Uniforms(_) => (0, Type::UNIFORM_BUFFER, Stages::VERTEX | Stages::FRAGMENT),
            Binding::StorageBuffer(_) => (1, Type::STORAGE_BUFFER, Stages::COMPUTE),
            Binding::StorageImage(_) => (STORAGE_IMAGE, Type::STORAGE_IMAGE, Stages::COMPUTE),
            Binding::Input(_) => (3, Type::INPUT_ATTACHMENT, Stages::FRAGMENT),
            Binding::Scene(_) => (3, Type::ACCELERATION_STRUCTURE_KHR, Stages::RAYGEN_KHR),
            Binding::Texture(_) => {
                textures += 1;
                (
                    FIRST_TEXTURE + textures - 1,
                    Type::COMBINED_IMAGE_SAMPLER,
                    Stages::FRAGMENT | Stages::COMPUTE,
                )
            }
        };
        vk::DescriptorSetLayoutBinding::builder()
            .binding(number)
            .descriptor_type(type_)
            .descriptor_count(1)
            .stage_flags(if is_for_rays { Stages::RAYGEN_KHR } else { stages })
            .build()
    };
    bindings.iter().map(slot).collect()
}
