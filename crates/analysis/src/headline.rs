//! What `record` says first of a capture. It is of the steady state, so that no loading screen or outlier decides it.

use std::ops::Range;

use ergscope_model::findings::Finding;
use ergscope_model::report::FrameTimes;
use ergscope_model::shaders::{Column, ShaderRow, TableQuery};
use ergscope_model::{Scope, Selection};

use crate::report::frame_times;
use crate::select::{Scoped, Selected};
use crate::{Analysis, Result, steady};

pub struct Headline {
    /// The frames after the warm-up. It is empty for a capture without frames, which counts whole.
    pub frames: Range<u32>,
    pub frame_ms: FrameTimes,
    /// How many of those frames compiled shaders.
    pub compiling_frames: u32,
    /// Over those frames, without the outliers.
    pub costliest_shader: Option<ShaderRow>,
    pub findings: Vec<Finding>,
}

impl Analysis {
    pub fn headline(&self) -> Result<Headline> {
        let index = &self.index;
        let frames = steady::frames(index);
        let records = &index.frames()[frames.start as usize..];
        let (scope, usual) = match frames.is_empty() {
            true => (Scope::All, Scoped::new(index, &Scope::All)?),
            false => {
                let usual_frames = steady::without_outliers(index, frames.clone());
                (Scope::Frames(frames.clone()), Scoped::of_frames(index, &usual_frames))
            }
        };
        let by_time = TableQuery { sort: Column::Time, ..TableQuery::default() };
        let shaders = self.lines(&Selected::whole(index, usual), &by_time, false)?;
        let undisturbed = records.iter().filter(|frame| frame.disturbed == 0);
        let compiling = records.iter().filter(|frame| frame.compiles > 0 && frame.program_frame > 0);
        Ok(Headline {
            frames,
            frame_ms: frame_times(undisturbed.map(|frame| frame.duration_ns).collect()),
            compiling_frames: compiling.count() as u32,
            costliest_shader: shaders.first().and_then(|line| line.shader()).cloned(),
            findings: self.findings(&Selection::of(scope))?.rows,
        })
    }
}
