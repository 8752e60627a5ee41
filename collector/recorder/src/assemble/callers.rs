//! Adds a stack to the capture's call tree when work first refers to it.

use ergscope_capture::CaptureBuilder;
use ergscope_capture::builder::{CallerHandle, NewCaller};

use crate::items::Caller;

/// The node of each [`Caller`] that has one, by the caller's number.
#[derive(Default)]
pub struct CallerHandles(Vec<Option<CallerHandle>>);

impl CallerHandles {
    pub fn get(&mut self, builder: &mut CaptureBuilder, caller: Option<&Caller>) -> Option<CallerHandle> {
        let caller = caller?;
        if let Some(&known @ Some(_)) = self.0.get(caller.number) {
            return known;
        }
        let parent = self.get(builder, caller.parent.as_deref());
        let Caller { number, kind, ref name, ref file, line, is_library, .. } = *caller;
        let handle =
            builder.add_caller(parent, NewCaller { kind, name, file: file.as_deref(), line, is_library });
        if self.0.len() <= number {
            self.0.resize(number + 1, None);
        }
        self.0[number] = handle;
        handle
    }
}
