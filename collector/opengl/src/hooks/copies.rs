//! Ergs that run no shader of the program's: clears, blits and copies.

use super::erg::ergs;
use crate::state::command::{Buffer, BufferMask, Enum, Image, Pointer, Texture};

ergs! {
    Clear, Nothing, Bound => glClear (buffers: BufferMask);
    Clear, Nothing, Bound => glClearBufferfi (buffer: Enum, index: i32, depth: f32, stencil: i32);
    Clear, Nothing, Bound => glClearBufferfv (buffer: Enum, index: i32, value: Pointer);
    Clear, Nothing, Bound => glClearBufferiv (buffer: Enum, index: i32, value: Pointer);
    Clear, Nothing, Bound => glClearBufferuiv (buffer: Enum, index: i32, value: Pointer);
    Clear, Nothing, Named(framebuffer) => glClearNamedFramebufferfi
        (framebuffer: u32, buffer: Enum, index: i32, depth: f32, stencil: i32);
    Clear, Nothing, Named(framebuffer) => glClearNamedFramebufferfv
        (framebuffer: u32, buffer: Enum, index: i32, value: Pointer);
    Clear, Nothing, Named(framebuffer) => glClearNamedFramebufferiv
        (framebuffer: u32, buffer: Enum, index: i32, value: Pointer);
    Clear, Nothing, Named(framebuffer) => glClearNamedFramebufferuiv
        (framebuffer: u32, buffer: Enum, index: i32, value: Pointer);
    Clear, Nothing, Neither => glClearBufferData
        (target: Enum, internal_format: Enum, format: Enum, data_type: Enum, data: Pointer);
    Clear, Nothing, Neither => glClearBufferSubData
        (target: Enum, internal_format: Enum, offset: isize, size: isize, format: Enum, data_type: Enum, data: Pointer);
    Clear, Nothing, Neither => glClearNamedBufferData | glClearNamedBufferDataEXT
        (buffer: Buffer, internal_format: Enum, format: Enum, data_type: Enum, data: Pointer);
    Clear, Nothing, Neither => glClearNamedBufferSubData | glClearNamedBufferSubDataEXT
        (buffer: Buffer, internal_format: Enum, offset: isize, size: isize, format: Enum, data_type: Enum, data: Pointer);
    Clear, Nothing, Neither => glClearTexImage | glClearTexImageEXT
        (texture: Texture, level: i32, format: Enum, data_type: Enum, data: Pointer);
    Clear, Nothing, Neither => glClearTexSubImage | glClearTexSubImageEXT (
        texture: Texture, level: i32, x: i32, y: i32, z: i32, width: i32, height: i32, depth: i32, format: Enum,
        data_type: Enum, data: Pointer,
    );

    Copy, Nothing, Bound => glBlitFramebuffer | glBlitFramebufferEXT | glBlitFramebufferNV | glBlitFramebufferANGLE (
        source_x0: i32, source_y0: i32, source_x1: i32, source_y1: i32, x0: i32, y0: i32, x1: i32, y1: i32, buffers: BufferMask,
        filter: Enum,
    );
    Copy, Nothing, Named(framebuffer) => glBlitNamedFramebuffer (
        source: u32, framebuffer: u32, source_x0: i32, source_y0: i32, source_x1: i32, source_y1: i32, x0: i32, y0: i32,
        x1: i32, y1: i32, buffers: BufferMask, filter: Enum,
    );
    Copy, Nothing, Bound => glCopyPixels (source_x: i32, source_y: i32, width: i32, height: i32, buffer: Enum);
    Copy, Nothing, Bound => glAccum (operation: Enum, value: f32);

    Copy, Nothing, Neither => glCopyBufferSubData | glCopyBufferSubDataNV
        (source: Enum, destination: Enum, source_offset: isize, offset: isize, size: isize);
    Copy, Nothing, Neither => glCopyNamedBufferSubData | glNamedCopyBufferSubDataEXT
        (source: Buffer, destination: Buffer, source_offset: isize, offset: isize, size: isize);
    Copy, Nothing, Neither => glCopyImageSubData | glCopyImageSubDataEXT | glCopyImageSubDataOES | glCopyImageSubDataNV (
        source: Image, source_target: Enum, source_level: i32, source_x: i32, source_y: i32, source_z: i32,
        destination: Image, target: Enum, level: i32, x: i32, y: i32, z: i32, width: i32, height: i32, depth: i32,
    );

    Copy, Nothing, Neither => glCopyTexImage1D | glCopyTexImage1DEXT
        (target: Enum, level: i32, internal_format: Enum, source_x: i32, source_y: i32, width: i32, border: i32);
    Copy, Nothing, Neither => glCopyTexImage2D | glCopyTexImage2DEXT (
        target: Enum, level: i32, internal_format: Enum, source_x: i32, source_y: i32, width: i32, height: i32, border: i32,
    );
    Copy, Nothing, Neither => glCopyTexSubImage1D | glCopyTexSubImage1DEXT
        (target: Enum, level: i32, x: i32, source_x: i32, source_y: i32, width: i32);
    Copy, Nothing, Neither => glCopyTexSubImage2D | glCopyTexSubImage2DEXT
        (target: Enum, level: i32, x: i32, y: i32, source_x: i32, source_y: i32, width: i32, height: i32);
    Copy, Nothing, Neither => glCopyTexSubImage3D | glCopyTexSubImage3DEXT | glCopyTexSubImage3DOES
        (target: Enum, level: i32, x: i32, y: i32, z: i32, source_x: i32, source_y: i32, width: i32, height: i32);
    Copy, Nothing, Neither => glCopyTextureSubImage1D
        (texture: Texture, level: i32, x: i32, source_x: i32, source_y: i32, width: i32);
    Copy, Nothing, Neither => glCopyTextureSubImage2D
        (texture: Texture, level: i32, x: i32, y: i32, source_x: i32, source_y: i32, width: i32, height: i32);
    Copy, Nothing, Neither => glCopyTextureSubImage3D
        (texture: Texture, level: i32, x: i32, y: i32, z: i32, source_x: i32, source_y: i32, width: i32, height: i32);

    Copy, Nothing, Neither => glCopyTextureImage1DEXT (
        texture: Texture, target: Enum, level: i32, internal_format: Enum, source_x: i32, source_y: i32, width: i32,
        border: i32,
    );
    Copy, Nothing, Neither => glCopyTextureImage2DEXT (
        texture: Texture, target: Enum, level: i32, internal_format: Enum, source_x: i32, source_y: i32, width: i32,
        height: i32, border: i32,
    );
    Copy, Nothing, Neither => glCopyTextureSubImage1DEXT
        (texture: Texture, target: Enum, level: i32, x: i32, source_x: i32, source_y: i32, width: i32);
    Copy, Nothing, Neither => glCopyTextureSubImage2DEXT (
        texture: Texture, target: Enum, level: i32, x: i32, y: i32, source_x: i32, source_y: i32, width: i32, height: i32,
    );
    Copy, Nothing, Neither => glCopyTextureSubImage3DEXT (
        texture: Texture, target: Enum, level: i32, x: i32, y: i32, z: i32, source_x: i32, source_y: i32, width: i32,
        height: i32,
    );
    Copy, Nothing, Neither => glCopyMultiTexImage1DEXT (
        unit: Enum, target: Enum, level: i32, internal_format: Enum, source_x: i32, source_y: i32, width: i32, border: i32,
    );
    Copy, Nothing, Neither => glCopyMultiTexImage2DEXT (
        unit: Enum, target: Enum, level: i32, internal_format: Enum, source_x: i32, source_y: i32, width: i32,
        height: i32, border: i32,
    );
    Copy, Nothing, Neither => glCopyMultiTexSubImage1DEXT
        (unit: Enum, target: Enum, level: i32, x: i32, source_x: i32, source_y: i32, width: i32);
    Copy, Nothing, Neither => glCopyMultiTexSubImage2DEXT
        (unit: Enum, target: Enum, level: i32, x: i32, y: i32, source_x: i32, source_y: i32, width: i32, height: i32);
    Copy, Nothing, Neither => glCopyMultiTexSubImage3DEXT (
        unit: Enum, target: Enum, level: i32, x: i32, y: i32, z: i32, source_x: i32, source_y: i32, width: i32,
        height: i32,
    );

    Copy, Nothing, Neither => glGenerateMipmap | glGenerateMipmapEXT | glGenerateMipmapOES (target: Enum);
    Copy, Nothing, Neither => glGenerateTextureMipmap (texture: Texture);
    Copy, Nothing, Neither => glGenerateTextureMipmapEXT (texture: Texture, target: Enum);
    Copy, Nothing, Neither => glGenerateMultiTexMipmapEXT (unit: Enum, target: Enum);
}
