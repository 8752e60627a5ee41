//! The gate, `diff --fail-over`, and the headline numbers: what they must find, and what must not fool them.

mod generated;
mod headlines;
mod optimisations;
mod refusals;
mod slowdowns;

use ergscope_harness::*;
use serde_json::Value;

/// All that `ergscope LINE` prints, on both streams.
fn output_of(sandbox: &Sandbox, line: &str) -> String {
    let output = sandbox.ergscope(line);
    text(&output.stdout) + &text(&output.stderr)
}

fn pass<'a>(comparison: &'a Value, name: &str) -> &'a Value {
    let passes = comparison["passes"].as_array().unwrap();
    passes
        .iter()
        .find(|pass| pass["name"] == name)
        .unwrap_or_else(|| panic!("no pass {name} in {comparison:#}"))
}

/// A sandbox with real runs of the demo scene on an H200. `tests/fixtures/h200/README.md` has their flags.
fn with_h200_runs() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["base", "rerun", "new-pass", "rare-pass", "bursts", "more-often"] {
        sandbox.copy_fixture(&format!("h200/gate-{name}.ergs"), &format!("{name}.ergs"));
    }
    sandbox
}

/// A sandbox with captures of outside programs, which are not the project's to keep.
fn with_outside_runs(names: &[&str]) -> Result<Sandbox, String> {
    let samples = samples()?;
    let sandbox = Sandbox::new();
    for name in names {
        let file = samples.join(format!("../cases/captures/{name}.ergs"));
        std::fs::copy(&file, sandbox.path(&format!("{name}.ergs")))
            .map_err(|_| file.display().to_string())?;
    }
    Ok(sandbox)
}
