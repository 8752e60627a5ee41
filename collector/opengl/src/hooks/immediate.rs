//! `glBegin` to `glEnd` as one erg, and the compiling of display lists.

use ergscope_model::ErgKind;

use crate::context::{CurrentContext, with_context};
use crate::gl;
use crate::interpose::hooks;
use crate::state::command::{Arg, DrawTarget, ErgCommand, Mode, ShaderUse};
use crate::state::display_list::OpenList;

static BEGIN: ErgCommand =
    ErgCommand { name: "glBegin", kind: ErgKind::Draw, shader_use: ShaderUse::Immediate, keys: &["mode"] };

fn begin(mode: Mode, call: impl Fn()) {
    let mut current = CurrentContext::take();
    current.run(|context| {
        if let Some(list) = &mut context.open_list {
            list.set_in_begin_end(&context.group, true);
        }
        context.begin_erg(&BEGIN, DrawTarget::Bound, &[mode.value()], &call);
        if context.group.has_unbalanced_lists.is_set() {
            // The `glEnd` may come from a display list, where no hook would see it.
            context.end_erg();
        } else {
            context.is_in_begin_end = true;
        }
    });
    call();
}

fn end(call: impl Fn()) {
    let mut current = CurrentContext::take();
    call();
    if let Some(context) = &mut current.context {
        context.is_in_begin_end = false;
    }
    current.run(|context| {
        if let Some(list) = &mut context.open_list {
            list.set_in_begin_end(&context.group, false);
        }
        context.end_erg();
    });
}

fn end_list() {
    let mut current = CurrentContext::take();
    // A `glBegin` that was only compiled ends with its list.
    if let Some(context) = &mut current.context
        && context.open_list.as_ref().is_some_and(|list| !list.executes)
    {
        context.is_in_begin_end = false;
    }
    current.run(|context| {
        if let Some(list) = &context.open_list {
            list.close(&context.group);
        }
        context.set_open_list(None);
    });
}

hooks! {
    // The driver refuses any mode beyond the last, and then nothing begins.
    glBegin(mode: Mode) = |call| if mode.0 <= gl::PATCHES { begin(mode, call) } else { call() };
    glEnd() = |call| end(call);

    glNewList(list: u32, mode: u32) = |call| {
        call();
        with_context(|context| {
            if context.open_list.is_none() && context.device().has_fixed_function {
                context.set_open_list(OpenList::new(list, mode));
            }
        });
    };
    glEndList() = |call| {
        call();
        end_list();
    };
}
