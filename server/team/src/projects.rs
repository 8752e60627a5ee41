//! Projects, their settings and their quotas.

use std::collections::BTreeSet;

use axum::Json;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use ergscope_api::team::{Project, ProjectSettings, Role, SettingsOutcome, SettingsQuery};
use ergscope_model::units::count;
use ergscope_server::http::{Body, Failure, Query, Reply, Result, Routes};
use ergscope_server::queries::check_threshold;
use serde_json::{Map, Value};
use sqlx::{Any, Row, Transaction};

use crate::access::User;
use crate::catalog::{json, parsed, sql};
use crate::steps::{self, Reason};
use crate::{Server, check_text, now_ms, retention, uploads};

pub fn add(routes: &mut Routes<Server>) {
    routes.get("/api/v1/projects", "The caller's projects", list);
    routes.put(
        "/api/v1/projects/{project}",
        "Creates a project or replaces its settings (admin)",
        replace_settings,
    );
    routes.patch(
        "/api/v1/projects/{project}",
        "Creates a project or changes the settings that are named; null clears one (admin)",
        change_settings,
    );
}

/// Checks a project's name, which becomes part of paths in the object store.
pub fn check_project(name: &str) -> Result<()> {
    let plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte));
    if plain && name.len() <= 64 && name.starts_with(|first: char| first.is_ascii_alphanumeric()) {
        return Ok(());
    }
    Err(Failure::invalid(
        "a project's name has up to 64 letters, digits, dots, dashes and underscores, and starts with a letter or digit",
    ))
}

/// Starts a transaction that waits for all others that hold the project's lock. It creates the project if need be.
pub async fn lock(server: &Server, project: &str) -> Result<Transaction<'static, Any>> {
    const LOCK: &str = "INSERT INTO projects VALUES ($1, '{}') ON CONFLICT (name) DO UPDATE SET settings = projects.settings";
    let mut transaction = server.catalog.begin().await?;
    sql!(LOCK, project).execute(&mut *transaction).await?;
    Ok(transaction)
}

pub async fn settings(server: &Server, project: &str) -> Result<ProjectSettings> {
    Ok(server
        .catalog
        .one(sql!("SELECT settings FROM projects WHERE name = $1", project))
        .await?
        .unwrap_or_default())
}

pub async fn all_settings(server: &Server) -> Result<Vec<(String, ProjectSettings)>> {
    let rows = server.catalog.rows(sql!("SELECT name, settings FROM projects ORDER BY name")).await?;
    rows.iter().map(|row| Ok((row.try_get(0)?, parsed(row, 1)?))).collect()
}

async fn stored_bytes(server: &Server, project: &str) -> Result<u64> {
    const BYTES: &str = "SELECT CAST((SELECT COALESCE(SUM(bytes), 0) FROM captures WHERE project = $1)
        + (SELECT COALESCE(SUM(bytes), 0) FROM attachments WHERE project = $1) AS BIGINT)";
    Ok(server.catalog.number(sql!(BYTES, project)).await? as u64)
}

