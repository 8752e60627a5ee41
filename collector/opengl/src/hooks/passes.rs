//! What begins and ends passes: debug groups, and changes of framebuffer. Also the viewport, for overdraw.

use super::{Array, Text};
use crate::action::Pointer;
use crate::context::with;
use crate::gl::READ_FRAMEBUFFER;
use crate::symbols::hooks;

/// The pass ends before the call, which may flush it.
fn bind(target: u32, framebuffer: u32, call: impl Fn()) {
    if target != READ_FRAMEBUFFER {
        with(|context| {
            context.timeline.leave(|open| open != framebuffer);
            context.framebuffers.bound = framebuffer;
        });
    }
    call();
}

fn attach(target: u32, call: impl Fn()) {
    if target != READ_FRAMEBUFFER {
        with(|context| context.timeline.leave(|open| open == context.framebuffers.bound));
    }
    call();
}

fn attach_to(framebuffer: u32, call: impl Fn()) {
    with(|context| context.timeline.leave(|open| open == framebuffer));
    call();
}

fn set_area(area: Option<u64>, call: impl Fn()) {
    with(|context| {
        if context.sets_state() {
            context.area = area;
        }
    });
    call();
}

hooks! {
    glPushDebugGroup | glPushDebugGroupKHR (source: u32, id: u32, length: i32, message: Text) = |call| {
        with(|context| context.timeline.push(message.of(length).into()));
        call();
    };
    glPushGroupMarkerEXT(length: i32, marker: Text) = |call| {
        with(|context| context.timeline.push(marker.of(if length == 0 { -1 } else { length }).into()));
        call();
    };
    glPopDebugGroup | glPopDebugGroupKHR | glPopGroupMarkerEXT () = |call| {
        with(|context| context.timeline.pop());
        call();
    };

    glBindFramebuffer | glBindFramebufferEXT | glBindFramebufferOES (target: u32, framebuffer: u32) =
        |call| bind(target, framebuffer, call);
    glDeleteFramebuffers | glDeleteFramebuffersEXT | glDeleteFramebuffersOES (count: i32, names: Array<u32>) = |call| {
        with(|context| {
            for &name in names.of(count).iter().filter(|&&name| name != 0) {
                context.timeline.leave(|open| open == name);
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
        |call| set_area(u64::try_from(width).ok().zip(u64::try_from(height).ok()).map(|it| it.0 * it.1), call);
    glViewportArrayv | glViewportArrayvNV | glViewportArrayvOES (first: u32, count: i32, values: Pointer) =
        |call| set_area(None, call);
    glViewportIndexedf | glViewportIndexedfNV | glViewportIndexedfOES
        (index: u32, x: f32, y: f32, width: f32, height: f32) = |call| set_area(None, call);
    glViewportIndexedfv | glViewportIndexedfvNV | glViewportIndexedfvOES (index: u32, values: Pointer) =
        |call| set_area(None, call);
    glPopAttrib() = |call| {
        // Lists that push and pop are common, and leave the viewport as it was.
        with(|context| context.area = None);
        call();
    };
}
