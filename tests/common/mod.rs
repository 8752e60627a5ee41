//! Runs the binary and real programs in a temporary folder.

#![allow(dead_code, unused_imports, reason = "each test file uses a part of this")]

mod archive;
mod bands;
mod opengl;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};

pub use archive::*;
pub use bands::*;
pub use opengl::source;
use serde_json::Value;
use tempfile::TempDir;

pub const ERGSCOPE: &str = env!("CARGO_BIN_EXE_ergscope");
pub const CAPTURE: &str = "capture.ergs";

/// Unwraps something that a test needs. Without it the test skips on a user's machine, and fails in CI.
#[macro_export]
macro_rules! need {
    ($found:expr) => {
        match $found {
            Ok(found) => found,
            Err(missing) => {
                assert!(std::env::var_os("CI").is_none(), "CI lacks {missing}");
                let test = std::thread::current().name().unwrap_or_default().to_owned();
                // Past the test harness, which would hide the message of a test that passes.
                let _ = std::io::Write::write_all(
                    &mut std::io::stderr(),
                    format!("SKIPPED {test}: no {missing}\n").as_bytes(),
                );
                return;
            }
        }
    };
}

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn existing(path: PathBuf, what: &str) -> Result<String, String> {
    path.exists().then(|| path.display().to_string()).ok_or_else(|| format!("{what} ({})", path.display()))
}

pub fn program(name: &str) -> Result<String, String> {
    let folders = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&folders)
        .find_map(|folder| existing(folder.join(name), name).ok())
        .ok_or(name.to_owned())
}

pub fn python() -> Result<String, String> {
    existing(repository("target/venv/bin/python"), "Python environment from scripts/setup")
}

pub fn manifest(folder: &str, prefix: &str) -> Result<String, String> {
    let files =
        std::fs::read_dir(Path::new("/usr/share/vulkan").join(folder)).into_iter().flatten().flatten();
    let mut matching = files.filter(|file| file.file_name().to_string_lossy().starts_with(prefix));
    let native = matching.find(|file| !file.file_name().to_string_lossy().contains("i686"));
    native
        .map(|file| file.path().display().to_string())
        .ok_or_else(|| format!("{prefix} in /usr/share/vulkan"))
}

pub struct Bench {
    pub folder: TempDir,
    pub env: Vec<(&'static str, String)>,
    /// A command that runs each program.
    pub wrapper: Vec<String>,
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub fn succeeded(output: Output) -> Output {
    assert!(output.status.success(), "{}\n{}{}", output.status, text(&output.stdout), text(&output.stderr));
    output
}

/// The JSON line that a workload prints.
pub fn printed(output: &Output) -> Value {
    serde_json::from_str(text(&output.stdout).lines().rfind(|line| line.starts_with('{')).unwrap()).unwrap()
}

/// The validation layer prints to stdout, where the programs print one line of their own.
pub fn validation_messages(output: &Output) -> Vec<String> {
    let all = text(&output.stdout) + &text(&output.stderr);
    let is_message =
        |line: &&str| ["Validation", "VUID", "SYNC-HAZARD"].iter().any(|word| line.contains(word));
    all.lines().filter(is_message).map(str::to_owned).collect()
}

pub fn signal(name: &str, process: u32) {
    succeeded(Command::new("sh").args(["-c", &format!("kill -{name} {process}")]).output().unwrap());
}

pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    for _ in 0..6000 {
        if holds() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(20));
    }
    panic!("waited in vain until {what}");
}

pub fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is not a count"))
}

