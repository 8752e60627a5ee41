//! Commands of extensions that do GPU work which the probe cannot look into. Each is one erg, with a notice.

use super::erg::ergs;
use crate::state::command::{Enum, Mode, Pointer, Texture};

ergs! {
    Draw, Unknown, Bound => glDrawMeshTasksNV (first: u32, count: u32);
    Draw, Unknown, Bound => glDrawMeshTasksIndirectNV (offset: isize);
    Draw, Unknown, Bound => glMultiDrawMeshTasksIndirectNV (offset: isize, draw_count: i32, stride: i32);
    Draw, Unknown, Bound => glMultiDrawMeshTasksIndirectCountNV
        (offset: isize, count_offset: isize, max_draw_count: i32, stride: i32);
    Draw, Unknown, Bound => glDrawMeshTasksEXT (group_count_x: u32, group_count_y: u32, group_count_z: u32);
    Draw, Unknown, Bound => glDrawMeshTasksIndirectEXT (offset: isize);
    Draw, Unknown, Bound => glMultiDrawMeshTasksIndirectEXT (offset: isize, draw_count: i32, stride: i32);
    Draw, Unknown, Bound => glMultiDrawMeshTasksIndirectCountEXT
        (offset: isize, count_offset: isize, max_draw_count: i32, stride: i32);

    Other, Unknown, Neither => glCallCommandListNV (list: u32);
    Other, Unknown, Bound => glDrawCommandsNV (mode: Mode, buffer: u32, offsets: Pointer, sizes: Pointer, count: u32);
    Other, Unknown, Bound => glDrawCommandsAddressNV (mode: Mode, addresses: Pointer, sizes: Pointer, count: u32);
    Other, Unknown, Neither => glDrawCommandsStatesNV
        (buffer: u32, offsets: Pointer, sizes: Pointer, states: Pointer, framebuffers: Pointer, count: u32);
    Other, Unknown, Neither => glDrawCommandsStatesAddressNV
        (addresses: Pointer, sizes: Pointer, states: Pointer, framebuffers: Pointer, count: u32);

    Draw, Unknown, Bound => glMultiDrawArraysIndirectBindlessNV
        (mode: Mode, offset: isize, draw_count: i32, stride: i32, buffer_count: i32);
    Draw, Unknown, Bound => glMultiDrawElementsIndirectBindlessNV
        (mode: Mode, index_type: Enum, offset: isize, draw_count: i32, stride: i32, buffer_count: i32);
    Draw, Unknown, Bound => glMultiDrawArraysIndirectBindlessCountNV
        (mode: Mode, offset: isize, count_offset: i32, max_draw_count: i32, stride: i32, buffer_count: i32);
    Draw, Unknown, Bound => glMultiDrawElementsIndirectBindlessCountNV (
        mode: Mode, index_type: Enum, offset: isize, count_offset: i32, max_draw_count: i32, stride: i32,
        buffer_count: i32,
    );
    Draw, Unknown, Bound => glMultiModeDrawArraysIBM
        (modes: Pointer, firsts: Pointer, counts: Pointer, draw_count: i32, stride: i32);
    Draw, Unknown, Bound => glMultiModeDrawElementsIBM
        (modes: Pointer, counts: Pointer, index_type: Enum, indices: Pointer, draw_count: i32, stride: i32);

    Draw, Unknown, Bound => glStencilFillPathNV (path: u32, mode: Enum, mask: u32);
    Draw, Unknown, Bound => glStencilStrokePathNV (path: u32, reference: i32, mask: u32);
    Draw, Unknown, Bound => glCoverFillPathNV (path: u32, cover: Enum);
    Draw, Unknown, Bound => glCoverStrokePathNV (path: u32, cover: Enum);
    Draw, Unknown, Bound => glStencilThenCoverFillPathNV (path: u32, mode: Enum, mask: u32, cover: Enum);
    Draw, Unknown, Bound => glStencilThenCoverStrokePathNV (path: u32, reference: i32, mask: u32, cover: Enum);
    Draw, Unknown, Bound => glStencilFillPathInstancedNV
        (count: i32, name_type: Enum, paths: Pointer, base: u32, mode: Enum, mask: u32, transform: Enum, values: Pointer);
    Draw, Unknown, Bound => glStencilStrokePathInstancedNV (
        count: i32, name_type: Enum, paths: Pointer, base: u32, reference: i32, mask: u32, transform: Enum,
        values: Pointer,
    );
    Draw, Unknown, Bound => glCoverFillPathInstancedNV
        (count: i32, name_type: Enum, paths: Pointer, base: u32, cover: Enum, transform: Enum, values: Pointer);
    Draw, Unknown, Bound => glCoverStrokePathInstancedNV
        (count: i32, name_type: Enum, paths: Pointer, base: u32, cover: Enum, transform: Enum, values: Pointer);
    Draw, Unknown, Bound => glStencilThenCoverFillPathInstancedNV (
        count: i32, name_type: Enum, paths: Pointer, base: u32, mode: Enum, mask: u32, cover: Enum, transform: Enum,
        values: Pointer,
    );
    Draw, Unknown, Bound => glStencilThenCoverStrokePathInstancedNV (
        count: i32, name_type: Enum, paths: Pointer, base: u32, reference: i32, mask: u32, cover: Enum, transform: Enum,
        values: Pointer,
    );

    Draw, Unknown, Bound => glDrawTextureNV (
        texture: Texture, sampler: u32, x0: f32, y0: f32, x1: f32, y1: f32, z: f32, s0: f32, t0: f32, s1: f32, t1: f32,
    );
    Draw, Unknown, Bound => glDrawVkImageNV (
        image: u64, sampler: u32, x0: f32, y0: f32, x1: f32, y1: f32, z: f32, s0: f32, t0: f32, s1: f32, t1: f32,
    );
    Draw, Unknown, Bound => glDrawTexfOES (x: f32, y: f32, z: f32, width: f32, height: f32);
    Draw, Unknown, Bound => glDrawTexiOES (x: i32, y: i32, z: i32, width: i32, height: i32);
    Draw, Unknown, Bound => glDrawTexsOES (x: i16, y: i16, z: i16, width: i16, height: i16);
    Draw, Unknown, Bound => glDrawTexxOES (x: i32, y: i32, z: i32, width: i32, height: i32);
    Draw, Unknown, Bound => glDrawTexfvOES (values: Pointer);
    Draw, Unknown, Bound => glDrawTexivOES (values: Pointer);
    Draw, Unknown, Bound => glDrawTexsvOES (values: Pointer);
    Draw, Unknown, Bound => glDrawTexxvOES (values: Pointer);

    Other, Unknown, Bound => glResolveDepthValuesNV ();
    Clear, Unknown, Bound => glClearPixelLocalStorageuiEXT (offset: i32, count: i32, values: Pointer);
    Copy, Unknown, Neither => glMulticastCopyBufferSubDataNV
        (source_gpu: u32, gpus: u32, source: u32, destination: u32, source_offset: isize, offset: isize, size: isize);
    Copy, Unknown, Bound => glMulticastBlitFramebufferNV (
        source_gpu: u32, gpu: u32, source_x0: i32, source_y0: i32, source_x1: i32, source_y1: i32, x0: i32, y0: i32,
        x1: i32, y1: i32, buffers: u32, filter: Enum,
    );
    Copy, Unknown, Neither => glMulticastCopyImageSubDataNV | glLGPUCopyImageSubDataNVX (
        source_gpu: u32, gpus: u32, source: u32, source_target: Enum, source_level: i32, source_x: i32, source_y: i32,
        source_z: i32, destination: u32, target: Enum, level: i32, x: i32, y: i32, z: i32, width: i32, height: i32,
        depth: i32,
    );
}
