//! The rows of `--snapshots`. They wait for the end, because a later frame may take their place.

use std::collections::HashMap;

use ergscope_capture::{Result, Writer, schema};
use ergscope_protocol::config::{SnapshotConfig, SnapshotStart};
use ergscope_protocol::record::ObjectId;
use ergscope_protocol::snapshots::{self, MissingSnapshots};

use crate::Trigger;
use crate::listen::Process;

const PART_BYTES: usize = 32 << 20;
/// Frame 0 holds the start-up.
const USUAL_FRAME: u64 = 1;

#[derive(Debug, Clone)]
pub struct SnapshotOptions {
    pub pass: Option<String>,
    pub budget_bytes: u64,
}

impl SnapshotOptions {
    pub(crate) fn config(&self, trigger: &Trigger, is_live: bool) -> SnapshotConfig {
        let start = match &trigger.frames {
            _ if is_live => SnapshotStart::OnRequest,
            _ if !trigger.counts_from_start() => SnapshotStart::WhenArmed,
            frames => SnapshotStart::Frame(frames.as_ref().map_or(USUAL_FRAME, |frames| frames.start)),
        };
        SnapshotConfig { budget_bytes: self.budget_bytes, start, pass: self.pass.clone() }
    }

    /// For a capture that got none.
    pub(crate) fn why_none(&self) -> String {
        let place = self.pass.as_ref().map_or(String::new(), |pass| format!(" in a pass called {pass:?}"));
        format!(
            "No snapshots were taken, because nothing was drawn{place} in their frame or the next {}",
            snapshots::MAX_FRAMES_TRIED - 1
        )
    }
}

#[derive(Default)]
pub struct Snapshots {
    /// The process and the epoch of the frame.
    frame: Option<(Process, u64)>,
    ids: HashMap<ObjectId, u32>,
    targets: Vec<schema::Target>,
    rows: Vec<schema::Snapshot>,
    tiles: Vec<schema::Tile>,
    tests: Vec<schema::PixelTest>,
    pub missing: MissingSnapshots,
}

impl Snapshots {
    pub fn has_frame(&self) -> bool {
        self.frame.is_some()
    }

    /// `first_erg` is that of their batch.
    pub fn add(&mut self, process: Process, first_erg: u32, taken: snapshots::BatchSnapshots) {
        match self.frame {
            Some((first, _)) if first != process => {
                return self.missing.add("Only the first process that drew has snapshots".into(), 1);
            }
            Some((_, epoch)) if epoch > taken.epoch => return,
            Some((_, epoch)) if epoch == taken.epoch => {}
            _ => *self = Self { frame: Some((process, taken.epoch)), ..Self::default() },
        }
        taken.missing.0.into_iter().for_each(|(sentence, count)| self.missing.add(sentence, count));
        self.tests.extend(taken.tests.into_iter().map(
            |snapshots::PixelTest { erg, pixel: [x, y], outcome }| schema::PixelTest {
                erg: first_erg + erg,
                x,
                y,
                outcome,
            },
        ));
        for snapshots::Snapshot { erg, target, cause, mut tiles } in taken.snapshots {
            let target = *self.ids.entry(target.id).or_insert_with(|| {
                let id = self.targets.len() as u32;
                let snapshots::Target {
                    name,
                    format,
                    own_format,
                    size: [width, height],
                    samples,
                    bottom_up,
                    ..
                } = (*target).clone();
                self.targets.push(schema::Target {
                    id,
                    name,
                    format,
                    own_format,
                    width,
                    height,
                    samples,
                    bottom_up,
                });
                id
            });
            let snapshot = self.rows.len() as u32;
            tiles.sort_by_key(|it| it.0);
            self.rows.push(schema::Snapshot {
                target,
                erg: first_erg + erg,
                cause,
                tiles: tiles.len() as u32,
            });
            self.tiles.extend(tiles.into_iter().map(|(tile, pixels)| schema::Tile {
                snapshot,
                tile,
                pixels: pixels.into_vec(),
            }));
        }
    }

    /// Call this once.
    pub fn write(&mut self, writer: &mut Writer) -> Result<()> {
        let widest = self.tiles.iter().map(|it| it.pixels.len()).max().unwrap_or(1);
        std::mem::take(&mut self.tiles)
            .chunks(PART_BYTES / widest)
            .try_for_each(|part| writer.append(part))?;
        writer.append(&self.targets)?;
        writer.append(&self.rows)?;
        writer.append(&self.tests)
    }
}
