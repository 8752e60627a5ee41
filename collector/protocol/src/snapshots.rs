//! What a probe tells of the snapshots that it took of render targets.

use std::collections::BTreeMap;
use std::sync::Arc;

use ergscope_model::NoticeKind;
use ergscope_model::targets::{Cause, Outcome, TILE};
use serde::{Deserialize, Serialize};

use crate::record::{Batch, Event, ObjectId};

/// A frame that draws nothing in the pass hands its turn on to the next, so many times.
pub const MAX_FRAMES_TRIED: u64 = 16;

pub const OVER_BUDGET: &str = "The snapshots stop short of the frame's end, because they filled their budget. Name a pass, \
    or raise --snapshot-budget";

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
    /// Its columns and rows.
    pub fn tiles(&self) -> [u32; 2] {
        self.size.map(|side| side.div_ceil(TILE))
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    /// The position of its erg among the batch's.
    pub erg: u32,
    pub target: Arc<Target>,
    pub cause: Cause,
    pub tiles: Vec<(u32, serde_bytes::ByteBuf)>,
}

/// Why one draw does or does not show at the pixel that the user chose.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct PixelTest {
    /// The position of the draw among the ergs of its batch.
    pub erg: u32,
    pub pixel: [u32; 2],
    /// `None` if the draw does not cover the pixel.
    pub outcome: Option<Outcome>,
}

/// Those of one batch.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct BatchSnapshots {
    /// Each frame with snapshots has its own, and starts from targets of zeros.
    pub epoch: u64,
    /// When the probe had read them, which takes the CPU from the program too.
    pub read_ns: u64,
    pub snapshots: Vec<Snapshot>,
    pub tests: Vec<PixelTest>,
    pub missing: MissingSnapshots,
}

/// Sentences on what has no snapshots, and how often.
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
    /// Takes the times from a batch that snapshots have slowed. They would be mostly those of the copies.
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
        self.losses.iter_mut().for_each(|lost| lost.covers_ns = None);
        self.disturbed_until_ns = self.end_ns.take().or(Some(ergscope_platform::now_ns()));
        self.start_ns = None;
    }
}
