//! Looks for steps in a series after each upload, and tells the project's webhook about slowdowns.

use std::time::Duration;

use ergscope_analysis::compare;
use ergscope_model::compare::Profile;
use ergscope_model::team::{Entry, SeriesKey, SeriesStep, runs_around};
use ergscope_model::units::time;
use sqlx::Row;

use super::catalog::{json, parsed, sql};
use super::{Server, now_ms, projects};
use crate::comparisons::check_threshold;
use crate::failure::{Failure, Result, blocking};

/// How many of a series' latest captures are searched for steps, and drawn.
pub const WINDOW: usize = 100;
/// A step this close to the start of a full window has too little before it to be judged again.
const SETTLED: usize = 20;
const WEBHOOK_CALLS: i64 = 5;
const WEBHOOK_RETRY_MS: i64 = 60_000;

pub struct Run {
    pub entry: Entry,
    pub profile: Profile,
    pub ordered_ms: i64,
}

/// The latest captures of a series up to `until_ms`, oldest first.
pub async fn history(
    server: &Server,
    project: &str,
    series: &SeriesKey,
    until_ms: i64,
    most: usize,
) -> Result<Vec<Run>> {
    const LATEST: &str = "SELECT entry, profile, ordered_ms FROM captures JOIN profiles ON capture = id
        WHERE project = $1 AND branch = $2 AND series = $3 AND ordered_ms <= $4
        ORDER BY ordered_ms DESC, uploaded_ms DESC LIMIT $5";
    let rows = server
        .catalog
        .rows(sql!(LATEST, project, &series.branch, json(series)?, until_ms, most as i64))
        .await?;
    rows.iter()
        .rev()
        .map(|row| Ok(Run { entry: parsed(row, 0)?, profile: parsed(row, 1)?, ordered_ms: row.try_get(2)? }))
        .collect()
}

pub async fn refresh(server: &Server, project: &str, series: &SeriesKey) -> Result<()> {
    let settings = projects::settings(server, project).await?;
    let (threshold, runs) = (
        check_threshold(settings.threshold_percent)?,
        history(server, project, series, i64::MAX, WINDOW).await?,
    );
    let points: Vec<_> =
        runs.iter().map(|run| (run.entry.labels.commit.clone(), run.profile.clone())).collect();
    let found = blocking(move || Ok::<_, Failure>(compare::steps(&points, threshold))).await?;

    let mut transaction = server.catalog.begin().await?;
    for (at, run) in runs.iter().enumerate().skip(if runs.len() == WINDOW { SETTLED } else { 1 }) {
        let Some(step) = found.iter().find(|step| step.at == at).cloned() else {
            sql!("DELETE FROM steps WHERE capture = $1 AND acknowledged_by = ''", &run.entry.id)
                .execute(&mut *transaction)
                .await?;
            continue;
        };
        let calls = if step.percent > 0.0 && settings.webhook.is_some() { WEBHOOK_CALLS } else { 0 };
        let step = SeriesStep {
            id: run.entry.id.clone(),
            series: series.clone(),
            base: runs[at - 1].entry.id.clone(),
            new: run.entry.id.clone(),
            commit: run.entry.labels.commit.clone(),
            metric: step.metric,
            before_ns: step.before_ns,
            after_ns: step.after_ns,
            percent: step.percent,
            blamed_pass: step.blamed_pass,
            acknowledged_by: None,
        };
        const STORE: &str = "INSERT INTO steps VALUES ($1, $2, $3, $4, '', $5, 0, $6) ON CONFLICT (capture) DO UPDATE SET step = excluded.step";
        sql!(STORE, &step.id, project, &series.branch, run.ordered_ms, calls, json(&step)?)
            .execute(&mut *transaction)
            .await?;
    }
    Ok(transaction.commit().await?)
}

/// Each call is claimed in the catalog first, so that only one replica makes it.
pub async fn call_webhooks(server: &Server) -> Result<()> {
    let due = sql!(
        "SELECT step, project, calls_left FROM steps WHERE calls_left > 0 AND call_after_ms <= $1",
        now_ms()
    );
    for row in server.catalog.rows(due).await? {
        let (step, project, calls_left): (SeriesStep, String, i64) =
            (parsed(&row, 0)?, row.try_get(1)?, row.try_get(2)?);
        const CLAIM: &str = "UPDATE steps SET calls_left = calls_left - 1, call_after_ms = $1 WHERE capture = $2 AND calls_left = $3";
        let claimed =
            server.catalog.change(sql!(CLAIM, now_ms() + WEBHOOK_RETRY_MS, &step.id, calls_left)).await?;
        let Some(url) = projects::settings(server, &project).await?.webhook.filter(|_| claimed) else {
            continue;
        };
        match call(&url, &project, &step, comparison_url(server, &project, &step).await?).await {
            Ok(()) => {
                _ = server
                    .catalog
                    .change(sql!("UPDATE steps SET calls_left = 0 WHERE capture = $1", &step.id))
                    .await?
            }
            Err(error) => tracing::warn!(project, error = %error.without_url(), "the webhook failed"),
        }
    }
    Ok(())
}

async fn comparison_url(server: &Server, project: &str, step: &SeriesStep) -> Result<String> {
    let runs = history(server, project, &step.series, i64::MAX, WINDOW).await?;
    let captures: Vec<_> = runs.into_iter().map(|run| run.entry.id).collect();
    let steps = server.catalog.rows(sql!("SELECT capture FROM steps WHERE project = $1", project)).await?;
    let firsts = steps.iter().map(|row| row.try_get(0)).collect::<sqlx::Result<Vec<&str>>>()?;
    let [base, new] = runs_around(&captures, &step.new, &firsts)
        .map_or([step.base.clone(), step.new.clone()], |sides| sides.map(|ids| ids.join(",")));
    Ok(format!("{}compare?base={base}&new={new}", server.config.public_url))
}

async fn call(webhook: &str, project: &str, step: &SeriesStep, url: String) -> reqwest::Result<()> {
    let SeriesStep { series, metric, percent, commit, .. } = step;
    let (before, after) = (time(step.before_ns as f64), time(step.after_ns as f64));
    let blame =
        step.blamed_pass.as_ref().map(|pass| format!(" The pass to blame is {pass}.")).unwrap_or_default();
    let text = format!(
        "{project}, {} on {}: {metric} rose {percent:.1}%, from {before} to {after}, at commit {commit}.{blame}",
        series.scenario, series.device
    );
    // Chat services read `<…>` as links and mentions.
    let text = format!("{} {url}", text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"));
    let client = reqwest::Client::builder()
        .timeout(Duration::from_secs(10))
        .redirect(reqwest::redirect::Policy::none())
        .build()?;
    let body = serde_json::json!({ "text": text, "project": project, "url": url, "step": step });
    client.post(webhook).json(&body).send().await?.error_for_status().map(drop)
}
