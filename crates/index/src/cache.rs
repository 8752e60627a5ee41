//! The user's cache of imports and indexes, and its limit.

use std::fs::{self, File, FileTimes};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

const DEFAULT_MEBIBYTES: u64 = 20 << 10;
const KINDS: [&str; 2] = ["imports", "index"];
/// A hidden entry is being written, unless it has not been used for this long.
const MAX_DRAFT_AGE: Duration = Duration::from_secs(24 * 3600);

/// The cache's folder for `kind`, which is `imports` or `index`. The cache holds copies of private files, so it is
/// used only if no other user can enter it.
pub fn folder(kind: &str) -> Option<PathBuf> {
    let cache = dirs::cache_dir()?.join("ergscope");
    ergscope_capture::private::ensure_folder(&cache).ok()?;
    Some(cache.join(kind))
}

/// Notes that a file has been used. Few file systems do so themselves.
pub fn touch(file: &Path) {
    let _ =
        File::open(file).and_then(|file| file.set_times(FileTimes::new().set_accessed(SystemTime::now())));
}

/// A file or a folder in the cache. Entries sort by their last use.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Entry {
    last_used: SystemTime,
    bytes: u64,
    path: PathBuf,
}

impl Entry {
    /// The result is `None` for a folder without files.
    fn measure(path: PathBuf) -> Option<Self> {
        let mut last_used = None;
        let mut bytes = 0;
        for file in walkdir::WalkDir::new(&path).into_iter().flatten() {
            if let Ok(metadata) = file.metadata()
                && metadata.is_file()
                && let Ok(accessed) = metadata.accessed()
            {
                last_used = last_used.max(Some(accessed));
                bytes += metadata.len();
            }
        }
        Some(Self { last_used: last_used?, bytes, path })
    }

    fn is_being_written(&self) -> bool {
        self.path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
            && self.last_used.elapsed().is_ok_and(|age| age < MAX_DRAFT_AGE)
    }

    fn remove(&self) -> std::io::Result<()> {
        fs::remove_file(&self.path).or_else(|_| fs::remove_dir_all(&self.path))
    }
}

/// Removes what was used longest ago, until the rest fits `ERGSCOPE_CACHE_SIZE`. The entry `newest` always stays.
pub fn trim(newest: &Path) {
    let mebibytes = std::env::var("ERGSCOPE_CACHE_SIZE").ok().and_then(|text| text.trim().parse().ok());
    let max_bytes = mebibytes.unwrap_or(DEFAULT_MEBIBYTES).saturating_mul(1 << 20);
    let listed = KINDS.iter().filter_map(|kind| folder(kind)?.read_dir().ok()).flatten().flatten();
    let mut entries: Vec<_> = listed.filter_map(|entry| Entry::measure(entry.path())).collect();
    entries.sort();

    let mut bytes: u64 = entries.iter().map(|entry| entry.bytes).sum();
    for entry in entries {
        let must_stay = newest.starts_with(&entry.path) || entry.is_being_written();
        if bytes > max_bytes && !must_stay && entry.remove().is_ok() {
            bytes -= entry.bytes;
        }
    }
}
