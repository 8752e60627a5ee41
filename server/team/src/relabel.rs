//! Changes what the library says about a capture: its name, its pin and its labels.

use axum::Json;
use axum::extract::{Path, State};
use ergscope_api::team::{Entry, EntryChange, Labels, Role};
use ergscope_server::http::{Body, Reply, Routes};

use crate::access::{User, no_capture};
use crate::catalog::{json, parsed, sql};
use crate::steps::{self, Departure, Reason};
use crate::{Server, check_name, ingest, library, projects, series};

pub fn add(routes: &mut Routes<Server>) {
    routes.patch("/api/v1/captures/{capture}", "Renames, pins or corrects labels (upload)", change);
}

fn changed(old: Entry, change: EntryChange) -> Entry {
    let labels = Labels {
        scenario: change.scenario.unwrap_or(old.labels.scenario),
        branch: change.branch.unwrap_or(old.labels.branch),
        commit: change.commit.unwrap_or(old.labels.commit),
        committed_unix_s: change.committed_unix_s.or(old.labels.committed_unix_s),
        device: change.device.unwrap_or(old.labels.device),
        tags: change.tags.unwrap_or(old.labels.tags),
    };
    Entry {
        name: change.name.unwrap_or(old.name),
        pinned: change.pinned.unwrap_or(old.pinned),
        labels,
        ..old
    }
}

async fn change(
    State(server): State<Server>,
    user: User,
    Path(id): Path<String>,
    Body(change): Body<EntryChange>,
) -> Reply<Entry> {
    const STORE: &str =
        "UPDATE captures SET entry = $1, search = $2, pinned = $3, branch = $4, series = $5 WHERE id = $6";
    change.name.as_deref().map_or(Ok(()), check_name)?;
    let project = user.capture(&server, &id, Role::Upload).await?.project;

    // The entry is read again under the lock, so that a rename cannot undo a pin.
    let mut transaction = projects::lock(&server, &project).await?;
    let row = sql!("SELECT entry FROM captures WHERE id = $1", &id).fetch_optional(&mut *transaction).await?;
    let old: Entry = parsed(&row.ok_or_else(no_capture)?, 0)?;
    let new = changed(old.clone(), change);
    ingest::check_labels(&new.labels)?;
    let old_series = series::key_of(&old);
    let new_series = series::key_of(&new);
    let new_time =
        new.labels.committed_unix_s.filter(|&seconds| Some(seconds) != old.labels.committed_unix_s);
    if new_series != old_series || new_time.is_some() {
        steps::pass_to_next_capture(&mut transaction, &old, Departure::Relabelled).await?;
    }
    if let Some(seconds) = new_time {
        sql!("UPDATE captures SET ordered_ms = $1 WHERE id = $2", seconds as i64 * 1000, &id)
            .execute(&mut *transaction)
            .await?;
    }
    let pinned = i64::from(new.pinned);
    sql!(STORE, json(&new)?, library::search_text(&new), pinned, &new_series.branch, json(&new_series)?, &id)
        .execute(&mut *transaction)
        .await?;
    let is_relabelled = new.labels != old.labels;
    // This comes before the commit, so that a request that fails here can be repeated.
    if is_relabelled {
        ingest::store_labels(&server, &new).await?;
    }
    transaction.commit().await?;

    if is_relabelled {
        steps::refresh(&server, &project, &old_series, Reason::SeriesChanged).await?;
        if new_series != old_series {
            steps::refresh(&server, &project, &new_series, Reason::SeriesChanged).await?;
        }
        server.maintenance_due.notify_one();
    }
    Ok(Json(new))
}
