//! A hidden file that takes another's name once it is whole, so that the old file stays until then.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use ergscope_platform::files::copy_access;
use tempfile::NamedTempFile;

/// The folder in which `path` lies.
pub(crate) fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Starts the next version of `path`. It has the owner and the mode of the present one, or those of any new file.
///
/// A draft stays locked while it is open. Those that are not locked were left by a killed command, and are removed.
pub(crate) fn create(path: &Path) -> io::Result<NamedTempFile> {
    let folder = folder_of(path);
    let prefix =
        OsString::from_iter([".".as_ref(), path.file_name().unwrap_or_default(), ".draft-".as_ref()]);
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let is_abandoned = entry.file_name().as_encoded_bytes().starts_with(prefix.as_encoded_bytes())
            && entry.file_type().is_ok_and(|file_type| file_type.is_file())
            && File::open(entry.path()).is_ok_and(|file| file.try_lock_shared().is_ok());
        if is_abandoned {
            let _ = fs::remove_file(entry.path());
        }
    }
    let mut builder = tempfile::Builder::new();
    builder.prefix(&prefix);
    let draft = match fs::metadata(path) {
        Ok(old) => {
            // A temporary file starts private, so nobody can open it before it has the old file's mode.
            let draft = builder.tempfile_in(folder)?;
            copy_access(&old, draft.as_file());
            draft
        }
        Err(_) => builder.make_in(folder, |name| File::create_new(name))?,
    };
    let _ = draft.as_file().try_lock();
    Ok(draft)
}
