//! The library: listing, searching, renaming, pinning, downloading and deleting captures.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::{Extensions, Method};
use axum::response::Response;
use ergscope_model::api::{Page, PageQuery};
use ergscope_model::compare::Profile;
use ergscope_model::team::{ALL_PROJECTS, Entry, EntryChange, Labels, LibraryQuery, Role};

use super::access::{self, User, no_capture};
use super::catalog::{json, sql};
use super::{Server, attachments, check_name, check_text, now_ms, steps};
use crate::failure::{Body, Query, Reply, Result};
use crate::questions::{Library, Open};
use crate::routes::Routes;

const MOST_SEARCH_WORDS: usize = 12;
const NOISE_HISTORY: usize = 30;

pub fn add(routes: &mut Routes<Server>) {
    routes
        .get("/api/v1/library", "Lists and searches captures", list)
        .query::<LibraryQuery>()
        .query::<PageQuery>()
        .reply::<Page<Entry>>();
    routes.get("/api/v1/captures/{capture}/entry", "A capture's labels", labels).reply::<Entry>();
    routes.get("/api/v1/captures/{capture}/file", "The capture's file", download);
    routes
        .add(Method::PATCH, "/api/v1/captures/{capture}", "Renames or pins (upload)", change)
        .body::<EntryChange>()
        .reply::<Entry>();
    routes.delete(
        "/api/v1/captures/{capture}",
        "Deletes a capture and all that belongs to it (admin)",
        delete,
    );
}

impl Library for Server {
    fn decompiler(&self) -> &crate::Decompiler {
        &self.config.decompiler
    }

    async fn open(&self, request: &Extensions, id: &str) -> Result<Open> {
        let entry = access::visible(self, request, id).await?;
        Ok(Open {
            analysis: self.cache.analysis(&self.storage, &entry).await?,
            id: entry.id,
            name: entry.name,
        })
    }

    async fn progress(&self, request: &Extensions, id: &str) -> Result<Option<u8>> {
        Ok(self.cache.percent(&access::visible(self, request, id).await?.id))
    }

    async fn profile(&self, request: &Extensions, id: &str) -> Result<Profile> {
        let name = access::visible(self, request, id).await?.name;
        let profile = self.catalog.one(sql!("SELECT profile FROM profiles WHERE capture = $1", id)).await?;
        Ok(Profile { name, ..profile.ok_or_else(no_capture)? })
    }

    async fn history(&self, request: &Extensions, id: &str) -> Result<Vec<Profile>> {
        let entry = access::visible(self, request, id).await?;
        let until_ms = self.catalog.number(sql!("SELECT ordered_ms FROM captures WHERE id = $1", id)).await?;
        let history =
            steps::history(self, &entry.project, &super::ingest::series_of(&entry), until_ms, NOISE_HISTORY)
                .await?;
        // A guest gets the same verdict as the sender, and no name of another capture.
        Ok(history.into_iter().map(|run| Profile { name: String::new(), ..run.profile }).collect())
    }
}

pub async fn entry(server: &Server, id: &str) -> Result<Option<Entry>> {
    if !id.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return Ok(None);
    }
    server.catalog.one(sql!("SELECT entry FROM captures WHERE id = $1", id)).await
}

pub fn search_text(entry: &Entry) -> String {
    let Labels { scenario, branch, commit, device, tags, .. } = &entry.labels;
    let tags: String = tags.iter().map(|(key, value)| format!(" {key}={value}")).collect();
    format!("{} {scenario} {branch} {commit} {device}{tags}", entry.name).to_lowercase()
}

