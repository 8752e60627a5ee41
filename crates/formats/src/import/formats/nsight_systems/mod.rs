//! The SQLite export of Nsight Systems.

mod database;
mod ids;
mod marks;
mod metrics;
mod work;

use super::Format;
use crate::Result;
use crate::import::build::{Output, StepRules, Timeline};
use crate::import::input::{Head, Source};
use database::Database;

const SQLITE: &[u8] = b"SQLite format 3\0";
const REPORT: &[u8] = b"NVIDIA Tegra Profiler Report";

/// This format takes several files only so that a folder may hold a report beside its export.
pub const FORMAT: Format = Format {
    name: "Nsight Systems SQLite",
    recognises,
    joins: true,
    read: |sources, _, out| read(sources, out),
};

/// The list of tables can lie anywhere in the file, so `read` checks that.
fn recognises(head: &Head) -> bool {
    head.bytes.starts_with(SQLITE) || head.bytes.starts_with(REPORT)
}

fn read(sources: &[Source], out: &mut Output) -> Result<()> {
    let mut exports = Vec::new();
    for source in sources {
        if source.head()?.bytes.starts_with(SQLITE) {
            exports.push(source);
        }
    }
    out.skip("Nsight Systems reports that are not exported", (sources.len() - exports.len()) as u64);
    let database = match exports[..] {
        [source] => Database::open(source)?,
        [] => {
            let cause = "it is an Nsight Systems report; import what `nsys export --type sqlite` makes of it";
            return Err(out.refuse(cause));
        }
        [_, second, ..] => {
            return Err(second.error("two exports of Nsight Systems cannot be joined; import them apart"));
        }
    };
    let mut timeline = Timeline::new()?;
    timeline.step_rules = StepRules { marks_wait_for_ergs: false, finds_pattern: true };
    let gpus = work::read(&database, &mut timeline, out)?;
    metrics::read(&database, &gpus, &mut timeline, out)?;
    database.count_losses(out)?;
    timeline.finish(out)
}
