//! What a shader's code says of itself, whatever is selected.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use ergscope_capture::{Capture, Listing, SourceFile, schema};
use ergscope_model::Stage;
use ergscope_model::shaders::{DebugInfo, Status};
use serde::{Deserialize, Serialize};

use crate::code::Code;
use crate::cost::spirv::Priced;
use crate::cost::{Cost, sass};
use crate::index::layout::ShaderEntry;
use crate::spirv::Module;
use crate::spirv::runs::Specialization;
use crate::{Analysis, Error, Result};

/// How long one request for a page works on shaders that no erg uses.
const PATIENCE: Duration = Duration::from_millis(150);

#[derive(Clone, Serialize, Deserialize)]
pub struct Analysed {
    /// `Source` only where the code itself holds it.
    pub status: Status,
    /// The error says why there is none.
    pub cost: std::result::Result<Cost, String>,
    pub debug_info: Vec<DebugInfo>,
    pub debug_flag: Option<String>,
    /// The first file that the debug info names.
    pub file: Option<String>,
}

/// What an invocation weighs when an erg's time is split.
#[derive(Clone, Copy)]
pub struct Weight {
    pub cycles: f64,
    pub is_certain: bool,
    pub group_size: u64,
}

impl Weight {
    pub fn of(priced: &Priced, stage: Stage, specialization: &Specialization) -> Self {
        let looped = catch_unwind(AssertUnwindSafe(|| priced.looped(specialization)));
        let (cycles, is_certain) =
            looped.map_or((priced.cost.avg_cycles(), false), |it| (it.avg_cycles, it.is_certain));
        Self { cycles, is_certain, group_size: priced.shape.group_size(stage) }
    }
}

/// By the generator's number in Khronos's registry.
fn debug_flag(generator: Option<u32>) -> &'static str {
    match generator {
        Some(8) => "glslang -g or -gVS",
        Some(13) => "glslc -g",
        Some(14) => "dxc -Zi",
        Some(18) => "--source-dir",
        Some(28) => "naga -g, or wgpu's DEBUG flag",
        Some(40) => "slangc -g",
        _ => "-g, or -Zi for DXC",
    }
}

impl Analysed {
    fn failed(status: Status, problem: String) -> Self {
        Self { status, cost: Err(problem), debug_info: Vec::new(), debug_flag: None, file: None }
    }

    fn new(files: &[SourceFile], has_lines: bool, has_names: bool, flag: &str) -> Self {
        let has_source = files.iter().any(|file| file.text.is_some());
        let kinds =
            [(DebugInfo::Source, has_source), (DebugInfo::Lines, has_lines), (DebugInfo::Names, has_names)];
        Self {
            status: if has_source { Status::Source } else { Status::Binary },
            cost: Err(String::new()),
            debug_info: kinds.into_iter().filter_map(|(kind, is_there)| is_there.then_some(kind)).collect(),
            debug_flag: (!has_source || !has_lines).then(|| flag.to_owned()),
            file: files.first().map(|file| file.name.clone()),
        }
    }

    fn of_spirv(module: &Module, priced: &std::result::Result<Priced, String>) -> Self {
        let debug = module.debug();
        let has_lines = debug.lines.iter().any(Option::is_some);
        let found = Self::new(&debug.files, has_lines, debug.has_names, debug_flag(module.generator()));
        match priced {
            Ok(priced) => Self { cost: Ok(priced.cost), ..found },
            Err(why) => Self {
                status: Status::Unreadable,
                cost: Err(format!("The SPIR-V cannot be analysed: {why}.")),
                ..found
            },
        }
    }

    fn of_sass(listing: &Listing) -> Self {
        let has_lines = listing.instructions.iter().any(|it| it.line.is_some());
        let flag = if has_lines { "--source-dir" } else { "nvcc -lineinfo" };
        let cost = sass::cost(listing)
            .ok_or("There was no nvdisasm to read its code when it was recorded.".to_owned());
        Self { cost, ..Self::new(&listing.files, has_lines, false, flag) }
    }
}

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
                    let failed = Analysed::failed(Status::Source, crate::code::NOT_COMPILED.into());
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

/// The analyses that the index leaves out. An engine may load thousands of shaders that it never runs.
pub struct Late {
    by_shader: Vec<OnceLock<Box<Analysed>>>,
    turn: Mutex<()>,
}

impl Late {
    pub fn new(shaders: usize) -> Self {
        Self { by_shader: vec![OnceLock::new(); shaders], turn: Mutex::new(()) }
    }
}

impl Analysis {
    pub(crate) fn analysed<'a>(&'a self, shader: &'a ShaderEntry) -> Option<&'a Analysed> {
        shader.analysed.as_ref().or(self.late.by_shader[shader.id.index()].get().map(|it| &**it))
    }

    /// Analyses what is missing, all of it or for a moment. Returns whether any is left.
    pub(super) fn catch_up<'a>(
        &'a self,
        shaders: impl Iterator<Item = &'a ShaderEntry> + Clone,
        wholly: bool,
    ) -> Result<bool> {
        let mut missing = shaders.filter(|shader| self.analysed(shader).is_none());
        let turn = if wholly {
            Some(self.late.turn.lock().unwrap_or_else(PoisonError::into_inner))
        } else {
            self.late.turn.try_lock().ok()
        };
        if turn.is_some() {
            let mut start = None;
            analyse_each(&self.capture, missing.clone(), |shader, analysed, _| {
                let _ = self.late.by_shader[shader.id.index()].set(Box::new(analysed));
                wholly || start.get_or_insert_with(Instant::now).elapsed() < PATIENCE
            })?;
        }
        Ok(missing.next().is_some())
    }
}
