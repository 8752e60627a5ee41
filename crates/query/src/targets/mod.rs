//! The render targets of a frame with snapshots: which one a selection shows, and the history of a pixel.

mod film;
mod picture;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use ergscope_api::Selection;
use ergscope_api::targets::*;
use ergscope_capture::schema;
use ergscope_index::SelectedErgs;
use ergscope_model::targets::*;
use ergscope_model::texel::Texel;
use ergscope_model::{NoticeKind, PathId};
use film::{Film, Still};

use crate::{Analysis, Error, Result};

/// Of each of the small tables.
const MOST_ROWS: u64 = 4_000_000;

#[derive(Default)]
pub struct Kept {
    tables: OnceLock<Tables>,
    /// The last that was asked for.
    film: Mutex<Option<Arc<Film>>>,
}

struct Tables {
    targets: Vec<schema::Target>,
    snapshots: Vec<schema::Snapshot>,
    tests: Vec<schema::PixelTest>,
}

fn numbers(texel: &Texel, bytes: &[u8]) -> Vec<Number> {
    let number = |value: f64| if value.is_finite() { value.into() } else { value.to_string().into() };
    texel.values(bytes).into_iter().take(texel.letters().len()).map(number).collect()
}

impl Analysis {
    fn snapshot_tables(&self) -> Result<&Tables> {
        if let Some(tables) = self.targets.tables.get() {
            return Ok(tables);
        }
        let mut snapshots = self.capture.read::<schema::Snapshot>(0..MOST_ROWS)?;
        let is_known =
            |it: &schema::Snapshot| it.erg < self.index.erg_count() + u32::from(it.cause != Cause::Erg);
        snapshots.truncate(snapshots.iter().take_while(|it| is_known(it)).count());
        let targets = self.capture.read(0..MOST_ROWS)?;
        let tests = self.capture.read(0..MOST_ROWS)?;
        Ok(self.targets.tables.get_or_init(|| Tables { targets, snapshots, tests }))
    }

    /// From the first erg with a snapshot to the last, and their frame.
    pub(crate) fn snapshot_ergs(&self) -> Option<(Range<u32>, Option<u32>)> {
        let all =
            &(self.capture.rows::<schema::Snapshot>() > 0).then(|| self.snapshot_tables().ok())??.snapshots;
        let first = all.first()?;
        let last = all.iter().rfind(|it| it.cause == Cause::Erg).or(all.last())?;
        Some((first.erg..last.erg + 1, self.index.frame_of(first.erg)))
    }

    pub fn target_rows(&self) -> Result<Vec<TargetRow>> {
        let Tables { targets, snapshots, .. } = self.snapshot_tables()?;
        let mut sums = BTreeMap::<_, (Vec<_>, u64)>::new();
        for it in snapshots {
            let (ergs, tiles) = sums.entry(it.target).or_default();
            ergs.extend((it.cause == Cause::Erg).then_some(it.erg));
            *tiles += u64::from(it.tiles);
        }
        let row = |it: &schema::Target| {
            let schema::Target { id, name, format, own_format, width, height, samples, bottom_up } =
                it.clone();
            let texel = Texel::of(&format);
            let (ergs, tiles) = sums.remove(&id).unwrap_or_default();
            let (channels, bytes) = texel
                .map(|it| (it.letters(), tiles * u64::from(TILE * TILE) * it.bytes as u64))
                .unwrap_or_default();
            let first_erg = ergs.first().copied();
            let last_erg = ergs.last().copied();
            TargetRow {
                id,
                name,
                format: own_format.unwrap_or(format),
                channels,
                width,
                height,
                samples,
                bottom_up,
                ergs: ergs.len() as u32,
                first_erg,
                last_erg,
                bytes,
            }
        };
        Ok(targets.iter().map(row).collect())
    }

    /// What the snapshots lack.
    pub fn snapshot_caveats(&self) -> Vec<String> {
        let notices =
            self.index.catalog.notices.iter().filter(|it| it.kind() == Some(NoticeKind::MissingSnapshots));
        notices
            .map(|it| {
                if it.message.starts_with("These") {
                    format!("{} (×{})", it.message, it.count)
                } else {
                    it.message.clone()
                }
            })
            .collect()
    }

    fn film(&self, id: u32) -> Result<Arc<Film>> {
        let tables = self.snapshot_tables()?;
        let mut kept = self.targets.film.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(film) = kept.take().filter(|it| it.target.id == id) {
            return Ok(Arc::clone(kept.insert(film)));
        }
        let missing = || {
            Error::NotFound(format!(
                "there is no target {id}: this capture has {}, counted from 0",
                tables.targets.len()
            ))
        };
        let target = tables.targets.iter().find(|it| it.id == id).ok_or_else(missing)?;
        Ok(Arc::clone(kept.insert(Film::read(&self.capture, target, &tables.snapshots)?.into())))
    }

