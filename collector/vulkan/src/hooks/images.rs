//! Images, their views and framebuffers, which `--snapshots` follows. Attachments become sources of copies.

use ergscope_probe::{guard, new_id};
use vulkanalia_sys::{self as vk, ImageUsageFlags as Usage, StructureType as Type};

use super::{UNKNOWN_HANDLE, destroy_hooks};
use crate::chain::Copies;
use crate::device::Device;
use crate::ffi::{chain, slice};
use crate::snapshots::images::{Image, View};

pub const SNAPSHOTS_ONLY: [&str; 5] = [
    "vkCreateImage",
    "vkDestroyImageView",
    "vkCreateFramebuffer",
    "vkDestroyFramebuffer",
    "vkGetSwapchainImages",
];
const DRAWN_TO: Usage = Usage::COLOR_ATTACHMENT.union(Usage::DEPTH_STENCIL_ATTACHMENT);

/// An imageless framebuffer names the usage of its images, so all must change by one rule. A transient image may not be
/// a source, and stays as it is where the program may count on lazy memory for it.
pub fn opened(device: &Device, usage: Usage) -> Usage {
    let memory = &device.adapter.memory;
    let is_lazy = |it: &vk::MemoryType| it.property_flags.contains(vk::MemoryPropertyFlags::LAZILY_ALLOCATED);
    let stays = usage.contains(Usage::TRANSIENT_ATTACHMENT)
        && memory.memory_types[..memory.memory_type_count as usize].iter().any(is_lazy);
    if usage.intersects(DRAWN_TO) && !stays {
        (usage - Usage::TRANSIENT_ATTACHMENT) | Usage::TRANSFER_SRC
    } else {
        usage
    }
}

pub unsafe extern "system" fn create_image(
    handle: vk::Device,
    info: *const vk::ImageCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    image: *mut vk::Image,
) -> vk::Result {
    // SAFETY: the device is live, only the usage may change, and on success `image` is written.
    unsafe {
        let Some(device) = Device::of(handle) else { return UNKNOWN_HANDLE };
        let mut info = *info;
        let is_plain = chain(info.next).all(|it| it.0 != Type::IMAGE_STENCIL_USAGE_CREATE_INFO);
        if is_plain && info.tiling == vk::ImageTiling::OPTIMAL {
            info.usage = opened(&device, info.usage);
        }
        let result = (device.next.create_image)(handle, &info, allocator, image);
        let known = Image {
            id: new_id(),
            extent: vk::Extent2D { width: info.extent.width, height: info.extent.height },
            format: info.format,
            samples: info.samples.bits(),
            is_volume: info.image_type == vk::ImageType::_3D,
            is_presented: false,
            is_source: is_plain && info.usage.contains(Usage::TRANSFER_SRC),
        };
        if result == vk::Result::SUCCESS && (info.usage.intersects(DRAWN_TO) || !is_plain) {
            guard(|| device.images().map(|it| it.images.insert(*image, known)));
        }
        result
    }
}

pub fn note_swapchain(device: &Device, swapchain: vk::SwapchainKHR, info: &vk::SwapchainCreateInfoKHR) {
    let extent = info.image_extent;
    let format = info.image_format;
    let is_source = info.image_usage.contains(Usage::TRANSFER_SRC);
    let image =
        Image { id: new_id(), extent, format, samples: 1, is_volume: false, is_presented: true, is_source };
    device.images().map(|it| it.swapchains.insert(swapchain, image));
}

pub unsafe extern "system" fn get_swapchain_images(
    handle: vk::Device,
    swapchain: vk::SwapchainKHR,
    count: *mut u32,
    images: *mut vk::Image,
) -> vk::Result {
    // SAFETY: the device is live, the arguments go on unchanged, and on success `images` is null or holds `count`.
    unsafe {
        let Some(device) = Device::of(handle) else { return UNKNOWN_HANDLE };
        let result = device
            .next
            .get_swapchain_images
            .map_or(UNKNOWN_HANDLE, |next| next(handle, swapchain, count, images));
        guard(|| {
            let known = device.images().filter(|_| result >= vk::Result::SUCCESS)?;
            let like = *known.swapchains.get(&swapchain)?;
            slice(images, *count)
                .iter()
                .for_each(|&image| _ = known.images.insert(image, Image { id: new_id(), ..like }));
            Some(())
        });
        result
    }
}

pub unsafe extern "system" fn create_image_view(
    handle: vk::Device,
    info: *const vk::ImageViewCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    view: *mut vk::ImageView,
) -> vk::Result {
    // SAFETY: the device is live, only a usage may change as its image's has, and on success `view` is written.
    unsafe {
        let Some(device) = Device::of(handle) else { return UNKNOWN_HANDLE };
        let mut info = *info;
        let mut copies = Copies::default();
        let image = device.images().and_then(|it| Some(*it.images.get(&info.image)?));
        if image.is_some_and(|it| it.is_source) {
            let open = |it: &mut vk::ImageViewUsageCreateInfo| it.usage = opened(&device, it.usage);
            guard(|| copies.edit(&mut info.next, Type::IMAGE_VIEW_USAGE_CREATE_INFO, open));
        }
        let result = (device.next.create_image_view)(handle, &info, allocator, view);
        if let Some((known, image)) = device.images().zip(image).filter(|_| result == vk::Result::SUCCESS) {
            let vk::ImageSubresourceRange {
                base_mip_level: level, base_array_layer: layer, layer_count, ..
            } = info.subresource_range;
            let layers = if info.view_type == vk::ImageViewType::_2D { 1 } else { layer_count };
            guard(|| {
                known.views.insert(
                    *view,
                    View { handle: info.image, image, format: info.format, level, layer, layers },
                )
            });
        }
        result
    }
}

pub unsafe extern "system" fn create_framebuffer(
    handle: vk::Device,
    info: *const vk::FramebufferCreateInfo,
    allocator: *const vk::AllocationCallbacks,
    framebuffer: *mut vk::Framebuffer,
) -> vk::Result {
    // SAFETY: the device is live, only usages may change as those of the images have, and on success `framebuffer` is written.
    unsafe {
        let Some(device) = Device::of(handle) else { return UNKNOWN_HANDLE };
        let mut info = *info;
        let mut copies = Copies::default();
        let mut images = Vec::new();
        let open = |it: &mut vk::FramebufferAttachmentsCreateInfo| {
            images = slice(it.attachment_image_infos, it.attachment_image_info_count).to_vec();
            images.iter_mut().for_each(|image| image.usage = opened(&device, image.usage));
            it.attachment_image_infos = images.as_ptr();
        };
        guard(|| copies.edit(&mut info.next, Type::FRAMEBUFFER_ATTACHMENTS_CREATE_INFO, open));
        let result = (device.next.create_framebuffer)(handle, &info, allocator, framebuffer);
        if result == vk::Result::SUCCESS && !info.flags.contains(vk::FramebufferCreateFlags::IMAGELESS) {
            guard(|| {
                device.images().map(|it| {
                    it.framebuffers
                        .insert(*framebuffer, slice(info.attachments, info.attachment_count).to_vec())
                })
            });
        }
        result
    }
}

destroy_hooks! {
    destroy_image_view(view: vk::ImageView) => |device| device.images().map(|it| it.views.remove(&view));
    destroy_framebuffer(framebuffer: vk::Framebuffer) => |device| device.images().map(|it| it.framebuffers.remove(&framebuffer));
}
