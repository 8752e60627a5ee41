//! Compiles GLSL to SPIR-V with the user's glslang, for the estimates alone. The driver never sees the result.

mod modern;
mod words;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use ergscope_analysis::spirv;
use ergscope_model::Stage;
pub use words::essence;

const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Debug, PartialEq)]
pub enum Failure {
    NoCompiler,
    Refused(String),
}

impl Failure {
    /// As the cause in a notice.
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
    let folders = std::env::var_os("PATH")?;
    let files = std::env::split_paths(&folders)
        .flat_map(|folder| ["glslangValidator", "glslang"].map(|it| folder.join(it)));
    files.filter(|file| file.is_absolute()).find(|file| file.is_file())
}

fn compile(compiler: &Path, stage: Stage, text: &str) -> Result<Vec<u8>, Failure> {
    let name = match stage {
        Stage::Vertex => "shader.vert",
        Stage::Hull => "shader.tesc",
        Stage::Domain => "shader.tese",
        Stage::Geometry => "shader.geom",
        Stage::Pixel => "shader.frag",
        _ => "shader.comp",
    };
    let (folder, shown) = (tempfile::tempdir()?, modern::without_line_directives(text));
    let inside = |name| folder.path().join(name);
    fs::write(inside(name), modern::rewrite(stage, &shown))?;
    let mut child = Command::new(compiler)
        .args(["-G", "-g", "--auto-map-locations", "--auto-map-bindings", "-o", "spirv", name])
        .current_dir(&folder)
        .stdin(Stdio::null())
        .stdout(File::create(inside("log"))?)
        .stderr(Stdio::null())
        .spawn()?;
    let start = Instant::now();
    while child.try_wait()?.is_none() {
        if start.elapsed() > PATIENCE {
            child.kill().and_then(|()| child.wait())?;
            return Err(Failure::Refused(format!("nothing, within {} s", PATIENCE.as_secs())));
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    let code = fs::read(inside("spirv")).ok().and_then(|code| spirv::with_source(&code, &shown));
    code.ok_or_else(|| {
        let log = String::from_utf8_lossy(&fs::read(inside("log")).unwrap_or_default()).into_owned();
        let error = log.lines().find_map(|line| line.strip_prefix("ERROR: ")).unwrap_or("nothing");
        Failure::Refused(error.replacen(&format!("{name}:"), "line ", 1).trim().chars().take(200).collect())
    })
}

/// In the order of `shaders`.
pub fn compile_all(shaders: &[(Stage, &str)]) -> Vec<Result<Vec<u8>, Failure>> {
    let Some(compiler) = shaders.first().and_then(|_| find()) else {
        return shaders.iter().map(|_| Err(Failure::NoCompiler)).collect();
    };
    let next = AtomicUsize::new(0);
    let work = || {
        let positions = std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        let jobs = positions.map_while(|position| Some((position, shaders.get(position)?)));
        jobs.map(|(position, &(stage, text))| (position, compile(&compiler, stage, text))).collect::<Vec<_>>()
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
