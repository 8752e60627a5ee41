//! Reads a series: a project's captures with the same labels, in the order of their commits.
//!
//! A stripped copy of a capture has the labels of its original, but is not part of the series.

use ergscope_api::compare::Profile;
use ergscope_api::team::{Entry, Labels, SeriesKey};
use ergscope_server::http::Result;
use sqlx::any::AnyRow;
use sqlx::{AnyConnection, Row};

use crate::Server;
use crate::catalog::{json, parsed, sql};

/// How many of a series' latest captures are searched for steps, and drawn.
pub const LATEST_CAPTURES: usize = 100;
/// How many earlier captures a comparison learns the noise from.
const NOISE_HISTORY: usize = 30;

pub struct Run {
    pub entry: Entry,
    pub profile: Profile,
    pub ordered_ms: i64,
}

impl Run {
    fn from_row(row: &AnyRow) -> Result<Self> {
        Ok(Self { entry: parsed(row, 0)?, profile: parsed(row, 1)?, ordered_ms: row.try_get(2)? })
    }
}

pub fn key_of(entry: &Entry) -> SeriesKey {
    let Labels { branch, scenario, device, .. } = entry.labels.clone();
    SeriesKey { branch, scenario, device, timing: entry.timing.clone() }
}

/// The ids of all captures of a series, oldest first.
pub async fn ids(connection: &mut AnyConnection, project: &str, series: &SeriesKey) -> Result<Vec<String>> {
    const ALL: &str =
        "SELECT id FROM captures WHERE project = $1 AND branch = $2 AND series = $3 AND copy_of = ''
        ORDER BY ordered_ms, uploaded_ms, id";
    let rows = sql!(ALL, project, &series.branch, json(series)?).fetch_all(connection).await?;
    rows.iter().map(|row| Ok(row.try_get(0)?)).collect()
}

/// The latest [`LATEST_CAPTURES`] captures of a series, oldest first.
pub async fn latest(server: &Server, project: &str, series: &SeriesKey) -> Result<Vec<Run>> {
    const LATEST: &str = "SELECT entry, profile, ordered_ms FROM captures JOIN profiles ON capture = id
        WHERE project = $1 AND branch = $2 AND series = $3 AND copy_of = ''
        ORDER BY ordered_ms DESC, uploaded_ms DESC, id DESC LIMIT $4";
    let rows = server
        .catalog
        .rows(sql!(LATEST, project, &series.branch, json(series)?, LATEST_CAPTURES as i64))
        .await?;
    rows.iter().rev().map(Run::from_row).collect()
}

pub async fn run(server: &Server, capture: &str) -> Result<Option<Run>> {
    const ONE: &str =
        "SELECT entry, profile, ordered_ms FROM captures JOIN profiles ON capture = id WHERE id = $1";
    server.catalog.rows(sql!(ONE, capture)).await?.first().map(Run::from_row).transpose()
}

/// The ids of the captures that show how much runs differ in a comparison whose base is `capture`, oldest first.
pub async fn noise_history(connection: &mut AnyConnection, capture: &str) -> Result<Vec<String>> {
    const EARLIER: &str = "SELECT earlier.id FROM captures base JOIN captures earlier
            ON earlier.project = base.project AND earlier.branch = base.branch AND earlier.series = base.series
        WHERE base.id = $1 AND earlier.ordered_ms <= base.ordered_ms AND earlier.copy_of = ''
        ORDER BY earlier.ordered_ms DESC, earlier.uploaded_ms DESC, earlier.id DESC LIMIT $2";
    let rows = sql!(EARLIER, capture, NOISE_HISTORY as i64).fetch_all(connection).await?;
    rows.iter().rev().map(|row| Ok(row.try_get(0)?)).collect()
}
