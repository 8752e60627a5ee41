//! What is done in the background: retention, expiry, unreferenced objects, the cache and webhooks.
//!
//! Every chore may run on several replicas at once, and may be cut off at any point.

use std::time::Duration;

use sqlx::{Any, Row, Transaction};

use super::catalog::{json, parsed, sql};
use super::{DAY_MS, Server, now_ms, retention, shares, uploads, webhooks};
use crate::failure::{Failure, Result};

pub const LITTER: &str = "INSERT INTO litter VALUES ($1, $2, $3) ON CONFLICT DO NOTHING";
const ROUND: Duration = Duration::from_secs(60);
/// Many uploads in a row then share one round.
const PAUSE: Duration = Duration::from_secs(1);
/// How long a writer has to store its objects.
const WRITING_MS: i64 = 3600 * 1000;

pub async fn run(server: Server) {
    loop {
        for (chore, outcome) in [
            ("old links", shares::freeze_old_links(&server).await),
            ("webhooks", webhooks::call_due(&server).await),
            ("retention", retention::apply(&server).await),
            ("expiry", expire(&server).await),
            ("litter", sweep(&server).await),
            ("cache", trim_cache(&server).await),
        ] {
            if let Err(failure) = outcome {
                tracing::error!(chore, %failure, "a chore failed");
            }
        }
        server.limiter.retain_recent();
        tokio::time::sleep(PAUSE).await;
        let _ = tokio::time::timeout(ROUND, server.chores.notified()).await;
    }
}

/// Says that these folders are to go, unless [`keep`] follows in time.
pub async fn announce_litter(server: &Server, id: &str, folders: &[String]) -> Result<()> {
    server.catalog.change(sql!(LITTER, id, json(&folders)?, now_ms() + WRITING_MS)).await.map(drop)
}

/// Fails once the janitor may have begun to delete them.
pub async fn keep(transaction: &mut Transaction<'_, Any>, id: &str) -> Result<()> {
    let taken = sql!("DELETE FROM litter WHERE id = $1 AND due_ms > $2", id, now_ms() + WRITING_MS / 10)
        .execute(&mut **transaction)
        .await?;
    if taken.rows_affected() == 0 {
        Err(Failure::internal("storing took so long that it was given up"))
    } else {
        Ok(())
    }
}

/// For folders that a later round would find anyway.
pub async fn delete_folders(server: &Server, folders: &[String]) {
    for folder in folders {
        if let Err(failure) = server.storage.delete_folder(folder).await {
            tracing::warn!(%failure, "objects could not be deleted yet");
        }
    }
}

async fn sweep(server: &Server) -> Result<()> {
    for row in
        server.catalog.rows(sql!("SELECT id, folders FROM litter WHERE due_ms <= $1", now_ms())).await?
    {
        let id: String = row.try_get(0)?;
        // A repeated upload of an attachment announces folders that are in use already.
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

/// Also drops copies of captures that another replica has deleted.
async fn trim_cache(server: &Server) -> Result<()> {
    let cached = server.cache.trim(server.config.cache_bytes)?;
    let known: std::collections::HashSet<_> =
        server.catalog.texts(sql!("SELECT id FROM captures")).await?.into_iter().collect();
    cached.iter().filter(|id| !known.contains(*id)).for_each(|id| server.cache.forget(id));
    Ok(())
}
