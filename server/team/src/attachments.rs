//! Files such as crash dumps that are kept with a capture.

use axum::Json;
use axum::body::{Body, Bytes};
use axum::extract::{Path, State};
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use ergscope_api::team::{Attachment, NewUpload, Role, Uploaded};
use ergscope_server::http::{Failure, Reply, Result, Routes};
use futures_util::{Stream, StreamExt, TryStreamExt};

use crate::access::{User, no_capture};
use crate::catalog::{json, sql};
use crate::{Server, maintenance, now_ms, now_s};

pub fn add(routes: &mut Routes<Server>) {
    routes.get("/api/v1/captures/{capture}/attachments", "A capture's attachments", list);
    routes.get("/api/v1/captures/{capture}/attachments/{attachment}", "An attachment's file", file);
    routes.delete(
        "/api/v1/captures/{capture}/attachments/{attachment}",
        "Deletes an attachment (admin)",
        delete,
    );
}

pub fn folder(id: &str) -> String {
    format!("attachments/{id}")
}

/// Makes a response that no browser will show or run, and whose file name cannot name a folder.
pub fn download(name: &str, bytes: u64, body: Body) -> Response {
    let escape = |byte: u8| match byte {
        b'/' | b'\\' => "_".to_owned(),
        b'.' | b'-' | b'_' | b'0'..=b'9' | b'a'..=b'z' | b'A'..=b'Z' => char::from(byte).to_string(),
        _ => format!("%{byte:02X}"),
    };
    let disposition =
        format!("attachment; filename*=UTF-8''{}", name.bytes().map(escape).collect::<String>());
    let headers = [
        (CONTENT_TYPE, "application/octet-stream".to_owned()),
        (CONTENT_DISPOSITION, disposition),
        (CONTENT_LENGTH, bytes.to_string()),
    ];
    (headers, body).into_response()
}

/// The attachment's bytes: the objects in its folder, in the order of their names.
async fn contents(server: &Server, id: &str) -> Result<impl Stream<Item = Result<Bytes>> + use<>> {
    let mut objects = server.storage.list(&folder(id)).await?;
    if objects.is_empty() {
        return Err(Failure::internal(format!("{} is missing", folder(id))));
    }
    objects.sort();
    let server = server.clone();
    let streams = futures_util::stream::iter(objects).then(move |object| {
        let server = server.clone();
        async move { server.storage.stream(&object).await }
    });
    Ok(streams.try_flatten())
}

/// Makes an object of each chunk, and returns the hash of them all. One large object would need a multipart
/// upload, whose parts S3 keeps and bills if the server is killed, and which no listing shows to maintenance.
async fn store_parts(
    server: &Server,
    id: &str,
    chunks: impl Stream<Item = Result<Bytes>>,
) -> Result<blake3::Hash> {
    let object = |part: u64| format!("{}/part-{part:012}", folder(id));
    let mut chunks = std::pin::pin!(chunks);
    let mut hash = blake3::Hasher::new();
    let mut parts = 0;
    while let Some(chunk) = chunks.try_next().await? {
        hash.update(&chunk);
        server.storage.put(&object(parts), chunk).await?;
        parts += 1;
    }
    if parts == 0 {
        server.storage.put(&object(0), Bytes::new()).await?;
    }
    Ok(hash.finalize())
}

async fn hash_of(server: &Server, id: &str) -> Result<blake3::Hash> {
    let mut contents = std::pin::pin!(contents(server, id).await?);
    let mut hash = blake3::Hasher::new();
    while let Some(bytes) = contents.try_next().await? {
        hash.update(&bytes);
    }
    Ok(hash.finalize())
}

/// The attachment takes the upload's id, so that finishing twice stores it once. Nothing is added if the capture
/// has the same bytes under the same name.
pub async fn store(
    server: &Server,
    id: &str,
    capture: &str,
    request: &NewUpload,
    chunks: impl Stream<Item = Result<Bytes>>,
) -> Result<Uploaded> {
    crate::library::entry(server, capture).await?.ok_or_else(no_capture)?;
    maintenance::schedule_deletion(server, id, &[folder(id)]).await?;
    let hash = store_parts(server, id, chunks).await?;
    for other in attached_to(server, capture).await? {
        let looks_the_same = other.id != id && other.name == request.name && other.bytes == request.bytes;
        // The parts that were just stored stay listed for deletion.
        if looks_the_same && hash_of(server, &other.id).await? == hash {
            return Ok(Uploaded { capture: capture.to_owned(), duplicate: true });
        }
    }
    let attachment = Attachment {
        id: id.to_owned(),
        name: request.name.clone(),
        bytes: request.bytes,
        uploaded_unix_s: now_s(),
    };
    let mut transaction = server.catalog.begin().await?;
    const STORE: &str = "INSERT INTO attachments VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING";
    sql!(STORE, id, capture, &request.project, request.bytes as i64, json(&attachment)?)
        .execute(&mut *transaction)
        .await?;
    sql!("DELETE FROM litter WHERE id = $1", id).execute(&mut *transaction).await?;
    transaction.commit().await?;
    Ok(Uploaded { capture: capture.to_owned(), duplicate: false })
}

async fn of_capture(server: &Server, user: &User, capture: &str, role: Role) -> Result<Vec<Attachment>> {
    user.capture(server, capture, role).await?;
    attached_to(server, capture).await
}

async fn attached_to(server: &Server, capture: &str) -> Result<Vec<Attachment>> {
    let mut all: Vec<Attachment> =
        server.catalog.all(sql!("SELECT attachment FROM attachments WHERE capture = $1", capture)).await?;
    all.sort_by_key(|attachment| (attachment.uploaded_unix_s, attachment.name.clone()));
    Ok(all)
}

async fn find(
    server: &Server,
    user: &User,
    (capture, id): &(String, String),
    role: Role,
) -> Result<Attachment> {
    let found =
        of_capture(server, user, capture, role).await?.into_iter().find(|attachment| attachment.id == *id);
    found.ok_or_else(|| Failure::not_found("there is no such attachment"))
}

async fn list(
    State(server): State<Server>,
    user: User,
    Path(capture): Path<String>,
) -> Reply<Vec<Attachment>> {
    of_capture(&server, &user, &capture, Role::Read).await.map(Json)
}

async fn file(
    State(server): State<Server>,
    user: User,
    Path(ids): Path<(String, String)>,
) -> Result<Response> {
    let Attachment { id, name, bytes, .. } = find(&server, &user, &ids, Role::Read).await?;
    Ok(download(&name, bytes, Body::from_stream(contents(&server, &id).await?)))
}

async fn delete(State(server): State<Server>, user: User, Path(ids): Path<(String, String)>) -> Reply<()> {
    let id = find(&server, &user, &ids, Role::Admin).await?.id;
    let mut transaction = server.catalog.begin().await?;
    sql!("DELETE FROM attachments WHERE id = $1", &id).execute(&mut *transaction).await?;
    sql!(maintenance::SCHEDULE_DELETION, &id, json(&[folder(&id)])?, now_ms())
        .execute(&mut *transaction)
        .await?;
    transaction.commit().await?;
    server.maintenance_due.notify_one();
    Ok(Json(()))
}
