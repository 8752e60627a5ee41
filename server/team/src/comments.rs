//! Comments, each pinned to a view of a capture. A share link does not show them.

use axum::Json;
use axum::extract::{Path, State};
use ergscope_api::team::{Comment, NewComment, Role};
use ergscope_server::http::{Body, Failure, Reply, Routes};

use crate::access::User;
use crate::catalog::{json, new_id, sql};
use crate::{Server, now_ms, now_s};

const MAX_COMMENT_BYTES: usize = 8000;

pub fn add(routes: &mut Routes<Server>) {
    routes.get("/api/v1/captures/{capture}/comments", "A capture's comments, oldest first", list);
    routes.post("/api/v1/captures/{capture}/comments", "Comments on a view (upload)", create);
    routes.delete(
        "/api/v1/captures/{capture}/comments/{comment}",
        "Deletes a comment (its author, or admin)",
        delete,
    );
}

async fn list(State(server): State<Server>, user: User, Path(capture): Path<String>) -> Reply<Vec<Comment>> {
    user.capture(&server, &capture, Role::Read).await?;
    server
        .catalog
        .all(sql!("SELECT comment FROM comments WHERE capture = $1 ORDER BY created_ms", capture))
        .await
        .map(Json)
}

async fn create(
    State(server): State<Server>,
    user: User,
    Path(capture): Path<String>,
    Body(new): Body<NewComment>,
) -> Reply<Comment> {
    user.capture(&server, &capture, Role::Upload).await?;
    if new.text.trim().is_empty() || new.text.len().max(new.view.len()) > MAX_COMMENT_BYTES {
        return Err(Failure::invalid(format!(
            "a comment has some text, and at most {MAX_COMMENT_BYTES} bytes"
        )));
    }
    let comment =
        Comment { id: new_id()?, author: user.name, text: new.text, view: new.view, created_unix_s: now_s() };
    server
        .catalog
        .change(sql!(
            "INSERT INTO comments VALUES ($1, $2, $3, $4, $5)",
            &comment.id,
            capture,
            user.id,
            now_ms(),
            json(&comment)?
        ))
        .await?;
    Ok(Json(comment))
}

async fn delete(
    State(server): State<Server>,
    user: User,
    Path((capture, id)): Path<(String, String)>,
) -> Reply<()> {
    let project = user.capture(&server, &capture, Role::Upload).await?.project;
    let author = server
        .catalog
        .texts(sql!("SELECT author FROM comments WHERE id = $1 AND capture = $2", &id, capture))
        .await?
        .pop();
    if author.ok_or_else(|| Failure::not_found("there is no such comment"))? != user.id {
        user.require(&project, Role::Admin)?;
    }
    server.catalog.change(sql!("DELETE FROM comments WHERE id = $1", id)).await?;
    Ok(Json(()))
}
