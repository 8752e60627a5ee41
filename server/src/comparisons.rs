//! The routes that compare captures.

use axum::Json;
use axum::extract::State;
use axum::http::Extensions;
use ergscope_api::compare::{Change, CompareQuery, Comparison, Profile};
use ergscope_api::team::MAX_THRESHOLD_PERCENT;
use ergscope_compare as compare;

use crate::failure::{Failure, Query, Reply, Result, blocking};
use crate::questions::Library;
use crate::routes::Routes;

const USUAL_THRESHOLD_PERCENT: f64 = 5.0;
pub const MOST_PER_SIDE: usize = 50;

pub fn add<L: Library>(routes: &mut Routes<L>) {
    routes
        .get("/api/v1/compare", "What changed between captures", whole::<L>)
        .query::<CompareQuery>()
        .reply::<Comparison>();
    routes
        .get("/api/v1/compare/ergs", "The ergs of one pass on both sides", ergs::<L>)
        .query::<CompareQuery>()
        .reply::<Vec<Change>>();
}

pub fn check_threshold(percent: Option<f64>) -> Result<f64> {
    let percent = Some(percent.unwrap_or(USUAL_THRESHOLD_PERCENT))
        .filter(|percent| *percent > 0.0 && *percent <= MAX_THRESHOLD_PERCENT);
    percent.ok_or_else(|| {
        Failure::invalid(format!("a threshold is a percentage above 0, and at most {MAX_THRESHOLD_PERCENT}"))
    })
}

fn first(ids: &str) -> &str {
    ids.split(',').next().unwrap_or_default()
}

async fn side(library: &impl Library, request: &Extensions, ids: &str) -> Result<Vec<Profile>> {
    let mut profiles = Vec::new();
    let mut seen = Vec::new();
    for id in ids.split(',') {
        if seen.len() == MOST_PER_SIDE {
            return Err(Failure::invalid(format!("a side has at most {MOST_PER_SIDE} captures")));
        }
        // One run named twice would look like two runs without any noise.
        if !seen.contains(&id) {
            profiles.push(library.profile(request, id).await?);
            seen.push(id);
        }
    }
    Ok(profiles)
}

async fn whole<L: Library>(
    State(library): State<L>,
    request: Extensions,
    Query(query): Query<CompareQuery>,
) -> Reply<Comparison> {
    let base = side(&library, &request, &query.base).await?;
    let new = side(&library, &request, &query.new).await?;
    let history = library.history(&request, first(&query.base)).await?;
    let threshold = check_threshold(query.threshold)?;
    blocking(move || Ok::<_, Failure>(Json(compare::compare(&base, &new, &history, threshold)))).await
}

async fn ergs<L: Library>(
    State(library): State<L>,
    request: Extensions,
    Query(query): Query<CompareQuery>,
) -> Reply<Vec<Change>> {
    let base = library.open(&request, first(&query.base)).await?;
    let new = library.open(&request, first(&query.new)).await?;
    base.walk(ergscope_api::Scope::All, move |base| {
        compare::ergs(base, &new.analysis, &query.pass.unwrap_or_default())
    })
    .await
    .map(Json)
}
