//! Builds pipelines in four parts, through `VK_EXT_graphics_pipeline_library`.

use std::ptr::{from_ref, null};

use anyhow::Result;
use vulkanalia::prelude::v1_3::*;
use vulkanalia::vk::{GraphicsPipelineLibraryFlagsEXT as LibraryPart, PipelineCreateFlags as Flags};

use super::pipeline::{main_of, module_info};
use super::{Gpu, GraphicsDescription, Pipeline, Target, spirv};

impl Gpu {
    /// Creates one part of the pipeline that `graphics` describes. Its module, if any, is destroyed at once.
    /// The library is not, because Vulkan wants it to live as long as the pipelines that link it.
    pub fn library(
        &self,
        name: &str,
        part: LibraryPart,
        target: &Target,
        graphics: GraphicsDescription,
    ) -> Result<Pipeline> {
        let file = match part {
            LibraryPart::PRE_RASTERIZATION_SHADERS => Some(graphics.vertex),
            LibraryPart::FRAGMENT_SHADER => graphics.fragment,
            _ => None,
        };
        let mut stages = Vec::new();
        if let Some(file) = file {
            // SAFETY: the create info borrows the code.
            let module = unsafe { self.device.create_shader_module(&module_info(&spirv(file)?), None) }?;
            self.set_name(module, file)?;
            stages.push(main_of(file)?.module(module));
        }
        let mut library = vk::GraphicsPipelineLibraryCreateInfoEXT { flags: part, ..Default::default() };
        let created = self.create_graphics(name, target, graphics, &stages, |info| {
            keep_only(part, info);
            library.next = info.next;
            info.next = from_ref(&library).cast();
            info.flags |= Flags::LIBRARY_KHR | Flags::RETAIN_LINK_TIME_OPTIMIZATION_INFO_EXT;
        });
        for stage in stages {
            // SAFETY: a module is not used after the call that it was passed to.
            unsafe { self.device.destroy_shader_module(stage.module, None) };
        }
        created
    }

    pub fn link(&self, name: &str, libraries: [Pipeline; 4], optimise: bool) -> Result<Pipeline> {
        let raw = libraries.map(|library| library.raw);
        let mut libraries = vk::PipelineLibraryCreateInfoKHR::builder().libraries(&raw);
        let info = vk::GraphicsPipelineCreateInfo::builder()
            .flags(if optimise { Flags::LINK_TIME_OPTIMIZATION_EXT } else { Flags::empty() })
            .layout(self.push_only_layout)
            .push_next(&mut libraries);
        // SAFETY: the create info borrows all that it points to, and its handles belong to this device.
        let created =
            unsafe { self.device.create_graphics_pipelines(vk::PipelineCache::null(), &[info], None) };
        self.adopt(name, created, vk::PipelineBindPoint::GRAPHICS)
    }
}

/// Leaves null where Vulkan ignores a pointer, so that a layer that follows it is found out.
fn keep_only(part: LibraryPart, info: &mut vk::GraphicsPipelineCreateInfo) {
    if part != LibraryPart::VERTEX_INPUT_INTERFACE {
        info.vertex_input_state = null();
        info.input_assembly_state = null();
    }
    if part != LibraryPart::PRE_RASTERIZATION_SHADERS {
        info.viewport_state = null();
        info.rasterization_state = null();
        info.dynamic_state = null();
    }
    if part != LibraryPart::FRAGMENT_SHADER {
        info.depth_stencil_state = null();
    }
    if part != LibraryPart::FRAGMENT_OUTPUT_INTERFACE {
        // `next` holds the attachments' formats.
        info.color_blend_state = null();
        info.next = null();
    }
    if !part.intersects(LibraryPart::FRAGMENT_SHADER | LibraryPart::FRAGMENT_OUTPUT_INTERFACE) {
        info.multisample_state = null();
    }
    if info.stage_count == 0 {
        info.stages = null();
        info.layout = vk::PipelineLayout::null();
    }
}
