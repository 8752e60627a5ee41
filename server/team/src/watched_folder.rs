//! Takes in the captures that machines drop into `FOLDER/PROJECT/`.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use ergscope_api::team::{DEFAULT_PROJECT, Labels, NewUpload};
use ergscope_server::http::{Failure, Result};

use crate::{Server, check_name, ingest, projects, uploads};

const POLL: Duration = Duration::from_secs(1);
/// A file that failed through the server's own fault is tried again after this many polls.
const RETRY_POLLS: u32 = 60;
/// A wait, in polls, that ends only when the file changes.
const UNTIL_IT_CHANGES: u32 = u32::MAX;

/// What is compared between two polls, to see whether a file is still being written.
#[derive(Clone, Copy, PartialEq)]
struct FileState {
    bytes: u64,
    modified: SystemTime,
    labels_modified: Option<SystemTime>,
}

fn labels_of(capture: &Path) -> PathBuf {
    capture.with_extension("json")
}

fn file_state(capture: &Path) -> Option<FileState> {
    let metadata = capture.symlink_metadata().ok().filter(|metadata| metadata.is_file())?;
    Some(FileState {
        bytes: metadata.len(),
        modified: metadata.modified().ok()?,
        labels_modified: labels_of(capture).metadata().and_then(|labels| labels.modified()).ok(),
    })
}

/// Lists each capture with its project. A capture that lies in the folder itself goes to the project `default`.
fn dropped(folder: &Path) -> Vec<(String, PathBuf)> {
    let entries =
        |folder: &Path| std::fs::read_dir(folder).into_iter().flatten().flatten().collect::<Vec<_>>();
    let mut found = Vec::new();
    for entry in entries(folder) {
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            found.extend(
                entries(&entry.path())
                    .iter()
                    .map(|file| (entry.file_name().to_string_lossy().into_owned(), file.path())),
            );
        } else {
            found.push((DEFAULT_PROJECT.to_owned(), entry.path()));
        }
    }
    found.retain(|(_, file)| file.extension().is_some_and(|extension| extension == "ergs"));
    found.sort_by_cached_key(|(_, file)| (file_state(file).map(|state| state.modified), file.clone()));
    found
}

pub async fn run(server: Server) {
    let Some(folder) = server.config.watch.clone() else { return };
    // How each file last looked, and how many polls it must stay so before it is tried.
    let mut seen: HashMap<PathBuf, (FileState, u32)> = HashMap::new();
    loop {
        let mut still_there = HashMap::new();
        for (project, file) in dropped(&folder) {
            let Some(now) = file_state(&file) else { continue };
            let wait = match seen.get(&file).filter(|(before, _)| *before == now) {
                None => 0,
                Some((_, 0)) => try_file(&server, project, &file, now).await,
                Some((_, wait)) => wait - 1,
            };
            still_there.insert(file, (now, wait));
        }
        seen = still_there;
        tokio::time::sleep(POLL).await;
    }
}

/// Takes a file in, and returns how many polls to wait before the next try. A file that changes is tried again at once.
async fn try_file(server: &Server, project: String, file: &Path, before: FileState) -> u32 {
    let note = file.with_extension("ergs.error");
    match take(server, project, file).await {
        Ok(()) => {
            for done in [file, &labels_of(file), &note]
                .into_iter()
                .filter(|_| file_state(file).is_none_or(|now| now == before))
            {
                let _ = std::fs::remove_file(done);
            }
            UNTIL_IT_CHANGES
        }
        Err(failure) => {
            tracing::warn!(file = %file.display(), %failure, "a dropped file was not taken");
            // Whoever drops files here could have put a link in the note's place.
            let _ = std::fs::remove_file(&note);
            let _ = std::fs::File::create_new(&note)
                .map(|mut note| std::io::Write::write_all(&mut note, failure.message.as_bytes()));
            if failure.status == axum::http::StatusCode::UNPROCESSABLE_ENTITY {
                UNTIL_IT_CHANGES
            } else {
                RETRY_POLLS
            }
        }
    }
}

async fn take(server: &Server, project: String, file: &Path) -> Result<()> {
    let labels = match labels_of(file).symlink_metadata() {
        Ok(about) if about.is_file() && about.len() <= crate::MAX_JSON_BYTES as u64 => {
            let json = std::fs::read(labels_of(file))?;
            // PowerShell and Notepad put a byte-order mark first.
            let labels = serde_json::from_slice(json.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&json));
            labels
                .map_err(|error| Failure::invalid(format!("the labels beside it are not valid: {error}")))?
        }
        Ok(_) => return Err(Failure::invalid("the labels beside it are not a small, plain file")),
        Err(_) => Labels::default(),
    };
    let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let request = NewUpload { project, name, bytes: file.metadata()?.len(), labels, ..NewUpload::default() };
    projects::check_project(&request.project)?;
    check_name(&request.name)?;
    uploads::check_size(server, request.bytes)?;
    projects::check_quota(server, &request.project, request.bytes).await?;
    let scratch = server.cache.scratch()?;
    let copy = scratch.path().join("dropped.ergs");
    tokio::fs::copy(file, &copy).await?;
    let taken = ingest::capture(server, &copy, &request, "watched folder").await?;
    tracing::info!(project = request.project, capture = taken.capture, "taken from the watched folder");
    Ok(())
}
