//! The names that the program gives its objects.

use std::sync::Arc;

use super::arguments::{Array, Text};
use crate::context::with_context;
use crate::gl;
use crate::interpose::hooks;
use crate::state::share_group::ObjectKind;

/// Sets or removes a label. `EXT_debug_label` has constants of its own for some kinds of object.
fn label(kind: u32, object: u32, text: String) {
    let label = (!text.is_empty()).then(|| Arc::<str>::from(text));
    with_context(|context| match kind {
        gl::BUFFER | gl::BUFFER_OBJECT_EXT => context.group.set_label(ObjectKind::Buffer, object, label),
        gl::TEXTURE => context.group.set_label(ObjectKind::Texture, object, label),
        gl::RENDERBUFFER => context.group.set_label(ObjectKind::Renderbuffer, object, label),
        gl::SHADER | gl::SHADER_OBJECT_EXT => context.group.shaders.lock().label_shader(object, label),
        gl::PROGRAM | gl::PROGRAM_OBJECT_EXT => context.group.shaders.lock().label_program(object, label),
        gl::PROGRAM_PIPELINE | gl::PROGRAM_PIPELINE_OBJECT_EXT => {
            context.bindings.label_pipeline(object, label)
        }
        gl::FRAMEBUFFER => context.framebuffers.label(object, label),
        _ => {}
    });
}

fn delete(kind: ObjectKind, names: &[u32], call: impl Fn()) {
    with_context(|context| {
        for &name in names {
            context.group.set_label(kind, name, None);
        }
    });
    call();
}

hooks! {
    glObjectLabel | glObjectLabelKHR (kind: u32, object: u32, length: i32, text: Text) = |call| {
        label(kind, object, text.read(length));
        call();
    };
    glLabelObjectEXT(kind: u32, object: u32, length: i32, text: Text) = |call| {
        label(kind, object, text.read_ext(length));
        call();
    };

    glDeleteBuffers | glDeleteBuffersARB (count: i32, names: Array<u32>) =
        |call| delete(ObjectKind::Buffer, names.slice(count), call);
    glDeleteTextures | glDeleteTexturesEXT (count: i32, names: Array<u32>) =
        |call| delete(ObjectKind::Texture, names.slice(count), call);
    glDeleteRenderbuffers | glDeleteRenderbuffersEXT | glDeleteRenderbuffersOES (count: i32, names: Array<u32>) =
        |call| delete(ObjectKind::Renderbuffer, names.slice(count), call);
}
