//! The hooks, filed by the family of their commands. Each passes the program's call on unchanged, and once, unless
//! the user has replaced its shader or runs an experiment.

mod copies;
mod draws;
mod immediate;
mod labels;
mod passes;
mod programs;
mod queries;
#[cfg(test)]
mod tests;
mod unsupported;
mod waits;

use std::ffi::{CStr, c_char};

use crate::action::{Action, Target, Value};
use crate::context::Held;
use crate::symbols::Hook;

pub const ALL: &[&[&Hook]] = &[
    copies::HOOKS,
    draws::HOOKS,
    immediate::HOOKS,
    labels::HOOKS,
    passes::HOOKS,
    programs::HOOKS,
    queries::HOOKS,
    unsupported::HOOKS,
    waits::HOOKS,
];

fn erg(action: &'static Action, target: Target, values: &[Value], call: &dyn Fn()) {
    let mut held = Held::take();
    held.run(|context| context.begin_erg(action, target, values, call));
    if !held.0.as_ref().is_some_and(|context| context.skips_erg()) {
        call();
    }
    held.run(|context| context.end_erg());
}

/// Declares hooks that are ergs: `KIND, RUNS, TARGET: NAMES (PARAMETERS);`. The first name stands for its aliases, and
/// the parameters' names are the keys of the arguments.
macro_rules! ergs {
    ($($kind:ident, $runs:ident, $target:expr => $name:ident $(| $alias:ident)* ($($arg:ident: $type:ty),* $(,)?);)+) => {
        $crate::symbols::hooks! {$(
            $name $(| $alias)* ($($arg: $type),*) = |call| {
                #[allow(unused_imports)]
                use $crate::action::{Action, Arg, Runs, Target::*};
                static ACTION: Action = Action {
                    name: stringify!($name),
                    kind: ergscope_model::ErgKind::$kind,
                    runs: Runs::$runs,
                    keys: &[$(stringify!($arg)),*],
                };
                $crate::hooks::erg(&ACTION, $target, &[$($arg.value()),*], &call)
            };
        )+}
    };
}

use ergs;

/// An array that the program has passed.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Array<T>(*const T);

impl<T> Array<T> {
    /// The driver refuses a negative count.
    fn of<'a>(self, count: impl TryInto<usize>) -> &'a [T] {
        let count = count.try_into().ok().filter(|_| !self.0.is_null());
        // SAFETY: the program passes so many, and they last while the hook runs.
        count.map_or(&[], |count| unsafe { std::slice::from_raw_parts(self.0, count) })
    }
}

#[derive(Clone, Copy)]
#[repr(transparent)]
pub struct Text(*const c_char);

impl Text {
    pub fn whole<'a>(self) -> &'a CStr {
        // SAFETY: the program passes a C string, which lasts while the hook runs.
        if self.0.is_null() { c"" } else { unsafe { CStr::from_ptr(self.0) } }
    }

    /// It ends with a zero if `length` is negative. Some programs count that zero in.
    fn of(self, length: i32) -> String {
        let bytes = if length < 0 { self.whole().to_bytes() } else { Array(self.0.cast::<u8>()).of(length) };
        String::from_utf8_lossy(bytes).trim_end_matches('\0').to_owned()
    }
}
