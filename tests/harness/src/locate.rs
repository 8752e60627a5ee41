//! Finds the files and programs that tests use. An error names what is missing, for [`need!`](crate::need).

use std::path::{Path, PathBuf};

/// Resolves a path that is relative to the root of the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap().join(path)
}

/// Resolves a path that is relative to `tests/fixtures`.
pub fn fixture(path: &str) -> PathBuf {
    repository("tests/fixtures").join(path)
}

/// The folder of other tools' files, which are not the project's to keep.
pub fn samples() -> Result<PathBuf, String> {
    let folder = std::env::var("ERGSCOPE_SAMPLES").map_err(|_| "ERGSCOPE_SAMPLES")?;
    existing(repository(&folder), "folder of samples").map(PathBuf::from)
}

/// The folder that Cargo builds into. A test's own executable lies in its subfolder `deps`.
pub(crate) fn binaries() -> PathBuf {
    std::env::current_exe().unwrap().ancestors().nth(2).unwrap().to_owned()
}

pub(crate) fn existing(path: PathBuf, description: &str) -> Result<String, String> {
    if path.exists() {
        Ok(path.display().to_string())
    } else {
        Err(format!("{description} ({})", path.display()))
    }
}

/// Finds a program on the `PATH`.
pub fn program(name: &str) -> Result<String, String> {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&folders)
        .find_map(|folder| existing(folder.join(name), name).ok())
        .ok_or(name.to_owned())
}

/// Checks that all of these programs are on the `PATH`.
pub fn programs(names: &[&str]) -> Result<(), String> {
    names.iter().try_for_each(|name| program(name).map(drop))
}

/// The interpreter that has the packages of `tests/python/requirements.txt`.
pub fn python() -> Result<String, String> {
    existing(repository("target/venv/bin/python"), "Python environment from scripts/setup")
}

/// Finds the manifest of a 64-bit driver or layer in a folder of `/usr/share/vulkan`, by the start of its name.
pub fn vulkan_manifest(folder: &str, prefix: &str) -> Result<String, String> {
    let files = Path::new("/usr/share/vulkan").join(folder).read_dir().into_iter().flatten().flatten();
    for file in files {
        let name = file.file_name().to_string_lossy().into_owned();
        if name.starts_with(prefix) && !name.contains("i686") {
            return Ok(file.path().display().to_string());
        }
    }
    Err(format!("{prefix} in /usr/share/vulkan"))
}
