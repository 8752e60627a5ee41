//! Compiles GLSL to SPIR-V with the user's glslang, for the estimates alone. The driver never sees the result.

pub mod minimal;
mod modern;
mod tokens;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::{fs, io};

use ergscope_model::Stage;
pub use modern::without_line_directives;
pub use tokens::directive;

use crate::{spirv, tool};

#[derive(Debug, PartialEq)]
pub enum Failure {
    NoCompiler,
    Refused(String),
}

impl Failure {
    /// Words for the cause, as a notice gives it.
    pub fn of(&self, shader: &str) -> String {
        match self {
            Self::NoCompiler => {
                "glslangValidator was not on the PATH; install the package glslang-tools".into()
            }
            Self::Refused(why) => format!("glslang could not compile them. For {shader} it says: {why}"),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Refused(error.to_string())
    }
}

pub fn find() -> Option<PathBuf> {
    tool::find(&["glslangValidator", "glslang"])
}

/// The stage's name as glslang's `-S` takes it.
pub fn stage_word(stage: Stage) -> &'static str {
    match stage {
        Stage::Vertex => "vert",
        Stage::Hull => "tesc",
        Stage::Domain => "tese",
        Stage::Geometry => "geom",
        Stage::Task => "task",
        Stage::Mesh => "mesh",
        Stage::Pixel => "frag",
        Stage::Compute | Stage::Kernel => "comp",
        Stage::RayGeneration => "rgen",
        Stage::Intersection => "rint",
        Stage::AnyHit => "rahit",
        Stage::ClosestHit => "rchit",
        Stage::Miss => "rmiss",
        Stage::Callable => "rcall",
    }
}

/// The hash of a shader that came as GLSL.
pub fn hash(stage: Stage, text: &str) -> String {
    spirv::raw_hash(tokens::normalised(text).as_bytes(), stage, "main")
}

fn compile(
    compiler: &Path,
    stage: Stage,
    text: &str,
    extensions: &HashSet<String>,
) -> Result<Vec<u8>, Failure> {
    let folder = ergscope_capture::private::temp_folder()?;
    let shown = without_line_directives(text);
    fs::write(folder.path().join("glsl"), modern::rewrite(stage, &shown, extensions))?;
    let flags = [
        "-G",
        "-g",
        "--auto-map-locations",
        "--auto-map-bindings",
        "-S",
        stage_word(stage),
        "-o",
        "spirv",
        "glsl",
    ];
    tool::run(Command::new(compiler).args(flags).current_dir(&folder)).map_err(|log| {
        Failure::Refused(tool::first_error(&log).replacen("glsl:", "line ", 1).replace(modern::PREFIX, ""))
    })?;
    let code = spirv::with_source(&fs::read(folder.path().join("spirv"))?, &shown);
    code.ok_or_else(|| Failure::Refused("nothing, but its SPIR-V cannot be read".into()))
}

/// Compiles shaders on all cores, and returns the results in the same order. `extensions` are the driver's.
pub fn compile_all(shaders: &[(Stage, &str)], extensions: &HashSet<String>) -> Vec<Result<Vec<u8>, Failure>> {
    let Some(compiler) = shaders.first().and_then(|_| find()) else {
        return shaders.iter().map(|_| Err(Failure::NoCompiler)).collect();
    };
    let next = AtomicUsize::new(0);
    let work = || {
        let positions = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        let jobs = positions.map_while(|position| Some((position, shaders.get(position)?)));
        jobs.map(|(position, &(stage, text))| (position, compile(&compiler, stage, text, extensions)))
            .collect::<Vec<_>>()
    };
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(shaders.len());
    let mut results: Vec<_> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..threads).map(|_| scope.spawn(work)).collect();
        let joined = workers.into_iter().map(|worker| worker.join());
        joined.flat_map(|done| done.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    });
    results.sort_by_key(|(position, _)| *position);
    results.into_iter().map(|(_, result)| result).collect()
}
