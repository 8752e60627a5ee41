//! Folders that only this user can enter, for whatever Ergscope keeps of a capture for itself.
//!
//! The standard library and `tempfile` both make folders that every user can read.

use std::fs::DirBuilder;
use std::io;
use std::path::Path;

use tempfile::TempDir;

#[cfg(unix)]
const OWNER_ONLY: u32 = 0o700;

/// Makes a new folder in `TMPDIR`, which is removed when the value is dropped.
pub fn temp_folder() -> io::Result<TempDir> {
    temp_folder_in(&std::env::temp_dir(), "ergscope-")
}

pub fn temp_folder_in(parent: &Path, prefix: &str) -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(OWNER_ONLY));
    builder.prefix(prefix).tempdir_in(parent)
}

/// Creates the folder and its parents. A folder that exists already is closed to other users.
pub fn ensure_folder(folder: &Path) -> io::Result<()> {
    folder_builder().recursive(true).create(folder)?;
    #[cfg(unix)]
    std::fs::set_permissions(folder, std::os::unix::fs::PermissionsExt::from_mode(OWNER_ONLY))?;
    Ok(())
}

#[cfg(unix)]
pub(crate) fn folder_builder() -> DirBuilder {
    let mut builder = DirBuilder::new();
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, OWNER_ONLY);
    builder
}

/// A folder on Windows inherits its parent's rights, and a user's profile is private.
#[cfg(not(unix))]
pub(crate) fn folder_builder() -> DirBuilder {
    DirBuilder::new()
}
