//! Background work: retention, expiry, pending deletions, the cache and webhooks.
//!
//! Every task may run on several replicas at once, and may be cut off at any point.
//! The catalog's table of pending deletions is named `litter`.

use std::time::Duration;

use ergscope_server::http::{Failure, Result};
use sqlx::{Any, Row, Transaction};

use crate::catalog::{json, parsed, sql};
use crate::{DAY_MS, Server, now_ms, retention, shares, uploads, webhooks};

pub const SCHEDULE_DELETION: &str = "INSERT INTO litter VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
const MAX_INTERVAL: Duration = Duration::from_secs(60);
/// Maintenance pauses this long after each round, so that many uploads in a row share one round.
const MIN_INTERVAL: Duration = Duration::from_secs(1);
/// How long a writer has to store its objects.
const WRITE_TIMEOUT_MS: i64 = 3600 * 1000;

pub async fn run(server: Server) {
    loop {
        for (task, outcome) in [
            ("old links", shares::freeze_old_links(&server).await),
            ("webhooks", webhooks::call_due(&server).await),
            ("retention", retention::apply(&server).await),
            ("expiry", expire(&server).await),
            ("deletions", delete_due_folders(&server).await),
            ("cache", trim_cache(&server).await),
        ] {
            if let Err(failure) = outcome {
                tracing::error!(task, %failure, "a chore failed");
            }
        }
        server.limiter.retain_recent();
        tokio::time::sleep(MIN_INTERVAL).await;
        let _ = tokio::time::timeout(MAX_INTERVAL, server.maintenance_due.notified()).await;
    }
}

/// Lists folders for deletion, unless [`cancel_deletion`] follows in time. A writer calls this before it stores them,
/// so that a crash leaves nothing behind for good.
pub async fn schedule_deletion(server: &Server, id: &str, folders: &[String]) -> Result<()> {
    server
        .catalog
        .change(sql!(SCHEDULE_DELETION, id, json(&folders)?, now_ms() + WRITE_TIMEOUT_MS))
        .await
        .map(drop)
}

/// Keeps the folders that [`schedule_deletion`] listed. It fails once their deletion may have begun.
pub async fn cancel_deletion(transaction: &mut Transaction<'_, Any>, id: &str) -> Result<()> {
    let taken =
        sql!("DELETE FROM litter WHERE id = $1 AND due_ms > $2", id, now_ms() + WRITE_TIMEOUT_MS / 10)
            .execute(&mut **transaction)
            .await?;
    if taken.rows_affected() == 0 {
        Err(Failure::internal("storing took so long that it was given up"))
    } else {
        Ok(())
    }
}

/// Deletes folders now, and only logs a failure. Use it for folders that a later round would find anyway.
pub async fn delete_folders(server: &Server, folders: &[String]) {
    for folder in folders {
        if let Err(failure) = server.storage.delete_folder(folder).await {
            tracing::warn!(%failure, "objects could not be deleted yet");
        }
    }
}

async fn delete_due_folders(server: &Server) -> Result<()> {
    for row in
        server.catalog.rows(sql!("SELECT id, folders FROM litter WHERE due_ms <= $1", now_ms())).await?
    {
        let id: String = row.try_get(0)?;
        // A repeated upload of an attachment lists folders that are in use already.
        if server.catalog.number(sql!("SELECT COUNT(*) FROM attachments WHERE id = $1", &id)).await? == 0 {
            for folder in parsed::<Vec<String>>(&row, 1)? {
                server.storage.delete_folder(&folder).await?;
            }
        }
        server.catalog.change(sql!("DELETE FROM litter WHERE id = $1", id)).await?;
    }
    Ok(())
}

async fn expire(server: &Server) -> Result<()> {
    for id in
        server.catalog.texts(sql!("SELECT id FROM uploads WHERE touched_ms < $1", now_ms() - DAY_MS)).await?
    {
        uploads::discard(server, &id).await?;
    }
    for statement in
        ["DELETE FROM sign_ins WHERE expires_ms < $1", "DELETE FROM shares WHERE expires_ms < $1"]
    {
        server.catalog.change(sql!(statement, now_ms())).await?;
    }
    Ok(())
}

/// Trims the cache to its size, and drops the copies of captures that another replica has deleted.
async fn trim_cache(server: &Server) -> Result<()> {
    let cached = server.cache.trim(server.config.cache_bytes)?;
    let known: std::collections::HashSet<_> =
        server.catalog.texts(sql!("SELECT id FROM captures")).await?.into_iter().collect();
    cached.iter().filter(|id| !known.contains(*id)).for_each(|id| server.cache.forget(id));
    Ok(())
}
