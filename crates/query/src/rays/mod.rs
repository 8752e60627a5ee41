//! The ray-tracing inspector: which structures stand in a scope, and what its trace calls carry.

mod calls;
mod findings;
mod overlap;
mod scene;

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, OnceLock};

use ergscope_api::Selection;
use ergscope_api::rays::{MAX_SHOWN_INSTANCES, Rays, RaysQuery, STRUCTURES, Scene, StructureRow, TraceRow};
use ergscope_capture::schema;
use ergscope_index::{SelectedErgs, optional_time};
use ergscope_model::rays::{Bounds, BuildMode, Level, MAX_STRUCTURE_ROWS};
use ergscope_model::{ErgKind, ShaderId};

use crate::{Analysis, Error, Result};

/// How many top-level structures get their overlap in a table of structures.
const MAX_SCENES: usize = 8;

/// What has been read or computed for earlier queries.
#[derive(Default)]
pub struct RayCache {
    history: OnceLock<BuildHistory>,
    /// The scene that was last asked for, with the row of its build.
    scene: Mutex<Option<(usize, Arc<scene::PlacedScene>)>>,
    calls: Mutex<HashMap<ShaderId, Arc<[TraceRow]>>>,
}

/// Every acceleration structure of the capture, and every build of one.
struct BuildHistory {
    structures: Vec<schema::Structure>,
    builds: Vec<schema::Build>,
    /// The rows of each structure's builds, in order.
    of_structure: BTreeMap<u32, Vec<usize>>,
    /// How many structures each erg built.
    structures_per_erg: HashMap<u32, u32>,
}

fn bounds(build: &schema::Build) -> Option<Bounds> {
    serde_json::from_str(build.bounds.as_ref()?).ok()
}

impl BuildHistory {
    fn name(&self, id: u32) -> String {
        let name = self.structures.get(id as usize).and_then(|structure| structure.name.clone());
        name.unwrap_or_else(|| format!("Structure {id}"))
    }

    fn builds_of(&self, id: u32) -> impl Iterator<Item = &schema::Build> {
        self.of_structure[&id].iter().map(|&row| &self.builds[row])
    }
}

impl Analysis {
    pub(crate) fn has_rays(&self) -> bool {
        self.capture.rows::<schema::Build>() > 0
            || self.index.catalog.classes.iter().any(|class| class.kind == ErgKind::Rays)
    }

    fn build_history(&self) -> Result<&BuildHistory> {
        if let Some(history) = self.rays.history.get() {
            return Ok(history);
        }
        let rows = 0..u64::from(MAX_STRUCTURE_ROWS);
        let structures = self.capture.read(rows.clone())?;
        let builds = self.capture.read::<schema::Build>(rows)?;
        let mut of_structure = BTreeMap::<_, Vec<_>>::new();
        let mut structures_per_erg = HashMap::new();
        for (row, build) in builds.iter().enumerate() {
            of_structure.entry(build.structure).or_default().push(row);
            if let Some(erg) = build.erg {
                *structures_per_erg.entry(erg).or_default() += 1;
            }
        }
        Ok(self.rays.history.get_or_init(|| BuildHistory {
            structures,
            builds,
            of_structure,
            structures_per_erg,
        }))
    }

