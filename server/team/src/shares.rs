//! Share links: a secret in the path that lets anyone read some captures, and nothing else.
//!
//! A link ends when it expires or is revoked, when one of its captures is deleted, and when its maker loses the
//! right to share.

use std::collections::{BTreeMap, BTreeSet};

use axum::Json;
use axum::extract::{Path, State};
use ergscope_api::compare::Profile;
use ergscope_api::team::{NewShare, Role, Share, Token, role_in};
use ergscope_server::http::{Body, Failure, Reply, Result, Routes};
use ergscope_server::queries::MAX_CAPTURES_PER_SIDE;
use sqlx::{AnyConnection, Row};

use crate::access::{self, Caller, User, no_capture};
use crate::catalog::{json, lookup, new_id, new_secret, parsed, sql};
use crate::{Server, library, now_ms, now_s, projects, series};

const MAX_LIFETIME_S: u64 = 100 * 365 * 24 * 3600;
const DELETE: &str = "DELETE FROM shares WHERE id = $1";

/// For each shared capture, the ids of the captures that its comparisons learn the noise from, oldest first.
type History = BTreeMap<String, Vec<String>>;

pub fn add(routes: &mut Routes<Server>) {
    routes.post("/api/v1/shares", "Makes a share link (upload)", create);
    routes.get("/api/v1/captures/{capture}/shares", "The live links to a capture (upload)", list_of_capture);
    routes.get("/api/v1/projects/{project}/shares", "The live links of a project (upload)", list_of_project);
    routes.delete("/api/v1/shares/{share}", "Revokes a share link (upload)", revoke);
}

pub async fn caller(server: &Server, secret: &str) -> Result<Caller> {
    let live =
        sql!("SELECT share FROM shares WHERE lookup = $1 AND expires_ms > $2", lookup(secret), now_ms());
    Ok(Caller::Guest(server.catalog.one(live).await?))
}

async fn create(State(server): State<Server>, user: User, Body(request): Body<NewShare>) -> Reply<Share> {
    const INSERT: &str =
        "INSERT INTO shares (id, lookup, project, expires_ms, share, owner) VALUES ($1, $2, $3, $4, $5, $6)";
    let NewShare { captures, expires_in_s } = request;
    let mut projects = Vec::new();
    for capture in captures.iter().take(2 * MAX_CAPTURES_PER_SIDE) {
        projects.push(user.capture(&server, capture, Role::Upload).await?.project);
    }
    projects.dedup();
    let ([project], true) = (projects.as_slice(), captures.len() <= 2 * MAX_CAPTURES_PER_SIDE) else {
        return Err(Failure::invalid("a link is for one capture or comparison, within one project"));
    };
    if expires_in_s.is_some_and(|seconds| !(1..=MAX_LIFETIME_S).contains(&seconds)) {
        return Err(Failure::invalid("a link expires after a second to a century; leave that out for never"));
    }
    let (secret, lookup) = new_secret()?;
    let expires_ms = expires_in_s.map(|seconds| now_ms() + seconds as i64 * 1000);
    let share = Share {
        id: new_id()?,
        captures,
        created_by: user.name,
        created_unix_s: now_s(),
        expires_unix_s: expires_ms.map(|ms| ms as u64 / 1000),
        prefix: None,
        names: Vec::new(),
    };
    let mut transaction = projects::lock(&server, project).await?;
    sql!(INSERT, &share.id, lookup, project, expires_ms.unwrap_or(i64::MAX), json(&share)?, user.id)
        .execute(&mut *transaction)
        .await?;
    if !freeze_history(&mut transaction, &share).await? {
        return Err(no_capture());
    }
    transaction.commit().await?;
    Ok(Json(Share { prefix: Some(format!("s/{secret}/")), ..share }))
}

/// Keeps with the link the profiles that its verdict rests on, so that nothing that happens to other captures
/// changes it. Returns false if one of the shared captures is gone.
async fn freeze_history(connection: &mut AnyConnection, share: &Share) -> Result<bool> {
    const KEEP: &str = "INSERT INTO share_profiles SELECT $1, capture, profile FROM profiles WHERE capture = $2 ON CONFLICT DO NOTHING";
    let mut history = History::new();
    for capture in &share.captures {
        if sql!("SELECT id FROM captures WHERE id = $1", capture)
            .fetch_optional(&mut *connection)
            .await?
            .is_none()
        {
            return Ok(false);
        }
        let is_comparison = share.captures.len() > 1;
        if is_comparison {
            history.insert(capture.clone(), series::noise_history(connection, capture).await?);
        }
    }
    for earlier in history.values().flatten().collect::<BTreeSet<_>>() {
        sql!(KEEP, &share.id, earlier).execute(&mut *connection).await?;
    }
    sql!("UPDATE shares SET history = $1 WHERE id = $2", json(&history)?, &share.id)
        .execute(connection)
        .await?;
    Ok(true)
}