    /// The target, how many of its shots lie up to the erg, and what they leave.
    fn still(&self, selection: &Selection, query: &TargetQuery) -> Result<Option<(Arc<Film>, usize, Still)>> {
        let Tables { targets, snapshots, .. } = self.snapshot_tables()?;
        let selected = SelectedErgs::new(&self.index, selection)?;
        let drawn = || snapshots.iter().filter(|it| it.cause == Cause::Erg);
        let last_selected = drawn().rfind(|it| selected.contains(it.erg)).map(|it| it.erg);
        let after =
            query.after.or(last_selected.filter(|_| selected.chosen_passes.is_some())).unwrap_or(u32::MAX);
        let last = drawn().rfind(|it| it.erg <= after).and_then(|last| drawn().find(|it| it.erg == last.erg));
        let Some(id) = query.target.or(last.map(|it| it.target)).or(targets.first().map(|it| it.id)) else {
            return Ok(None);
        };
        let film = self.film(id)?;
        let count = film.shots.iter().take_while(|it| it.erg <= after).count();
        let still = film.still(count, |erg| selected.chosen_passes.is_some() && selected.contains(erg));
        Ok((count > 0).then_some((film, count, still)))
    }

    fn history_of(&self, film: &Film, x: u32, y: u32) -> Result<Option<Vec<PixelEvent>>> {
        let Some(values) = film.pixel(x, y) else { return Ok(None) };
        let tests = self.snapshot_tables()?.tests.iter().filter(|it| (it.x, it.y) == (x, y));
        let outcomes = BTreeMap::from_iter(tests.map(|it| (it.erg, it.outcome)));
        let index = &self.index;
        let mut events = Vec::new();
        let mut is_undefined = false;
        for (position, (shot, after)) in film.shots.iter().zip(&values).enumerate() {
            let before = position.checked_sub(1).map(|it| values[it]);
            let is_erg = shot.cause == Cause::Erg;
            let changed = before.is_some_and(|it| it != *after);
            let outcome = outcomes.get(&shot.erg).copied().flatten().filter(|_| is_erg);
            if !changed
                && outcome.is_none()
                && before.is_some()
                && matches!(shot.cause, Cause::Erg | Cause::Earlier)
            {
                continue;
            }
            let was_undefined = is_undefined;
            is_undefined =
                shot.cause == Cause::Undefined || (was_undefined && !changed && shot.cause != Cause::Clear);
            let class = is_erg.then(|| index.class_of(shot.erg));
            let shaders = class.map(|it| index.shaders_of(it).to_vec()).unwrap_or_default();
            let name = match (class, shot.cause) {
                (Some(class), _) => &index.catalog.commands[class.command.index()],
                (_, Cause::Clear) => "Clear of a render pass",
                (_, Cause::Undefined) => "Undefined at the start of a render pass",
                _ if before.is_none() => "As it was found",
                _ => "Earlier work without snapshots",
            };
            events.push(PixelEvent {
                erg: shot.erg,
                cause: shot.cause,
                name: name.to_owned(),
                pass: class
                    .map(|_| index.path_of(shot.erg))
                    .filter(|&it| it != PathId::ROOT)
                    .map(|it| index.path_text(it)),
                shader_names: shaders
                    .iter()
                    .map(|&id| Ok(index.shader(id)?.name.clone()))
                    .collect::<Result<_>>()?,
                shaders,
                before: before.filter(|_| !was_undefined).map(|it| numbers(&film.texel, it)),
                after: (!is_undefined).then(|| numbers(&film.texel, after)),
                changed,
                outcome,
            });
        }
        Ok(Some(events))
    }

    pub fn pixel_history(&self, target: u32, [x, y]: [u32; 2]) -> Result<Vec<PixelEvent>> {
        let film = self.film(target)?;
        let schema::Target { name, width, height, .. } = &film.target;
        let outside = || {
            Error::NotFound(format!(
                "there is no pixel {x},{y}: {name} has {width} by {height}, counted from 0"
            ))
        };
        self.history_of(&film, x, y)?.ok_or_else(outside)
    }

    pub fn targets(&self, selection: &Selection, query: &TargetQuery, look: &LookQuery) -> Result<Targets> {
        let pixel = query.x.zip(query.y);
        let tests = &self.snapshot_tables()?.tests;
        let shown = |(film, count, still): (Arc<Film>, usize, Still)| {
            let (extremes, range) = picture::ranges(&film, &still, look);
            Ok::<_, Error>(Shown {
                target: film.target.id,
                erg: film.shots[count - 1].erg,
                cause: film.shots[count - 1].cause,
                ergs: film.shots.iter().filter(|it| it.cause == Cause::Erg).map(|it| it.erg).collect(),
                extremes,
                range,
                most_changes: still.changes.iter().copied().max().unwrap_or(0).into(),
                selected_pixels: still.is_marked.iter().filter(|&&it| it).count() as u32,
                history: pixel.map(|(x, y)| self.history_of(&film, x, y)).transpose()?.flatten(),
                is_tested: tests.iter().any(|it| Some((it.x, it.y)) == pixel),
            })
        };
        Ok(Targets {
            frame: self.snapshot_ergs().and_then(|it| it.1),
            rows: self.target_rows()?,
            shown: self.still(selection, query)?.map(shown).transpose()?,
            caveats: self.snapshot_caveats(),
        })
    }

    pub fn target_png(
        &self,
        selection: &Selection,
        query: &TargetQuery,
        look: &LookQuery,
    ) -> Result<Vec<u8>> {
        let missing = || Error::NotFound("that target has no snapshot up to that erg".into());
        let (film, _, still) = self.still(selection, query)?.ok_or_else(missing)?;
        picture::png(&film, &still, look).map_err(|error| Error::Output(std::io::Error::other(error)))
    }
}
