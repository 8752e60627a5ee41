//! The names that the program gives its objects.

use std::sync::Arc;

use super::{Array, Text};
use crate::context::with;
use crate::group::Kind;
use crate::symbols::hooks;

/// `EXT_debug_label` has numbers of its own for some kinds.
fn label(kind: u32, object: u32, text: String) {
    let label = (!text.is_empty()).then(|| Arc::<str>::from(text));
    with(|context| match kind {
        0x82E0 | 0x9151 => context.group.set_label(Kind::Buffer, object, label),
        0x1702 => context.group.set_label(Kind::Texture, object, label),
        0x8D41 => context.group.set_label(Kind::Renderbuffer, object, label),
        0x82E1 | 0x8B48 => context.group.shaders.lock().label_shader(object, label),
        0x82E2 | 0x8B40 => context.group.shaders.lock().label_program(object, label),
        0x82E4 | 0x8A4F => context.bindings.label_pipeline(object, label),
        0x8D40 => context.framebuffers.label(object, label),
        _ => {}
    });
}

fn delete(kind: Kind, names: &[u32], call: impl Fn()) {
    with(|context| names.iter().for_each(|&name| context.group.set_label(kind, name, None)));
    call();
}

hooks! {
    glObjectLabel | glObjectLabelKHR (kind: u32, object: u32, length: i32, text: Text) = |call| {
        label(kind, object, text.of(length));
        call();
    };
    glLabelObjectEXT(kind: u32, object: u32, length: i32, text: Text) = |call| {
        label(kind, object, text.of(if length == 0 { -1 } else { length }));
        call();
    };

    glDeleteBuffers | glDeleteBuffersARB (count: i32, names: Array<u32>) =
        |call| delete(Kind::Buffer, names.of(count), call);
    glDeleteTextures | glDeleteTexturesEXT (count: i32, names: Array<u32>) =
        |call| delete(Kind::Texture, names.of(count), call);
    glDeleteRenderbuffers | glDeleteRenderbuffersEXT | glDeleteRenderbuffersOES (count: i32, names: Array<u32>) =
        |call| delete(Kind::Renderbuffer, names.of(count), call);
}
