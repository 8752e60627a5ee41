//! Analyses the shaders of a capture, in the order in which their code is stored.

use ergscope_api::shaders::{DebugInfo, Status};
use ergscope_capture::{Capture, schema};
use ergscope_shader::cost::spirv::Priced;
use ergscope_shader::{Analysed, Code};

use crate::layout::ShaderEntry;
use crate::{Error, Result};

/// Reads each module once. `take` returns whether to go on.
pub fn analyse_each<'a>(
    capture: &Capture,
    shaders: impl Iterator<Item = &'a ShaderEntry>,
    mut take: impl FnMut(&'a ShaderEntry, Analysed, Option<&Priced>) -> bool,
) -> Result<()> {
    let mut shaders: Vec<_> = shaders.collect();
    shaders.sort_by_key(|shader| (shader.code.is_none(), shader.code));
    let rows = || shaders.iter().filter_map(|shader| shader.code.map(u64::from));
    let rows = rows().next().unwrap_or(0)..rows().next_back().map_or(0, |last| last + 1);
    let mut waiting = shaders.iter().copied().peekable();
    let mut positions = rows.clone();
    let scanned = capture.scan(rows, &[], |stored: schema::ShaderCode| {
        let position = positions.next();
        let code = std::cell::LazyCell::new(|| Code::parse(&stored));
        while let Some(shader) = waiting.next_if(|shader| shader.code.map(u64::from) == position) {
            let goes_on = match &*code {
                Ok(Code::Spirv(module)) => {
                    let priced = Priced::new(module, shader.id.stage, &shader.entry_point);
                    take(shader, Analysed::of_spirv(module, &priced), priced.as_ref().ok())
                }
                Ok(Code::Sass(listing)) => take(shader, Analysed::of_sass(listing), None),
                Ok(Code::Glsl(_)) => {
                    let failed = Analysed::failed(Status::Source, ergscope_shader::NOT_COMPILED.into());
                    take(shader, Analysed { debug_info: vec![DebugInfo::Source], ..failed }, None)
                }
                Err(problem) => take(shader, Analysed::failed(Status::Unreadable, problem.clone()), None),
            };
            if !goes_on {
                return Err(Stop::Enough);
            }
        }
        Ok(())
    });
    match scanned {
        Err(Stop::Failed(error)) => return Err(error),
        Err(Stop::Enough) => {}
        Ok(()) => {
            waiting.for_each(|it| _ = take(it, Analysed::failed(Status::NoCode, Code::why_none(it.id)), None))
        }
    }
    Ok(())
}

enum Stop {
    Enough,
    Failed(Error),
}

impl From<ergscope_capture::Error> for Stop {
    fn from(error: ergscope_capture::Error) -> Self {
        Self::Failed(error.into())
    }
}
