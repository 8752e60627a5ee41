//! Deep copies of pipelines' create infos.
//!
//! Vulkan ignores many of their pointers in some states, and programs leave those dangling. So the kernel does the
//! reading: what it cannot read becomes null, and other rubbish is copied and ignored again.

use std::ffi::c_void;
use std::ptr::null_mut;

use vulkanalia_sys::{self as vk, StructureType as Type};

/// No valid array of fixed state is longer.
const MAX_BYTES: usize = 1 << 16;
/// The most that `read_memory` reads at once.
const PAGE_BYTES: usize = 4096;

/// Owns the copies, which may be changed through their pointers.
#[derive(Default)]
pub struct Arena {
    blocks: Vec<Vec<u64>>,
    /// A structure that was left out, because its pointers are not known here.
    pub unknown: Option<Type>,
}

impl Arena {
    /// Copies `count` items, or returns null if they cannot be read. `T` is plain data of Vulkan's, for which any bytes will do.
    fn read<T>(&mut self, from: *const T, count: u32) -> *mut T {
        let size = size_of::<T>() * count as usize;
        if from.is_null() || size == 0 || size > MAX_BYTES {
            return null_mut();
        }
        let mut bytes = vec![0; size.next_multiple_of(8)];
        for (number, page) in bytes[..size].chunks_mut(PAGE_BYTES).enumerate() {
            let address = (from as usize).wrapping_add(PAGE_BYTES * number);
            if ergscope_platform::read_memory(address, page).ok() != Some(page.len()) {
                return null_mut();
            }
        }
        self.blocks.push(bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect());
        self.blocks.last_mut().map_or(null_mut(), |block| block.as_mut_ptr().cast())
    }

    fn array<T>(&mut self, items: &mut *const T, count: u32) {
        *items = self.read(*items, count);
    }

    /// Copies a structure. `inner` then copies what the structure points to, apart from its chain.
    fn whole<T>(
        &mut self,
        from: *const c_void,
        inner: impl FnOnce(&mut Self, &mut T),
    ) -> *mut vk::BaseOutStructure {
        let copy = self.read(from.cast::<T>(), 1);
        // SAFETY: the copy is null or has just been made.
        if let Some(copy) = unsafe { copy.as_mut() } {
            inner(self, copy);
        }
        copy.cast()
    }

