//! The display list that a context is compiling.

use crate::gl;
use crate::state::share_group::ShareGroup;

pub struct OpenList {
    /// Whether the list's commands also run while they are compiled.
    pub executes: bool,
    /// Whether the list has a `glBegin` whose `glEnd` has not come yet.
    is_in_begin_end: bool,
}

impl OpenList {
    /// Returns `None` for arguments that `glNewList` refuses.
    pub fn new(list: u32, mode: u32) -> Option<Self> {
        let is_valid = list != 0 && matches!(mode, gl::COMPILE | gl::COMPILE_AND_EXECUTE);
        is_valid.then_some(Self { executes: mode == gl::COMPILE_AND_EXECUTE, is_in_begin_end: false })
    }

    /// Notes a `glBegin` (`true`) or a `glEnd` (`false`) in the list.
    pub fn set_in_begin_end(&mut self, group: &ShareGroup, is_in_begin_end: bool) {
        if self.is_in_begin_end == is_in_begin_end {
            group.has_unbalanced_lists.set();
        }
        self.is_in_begin_end = is_in_begin_end;
    }

    /// Notes the end of the list.
    pub fn close(&self, group: &ShareGroup) {
        if self.is_in_begin_end {
            group.has_unbalanced_lists.set();
        }
    }
}
