//! This replica's packed copies of captures, with their indexes. All of it can be made again.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use ergscope_api::team::Entry;
use ergscope_capture::Capture;
use ergscope_query::{Analysis, Progress};
use ergscope_server::http::{Result, blocking};
use parking_lot::Mutex;
use tempfile::TempDir;
use tokio::sync::OnceCell;

use crate::storage::{self, Storage};

const MAX_OPEN_CAPTURES: usize = 32;
/// A scratch folder older than this was left by a process that was killed.
const MAX_SCRATCH_AGE: Duration = Duration::from_secs(6 * 3600);

#[derive(Default)]
struct CachedAnalysis {
    analysis: OnceCell<Arc<Analysis>>,
    progress: Progress,
}

pub struct Cache {
    folder: PathBuf,
    scratch: PathBuf,
    /// The open captures by id. The most recently used comes last.
    open: Mutex<Vec<(String, Arc<CachedAnalysis>)>>,
}

fn index_of(capture: &Path) -> PathBuf {
    capture.with_extension("ergs.index")
}

impl Cache {
    pub fn open(data: &Path) -> Result<Self> {
        let cache =
            Self { folder: data.join("cache"), scratch: data.join("scratch"), open: Mutex::default() };
        storage::create_private(&cache.folder)?;
        storage::create_private(&cache.scratch)?;
        Ok(cache)
    }

    pub fn scratch(&self) -> Result<TempDir> {
        Ok(TempDir::new_in(&self.scratch)?)
    }

    fn path(&self, id: &str) -> PathBuf {
        self.folder.join(format!("{id}.ergs"))
    }

    /// Keeps the index that was built when the capture came in.
    pub fn adopt_index(&self, id: &str, capture: &Path) {
        let _ = std::fs::rename(index_of(capture), index_of(&self.path(id)));
    }

    /// Returns the path of the capture as one file, which is packed from the object store if it is not cached.
    pub async fn file(&self, storage: &Storage, entry: &Entry) -> Result<PathBuf> {
        let path = self.path(&entry.id);
        if std::fs::File::open(&path).and_then(|file| file.set_modified(SystemTime::now())).is_ok() {
            return Ok(path);
        }
        let scratch = self.scratch()?;
        let packing = scratch.path().join("packing");
        storage.pack(entry, &packing).await?;
        std::fs::rename(packing, &path)?;
        Ok(path)
    }

    /// Opens a capture. Simultaneous requests for it wait for the same work.
    pub async fn analysis(&self, storage: &Storage, entry: &Entry) -> Result<Arc<Analysis>> {
        let cached = {
            let mut open = self.open.lock();
            let known =
                open.iter().position(|(id, _)| *id == entry.id).map(|position| open.remove(position).1);
            if open.len() == MAX_OPEN_CAPTURES {
                open.remove(0);
            }
            let cached = known.unwrap_or_default();
            open.push((entry.id.clone(), Arc::clone(&cached)));
            cached
        };
        let open = || async {
            let path = self.file(storage, entry).await?;
            let cached = Arc::clone(&cached);
            let bad_copy = path.clone();
            let analysis = blocking(move || {
                let analysis = Arc::new(Analysis::of(Capture::open(&path)?, &cached.progress)?);
                Ok::<_, ergscope_query::Error>(analysis)
            });
            // A copy that does not open is dropped, so that the next request packs a new one.
            analysis.await.inspect_err(|_| drop(std::fs::remove_file(bad_copy)))
        };
        cached.analysis.get_or_try_init(open).await.cloned()
    }

    pub fn percent(&self, id: &str) -> Option<u8> {
        self.open.lock().iter().find(|(open, _)| open == id)?.1.progress.percent()
    }

    pub fn forget(&self, id: &str) {
        self.open.lock().retain(|(open, _)| open != id);
        // An index that is being built has the same name behind a dot.
        let belongs_to_capture = |name: &str| {
            name.trim_start_matches('.').strip_prefix(id).is_some_and(|rest| rest.starts_with(".ergs"))
        };
        for file in std::fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            if file.file_name().to_str().is_some_and(belongs_to_capture) {
                let _ = std::fs::remove_file(file.path());
            }
        }
    }

    /// Drops the least recently used files beyond `max_bytes`. Returns the ids of the captures that stay.
    pub fn trim(&self, max_bytes: u64) -> Result<Vec<String>> {
        for folder in std::fs::read_dir(&self.scratch)?.flatten() {
            if folder.metadata()?.modified()?.elapsed().is_ok_and(|age| age > MAX_SCRATCH_AGE) {
                std::fs::remove_dir_all(folder.path())?;
            }
        }
        let described = |file: std::fs::DirEntry| {
            let about = file.metadata().ok()?;
            let name = file.file_name().into_string().ok()?;
            Some((
                about.modified().ok()?,
                about.len(),
                name.split_once(".ergs")?.0.trim_start_matches('.').to_owned(),
            ))
        };
        // An index keeps the time at which it was built, so only the capture's file tells when both were last used.
        let mut captures = HashMap::<String, (SystemTime, u64)>::new();
        for (used, bytes, id) in std::fs::read_dir(&self.folder)?.flatten().filter_map(described) {
            let both = captures.entry(id).or_insert((used, 0));
            *both = (used.max(both.0), both.1 + bytes);
        }
        let mut captures: Vec<_> =
            captures.into_iter().map(|(id, (used, bytes))| (used, bytes, id)).collect();
        captures.sort();
        let mut total = 0;
        let mut kept = Vec::new();
        for (_, bytes, id) in captures.into_iter().rev() {
            total += bytes;
            let is_open = self.open.lock().iter().any(|(open, _)| *open == id);
            if total > max_bytes && !is_open { self.forget(&id) } else { kept.push(id) }
        }
        Ok(kept)
    }
}
