//! Unpacks the probes from the binary into files that a program can load.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use ergscope_capture::private;
use ergscope_platform::host::SHORT_TEMP_FOLDER;
use tempfile::{NamedTempFile, TempDir};

/// The Vulkan loader looks for implicit layers in this folder, below each folder of its search lists.
pub const LAYER_FOLDER: &str = "vulkan/implicit_layer.d";
const LAYER_LIBRARY: &str = "libergscope_vulkan.so";
pub const OPENGL_LIBRARY: &str = "libergscope_opengl.so";
pub const CUDA_LIBRARY: &str = "libergscope_cuda.so";
/// The loader takes the layer only if this variable is 1.
pub const LAYER_SWITCH: &str = "ERGSCOPE_VULKAN";
/// The loader requires every implicit layer to name a variable that switches it off.
pub const LAYER_OFF_SWITCH: &str = "ERGSCOPE_VULKAN_OFF";
/// How many digits of the probes' hash name their folder in the cache.
const FOLDER_NAME_DIGITS: usize = 16;

/// The libraries, as the binary embeds them.
pub struct Probes {
    pub vulkan: &'static [u8],
    pub opengl: &'static [u8],
    pub cuda: &'static [u8],
}

pub struct ProbeFiles {
    pub folder: PathBuf,
    _temporary: Option<TempDir>,
}

impl Probes {
    /// Unpacks into the user's cache, or into a temporary folder for users without one.
    pub(crate) fn unpack(&self) -> io::Result<ProbeFiles> {
        let hash = blake3::Hasher::new().update(self.vulkan).update(self.opengl).update(self.cuda).finalize();
        if let Some(cache) = dirs::cache_dir() {
            let folder = cache.join("ergscope/probes").join(&hash.to_hex()[..FOLDER_NAME_DIGITS]);
            if can_be_preloaded_from(&folder) && self.unpack_into(&folder).is_ok() {
                return Ok(ProbeFiles { folder, _temporary: None });
            }
        }

        let parent = Some(std::env::temp_dir()).filter(|parent| can_be_preloaded_from(parent));
        let temporary = private::temp_folder_in(&parent.unwrap_or(SHORT_TEMP_FOLDER.into()), "ergscope-")?;
        self.unpack_into(temporary.path())?;
        Ok(ProbeFiles { folder: temporary.path().to_owned(), _temporary: Some(temporary) })
    }

    fn unpack_into(&self, folder: &Path) -> io::Result<()> {
        // An implicit layer stands nearer to the program than any that the user or the program asks for. So it sees
        // the program's own calls, and the validation layer checks ours.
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
                "disable_environment": { LAYER_OFF_SWITCH: "1" },
            },
        });
        if !folder.join(LAYER_FOLDER).is_dir() {
            private::ensure_folder(&folder.join(LAYER_FOLDER))?;
        }
        update_file(folder, LAYER_LIBRARY, self.vulkan)?;
        update_file(folder, OPENGL_LIBRARY, self.opengl)?;
        update_file(folder, CUDA_LIBRARY, self.cuda)?;
        update_file(folder, &format!("{LAYER_FOLDER}/ergscope.json"), manifest.to_string().as_bytes())
    }
}

/// `LD_PRELOAD` has no way to quote a space or a colon.
fn can_be_preloaded_from(folder: &Path) -> bool {
    !folder.as_os_str().as_encoded_bytes().iter().any(|byte| b" :".contains(byte))
}

/// Replaces a file by renaming, because another recording may have it loaded.
fn update_file(folder: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    if fs::read(folder.join(name)).is_ok_and(|present| present == bytes) {
        return Ok(());
    }
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(folder.join(name))?;
    Ok(())
}
