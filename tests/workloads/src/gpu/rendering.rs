//! Dynamic rendering, with the layout changes that a `VkRenderPass` would make.

use vulkanalia::prelude::v1_3::*;

use super::{Attachment, Commands, Image, Target};

#[derive(Clone, Copy, Default)]
pub struct Rendering {
    pub color: Option<Attachment>,
    pub depth: Option<Attachment>,
    pub resolve: Option<Attachment>,
    pub flags: vk::RenderingFlags,
}

impl Rendering {
    pub fn color(attachment: Attachment) -> Self {
        Self { color: Some(attachment), ..Self::default() }
    }

    pub fn target(&self) -> Target {
        Target {
            pass: None,
            colors: self.color.iter().map(|color| color.image.format).collect(),
            depth: self.depth.map_or(vk::Format::UNDEFINED, |depth| depth.image.format),
            samples: self.first_image().samples,
        }
    }

    fn attachments(&self) -> impl Iterator<Item = Attachment> {
        [self.color, self.depth, self.resolve].into_iter().flatten()
    }

    fn first_image(&self) -> Image {
        self.attachments().next().expect("rendering has an attachment").image
    }
}

impl Commands<'_> {
    pub fn rendering(&mut self, rendering: &Rendering, record: impl FnOnce(&mut Self)) {
        // No barrier may sit between suspended rendering and its resumption.
        if !rendering.flags.contains(vk::RenderingFlags::RESUMING) {
            for Attachment { image, before, .. } in rendering.attachments() {
                self.transition(image, before, image.attachment_layout());
            }
        }
        self.begin_rendering(rendering);
        self.cover(rendering.first_image());
        record(self);
        record!(self, cmd_end_rendering());
        if !rendering.flags.contains(vk::RenderingFlags::SUSPENDING) {
            for Attachment { image, after, .. } in rendering.attachments() {
                self.transition(image, image.attachment_layout(), after);
            }
        }
    }

    fn begin_rendering(&mut self, rendering: &Rendering) {
        let color = rendering.color.map(describe).map(|color| match rendering.resolve {
            Some(Attachment { image, .. }) => color
                .resolve_mode(vk::ResolveModeFlags::AVERAGE)
                .resolve_image_view(image.view)
                .resolve_image_layout(image.attachment_layout()),
            None => color,
        });
        let depth = rendering.depth.map(describe);
        let mut info = vk::RenderingInfo::builder()
            .flags(rendering.flags)
            .render_area(rendering.first_image().area())
            .layer_count(1)
            .color_attachments(color.as_slice());
        if let Some(depth) = &depth {
            info = info.depth_attachment(depth);
        }
        record!(self, cmd_begin_rendering(&info));
    }
}

fn describe(attachment: Attachment) -> vk::RenderingAttachmentInfoBuilder<'static> {
    vk::RenderingAttachmentInfo::builder()
        .image_view(attachment.image.view)
        .image_layout(attachment.image.attachment_layout())
        .load_op(attachment.load)
        .store_op(attachment.store)
        .clear_value(attachment.image.clear_value())
}
