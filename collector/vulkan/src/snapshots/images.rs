//! Which images a render pass draws to.

use ergscope_model::targets::Cause;
use ergscope_protocol::record::ObjectId;
use vulkanalia_sys::{self as vk, Format, ImageAspectFlags as Aspect, ImageLayout as Layout};

use crate::Map;
use crate::ffi::{find, slice};

#[derive(Clone, Copy)]
pub struct Image {
    pub id: ObjectId,
    pub extent: vk::Extent2D,
    pub format: Format,
    pub samples: u32,
    pub is_volume: bool,
    pub is_presented: bool,
    /// Whether it may be copied from.
    pub is_source: bool,
}

#[derive(Clone, Copy)]
pub struct View {
    pub handle: vk::Image,
    pub image: Image,
    pub format: Format,
    pub level: u32,
    pub layer: u32,
    pub layers: u32,
}

/// How a render pass uses one aspect of an attachment. `V` stands for the attachment.
#[derive(Clone, Copy)]
pub struct Use<V> {
    pub view: V,
    pub aspect: Aspect,
    /// Of a colour, its position among the subpass's.
    pub slot: u32,
    pub layout: Layout,
    pub load: vk::AttachmentLoadOp,
    /// Whether its depth and its stencil are in different layouts.
    pub is_apart: bool,
}

impl<V> Use<V> {
    pub fn cause(&self) -> Cause {
        match self.load {
            vk::AttachmentLoadOp::CLEAR => Cause::Clear,
            vk::AttachmentLoadOp::DONT_CARE => Cause::Undefined,
            _ => Cause::Earlier,
        }
    }

    fn of<W>(self, view: W) -> Use<W> {
        let Self { aspect, slot, layout, load, is_apart, .. } = self;
        Use { view, aspect, slot, layout, load, is_apart }
    }
}

pub fn aspects(format: Format) -> Aspect {
    match format {
        Format::D16_UNORM | Format::X8_D24_UNORM_PACK32 | Format::D32_SFLOAT => Aspect::DEPTH,
        Format::D16_UNORM_S8_UINT | Format::D24_UNORM_S8_UINT | Format::D32_SFLOAT_S8_UINT => {
            Aspect::DEPTH | Aspect::STENCIL
        }
        Format::S8_UINT => Aspect::STENCIL,
        _ => Aspect::COLOR,
    }
}

/// Those of the first subpass of a `VkRenderPassCreateInfo` or a `VkRenderPassCreateInfo2`, whose fields match by name.
macro_rules! uses {
    ($info:expr) => {{
        use vulkanalia_sys::ImageAspectFlags as Aspect;
        use $crate::ffi::slice;
        let (all, mut uses) = (slice($info.attachments, $info.attachment_count), Vec::new());
        for subpass in slice($info.subpasses, $info.subpass_count.min(1)) {
            let colours = slice(subpass.color_attachments, subpass.color_attachment_count).iter();
            for (slot, it) in (0..).zip(colours.chain(slice(subpass.depth_stencil_attachment, 1))) {
                let Some(described) = all.get(it.attachment as usize) else { continue };
                let has =
                    |aspect: &Aspect| $crate::snapshots::images::aspects(described.format).contains(*aspect);
                uses.extend([Aspect::COLOR, Aspect::DEPTH, Aspect::STENCIL].into_iter().filter(has).map(
                    |aspect| {
                        let load = if aspect == Aspect::STENCIL {
                            described.stencil_load_op
                        } else {
                            described.load_op
                        };
                        $crate::snapshots::images::Use {
                            view: it.attachment,
                            aspect,
                            slot,
                            layout: it.layout,
                            load,
                            is_apart: false,
                        }
                    },
                ));
            }
        }
        uses
    }};
}

pub(crate) use uses;

/// The program's objects. Only images that can be attachments are among them.
#[derive(Default)]
pub struct Images {
    pub images: Map<vk::Image, Image>,
    pub swapchains: Map<vk::SwapchainKHR, Image>,
    pub views: Map<vk::ImageView, View>,
    pub framebuffers: Map<vk::Framebuffer, Vec<vk::ImageView>>,
    pub passes: Map<vk::RenderPass, Vec<Use<u32>>>,
}

impl Images {
    fn view(&self, view: vk::ImageView) -> Option<View> {
        self.views.get(&view).map(|it| *it)
    }

    /// # Safety
    /// `info` is valid.
    pub unsafe fn of_classic(&self, info: &vk::RenderPassBeginInfo) -> Vec<Use<View>> {
        // SAFETY: by the contract above.
        let imageless = unsafe {
            find::<vk::RenderPassAttachmentBeginInfo>(
                info.next,
                vk::StructureType::RENDER_PASS_ATTACHMENT_BEGIN_INFO,
            )
            .map(|it| slice(it.attachments, it.attachment_count).to_vec())
        };
        let views =
            self.framebuffers.get(&info.framebuffer).map(|it| it.clone()).or(imageless).unwrap_or_default();
        let uses = self.passes.get(&info.render_pass).map(|it| it.clone()).unwrap_or_default();
        uses.into_iter().filter_map(|it| Some(it.of(self.view(*views.get(it.view as usize)?)?))).collect()
    }

    /// # Safety
    /// `info` is valid.
    pub unsafe fn of_dynamic(&self, info: &vk::RenderingInfo) -> Vec<Use<View>> {
        // SAFETY: by the contract above.
        let (colours, depth, stencil) = unsafe {
            (
                slice(info.color_attachments, info.color_attachment_count),
                info.depth_attachment.as_ref(),
                info.stencil_attachment.as_ref(),
            )
        };
        let is_apart = depth
            .zip(stencil)
            .is_some_and(|(a, b)| a.image_view == b.image_view && a.image_layout != b.image_layout);
        let all = colours
            .iter()
            .map(|it| (it, Aspect::COLOR))
            .chain(depth.zip(Some(Aspect::DEPTH)))
            .chain(stencil.zip(Some(Aspect::STENCIL)));
        let used = |(slot, (it, aspect)): (_, (&vk::RenderingAttachmentInfo, _))| {
            Some(Use {
                view: self.view(it.image_view)?,
                aspect,
                slot,
                layout: it.image_layout,
                load: it.load_op,
                is_apart,
            })
        };
        (0..).zip(all).filter_map(used).collect()
    }
}