impl Bench {
    pub fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let inside = |name: &str| folder.path().join(name).display().to_string();
        Self {
            env: vec![("XDG_CACHE_HOME", inside("cache")), ("XDG_CONFIG_HOME", inside("config"))],
            wrapper: Vec::new(),
            folder,
        }
    }

    /// With the workloads on the path, and lavapipe as the only driver.
    pub fn lavapipe() -> Result<Self, String> {
        let binaries = Path::new(ERGSCOPE).parent().unwrap();
        existing(binaries.join("ergscope-workloads"), "workloads; run `cargo build -p ergscope-workloads`")?;
        let mut bench = Self::new();
        bench.env.extend([
            ("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap())),
            ("VK_ICD_FILENAMES", manifest("icd.d", "lvp_icd")?),
            ("MESA_SHADER_CACHE_DIR", format!("{}/shaders", env!("CARGO_TARGET_TMPDIR"))),
        ]);
        Ok(bench)
    }

    pub fn validating() -> Result<Self, String> {
        manifest("explicit_layer.d", "VkLayer_khronos_validation")?;
        let mut bench = Self::lavapipe()?;
        bench.env.extend([
            ("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation".into()),
            ("VK_LAYER_ENABLES", "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT".into()),
        ]);
        Ok(bench)
    }

    /// The same on the lavapipe of Vulkan 1.4, with its own loader and validation layer.
    pub fn validating_newer() -> Result<Self, String> {
        let root = existing(repository("target/lavapipe"), "Vulkan 1.4 lavapipe from scripts/setup")?;
        let mut bench = Self::lavapipe()?;
        bench.env.extend([
            ("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation".into()),
            ("VK_LAYER_VALIDATE_SYNC", "1".into()),
            (
                "VK_ICD_FILENAMES",
                format!("{root}/share/vulkan/icd.d/lvp_icd.{}.json", std::env::consts::ARCH),
            ),
            ("VK_LAYER_PATH", format!("{root}/share/vulkan/explicit_layer.d")),
            ("LD_LIBRARY_PATH", format!("{root}/lib")),
        ]);
        Ok(bench)
    }

    pub fn on_both_lavapipes() -> Result<[Self; 2], String> {
        Ok([Self::validating()?, Self::validating_newer()?])
    }

    /// Puts the test layer beneath the validation layer. `settings` are its variables, as in `A=1 B=2`.
    pub fn pretending(mut self, settings: &'static str) -> Result<Self, String> {
        let library = Path::new(ERGSCOPE).with_file_name("libergscope_test_layer.so");
        existing(library.clone(), "test layer; run `cargo build -p ergscope-test-layer`")?;
        for (name, otherwise, more) in [
            ("LD_LIBRARY_PATH", "/usr/local/lib", library.parent().unwrap().to_owned()),
            ("VK_LAYER_PATH", "/usr/share/vulkan/explicit_layer.d", repository("tests/layer")),
            ("VK_INSTANCE_LAYERS", "", "VK_LAYER_ERGSCOPE_test".into()),
        ] {
            let before = self.env.iter().rfind(|it| it.0 == name).map_or(otherwise, |it| &it.1);
            self.env.push((name, format!("{before}:{}", more.display())));
        }
        let pairs = settings.split(' ').map(|setting| setting.split_once('=').unwrap());
        self.env.extend(pairs.map(|(name, value)| (name, value.to_owned())));
        Ok(self)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn command(&self, program: &str, args: &[&str]) -> Command {
        let mut words = self.wrapper.iter().map(String::as_str).chain([program]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words);
        // The developer's own server, and the CI's own commit, are no part of a test.
        let prefixes = ["ERGSCOPE_", "AWS_", "GIT", "CI_", "BUILD", "CIRCLE_", "BRANCH_", "SYSTEM_PULL"];
        for (name, _) in std::env::vars_os()
            .filter(|(name, _)| prefixes.iter().any(|it| name.to_string_lossy().starts_with(it)))
        {
            command.env_remove(name);
        }
        command.args(args).current_dir(self.folder.path()).envs(self.env.iter().cloned());
        command
    }

    pub fn run(&self, program: &str, args: &[&str]) -> Output {
        self.command(program, args).output().unwrap()
    }

    /// More flags may follow the timing mode.
    pub fn record(&self, timing: &str, command: &[&str]) -> Output {
        let own = ["record", "-o", CAPTURE, "--timing"].into_iter().chain(timing.split(' ')).chain(["--"]);
        succeeded(self.run(ERGSCOPE, &own.chain(command.iter().copied()).collect::<Vec<_>>()))
    }

    /// Records `ergscope-workloads ARGS`.
    pub fn workload(&self, timing: &str, args: &str) -> Output {
        self.record(timing, &std::iter::once("ergscope-workloads").chain(args.split(' ')).collect::<Vec<_>>())
    }

    /// The command that records `ergscope-workloads ARGS` with `flags`.
    pub fn recorder(&self, flags: &str, args: &str) -> Command {
        let line = format!("record -o {CAPTURE} {flags} -- ergscope-workloads {args}");
        self.command(ERGSCOPE, &line.split_whitespace().collect::<Vec<_>>())
    }

    /// Runs that, and requires success and a silent validation layer.
    pub fn cleanly(&self, flags: &str, args: &str) -> Output {
        let output = succeeded(self.recorder(flags, args).output().unwrap());
        assert_eq!(validation_messages(&output), [""; 0], "{flags} -- {args}");
        output
    }

    pub fn notice(&self, code: &str) -> Option<Value> {
        self.summary()["notices"].as_array().unwrap().iter().find(|notice| notice["code"] == code).cloned()
    }

    pub fn report(&self, args: &str) -> String {
        let args: Vec<_> = ["report", CAPTURE].into_iter().chain(args.split_whitespace()).collect();
        text(&succeeded(self.run(ERGSCOPE, &args)).stdout)
    }

    pub fn summary(&self) -> Value {
        serde_json::from_str(&self.report("--format json")).unwrap()
    }

    /// `args` starts with the table's name.
    pub fn rows(&self, args: &str) -> Vec<Value> {
        serde_json::from_str(&self.report(&format!("--format json --table {args}"))).unwrap()
    }

    pub fn notices(&self) -> Vec<(String, u64)> {
        let notice = |notice: &Value| (notice["code"].as_str().unwrap().to_owned(), number(&notice["count"]));
        self.summary()["notices"].as_array().unwrap().iter().map(notice).collect()
    }
}
