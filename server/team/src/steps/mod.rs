//! Keeps the catalog's steps in line with their series, as captures come and go.
//!
//! A step's row is keyed by the first capture after it. When that capture changes, the row is updated in place,
//! so the step stays acknowledged and is not announced again.

mod reconcile;

use std::collections::{HashMap, HashSet};

use ergscope_api::team::{Entry, MAX_RUNS_BESIDE_A_STEP, SeriesKey, SeriesStep, runs_around};
use ergscope_server::http::{Failure, Result, blocking};
use ergscope_server::queries::check_threshold;
use reconcile::{Placed, Series};
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use crate::catalog::{json, parsed, sql};
use crate::{Server, projects, series, webhooks};

#[derive(Clone, Copy, PartialEq)]
pub enum Reason {
    /// Captures came or went, or the threshold changed.
    SeriesChanged,
    /// The profiles were computed again. Steps that only this brings to light are old news, and are not announced.
    ProfilesRenewed,
}

/// Reads the columns `step, acknowledged_by`.
pub fn from_row(row: &AnyRow) -> Result<SeriesStep> {
    let acknowledged_by = Some(row.try_get::<String, _>(1)?).filter(|user| !user.is_empty());
    Ok(SeriesStep { acknowledged_by, ..parsed(row, 0)? })
}

/// The steps of a project that nobody has acknowledged.
pub async fn open(server: &Server, project: &str) -> Result<Vec<SeriesStep>> {
    server
        .catalog
        .all(sql!("SELECT step FROM steps WHERE project = $1 AND acknowledged_by = ''", project))
        .await
}

/// What a refresh is computed from. It is read again before the result is stored.
#[derive(PartialEq)]
struct Snapshot {
    ids: Vec<String>,
    steps: Vec<SeriesStep>,
}

impl Snapshot {
    async fn read(connection: &mut AnyConnection, project: &str, key: &SeriesKey) -> Result<Self> {
        const STEPS: &str = "SELECT step, acknowledged_by FROM steps JOIN captures ON id = capture
            WHERE steps.project = $1 AND steps.branch = $2 AND series = $3 ORDER BY steps.ordered_ms, capture";
        let ids = series::ids(connection, project, key).await?;
        let rows = sql!(STEPS, project, &key.branch, json(key)?).fetch_all(connection).await?;
        Ok(Self { ids, steps: rows.iter().map(from_row).collect::<Result<_>>()? })
    }

    /// The captures around each step whose figures may be out of date.
    fn around_stale_steps(&self, reason: Reason) -> Vec<&String> {
        let firsts: Vec<_> = self.steps.iter().map(|step| step.new.as_str()).collect();
        let is_stale = |step: &&SeriesStep| {
            let stored_sides = [step.base_captures.clone(), step.new_captures.clone()];
            reason == Reason::ProfilesRenewed
                || runs_around(&self.ids, &step.new, &firsts) != Some(stored_sides)
        };
        let stale = self.steps.iter().filter(is_stale);
        let positions = stale.filter_map(|step| self.ids.iter().position(|id| *id == step.new));
        let neighbours = |position: usize| {
            let end = (position + MAX_RUNS_BESIDE_A_STEP).min(self.ids.len());
            &self.ids[position.saturating_sub(MAX_RUNS_BESIDE_A_STEP)..end]
        };
        positions.flat_map(neighbours).collect()
    }
}

/// Finds the steps of a series, and stores them. The search takes a while, so it holds no lock, and starts over
/// if the series changed meanwhile.
pub async fn refresh(server: &Server, project: &str, key: &SeriesKey, reason: Reason) -> Result<()> {
    loop {
        let settings = projects::settings(server, project).await?;
        let snapshot = Snapshot::read(&mut *server.catalog.pool.acquire().await?, project, key).await?;
        let latest = series::latest(server, project, key).await?;
        let mut runs: HashMap<_, _> = latest.into_iter().map(|run| (run.entry.id.clone(), run)).collect();
        for id in snapshot.around_stale_steps(reason) {
            if !runs.contains_key(id) {
                runs.extend(series::run(server, id).await?.map(|run| (id.clone(), run)));
            }
        }
        let series = Series {
            key: key.clone(),
            ids: snapshot.ids.clone(),
            runs,
            threshold_percent: check_threshold(settings.threshold_percent)?,
        };
        let stored = snapshot.steps.clone();
        let Some(placed) = blocking(move || Ok::<_, Failure>(series.reconcile(&stored))).await? else {
            continue;
        };
        let is_stored = |placed: &Placed| snapshot.steps.contains(&placed.step);
        if placed.len() == snapshot.steps.len() && placed.iter().all(is_stored) {
            return Ok(());
        }
        let mut transaction = projects::lock(server, project).await?;
        if Snapshot::read(&mut transaction, project, key).await? == snapshot {
            let announces = reason == Reason::SeriesChanged && settings.webhook.is_some();
            store(&mut transaction, &snapshot.steps, &placed, announces).await?;
            return Ok(transaction.commit().await?);
        }
        transaction.rollback().await?;
    }
}