async fn list(
    State(server): State<Server>,
    user: User,
    Query(query): Query<LibraryQuery>,
    Query(page): Query<PageQuery>,
) -> Reply<Page<Entry>> {
    check_text("a search", &format!("{}{}", query.q, query.project))?;
    // Only placeholders are put into the statement. Every value is bound.
    let (mut conditions, mut values) = (vec!["1 = 1".to_owned()], Vec::new());
    let mut bind = |value: String| {
        values.push(value);
        format!("${}", values.len())
    };
    if !query.project.is_empty() {
        user.need(&query.project, Role::Read)?;
        conditions.push(format!("project = {}", bind(query.project)));
    } else if user.role(ALL_PROJECTS).is_none() {
        let projects: Vec<_> = user.grants.keys().cloned().chain([String::new()]).map(&mut bind).collect();
        conditions.push(format!("project IN ({})", projects.join(", ")));
    }
    for word in query.q.to_lowercase().split_whitespace().take(MOST_SEARCH_WORDS) {
        let literal = word.replace('!', "!!").replace('%', "!%").replace('_', "!_");
        conditions.push(format!("search LIKE {} ESCAPE '!'", bind(format!("%{literal}%"))));
    }
    let matching = format!("FROM captures WHERE {}", conditions.join(" AND "));
    let count = format!("SELECT COUNT(*) {matching}");
    let rows = format!(
        "SELECT entry {matching} ORDER BY uploaded_ms DESC, id DESC LIMIT {} OFFSET {}",
        page.rows(),
        page.offset
    );
    let [count, rows] =
        [&count, &rows].map(|text| values.iter().fold(sql!(text), |statement, value| statement.bind(value)));
    Ok(Json(Page {
        total: server.catalog.number(count).await? as u32,
        offset: page.offset,
        rows: server.catalog.all(rows).await?,
        is_pending: false,
    }))
}

async fn labels(State(server): State<Server>, user: User, Path(id): Path<String>) -> Reply<Entry> {
    user.capture(&server, &id, Role::Read).await.map(Json)
}

async fn download(State(server): State<Server>, user: User, Path(id): Path<String>) -> Result<Response> {
    let entry = user.capture(&server, &id, Role::Read).await?;
    let file = tokio::fs::File::open(server.cache.file(&server.storage, &entry).await?).await?;
    let name = format!("{}.ergs", entry.name.trim_end_matches(".ergs"));
    let bytes = file.metadata().await?.len();
    Ok(attachments::download(
        &name,
        bytes,
        axum::body::Body::from_stream(tokio_util::io::ReaderStream::with_capacity(file, 1 << 18)),
    ))
}

async fn change(
    State(server): State<Server>,
    user: User,
    Path(id): Path<String>,
    Body(change): Body<EntryChange>,
) -> Reply<Entry> {
    change.name.as_deref().map_or(Ok(()), check_name)?;
    // Tried again if another change came in between, so that a rename cannot undo a pin.
    loop {
        user.capture(&server, &id, Role::Upload).await?;
        let stored = server
            .catalog
            .texts(sql!("SELECT entry FROM captures WHERE id = $1", &id))
            .await?
            .pop()
            .ok_or_else(no_capture)?;
        let old: Entry = serde_json::from_str(&stored)?;
        let new = Entry {
            name: change.name.clone().unwrap_or(old.name.clone()),
            pinned: change.pinned.unwrap_or(old.pinned),
            ..old
        };
        const STORE: &str =
            "UPDATE captures SET entry = $1, search = $2, pinned = $3 WHERE id = $4 AND entry = $5";
        if server
            .catalog
            .change(sql!(STORE, json(&new)?, search_text(&new), i64::from(new.pinned), &id, stored))
            .await?
        {
            return Ok(Json(new));
        }
    }
}

async fn delete(State(server): State<Server>, user: User, Path(id): Path<String>) -> Reply<()> {
    let entry = user.capture(&server, &id, Role::Admin).await?;
    remove(&server, &id, true).await?;
    server.chores.notify_one();
    steps::refresh(&server, &entry.project, &super::ingest::series_of(&entry)).await.map(Json)
}

/// The capture's objects become litter in the transaction that removes it.
pub async fn remove(server: &Server, id: &str, even_if_pinned: bool) -> Result<()> {
    const ATTACHED: &str = "INSERT INTO litter SELECT id, '[\"attachments/' || id || '\"]', $1 FROM attachments WHERE capture = $2 ON CONFLICT DO NOTHING";
    const OWN: &str =
        "INSERT INTO litter SELECT id, folders, $1 FROM captures WHERE id = $2 ON CONFLICT DO NOTHING";
    let mut transaction = server.catalog.begin().await?;
    for statement in [ATTACHED, OWN] {
        sql!(statement, now_ms(), id).execute(&mut *transaction).await?;
    }
    let delete = sql!("DELETE FROM captures WHERE id = $1 AND pinned <= $2", id, i64::from(even_if_pinned));
    if delete.execute(&mut *transaction).await?.rows_affected() > 0 {
        transaction.commit().await?;
        server.cache.forget(id);
    }
    Ok(())
}
