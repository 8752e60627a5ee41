//! Who may read a file or a folder, and what kind of thing a path is. Every system has these functions.

#[cfg(not(unix))]
mod other;
#[cfg(unix)]
mod unix;

pub use os::{copy_access, is_stream, owner_only_permissions, private_folder_builder, runs_as_another_user};
#[cfg(not(unix))]
use other as os;
#[cfg(unix)]
use unix as os;