/// Refuses `more_bytes` if the project would exceed its quota. Uploads that are under way count too.
pub async fn check_quota(server: &Server, project: &str, more_bytes: u64) -> Result<()> {
    const UNDER_WAY: &str = "SELECT CAST(COALESCE(SUM(bytes), 0) AS BIGINT) FROM uploads
        WHERE project = $1 AND result = '' AND touched_ms >= $2";
    let Some(quota) = settings(server, project).await?.quota_bytes else { return Ok(()) };
    let uploading =
        server.catalog.number(sql!(UNDER_WAY, project, now_ms() - uploads::STALLED_MS)).await? as u64;
    let needed = stored_bytes(server, project).await? + uploading + more_bytes;
    if needed > quota {
        let message = format!(
            "the project would hold {} bytes with the uploads that are under way, and its quota is {}; delete some captures",
            count(needed),
            count(quota)
        );
        return Err(Failure::new(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    Ok(())
}

async fn list(State(server): State<Server>, user: User) -> Reply<Vec<Project>> {
    let mut known = all_settings(&server).await?;
    // A project that someone has a role in is theirs to see before its first upload.
    for name in user.grants.keys().filter(|name| check_project(name).is_ok()) {
        if known.iter().all(|(known, _)| known != name) {
            known.push((name.clone(), ProjectSettings::default()));
        }
    }
    let mut projects = Vec::new();
    for (name, settings) in known {
        let Some(role) = user.role(&name) else { continue };
        let captures =
            server.catalog.number(sql!("SELECT COUNT(*) FROM captures WHERE project = $1", &name)).await?
                as u64;
        let bytes = stored_bytes(&server, &name).await?;
        projects.push(Project {
            name,
            role,
            captures,
            bytes,
            settings: (role == Role::Admin).then_some(settings),
        });
    }
    Ok(Json(projects))
}

async fn replace_settings(
    State(server): State<Server>,
    user: User,
    Path(project): Path<String>,
    Body(new): Body<ProjectSettings>,
) -> Reply<()> {
    configure(&server, &user, &project, false, |_| Ok(new)).await?;
    Ok(Json(()))
}

/// Settings that the request does not name stay as they are, whatever its sender last saw of them.
async fn change_settings(
    State(server): State<Server>,
    user: User,
    Path(project): Path<String>,
    Query(query): Query<SettingsQuery>,
    Body(changes): Body<Map<String, Value>>,
) -> Reply<SettingsOutcome> {
    let merge = |old: &ProjectSettings| {
        let mut fields = serde_json::to_value(old)?;
        for (name, value) in changes {
            fields[name] = value;
        }
        serde_json::from_value(fields)
            .map_err(|error| Failure::invalid(format!("the settings are not valid: {error}")))
    };
    let settings = configure(&server, &user, &project, query.dry_run, merge).await?;
    let expired_captures = retention::expired(&server, &project, &settings).await?.len() as u64;
    Ok(Json(SettingsOutcome { settings, expired_captures }))
}

/// Returns the new settings, which `change` makes from the old ones.
async fn configure(
    server: &Server,
    user: &User,
    project: &str,
    dry_run: bool,
    change: impl FnOnce(&ProjectSettings) -> Result<ProjectSettings>,
) -> Result<ProjectSettings> {
    user.require(project, Role::Admin)?;
    check_project(project)?;
    let mut transaction = lock(server, project).await?;
    let row =
        sql!("SELECT settings FROM projects WHERE name = $1", project).fetch_one(&mut *transaction).await?;
    let old: ProjectSettings = parsed(&row, 0)?;
    let new = change(&old)?;
    check_settings(&new)?;
    // A webhook makes the server call into its own network.
    if !user.is_server_admin() && (new.quota_bytes != old.quota_bytes || new.webhook != old.webhook) {
        return Err(Failure::forbidden("only an admin of all projects may change the quota or the webhook"));
    }
    if dry_run {
        transaction.rollback().await?;
        return Ok(new);
    }
    sql!("UPDATE projects SET settings = $1 WHERE name = $2", json(&new)?, project)
        .execute(&mut *transaction)
        .await?;
    transaction.commit().await?;
    if new.threshold_percent != old.threshold_percent {
        let with_open_steps: BTreeSet<_> =
            steps::open(server, project).await?.into_iter().map(|step| step.series).collect();
        for series in &with_open_steps {
            steps::refresh(server, project, series, Reason::SeriesChanged).await?;
        }
    }
    server.maintenance_due.notify_one();
    Ok(new)
}

fn check_settings(new: &ProjectSettings) -> Result<()> {
    check_threshold(new.threshold_percent)?;
    check_text("a branch", new.branch.as_deref().unwrap_or_default())?;
    if new.keep_days == Some(0) || new.keep_captures == Some(0) {
        return Err(Failure::invalid(
            "keeping 0 would delete every capture; leave the rule out to keep them all",
        ));
    }
    if new.webhook.as_ref().is_some_and(|url| {
        !reqwest::Url::parse(url).is_ok_and(|url| ["http", "https"].contains(&url.scheme()))
    }) {
        return Err(Failure::invalid("a webhook is an http:// or https:// URL"));
    }
    Ok(())
}
