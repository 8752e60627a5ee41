//! The library: listing, searching, downloading and deleting captures.

use axum::Json;
use axum::extract::{Path, State};
use axum::http::Extensions;
use axum::response::Response;
use ergscope_api::compare::Profile;
use ergscope_api::team::{ALL_PROJECTS, Entry, Labels, LibraryQuery, Role};
use ergscope_api::{Page, PageQuery};

use super::access::{self, Caller, User, no_capture};
use super::catalog::{parsed, sql};
use super::steps::{self, Departure, Reason};
use super::{Server, attachments, check_text, now_ms, projects, series, shares};
use crate::failure::{Query, Reply, Result};
use crate::questions::{Library, Open};
use crate::routes::Routes;

const MOST_SEARCH_WORDS: usize = 12;

pub fn add(routes: &mut Routes<Server>) {
    routes
        .get("/api/v1/library", "Lists and searches captures", list)
        .query::<LibraryQuery>()
        .query::<PageQuery>()
        .reply::<Page<Entry>>();
    routes.get("/api/v1/captures/{capture}/entry", "A capture's labels", labels).reply::<Entry>();
    routes.get("/api/v1/captures/{capture}/file", "The capture's file", download);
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

    fn shows_tags(&self, request: &Extensions) -> bool {
        matches!(request.get(), Some(Caller::User(_)))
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
        let mut profile = stored_profile(self, id).await?.ok_or_else(no_capture)?;
        profile.name = name;
        if !self.shows_tags(request) {
            profile.about.tags.clear();
        }
        Ok(profile)
    }

    async fn history(&self, request: &Extensions, id: &str) -> Result<Vec<Profile>> {
        access::visible(self, request, id).await?;
        let frozen = match request.get() {
            Some(Caller::Guest(Some(share))) => shares::frozen_history(self, share, id).await?,
            _ => None,
        };
        let history = match frozen {
            Some(history) => history,
            None => current_history(self, id).await?,
        };
        // A guest must learn no name of another capture.
        Ok(history.into_iter().map(|profile| Profile { name: String::new(), ..profile }).collect())
    }
}

async fn stored_profile(server: &Server, id: &str) -> Result<Option<Profile>> {
    server.catalog.one(sql!("SELECT profile FROM profiles WHERE capture = $1", id)).await
}

async fn current_history(server: &Server, base: &str) -> Result<Vec<Profile>> {
    let ids = series::noise_history(&mut *server.catalog.pool.acquire().await?, base).await?;
    let mut profiles = Vec::new();
    for id in &ids {
        profiles.extend(stored_profile(server, id).await?);
    }
    Ok(profiles)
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

async fn delete(State(server): State<Server>, user: User, Path(id): Path<String>) -> Reply<()> {
    let entry = user.capture(&server, &id, Role::Admin).await?;
    remove(&server, &entry.project, &id, true).await?;
    let refreshed =
        steps::refresh(&server, &entry.project, &series::key_of(&entry), Reason::SeriesChanged).await;
    server.chores.notify_one();
    refreshed.map(Json)
}

/// Removes a capture and the links to it. Its objects become litter in the same transaction. The caller refreshes
/// the steps of its series afterwards.
pub async fn remove(server: &Server, project: &str, id: &str, even_if_pinned: bool) -> Result<()> {
    const ATTACHED: &str = "INSERT INTO litter SELECT id, '[\"attachments/' || id || '\"]', $1 FROM attachments WHERE capture = $2 ON CONFLICT DO NOTHING";
    const OWN: &str =
        "INSERT INTO litter SELECT id, folders, $1 FROM captures WHERE id = $2 ON CONFLICT DO NOTHING";
    let mut transaction = projects::lock(server, project).await?;
    let removable =
        sql!("SELECT entry FROM captures WHERE id = $1 AND pinned <= $2", id, i64::from(even_if_pinned));
    let Some(row) = removable.fetch_optional(&mut *transaction).await? else { return Ok(()) };
    let entry: Entry = parsed(&row, 0)?;
    steps::hand_on(&mut transaction, &entry, Departure::Deleted).await?;
    shares::end_links_to(&mut transaction, project, id).await?;
    for statement in [ATTACHED, OWN] {
        sql!(statement, now_ms(), id).execute(&mut *transaction).await?;
    }
    sql!("DELETE FROM captures WHERE id = $1", id).execute(&mut *transaction).await?;
    transaction.commit().await?;
    server.cache.forget(id);
    Ok(())
}
