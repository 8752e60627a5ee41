//! Uploads in chunks. Each chunk goes to the object store, so any replica can take the next one.

use axum::Json;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::handler::Handler;
use axum::http::StatusCode;
use ergscope_api::team::{ChunkQuery, NewUpload, Role, Upload, Uploaded};
use ergscope_model::units::count;
use ergscope_server::http::{Body, Failure, Query, Reply, Result, Routes};
use futures_util::{Stream, StreamExt, TryStreamExt};
use sqlx::Row;
use tokio::io::AsyncWriteExt;

use crate::access::User;
use crate::catalog::{json, lookup, new_id, parsed, sql};
use crate::{Server, attachments, check_name, ingest, maintenance, now_ms, projects};

const CHUNK_BYTES: usize = 8 << 20;
/// An upload that has got nothing for this long no longer counts against the quota. It must fit again to go on.
pub const STALLED_MS: i64 = 5 * 60 * 1000;

pub fn add(routes: &mut Routes<Server>) {
    routes.post("/api/v1/uploads", "Starts or resumes an upload (upload)", start);
    routes.get("/api/v1/uploads/{upload}", "How much of an upload has arrived", status);
    let chunk = chunk.layer(DefaultBodyLimit::max(CHUNK_BYTES));
    routes.put("/api/v1/uploads/{upload}", "Adds the next chunk", chunk);
    routes.post("/api/v1/uploads/{upload}/finish", "Checks and stores the file; may be repeated", finish);
    routes.delete("/api/v1/uploads/{upload}", "Gives an upload up", cancel);
}

pub fn folder(id: &str) -> String {
    format!("uploads/{id}")
}

/// Names a chunk by its offset and its length, so that a shorter chunk at the same offset cannot overwrite it.
fn chunk_object(id: &str, start: i64, bytes: i64) -> String {
    format!("{}/{start}-{bytes}", folder(id))
}

struct PendingUpload {
    id: String,
    request: NewUpload,
    received: u64,
    result: Option<Uploaded>,
}

impl PendingUpload {
    async fn find(server: &Server, user: &User, id: &str) -> Result<Self> {
        let rows = server
            .catalog
            .rows(sql!(
                "SELECT request, received, result FROM uploads WHERE id = $1 AND owner = $2",
                id,
                &user.id
            ))
            .await?;
        let row =
            rows.first().ok_or_else(|| Failure::not_found("there is no such upload; start it again"))?;
        let request: NewUpload = parsed(row, 0)?;
        user.require(&request.project, Role::Upload)?;
        Ok(Self {
            id: id.to_owned(),
            request,
            received: row.try_get::<i64, _>(1)? as u64,
            result: parsed(row, 2).ok(),
        })
    }

    /// Makes a stalled upload count against the quota again, or gives it up if there is no room any more.
    async fn wake(&self, server: &Server) -> Result<()> {
        const WAKE: &str =
            "UPDATE uploads SET touched_ms = $1 WHERE id = $2 AND touched_ms < $3 AND result = ''";
        if server.catalog.change(sql!(WAKE, now_ms(), &self.id, now_ms() - STALLED_MS)).await? {
            self.check_quota(server).await?;
        }
        Ok(())
    }

    /// Discards the upload if it exceeds the quota. It is stored before this check, so that two simultaneous uploads
    /// cannot both slip under the quota.
    async fn check_quota(&self, server: &Server) -> Result<()> {
        match projects::check_quota(server, &self.request.project, 0).await {
            Err(refusal) if refusal.status.is_client_error() => {
                discard(server, &self.id).await.and(Err(refusal))
            }
            checked => checked,
        }
    }

    fn reply(self) -> Reply<Upload> {
        Ok(Json(Upload { id: self.id, received: self.received, chunk_bytes: CHUNK_BYTES as u64 }))
    }

    async fn contents(&self, server: &Server) -> Result<impl Stream<Item = Result<Bytes>> + use<>> {
        let rows = server
            .catalog
            .rows(sql!("SELECT start, bytes FROM chunks WHERE upload = $1 ORDER BY start", &self.id))
            .await?;
        let objects = rows
            .iter()
            .map(|row| Ok(chunk_object(&self.id, row.try_get(0)?, row.try_get(1)?)))
            .collect::<Result<Vec<_>>>()?;
        let server = server.clone();
        Ok(futures_util::stream::iter(objects).then(move |object| {
            let server = server.clone();
            async move { server.storage.get(&object).await }
        }))
    }

    async fn store(&self, server: &Server, user: &User) -> Result<Uploaded> {
        let contents = self.contents(server).await?;
        if let Some(capture) = &self.request.attach_to {
            return attachments::store(server, &self.id, capture, &self.request, contents).await;
        }
        let scratch = server.cache.scratch()?;
        let path = scratch.path().join("upload");
        let mut file = tokio::fs::File::create(&path).await?;
        let mut contents = std::pin::pin!(contents);
        while let Some(bytes) = contents.try_next().await? {
            file.write_all(&bytes).await?;
        }
        file.flush().await?;
        ingest::capture(server, &path, &self.request, &user.name).await
    }
}

pub fn check_size(server: &Server, bytes: u64) -> Result<()> {
    let max = server.config.max_upload_bytes;
    if bytes > max {
        return Err(Failure::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("this server takes files of up to {} bytes", count(max)),
        ));
    }
    Ok(())
}

