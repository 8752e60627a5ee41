//! Where an index is kept: beside its capture, or else in the user's cache.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

pub struct Location {
    path: PathBuf,
    is_cached: bool,
}

impl Location {
    /// The locations to try, in order. The cache is for captures in folders that cannot be written.
    pub fn all(capture: &Path, fingerprint: [u8; 32]) -> Vec<Self> {
        let mut beside = capture.as_os_str().to_owned();
        beside.push(".index");
        let mut locations = vec![Self { path: beside.into(), is_cached: false }];
        if let Some(folder) = crate::cache::folder("index") {
            let name = format!("{}.index", &blake3::Hash::from(fingerprint).to_hex()[..32]);
            locations.push(Self { path: folder.join(name), is_cached: true });
        }
        locations
    }

    pub fn open(&self) -> Option<File> {
        File::open(&self.path).ok().inspect(|_| crate::cache::touch(&self.path))
    }

    /// Creates a hidden file to build the index in, which stays locked. Drafts that are not locked were left by
    /// builds that were killed, and are removed.
    pub fn draft(&self) -> io::Result<NamedTempFile> {
        let folder =
            self.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        let prefix = OsString::from_iter([
            ".".as_ref(),
            self.path.file_name().unwrap_or_default(),
            ".draft-".as_ref(),
        ]);
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry.file_name().as_encoded_bytes().starts_with(prefix.as_encoded_bytes())
                && File::open(entry.path()).is_ok_and(|file| file.try_lock_shared().is_ok())
            {
                let _ = fs::remove_file(entry.path());
            }
        }
        let draft = tempfile::Builder::new().prefix(&prefix).tempfile_in(folder)?;
        let _ = draft.as_file().try_lock();
        Ok(draft)
    }

    /// Gives a finished draft the index's name. If that fails, the index still serves the process that has it
    /// mapped.
    pub fn publish(&self, draft: NamedTempFile) {
        let _ = draft.as_file().unlock();
        if draft.persist(&self.path).is_ok() && self.is_cached {
            crate::cache::trim(&self.path);
        }
    }
}
