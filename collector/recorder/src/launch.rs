//! Unpacks the probes, and sets the loader variables for the program alone.

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use ergscope_model::Api;
use ergscope_protocol::arming::FRAMES_VARIABLE;
use ergscope_protocol::cuda::{CUPTI_VARIABLE, STALLS_VARIABLE};
use ergscope_protocol::edits::{EDITS_VARIABLE, REPLACING_VARIABLE};
use ergscope_protocol::steering::STEERING_VARIABLE;
use ergscope_protocol::{
    CRASH_VARIABLE, DRIVER_CODE_VARIABLE, KEY_VARIABLE, NO_STATISTICS_VARIABLE, SOCKET_VARIABLE,
    STRUCTURES_VARIABLE, TIMING_VARIABLE,
};
use tempfile::{NamedTempFile, TempDir};

use crate::Options;
use crate::sampler::lock_file;

const LAYER_FOLDER: &str = "vulkan/implicit_layer.d";
const LAYER_LIBRARY: &str = "libergscope_vulkan.so";
const OPENGL_LIBRARY: &str = "libergscope_opengl.so";
const CUDA_LIBRARY: &str = "libergscope_cuda.so";
const LAYER_SWITCH: &str = "ERGSCOPE_VULKAN";

/// The libraries, as the binary embeds them.
pub struct Probes {
    pub vulkan: &'static [u8],
    pub opengl: &'static [u8],
    pub cuda: &'static [u8],
}

pub(crate) struct Unpacked {
    folder: PathBuf,
    _temporary: Option<TempDir>,
}

impl Probes {
    /// Into the user's cache, or into a temporary folder for users without one.
    pub(crate) fn unpack(&self) -> io::Result<Unpacked> {
        let hash = blake3::Hasher::new().update(self.vulkan).update(self.opengl).update(self.cuda).finalize();
        let cached = dirs::cache_dir().map(|cache| cache.join("ergscope/probes").join(&hash.to_hex()[..16]));
        if let Some(folder) = cached.filter(|folder| fits_a_list(folder) && self.unpack_into(folder).is_ok())
        {
            return Ok(Unpacked { folder, _temporary: None });
        }
        let parent = Some(std::env::temp_dir()).filter(|parent| fits_a_list(parent));
        let temporary =
            ergscope_capture::private::temp_folder_in(&parent.unwrap_or("/tmp".into()), "ergscope-")?;
        self.unpack_into(temporary.path())?;
        Ok(Unpacked { folder: temporary.path().to_owned(), _temporary: Some(temporary) })
    }

    /// An implicit layer stands nearer to the program than any that the user or the program asks for. So
    /// it sees the program's own calls, and the validation layer checks ours.
    fn unpack_into(&self, folder: &Path) -> io::Result<()> {
        let manifest = serde_json::json!({
            "file_format_version": "1.1.2",
            "layer": {
                "name": "VK_LAYER_ERGSCOPE_record",
                "type": "GLOBAL",
                "description": "Ergscope's recorder",
                "library_path": format!("../../{LAYER_LIBRARY}"),
                "api_version": "1.4.0",
                "implementation_version": "1",
                "functions": { "vkNegotiateLoaderLayerInterfaceVersion": "ergscope_negotiate" },
                "enable_environment": { LAYER_SWITCH: "1" },
                "disable_environment": { "ERGSCOPE_VULKAN_OFF": "1" },
            },
        });
        DirBuilder::new().recursive(true).mode(0o700).create(folder.join(LAYER_FOLDER))?;
        put(folder, LAYER_LIBRARY, self.vulkan)?;
        put(folder, OPENGL_LIBRARY, self.opengl)?;
        put(folder, CUDA_LIBRARY, self.cuda)?;
        put(folder, &format!("{LAYER_FOLDER}/ergscope.json"), manifest.to_string().as_bytes())
    }
}

/// `LD_PRELOAD` has no way to quote a space or a colon.
fn fits_a_list(folder: &Path) -> bool {
    !folder.as_os_str().as_encoded_bytes().iter().any(|byte| b" :".contains(byte))
}

/// Replaces by renaming, because another recording may have the file loaded.
fn put(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    if fs::read(folder.join(name)).is_ok_and(|present| present == bytes) {
        return Ok(());
    }
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(folder.join(name))?;
    Ok(())
}