async fn store(
    connection: &mut AnyConnection,
    stored: &[SeriesStep],
    placed: &[Placed],
    announces: bool,
) -> Result<()> {
    const INSERT: &str =
        "INSERT INTO steps SELECT id, project, branch, ordered_ms, '', $1, 0, $2 FROM captures WHERE id = $3";
    let continued: HashSet<_> = placed.iter().filter_map(|placed| placed.continues.as_ref()).collect();
    for withdrawn in stored.iter().filter(|step| !continued.contains(&step.new)) {
        sql!("DELETE FROM steps WHERE capture = $1", &withdrawn.new).execute(&mut *connection).await?;
    }
    for Placed { step, continues } in placed {
        if let Some(old_capture) = continues {
            update(connection, old_capture, step).await?;
        } else {
            let calls = if announces && step.percent > 0.0 { webhooks::MAX_CALLS } else { 0 };
            sql!(INSERT, calls, json(step)?, &step.new).execute(&mut *connection).await?;
        }
    }
    Ok(())
}

async fn update(connection: &mut AnyConnection, old_capture: &str, step: &SeriesStep) -> Result<()> {
    const UPDATE: &str = "UPDATE steps SET capture = $1, step = $2, ordered_ms = (SELECT ordered_ms FROM captures WHERE id = $1)
        WHERE capture = $3";
    sql!(UPDATE, &step.new, json(step)?, old_capture).execute(connection).await?;
    Ok(())
}

/// Why a capture leaves its place in a series.
#[derive(Clone, Copy, PartialEq)]
pub enum Departure {
    /// Its commit is still the first bad one, so a step that begins there goes on naming it.
    Deleted,
    /// It never belonged there.
    Relabelled,
}

/// Hands the step that begins at a capture on to the next one. Call it under [`projects::lock`] before the capture
/// leaves, and [`refresh`] afterwards.
pub async fn pass_to_next_capture(
    connection: &mut AnyConnection,
    leaving: &Entry,
    departure: Departure,
) -> Result<()> {
    let own_step = sql!("SELECT step FROM steps WHERE capture = $1", &leaving.id);
    let Some(row) = own_step.fetch_optional(&mut *connection).await? else { return Ok(()) };
    let mut step: SeriesStep = parsed(&row, 0)?;
    let Snapshot { ids, steps } = Snapshot::read(connection, &leaving.project, &step.series).await?;
    let next = ids.into_iter().skip_while(|id| *id != leaving.id).nth(1);
    let Some(next) = next.filter(|next| steps.iter().all(|other| other.new != *next)) else {
        sql!("DELETE FROM steps WHERE capture = $1", &leaving.id).execute(connection).await?;
        return Ok(());
    };
    if departure == Departure::Relabelled {
        step.id.clone_from(&next);
    }
    step.new = next;
    update(connection, &leaving.id, &step).await
}

/// Returns whether the project has a step with that id.
pub async fn acknowledge(server: &Server, project: &str, id: &str, user: &str) -> Result<bool> {
    let mut transaction = projects::lock(server, project).await?;
    let rows =
        sql!("SELECT step FROM steps WHERE project = $1", project).fetch_all(&mut *transaction).await?;
    let steps = rows.iter().map(|row| parsed(row, 0)).collect::<Result<Vec<SeriesStep>>>()?;
    let Some(step) = steps.iter().find(|step| step.id == id) else { return Ok(false) };
    sql!("UPDATE steps SET acknowledged_by = $1 WHERE capture = $2", user, &step.new)
        .execute(&mut *transaction)
        .await?;
    transaction.commit().await?;
    Ok(true)
}
