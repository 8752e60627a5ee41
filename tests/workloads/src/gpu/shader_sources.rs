//! Pipelines whose code does not come from the shared modules.

use std::ffi::CStr;

use anyhow::Result;
use vulkanalia::prelude::v1_3::*;

use super::pipeline::{main_of, module_info};
use super::{DescriptorSet, Gpu, GraphicsDescription, Pipeline, Target, spirv};

impl Gpu {
    /// The code is chained on each stage, and there are no modules. Only the fragment shader gets a name.
    pub fn chained_graphics(
        &self,
        name: &str,
        target: &Target,
        graphics: GraphicsDescription,
        fragment_name: &CStr,
    ) -> Result<Pipeline> {
        let files = [graphics.vertex, graphics.fragment.unwrap_or_default()];
        let code = [spirv(files[0])?, spirv(files[1])?];
        let mut vertex = module_info(&code[0]);
        let mut fragment = module_info(&code[1]);
        let mut named = vk::DebugUtilsObjectNameInfoEXT::builder()
            .object_type(vk::ObjectType::SHADER_MODULE)
            .object_name(fragment_name.to_bytes_with_nul());
        let stages = [
            main_of(files[0])?.push_next(&mut vertex),
            main_of(files[1])?.push_next(&mut fragment).push_next(&mut named),
        ];
        self.create_graphics(name, target, graphics, &stages, |_| ())
    }

    pub fn chained_compute(&self, name: &str, file: &str, set: DescriptorSet) -> Result<Pipeline> {
        let code = spirv(file)?;
        let mut module = module_info(&code);
        self.create_compute(
            name,
            main_of(file)?.push_next(&mut module),
            set,
            vk::PipelineCreateFlags::empty(),
        )
    }

    /// The modules and entry points of the vertex and fragment shaders replace the files in `graphics`.
    pub fn pipeline_of_entries(
        &self,
        name: &str,
        target: &Target,
        graphics: GraphicsDescription,
        [vertex, fragment]: [(vk::ShaderModule, &CStr); 2],
    ) -> Result<Pipeline> {
        let stages = [(vk::ShaderStageFlags::VERTEX, vertex), (vk::ShaderStageFlags::FRAGMENT, fragment)];
        let stages = stages.map(|(stage, (module, entry))| {
            vk::PipelineShaderStageCreateInfo::builder()
                .stage(stage)
                .module(module)
                .name(entry.to_bytes_with_nul())
        });
        self.create_graphics(name, target, graphics, &stages, |_| ())
    }
}
