//! The user's cache of imports and indexes, and its limit.

use std::fs::{self, File, FileTimes};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

const DEFAULT_MEBIBYTES: u64 = 20 << 10;
const KINDS: [&str; 2] = ["imports", "index"];

/// `kind` is `imports` or `index`. The cache holds copies of private files, so it is used only if no other user can
/// enter it.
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

/// The last use and the size of a file, or of the files in a folder.
fn measure(entry: &Path) -> Option<(SystemTime, u64)> {
    let files = walkdir::WalkDir::new(entry).into_iter().flatten().filter_map(|it| it.metadata().ok());
    let files = files.filter(fs::Metadata::is_file).filter_map(|it| Some((it.accessed().ok()?, it.len())));
    files.reduce(|a, b| (a.0.max(b.0), a.1 + b.1))
}

/// Removes what was used longest ago, until the rest fits `ERGSCOPE_CACHE_SIZE`. The entry `newest` always stays.
pub fn trim(newest: &Path) {
    let mebibytes = std::env::var("ERGSCOPE_CACHE_SIZE").ok().and_then(|text| text.trim().parse().ok());
    let most_bytes = mebibytes.unwrap_or(DEFAULT_MEBIBYTES).saturating_mul(1 << 20);
    let entries = KINDS.iter().filter_map(|kind| folder(kind)?.read_dir().ok()).flatten().flatten();
    let mut entries: Vec<_> =
        entries.filter_map(|entry| Some((measure(&entry.path())?, entry.path()))).collect();
    entries.sort();
    let mut bytes: u64 = entries.iter().map(|((_, bytes), _)| bytes).sum();
    for ((used, size), path) in entries {
        // What has a hidden name is being written, unless it has been left for long.
        let is_draft = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
            && used.elapsed().is_ok_and(|age| age.as_secs() < 24 * 3600);
        if bytes > most_bytes
            && !newest.starts_with(&path)
            && !is_draft
            && fs::remove_file(&path).or_else(|_| fs::remove_dir_all(&path)).is_ok()
        {
            bytes -= size;
        }
    }
}
