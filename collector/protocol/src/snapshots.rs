//! What a probe tells of the snapshots that it took of render targets.

use std::collections::BTreeMap;
use std::sync::Arc;

use ergscope_model::NoticeKind;
use ergscope_model::targets::{Cause, Outcome, TILE};
use serde::{Deserialize, Serialize};

use crate::record::{Batch, Event, ObjectId};

/// If a frame draws nothing in the chosen pass, the next one gets the snapshots instead. This many frames are tried.
pub const MAX_FRAMES_TRIED: u64 = 16;

pub const OVER_BUDGET: &str = "The snapshots stop short of the frame's end, because they filled their budget. Name a pass, \
    or raise --snapshot-budget";

/// An image that ergs draw to: one aspect of one attachment.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub id: ObjectId,
    pub name: String,
    /// The format of the pixels in its tiles.
    pub format: String,
    /// The target's own format, if its pixels were read in another.
    pub own_format: Option<String>,
    pub size: [u32; 2],
    pub samples: u32,
    pub bottom_up: bool,
}

impl Target {
    /// Returns the number of columns and rows of tiles.
    pub fn tiles(&self) -> [u32; 2] {
        self.size.map(|side| side.div_ceil(TILE))
    }
}

/// The tiles of one target that have changed since its last snapshot.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The position of its erg among the batch's.
    pub erg: u32,
    pub target: Arc<Target>,
    pub cause: Cause,
    /// The number and the pixels of each tile.
    pub tiles: Vec<(u32, serde_bytes::ByteBuf)>,
}

/// Why one draw does or does not show at the pixel that the user chose.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct PixelTest {
    /// The position of the draw among the ergs of its batch.
    pub erg: u32,
    pub pixel: [u32; 2],
    /// What became of the draw at the pixel, or `None` if the draw does not cover it.
    pub outcome: Option<Outcome>,
}

/// All that a probe has read from the targets of one batch.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BatchSnapshots {
    /// A number for the frame with the snapshots. In each epoch, the targets start as zeros.
    pub epoch: u64,
    /// When the probe had finished reading, which takes the CPU from the program too.
    pub read_ns: u64,
    pub snapshots: Vec<Snapshot>,
    pub tests: Vec<PixelTest>,
    pub missing: MissingSnapshots,
}

/// Sentences that tell the user what has no snapshots, each with how often it applies.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct MissingSnapshots(pub BTreeMap<String, u64>);

impl MissingSnapshots {
    pub fn add(&mut self, sentence: String, count: u64) {
        *self.0.entry(sentence).or_default() += count;
    }

    pub fn erg(&mut self, why: &str) {
        self.add(
            format!("These ergs have no snapshots, because {why}. What they changed counts as earlier work"),
            1,
        );
    }

    pub fn target(&mut self, name: &str, why: &str) {
        self.0.insert(format!("{name} has no snapshots, because {why}"), 1);
    }

    pub fn test(&mut self, why: &str) {
        self.add(format!("These draws were not tested at the pixel, because {why}"), 1);
    }
}

impl Batch {
    /// Removes the times of a batch that snapshots have slowed. They would be mostly the times of the copies.
    pub fn disturb(&mut self) {
        self.events.retain(|event| !matches!(event, Event::Barriers { .. }));
        for event in &mut self.events {
            match event {
                Event::Erg { start_end_ns, .. } => *start_end_ns = None,
                Event::Begin { at_ns, .. } | Event::End { at_ns, .. } => *at_ns = None,
                Event::OverrideTag(_) | Event::Barriers { .. } => {}
            }
        }
        self.losses.retain(|lost| !matches!(lost.kind, NoticeKind::Untimed | NoticeKind::TimedWhole));
        for loss in &mut self.losses {
            loss.covers_ns = None;
        }
        self.disturbed_until_ns = self.end_ns.take().or(Some(ergscope_platform::now_ns()));
        self.start_ns = None;
    }
}
