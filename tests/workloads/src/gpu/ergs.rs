//! The common commands that are ergs, each counted as it is recorded.

use std::ops::Range;

use vulkanalia::prelude::v1_3::*;
use vulkanalia::vk::ExtMeshShaderExtensionDeviceCommands;

use super::copies::corner;
use super::{Buffer, Commands, Image};

/// The layouts that copies and clears expect their images in.
pub(super) const SOURCE: vk::ImageLayout = vk::ImageLayout::TRANSFER_SRC_OPTIMAL;
pub(super) const DESTINATION: vk::ImageLayout = vk::ImageLayout::TRANSFER_DST_OPTIMAL;

/// The `local_size` of every compute shader, in x and in y.
const GROUP_SIZE: u32 = 8;

impl Image {
    /// How many workgroups cover one side.
    pub fn groups(self) -> u32 {
        self.size.div_ceil(GROUP_SIZE)
    }
}

impl Commands<'_> {
    pub fn draw(&mut self, vertices: Range<u32>, instances: Range<u32>) {
        erg!(
            self,
            Draw,
            cmd_draw(vertices.len() as u32, instances.len() as u32, vertices.start, instances.start)
        );
    }

    pub fn draw_indexed(&mut self, indices: Range<u32>, instances: Range<u32>) {
        let index_count = indices.len() as u32;
        let instance_count = instances.len() as u32;
        erg!(
            self,
            DrawIndexed,
            cmd_draw_indexed(index_count, instance_count, indices.start, 0, instances.start)
        );
    }

    pub fn draw_indirect(&mut self, arguments: Buffer, offset: u64) {
        erg!(self, DrawIndirect, cmd_draw_indirect(arguments.raw, offset, 1, super::draws::DRAW_BYTES));
    }

    pub fn draw_mesh_tasks(&mut self, groups: u32) {
        erg!(self, DrawMeshTasksEXT, cmd_draw_mesh_tasks_ext(groups, 1, 1));
    }

    pub fn dispatch(&mut self, groups: u32) {
        erg!(self, Dispatch, cmd_dispatch(groups, 1, 1));
    }

    /// Dispatches an invocation for each pixel.
    pub fn dispatch_over(&mut self, image: Image) {
        erg!(self, Dispatch, cmd_dispatch(image.groups(), image.groups(), 1));
    }

    /// Dispatches the square of groups that spans `groups` in both x and y.
    pub fn dispatch_from(&mut self, groups: Range<u32>) {
        let first = groups.start;
        let count = groups.len() as u32;
        erg!(self, DispatchBase, cmd_dispatch_base(first, first, 0, count, count, 1));
    }

    pub fn dispatch_indirect(&mut self, arguments: Buffer, offset: u64) {
        erg!(self, DispatchIndirect, cmd_dispatch_indirect(arguments.raw, offset));
    }

    pub fn clear_color(&mut self, image: Image, float32: [f32; 4]) {
        let color = vk::ClearColorValue { float32 };
        erg!(self, ClearColorImage, cmd_clear_color_image(image.raw, DESTINATION, &color, &[image.range()]));
    }

    pub fn clear_depth(&mut self, image: Image, depth: f32) {
        let value = vk::ClearDepthStencilValue { depth, stencil: 0 };
        erg!(
            self,
            ClearDepthStencilImage,
            cmd_clear_depth_stencil_image(image.raw, DESTINATION, &value, &[image.range()])
        );
    }

    /// Clears a square in the top left corner of the first colour attachment.
    pub fn clear_attachment(&mut self, size: u32, float32: [f32; 4]) {
        let attachment = vk::ClearAttachment::builder()
            .aspect_mask(vk::ImageAspectFlags::COLOR)
            .clear_value(vk::ClearValue { color: vk::ClearColorValue { float32 } });
        let rect = vk::Rect2D::builder().extent(vk::Extent2D { width: size, height: size });
        erg!(
            self,
            ClearAttachments,
            cmd_clear_attachments(&[attachment], &[vk::ClearRect::builder().rect(rect).layer_count(1)])
        );
    }

    pub fn fill_buffer(&mut self, buffer: Buffer, bytes: Range<u64>, word: u32) {
        erg!(self, FillBuffer, cmd_fill_buffer(buffer.raw, bytes.start, bytes.end - bytes.start, word));
    }

    pub fn update_buffer(&mut self, buffer: Buffer, offset: u64, bytes: &[u8]) {
        erg!(self, UpdateBuffer, cmd_update_buffer(buffer.raw, offset, bytes));
    }

    pub fn copy_buffer(&mut self, from: Buffer, to: Buffer) {
        erg!(
            self,
            CopyBuffer,
            cmd_copy_buffer(from.raw, to.raw, &[vk::BufferCopy::builder().size(from.size_bytes)])
        );
    }

    pub fn copy_buffer_to_image(&mut self, from: Buffer, to: Image) {
        erg!(self, CopyBufferToImage, cmd_copy_buffer_to_image(from.raw, to.raw, DESTINATION, &[whole(to)]));
    }

    pub fn copy_image_to_buffer(&mut self, from: Image, to: Buffer) {
        erg!(self, CopyImageToBuffer, cmd_copy_image_to_buffer(from.raw, SOURCE, to.raw, &[whole(from)]));
    }

    /// Copies all of `from` into the top left corner of `to`.
    pub fn copy_image(&mut self, from: Image, to: Image) {
        let region = vk::ImageCopy::builder()
            .src_subresource(from.all_layers())
            .dst_subresource(to.all_layers())
            .extent(from.extent());
        erg!(self, CopyImage, cmd_copy_image(from.raw, SOURCE, to.raw, DESTINATION, &[region]));
    }

    /// Scales all of `from` onto the square of `to` that spans `span_px` in both x and y.
    pub fn blit(&mut self, from: Image, to: Image, span_px: Range<u32>) {
        let region = vk::ImageBlit::builder()
            .src_subresource(from.all_layers())
            .src_offsets([corner(0, 0), corner(from.size, 1)])
            .dst_subresource(to.all_layers())
            .dst_offsets([corner(span_px.start, 0), corner(span_px.end, 1)]);
        erg!(
            self,
            BlitImage,
            cmd_blit_image(from.raw, SOURCE, to.raw, DESTINATION, &[region], vk::Filter::NEAREST)
        );
    }
}

fn whole(image: Image) -> vk::BufferImageCopy {
    vk::BufferImageCopy::builder().image_subresource(image.all_layers()).image_extent(image.extent()).build()
}
