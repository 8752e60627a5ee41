//! `ergscope view`: serves a few files to this machine's browser, and to nobody else.

use std::io;
use std::net::Ipv4Addr;
use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, Request, State};
use axum::http::header::{HOST, ORIGIN};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::get;
use axum::{Json, Router};
use ergscope_analysis::Analysis;
use ergscope_model::api::Overview;
use tokio::net::TcpListener;

use crate::failure::Failure;
use crate::questions::{self, CapturePath, Open};
use crate::{Assets, security};

/// Fixed, so that a copied link still works after a restart.
const USUAL_PORT: u16 = 3747;

#[derive(Clone)]
struct Files(Arc<[Arc<Analysis>]>);

impl FromRequestParts<Files> for Open {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, files: &Files) -> Result<Self, Failure> {
        let path = Path::<CapturePath>::from_request_parts(parts, files).await.ok();
        let file = path.and_then(|path| files.0.iter().find(|file| file.id() == path.capture));
        let missing = "this viewer does not have that capture; run `ergscope view` on its file";
        file.map(|file| Self(Arc::clone(file))).ok_or_else(|| Failure::not_found(missing))
    }
}

/// On loopback. Without a `port`, the usual one, or any if that is taken.
pub async fn listen(port: Option<u16>) -> io::Result<TcpListener> {
    match TcpListener::bind((Ipv4Addr::LOCALHOST, port.unwrap_or(USUAL_PORT))).await {
        Err(_) if port.is_none() => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await,
        bound => bound,
    }
}

pub async fn serve(listener: TcpListener, captures: Vec<Analysis>, assets: Assets) -> io::Result<()> {
    let router = Router::new()
        .route("/api/v1/captures", get(list))
        .merge(questions::routes())
        .merge(assets.routes(&["/", "/c/{capture}"]))
        .fallback(async || Failure::not_found("there is no such route"))
        .with_state(Files(captures.into_iter().map(Arc::new).collect()))
        .layer(middleware::from_fn(only_our_pages));
    axum::serve(listener, security::with_headers(router)).await
}

async fn list(State(files): State<Files>) -> Json<Vec<Overview>> {
    Json(files.0.iter().map(|file| file.overview()).collect())
}

async fn only_our_pages(request: Request, next: Next) -> Result<Response, Failure> {
    check_host_and_origin(request.headers())
        .map_err(|refusal| Failure::new(StatusCode::FORBIDDEN, refusal))?;
    Ok(next.run(request).await)
}

/// Any web page can make the browser call loopback, and can point a name of its own at it. The port is
/// not checked, because an SSH tunnel changes it.
fn check_host_and_origin(headers: &HeaderMap) -> Result<(), &'static str> {
    let host = headers.get(HOST).and_then(|host| host.to_str().ok()).unwrap_or_default();
    let is_local =
        |name: &str| ["127.0.0.1", "localhost", "[::1]"].iter().any(|local| name.eq_ignore_ascii_case(local));
    if host.contains('@') || !host.parse::<Authority>().is_ok_and(|authority| is_local(authority.host())) {
        return Err("this viewer answers only as 127.0.0.1 or localhost");
    }
    match headers.get(ORIGIN) {
        Some(origin) if *origin != format!("http://{host}") => Err("this viewer answers only its own pages"),
        _ => Ok(()),
    }
}
