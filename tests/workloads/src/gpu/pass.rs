//! Creates and begins `VkRenderPass` objects with the Vulkan 1.0 calls.

use anyhow::{Context, Result};
use vulkanalia::prelude::v1_3::*;

use super::commands::{ANY_ACCESS, ANY_STAGE};
use super::{Commands, Gpu, Image, Target};

#[derive(Clone, Copy)]
pub struct Attachment {
    pub(super) image: Image,
    pub(super) load: vk::AttachmentLoadOp,
    pub(super) store: vk::AttachmentStoreOp,
    pub(super) before: vk::ImageLayout,
    pub(super) after: vk::ImageLayout,
}

impl Attachment {
    /// Describes an attachment that is cleared at the start, and thrown away at the end unless `stored` follows.
    pub fn cleared(image: Image) -> Self {
        Self {
            image,
            load: vk::AttachmentLoadOp::CLEAR,
            store: vk::AttachmentStoreOp::DONT_CARE,
            before: vk::ImageLayout::UNDEFINED,
            after: image.attachment_layout(),
        }
    }

    pub fn loaded(image: Image, before: vk::ImageLayout) -> Self {
        Self { load: vk::AttachmentLoadOp::LOAD, before, ..Self::cleared(image) }
    }

    pub fn overwritten(image: Image) -> Self {
        Self { load: vk::AttachmentLoadOp::DONT_CARE, ..Self::cleared(image) }
    }

    pub fn stored(self, after: vk::ImageLayout) -> Self {
        Self { store: vk::AttachmentStoreOp::STORE, after, ..self }
    }

    /// Stores the attachment in the layout that a program leaves its output in.
    pub fn output(self) -> Self {
        self.stored(vk::ImageLayout::TRANSFER_SRC_OPTIMAL)
    }
}

/// A subpass, given by indices into its pass's attachments.
#[derive(Clone, Copy, Default)]
pub struct Subpass {
    pub colors: &'static [u32],
    pub depth: Option<u32>,
    pub resolves: &'static [u32],
    pub inputs: &'static [u32],
}

impl Subpass {
    pub const COLOR: Self = Self { colors: &[0], depth: None, resolves: &[], inputs: &[] };
    pub const COLOR_AND_DEPTH: Self = Self { depth: Some(1), ..Self::COLOR };
}

/// A render pass with its framebuffer.
pub struct Pass {
    pub raw: vk::RenderPass,
    pub(super) framebuffer: vk::Framebuffer,
    pub(super) images: Vec<Image>,
    pub(super) subpasses: Vec<Subpass>,
}

impl Pass {
    pub fn target(&self, subpass: u32) -> Target {
        let colors = self.subpasses[subpass as usize].colors;
        Target {
            pass: Some((self.raw, subpass)),
            colors: colors.iter().map(|&index| self.images[index as usize].format).collect(),
            depth: vk::Format::UNDEFINED,
            samples: self.images[0].samples,
        }
    }

    pub(super) fn clear_values(&self) -> Vec<vk::ClearValue> {
        self.images.iter().map(|image| image.clear_value()).collect()
    }

    pub(super) fn begin_info<'a>(
        &self,
        clear_values: &'a [vk::ClearValue],
    ) -> vk::RenderPassBeginInfoBuilder<'a> {
        vk::RenderPassBeginInfo::builder()
            .render_pass(self.raw)
            .framebuffer(self.framebuffer)
            .render_area(self.images[0].area())
            .clear_values(clear_values)
    }
}

impl Gpu {
    /// Layered attachments make this a multiview pass, with a view for each layer.
    pub fn pass(&self, name: &str, attachments: &[Attachment], subpasses: &[Subpass]) -> Result<Pass> {
        let images: Vec<_> = attachments.iter().map(|attachment| attachment.image).collect();
        let descriptions: Vec<_> = attachments.iter().map(describe).collect();
        let references: Vec<_> = subpasses.iter().map(|subpass| References::new(subpass, &images)).collect();
        let subpass_descriptions: Vec<_> = references.iter().map(References::describe).collect();
        let dependencies = dependencies(subpasses.len() as u32);
        let view_masks = vec![(1 << images[0].layers) - 1; subpasses.len()];
        let mut multiview = vk::RenderPassMultiviewCreateInfo::builder().view_masks(&view_masks);
        let mut info = vk::RenderPassCreateInfo::builder()
            .attachments(&descriptions)
            .subpasses(&subpass_descriptions)
            .dependencies(&dependencies);
        if images[0].layers > 1 {
            info = info.push_next(&mut multiview);
        }
        let raw = create!(self, create_render_pass, destroy_render_pass, &info);
        self.set_name(raw, name)?;

        let views: Vec<_> = images.iter().map(|image| image.view).collect();
        let info = framebuffer_info(raw, images[0].size).attachments(&views);
        let framebuffer = create!(self, create_framebuffer, destroy_framebuffer, &info);
        Ok(Pass { raw, framebuffer, images, subpasses: subpasses.to_vec() })
    }
}

