//! The same functions for Windows. A folder there inherits its parent's rights, and a user's profile is private.

use std::fs::{DirBuilder, File, FileType, Metadata, Permissions};

pub fn owner_only_permissions() -> Option<Permissions> {
    None
}

pub fn private_folder_builder() -> DirBuilder {
    DirBuilder::new()
}

pub fn copy_access(_old: &Metadata, _new: &File) {}

pub fn is_stream(file_type: FileType) -> bool {
    !file_type.is_file()
}

pub fn runs_as_another_user(_program: &Metadata) -> bool {
    false
}