    /// Copies one structure of a chain. Returns null for a structure that is left out.
    fn structure(&mut self, s_type: Type, from: *const c_void) -> *mut vk::BaseOutStructure {
        macro_rules! copy {
            ($($s_type:ident: $type:ident $({ $($array:ident[$count:expr]),+ } of $info:ident)?,)+) => {
                match s_type {
                    $(Type::$s_type => self.whole::<vk::$type>(from, |_arena, _copy| {
                        $(let $info = *_copy; $(_arena.array(&mut _copy.$array, $count);)+)?
                    }),)+
                    // These tell the program something, or stand for the code.
                    Type::PIPELINE_CREATION_FEEDBACK_CREATE_INFO
                    | Type::PIPELINE_BINARY_INFO_KHR
                    | Type::SHADER_MODULE_CREATE_INFO
                    | Type::PIPELINE_SHADER_STAGE_MODULE_IDENTIFIER_CREATE_INFO_EXT
                    | Type::DEBUG_UTILS_OBJECT_NAME_INFO_EXT => null_mut(),
                    _ => {
                        self.unknown = Some(s_type);
                        null_mut()
                    }
                }
            };
        }
        copy! {
            PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO: PipelineVertexInputStateCreateInfo {
                vertex_binding_descriptions[info.vertex_binding_description_count],
                vertex_attribute_descriptions[info.vertex_attribute_description_count]
            } of info,
            PIPELINE_VERTEX_INPUT_DIVISOR_STATE_CREATE_INFO: PipelineVertexInputDivisorStateCreateInfo {
                vertex_binding_divisors[info.vertex_binding_divisor_count]
            } of info,
            PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO: PipelineInputAssemblyStateCreateInfo,
            PIPELINE_TESSELLATION_STATE_CREATE_INFO: PipelineTessellationStateCreateInfo,
            PIPELINE_TESSELLATION_DOMAIN_ORIGIN_STATE_CREATE_INFO: PipelineTessellationDomainOriginStateCreateInfo,
            PIPELINE_VIEWPORT_STATE_CREATE_INFO: PipelineViewportStateCreateInfo {
                viewports[info.viewport_count], scissors[info.scissor_count]
            } of info,
            PIPELINE_VIEWPORT_DEPTH_CLIP_CONTROL_CREATE_INFO_EXT: PipelineViewportDepthClipControlCreateInfoEXT,
            PIPELINE_RASTERIZATION_STATE_CREATE_INFO: PipelineRasterizationStateCreateInfo,
            PIPELINE_RASTERIZATION_CONSERVATIVE_STATE_CREATE_INFO_EXT: PipelineRasterizationConservativeStateCreateInfoEXT,
            PIPELINE_RASTERIZATION_DEPTH_CLIP_STATE_CREATE_INFO_EXT: PipelineRasterizationDepthClipStateCreateInfoEXT,
            PIPELINE_RASTERIZATION_LINE_STATE_CREATE_INFO: PipelineRasterizationLineStateCreateInfo,
            PIPELINE_RASTERIZATION_PROVOKING_VERTEX_STATE_CREATE_INFO_EXT:
                PipelineRasterizationProvokingVertexStateCreateInfoEXT,
            PIPELINE_RASTERIZATION_STATE_RASTERIZATION_ORDER_AMD: PipelineRasterizationStateRasterizationOrderAMD,
            PIPELINE_RASTERIZATION_STATE_STREAM_CREATE_INFO_EXT: PipelineRasterizationStateStreamCreateInfoEXT,
            DEPTH_BIAS_REPRESENTATION_INFO_EXT: DepthBiasRepresentationInfoEXT,
            PIPELINE_MULTISAMPLE_STATE_CREATE_INFO: PipelineMultisampleStateCreateInfo {
                sample_mask[info.rasterization_samples.bits().div_ceil(32).max(1)]
            } of info,
            PIPELINE_DEPTH_STENCIL_STATE_CREATE_INFO: PipelineDepthStencilStateCreateInfo,
            PIPELINE_COLOR_BLEND_STATE_CREATE_INFO: PipelineColorBlendStateCreateInfo { attachments[info.attachment_count] } of info,
            PIPELINE_COLOR_BLEND_ADVANCED_STATE_CREATE_INFO_EXT: PipelineColorBlendAdvancedStateCreateInfoEXT,
            PIPELINE_COLOR_WRITE_CREATE_INFO_EXT: PipelineColorWriteCreateInfoEXT {
                color_write_enables[info.attachment_count]
            } of info,
            PIPELINE_DYNAMIC_STATE_CREATE_INFO: PipelineDynamicStateCreateInfo { dynamic_states[info.dynamic_state_count] } of info,
            PIPELINE_RENDERING_CREATE_INFO: PipelineRenderingCreateInfo {
                color_attachment_formats[info.color_attachment_count]
            } of info,
            RENDERING_ATTACHMENT_LOCATION_INFO: RenderingAttachmentLocationInfo {
                color_attachment_locations[info.color_attachment_count]
            } of info,
            RENDERING_INPUT_ATTACHMENT_INDEX_INFO: RenderingInputAttachmentIndexInfo {
                color_attachment_input_indices[info.color_attachment_count],
                depth_input_attachment_index[1],
                stencil_input_attachment_index[1]
            } of info,
            GRAPHICS_PIPELINE_LIBRARY_CREATE_INFO_EXT: GraphicsPipelineLibraryCreateInfoEXT,
            PIPELINE_LIBRARY_CREATE_INFO_KHR: PipelineLibraryCreateInfoKHR { libraries[info.library_count] } of info,
            PIPELINE_CREATE_FLAGS_2_CREATE_INFO: PipelineCreateFlags2CreateInfo,
            PIPELINE_ROBUSTNESS_CREATE_INFO: PipelineRobustnessCreateInfo,
            PIPELINE_FRAGMENT_SHADING_RATE_STATE_CREATE_INFO_KHR: PipelineFragmentShadingRateStateCreateInfoKHR,
            PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO: PipelineShaderStageRequiredSubgroupSizeCreateInfo,
        }
    }

    fn header(&mut self, of: *const c_void) -> Option<vk::BaseInStructure> {
        // SAFETY: the copy is null or has just been made.
        let header = unsafe { self.read(of.cast::<vk::BaseInStructure>(), 1).as_ref() }.copied()?;
        self.blocks.pop();
        Some(header)
    }

