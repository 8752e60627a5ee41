//! Imports, checks and indexes an uploaded file in a process of its own.
//!
//! A file can be made to exhaust a decoder's memory or time. That then ends this process, not the server.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use axum::http::StatusCode;
use ergscope_api::compare::Profile;
use ergscope_capture::{Capture, Table, schema};
use ergscope_query::Analysis;
use ergscope_server::http::{Failure, Result};
use serde::{Deserialize, Serialize};

use crate::Server;

const TIMEOUT: Duration = Duration::from_secs(15 * 60);
const MAX_REPORT_BYTES: usize = 4 << 20;
/// The version of the profiles that this server computes.
pub(crate) const PROFILE_VERSION: i64 = Profile::VERSION as i64;

#[derive(Serialize, Deserialize)]
pub struct Inspection {
    pub profile: Profile,
    pub frames: u32,
    pub ergs: u32,
    /// A hash of the measurements, which is the same for all copies of one run.
    pub run: String,
}

/// Hashes the tables that hold what was measured, which stripping copies byte for byte.
fn hash_of_run(capture: &Capture) -> ergscope_capture::Result<String> {
    // Copying an older capture adds an empty part for each table that it lacks, so empty tables are left out.
    fn name_if_filled<T: Table>(capture: &Capture) -> Option<&'static str> {
        (capture.rows::<T>() > 0).then_some(T::NAME)
    }
    let measured = [
        name_if_filled::<schema::Frame>(capture),
        name_if_filled::<schema::Erg>(capture),
        name_if_filled::<schema::Pass>(capture),
        // Spans with callers may be named after functions, and stripping renames those.
        name_if_filled::<schema::Span>(capture).filter(|_| capture.rows::<schema::Caller>() == 0),
        name_if_filled::<schema::CounterSample>(capture),
        name_if_filled::<schema::Stall>(capture),
    ];
    let mut hash = blake3::Hasher::new();
    for (_, file) in capture.manifest().parts().filter(|(table, _)| measured.contains(&Some(*table))) {
        hash.update(&capture.entry(file)?);
    }
    Ok(hash.finalize().to_hex().to_string())
}

/// Checks and indexes a file. Another tool's file is replaced by its import, so nothing else of it is kept.
fn inspect(file: &Path) -> Result<Inspection, Box<dyn std::error::Error>> {
    if !ergscope_formats::is_capture(file) {
        let imported = file.with_extension("imported");
        ergscope_formats::import(&[file.to_owned()], &imported, &Default::default(), &Default::default())?;
        std::fs::rename(imported, file)?;
    }
    let capture = Capture::open(file)?;
    capture.verify()?;
    let run = hash_of_run(&capture)?;
    drop(capture);
    let analysis = Analysis::open(file)?;
    let overview = analysis.overview();
    Ok(Inspection {
        profile: ergscope_compare::profile(&analysis)?,
        frames: overview.frames,
        ergs: overview.ergs,
        run,
    })
}

/// Runs in the child process. Returns the JSON to print: the [`Inspection`], or why the file is refused.
pub fn run(file: &Path) -> String {
    let names =
        [file.as_os_str(), file.file_name().unwrap_or_default()].map(|name| format!("{}: ", name.display()));
    let report =
        inspect(file).map_err(|error| error.to_string().replace(&names[0], "").replacen(&names[1], "", 1));
    serde_json::to_string(&report).unwrap_or_default()
}

pub(crate) async fn in_child(server: &Server, file: &Path) -> Result<Inspection> {
    let refused =
        |why: &str| Failure::new(StatusCode::UNPROCESSABLE_ENTITY, why.chars().take(400).collect::<String>());
    let (program, args) =
        server.config.inspector.split_first().ok_or_else(|| Failure::internal("there is no inspector"))?;
    let _slot = server.inspections.acquire().await?;
    let mut command = tokio::process::Command::new(program);
    // The child gets none of the server's secrets, and writes its index into the scratch folder or nowhere.
    let scratch = file.parent().unwrap_or(file);
    command.args(args).arg(file).env_clear().env("XDG_CACHE_HOME", scratch).env("TMPDIR", scratch);
    let output =
        tokio::time::timeout(TIMEOUT, command.stdin(Stdio::null()).kill_on_drop(true).output()).await;
    let output = output.map_err(|_| refused("the capture takes too long to read"))??;
    if output.stdout.len() > MAX_REPORT_BYTES {
        return Err(refused("the capture's names are too long"));
    }
    match serde_json::from_slice::<Result<Inspection, String>>(&output.stdout) {
        Ok(Ok(inspection)) => Ok(inspection),
        Ok(Err(why)) if why.starts_with("cannot write the index") => Err(Failure::internal(why)),
        Ok(Err(why)) => Err(refused(&why)),
        Err(_) => {
            tracing::warn!(status = %output.status, said = %String::from_utf8_lossy(&output.stderr), "the inspector ended");
            Err(refused("the capture is damaged, or needs more memory to read than this server allows"))
        }
    }
}
