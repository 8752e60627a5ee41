//! Snapshots of render targets: their limits, and why each is taken.

use serde::{Deserialize, Serialize};

use crate::word_enum;

/// The side of a tile, in pixels.
pub const TILE: u32 = 16;
/// The most that the budget of tiles may be.
pub const MOST_BUDGET_MIB: u32 = 1024;
/// For the pixels of one target.
pub const MOST_TARGET_BYTES: u64 = 512 << 20;

word_enum! {
    /// What came before a snapshot.
    Cause, "a cause of a snapshot" {
        Erg = "erg",
        /// The next three come before their erg.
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
    /// A label, a render pass's or a framebuffer's name, or a path of them.
    pub pass: Option<String>,
    /// Where each draw is tested for why it does not show.
    pub pixel: Option<[u32; 2]>,
}

impl Wish {
    /// `open` are the names around an erg, from the outside in.
    pub fn takes<'a>(&self, open: impl Iterator<Item = &'a str>) -> bool {
        let path = || open.fold("/".to_owned(), |path, name| format!("{path}{name}/"));
        self.pass.as_ref().is_none_or(|pass| path().contains(&format!("/{pass}/")))
    }
}
