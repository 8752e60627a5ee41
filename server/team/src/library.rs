//! The library: listing, searching, downloading and deleting captures.

use axum::Json;
use axum::extract::{Path, State};
use axum::response::Response;
use ergscope_api::team::{ALL_PROJECTS, Entry, Labels, LibraryQuery, Role};
use ergscope_api::{Page, PageQuery};
use ergscope_server::http::{Query, Reply, Result, Routes};

use crate::access::User;
use crate::catalog::{parsed, sql};
use crate::steps::{self, Departure, Reason};
use crate::{Server, attachments, check_text, now_ms, projects, series, shares};

const MAX_SEARCH_WORDS: usize = 12;

pub fn add(routes: &mut Routes<Server>) {
    routes.get("/api/v1/library", "Lists and searches captures", list);
    routes.get("/api/v1/captures/{capture}/entry", "A capture's labels", labels);
    routes.get("/api/v1/captures/{capture}/file", "The capture's file", download);
    routes.delete(
        "/api/v1/captures/{capture}",
        "Deletes a capture and all that belongs to it (admin)",
        delete,
    );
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
    let mut conditions = vec!["1 = 1".to_owned()];
    let mut values = Vec::new();
    let mut bind = |value: String| {
        values.push(value);
        format!("${}", values.len())
    };
    if !query.project.is_empty() {
        user.require(&query.project, Role::Read)?;
        conditions.push(format!("project = {}", bind(query.project)));
    } else if user.role(ALL_PROJECTS).is_none() {
        let projects: Vec<_> = user.grants.keys().cloned().chain([String::new()]).map(&mut bind).collect();
        conditions.push(format!("project IN ({})", projects.join(", ")));
    }
    for word in query.q.to_lowercase().split_whitespace().take(MAX_SEARCH_WORDS) {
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

async fn delete(State(server): State<Server>, user: User, Path(id): Path<String>) -> Reply<()> {
    let entry = user.capture(&server, &id, Role::Admin).await?;
    remove(&server, &entry.project, &id, true).await?;
    let refreshed =
        steps::refresh(&server, &entry.project, &series::key_of(&entry), Reason::SeriesChanged).await;
    server.maintenance_due.notify_one();
    refreshed.map(Json)
}

/// Removes a capture and the links to it, and lists its objects for deletion in the same transaction. The caller
/// refreshes the steps of its series afterwards.
pub async fn remove(server: &Server, project: &str, id: &str, even_if_pinned: bool) -> Result<()> {
    const ATTACHED: &str = "INSERT INTO litter SELECT id, '[\"attachments/' || id || '\"]', $1 FROM attachments WHERE capture = $2 ON CONFLICT DO NOTHING";
    const OWN: &str =
        "INSERT INTO litter SELECT id, folders, $1 FROM captures WHERE id = $2 ON CONFLICT DO NOTHING";
    let mut transaction = projects::lock(server, project).await?;
    let removable =
        sql!("SELECT entry FROM captures WHERE id = $1 AND pinned <= $2", id, i64::from(even_if_pinned));
    let Some(row) = removable.fetch_optional(&mut *transaction).await? else { return Ok(()) };
    let entry: Entry = parsed(&row, 0)?;
    steps::pass_to_next_capture(&mut transaction, &entry, Departure::Deleted).await?;
    shares::end_links_to(&mut transaction, project, id).await?;
    for statement in [ATTACHED, OWN] {
        sql!(statement, now_ms(), id).execute(&mut *transaction).await?;
    }
    sql!("DELETE FROM captures WHERE id = $1", id).execute(&mut *transaction).await?;
    transaction.commit().await?;
    server.cache.forget(id);
    Ok(())
}
