//! Has GFXReconstruct or apitrace trace the program too, keeps that file in the capture, and gives it back to its replayer.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use ergscope_capture::{Capture, Writer, schema};
use ergscope_model::word_enum;
use ergscope_shader::tool;
use tempfile::TempDir;

use crate::{Error, setup};

const GFXRECONSTRUCT: &str = "gfxreconstruct";
const APITRACE: &str = "apitrace";
const PIECE_BYTES: u64 = 8 << 20;

word_enum! {
    /// Each has a tracer of its own.
    Traced, "an API with a tracer" {
        Vulkan = "vulkan",
        Glx = "glx",
        Egl = "egl",
    }
}

/// The tracer stands above the probes, so that it sees the program's calls alone.
pub struct Tracer {
    traced: Traced,
    /// apitrace's library.
    preload: Option<PathBuf>,
    folder: TempDir,
}

fn missing(what: &str, package: &str) -> Error {
    Error::Replay(format!("{what} was not found; install the package {package}"))
}

/// GFXReconstruct's manifest, as that of an implicit layer.
fn implicit_layer() -> Option<serde_json::Value> {
    let listed = std::env::var_os("VK_LAYER_PATH").unwrap_or_default();
    let usual = ["/usr/local/share", "/usr/share"].map(|it| Path::new(it).join("vulkan/explicit_layer.d"));
    std::env::split_paths(&listed).chain(usual).filter(|it| it.is_absolute()).find_map(|folder| {
        let mut manifest: serde_json::Value =
            serde_json::from_slice(&fs::read(folder.join("VkLayer_gfxreconstruct.json")).ok()?).ok()?;
        let layer = manifest.get_mut("layer")?.as_object_mut()?;
        if let Some(path) = layer.get("library_path")?.as_str().filter(|path| path.contains('/')) {
            layer.insert("library_path".into(), folder.join(path).to_str()?.into());
        }
        layer.insert("disable_environment".into(), serde_json::json!({ "ERGSCOPE_VULKAN_OFF": "1" }));
        Some(manifest)
    })
}

fn wrapper(traced: Traced) -> Option<PathBuf> {
    let prefix = tool::find(&[APITRACE])?.canonicalize().ok()?.parent()?.parent()?.to_owned();
    let folders = [format!("lib/{}-linux-gnu", std::env::consts::ARCH), "lib64".into(), "lib".into()];
    folders
        .iter()
        .map(|it| prefix.join(it).join(format!("apitrace/wrappers/{traced}trace.so")))
        .find(|it| it.is_file())
}

impl Tracer {
    /// A trace is large, so it is written beside `output`.
    pub fn prepare(traced: Traced, output: &Path) -> Result<Self, Error> {
        let beside = std::path::absolute(output).map(|path| path.with_file_name(""));
        let folder = beside
            .and_then(|parent| ergscope_capture::private::temp_folder_in(&parent, ".ergscope-"))
            .map_err(setup("make a folder for the trace"))?;
        if traced != Traced::Vulkan {
            let preload = wrapper(traced).ok_or_else(|| missing("apitrace's tracer", APITRACE))?;
            return Ok(Self { traced, preload: Some(preload), folder });
        }
        let manifest = implicit_layer().ok_or_else(|| missing("GFXReconstruct's layer", GFXRECONSTRUCT))?;
        let layers = folder.path().join("vulkan/implicit_layer.d");
        let written = fs::create_dir_all(&layers)
            .and_then(|()| fs::write(layers.join("tracer.json"), manifest.to_string()));
        written.map_err(setup("set up GFXReconstruct's layer"))?;
        Ok(Self { traced, preload: None, folder })
    }

    /// `command` has the probes' variables already.
    pub fn join(&self, command: &mut Command) {
        let folder = self.folder.path();
        let mut prepend = |name: &str, first: &Path, is_needed: bool| {
            let set = command.get_envs().find(|it| it.0 == name).and_then(|it| it.1.map(OsString::from));
            let list: Vec<_> =
                [first.into()].into_iter().chain(set.or_else(|| std::env::var_os(name))).collect();
            command.envs((is_needed || list.len() > 1).then(|| (name, list.join(":".as_ref()))));
        };
        if let Some(preload) = &self.preload {
            prepend("LD_PRELOAD", preload, true);
            command.env("TRACE_FILE", folder.join("program.trace"));
        } else {
            // The tracer must be found before our layer in each list, or it would trace our commands too.
            prepend("XDG_CONFIG_DIRS", folder, true);
            prepend("XDG_DATA_DIRS", folder, true);
            prepend("VK_IMPLICIT_LAYER_PATH", &folder.join("vulkan/implicit_layer.d"), false);
            command.env("GFXRECON_CAPTURE_FILE", folder.join("program.gfxr"));
            command.envs(
                std::env::var_os("GFXRECON_LOG_LEVEL").is_none().then_some(("GFXRECON_LOG_LEVEL", "error")),
            );
        }
    }

    /// Returns whether there was a trace. Of several, as from a program that first tries the driver out, the largest counts.
    pub fn attach(&self, writer: &mut Writer) -> Result<bool, Error> {
        let entries = fs::read_dir(&self.folder).map_err(setup("read the trace"))?.flatten();
        let files = entries
            .filter_map(|entry| Some((entry.metadata().ok().filter(|it| it.is_file())?.len(), entry.path())));
        let Some((_, largest)) = files.max() else { return Ok(false) };
        let tool = if self.traced == Traced::Vulkan { GFXRECONSTRUCT } else { APITRACE };
        let file = File::open(largest).map_err(setup("read the trace"))?;
        loop {
            let mut bytes = Vec::new();
            if (&file).take(PIECE_BYTES).read_to_end(&mut bytes).map_err(setup("read the trace"))? == 0 {
                return Ok(true);
            }
            writer.append(&[schema::Replay { tool: tool.into(), bytes }])?;
        }
    }
}

/// Writes the capture's trace into `folder`, and returns the command that replays it.
pub fn replayer(capture: &Capture, folder: &Path) -> Result<Vec<OsString>, Error> {
    let first = capture.read::<schema::Replay>(0..1)?.pop();
    let (name, flags, package): (_, &[&str], _) = match first.as_ref().map(|piece| piece.tool.as_str()) {
        Some(GFXRECONSTRUCT) => ("gfxrecon-replay", &["--log-level", "error"], GFXRECONSTRUCT),
        Some(APITRACE) => (APITRACE, &["replay", "--benchmark"], APITRACE),
        Some(other) => return Err(Error::Replay(format!("this Ergscope has no replayer for {other:?}"))),
        None => {
            return Err(Error::Replay(format!(
                "{} holds no trace; record with --replayable",
                capture.path().display()
            )));
        }
    };
    let replayer = tool::find(&[name]).ok_or_else(|| missing(name, package))?;
    let path = folder.join("trace");
    let unwritten = |cause: io::Error| setup("write the trace to the temporary folder")(cause);
    let mut file = File::create(&path).map_err(unwritten)?;
    capture
        .scan(0..u64::MAX, &[], |piece: schema::Replay| file.write_all(&piece.bytes).map_err(unwritten))?;
    Ok([replayer.into()].into_iter().chain(flags.iter().map(Into::into)).chain([path.into()]).collect())
}