pub(super) fn framebuffer_info<'a>(pass: vk::RenderPass, size: u32) -> vk::FramebufferCreateInfoBuilder<'a> {
    vk::FramebufferCreateInfo::builder().render_pass(pass).width(size).height(size).layers(1)
}

fn describe(attachment: &Attachment) -> vk::AttachmentDescription {
    let has_stencil = attachment.image.format == super::DEPTH_STENCIL;
    vk::AttachmentDescription::builder()
        .format(attachment.image.format)
        .samples(attachment.image.samples)
        .load_op(attachment.load)
        .store_op(attachment.store)
        .stencil_load_op(if has_stencil { attachment.load } else { vk::AttachmentLoadOp::DONT_CARE })
        .stencil_store_op(if has_stencil { attachment.store } else { vk::AttachmentStoreOp::DONT_CARE })
        .initial_layout(attachment.before)
        .final_layout(attachment.after)
        .build()
}

/// Chains the subpasses to each other and to the outside, so that a pass needs no barriers around it.
pub(super) fn dependencies(subpass_count: u32) -> Vec<vk::SubpassDependency> {
    let chain: Vec<_> =
        [vk::SUBPASS_EXTERNAL].into_iter().chain(0..subpass_count).chain([vk::SUBPASS_EXTERNAL]).collect();
    let stages = |subpass| {
        if subpass == vk::SUBPASS_EXTERNAL { ANY_STAGE } else { vk::PipelineStageFlags::ALL_GRAPHICS }
    };
    let link = |pair: &[u32]| vk::SubpassDependency {
        src_subpass: pair[0],
        dst_subpass: pair[1],
        src_stage_mask: stages(pair[0]),
        dst_stage_mask: stages(pair[1]),
        src_access_mask: ANY_ACCESS,
        dst_access_mask: ANY_ACCESS,
        dependency_flags: vk::DependencyFlags::empty(),
    };
    chain.windows(2).map(link).collect()
}

/// The arrays that a subpass description points into.
struct References {
    colors: Vec<vk::AttachmentReference>,
    depth: Option<vk::AttachmentReference>,
    resolves: Vec<vk::AttachmentReference>,
    inputs: Vec<vk::AttachmentReference>,
}

impl References {
    fn new(subpass: &Subpass, images: &[Image]) -> Self {
        let written = |&attachment: &u32| vk::AttachmentReference {
            attachment,
            layout: images[attachment as usize].attachment_layout(),
        };
        let read = |&attachment: &u32| vk::AttachmentReference {
            attachment,
            layout: vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL,
        };
        Self {
            colors: subpass.colors.iter().map(written).collect(),
            depth: subpass.depth.as_ref().map(written),
            resolves: subpass.resolves.iter().map(written).collect(),
            inputs: subpass.inputs.iter().map(read).collect(),
        }
    }

    fn describe(&self) -> vk::SubpassDescriptionBuilder<'_> {
        let mut description =
            vk::SubpassDescription::builder().color_attachments(&self.colors).input_attachments(&self.inputs);
        if let Some(depth) = &self.depth {
            description = description.depth_stencil_attachment(depth);
        }
        if !self.resolves.is_empty() {
            description = description.resolve_attachments(&self.resolves);
        }
        description
    }
}

impl Commands<'_> {
    pub fn pass(&mut self, pass: &Pass, record: impl FnOnce(&mut Self)) {
        self.cover(pass.images[0]);
        self.pass_with(pass, vk::SubpassContents::INLINE, record);
    }

    pub fn pass_with(&mut self, pass: &Pass, contents: vk::SubpassContents, record: impl FnOnce(&mut Self)) {
        let clear_values = pass.clear_values();
        record!(self, cmd_begin_render_pass(&pass.begin_info(&clear_values), contents));
        record(self);
        record!(self, cmd_end_render_pass());
    }

    pub fn next_subpass(&mut self) {
        record!(self, cmd_next_subpass(vk::SubpassContents::INLINE));
    }
}
