//! Analyses the shaders of a capture, in the order in which their code is stored.

use ergscope_api::shaders::{DebugInfo, Status};
use ergscope_capture::{Capture, schema};
use ergscope_shader::cost::spirv::Priced;
use ergscope_shader::{Analysed, Code};

use crate::error::{Error, Result};
use crate::layout::ShaderEntry;

/// Analyses one shader of a module, and passes the result to `visit`.
fn analyse(
    code: &std::result::Result<Code, String>,
    shader: &ShaderEntry,
    visit: impl FnOnce(Analysed, Option<&Priced>) -> bool,
) -> bool {
    match code {
        Ok(Code::Spirv(module)) => {
            let priced = Priced::new(module, shader.id.stage, &shader.entry_point);
            visit(Analysed::of_spirv(module, &priced), priced.as_ref().ok())
        }
        Ok(Code::Sass(listing)) => visit(Analysed::of_sass(listing), None),
        Ok(Code::Glsl(_)) => {
            let failed = Analysed::failed(Status::Source, ergscope_shader::NOT_COMPILED.into());
            visit(Analysed { debug_info: vec![DebugInfo::Source], ..failed }, None)
        }
        Err(problem) => visit(Analysed::failed(Status::Unreadable, problem.clone()), None),
    }
}

/// Analyses some shaders, and reads each module only once. `visit` returns whether to go on.
pub fn analyse_each<'a>(
    capture: &Capture,
    shaders: impl Iterator<Item = &'a ShaderEntry>,
    mut visit: impl FnMut(&'a ShaderEntry, Analysed, Option<&Priced>) -> bool,
) -> Result<()> {
    let mut shaders: Vec<_> = shaders.collect();
    shaders.sort_by_key(|shader| (shader.code.is_none(), shader.code));
    let code_rows = || shaders.iter().filter_map(|shader| shader.code.map(u64::from));
    let rows = code_rows().next().unwrap_or(0)..code_rows().next_back().map_or(0, |last| last + 1);

    let mut waiting = shaders.iter().copied().peekable();
    let mut positions = rows.clone();
    let scanned = capture.scan(rows, &[], |stored: schema::ShaderCode| {
        let position = positions.next();
        let code = std::cell::LazyCell::new(|| Code::parse(&stored));
        while let Some(shader) = waiting.next_if(|shader| shader.code.map(u64::from) == position) {
            if !analyse(&code, shader, |analysed, priced| visit(shader, analysed, priced)) {
                return Err(Stop::Enough);
            }
        }
        Ok(())
    });

    match scanned {
        Err(Stop::Failed(error)) => return Err(error),
        Err(Stop::Enough) => {}
        Ok(()) => {
            for shader in waiting {
                visit(shader, Analysed::failed(Status::NoCode, Code::why_none(shader.id)), None);
            }
        }
    }
    Ok(())
}

/// Why the scan of the code ended early.
enum Stop {
    Enough,
    Failed(Error),
}

impl From<ergscope_capture::Error> for Stop {
    fn from(error: ergscope_capture::Error) -> Self {
        Self::Failed(error.into())
    }
}
