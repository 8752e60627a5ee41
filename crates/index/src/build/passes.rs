//! Reads the runs of passes, and numbers their paths.

use std::ops::Range;

use ergscope_api::LaneKind;
use ergscope_capture::{Batch, Texts, schema};
use ergscope_model::{PassKind, PathId};
use memmap2::MmapMut;
use rustc_hash::FxHashMap;

use super::lanes::Row;
use super::{Builder, Check, Names, Step, check_id, require};
use crate::layout::*;

const DEEPEST_PASS: u32 = 1000;
pub const COLUMNS: [&str; 9] =
    ["id", "track", "kind", "name", "parent", "start_ns", "duration_ns", "first_erg", "erg_count"];

struct Columns {
    id: Vec<u32>,
    track: Vec<u32>,
    kind: Texts,
    name: Texts,
    parent: Vec<u32>,
    start_ns: Vec<u64>,
    duration_ns: Vec<u64>,
    first_erg: Vec<u32>,
    erg_count: Vec<u32>,
}

impl Columns {
    fn of(batch: &Batch) -> Result<Self, String> {
        Ok(Self {
            id: batch.u32s("id", false)?,
            track: batch.u32s("track", false)?,
            kind: batch.texts("kind", false)?,
            name: batch.texts("name", false)?,
            parent: batch.u32s("parent", true)?,
            start_ns: batch.u64s("start_ns", true)?,
            duration_ns: batch.u64s("duration_ns", true)?,
            first_erg: batch.u32s("first_erg", false)?,
            erg_count: batch.u32s("erg_count", false)?,
        })
    }
}

pub fn kind(kinds: &mut Texts, row: usize) -> PassKind {
    PassKind::ALL[kinds.look_up(row, |word| word.parse().unwrap_or(PassKind::Label) as u32) as usize]
}

/// What a row takes from the pass around it.
pub struct Around {
    pub path: PathId,
    /// The innermost pass that has a duration, and its start.
    pub timed: u32,
    pub start_ns: u64,
}

/// `pass` must hold the ergs `ids`. This takes `ns` off what the innermost timed pass leaves unexplained.
#[inline]
pub fn enter(passes: &mut [PassRecord], pass: u32, ids: Range<u64>, ns: u64) -> Check<Around> {
    let Some(pass) = optional_id(pass) else {
        return Ok(Around { path: PathId::ROOT, timed: NO_ID, start_ns: NO_TIME });
    };
    let pass = passes.get(pass as usize).ok_or("the pass around it does not exist, or comes later")?;
    let around = Around { path: PathId(pass.path), timed: pass.timed, start_ns: pass.start_ns };
    let ergs = pass.ergs();
    require(u64::from(ergs.start) <= ids.start && ids.end <= ergs.end.into(), "it lies outside its pass")?;
    if let Some(timed) = passes.get_mut(around.timed as usize) {
        timed.unattributed_ns = timed.unattributed_ns.saturating_sub(optional_time(ns).unwrap_or(0));
    }
    Ok(around)
}

impl Builder<'_> {
    /// The ergs will yet change the records, so their map is returned.
    pub(super) fn read_passes(&mut self) -> Step<MmapMut> {
        let (tables, mut map);
        tables = self.tables;
        let count = tables.count::<schema::Pass>()?;
        let all_ergs = tables.count::<schema::Erg>()? as u64;
        (self.offsets.passes, map) = self.space.mutable(count * size_of::<PassRecord>())?;
        let passes: &mut [PassRecord] = bytemuck::cast_slice_mut(&mut map);
        let mut keys = self.space.array(count);
        let mut names = Names::default();
        let mut paths = FxHashMap::default();
        let mut depths = vec![0];
        tables.columns::<schema::Pass, _>(&COLUMNS, Columns::of, |id, it, row| {
            let track = it.track[row];
            let first_erg = it.first_erg[row];
            let erg_count = it.erg_count[row];
            let start_ns = it.start_ns[row];
            let duration_ns = it.duration_ns[row];
            let kind = kind(&mut it.kind, row);
            check_id(id, it.id[row])?;
            self.check_track(track)?;
            let ergs = u64::from(first_erg)..u64::from(first_erg) + u64::from(erg_count);
            require(ergs.end <= all_ergs, "its ergs do not exist")?;
            let around = enter(&mut passes[..id as usize], it.parent[row], ergs, duration_ns)?;
            let depth = depths[around.path.index()] + 1;
            require(depth <= DEEPEST_PASS, "passes nest more than 1,000 deep")?;
            let is_submit = kind == PassKind::Submit;
            let is_range = kind == PassKind::Range;
            let path = if is_submit {
                around.path.0
            } else {
                let name = it.name.look_up(row, |name| names.number(name));
                *paths.entry((around.path, name)).or_insert_with(|| {
                    let parent = Some(around.path);
                    let name = names.all[name as usize].clone();
                    depths.push(depth);
                    self.catalog.paths.push(PathEntry { parent, name, kind, depth, colour: None });
                    self.catalog.paths.len() as u32 - 1
                })
            };
            let is_timed = self.interval(start_ns, duration_ns)?;
            if is_timed {
                let kind = if is_submit { LaneKind::Submits } else { LaneKind::Passes };
                self.lanes.place(
                    Row { on_gpu: true, track: Some(track), kind, depth },
                    id,
                    start_ns,
                    duration_ns,
                )?;
            }
            passes[id as usize] = PassRecord {
                start_ns: optional_time(start_ns).unwrap_or(around.start_ns),
                duration_ns,
                // Between the ergs of a range the GPU is idle, or does other work.
                unattributed_ns: if is_range { 0 } else { duration_ns },
                first_erg,
                erg_count,
                path,
                timed: if is_timed { id } else { around.timed },
                is_submit: is_submit.into(),
                is_range: is_range.into(),
                is_sampled: self.sampled_tracks[track as usize].into(),
            };
            Ok(keys.push(path)?)
        })?;
        let prefix_sums = &mut self.offsets.pass_prefix_sums;
        prefix_sums.keys = keys.finish()?;
        prefix_sums.key_count = depths.len();
        prefix_sums.sum_count = 2 * depths.len();
        Ok(map)
    }
}
