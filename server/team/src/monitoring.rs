//! The health check, Prometheus metrics and the request log.

use std::time::Instant;

use axum::Json;
use axum::extract::{MatchedPath, Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use ergscope_api::team::{ALL_PROJECTS, Role};
use ergscope_server::http::{Failure, Result, Routes};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::Server;
use crate::access::{Caller, User};
use crate::catalog::sql;

const GAUGES: [(&str, &str, &str); 4] = [
    ("captures", "Captures in the library", "SELECT COUNT(*) FROM captures"),
    ("capture_bytes", "Their size", "SELECT CAST(COALESCE(SUM(bytes), 0) AS BIGINT) FROM captures"),
    ("open_uploads", "Uploads that have not finished", "SELECT COUNT(*) FROM uploads WHERE result = ''"),
    (
        "open_steps",
        "Steps that nobody has acknowledged",
        "SELECT COUNT(*) FROM steps WHERE acknowledged_by = ''",
    ),
];

type RequestLabels = Vec<(&'static str, String)>;

pub struct Metrics {
    registry: Registry,
    requests: Family<RequestLabels, Histogram, fn() -> Histogram>,
    gauges: [Gauge; 4],
}

impl Metrics {
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("ergscope");
        let requests: Family<_, _, fn() -> Histogram> =
            Family::new_with_constructor(|| Histogram::new(exponential_buckets(0.002, 4.0, 8)));
        registry.register("request_duration_seconds", "Requests, by route and status", requests.clone());
        let gauges = GAUGES.map(|(name, help, _)| {
            let gauge = Gauge::default();
            registry.register(name, help, gauge.clone());
            gauge
        });
        Self { registry, requests, gauges }
    }
}

pub fn add(routes: &mut Routes<Server>) {
    routes.get("/healthz", "Whether the server and its catalog answer", health);
    routes.get("/api/v1/version", "The server's version", async || Json(ergscope_server::VERSION));
    routes.get("/metrics", "Prometheus metrics (read in all projects)", metrics);
    routes.describe_as_public("/healthz");
    routes.describe_as_public("/api/v1/version");
}

async fn health(State(server): State<Server>) -> Result<Json<&'static str>> {
    let answered = server.catalog.number(sql!("SELECT COUNT(*) FROM projects")).await;
    answered
        .map(|_| Json("ok"))
        .map_err(|_| Failure::new(StatusCode::SERVICE_UNAVAILABLE, "the catalog does not answer"))
}

async fn metrics(State(server): State<Server>, user: User) -> Result<Response> {
    if user.role(ALL_PROJECTS) < Some(Role::Read) {
        return Err(Failure::forbidden("metrics need the read role in all projects"));
    }
    for (gauge, (.., count)) in server.metrics.gauges.iter().zip(GAUGES) {
        gauge.set(server.catalog.number(sql!(count)).await?);
    }
    let mut text = String::new();
    prometheus_client::encoding::text::encode(&mut text, &server.metrics.registry)?;
    Ok(([("content-type", "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)
        .into_response())
}

/// Hands the matched route out to [`record`], which stands before the routing.
pub async fn name_route(route: Option<MatchedPath>, request: Request, next: Next) -> Response {
    let mut response = next.run(request).await;
    route.map(|route| response.extensions_mut().insert(route));
    response
}

/// Logs the route and never the path, which may hold a share link's secret.
pub async fn record(State(server): State<Server>, request: Request, next: Next) -> Response {
    let started = Instant::now();
    let method = request.method().clone();
    let response = next.run(request).await;
    let seconds = started.elapsed().as_secs_f64();
    let status = response.status().as_u16();
    let route = response.extensions().get::<MatchedPath>().map_or("none", MatchedPath::as_str);
    let user = match response.extensions().get() {
        Some(Caller::User(user)) => user.name.as_str(),
        Some(Caller::Guest(_)) => "share link",
        _ => "",
    };
    tracing::info!(%method, route, status, user, ms = (seconds * 1e4).round() / 10.0, "request");
    let labels = vec![("route", route.to_owned()), ("status", status.to_string())];
    server.metrics.requests.get_or_create(&labels).observe(seconds);
    response
}
