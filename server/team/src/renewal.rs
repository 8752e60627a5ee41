//! Computes again, in the background, the profiles that an older version stored, so that old and new captures
//! compare alike.

use std::time::Duration;

use ergscope_api::team::SeriesKey;
use ergscope_server::http::Result;
use sqlx::Row;

use crate::catalog::{json, parsed, sql};
use crate::inspect::{self, PROFILE_VERSION};
use crate::steps::{self, Reason};
use crate::{Server, library};

/// A capture that could not be read, as when the object store was down, is tried again after this long.
const RETRY: Duration = Duration::from_secs(3600);

pub async fn run(server: Server) {
    loop {
        if let Err(failure) = renew_all(&server).await {
            tracing::error!(%failure, "profiles could not be renewed");
        }
        tokio::time::sleep(RETRY).await;
    }
}

/// The series with the latest uploads come first. One capture is read at a time, which leaves room for uploads.
async fn renew_all(server: &Server) -> Result<()> {
    const SERIES: &str = "SELECT project, series FROM captures JOIN profiles ON capture = id
        WHERE version < $1 OR run = '' GROUP BY project, series ORDER BY MAX(uploaded_ms) DESC";
    const CAPTURES: &str = "SELECT id FROM captures JOIN profiles ON capture = id
        WHERE (version < $1 OR run = '') AND project = $2 AND branch = $3 AND series = $4 ORDER BY ordered_ms DESC";
    for row in server.catalog.rows(sql!(SERIES, PROFILE_VERSION)).await? {
        let project: String = row.try_get(0)?;
        let series: SeriesKey = parsed(&row, 1)?;
        let outdated = sql!(CAPTURES, PROFILE_VERSION, &project, &series.branch, json(&series)?);
        for capture in server.catalog.texts(outdated).await? {
            if let Err(failure) = renew(server, &capture).await {
                tracing::warn!(project, capture, %failure, "a profile could not be renewed");
            }
        }
        steps::refresh(server, &project, &series, Reason::ProfilesRenewed).await?;
        tracing::info!(project, "renewed the profiles of a series");
    }
    Ok(())
}

async fn renew(server: &Server, capture: &str) -> Result<()> {
    let Some(entry) = library::entry(server, capture).await? else { return Ok(()) };
    let scratch = server.cache.scratch()?;
    let file = scratch.path().join("renewed.ergs");
    server.storage.pack(&entry, &file).await?;
    let inspection = inspect::in_child(server, &file).await?;
    let profile = json(&inspection.profile)?;

    let mut transaction = server.catalog.begin().await?;
    for statement in [
        sql!("UPDATE captures SET run = $1 WHERE id = $2", &inspection.run, capture),
        sql!(
            "UPDATE profiles SET profile = $1, version = $2 WHERE capture = $3",
            &profile,
            PROFILE_VERSION,
            capture
        ),
        sql!("UPDATE share_profiles SET profile = $1 WHERE capture = $2", &profile, capture),
    ] {
        statement.execute(&mut *transaction).await?;
    }
    Ok(transaction.commit().await?)
}
