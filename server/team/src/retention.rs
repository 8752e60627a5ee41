//! Deletes the captures that a project's rules no longer keep.

use std::collections::{BTreeSet, HashMap, HashSet};

use ergscope_api::team::{ProjectSettings, SeriesKey};
use ergscope_server::http::Result;
use sqlx::Row;

use crate::catalog::{parsed, sql};
use crate::steps::{self, Reason};
use crate::{DAY_MS, Server, library, now_ms, projects};

pub struct Expired {
    id: String,
    series: SeriesKey,
}

/// The captures that `rules` would delete now. Pinned ones stay, and so do those that an open step compares.
pub async fn expired(server: &Server, project: &str, rules: &ProjectSettings) -> Result<Vec<Expired>> {
    const NEWEST_FIRST: &str =
        "SELECT id, series, uploaded_ms, copy_of FROM captures WHERE project = $1 AND pinned = 0
        ORDER BY ordered_ms DESC, uploaded_ms DESC, id DESC";
    if rules.keep_days.is_none() && rules.keep_captures.is_none() {
        return Ok(Vec::new());
    }
    let oldest_ms = rules.keep_days.map_or(0, |days| now_ms() - i64::from(days) * DAY_MS);
    let open_steps = steps::open(server, project).await?;
    let compared: HashSet<&str> =
        open_steps.iter().flat_map(|step| step.sides()).flatten().map(String::as_str).collect();

    let mut newer_runs = HashMap::<String, u32>::new();
    let mut expired = Vec::new();
    for row in server.catalog.rows(sql!(NEWEST_FIRST, project)).await? {
        let id: String = row.try_get(0)?;
        let newer_runs = newer_runs.entry(row.try_get(1)?).or_default();
        let is_too_old = row.try_get::<i64, _>(2)? < oldest_ms;
        let is_too_many = rules.keep_captures.is_some_and(|max_runs| *newer_runs >= max_runs);
        // A stripped copy goes when its original would, and takes no other run's place.
        let is_copy = !row.try_get::<String, _>(3)?.is_empty();
        *newer_runs += u32::from(!is_copy);
        if (is_too_old || is_too_many) && !compared.contains(id.as_str()) {
            expired.push(Expired { id, series: parsed(&row, 1)? });
        }
    }
    Ok(expired)
}

pub async fn apply(server: &Server) -> Result<()> {
    for (project, rules) in projects::all_settings(server).await? {
        // An upload may have been stored, and its series not searched for steps yet.
        refresh_steps(server, &project, &expired(server, &project, &rules).await?).await?;
        let expired = expired(server, &project, &rules).await?;
        for capture in &expired {
            // Deleting many takes a while, and an admin who takes the rule back must be able to stop it.
            if projects::settings(server, &project).await? != rules {
                break;
            }
            library::remove(server, &project, &capture.id, false).await?;
            tracing::info!(project, capture = capture.id, "deleted by retention");
        }
        refresh_steps(server, &project, &expired).await?;
    }
    Ok(())
}

async fn refresh_steps(server: &Server, project: &str, captures: &[Expired]) -> Result<()> {
    let all_series: BTreeSet<_> = captures.iter().map(|capture| &capture.series).collect();
    for series in all_series {
        steps::refresh(server, project, series, Reason::SeriesChanged).await?;
    }
    Ok(())
}
