//! Share links: a secret in the path that lets anyone read some captures, and nothing else.

use axum::Json;
use axum::extract::{Path, State};
use ergscope_model::team::{NewShare, Role, Share};

use super::access::{Caller, User};
use super::catalog::{json, lookup, new_id, new_secret, sql};
use super::{Server, now_ms, now_s};
use crate::comparisons::MOST_PER_SIDE;
use crate::failure::{Body, Failure, Reply, Result};
use crate::routes::Routes;

const LONGEST_S: u64 = 100 * 365 * 24 * 3600;

pub fn add(routes: &mut Routes<Server>) {
    routes.post("/api/v1/shares", "Makes a share link (upload)", create).body::<NewShare>().reply::<Share>();
    routes
        .get("/api/v1/captures/{capture}/shares", "The live links to a capture (upload)", list)
        .reply::<Vec<Share>>();
    routes.delete("/api/v1/shares/{share}", "Revokes a share link (upload)", revoke);
}

pub async fn caller(server: &Server, secret: &str) -> Result<Caller> {
    let live =
        sql!("SELECT share FROM shares WHERE lookup = $1 AND expires_ms > $2", lookup(secret), now_ms());
    Ok(Caller::Guest(server.catalog.one::<Share>(live).await?.map(|share| share.captures)))
}

async fn create(State(server): State<Server>, user: User, Body(request): Body<NewShare>) -> Reply<Share> {
    let NewShare { captures, expires_in_s } = request;
    let mut projects = Vec::new();
    for capture in captures.iter().take(2 * MOST_PER_SIDE) {
        projects.push(user.capture(&server, capture, Role::Upload).await?.project);
    }
    projects.dedup();
    let ([project], true) = (projects.as_slice(), captures.len() <= 2 * MOST_PER_SIDE) else {
        return Err(Failure::invalid("a link is for one capture or comparison, within one project"));
    };
    if expires_in_s.is_some_and(|seconds| !(1..=LONGEST_S).contains(&seconds)) {
        return Err(Failure::invalid("a link expires after a second to a century; leave that out for never"));
    }
    let (secret, lookup) = new_secret()?;
    let expires_ms = expires_in_s.map(|seconds| now_ms() + seconds as i64 * 1000);
    let expires_unix_s = expires_ms.map(|ms| ms as u64 / 1000);
    let share = Share {
        id: new_id()?,
        captures,
        created_by: user.name,
        created_unix_s: now_s(),
        expires_unix_s,
        prefix: None,
    };
    let insert = sql!(
        "INSERT INTO shares VALUES ($1, $2, $3, $4, $5)",
        &share.id,
        lookup,
        project,
        expires_ms.unwrap_or(i64::MAX),
        json(&share)?
    );
    server.catalog.change(insert).await?;
    Ok(Json(Share { prefix: Some(format!("s/{secret}/")), ..share }))
}

async fn list(State(server): State<Server>, user: User, Path(capture): Path<String>) -> Reply<Vec<Share>> {
    let project = user.capture(&server, &capture, Role::Upload).await?.project;
    let live = sql!(
        "SELECT share FROM shares WHERE project = $1 AND expires_ms > $2 AND share LIKE $3",
        project,
        now_ms(),
        format!("%{capture}%")
    );
    let mut shares: Vec<Share> = server.catalog.all(live).await?;
    shares.retain(|share| share.captures.contains(&capture));
    shares.sort_by_key(|share| share.created_unix_s);
    Ok(Json(shares))
}

async fn revoke(State(server): State<Server>, user: User, Path(id): Path<String>) -> Reply<()> {
    let project = server.catalog.texts(sql!("SELECT project FROM shares WHERE id = $1", &id)).await?.pop();
    let project = project
        .filter(|project| user.role(project).is_some())
        .ok_or_else(|| Failure::not_found("there is no such link"))?;
    user.need(&project, Role::Upload)?;
    server.catalog.change(sql!("DELETE FROM shares WHERE id = $1", id)).await?;
    Ok(Json(()))
}
