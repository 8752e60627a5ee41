//! The hook that every erg goes through.

use crate::context::CurrentContext;
use crate::state::command::{ArgValue, DrawTarget, ErgCommand};

/// Records the program's `call` as one erg.
pub fn run_erg(command: &'static ErgCommand, target: DrawTarget, values: &[ArgValue], call: &dyn Fn()) {
    let mut current = CurrentContext::take();
    let is_skipped = current.run(|context| context.begin_erg(command, target, values, call)) == Some(true);
    if !is_skipped {
        call();
    }
    current.run(|context| context.end_erg());
}

/// Declares hooks that are ergs, each as `ERG_KIND, SHADER_USE, DRAW_TARGET => NAME | ALIASES (PARAMETERS);`. The
/// capture has the first name for all aliases, and the parameters' names as the keys of the arguments.
macro_rules! ergs {
    ($($kind:ident, $shader_use:ident, $target:expr => $name:ident $(| $alias:ident)* ($($arg:ident: $type:ty),* $(,)?);)+) => {
        $crate::interpose::hooks! {$(
            $name $(| $alias)* ($($arg: $type),*) = |call| {
                #[allow(unused_imports)]
                use $crate::state::command::{ErgCommand, Arg, ShaderUse, DrawTarget::*};
                static COMMAND: ErgCommand = ErgCommand {
                    name: stringify!($name),
                    kind: ergscope_model::ErgKind::$kind,
                    shader_use: ShaderUse::$shader_use,
                    keys: &[$(stringify!($arg)),*],
                };
                $crate::hooks::erg::run_erg(&COMMAND, $target, &[$($arg.value()),*], &call)
            };
        )+}
    };
}

pub(super) use ergs;
