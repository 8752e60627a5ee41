//! All snapshots of one target, and the target that they leave at any point.

use ergscope_capture::{Capture, Error, schema};
use ergscope_model::targets::{Cause, MAX_BUDGET_MIB, MAX_TARGET_BYTES, TILE};
use ergscope_model::texel::Texel;

use crate::Result;

/// The width and the height of a tile, in pixels.
const TILE_SIDE: usize = TILE as usize;
/// A file with twice the tiles that a recording may keep is damaged, and must not fill the memory.
const MAX_TILE_BYTES: usize = 2 * ((MAX_BUDGET_MIB as usize) << 20);
/// The value of a pixel before its first snapshot. No texel is longer.
const BLANK_PIXEL: [u8; 16] = [0; 16];

struct Tile {
    /// The tile's position in the target, row by row.
    position: u32,
    pixels: Vec<u8>,
}

/// The tiles of a target that changed at one point of the frame.
pub struct Snapshot {
    pub erg: u32,
    pub cause: Cause,
    tiles: Vec<Tile>,
}

pub struct TargetSnapshots {
    pub target: schema::Target,
    pub texel: Texel,
    pub snapshots: Vec<Snapshot>,
}

/// A target at one point of the frame. Each list has an entry for each pixel, row by row.
pub struct TargetImage {
    pub pixels: Vec<u8>,
    /// How often ergs changed the pixel. Clears of a pass and earlier work do not count.
    pub changes: Vec<u16>,
    /// Whether a selected erg changed the pixel.
    pub is_marked: Vec<bool>,
}

impl TargetSnapshots {
    /// Reads the tiles of one target. `stored` is the whole table of snapshots, of all targets.
    pub fn read(capture: &Capture, target: &schema::Target, stored: &[schema::Snapshot]) -> Result<Self> {
        let damaged =
            |problem: &str| Error::damaged(capture.path(), format!("target {}: {problem}", target.id));
        let texel = Texel::of(&target.format).ok_or_else(|| damaged("its format is unknown"))?;
        let bytes = (u64::from(target.width) * u64::from(target.height)).saturating_mul(texel.bytes as u64);
        if !(1..=MAX_TARGET_BYTES).contains(&bytes) {
            return Err(damaged("it is empty or too large").into());
        }

        let mut rows = Vec::new();
        let mut snapshots = Vec::new();
        for (row, snapshot) in (0u32..).zip(stored).filter(|(_, snapshot)| snapshot.target == target.id) {
            rows.push(row);
            snapshots.push(Snapshot { erg: snapshot.erg, cause: snapshot.cause, tiles: Vec::new() });
        }

        let tiles_before =
            |row: u32| stored[..row as usize].iter().map(|snapshot| u64::from(snapshot.tiles)).sum();
        let tile_rows = match rows.first().zip(rows.last()) {
            Some((&first, &last)) => tiles_before(first)..tiles_before(last + 1),
            None => 0..0,
        };
        let tile_count = target.width.div_ceil(TILE) * target.height.div_ceil(TILE);
        let mut bytes_left = MAX_TILE_BYTES;
        capture.scan(tile_rows, &[], |tile: schema::Tile| {
            let Ok(snapshot) = rows.binary_search(&tile.snapshot) else { return Ok(()) };
            bytes_left =
                bytes_left.checked_sub(tile.pixels.len()).ok_or_else(|| damaged("it has too many tiles"))?;
            if tile.tile >= tile_count || tile.pixels.len() != TILE_SIDE * TILE_SIDE * texel.bytes {
                return Err(damaged("a tile does not fit it"));
            }
            snapshots[snapshot].tiles.push(Tile { position: tile.tile, pixels: tile.pixels });
            Ok(())
        })?;
        Ok(Self { target: target.clone(), texel, snapshots })
    }

    /// The target after its first `count` snapshots. It marks the pixels that the ergs of `is_selected` changed.
    pub fn image(&self, count: usize, is_selected: impl Fn(u32) -> bool) -> TargetImage {
        let area = self.target.width as usize * self.target.height as usize;
        let mut image = TargetImage {
            pixels: vec![0; area * self.texel.bytes],
            changes: vec![0; area],
            is_marked: vec![false; area],
        };
        for snapshot in &self.snapshots[..count] {
            let is_marked = is_selected(snapshot.erg);
            for tile in &snapshot.tiles {
                self.paste(&mut image, tile, snapshot.cause, is_marked);
            }
        }
        image
    }

    fn paste(&self, image: &mut TargetImage, tile: &Tile, cause: Cause, is_marked: bool) {
        let width = self.target.width as usize;
        let bytes = self.texel.bytes;
        let tiles_per_row = width.div_ceil(TILE_SIDE);
        let left = tile.position as usize % tiles_per_row * TILE_SIDE;
        let top = tile.position as usize / tiles_per_row * TILE_SIDE;
        let row_bytes = TILE_SIDE.min(width - left) * bytes;

        for (y, tile_row) in (top..self.target.height as usize).zip(tile.pixels.chunks(TILE_SIDE * bytes)) {
            let first_pixel = y * width + left;
            let old = &mut image.pixels[first_pixel * bytes..][..row_bytes];
            let new = &tile_row[..row_bytes];
            if cause == Cause::Erg {
                for (pixel, (old, new)) in (first_pixel..).zip(old.chunks(bytes).zip(new.chunks(bytes))) {
                    if old != new {
                        image.changes[pixel] = image.changes[pixel].saturating_add(1);
                        image.is_marked[pixel] |= is_marked;
                    }
                }
            }
            old.copy_from_slice(new);
        }
    }

    /// The pixel's bytes after each snapshot. `None` for a pixel outside the target.
    pub fn pixel(&self, x: u32, y: u32) -> Option<Vec<&[u8]>> {
        if x >= self.target.width || y >= self.target.height {
            return None;
        }
        let position = y / TILE * self.target.width.div_ceil(TILE) + x / TILE;
        let offset = (y % TILE * TILE + x % TILE) as usize * self.texel.bytes;
        let mut current = &BLANK_PIXEL[..];
        let mut values = Vec::new();
        for snapshot in &self.snapshots {
            if let Some(tile) = snapshot.tiles.iter().find(|tile| tile.position == position) {
                current = &tile.pixels[offset..];
            }
            values.push(&current[..self.texel.bytes]);
        }
        Some(values)
    }
}