fn prepend(folder: &Path, list: OsString) -> OsString {
    [folder.as_os_str(), &list].join(":".as_ref())
}

pub(crate) fn command(options: &Options, steers: bool, probes: &Unpacked, socket: &Path) -> Command {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let data_dirs = variable("XDG_DATA_DIRS").unwrap_or("/usr/local/share:/usr/share".into());
    let config_dirs = variable("XDG_CONFIG_DIRS").unwrap_or("/etc/xdg".into());
    let mut command = Command::new(&options.program);
    command
        .args(&options.args)
        .env(SOCKET_VARIABLE, socket)
        .env(TIMING_VARIABLE, options.timing.word())
        .env("XDG_DATA_DIRS", prepend(&probes.folder, data_dirs))
        // The loader looks here before `~/.local/share`, where Steam keeps its overlay. The layer that is found first
        // stands nearest to the program, and so never sees an overlay's draws.
        .env("XDG_CONFIG_DIRS", prepend(&probes.folder, config_dirs));
    let records = |api| [Api::Auto, api].contains(&options.api);
    if records(Api::Vulkan) {
        // Once vkd3d-proton has a cache, it would give the driver a shader's identifier in place of its code.
        let vkd3d = [variable("VKD3D_CONFIG"), Some("pipeline_library_ignore_spirv".into())];
        command.env("VKD3D_CONFIG", vkd3d.into_iter().flatten().collect::<Vec<_>>().join(",".as_ref()));
    }
    if records(Api::OpenGl) {
        // It goes last, so that a tracer of the user's sees the program's calls and none of the probe's.
        let probe = probes.folder.join(OPENGL_LIBRARY).into_os_string();
        let preloaded: Vec<_> = variable("LD_PRELOAD").into_iter().chain([probe]).collect();
        command.env("LD_PRELOAD", preloaded.join(":".as_ref()));
        // A program with AddressSanitizer would refuse to start.
        let asan = [Some("verify_asan_link_order=0".into()), variable("ASAN_OPTIONS")];
        command.env("ASAN_OPTIONS", asan.into_iter().flatten().collect::<Vec<_>>().join(":".as_ref()));
    }
    if records(Api::Cuda) && !steers {
        for loader in ["CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH"] {
            command.env(loader, probes.folder.join(CUDA_LIBRARY));
        }
        let nearest = ergscope_cupti::candidates(Some(&options.program));
        command.envs(nearest.first().map(|nearest| (CUPTI_VARIABLE, nearest)));
    }
    if options.stalls {
        command.env(STALLS_VARIABLE, lock_file(socket));
    }
    command.env(EDITS_VARIABLE, crate::edits::socket_beside(socket));
    // A structure may be built long before the frames that use it.
    let is_always_armed = steers || options.structures;
    let on = |is_on: bool| is_on.then(|| "1".to_owned());
    for (name, value) in [
        (LAYER_SWITCH, on(records(Api::Vulkan))),
        (NO_STATISTICS_VARIABLE, on(!options.statistics)),
        (DRIVER_CODE_VARIABLE, on(options.driver_code)),
        (CRASH_VARIABLE, options.hang_after.map(|it| it.as_millis().to_string())),
        (STRUCTURES_VARIABLE, on(options.structures)),
        crate::SnapshotOptions::variable(options.snapshots.as_ref(), &options.trigger, steers),
        (KEY_VARIABLE, on(options.trigger.on_key)),
        (REPLACING_VARIABLE, on(!options.replacements.is_empty())),
        (STEERING_VARIABLE, on(steers)),
        (
            FRAMES_VARIABLE,
            options.trigger.probe_frames().filter(|_| !is_always_armed).map(|frames| format!("{frames:?}")),
        ),
    ] {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
    // Steam's container sees the folders that these name.
    for (name, folder) in [
        ("PRESSURE_VESSEL_FILESYSTEMS_RO", Some(&*probes.folder)),
        ("PRESSURE_VESSEL_FILESYSTEMS_RW", socket.parent()),
    ] {
        command.envs(
            folder.map(|folder| (name, variable(name).map_or(folder.into(), |list| prepend(folder, list)))),
        );
    }
    // Where this is set, newer loaders look nowhere else.
    if let Some(layers) = variable("VK_IMPLICIT_LAYER_PATH") {
        command.env("VK_IMPLICIT_LAYER_PATH", prepend(&probes.folder.join(LAYER_FOLDER), layers));
    }
    command
}
