//! Takes a capture into the library. It appears in one transaction, after all its objects are stored.

use std::path::Path;
use std::sync::Arc;

use ergscope_api::team::{Entry, Labels, NewUpload, Uploaded};
use ergscope_capture::{Capture, encode, schema};
use ergscope_server::http::{Failure, Result, blocking};

use crate::catalog::{json, new_id, sql};
use crate::inspect::{self, Inspection, PROFILE_VERSION};
use crate::steps::{self, Reason};
use crate::{Server, check_text, library, maintenance, now_ms, series, storage};

const MAX_TAGS: usize = 64;
/// A later commit time was given in milliseconds by mistake.
const MAX_COMMIT_TIME_S: u64 = 1 << 40;

pub fn check_labels(labels: &Labels) -> Result<()> {
    if labels.tags.len() > MAX_TAGS
        || labels.committed_unix_s.is_some_and(|seconds| seconds >= MAX_COMMIT_TIME_S)
    {
        return Err(Failure::invalid(format!(
            "a capture has at most {MAX_TAGS} tags, and its commit time is in seconds"
        )));
    }
    let named = [
        ("a scenario", &labels.scenario),
        ("a branch", &labels.branch),
        ("a commit", &labels.commit),
        ("a device", &labels.device),
    ];
    let tags = labels.tags.iter().flat_map(|(key, value)| [("a tag", key), ("a tag", value)]);
    named.into_iter().chain(tags).try_for_each(|(what, text)| check_text(what, text))
}

fn describe(request: &NewUpload, inspection: &Inspection, user: &str) -> Result<Entry> {
    let Inspection { profile, frames, ergs, .. } = inspection;
    let mut labels = request.labels.clone();
    let about = &profile.about;
    let device = about.devices.first();
    for (label, fallback) in [
        (&mut labels.scenario, Some(&about.program)),
        (&mut labels.device, device.map(|device| &device.name)),
    ] {
        if label.is_empty() {
            *label = fallback.cloned().unwrap_or_default();
        }
    }
    labels.tags = about.tags.clone().into_iter().chain(labels.tags).collect();
    check_labels(&labels)?;
    Ok(Entry {
        id: new_id()?,
        project: request.project.clone(),
        name: request.name.clone(),
        labels,
        timing: device.map(|device| device.timing.to_string()).unwrap_or_default(),
        bytes: request.bytes,
        frames: *frames,
        ergs: *ergs,
        frame_time_ns: profile.frame_time.map(|time| time.median_ns),
        gpu_time_ns: profile.gpu_time.map(|time| time.median_ns),
        uploaded_by: user.to_owned(),
        uploaded_unix_s: now_ms() as u64 / 1000,
        pinned: false,
        copy_of: None,
    })
}

async fn duplicate(server: &Server, project: &str, hash: &str) -> Result<Option<Uploaded>> {
    let mut ids = server
        .catalog
        .texts(sql!("SELECT id FROM captures WHERE project = $1 AND hash = $2", project, hash))
        .await?;
    Ok(ids.pop().map(|capture| Uploaded { capture, duplicate: true }))
}

/// If the project has the same run with other shader code, makes `entry` a copy of that capture, with its labels.
/// A run that was first shared from someone's desk, without a commit, does not keep a labelled upload off the dashboard.
async fn mark_if_copy(server: &Server, entry: &mut Entry, run: &str) -> Result<()> {
    const ORIGINALS: &str =
        "SELECT entry FROM captures WHERE project = $1 AND run = $2 AND copy_of = '' ORDER BY uploaded_ms";
    let latest: Option<Entry> = server.catalog.one(sql!(ORIGINALS, &entry.project, run)).await?;
    let says_no_less =
        |original: &Entry| !original.labels.commit.is_empty() || entry.labels.commit.is_empty();
    if let Some(original) = latest.filter(says_no_less) {
        entry.labels = original.labels;
        entry.copy_of = Some(original.id);
    }
    Ok(())
}

