//! The routes that compare captures.

use axum::Json;
use axum::extract::State;
use axum::http::Extensions;
use ergscope_api::compare::{Change, CompareQuery, Comparison, Profile};
use ergscope_api::team::MAX_THRESHOLD_PERCENT;
use ergscope_compare as compare;

use super::source::CaptureSource;
use crate::http::{Failure, Query, Reply, Requester, Result, Routes, blocking};

const DEFAULT_THRESHOLD_PERCENT: f64 = 5.0;
pub const MAX_CAPTURES_PER_SIDE: usize = 50;

pub fn add<S: CaptureSource>(routes: &mut Routes<S>) {
    routes.get("/api/v1/compare", "What changed between captures", compare_captures::<S>);
    routes.get("/api/v1/compare/ergs", "The ergs of one pass on both sides", compare_ergs::<S>);
}

pub fn check_threshold(percent: Option<f64>) -> Result<f64> {
    let percent = Some(percent.unwrap_or(DEFAULT_THRESHOLD_PERCENT))
        .filter(|percent| *percent > 0.0 && *percent <= MAX_THRESHOLD_PERCENT);
    percent.ok_or_else(|| {
        Failure::invalid(format!("a threshold is a percentage above 0, and at most {MAX_THRESHOLD_PERCENT}"))
    })
}

fn first_id(ids: &str) -> &str {
    ids.split(',').next().unwrap_or_default()
}

async fn profiles_of(source: &impl CaptureSource, request: &Extensions, ids: &str) -> Result<Vec<Profile>> {
    let mut profiles = Vec::new();
    let mut seen = Vec::new();
    for id in ids.split(',') {
        if seen.len() == MAX_CAPTURES_PER_SIDE {
            return Err(Failure::invalid(format!("a side has at most {MAX_CAPTURES_PER_SIDE} captures")));
        }
        // One run named twice would look like two runs without any noise.
        if !seen.contains(&id) {
            profiles.push(source.profile(request, id).await?);
            seen.push(id);
        }
    }
    Ok(profiles)
}

async fn compare_captures<S: CaptureSource>(
    State(source): State<S>,
    Requester(request): Requester,
    Query(query): Query<CompareQuery>,
) -> Reply<Comparison> {
    let base = profiles_of(&source, &request, &query.base).await?;
    let new = profiles_of(&source, &request, &query.new).await?;
    let history = source.history(&request, first_id(&query.base)).await?;
    let threshold = check_threshold(query.threshold)?;
    blocking(move || Ok::<_, Failure>(Json(compare::compare(&base, &new, &history, threshold)))).await
}

async fn compare_ergs<S: CaptureSource>(
    State(source): State<S>,
    Requester(request): Requester,
    Query(query): Query<CompareQuery>,
) -> Reply<Vec<Change>> {
    let base = source.open(&request, first_id(&query.base)).await?;
    let new = source.open(&request, first_id(&query.new)).await?;
    base.scan(ergscope_api::Scope::All, move |base| {
        compare::ergs(base, &new.analysis, &query.pass.unwrap_or_default())
    })
    .await
    .map(Json)
}