    /// The row of the last build, up to the last selected erg, of each structure that the selection could use. The top-level
    /// ones come first, with the most instances first; the others by size.
    fn current_builds(&self, history: &BuildHistory, selected: &SelectedErgs) -> Vec<usize> {
        let Some(ergs) = selected.hull() else { return Vec::new() };
        let frame_start_ns =
            self.index.frame_of(ergs.start).map(|frame| self.index.frames()[frame as usize].start_ns);
        let current_build = |(&id, rows): (&u32, &Vec<usize>)| {
            let row =
                *rows[..rows.partition_point(|&row| history.builds[row].since_erg < ergs.end)].last()?;
            let destroyed_ns = history.structures.get(id as usize)?.destroyed_ns;
            let was_gone = destroyed_ns.zip(frame_start_ns).is_some_and(|(ns, start_ns)| ns < start_ns);
            (!was_gone || history.builds[row].since_erg >= ergs.start).then_some(row)
        };
        let mut rows: Vec<_> = history.of_structure.iter().filter_map(current_build).collect();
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

    fn structure_rows_of(&self, history: &BuildHistory, rows: &[usize]) -> Result<Vec<StructureRow>> {
        let row = |(position, &row): (usize, &usize)| {
            let build = &history.builds[row];
            let placed = if position < MAX_SCENES { self.placed_scene(history, row)? } else { None };
            let built_together = build.erg.map_or(0, |erg| history.structures_per_erg[&erg]);
            let build_ns = build.erg.filter(|_| built_together == 1).and_then(|erg| self.erg_ns(erg));
            let count = |mode| {
                history
                    .builds_of(build.structure)
                    .filter(|other| other.erg.is_some() && other.mode == mode)
                    .count() as u32
            };
            let overlap_percent = placed.as_ref().and_then(|placed| placed.scene.overlap_percent);
            let mut structure = StructureRow {
                id: build.structure,
                name: history.name(build.structure),
                level: build.level,
                bytes: history.structures[build.structure as usize].bytes,
                flags: build.flags.split_whitespace().map(str::to_owned).collect(),
                mode: build.mode,
                geometries: build.geometries,
                primitives: build.primitives,
                bounds: bounds(build).or(placed.and_then(|placed| placed.bounds)),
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
        history: &BuildHistory,
        rows: &[usize],
        query: RaysQuery,
    ) -> Result<Option<Arc<scene::PlacedScene>>> {
        let is_wanted = |&&row: &&usize| {
            history.builds[row].level == Level::Top
                && query.structure.is_none_or(|id| id == history.builds[row].structure)
        };
        rows.iter().find(is_wanted).map_or(Ok(None), |&row| self.placed_scene(history, row))
    }

    pub fn rays(&self, selection: &Selection, query: RaysQuery) -> Result<Rays> {
        let history = self.build_history()?;
        let selected = SelectedErgs::new(&self.index, selection)?;
        let rows = self.current_builds(history, &selected);
        Ok(Rays {
            structure_count: rows.len() as u32,
            structures: self.structure_rows_of(history, &rows[..rows.len().min(MAX_SHOWN_INSTANCES)])?,
            scene: self.chosen_scene(history, &rows, query)?.map(|placed| placed.for_viewer()),
            traces: self.traces(&selected)?,
        })
    }

    fn recorded_history(&self) -> Result<&BuildHistory> {
        let missing = || {
            Error::NotFound("this capture holds no acceleration structures; record with --structures".into())
        };
        Some(self.build_history()?).filter(|history| !history.builds.is_empty()).ok_or_else(missing)
    }

    pub fn structure_rows(&self, selection: &Selection) -> Result<Vec<StructureRow>> {
        let history = self.recorded_history()?;
        self.structure_rows_of(
            history,
            &self.current_builds(history, &SelectedErgs::new(&self.index, selection)?),
        )
    }

    /// The scene of a top-level structure, with all of its instances.
    pub fn scene(&self, selection: &Selection, query: RaysQuery) -> Result<Scene> {
        let history = self.recorded_history()?;
        let placed = self.chosen_scene(
            history,
            &self.current_builds(history, &SelectedErgs::new(&self.index, selection)?),
            query,
        )?;
        let which = query.structure.map_or(String::new(), |id| format!(" {id}"));
        let missing = || {
            Error::NotFound(format!(
                "no top-level structure{which} with known instances stands at these ergs; see --table structures"
            ))
        };
        placed.map(|placed| placed.scene.clone()).ok_or_else(missing)
    }

    pub fn trace_rows(&self, selection: &Selection) -> Result<Vec<TraceRow>> {
        self.traces(&SelectedErgs::new(&self.index, selection)?)
    }
}
