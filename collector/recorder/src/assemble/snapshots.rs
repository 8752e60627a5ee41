//! Collects the tables of `--snapshots`, which hold one frame's render targets.

use std::collections::HashMap;

use ergscope_capture::{Result, Writer, schema};
use ergscope_model::{Notice, NoticeKind};
use ergscope_protocol::record::ObjectId;
use ergscope_protocol::snapshots::{BatchSnapshots, MissingSnapshots, Snapshot, Target};

use crate::items::ConnectionId;

/// Showing a tile reads the whole Parquet part that holds it, so parts are kept to this size.
const MAX_PART_BYTES: usize = 32 << 20;

/// Identifies the frame whose snapshots are being kept.
#[derive(Clone, Copy)]
struct SnapshotFrame {
    connection: ConnectionId,
    /// A frame with a higher epoch takes this one's place.
    epoch: u64,
}

#[derive(Default)]
pub struct Snapshots {
    frame: Option<SnapshotFrame>,
    target_ids: HashMap<ObjectId, u32>,
    targets: Vec<schema::Target>,
    snapshots: Vec<schema::Snapshot>,
    tiles: Vec<schema::Tile>,
    pixel_tests: Vec<schema::PixelTest>,
    missing: MissingSnapshots,
}

impl Snapshots {
    pub fn has_frame(&self) -> bool {
        self.frame.is_some()
    }

    /// Adds the snapshots of a batch whose ergs have the ids from `first_erg` on.
    pub fn add(&mut self, connection: ConnectionId, first_erg: u32, batch: &BatchSnapshots) {
        match self.frame {
            Some(frame) if frame.connection != connection => {
                return self.missing.add("Only the first process that drew has snapshots".into(), 1);
            }
            Some(frame) if frame.epoch > batch.epoch => return,
            Some(frame) if frame.epoch == batch.epoch => {}
            _ => {
                *self =
                    Self { frame: Some(SnapshotFrame { connection, epoch: batch.epoch }), ..Self::default() }
            }
        }

        for (sentence, count) in &batch.missing.0 {
            self.missing.add(sentence.clone(), *count);
        }
        for test in &batch.tests {
            let [x, y] = test.pixel;
            self.pixel_tests.push(schema::PixelTest {
                erg: first_erg + test.erg,
                x,
                y,
                outcome: test.outcome,
            });
        }
        for snapshot in &batch.snapshots {
            self.add_snapshot(first_erg, snapshot);
        }
    }

    fn add_snapshot(&mut self, first_erg: u32, snapshot: &Snapshot) {
        let id = self.snapshots.len() as u32;
        let target = self.target_id(&snapshot.target);
        let tiles = snapshot.tiles.len() as u32;
        self.snapshots.push(schema::Snapshot {
            target,
            erg: first_erg + snapshot.erg,
            cause: snapshot.cause,
            tiles,
        });

        let first_tile = self.tiles.len();
        for (tile, pixels) in &snapshot.tiles {
            self.tiles.push(schema::Tile { snapshot: id, tile: *tile, pixels: pixels.to_vec() });
        }
        self.tiles[first_tile..].sort_by_key(|row| row.tile);
    }

    fn target_id(&mut self, target: &Target) -> u32 {
        *self.target_ids.entry(target.id).or_insert_with(|| {
            let id = self.targets.len() as u32;
            let [width, height] = target.size;
            self.targets.push(schema::Target {
                id,
                name: target.name.clone(),
                format: target.format.clone(),
                own_format: target.own_format.clone(),
                width,
                height,
                samples: target.samples,
                bottom_up: target.bottom_up,
            });
            id
        })
    }

    pub fn notices(&self) -> impl Iterator<Item = Notice> {
        let counted = self.missing.0.iter().filter(|(_, count)| **count > 0);
        counted.map(|(sentence, count)| NoticeKind::MissingSnapshots.notice(sentence, *count))
    }

    /// Call this once, at the end.
    pub fn write(&mut self, writer: &mut Writer) -> Result<()> {
        let tiles = std::mem::take(&mut self.tiles);
        let max_tile_bytes = tiles.iter().map(|tile| tile.pixels.len()).max().unwrap_or(1);
        for part in tiles.chunks(MAX_PART_BYTES / max_tile_bytes) {
            writer.append(part)?;
        }
        writer.append(&self.targets)?;
        writer.append(&self.snapshots)?;
        writer.append(&self.pixel_tests)
    }
}
