//! A temporary folder and an environment of its own, in which a test runs, records and reports.

use std::path::PathBuf;
use std::process::{Command, Output};

use serde_json::Value;
use tempfile::TempDir;

use crate::locate::binaries;
use crate::{fixture, number, string, succeeded, text, validation_messages};

/// The command under test. A sandbox finds it among the binaries that Cargo has built.
pub const ERGSCOPE: &str = "ergscope";
/// The file that a sandbox records into and reports on.
pub const CAPTURE: &str = "capture.ergs";

/// Variables that begin with these are hidden from tests: they name the developer's own server, or the CI's own commit.
const HIDDEN_VARIABLES: [&str; 8] =
    ["ERGSCOPE_", "AWS_", "GIT", "CI_", "BUILD", "CIRCLE_", "BRANCH_", "SYSTEM_PULL"];

pub struct Sandbox {
    pub folder: TempDir,
    /// Variables for every command. Of two with the same name, the later one counts.
    pub env: Vec<(&'static str, String)>,
    /// Words that are put before every command, such as `unshare --user`.
    pub wrapper: Vec<String>,
}

impl Sandbox {
    #[expect(clippy::new_without_default, reason = "it creates a folder")]
    pub fn new() -> Self {
        assert!(
            binaries().join(ERGSCOPE).exists(),
            "run `cargo build --workspace` first, as scripts/test does"
        );
        let mut sandbox = Self { folder: TempDir::new().unwrap(), env: Vec::new(), wrapper: Vec::new() };
        sandbox.set_env("PATH", format!("{}:{}", binaries().display(), std::env::var("PATH").unwrap()));
        sandbox.set_env("XDG_CACHE_HOME", sandbox.path("cache").display());
        sandbox.set_env("XDG_CONFIG_HOME", sandbox.path("config").display());
        sandbox
    }

    /// A sandbox whose [`CAPTURE`] is a copy of a file in `tests/fixtures`.
    pub fn with_capture(fixture: &str) -> Self {
        let sandbox = Self::new();
        sandbox.copy_fixture(fixture, CAPTURE);
        sandbox
    }

    pub fn set_env(&mut self, name: &'static str, value: impl ToString) {
        self.env.push((name, value.to_string()));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Copies a file of `tests/fixtures` into the sandbox.
    pub fn copy_fixture(&self, source: &str, name: &str) {
        std::fs::copy(fixture(source), self.path(name)).unwrap();
    }

    #[track_caller]
    pub fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    #[track_caller]
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }
}

/// Running commands.
impl Sandbox {
    pub fn command(&self, program: &str, args: &[&str]) -> Command {
        // The full path still finds the command when a test has changed the `PATH`.
        let program = if program == ERGSCOPE { binaries().join(ERGSCOPE) } else { program.into() };
        let mut words = self.wrapper.iter().map(PathBuf::from).chain([program]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).args(args).current_dir(self.folder.path());

        for (name, _) in std::env::vars_os() {
            if HIDDEN_VARIABLES.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.envs(self.env.iter().cloned());
        command
    }

    pub fn run(&self, program: &str, args: &[&str]) -> Output {
        self.command(program, args).output().unwrap()
    }

    /// Runs `ergscope-workloads ARGS` without recording it, and requires success.
    #[track_caller]
    pub fn run_workload(&self, args: &str) -> Output {
        succeeded(self.run("ergscope-workloads", &Vec::from_iter(args.split_whitespace())))
    }

    /// The command `ergscope LINE`. The line is split at spaces, and knows no quotes.
    pub fn ergscope_command(&self, line: &str) -> Command {
        self.command(ERGSCOPE, &Vec::from_iter(line.split_whitespace()))
    }

    /// Runs `ergscope LINE`, which may fail.
    pub fn ergscope(&self, line: &str) -> Output {
        self.ergscope_command(line).output().unwrap()
    }
}

/// Recording into [`CAPTURE`].
impl Sandbox {
    /// Records a command, and requires success. More flags may follow the timing mode.
    #[track_caller]
    pub fn record(&self, timing: &str, command: &[&str]) -> Output {
        let mut record = self.ergscope_command(&format!("record -o {CAPTURE} --timing {timing} --"));
        succeeded(record.args(command).output().unwrap())
    }

    /// Records `ergscope-workloads ARGS`, and requires success. More flags may follow the timing mode.
    #[track_caller]
    pub fn record_workload(&self, timing: &str, args: &str) -> Output {
        succeeded(self.record_command(&format!("--timing {timing}"), args).output().unwrap())
    }

    /// The command that records `ergscope-workloads ARGS` with `flags`.
    pub fn record_command(&self, flags: &str, args: &str) -> Command {
        self.ergscope_command(&format!("record -o {CAPTURE} {flags} -- ergscope-workloads {args}"))
    }

    /// Records `ergscope-workloads ARGS`, and requires success and a silent validation layer.
    #[track_caller]
    pub fn record_validated(&self, flags: &str, args: &str) -> Output {
        let output = succeeded(self.record_command(flags, args).output().unwrap());
        assert_eq!(validation_messages(&output), [""; 0], "{flags} -- {args}");
        output
    }
}

/// Reporting on [`CAPTURE`].
impl Sandbox {
    #[track_caller]
    pub fn report(&self, args: &str) -> String {
        text(&succeeded(self.ergscope(&format!("report {CAPTURE} {args}"))).stdout)
    }

    #[track_caller]
    pub fn summary(&self) -> Value {
        serde_json::from_str(&self.report("--format json")).unwrap()
    }

    /// The rows of a table. `args` is the table's name, and then any filters.
    #[track_caller]
    pub fn rows(&self, args: &str) -> Vec<Value> {
        serde_json::from_str(&self.report(&format!("--format json --table {args}"))).unwrap()
    }

    /// The first notice with this code.
    pub fn notice(&self, code: &str) -> Option<Value> {
        self.summary()["notices"].as_array().unwrap().iter().find(|notice| notice["code"] == code).cloned()
    }

    /// The code and the count of each notice.
    pub fn notices(&self) -> Vec<(String, u64)> {
        let code_and_count = |notice: &Value| (string(&notice["code"]), number(&notice["count"]));
        self.summary()["notices"].as_array().unwrap().iter().map(code_and_count).collect()
    }

    /// The messages of all notices with this code.
    pub fn notice_messages(&self, code: &str) -> Vec<String> {
        let summary = self.summary();
        let notices = summary["notices"].as_array().unwrap().iter();
        notices.filter(|notice| notice["code"] == code).map(|notice| string(&notice["message"])).collect()
    }
}

/// The result of `diff --fail-over`.
pub struct Gate {
    /// The command's exit code.
    pub code: i32,
    /// The JSON that it printed, or else the text of its error.
    pub comparison: Value,
}

/// Comparing captures.
impl Sandbox {
    /// Runs `diff --fail-over 5% ARGS`.
    pub fn gate(&self, args: &str) -> Gate {
        let output = self.ergscope(&format!("diff --fail-over 5% --format json {args}"));
        let comparison =
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| text(&output.stderr).into());
        Gate { code: output.status.code().unwrap(), comparison }
    }

    /// Requires that the gate refuses to judge these captures, for a reason that contains `words`.
    #[track_caller]
    pub fn assert_gate_refuses(&self, args: &str, words: &str) {
        let Gate { code, comparison } = self.gate(&format!("{args} --allow-inconclusive"));
        assert_eq!((code, &comparison["verdict"]), (2, &"inconclusive".into()), "{args}");
        assert!(string(&comparison["obstacle"]).contains(words), "{args}: {}", comparison["obstacle"]);
    }
}
