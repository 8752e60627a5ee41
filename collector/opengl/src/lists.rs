//! The display list that a context is compiling. A call of the probe's would land in it.

use crate::group::Group;

pub struct Compiling {
    /// Whether its commands also run.
    pub executes: bool,
    is_between: bool,
}

impl Compiling {
    /// `None` where `glNewList` fails.
    pub fn new(list: u32, mode: u32) -> Option<Self> {
        const COMPILE: u32 = 0x1300;
        const COMPILE_AND_EXECUTE: u32 = 0x1301;
        (list != 0 && matches!(mode, COMPILE | COMPILE_AND_EXECUTE))
            .then_some(Self { executes: mode == COMPILE_AND_EXECUTE, is_between: false })
    }

    /// For `glBegin` and `glEnd`, and with `false` for the end of the list.
    pub fn expect(&mut self, group: &Group, was_between: bool, is_between: bool) {
        if std::mem::replace(&mut self.is_between, is_between) != was_between {
            group.has_open_lists.raise();
        }
    }
}
