//! A row of the table, which has a column for each profile, and the two rows of totals.

use ergscope_api::Term;
use ergscope_api::compare::{Bounded, Distribution, Estimate, Measure, PassProfile, Profile, ShaderProfile};

/// One total, pass, shader or erg, with a cell for each profile that has it.
#[derive(Clone)]
pub struct Row<'a> {
    pub name: String,
    pub depth: u32,
    pub cells: Vec<Option<Cell<'a>>>,
}

/// What one profile says of one row.
#[derive(Clone, Default)]
pub struct Cell<'a> {
    /// The time that is judged: the median, unless the row came from [`Row::by_measure`].
    pub time: Option<Estimate>,
    pub mean: Option<Bounded>,
    pub slow_frames: Option<Bounded>,
    pub term: Option<Term>,
    pub pass: Option<&'a PassProfile>,
    pub shader: Option<&'a ShaderProfile>,
}

impl<'a> Row<'a> {
    pub fn shader(&self, column: usize) -> Option<&'a ShaderProfile> {
        self.cells.get(column)?.as_ref()?.shader
    }

    pub fn pass(&self, column: usize) -> Option<&'a PassProfile> {
        self.cells.get(column)?.as_ref()?.pass
    }

    /// Whether the row is a pass of one scene in every profile. A benchmark that runs each scene for a set time gives a scene
    /// more frames when it gets faster, so such a pass is not judged by how often it runs.
    pub fn is_of_one_scene(&self) -> bool {
        (0..self.cells.len()).all(|column| self.pass(column).is_some_and(|pass| pass.mean_in_scene.is_some()))
    }

    /// The same row, with another measure as its time.
    pub fn by_measure(&self, measure: Measure) -> Self {
        let estimate =
            |time: Bounded| Estimate { median_ns: time.ns, low_ns: time.low_ns, high_ns: time.high_ns };
        let is_of_one_scene = self.is_of_one_scene();
        let mut row = self.clone();
        for cell in row.cells.iter_mut().flatten() {
            cell.time = match measure {
                Measure::Median => cell.time,
                Measure::Mean if is_of_one_scene => {
                    cell.pass.and_then(|pass| pass.mean_in_scene).map(estimate)
                }
                Measure::Mean => cell.mean.map(estimate),
                Measure::SlowFrames => cell.slow_frames.map(estimate),
            };
        }
        row
    }
}

fn total_cell<'a>(time: Option<Estimate>, distribution: Option<Distribution>) -> Option<Cell<'a>> {
    let mean = distribution.map(|distribution| distribution.mean);
    let slow_frames = distribution.and_then(|distribution| distribution.slow_frames);
    Some(Cell { time, mean, slow_frames, ..Cell::default() })
}

pub fn gpu_time<'a>(profiles: &[&Profile]) -> Row<'a> {
    let cells = profiles.iter().map(|profile| total_cell(profile.gpu_time, profile.gpu_time_distribution));
    Row { name: "GPU time".to_owned(), depth: 0, cells: cells.collect() }
}

pub fn frame_time<'a>(profiles: &[&Profile]) -> Row<'a> {
    let cells =
        profiles.iter().map(|profile| total_cell(profile.frame_time, profile.frame_time_distribution));
    Row { name: "Frame time".to_owned(), depth: 0, cells: cells.collect() }
}
