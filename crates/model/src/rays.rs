//! Ray tracing: the kinds of acceleration structures and of their builds.

use crate::word_enum;

word_enum! {
    Level, "a level" {
        Top = "top",
        Bottom = "bottom",
    }
}

word_enum! {
    BuildMode, "a kind of build" {
        Build = "build",
        Update = "update",
        Clone = "clone",
        Compact = "compact",
    }
}

/// A capture holds at most this many builds, and this many instances.
pub const MAX_STRUCTURE_ROWS: u32 = 1_000_000;

/// A box, as its lowest corner and its highest.
pub type Bounds = [[f32; 3]; 2];
