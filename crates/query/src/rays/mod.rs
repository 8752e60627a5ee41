//! The ray-tracing inspector: which structures stand in a scope, and what its trace calls carry.

mod calls;
mod overlap;
mod rules;
mod scene;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

use ergscope_api::Selection;
use ergscope_api::rays::{MOST_SHOWN, Rays, RaysQuery, STRUCTURES, Scene, StructureRow, TraceRow};
use ergscope_capture::schema;
use ergscope_index::{SelectedErgs, optional_time};
use ergscope_model::rays::{Bounds, BuildMode, Level, MOST_ROWS};
use ergscope_model::{ErgKind, ShaderId};

use crate::{Analysis, Error, Result};

/// How many top-level structures get their overlap in a table of structures.
const MOST_SCENES: usize = 8;

#[derive(Default)]
pub struct Kept {
    history: OnceLock<History>,
    /// The last that was asked for, with its row in `builds`.
    scene: Mutex<Option<(usize, Arc<scene::Placed>)>>,
    calls: Mutex<HashMap<ShaderId, Arc<[TraceRow]>>>,
}

struct History {
    structures: Vec<schema::Structure>,
    builds: Vec<schema::Build>,
    /// The rows of each structure's builds, in order.
    of_structure: BTreeMap<u32, Vec<usize>>,
    /// How many structures each erg built.
    together: HashMap<u32, u32>,
}

fn bounds(build: &schema::Build) -> Option<Bounds> {
    serde_json::from_str(build.bounds.as_ref()?).ok()
}

impl History {
    fn name(&self, id: u32) -> String {
        let name = self.structures.get(id as usize).and_then(|it| it.name.clone());
        name.unwrap_or_else(|| format!("Structure {id}"))
    }

    fn builds_of(&self, id: u32) -> impl Iterator<Item = &schema::Build> {
        self.of_structure[&id].iter().map(|&row| &self.builds[row])
    }
}

impl Analysis {
    pub(crate) fn has_rays(&self) -> bool {
        self.capture.rows::<schema::Build>() > 0
            || self.index.catalog.classes.iter().any(|it| it.kind == ErgKind::Rays)
    }

    fn history(&self) -> Result<&History> {
        if let Some(history) = self.rays.history.get() {
            return Ok(history);
        }
        let rows = 0..u64::from(MOST_ROWS);
        let structures = self.capture.read(rows.clone())?;
        let builds = self.capture.read::<schema::Build>(rows)?;
        let mut of_structure = BTreeMap::<_, Vec<_>>::new();
        let mut together = HashMap::new();
        for (row, build) in builds.iter().enumerate() {
            of_structure.entry(build.structure).or_default().push(row);
            build.erg.into_iter().for_each(|erg| *together.entry(erg).or_default() += 1);
        }
        Ok(self.rays.history.get_or_init(|| History { structures, builds, of_structure, together }))
    }

    /// The last build, up to the last selected erg, of each structure that the selection could use. The top-level
    /// ones come first, with the most instances first; the others by size.
    fn standing(&self, history: &History, selected: &SelectedErgs) -> Vec<usize> {
        let Some(ergs) = selected.hull() else { return Vec::new() };
        let first_frame = self.index.frame_of(ergs.start).map(|it| self.index.frames()[it as usize].start_ns);
        let stands = |(&id, rows): (&u32, &Vec<usize>)| {
            let row =
                *rows[..rows.partition_point(|&row| history.builds[row].since_erg < ergs.end)].last()?;
            let destroyed_ns = history.structures.get(id as usize)?.destroyed_ns;
            let was_gone = destroyed_ns.zip(first_frame).is_some_and(|(ns, start_ns)| ns < start_ns);
            (!was_gone || history.builds[row].since_erg >= ergs.start).then_some(row)
        };
        let mut rows: Vec<_> = history.of_structure.iter().filter_map(stands).collect();
        rows.sort_by_key(|&row| {
            let build = &history.builds[row];
            let instances = (build.level == Level::Top).then_some((build.primitives, build.since_erg));
            Reverse((instances, history.structures[build.structure as usize].bytes))
        });
        rows
    }

