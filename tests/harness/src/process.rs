//! Reads what a process printed, signals it, and waits for its effects.

use std::process::{Command, Output};
use std::time::{Duration, Instant};

use serde_json::Value;

/// This only ends a wait for something that will never happen. No test relies on it to check a speed.
const WAIT_TIMEOUT: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// Fails the test, with all that the process printed, unless it exited with 0.
#[track_caller]
pub fn succeeded(output: Output) -> Output {
    assert!(output.status.success(), "{}\n{}{}", output.status, text(&output.stdout), text(&output.stderr));
    output
}

/// The line of JSON in which a workload reports what it did.
pub fn printed_json(output: &Output) -> Value {
    let stdout = text(&output.stdout);
    serde_json::from_str(stdout.lines().rfind(|line| line.starts_with('{')).unwrap()).unwrap()
}

/// Sends the signal with this name, such as `KILL`.
pub fn signal(name: &str, process_id: u32) {
    succeeded(Command::new("sh").args(["-c", &format!("kill -{name} {process_id}")]).output().unwrap());
}

/// Polls until `has_happened` holds. `event` describes it for the failure.
#[track_caller]
pub fn wait_until(event: &str, mut has_happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !has_happened() {
        assert!(start.elapsed() < WAIT_TIMEOUT, "waited {WAIT_TIMEOUT:?} in vain: {event}");
        std::thread::sleep(POLL_INTERVAL);
    }
}
