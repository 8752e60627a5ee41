//! What begins and ends passes: debug groups, and changes of framebuffer. The viewport is followed here too, because
//! overdraw needs its area.

use super::arguments::{Array, Text};
use crate::context::with_context;
use crate::gl::READ_FRAMEBUFFER;
use crate::interpose::hooks;
use crate::state::command::Pointer;

/// Binds a framebuffer. The old pass ends before the call, which may flush it.
fn bind(target: u32, framebuffer: u32, call: impl Fn()) {
    if target != READ_FRAMEBUFFER {
        with_context(|context| {
            context.timeline.leave_framebuffer_if(|open| open != framebuffer);
            context.framebuffers.bound = framebuffer;
        });
    }
    call();
}

/// Changes an attachment of the bound framebuffer, which ends its pass.
fn attach(target: u32, call: impl Fn()) {
    if target != READ_FRAMEBUFFER {
        with_context(|context| {
            context.timeline.leave_framebuffer_if(|open| open == context.framebuffers.bound)
        });
    }
    call();
}

fn attach_to(framebuffer: u32, call: impl Fn()) {
    with_context(|context| context.timeline.leave_framebuffer_if(|open| open == framebuffer));
    call();
}

/// Changes the viewport. Without `viewport_pixels`, the driver is asked for the new one when that is needed.
fn set_viewport(viewport_pixels: Option<u64>, call: impl Fn()) {
    with_context(|context| {
        if context.sets_state() {
            context.viewport_pixels = viewport_pixels;
        }
    });
    call();
}

/// The driver refuses a negative size.
fn area(width: i32, height: i32) -> Option<u64> {
    Some(u64::try_from(width).ok()? * u64::try_from(height).ok()?)
}

hooks! {
    glPushDebugGroup | glPushDebugGroupKHR (source: u32, id: u32, length: i32, message: Text) = |call| {
        with_context(|context| context.timeline.push_label(message.read(length).into()));
        call();
    };
    glPushGroupMarkerEXT(length: i32, marker: Text) = |call| {
        with_context(|context| context.timeline.push_label(marker.read_ext(length).into()));
        call();
    };
    glPopDebugGroup | glPopDebugGroupKHR | glPopGroupMarkerEXT () = |call| {
        with_context(|context| context.timeline.pop_label());
        call();
    };

    glBindFramebuffer | glBindFramebufferEXT | glBindFramebufferOES (target: u32, framebuffer: u32) =
        |call| bind(target, framebuffer, call);
    glDeleteFramebuffers | glDeleteFramebuffersEXT | glDeleteFramebuffersOES (count: i32, names: Array<u32>) = |call| {
        with_context(|context| {
            for &name in names.slice(count).iter().filter(|&&name| name != 0) {
                context.timeline.leave_framebuffer_if(|open| open == name);
                context.framebuffers.delete(name);
            }
        });
        call();
    };

    glFramebufferTexture | glFramebufferTextureARB | glFramebufferTextureEXT | glFramebufferTextureOES
        (target: u32, attachment: u32, texture: u32, level: i32) = |call| attach(target, call);
    glFramebufferTexture1D | glFramebufferTexture1DEXT | glFramebufferTexture2D | glFramebufferTexture2DEXT
        | glFramebufferTexture2DOES (target: u32, attachment: u32, kind: u32, texture: u32, level: i32) =
        |call| attach(target, call);
    glFramebufferTexture3D | glFramebufferTexture3DEXT | glFramebufferTexture3DOES
        (target: u32, attachment: u32, kind: u32, texture: u32, level: i32, layer: i32) = |call| attach(target, call);
    glFramebufferTextureLayer | glFramebufferTextureLayerARB | glFramebufferTextureLayerEXT
        (target: u32, attachment: u32, texture: u32, level: i32, layer: i32) = |call| attach(target, call);
    glFramebufferRenderbuffer | glFramebufferRenderbufferEXT | glFramebufferRenderbufferOES
        (target: u32, attachment: u32, kind: u32, renderbuffer: u32) = |call| attach(target, call);
    glNamedFramebufferTexture | glNamedFramebufferTextureEXT
        (framebuffer: u32, attachment: u32, texture: u32, level: i32) = |call| attach_to(framebuffer, call);
    glNamedFramebufferTextureLayer | glNamedFramebufferTextureLayerEXT
        (framebuffer: u32, attachment: u32, texture: u32, level: i32, layer: i32) = |call| attach_to(framebuffer, call);
    glNamedFramebufferTexture2DEXT(framebuffer: u32, attachment: u32, kind: u32, texture: u32, level: i32) =
        |call| attach_to(framebuffer, call);
    glNamedFramebufferRenderbuffer | glNamedFramebufferRenderbufferEXT
        (framebuffer: u32, attachment: u32, kind: u32, renderbuffer: u32) = |call| attach_to(framebuffer, call);

    glViewport(x: i32, y: i32, width: i32, height: i32) =
        |call| set_viewport(area(width, height), call);
    glViewportArrayv | glViewportArrayvNV | glViewportArrayvOES (first: u32, count: i32, values: Pointer) =
        |call| set_viewport(None, call);
    glViewportIndexedf | glViewportIndexedfNV | glViewportIndexedfOES
        (index: u32, x: f32, y: f32, width: f32, height: f32) = |call| set_viewport(None, call);
    glViewportIndexedfv | glViewportIndexedfvNV | glViewportIndexedfvOES (index: u32, values: Pointer) =
        |call| set_viewport(None, call);
    glPopAttrib() = |call| {
        // Lists that push and pop are common, and leave the viewport as it was.
        with_context(|context| context.viewport_pixels = None);
        call();
    };
}
