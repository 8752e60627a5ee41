//! The dashboard's routes: a project's series, their points, and their steps.

use std::collections::HashMap;

use axum::Json;
use axum::extract::{Path, State};
use ergscope_api::compare::Estimate;
use ergscope_api::team::{Dashboard, DashboardQuery, Line, Point, Role, Series, SeriesKey};
use ergscope_server::http::{Failure, Query, Reply, Result, Routes};

use crate::access::User;
use crate::catalog::sql;
use crate::series::{self, Run};
use crate::{Server, check_text, projects, steps};

const SHADER_LINES: usize = 8;

pub fn add(routes: &mut Routes<Server>) {
    routes.get("/api/v1/projects/{project}/dashboard", "A branch's series and steps", dashboard);
    routes.get("/api/v1/projects/{project}/series", "The latest points of a series", series);
    routes.post(
        "/api/v1/projects/{project}/steps/{step}/acknowledge",
        "Acknowledges a step (upload)",
        acknowledge,
    );
}

async fn dashboard(
    State(server): State<Server>,
    user: User,
    Path(project): Path<String>,
    Query(query): Query<DashboardQuery>,
) -> Reply<Dashboard> {
    const BRANCHES: &str = "SELECT branch FROM captures WHERE project = $1 AND copy_of = ''
        GROUP BY branch ORDER BY COUNT(*) DESC, branch LIMIT 200";
    const SERIES: &str =
        "SELECT DISTINCT series FROM captures WHERE project = $1 AND branch = $2 AND copy_of = ''";
    const STEPS: &str = "SELECT step, acknowledged_by FROM steps WHERE project = $1 AND branch = $2 ORDER BY ordered_ms DESC LIMIT 200";
    user.require(&project, Role::Read)?;
    let branches = server.catalog.texts(sql!(BRANCHES, &project)).await?;
    let settings = projects::settings(&server, &project).await?;
    let branch = query.branch.or(settings.branch).or(branches.first().cloned()).unwrap_or_default();
    check_text("a branch", &branch)?;
    let mut series: Vec<SeriesKey> = server.catalog.all(sql!(SERIES, &project, &branch)).await?;
    series.sort();
    let rows = server.catalog.rows(sql!(STEPS, &project, &branch)).await?;
    let steps = rows.iter().map(steps::from_row).collect::<Result<_>>()?;
    Ok(Json(Dashboard { branch, branches, series, steps, threshold_percent: settings.threshold_percent }))
}

/// Makes a line for each of the first `max` names that `times_of` gives for the newest run, in that order.
fn lines<'a, I>(runs: &'a [Run], max: usize, times_of: impl Fn(&'a Run) -> I) -> Vec<Line>
where
    I: Iterator<Item = (&'a str, u32, Option<Estimate>)>,
{
    let mut lines = Vec::new();
    let mut positions = HashMap::new();
    for (name, depth, _) in
        runs.last().into_iter().flat_map(&times_of).filter(|(.., time)| time.is_some()).take(max)
    {
        positions.entry(name).or_insert_with(|| {
            lines.push(Line { name: name.to_owned(), depth, medians_ns: vec![None; runs.len()] });
            lines.len() - 1
        });
    }
    for (point, run) in runs.iter().enumerate() {
        for (name, _, time) in times_of(run) {
            // Where names repeat, the first stands, which for shaders is the costliest.
            if let Some(value) = positions.get(name).map(|&line| &mut lines[line].medians_ns[point]) {
                *value = value.or(time.map(|time| time.median_ns));
            }
        }
    }
    lines
}

async fn series(
    State(server): State<Server>,
    user: User,
    Path(project): Path<String>,
    Query(key): Query<SeriesKey>,
) -> Reply<Series> {
    user.require(&project, Role::Read)?;
    check_text("a branch", &key.branch)?;
    let runs = series::latest(&server, &project, &key).await?;
    let point = |run: &Run| Point {
        capture: run.entry.id.clone(),
        commit: run.entry.labels.commit.clone(),
        unix_s: run.ordered_ms as u64 / 1000,
    };
    Ok(Json(Series {
        points: runs.iter().map(point).collect(),
        frame_time: runs.iter().map(|run| run.profile.frame_time).collect(),
        gpu_time: runs.iter().map(|run| run.profile.gpu_time).collect(),
        passes: lines(&runs, usize::MAX, |run| {
            run.profile.passes.iter().map(|pass| (pass.path.as_str(), pass.depth, pass.gpu_time))
        }),
        // A vertex shader's erg time only repeats that of the pixel shaders that it feeds.
        shaders: lines(&runs, SHADER_LINES, |run| {
            let leading = run.profile.shaders.iter().filter(|shader| shader.id.stage.leads());
            leading.map(|shader| (shader.name.as_str(), 0, shader.erg_time))
        }),
    }))
}

async fn acknowledge(
    State(server): State<Server>,
    user: User,
    Path((project, step)): Path<(String, String)>,
) -> Reply<()> {
    user.require(&project, Role::Upload)?;
    let done = steps::acknowledge(&server, &project, &step, &user.name).await?;
    done.then_some(Json(())).ok_or_else(|| Failure::not_found("there is no such step"))
}