async fn start(
    State(server): State<Server>,
    user: User,
    Body(mut request): Body<NewUpload>,
) -> Reply<Upload> {
    if let Some(capture) = &request.attach_to {
        request.project = user.capture(&server, capture, Role::Upload).await?.project;
    }
    user.require(&request.project, Role::Upload)?;
    projects::check_project(&request.project)?;
    check_name(&request.name)?;
    ingest::check_labels(&request.labels)?;
    check_size(&server, request.bytes)?;

    let id = new_id()?;
    let text = json(&request)?;
    // The name and labels are not in the key, so a retry with other labels takes over what has arrived.
    let resume = match &request.resume_key {
        Some(key) => lookup(&json(&(key, &request.project, &request.attach_to, request.bytes))?),
        None => id.clone(),
    };
    const SAME: &str =
        "SELECT id FROM uploads WHERE owner = $1 AND resume = $2 AND result = '' ORDER BY received";
    if let Some(id) = server.catalog.texts(sql!(SAME, &user.id, &resume)).await?.pop() {
        server.catalog.change(sql!("UPDATE uploads SET request = $1 WHERE id = $2", text, &id)).await?;
        return PendingUpload::find(&server, &user, &id).await?.reply();
    }
    const NEW: &str = "INSERT INTO uploads VALUES ($1, $2, $3, $4, $5, 0, $6, $7, '')";
    server
        .catalog
        .change(sql!(NEW, &id, &user.id, resume, &request.project, request.bytes as i64, now_ms(), text))
        .await?;
    let pending = PendingUpload { id, request, received: 0, result: None };
    pending.check_quota(&server).await?;
    pending.reply()
}

async fn status(State(server): State<Server>, user: User, Path(id): Path<String>) -> Reply<Upload> {
    PendingUpload::find(&server, &user, &id).await?.reply()
}

async fn chunk(
    State(server): State<Server>,
    user: User,
    Path(id): Path<String>,
    Query(ChunkQuery { offset }): Query<ChunkQuery>,
    body: Bytes,
) -> Reply<Upload> {
    let pending = PendingUpload::find(&server, &user, &id).await?;
    let elsewhere = || {
        Failure::new(StatusCode::CONFLICT, "the upload is at another offset; ask where, and go on from there")
    };
    if offset != pending.received {
        return Err(elsewhere());
    }
    if body.is_empty() || offset + body.len() as u64 > pending.request.bytes {
        return Err(Failure::invalid("the chunk is empty, or goes beyond the size that was announced"));
    }
    pending.wake(&server).await?;
    let start = offset as i64;
    let bytes = body.len() as i64;
    server.storage.put(&chunk_object(&id, start, bytes), body).await?;
    let mut transaction = server.catalog.begin().await?;
    const ADVANCE: &str = "UPDATE uploads SET received = $1, touched_ms = $2 WHERE id = $3 AND received = $4";
    if sql!(ADVANCE, start + bytes, now_ms(), &id, start).execute(&mut *transaction).await?.rows_affected()
        == 0
    {
        return Err(elsewhere());
    }
    sql!("INSERT INTO chunks VALUES ($1, $2, $3)", &id, start, bytes).execute(&mut *transaction).await?;
    transaction.commit().await?;
    PendingUpload { received: (start + bytes) as u64, ..pending }.reply()
}

/// Finishes an upload in a task of its own, so that a client that hangs up does not stop it halfway.
async fn finish(State(server): State<Server>, user: User, Path(id): Path<String>) -> Reply<Uploaded> {
    tokio::spawn(async move { complete(&server, &user, &id).await }).await?.map(Json)
}

async fn complete(server: &Server, user: &User, id: &str) -> Result<Uploaded> {
    let pending = PendingUpload::find(server, user, id).await?;
    if let Some(result) = pending.result {
        return Ok(result);
    }
    if pending.received < pending.request.bytes {
        return Err(Failure::new(
            StatusCode::CONFLICT,
            format!("only {} bytes have arrived", count(pending.received)),
        ));
    }
    pending.wake(server).await?;
    match pending.store(server, user).await {
        Ok(result) => {
            server
                .catalog
                .change(sql!(
                    "UPDATE uploads SET result = $1 WHERE id = $2 AND result = ''",
                    json(&result)?,
                    id
                ))
                .await?;
            maintenance::delete_folders(server, &[folder(id)]).await;
            Ok(result)
        }
        // The file itself is at fault, so sending the rest again would not help.
        Err(refusal) if refusal.status.is_client_error() => discard(server, id).await.and(Err(refusal)),
        // Another request may have finished the same upload, and taken its chunks away.
        Err(failure) => PendingUpload::find(server, user, id).await?.result.ok_or(failure),
    }
}

async fn cancel(State(server): State<Server>, user: User, Path(id): Path<String>) -> Reply<()> {
    discard(&server, &PendingUpload::find(&server, &user, &id).await?.id).await.map(Json)
}

/// Deletes an upload. Its chunks go first: that frees room on a full disk, and a crash in between leaves the row for
/// maintenance to find.
pub async fn discard(server: &Server, id: &str) -> Result<()> {
    server.storage.delete_folder(&folder(id)).await?;
    server.catalog.change(sql!("DELETE FROM uploads WHERE id = $1", id)).await.map(drop)
}