    fn erg_ns(&self, erg: u32) -> Option<u64> {
        (erg < self.index.erg_count()).then(|| optional_time(self.index.ergs().get(erg).gpu_time_ns))?
    }

    fn structure_rows_of(&self, history: &History, rows: &[usize]) -> Result<Vec<StructureRow>> {
        let row = |(position, &row): (usize, &usize)| {
            let build = &history.builds[row];
            let placed = if position < MOST_SCENES { self.placed(history, row)? } else { None };
            let built_together = build.erg.map_or(0, |erg| history.together[&erg]);
            let build_ns = build.erg.filter(|_| built_together == 1).and_then(|erg| self.erg_ns(erg));
            let count = |mode| {
                history.builds_of(build.structure).filter(|it| it.erg.is_some() && it.mode == mode).count()
                    as u32
            };
            let overlap_percent = placed.as_ref().and_then(|it| it.scene.overlap_percent);
            let mut structure = StructureRow {
                id: build.structure,
                name: history.name(build.structure),
                level: build.level,
                bytes: history.structures[build.structure as usize].bytes,
                flags: build.flags.split_whitespace().map(str::to_owned).collect(),
                mode: build.mode,
                geometries: build.geometries,
                primitives: build.primitives,
                bounds: bounds(build).or(placed.and_then(|it| it.bounds)),
                erg: build.erg,
                build_ns,
                built_together,
                builds: count(BuildMode::Build),
                updates: count(BuildMode::Update),
                overlap_percent,
                basis: Default::default(),
            };
            structure.basis = STRUCTURES.bases(&structure);
            Ok(structure)
        };
        rows.iter().enumerate().map(row).collect()
    }

    fn chosen_scene(
        &self,
        history: &History,
        rows: &[usize],
        query: RaysQuery,
    ) -> Result<Option<Arc<scene::Placed>>> {
        let is_it = |&&row: &&usize| {
            history.builds[row].level == Level::Top
                && query.structure.is_none_or(|id| id == history.builds[row].structure)
        };
        rows.iter().find(is_it).map_or(Ok(None), |&row| self.placed(history, row))
    }

    pub fn rays(&self, selection: &Selection, query: RaysQuery) -> Result<Rays> {
        let history = self.history()?;
        let selected = SelectedErgs::new(&self.index, selection)?;
        let rows = self.standing(history, &selected);
        Ok(Rays {
            structure_count: rows.len() as u32,
            structures: self.structure_rows_of(history, &rows[..rows.len().min(MOST_SHOWN)])?,
            scene: self.chosen_scene(history, &rows, query)?.map(|it| it.shown()),
            traces: self.traces(&selected)?,
        })
    }

    fn recorded_history(&self) -> Result<&History> {
        let missing = || {
            Error::NotFound("this capture holds no acceleration structures; record with --structures".into())
        };
        Some(self.history()?).filter(|it| !it.builds.is_empty()).ok_or_else(missing)
    }

    pub fn structure_rows(&self, selection: &Selection) -> Result<Vec<StructureRow>> {
        let history = self.recorded_history()?;
        self.structure_rows_of(history, &self.standing(history, &SelectedErgs::new(&self.index, selection)?))
    }

    /// With all of its instances.
    pub fn scene(&self, selection: &Selection, query: RaysQuery) -> Result<Scene> {
        let history = self.recorded_history()?;
        let placed = self.chosen_scene(
            history,
            &self.standing(history, &SelectedErgs::new(&self.index, selection)?),
            query,
        )?;
        let which = query.structure.map_or(String::new(), |id| format!(" {id}"));
        let missing = || {
            Error::NotFound(format!(
                "no top-level structure{which} with known instances stands at these ergs; see --table structures"
            ))
        };
        placed.map(|it| it.scene.clone()).ok_or_else(missing)
    }

    pub fn trace_rows(&self, selection: &Selection) -> Result<Vec<TraceRow>> {
        self.traces(&SelectedErgs::new(&self.index, selection)?)
    }
}
