//! The routes under one capture. Each is one call into the analysis.

use std::sync::Arc;

use axum::Json;
use axum::extract::{FromRequestParts, Path, State};
use axum::http::Extensions;
use axum::http::header::CONTENT_TYPE;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use ergscope_api::compare::Profile;
use ergscope_api::counters::{Counters, GraphQuery};
use ergscope_api::experiment::Results;
use ergscope_api::findings::Findings;
use ergscope_api::stalls::{StallQuery, Stalls};
use ergscope_api::*;
use ergscope_api::{Scope, Selection};
use ergscope_query::Analysis;
use serde::{Deserialize, Serialize};

use crate::Decompiler;
use crate::failure::{Failure, Query, Reply, Result};
use crate::routes::Routes;
use crate::turns::{self, Kind};

/// Where a server keeps its captures. Each method checks that the request may see the capture.
pub trait Library: Clone + Send + Sync + 'static {
    fn open(&self, request: &Extensions, id: &str) -> impl Future<Output = Result<Open>> + Send;
    /// How far the building of its index has come, in percent. Unlike `open`, this does not wait for it.
    fn progress(&self, request: &Extensions, id: &str) -> impl Future<Output = Result<Option<u8>>> + Send;
    fn profile(&self, request: &Extensions, id: &str) -> impl Future<Output = Result<Profile>> + Send;
    /// Earlier captures like this one, which show how much runs differ.
    fn history(&self, request: &Extensions, id: &str) -> impl Future<Output = Result<Vec<Profile>>> + Send;
    fn decompiler(&self) -> &Decompiler;
    /// Whether the request may see the tags that a capture was recorded with.
    fn shows_tags(&self, _request: &Extensions) -> bool {
        true
    }
}

/// The capture that a request names.
pub struct Open {
    pub analysis: Arc<Analysis>,
    pub id: String,
    pub name: String,
}

impl<L: Library> FromRequestParts<L> for Open {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, library: &L) -> Result<Self> {
        #[derive(Deserialize)]
        struct CapturePath {
            capture: String,
        }
        let path = Path::<CapturePath>::from_request_parts(parts, library).await;
        library
            .open(&parts.extensions, &path.map_err(|refusal| Failure::invalid(refusal.body_text()))?.capture)
            .await
    }
}

pub trait Question<T>: FnOnce(&Analysis) -> ergscope_query::Result<T> + Send + 'static {}

impl<T, F: FnOnce(&Analysis) -> ergscope_query::Result<T> + Send + 'static> Question<T> for F {}

impl Open {
    pub async fn ask<T: Send + 'static>(self, question: impl Question<T>) -> Result<T> {
        turns::take(Kind::Table, move || question(&self.analysis)).await
    }

    /// For a question that looks at each erg of the scope.
    pub async fn walk<T: Send + 'static>(self, scope: Scope, question: impl Question<T>) -> Result<T> {
        let analysis = Arc::clone(&self.analysis);
        let is_long = turns::take(Kind::Table, move || Ok(analysis.is_long_walk(&scope))).await?;
        turns::take(if is_long { Kind::Walk } else { Kind::Table }, move || question(&self.analysis)).await
    }

    /// For a question that may take long, however few ergs there are.
    pub async fn ponder<T: Send + 'static>(self, question: impl Question<T>) -> Result<T> {
        turns::take(Kind::Walk, move || question(&self.analysis)).await
    }

    async fn draw<T: Serialize + 'static>(self, question: impl Question<T>) -> Result<Response> {
        turns::take(Kind::Picture, move || question(&self.analysis).map(binary)).await?
    }
}

fn binary(value: impl Serialize) -> Result<Response> {
    let bytes = postcard::to_stdvec(&value).map_err(Failure::internal)?;
    Ok(([(CONTENT_TYPE, crate::wire::POSTCARD)], bytes).into_response())
}

