//! Creates and begins a multisampled pass with the Vulkan 1.2 calls and an imageless framebuffer.

use anyhow::{Context, Result};
use vulkanalia::prelude::v1_3::*;

use super::pass::{dependencies, framebuffer_info};
use super::{Attachment, Commands, Gpu, Image, Pass, Subpass};

impl Gpu {
    /// The attachments are colour, depth and resolve, in that order.
    pub fn resolving_pass2(&self, name: &str, attachments: [Attachment; 3]) -> Result<Pass> {
        let images = attachments.map(|attachment| attachment.image);
        let descriptions = attachments.map(|attachment| {
            vk::AttachmentDescription2::builder()
                .format(attachment.image.format)
                .samples(attachment.image.samples)
                .load_op(attachment.load)
                .store_op(attachment.store)
                .stencil_load_op(vk::AttachmentLoadOp::DONT_CARE)
                .stencil_store_op(vk::AttachmentStoreOp::DONT_CARE)
                .initial_layout(attachment.before)
                .final_layout(attachment.after)
        });
        let [color, depth, resolve] = [0, 1, 2].map(|index| {
            [vk::AttachmentReference2::builder()
                .attachment(index)
                .layout(images[index as usize].attachment_layout())]
        });
        let subpasses = [vk::SubpassDescription2::builder()
            .color_attachments(&color)
            .depth_stencil_attachment(&depth[0])
            .resolve_attachments(&resolve)];
        let dependencies: Vec<_> = dependencies(1).into_iter().map(upgrade).collect();
        let info = vk::RenderPassCreateInfo2::builder()
            .attachments(&descriptions)
            .subpasses(&subpasses)
            .dependencies(&dependencies);
        let raw = create!(self, create_render_pass2, destroy_render_pass, &info);
        self.set_name(raw, name)?;
        let framebuffer = self.imageless_framebuffer(raw, &images)?;
        let subpass = Subpass { resolves: &[2], ..Subpass::COLOR_AND_DEPTH };
        Ok(Pass { raw, framebuffer, images: images.to_vec(), subpasses: vec![subpass] })
    }

    fn imageless_framebuffer(&self, pass: vk::RenderPass, images: &[Image]) -> Result<vk::Framebuffer> {
        let infos: Vec<_> = images
            .iter()
            .map(|image| {
                vk::FramebufferAttachmentImageInfo::builder()
                    .usage(image.usage)
                    .width(image.size)
                    .height(image.size)
                    .layer_count(image.layers)
                    .view_formats(std::slice::from_ref(&image.format))
            })
            .collect();
        let mut attachments = vk::FramebufferAttachmentsCreateInfo::builder().attachment_image_infos(&infos);
        let mut info = framebuffer_info(pass, images[0].size)
            .flags(vk::FramebufferCreateFlags::IMAGELESS)
            .push_next(&mut attachments);
        info.attachment_count = images.len() as u32;
        Ok(create!(self, create_framebuffer, destroy_framebuffer, &info))
    }
}

fn upgrade(dependency: vk::SubpassDependency) -> vk::SubpassDependency2 {
    vk::SubpassDependency2::builder()
        .src_subpass(dependency.src_subpass)
        .dst_subpass(dependency.dst_subpass)
        .src_stage_mask(dependency.src_stage_mask)
        .dst_stage_mask(dependency.dst_stage_mask)
        .src_access_mask(dependency.src_access_mask)
        .dst_access_mask(dependency.dst_access_mask)
        .build()
}

impl Commands<'_> {
    pub fn pass2(&mut self, pass: &Pass, record: impl FnOnce(&mut Self)) {
        let views: Vec<_> = pass.images.iter().map(|image| image.view).collect();
        let mut attachments = vk::RenderPassAttachmentBeginInfo::builder().attachments(&views);
        let clear_values = pass.clear_values();
        let begin = pass.begin_info(&clear_values).push_next(&mut attachments);
        self.cover(pass.images[0]);
        record!(self, cmd_begin_render_pass2(&begin, &vk::SubpassBeginInfo::default()));
        record(self);
        record!(self, cmd_end_render_pass2(&vk::SubpassEndInfo::default()));
    }
}
