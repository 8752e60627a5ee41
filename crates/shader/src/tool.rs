//! Runs a shader compiler or validator of the user's.

use std::io::{self, Read, Seek};
use std::path::PathBuf;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

const TIMEOUT: Duration = Duration::from_secs(10);

const POLL_INTERVAL: Duration = Duration::from_millis(2);
const MAX_ERROR_CHARACTERS: usize = 300;

/// The first of `names` in the first folder of the `PATH` that has one.
pub fn find(names: &[&str]) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH")?;
    let files =
        std::env::split_paths(&folders).flat_map(|folder| names.iter().map(move |name| folder.join(name)));
    files.filter(|file| file.is_absolute()).find(|file| file.is_file())
}

/// Waits for a tool to end. The result is `None` if it had to be killed.
fn wait(child: &mut Child) -> io::Result<Option<ExitStatus>> {
    let start = Instant::now();
    while child.try_wait()?.is_none() {
        if start.elapsed() > TIMEOUT {
            return child.kill().and_then(|()| child.wait()).map(|_| None);
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    child.try_wait()
}

fn try_run(command: &mut Command) -> io::Result<Result<(), String>> {
    let mut log = tempfile::tempfile()?;
    let mut output = Vec::new();
    let status =
        wait(&mut command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log.try_clone()?).spawn()?)?;
    log.rewind().and_then(|()| log.read_to_end(&mut output))?;
    Ok(match status {
        None => Err(format!("it took more than {} s", TIMEOUT.as_secs())),
        Some(status) if status.success() => Ok(()),
        Some(_) => Err(String::from_utf8_lossy(&output).into_owned()),
    })
}

/// Runs a tool. The error is all that the tool printed.
pub fn run(command: &mut Command) -> Result<(), String> {
    try_run(command).map_err(|error| error.to_string())?
}

/// The first line of a log that tells of an error.
pub fn first_error(log: &str) -> String {
    let line = log
        .lines()
        .find(|line| line.to_lowercase().contains("error"))
        .or(log.lines().next())
        .unwrap_or("nothing");
    line.trim_start_matches("ERROR: ")
        .trim_start_matches("error: ")
        .trim()
        .chars()
        .take(MAX_ERROR_CHARACTERS)
        .collect()
}
