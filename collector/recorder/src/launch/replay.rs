//! Has GFXReconstruct or apitrace trace the program too, keeps that file in the capture, and gives it back to its replayer.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use ergscope_capture::{Capture, Writer, private, schema};
use ergscope_shader::tool;
use tempfile::TempDir;

use super::environment::{prepend, prepend_layer_folder};
use super::probes::{LAYER_FOLDER, LAYER_OFF_SWITCH};
use crate::options::TracedApi;
use crate::outcome::Error;

/// These are the names of the tools' packages, and the values of the column `replay.tool`.
const GFXRECONSTRUCT: &str = "gfxreconstruct";
const APITRACE: &str = "apitrace";
/// A trace is stored in rows of this size, so that it is never held in memory whole.
const ROW_BYTES: u64 = 8 << 20;

/// A tracer stands above the probes, so that it sees the program's calls alone.
pub struct Tracer {
    /// apitrace's library. `None` for GFXReconstruct, which is a Vulkan layer.
    preload: Option<PathBuf>,
    /// The tracer writes its file here.
    folder: TempDir,
}

fn not_installed(program: &str, package: &str) -> Error {
    Error::Replay(format!("{program} was not found; install the package {package}"))
}

/// Returns GFXReconstruct's manifest in `folder`, changed into that of an implicit layer.
fn implicit_manifest_from(folder: &Path) -> Option<serde_json::Value> {
    let json = fs::read(folder.join("VkLayer_gfxreconstruct.json")).ok()?;
    let mut manifest: serde_json::Value = serde_json::from_slice(&json).ok()?;
    let layer = manifest.get_mut("layer")?.as_object_mut()?;
    // A path with a slash is relative to the manifest, which is about to move.
    if let Some(path) = layer.get("library_path")?.as_str().filter(|path| path.contains('/')) {
        layer.insert("library_path".into(), folder.join(path).to_str()?.into());
    }
    layer.insert("disable_environment".into(), serde_json::json!({ LAYER_OFF_SWITCH: "1" }));
    Some(manifest)
}

fn find_gfxreconstruct_manifest() -> Option<serde_json::Value> {
    let listed = std::env::var_os("VK_LAYER_PATH").unwrap_or_default();
    let usual =
        ["/usr/local/share", "/usr/share"].map(|data| Path::new(data).join("vulkan/explicit_layer.d"));
    let mut folders = std::env::split_paths(&listed).chain(usual).filter(|folder| folder.is_absolute());
    folders.find_map(|folder| implicit_manifest_from(&folder))
}

fn find_apitrace_library(api: TracedApi) -> Option<PathBuf> {
    let prefix = tool::find(&[APITRACE])?.canonicalize().ok()?.parent()?.parent()?.to_owned();
    let folders = [format!("lib/{}-linux-gnu", std::env::consts::ARCH), "lib64".into(), "lib".into()];
    let mut candidates =
        folders.iter().map(|folder| prefix.join(folder).join(format!("apitrace/wrappers/{api}trace.so")));
    candidates.find(|library| library.is_file())
}

impl Tracer {
    /// A trace is large, so it is written beside `output`.
    pub fn prepare(api: TracedApi, output: &Path) -> Result<Self, Error> {
        let folder = std::path::absolute(output)
            .and_then(|output| private::temp_folder_in(&output.with_file_name(""), ".ergscope-"))
            .map_err(Error::setup("make a folder for the trace"))?;
        if api != TracedApi::Vulkan {
            let library =
                find_apitrace_library(api).ok_or_else(|| not_installed("apitrace's tracer", APITRACE))?;
            return Ok(Self { preload: Some(library), folder });
        }

        let manifest = find_gfxreconstruct_manifest()
            .ok_or_else(|| not_installed("GFXReconstruct's layer", GFXRECONSTRUCT))?;
        let layers = folder.path().join(LAYER_FOLDER);
        fs::create_dir_all(&layers)
            .and_then(|()| fs::write(layers.join("tracer.json"), manifest.to_string()))
            .map_err(Error::setup("set up GFXReconstruct's layer"))?;
        Ok(Self { preload: None, folder })
    }

    /// Adds the tracer to a command that has the probes' variables already. It must be found before the probes in
    /// each list, or it would trace their commands too.
    pub fn inject(&self, command: &mut Command) {
        let folder = self.folder.path();
        if let Some(library) = &self.preload {
            prepend(command, "LD_PRELOAD", library);
            command.env("TRACE_FILE", folder.join("program.trace"));
        } else {
            prepend_layer_folder(command, folder);
            command.env("GFXRECON_CAPTURE_FILE", folder.join("program.gfxr"));
            if std::env::var_os("GFXRECON_LOG_LEVEL").is_none() {
                command.env("GFXRECON_LOG_LEVEL", "error");
            }
        }
    }

    /// Stores the trace in the capture, and returns whether there was one. Of several, as from a program that first
    /// tries the driver out, the largest counts.
    pub fn attach(&self, writer: &mut Writer) -> Result<bool, Error> {
        let unreadable = Error::setup("read the trace");
        let with_size = |entry: fs::DirEntry| {
            Some((entry.metadata().ok().filter(fs::Metadata::is_file)?.len(), entry.path()))
        };
        let files = fs::read_dir(&self.folder).map_err(&unreadable)?.flatten().filter_map(with_size);
        let Some((_, largest)) = files.max() else { return Ok(false) };

        let tool = if self.preload.is_some() { APITRACE } else { GFXRECONSTRUCT };
        let file = File::open(largest).map_err(&unreadable)?;
        loop {
            let mut bytes = Vec::new();
            if (&file).take(ROW_BYTES).read_to_end(&mut bytes).map_err(&unreadable)? == 0 {
                return Ok(true);
            }
            writer.append(&[schema::Replay { tool: tool.into(), bytes }])?;
        }
    }
}

/// Writes the capture's trace into `folder`, and returns the command that replays it.
pub fn replayer(capture: &Capture, folder: &Path) -> Result<Vec<OsString>, Error> {
    let Some(first_row) = capture.read::<schema::Replay>(0..1)?.pop() else {
        return Err(Error::Replay(format!(
            "{} holds no trace; record with --replayable",
            capture.path().display()
        )));
    };
    let (name, flags) = match first_row.tool.as_str() {
        GFXRECONSTRUCT => ("gfxrecon-replay", ["--log-level", "error"]),
        APITRACE => (APITRACE, ["replay", "--benchmark"]),
        other => return Err(Error::Replay(format!("this Ergscope has no replayer for {other:?}"))),
    };
    let program = tool::find(&[name]).ok_or_else(|| not_installed(name, &first_row.tool))?;

    let path = folder.join("trace");
    let unwritable = Error::setup("write the trace to the temporary folder");
    let mut file = File::create(&path).map_err(&unwritable)?;
    capture.scan(0..u64::MAX, &[], |row: schema::Replay| file.write_all(&row.bytes).map_err(&unwritable))?;

    let mut command = vec![program.into()];
    command.extend(flags.map(OsString::from));
    command.push(path.into());
    Ok(command)
}
