//! Counts the commands that are ergs, by name and by kind.

use std::ops::AddAssign;

use serde_json::{Value, json};

macro_rules! commands {
    ($($kind:literal: $($name:ident),+;)+) => {
        /// A command's name, without its `vkCmd`.
        #[derive(Clone, Copy)]
        pub(super) enum Command { $($($name,)+)+ }
        /// The name and the kind of each `Command`.
        const COMMANDS: &[(&str, &str)] = &[$($((concat!("vkCmd", stringify!($name)), $kind),)+)+];
    };
}

commands! {
    "draw": Draw, DrawIndexed, DrawIndirect, DrawMeshTasksEXT, DrawIndexedIndirect, DrawIndirectCount,
        DrawIndexedIndirectCount, DrawMultiEXT, DrawMultiIndexedEXT, DrawIndirectByteCountEXT,
        DrawMeshTasksIndirectEXT, DrawMeshTasksIndirectCountEXT;
    "dispatch": Dispatch, DispatchIndirect, DispatchBase;
    "clear": ClearColorImage, ClearDepthStencilImage, ClearAttachments, FillBuffer;
    "copy": UpdateBuffer, CopyBuffer, CopyBufferToImage, CopyImageToBuffer, CopyImage, BlitImage,
        ResolveImage, CopyBuffer2, CopyBufferToImage2, CopyImageToBuffer2, CopyImage2, BlitImage2,
        ResolveImage2, CopyAccelerationStructureKHR;
    "rays": TraceRaysKHR, TraceRaysIndirectKHR;
    "builds": BuildAccelerationStructuresKHR;
}

/// How many times each command runs.
#[derive(Clone, Copy)]
pub struct ErgCounts([u32; COMMANDS.len()]);

impl ErgCounts {
    pub const NONE: Self = Self([0; COMMANDS.len()]);

    pub(super) fn count(&mut self, command: Command) {
        self.0[command as usize] += 1;
    }

    pub fn by_command(&self) -> Value {
        self.executed().map(|((name, _), count)| (name, count)).collect()
    }

    /// Counts the ergs by kind. The four common kinds are listed even when they are zero.
    pub fn by_kind(&self) -> Value {
        let mut kinds = json!({ "draw": 0, "dispatch": 0, "clear": 0, "copy": 0 });
        for ((_, kind), count) in self.executed() {
            kinds[kind] = (kinds[kind].as_u64().unwrap_or(0) + u64::from(count)).into();
        }
        kinds
    }

    fn executed(&self) -> impl Iterator<Item = ((&'static str, &'static str), u32)> {
        COMMANDS.iter().copied().zip(self.0).filter(|&(_, count)| count > 0)
    }
}

impl AddAssign for ErgCounts {
    fn add_assign(&mut self, other: Self) {
        for (count, more) in self.0.iter_mut().zip(other.0) {
            *count += more;
        }
    }
}
