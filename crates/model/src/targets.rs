//! Snapshots of render targets: their limits, and why each is taken.

use serde::{Deserialize, Serialize};

use crate::word_enum;

/// The side of a tile, in pixels.
pub const TILE: u32 = 16;
/// The largest memory budget for tiles that a user may ask for.
pub const MAX_BUDGET_MIB: u32 = 1024;
/// The largest size that the pixels of one target may have.
pub const MAX_TARGET_BYTES: u64 = 512 << 20;

word_enum! {
    /// What gave a target the content that a snapshot shows.
    Cause, "a cause of a snapshot" {
        Erg = "erg",
        /// This cause and the next two describe the content before the snapshot's erg.
        Clear = "clear",
        Undefined = "undefined",
        Earlier = "earlier",
    }
}

word_enum! {
    /// How far a draw that covers a pixel got there.
    Outcome, "an outcome of a test" {
        Discarded = "discarded",
        FailedStencil = "failed_stencil",
        FailedDepth = "failed_depth",
        Passed = "passed",
    }
}

/// What to take snapshots of.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Wish {
    /// The pass to keep to: a label, the name of a render pass or a framebuffer, or a path of those.
    pub pass: Option<String>,
    /// The pixel at which each draw is tested, to find out why it does not show.
    pub pixel: Option<[u32; 2]>,
}

impl Wish {
    /// Whether an erg gets a snapshot. `open` are the names of the passes around it, outermost first.
    pub fn takes<'a>(&self, open: impl Iterator<Item = &'a str>) -> bool {
        let path = || open.fold("/".to_owned(), |path, name| format!("{path}{name}/"));
        self.pass.as_ref().is_none_or(|pass| path().contains(&format!("/{pass}/")))
    }
}
