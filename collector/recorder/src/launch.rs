//! Unpacks the probes, and sets the loader variables for the program alone.

use std::ffi::OsString;
use std::fs::{self, DirBuilder};
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use ergscope_model::Api;
use ergscope_protocol::config::{CONFIG_VARIABLE, ProbeConfig};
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

fn probe_config(options: &Options, overrides: bool, socket: &Path) -> ProbeConfig {
    // A structure may be built long before the frames that use it.
    let is_always_armed = overrides || options.structures;
    ProbeConfig {
        record_socket: Some(socket.to_owned()),
        shader_socket: Some(crate::edits::socket_beside(socket)),
        timing: options.timing,
        armed_frames: options.trigger.probe_frames().filter(|_| !is_always_armed),
        statistics: options.statistics,
        driver_code: options.driver_code,
        structures: options.structures,
        hang_after: options.hang_after,
        watch_key: options.trigger.on_key,
        replace_shaders: !options.replacements.is_empty(),
        overrides,
        snapshots: options.snapshots.as_ref().map(|snapshots| snapshots.config(&options.trigger, overrides)),
        stalls_lock: options.stalls.then(|| lock_file(socket)),
    }
}

pub(crate) fn command(options: &Options, steers: bool, probes: &Unpacked, socket: &Path) -> Command {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty());
    let data_dirs = variable("XDG_DATA_DIRS").unwrap_or("/usr/local/share:/usr/share".into());
    let config_dirs = variable("XDG_CONFIG_DIRS").unwrap_or("/etc/xdg".into());
    let mut command = Command::new(&options.program);
    command
        .args(&options.args)
        .env(CONFIG_VARIABLE, probe_config(options, steers, socket).encode())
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
        command.envs(nearest.first().map(|nearest| (ergscope_cupti::LIBRARY_VARIABLE, nearest)));
    }
    if records(Api::Vulkan) {
        command.env(LAYER_SWITCH, "1");
    } else {
        command.env_remove(LAYER_SWITCH);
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
