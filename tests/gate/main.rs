//! The gate, `diff --fail-over`, and the headline numbers: what they must find, and what must not fool them.

#![cfg(test)]

#[path = "../common/mod.rs"]
mod common;
mod generated;
mod headlines;
mod optimisations;
mod refusals;
mod slowdowns;

use common::{Bench, ERGSCOPE, repository, text};
use serde_json::Value;

/// The exit code of `diff --fail-over 5%`, and its JSON.
fn gate(bench: &Bench, args: &str) -> (i32, Value) {
    let line = format!("diff --fail-over 5% --format json {args}");
    let output = bench.run(ERGSCOPE, &line.split(' ').collect::<Vec<_>>());
    let json = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| text(&output.stderr).into());
    (output.status.code().unwrap(), json)
}

fn printed(bench: &Bench, line: &str) -> String {
    let output = bench.run(ERGSCOPE, &line.split(' ').collect::<Vec<_>>());
    text(&output.stdout) + &text(&output.stderr)
}

fn pass<'a>(comparison: &'a Value, name: &str) -> &'a Value {
    let passes = comparison["passes"].as_array().unwrap();
    passes
        .iter()
        .find(|pass| pass["name"] == name)
        .unwrap_or_else(|| panic!("no pass {name} in {comparison:#}"))
}

/// A folder with real runs of the demo scene on an H200. `tests/fixtures/h200/README.md` has their flags.
fn with_h200_runs() -> Bench {
    let bench = Bench::new();
    for name in ["base", "rerun", "new-pass", "rare-pass", "bursts", "more-often"] {
        let fixture = repository(&format!("tests/fixtures/h200/gate-{name}.ergs"));
        std::fs::copy(fixture, bench.path(&format!("{name}.ergs"))).unwrap();
    }
    bench
}

/// A folder with captures of outside programs, which are not the project's to keep.
fn with_outside_runs(names: &[&str]) -> Result<Bench, String> {
    let samples = std::env::var("ERGSCOPE_SAMPLES").map_err(|_| "ERGSCOPE_SAMPLES")?;
    let bench = Bench::new();
    for name in names {
        let file = repository(&samples).join(format!("../cases/captures/{name}.ergs"));
        std::fs::copy(&file, bench.path(&format!("{name}.ergs"))).map_err(|_| file.display().to_string())?;
    }
    Ok(bench)
}