/// Inspects, stores and publishes the capture in `file`, which lies in a scratch folder.
pub async fn capture(server: &Server, file: &Path, request: &NewUpload, user: &str) -> Result<Uploaded> {
    let inspection = inspect::in_child(server, file).await?;
    let capture = Arc::new(Capture::open(file)?);
    let mut entry = Entry { bytes: file.metadata()?.len(), ..describe(request, &inspection, user)? };
    let hash = &capture.manifest().hash;
    if let Some(duplicate) = duplicate(server, &entry.project, hash).await? {
        return Ok(duplicate);
    }
    mark_if_copy(server, &mut entry, &inspection.run).await?;
    let partition = storage::partition(&entry.project, &entry.id);
    let mut folders: Vec<_> =
        capture.manifest().parts().map(|(table, _)| storage::table_folder(table, &partition)).collect();
    folders.dedup();
    folders.push(storage::manifest_folder(&partition));
    folders.extend(labels_folder(&entry));

    maintenance::schedule_deletion(server, &entry.id, &folders).await?;
    if let Err(failure) = store_objects(server, &capture, &entry).await {
        maintenance::delete_folders(server, &folders).await;
        return Err(failure);
    }
    // A commit that reports failure may still have happened, so the objects are then left to maintenance.
    if !publish(server, &entry, hash, &inspection, &folders).await? {
        maintenance::delete_folders(server, &folders).await;
        return duplicate(server, &entry.project, hash)
            .await?
            .ok_or_else(|| Failure::internal("the capture's twin is gone"));
    }
    server.cache.adopt_index(&entry.id, file);
    if let Err(failure) =
        steps::refresh(server, &entry.project, &series::key_of(&entry), Reason::SeriesChanged).await
    {
        tracing::error!(%failure, "steps could not be looked for");
    }
    server.maintenance_due.notify_one();
    Ok(Uploaded { capture: entry.id, duplicate: false })
}

/// Stores a capture's parts. The labels come last, so a query that joins them sees whole captures only.
async fn store_objects(server: &Server, capture: &Arc<Capture>, entry: &Entry) -> Result<()> {
    let partition = storage::partition(&entry.project, &entry.id);
    for (_, file) in capture.manifest().parts() {
        let reader = Arc::clone(capture);
        let name = file.to_owned();
        server
            .storage
            .put(&storage::part_object(file, &partition), blocking(move || reader.entry(&name)).await?)
            .await?;
    }
    server
        .storage
        .put(
            &format!("{}/manifest.json", storage::manifest_folder(&partition)),
            capture.entry("manifest.json")?,
        )
        .await?;
    store_labels(server, entry).await
}

/// A copy has no labels in the object store, so a query that joins them counts each run once.
fn labels_folder(entry: &Entry) -> Option<String> {
    entry.copy_of.is_none().then(|| format!("labels/{}", storage::partition(&entry.project, &entry.id)))
}

pub async fn store_labels(server: &Server, entry: &Entry) -> Result<()> {
    let Some(folder) = labels_folder(entry) else { return Ok(()) };
    let Labels { scenario, branch, commit, committed_unix_s, device, tags } = entry.labels.clone();
    let labels = schema::Labels {
        scenario,
        branch,
        commit,
        committed_unix_s,
        device,
        timing: entry.timing.clone(),
        tags: json(&tags)?,
        uploaded_unix_s: entry.uploaded_unix_s,
    };
    server.storage.put(&format!("{folder}/labels.parquet"), encode(&[labels])?).await
}

/// Makes the capture appear in the catalog. Returns false if the project has got the same capture meanwhile.
async fn publish(
    server: &Server,
    entry: &Entry,
    hash: &str,
    inspection: &Inspection,
    folders: &[String],
) -> Result<bool> {
    let mut transaction = server.catalog.begin().await?;
    sql!("INSERT INTO projects VALUES ($1, '{}') ON CONFLICT DO NOTHING", &entry.project)
        .execute(&mut *transaction)
        .await?;
    let uploaded_ms = now_ms();
    let insert = sql!(
        "INSERT INTO captures VALUES ($1, $2, $3, $4, $5, $6, $7, 0, $8, $9, $10, $11, $12, $13) ON CONFLICT DO NOTHING",
        &entry.id,
        &entry.project,
        hash,
        &entry.labels.branch,
        json(&series::key_of(entry))?,
        entry.labels.committed_unix_s.map_or(uploaded_ms, |seconds| seconds as i64 * 1000),
        uploaded_ms,
        entry.bytes as i64,
        library::search_text(entry),
        json(entry)?,
        json(&folders)?,
        &inspection.run,
        entry.copy_of.as_deref().unwrap_or_default(),
    );
    if insert.execute(&mut *transaction).await?.rows_affected() == 0 {
        return Ok(false);
    }
    sql!("INSERT INTO profiles VALUES ($1, $2, $3)", &entry.id, json(&inspection.profile)?, PROFILE_VERSION)
        .execute(&mut *transaction)
        .await?;
    maintenance::cancel_deletion(&mut transaction, &entry.id).await?;
    transaction.commit().await?;
    Ok(true)
}
