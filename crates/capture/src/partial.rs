//! The folder `NAME.ergs.partial`, which holds a capture's parts until they are packed.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use ergscope_platform::files::private_folder_builder;

use crate::error::{AtPath, Cause};
use crate::{CAPTURE_FILE, Destination, Error, Manifest, Result, draft, manifest, pack};

const EXTENSION: &str = "partial";
const LOCK_FILE: &str = "lock";
/// The manifest has this name while it is being written.
pub(crate) const NEXT_MANIFEST: &str = "manifest.next";

/// The folder is locked while this value lives, so that other commands leave a running recording alone.
pub(crate) struct PartialFolder {
    pub path: PathBuf,
    _lock: File,
}

impl PartialFolder {
    /// Creates the folder. It takes the place of what an interrupted import left behind, but never of a recording.
    pub fn create(output: &Path) -> Result<Self> {
        let mut name = output.as_os_str().to_owned();
        name.push(format!(".{EXTENSION}"));
        let path = PathBuf::from(name);
        if is_disposable(&path) {
            Self::lock(&path)?.remove()?;
        }
        private_folder_builder().create(&path).map_err(|error| match error.kind() {
            io::ErrorKind::AlreadyExists => Error::new(&path, Cause::Leftover),
            _ => Error::new(output, error),
        })?;
        Self::lock(&path)
    }

    fn lock(path: &Path) -> Result<Self> {
        let file = File::options().create(true).append(true).open(path.join(LOCK_FILE)).at(path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => Err(Error::new(path, Cause::InUse)),
            // Some network file systems have no locks, which is no reason not to record.
            Ok(()) | Err(TryLockError::Error(_)) => Ok(Self { path: path.to_owned(), _lock: file }),
        }
    }

    /// Removes the folder, its tables first. If this is interrupted too, the manifest still tells what the folder was.
    pub fn remove(self) -> Result<()> {
        for entry in fs::read_dir(&self.path).at(&self.path)?.flatten() {
            if entry.file_type().is_ok_and(|file_type| file_type.is_dir()) {
                fs::remove_dir_all(entry.path()).at(&self.path)?;
            }
        }
        fs::remove_dir_all(&self.path).at(&self.path)
    }
}

/// Whether Ergscope is writing a capture into this folder, or was.
pub fn is_partial_folder(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == EXTENSION) && path.join(LOCK_FILE).is_file()
}

/// Whether a folder may be removed unasked. An import can be run again, and a folder without a first manifest holds
/// nothing yet.
fn is_disposable(folder: &Path) -> bool {
    if folder.is_symlink() {
        return false;
    }
    match fs::read(folder.join(manifest::FILE_NAME)) {
        Ok(json) => Manifest::parse(&json).is_ok_and(|manifest| manifest.about.imported_from.is_some()),
        Err(_) => fs::read_dir(folder).is_ok_and(|entries| {
            entries
                .flatten()
                .all(|entry| entry.file_name() == LOCK_FILE || entry.file_name() == NEXT_MANIFEST)
        }),
    }
}

/// Packs what an interrupted recording left in `NAME.ergs.partial`. Returns the capture's path.
pub fn recover(folder: &Path, output: Option<&Path>) -> Result<PathBuf> {
    let not_ours = Cause::Foreign("expected a folder NAME.ergs.partial that holds a manifest.json");
    let real_folder = folder.canonicalize().at(folder)?;
    let manifest_path = folder.join(manifest::FILE_NAME);
    if folder.extension().is_none_or(|extension| extension != EXTENSION) || !manifest_path.is_file() {
        return Err(Error::new(folder, not_ours));
    }
    let partial = PartialFolder::lock(folder)?;
    let manifest = Manifest::parse(&fs::read(&manifest_path).at(&manifest_path)?).at(folder)?;
    if manifest.about.imported_from.is_some() && !manifest.complete {
        return Err(Error::new(folder, Cause::UnfinishedImport));
    }
    let output = output.map_or_else(|| folder.with_extension(""), Path::to_owned);
    // An older capture of this name is whole, and the recovered one is not.
    if output.metadata().is_ok_and(|old| old.is_file() && old.len() > 0) {
        return Err(Error::new(&output, Cause::Exists));
    }
    let destination = Destination::new(&output, CAPTURE_FILE, &[])?;
    if draft::folder_of(destination.file()?).canonicalize().at(&output)?.starts_with(real_folder) {
        return Err(Error::new(&output, Cause::InsideRecovered));
    }
    pack::pack(partial, manifest, &destination)?;
    Ok(output)
}
