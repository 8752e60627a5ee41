//! The routes under one capture. Each is one call into the analysis.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path};
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use axum::{Json, Router};
use ergscope_analysis::Analysis;
use ergscope_model::api::{BarsQuery, PageQuery, SearchQuery, ShaderOrder, TileQuery, TreeQuery};
use ergscope_model::{Selection, ShaderId};
use serde::{Deserialize, Serialize};

use crate::failure::{Failure, Query};

/// The capture that a request names. A server implements the extractor, and checks access in it.
pub struct Open(pub Arc<Analysis>);

#[derive(Deserialize)]
pub struct CapturePath {
    pub capture: String,
}

#[derive(Deserialize)]
struct ShaderPath {
    shader: String,
}

type Reply = Result<Response, Failure>;

impl Open {
    /// A question may read much of the index from disk, so it runs off the threads that serve.
    async fn ask<T: Send + 'static>(
        self,
        question: impl FnOnce(&Analysis) -> ergscope_analysis::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        Ok(tokio::task::spawn_blocking(move || question(&self.0)).await.map_err(Failure::internal)??)
    }
}

fn json(value: impl Serialize) -> Reply {
    Ok(Json(value).into_response())
}

fn binary(value: impl Serialize) -> Reply {
    let bytes = postcard::to_stdvec(&value).map_err(Failure::internal)?;
    Ok(([(CONTENT_TYPE, "application/octet-stream")], bytes).into_response())
}

pub fn routes<S>() -> Router<S>
where
    S: Clone + Send + Sync + 'static,
    Open: FromRequestParts<S>,
{
    Router::new()
        .route("/api/v1/captures/{capture}", get(overview))
        .route("/api/v1/captures/{capture}/totals", get(totals))
        .route("/api/v1/captures/{capture}/shaders", get(shaders))
        .route("/api/v1/captures/{capture}/shaders/{shader}", get(code))
        .route("/api/v1/captures/{capture}/tree", get(tree))
        .route("/api/v1/captures/{capture}/search", get(search))
        .route("/api/viewer/captures/{capture}/reveal", get(reveal))
        .route("/api/viewer/captures/{capture}/tile", get(tile))
        .route("/api/viewer/captures/{capture}/ergs", get(erg_bars))
        .route("/api/viewer/captures/{capture}/frames", get(frame_bars))
}

async fn overview(open: Open) -> Reply {
    json(open.0.overview())
}

async fn totals(open: Open, Query(selection): Query<Selection>) -> Reply {
    json(open.ask(move |capture| capture.totals(&selection)).await?)
}

async fn shaders(
    open: Open,
    Query(selection): Query<Selection>,
    Query(order): Query<ShaderOrder>,
    Query(page): Query<PageQuery>,
) -> Reply {
    json(open.ask(move |capture| capture.shader_page(&selection, order, &page)).await?)
}

async fn code(open: Open, Path(ShaderPath { shader }): Path<ShaderPath>) -> Reply {
    let shader = shader.parse::<ShaderId>().map_err(|error| Failure::not_found(error.to_string()))?;
    json(open.ask(move |capture| capture.shader_code(shader)).await?)
}

async fn tree(
    open: Open,
    Query(selection): Query<Selection>,
    Query(tree): Query<TreeQuery>,
    Query(page): Query<PageQuery>,
) -> Reply {
    json(open.ask(move |capture| capture.tree(&selection, &tree.open, &page)).await?)
}

async fn reveal(open: Open, Query(selection): Query<Selection>, Query(tree): Query<TreeQuery>) -> Reply {
    json(open.ask(move |capture| capture.reveal(&selection, &tree.open)).await?)
}

async fn search(open: Open, Query(search): Query<SearchQuery>) -> Reply {
    json(open.ask(move |capture| Ok(capture.search(&search.q))).await?)
}

async fn tile(open: Open, Query(selection): Query<Selection>, Query(tile): Query<TileQuery>) -> Reply {
    binary(open.ask(move |capture| capture.tile(&selection, &tile)).await?)
}

async fn erg_bars(open: Open, Query(selection): Query<Selection>, Query(bars): Query<BarsQuery>) -> Reply {
    binary(open.ask(move |capture| capture.erg_bars(&selection, &bars)).await?)
}

async fn frame_bars(open: Open, Query(bars): Query<BarsQuery>) -> Reply {
    binary(open.ask(move |capture| Ok(capture.frame_bars(&bars))).await?)
}
