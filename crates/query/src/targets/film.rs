//! All snapshots of one target, and the target that they leave at any point.

use ergscope_capture::{Capture, Error, schema};
use ergscope_model::targets::{Cause, MOST_BUDGET_MIB, MOST_TARGET_BYTES, TILE};
use ergscope_model::texel::Texel;

use crate::Result;

const SIDE: usize = TILE as usize;

pub struct Shot {
    pub erg: u32,
    pub cause: Cause,
    tiles: Vec<(u32, Vec<u8>)>,
}

pub struct Film {
    pub target: schema::Target,
    pub texel: Texel,
    pub shots: Vec<Shot>,
}

/// Each has an entry for each pixel, row by row.
pub struct Still {
    pub pixels: Vec<u8>,
    /// By ergs, and not by clears of a pass or by earlier work.
    pub changes: Vec<u16>,
    pub is_marked: Vec<bool>,
}

impl Film {
    pub fn read(capture: &Capture, target: &schema::Target, snapshots: &[schema::Snapshot]) -> Result<Self> {
        let damaged =
            |problem: &str| Error::damaged(capture.path(), format!("target {}: {problem}", target.id));
        let texel = Texel::of(&target.format).ok_or_else(|| damaged("its format is unknown"))?;
        let bytes = (u64::from(target.width) * u64::from(target.height)).saturating_mul(texel.bytes as u64);
        (1..=MOST_TARGET_BYTES)
            .contains(&bytes)
            .then_some(())
            .ok_or_else(|| damaged("it is empty or too large"))?;
        let own = (0u32..).zip(snapshots).filter(|it| it.1.target == target.id);
        let (rows, mut shots): (Vec<_>, Vec<_>) =
            own.map(|(row, it)| (row, Shot { erg: it.erg, cause: it.cause, tiles: Vec::new() })).unzip();
        let tiles_before = |row: Option<&u32>, more| {
            snapshots[..row.map_or(0, |&it| it as usize + more)].iter().map(|it| u64::from(it.tiles)).sum()
        };
        let count = target.width.div_ceil(TILE) * target.height.div_ceil(TILE);
        let mut left = 2 * ((MOST_BUDGET_MIB as usize) << 20);
        capture.scan(
            tiles_before(rows.first(), 0)..tiles_before(rows.last(), 1),
            &[],
            |it: schema::Tile| {
                let Ok(position) = rows.binary_search(&it.snapshot) else { return Ok(()) };
                left = left.checked_sub(it.pixels.len()).ok_or_else(|| damaged("it has too many tiles"))?;
                let fits = it.tile < count && it.pixels.len() == SIDE * SIDE * texel.bytes;
                shots[position].tiles.push((it.tile, it.pixels));
                fits.then_some(()).ok_or_else(|| damaged("a tile does not fit it"))
            },
        )?;
        Ok(Self { target: target.clone(), texel, shots })
    }

    /// After the first `count` shots. The pixels that ergs change are marked where `marks` says so.
    pub fn still(&self, count: usize, marks: impl Fn(u32) -> bool) -> Still {
        let width = self.target.width as usize;
        let height = self.target.height as usize;
        let bytes = self.texel.bytes;
        let all = width * height;
        let mut still =
            Still { pixels: vec![0; all * bytes], changes: vec![0; all], is_marked: vec![false; all] };
        for shot in &self.shots[..count] {
            let is_erg = shot.cause == Cause::Erg;
            let is_marked = marks(shot.erg);
            for (tile, pixels) in &shot.tiles {
                let [x, y] = [*tile as usize % width.div_ceil(SIDE), *tile as usize / width.div_ceil(SIDE)]
                    .map(|it| it * SIDE);
                for (y, row) in (y..height).zip(pixels.chunks(SIDE * bytes)) {
                    let first = y * width + x;
                    let length = SIDE.min(width - x);
                    let old = &mut still.pixels[first * bytes..][..length * bytes];
                    let new = &row[..length * bytes];
                    let pairs = (first..).zip(old.chunks(bytes).zip(new.chunks(bytes)));
                    for (at, _) in pairs.take_while(|_| is_erg).filter(|(_, (old, new))| old != new) {
                        still.changes[at] = still.changes[at].saturating_add(1);
                        still.is_marked[at] |= is_marked;
                    }
                    old.copy_from_slice(new);
                }
            }
        }
        still
    }

    /// The pixel's bytes after each shot. `None` for one outside the target.
    pub fn pixel(&self, x: u32, y: u32) -> Option<Vec<&[u8]>> {
        (x < self.target.width && y < self.target.height).then_some(())?;
        let tile = y / TILE * self.target.width.div_ceil(TILE) + x / TILE;
        let start = (y % TILE * TILE + x % TILE) as usize * self.texel.bytes;
        let mut last = &[0; 16][..];
        let all = self.shots.iter().map(|shot| {
            last = shot.tiles.iter().find(|it| it.0 == tile).map_or(last, |it| &it.1[start..]);
            &last[..self.texel.bytes]
        });
        Some(all.collect())
    }
}