    fn chain(&mut self, next: &mut *const c_void) {
        /// Rubbish may form a ring, so a chain is followed only this far.
        const MAX_LENGTH: usize = 64;
        let mut from = std::mem::take(next);
        let mut link = std::ptr::from_mut(next);
        for _ in 0..MAX_LENGTH {
            let Some(header) = self.header(from) else { return };
            // SAFETY: a copy is null or has just been made, and `link` is `next` or lies in the copy before.
            unsafe {
                if let Some(copy) = self.structure(header.s_type, from).as_mut() {
                    copy.next = null_mut();
                    *link = std::ptr::from_mut(copy).cast();
                    link = (&raw mut copy.next).cast();
                }
            }
            from = header.next.cast();
        }
    }

    /// Copies one of a pipeline's states, with its chain. A pointer to anything but an `s_type` becomes null.
    fn state<T>(&mut self, state: &mut *const T, s_type: Type) {
        let is_real = self.header(state.cast()).is_some_and(|header| header.s_type == s_type);
        let mut copy = if is_real { state.cast() } else { std::ptr::null() };
        self.chain(&mut copy);
        *state = copy.cast();
    }

    /// Copies a graphics pipeline's create info, without its stages.
    pub fn graphics(&mut self, mut info: vk::GraphicsPipelineCreateInfo) -> vk::GraphicsPipelineCreateInfo {
        info.stages = std::ptr::null();
        info.stage_count = 0;
        self.chain(&mut info.next);
        self.state(&mut info.vertex_input_state, Type::PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO);
        self.state(&mut info.input_assembly_state, Type::PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO);
        self.state(&mut info.tessellation_state, Type::PIPELINE_TESSELLATION_STATE_CREATE_INFO);
        self.state(&mut info.viewport_state, Type::PIPELINE_VIEWPORT_STATE_CREATE_INFO);
        self.state(&mut info.rasterization_state, Type::PIPELINE_RASTERIZATION_STATE_CREATE_INFO);
        self.state(&mut info.multisample_state, Type::PIPELINE_MULTISAMPLE_STATE_CREATE_INFO);
        self.state(&mut info.depth_stencil_state, Type::PIPELINE_DEPTH_STENCIL_STATE_CREATE_INFO);
        self.state(&mut info.color_blend_state, Type::PIPELINE_COLOR_BLEND_STATE_CREATE_INFO);
        self.state(&mut info.dynamic_state, Type::PIPELINE_DYNAMIC_STATE_CREATE_INFO);
        info
    }

    /// Copies a stage, without its name and its module.
    pub fn stage(
        &mut self,
        mut info: vk::PipelineShaderStageCreateInfo,
    ) -> vk::PipelineShaderStageCreateInfo {
        info.name = std::ptr::null();
        info.module = vk::ShaderModule::default();
        self.chain(&mut info.next);
        let constants =
            self.whole::<vk::SpecializationInfo>(info.specialization_info.cast(), |arena, constants| {
                arena.array(&mut constants.map_entries, constants.map_entry_count);
                constants.data = arena.read(constants.data.cast::<u8>(), constants.data_size as u32).cast();
                if constants.data.is_null() && constants.data_size > 0 {
                    arena.unknown = Some(Type::PIPELINE_SHADER_STAGE_CREATE_INFO);
                }
            });
        info.specialization_info = constants.cast();
        info
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_copy_outlives_its_original_and_survives_dangling_pointers() {
        let mut arena = Arena::default();
        let mut states = vec![vk::DynamicState::SCISSOR; 2000];
        let dynamic = vk::PipelineDynamicStateCreateInfo {
            dynamic_state_count: 2000,
            dynamic_states: states.as_ptr(),
            ..Default::default()
        };
        let feedback = vk::PipelineCreationFeedbackCreateInfo::default();
        let copy = arena.graphics(vk::GraphicsPipelineCreateInfo {
            next: (&raw const feedback).cast(),
            dynamic_state: &dynamic,
            tessellation_state: 64 as *const _,
            viewport_state: (&raw const dynamic).cast(),
            ..Default::default()
        });
        states.fill(vk::DynamicState::VIEWPORT);
        // SAFETY: the arena holds both.
        assert_eq!(unsafe { *(*copy.dynamic_state).dynamic_states.add(1999) }, vk::DynamicState::SCISSOR);
        assert!(copy.next.is_null() && copy.tessellation_state.is_null() && copy.viewport_state.is_null());
        assert_eq!(arena.unknown, None);
        let foreign = vk::ApplicationInfo::default();
        arena.graphics(vk::GraphicsPipelineCreateInfo {
            next: (&raw const foreign).cast(),
            ..Default::default()
        });
        assert_eq!(arena.unknown, Some(Type::APPLICATION_INFO));
    }
}
