//! Shaders without pipelines, through `VK_EXT_shader_object`.

use anyhow::{Context, Result, ensure};
use vulkanalia::prelude::v1_3::*;
use vulkanalia::vk::{ExtShaderObjectExtensionDeviceCommands, ShaderStageFlags as Stages};

use super::descriptors::PUSH_RANGES;
use super::pipeline::stage_of;
use super::{Commands, DescriptorSet, Gpu, Image, spirv};

#[derive(Clone, Copy)]
pub struct Shader {
    raw: vk::ShaderEXT,
    stage: Stages,
}

impl Gpu {
    /// Takes a name and a file for each shader. If there are several, they are linked.
    pub fn shader_objects<const N: usize>(
        &self,
        shaders: [(&str, &str); N],
        set: Option<DescriptorSet>,
    ) -> Result<[Shader; N]> {
        let code = shaders.iter().map(|(_, file)| spirv(file)).collect::<Result<Vec<_>>>()?;
        let layout = set.map(|set| set.set_layout);
        let mut infos = Vec::new();
        for ((_, file), code) in shaders.iter().zip(&code) {
            let mut info =
                shader_info(stage_of(file)?, vk::ShaderCodeTypeEXT::SPIRV).set_layouts(layout.as_slice());
            info.code = code.as_ptr().cast();
            info.code_size = size_of_val(code.as_slice());
            info.flags.set(vk::ShaderCreateFlagsEXT::LINK_STAGE, N > 1);
            infos.push(info);
        }
        // SAFETY: the code and the layout outlive the call.
        let (raw, _) = unsafe { self.device.create_shaders_ext(&infos, None) }
            .context("cannot create shader objects")?;
        let created = std::array::from_fn(|index| Shader { raw: raw[index], stage: infos[index].stage });
        for (&shader, (name, _)) in created.iter().zip(shaders) {
            self.adopt_shader(name, shader)?;
        }
        Ok(created)
    }

    /// Copies an unlinked shader without descriptors through its binary, unless the driver refuses that.
    pub fn shader_from_binary(&self, name: &str, original: Shader) -> Result<Option<Shader>> {
        let get = self.device.commands().get_shader_binary_data_ext;
        let device = self.device.handle();
        let mut size = 0;
        // SAFETY: the extension is enabled, and a null pointer asks for the size.
        let _ = unsafe { get(device, original.raw, &mut size, std::ptr::null_mut()) };
        // A binary must be aligned to 16 bytes.
        let mut binary = vec![0_u128; size.div_ceil(16)];
        // SAFETY: there is room for `size` bytes.
        let result = unsafe { get(device, original.raw, &mut size, binary.as_mut_ptr().cast()) };
        ensure!(result == vk::Result::SUCCESS, "cannot get a shader's binary: {result:?}");
        let mut info = shader_info(original.stage, vk::ShaderCodeTypeEXT::BINARY);
        info.code = binary.as_ptr().cast();
        info.code_size = size;
        // SAFETY: the binary outlives the call, and came from a shader with the same description.
        let (raw, code) = unsafe { self.device.create_shaders_ext(&[info], None) }?;
        let copy = (code == vk::SuccessCode::SUCCESS).then(|| Shader { raw: raw[0], ..original });
        copy.map(|copy| self.adopt_shader(name, copy).map(|()| copy)).transpose()
    }

    fn adopt_shader(&self, name: &str, shader: Shader) -> Result<()> {
        // SAFETY: this runs once, when the device is idle.
        self.on_drop(move |device| unsafe { device.destroy_shader_ext(shader.raw, None) });
        self.set_name(shader.raw, name)
    }
}

fn shader_info<'a>(stage: Stages, code_type: vk::ShaderCodeTypeEXT) -> vk::ShaderCreateInfoEXTBuilder<'a> {
    vk::ShaderCreateInfoEXT::builder()
        .stage(stage)
        .next_stage(if stage == Stages::VERTEX { Stages::FRAGMENT } else { Stages::empty() })
        .code_type(code_type)
        .name(b"main\0")
        .push_constant_ranges(PUSH_RANGES)
}

impl Commands<'_> {
    pub fn bind_shaders(&mut self, shaders: &[Shader]) {
        let (stages, raw): (Vec<_>, Vec<_>) = shaders.iter().map(|shader| (shader.stage, shader.raw)).unzip();
        record!(self, cmd_bind_shaders_ext(&stages, &raw));
    }

    pub fn bind_compute_shader(&mut self, shader: Shader, set: DescriptorSet) {
        self.bind_shaders(&[shader]);
        record!(
            self,
            cmd_bind_descriptor_sets(vk::PipelineBindPoint::COMPUTE, set.layout, 0, &[set.raw], &[])
        );
    }

    /// Sets all that a pipeline would, for blended triangles over the whole image.
    pub fn set_all_state(&mut self, image: Image) {
        let bindings: [vk::VertexInputBindingDescription2EXT; 0] = [];
        let attributes: [vk::VertexInputAttributeDescription2EXT; 0] = [];
        let equation = vk::ColorBlendEquationEXT::builder()
            .src_color_blend_factor(vk::BlendFactor::SRC_ALPHA)
            .dst_color_blend_factor(vk::BlendFactor::ONE_MINUS_SRC_ALPHA)
            .src_alpha_blend_factor(vk::BlendFactor::ONE)
            .dst_alpha_blend_factor(vk::BlendFactor::ONE_MINUS_SRC_ALPHA);
        record!(self, cmd_set_vertex_input_ext(&bindings, &attributes));
        record!(self, cmd_set_primitive_topology(vk::PrimitiveTopology::TRIANGLE_LIST));
        record!(self, cmd_set_primitive_restart_enable(false));
        record!(self, cmd_set_viewport_with_count(&[image.viewport()]));
        record!(self, cmd_set_scissor_with_count(&[image.area()]));
        record!(self, cmd_set_rasterizer_discard_enable(false));
        record!(self, cmd_set_polygon_mode_ext(vk::PolygonMode::FILL));
        record!(self, cmd_set_cull_mode(vk::CullModeFlags::NONE));
        record!(self, cmd_set_front_face(vk::FrontFace::COUNTER_CLOCKWISE));
        record!(self, cmd_set_rasterization_samples_ext(image.samples));
        record!(self, cmd_set_sample_mask_ext(image.samples, Some(&u32::MAX)));
        record!(self, cmd_set_alpha_to_coverage_enable_ext(false));
        record!(self, cmd_set_depth_test_enable(false));
        record!(self, cmd_set_depth_write_enable(false));
        record!(self, cmd_set_depth_bias_enable(false));
        record!(self, cmd_set_depth_bounds_test_enable(false));
        record!(self, cmd_set_stencil_test_enable(false));
        record!(self, cmd_set_color_blend_enable_ext(0, &[vk::TRUE]));
        record!(self, cmd_set_color_blend_equation_ext(0, &[equation]));
        record!(self, cmd_set_color_write_mask_ext(0, &[vk::ColorComponentFlags::all()]));
    }
}