/// Freezes the history of the links that release 0.1 made, and ends those that have lost a capture.
pub async fn freeze_old_links(server: &Server) -> Result<()> {
    for row in server.catalog.rows(sql!("SELECT share, project FROM shares WHERE history = ''")).await? {
        let share: Share = parsed(&row, 0)?;
        let mut transaction = projects::lock(server, &row.try_get::<String, _>(1)?).await?;
        if !freeze_history(&mut transaction, &share).await? {
            sql!(DELETE, &share.id).execute(&mut *transaction).await?;
        }
        transaction.commit().await?;
    }
    Ok(())
}

/// The profiles that were earlier than `base` when the link was made. `None` if they are not frozen yet.
pub async fn frozen_history(server: &Server, share: &Share, base: &str) -> Result<Option<Vec<Profile>>> {
    let stored = sql!("SELECT history FROM shares WHERE id = $1 AND history <> ''", &share.id);
    let Some(history) = server.catalog.one::<History>(stored).await? else { return Ok(None) };
    let mut profiles = Vec::new();
    for earlier in history.get(base).into_iter().flatten() {
        let profile =
            sql!("SELECT profile FROM share_profiles WHERE share = $1 AND capture = $2", &share.id, earlier);
        profiles.extend(server.catalog.one::<Profile>(profile).await?);
    }
    Ok(Some(profiles))
}

/// Ends every link that shows a capture, also those of comparisons.
pub async fn end_links_to(connection: &mut AnyConnection, project: &str, capture: &str) -> Result<()> {
    let naming_it = sql!(
        "SELECT share FROM shares WHERE project = $1 AND share LIKE $2",
        project,
        format!("%{capture}%")
    );
    for row in naming_it.fetch_all(&mut *connection).await? {
        let share: Share = parsed(&row, 0)?;
        if share.captures.iter().any(|shared| shared == capture) {
            sql!(DELETE, share.id).execute(&mut *connection).await?;
        }
    }
    Ok(())
}

/// Ends the links whose makers may no longer share, now that `revoked` is gone and only `remaining` are left.
pub async fn end_links_of(
    connection: &mut AnyConnection,
    revoked: &Token,
    remaining: &[Token],
) -> Result<()> {
    for row in sql!("SELECT share, project, owner FROM shares").fetch_all(&mut *connection).await? {
        let share: Share = parsed(&row, 0)?;
        let project: String = row.try_get(1)?;
        let owner: String = row.try_get(2)?;
        let lets_its_maker_share = |token: &Token| {
            // Release 0.1 kept only the name of a link's maker.
            let is_its_makers = if owner.is_empty() {
                token.name == share.created_by && token.created_unix_s <= share.created_unix_s
            } else {
                access::grants_to(token, &owner)
            };
            is_its_makers && role_in(&token.grants, &project) >= Some(Role::Upload)
        };
        if lets_its_maker_share(revoked) && !remaining.iter().any(lets_its_maker_share) {
            sql!(DELETE, &share.id).execute(&mut *connection).await?;
        }
    }
    Ok(())
}

/// The oldest comes first.
async fn live_links(server: &Server, project: &str, wanted: impl Fn(&Share) -> bool) -> Result<Vec<Share>> {
    let live = sql!("SELECT share FROM shares WHERE project = $1 AND expires_ms > $2", project, now_ms());
    let mut shares: Vec<Share> = server.catalog.all(live).await?;
    shares.retain(wanted);
    shares.sort_by_key(|share| share.created_unix_s);
    for share in &mut shares {
        for capture in &share.captures {
            share
                .names
                .push(library::entry(server, capture).await?.map(|entry| entry.name).unwrap_or_default());
        }
    }
    Ok(shares)
}

async fn list_of_capture(
    State(server): State<Server>,
    user: User,
    Path(capture): Path<String>,
) -> Reply<Vec<Share>> {
    let project = user.capture(&server, &capture, Role::Upload).await?.project;
    live_links(&server, &project, |share| share.captures.contains(&capture)).await.map(Json)
}

async fn list_of_project(
    State(server): State<Server>,
    user: User,
    Path(project): Path<String>,
) -> Reply<Vec<Share>> {
    user.require(&project, Role::Upload)?;
    live_links(&server, &project, |_| true).await.map(Json)
}

async fn revoke(State(server): State<Server>, user: User, Path(id): Path<String>) -> Reply<()> {
    let project = server.catalog.texts(sql!("SELECT project FROM shares WHERE id = $1", &id)).await?.pop();
    let project = project
        .filter(|project| user.role(project).is_some())
        .ok_or_else(|| Failure::not_found("there is no such link"))?;
    user.require(&project, Role::Upload)?;
    server.catalog.change(sql!(DELETE, id)).await?;
    Ok(Json(()))
}
