//! The rule for a test that lacks a tool: it skips by name on a user's machine, and fails in CI.

use std::fs::File;
use std::io::Write;

/// Unwraps something that the test needs, or else [skips](skip) the test. The error names what is missing.
#[macro_export]
macro_rules! need {
    ($found:expr) => {
        match $found {
            Ok(found) => found,
            Err(missing) => return $crate::skip(&missing.to_string()),
        }
    };
}

/// Reports that the current test cannot run without `missing`. In CI that is a failure.
pub fn skip(missing: &str) {
    assert!(std::env::var_os("CI").is_none(), "CI lacks {missing}");

    let test = std::env::var("NEXTEST_TEST_NAME")
        .unwrap_or_else(|_| std::thread::current().name().unwrap_or_default().to_owned());
    let line = format!("SKIPPED {test}: no {missing}\n");

    // A test runner hides what a passing test prints, so `scripts/test` collects the lines in a file.
    match std::env::var_os("TEST_SKIP_LOG") {
        Some(log) => File::options().append(true).open(log).unwrap().write_all(line.as_bytes()).unwrap(),
        // Unlike `eprintln!`, this is not captured by `cargo test`.
        None => std::io::stderr().write_all(line.as_bytes()).unwrap(),
    }
}