pub fn add<L: Library>(routes: &mut Routes<L>) {
    routes
        .get("/api/v1/captures/{capture}", "A capture's recording, counts and notices", overview::<L>)
        .reply::<Overview>();
    routes
        .get("/api/v1/captures/{capture}/totals", "What a selection amounts to", totals)
        .query::<Selection>()
        .reply::<Totals>();
    crate::shaders::add(routes);
    routes
        .get("/api/v1/captures/{capture}/counters", "The hardware counters of a selection", counters)
        .query::<Selection>()
        .reply::<Counters>();
    routes
        .get("/api/v1/captures/{capture}/stalls", "The warp stalls of a selection", stalls)
        .query::<Selection>()
        .query::<StallQuery>()
        .reply::<Stalls>();
    routes
        .get("/api/v1/captures/{capture}/findings", "What limits a selection", findings)
        .query::<Selection>()
        .reply::<Findings>();
    crate::inside::add(routes);
    routes
        .get("/api/v1/captures/{capture}/experiment", "The results of an experiment, or null", experiment)
        .reply::<Option<Results>>();
    routes
        .get("/api/v1/captures/{capture}/tree", "The rows of the scene overview", tree)
        .query::<Selection>()
        .query::<TreeQuery>()
        .query::<PageQuery>()
        .reply::<Page<TreeRow>>();
    routes
        .get("/api/v1/captures/{capture}/search", "Finds things by name", search)
        .query::<SearchQuery>()
        .reply::<Vec<SearchHit>>();
    routes
        .get("/api/viewer/captures/{capture}/reveal", "Where a selection is in the tree", reveal)
        .reply::<Reveal>();
    routes
        .get(
            "/api/viewer/captures/{capture}/progress",
            "How far its index has been built, in percent",
            progress::<L>,
        )
        .reply::<Option<u8>>();
    routes.get("/api/viewer/captures/{capture}/tile", "A tile of the timeline", tile).query::<TileQuery>();
    routes
        .get("/api/viewer/captures/{capture}/graphs", "The counters over time", graphs)
        .query::<GraphQuery>();
    routes.get("/api/viewer/captures/{capture}/ergs", "The erg bars", erg_bars).query::<BarsQuery>();
    routes.get("/api/viewer/captures/{capture}/frames", "The frame strip", frame_bars).query::<BarsQuery>();
}

async fn overview<L: Library>(State(library): State<L>, request: Extensions, open: Open) -> Reply<Overview> {
    let id = open.id.clone();
    let name = open.name.clone();
    let mut overview = open.ask(|capture| Ok(Overview { id, name, ..capture.overview() })).await?;
    if !library.shows_tags(&request) {
        overview.about.tags.clear();
    }
    Ok(Json(overview))
}

async fn progress<L: Library>(
    State(library): State<L>,
    request: Extensions,
    Path(id): Path<String>,
) -> Reply<Option<u8>> {
    library.progress(&request, &id).await.map(Json)
}

async fn totals(open: Open, Query(selection): Query<Selection>) -> Reply<Totals> {
    open.ask(move |capture| capture.totals(&selection)).await.map(Json)
}

async fn counters(open: Open, Query(selection): Query<Selection>) -> Reply<Counters> {
    open.walk(selection.scope.clone(), move |capture| capture.counters(&selection)).await.map(Json)
}

async fn stalls(
    open: Open,
    Query(selection): Query<Selection>,
    Query(stalls): Query<StallQuery>,
) -> Reply<Stalls> {
    open.walk(selection.scope.clone(), move |capture| capture.stalls(&selection, stalls.by)).await.map(Json)
}

async fn findings(open: Open, Query(selection): Query<Selection>) -> Reply<Findings> {
    open.walk(selection.scope.clone(), move |capture| capture.findings(&selection)).await.map(Json)
}

async fn experiment(open: Open) -> Reply<Option<Results>> {
    open.walk(Scope::All, Analysis::experiment).await.map(Json)
}

async fn graphs(open: Open, Query(graphs): Query<GraphQuery>) -> Result<Response> {
    open.draw(move |capture| Ok(capture.graphs(&graphs))).await
}

async fn tree(
    open: Open,
    Query(selection): Query<Selection>,
    Query(tree): Query<TreeQuery>,
    Query(page): Query<PageQuery>,
) -> Reply<Page<TreeRow>> {
    open.ask(move |capture| capture.tree(&selection, &tree.open, &page)).await.map(Json)
}

async fn reveal(
    open: Open,
    Query(selection): Query<Selection>,
    Query(tree): Query<TreeQuery>,
) -> Reply<Reveal> {
    open.ask(move |capture| capture.reveal(&selection, &tree.open)).await.map(Json)
}

async fn search(open: Open, Query(search): Query<SearchQuery>) -> Reply<Vec<SearchHit>> {
    open.ask(move |capture| Ok(capture.search(&search.q))).await.map(Json)
}

async fn tile(
    open: Open,
    Query(selection): Query<Selection>,
    Query(tile): Query<TileQuery>,
) -> Result<Response> {
    open.draw(move |capture| capture.tile(&selection, &tile)).await
}

async fn erg_bars(
    open: Open,
    Query(selection): Query<Selection>,
    Query(bars): Query<BarsQuery>,
) -> Result<Response> {
    open.draw(move |capture| capture.erg_bars(&selection, &bars)).await
}

async fn frame_bars(open: Open, Query(bars): Query<BarsQuery>) -> Result<Response> {
    open.draw(move |capture| Ok(capture.frame_bars(&bars))).await
}
