//! Folders that only this user can enter, for whatever Ergscope keeps of a capture for itself.
//!
//! The standard library and `tempfile` both make folders that every user can read.

use std::io;
use std::path::Path;

use ergscope_platform::files::{owner_only_permissions, private_folder_builder};
use tempfile::TempDir;

/// Makes a new folder in `TMPDIR`, which is removed when the value is dropped.
pub fn temp_folder() -> io::Result<TempDir> {
    temp_folder_in(&std::env::temp_dir(), "ergscope-")
}

pub fn temp_folder_in(parent: &Path, prefix: &str) -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    if let Some(permissions) = owner_only_permissions() {
        builder.permissions(permissions);
    }
    builder.prefix(prefix).tempdir_in(parent)
}

/// Creates the folder and its parents. A folder that exists already is closed to other users.
pub fn ensure_folder(folder: &Path) -> io::Result<()> {
    create_folder(folder)?;
    owner_only_permissions().map_or(Ok(()), |permissions| std::fs::set_permissions(folder, permissions))
}

/// Creates the folder and its parents. A folder that exists already keeps the rights that its owner has given it.
pub fn create_folder(folder: &Path) -> io::Result<()> {
    private_folder_builder().recursive(true).create(folder)
}
