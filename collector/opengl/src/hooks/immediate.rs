//! `glBegin` to `glEnd` as one erg, and the compiling of display lists.

use ergscope_model::ErgKind;

use crate::action::{Action, Arg, Mode, Runs, Target};
use crate::context::{Held, with};
use crate::lists::Compiling;
use crate::symbols::hooks;

/// The last mode that `glBegin` takes.
const PATCHES: u32 = 0xE;

static BEGIN: Action =
    Action { name: "glBegin", kind: ErgKind::Draw, runs: Runs::Immediate, keys: &["mode"] };

fn begin(mode: Mode, call: impl Fn()) {
    let mut held = Held::take();
    held.run(|context| {
        context.compiling.iter_mut().for_each(|list| list.expect(&context.group, false, true));
        context.begin_erg(&BEGIN, Target::Bound, &[mode.value()], &call);
        if context.group.has_open_lists.is_raised() {
            // The end may come from a list, unseen.
            context.end_erg();
        } else {
            context.is_between = true;
        }
    });
    call();
}

fn end(call: impl Fn()) {
    let mut held = Held::take();
    call();
    held.0.iter_mut().for_each(|context| context.is_between = false);
    held.run(|context| {
        context.compiling.iter_mut().for_each(|list| list.expect(&context.group, true, false));
        context.end_erg();
    });
}

/// A list may end while its own `glBegin` is open.
fn end_list() {
    let mut held = Held::take();
    held.0.iter_mut().for_each(|it| it.is_between &= it.compiling.as_ref().is_none_or(|list| list.executes));
    held.run(|context| {
        context.compiling.iter_mut().for_each(|list| list.expect(&context.group, false, false));
        context.set_compiling(None);
    });
}

hooks! {
    glBegin(mode: Mode) = |call| if mode.0 <= PATCHES { begin(mode, call) } else { call() };
    glEnd() = |call| end(call);

    glNewList(list: u32, mode: u32) = |call| {
        call();
        with(|context| {
            if context.compiling.is_none() && context.device().has_fixed_function {
                context.set_compiling(Compiling::new(list, mode));
            }
        });
    };
    glEndList() = |call| {
        call();
        end_list();
    };
}
