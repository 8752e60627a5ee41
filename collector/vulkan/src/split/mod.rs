//! Runs one render pass as many pieces, so that the GPU can be waited for, or a snapshot taken, between draws.
//!
//! The first piece loads as the program asked, and the last stores and resolves as it asked. In between,
//! every attachment is stored and loaded. Bound pipelines and other state outlive a render pass.

mod classic;
mod dynamic;

pub use classic::{ClassicSplit, RenderPass};
pub use dynamic::DynamicSplit;
use vulkanalia_sys as vk;

use crate::device::Device;

const EXTENDED: &str = "it uses an extension that splitting does not support";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Piece {
    First,
    Middle,
    Last,
}

pub enum Split {
    Classic(ClassicSplit),
    Dynamic(DynamicSplit),
}

impl Split {
    /// # Safety
    /// `buffer` is recording outside a render pass, and the pass's attachments are live.
    pub unsafe fn begin(&self, device: &Device, buffer: vk::CommandBuffer, piece: Piece) {
        // SAFETY: by the contract above.
        unsafe {
            match self {
                Self::Classic(split) => split.begin(device, buffer, piece),
                Self::Dynamic(split) => split.begin(device, buffer, piece),
            }
        }
    }

    /// # Safety
    /// `buffer` is recording a piece of this pass.
    pub unsafe fn end(&self, device: &Device, buffer: vk::CommandBuffer) {
        let end = match self {
            Self::Classic(_) => Some(device.next.cmd_end_render_pass),
            Self::Dynamic(_) => device.next.cmd_end_rendering,
        };
        if let Some(end) = end {
            // SAFETY: by the contract above.
            unsafe { end(buffer) };
        }
    }
}

#[derive(Clone, Copy)]
enum Aspect {
    ColourOrDepth,
    Stencil,
}

impl Piece {
    fn load_op(self, asked: vk::AttachmentLoadOp) -> vk::AttachmentLoadOp {
        if self == Self::First { asked } else { vk::AttachmentLoadOp::LOAD }
    }

    /// A read-only attachment that the program does not store stays unwritten, as shaders may be sampling it.
    fn store_op(
        self,
        asked: vk::AttachmentStoreOp,
        layout: vk::ImageLayout,
        aspect: Aspect,
    ) -> vk::AttachmentStoreOp {
        let read_only = match layout {
            vk::ImageLayout::DEPTH_READ_ONLY_STENCIL_ATTACHMENT_OPTIMAL => {
                matches!(aspect, Aspect::ColourOrDepth)
            }
            vk::ImageLayout::DEPTH_ATTACHMENT_STENCIL_READ_ONLY_OPTIMAL => matches!(aspect, Aspect::Stencil),
            vk::ImageLayout::DEPTH_STENCIL_READ_ONLY_OPTIMAL
            | vk::ImageLayout::DEPTH_READ_ONLY_OPTIMAL
            | vk::ImageLayout::STENCIL_READ_ONLY_OPTIMAL
            | vk::ImageLayout::SHADER_READ_ONLY_OPTIMAL
            | vk::ImageLayout::READ_ONLY_OPTIMAL => true,
            _ => false,
        };
        let keeps = self == Self::Last || (read_only && asked == vk::AttachmentStoreOp::NONE);
        if keeps { asked } else { vk::AttachmentStoreOp::STORE }
    }
}
