//! Owners and modes on Unix.

use std::fs::{DirBuilder, File, FileType, Metadata, Permissions};
use std::os::unix::fs::{DirBuilderExt, FileTypeExt, MetadataExt, PermissionsExt, fchown};

const OWNER_RIGHTS: u32 = 0o700;
const GROUP_RIGHTS: u32 = 0o070;
const ALL_RIGHTS: u32 = 0o777;
const SET_USER_OR_GROUP: u32 = 0o6000;

/// Returns the permissions of a folder that only its owner can enter, or `None` if a new folder is private anyway.
pub fn owner_only_permissions() -> Option<Permissions> {
    Some(Permissions::from_mode(OWNER_RIGHTS))
}

/// Returns a builder of folders that only this user can enter.
pub fn private_folder_builder() -> DirBuilder {
    let mut builder = DirBuilder::new();
    builder.mode(OWNER_RIGHTS);
    builder
}

/// Gives `new` the owner, group and mode of `old`, as far as possible: only root can give a file away, and some file
/// systems have no modes. A failure leaves `new` more private.
pub fn copy_access(old: &Metadata, new: &File) {
    let _ = fchown(new, Some(old.uid()), None);
    let keeps_group = fchown(new, None, Some(old.gid())).is_ok();
    let rights = if keeps_group { ALL_RIGHTS } else { ALL_RIGHTS & !GROUP_RIGHTS };
    let _ = new.set_permissions(Permissions::from_mode(old.mode() & rights));
}

/// Whether this is a pipe, a terminal or another device from which what is written cannot be read back.
pub fn is_stream(file_type: FileType) -> bool {
    file_type.is_fifo() || file_type.is_char_device()
}

/// Whether a program is setuid or setgid.
pub fn runs_as_another_user(program: &Metadata) -> bool {
    program.mode() & SET_USER_OR_GROUP != 0
}
