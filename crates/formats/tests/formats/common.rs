//! Imports files, and opens the result as the product does.

#![allow(dead_code)]

use std::path::{Path, PathBuf};

use ergscope_api::Selection;
use ergscope_api::report::{ErgRow, Summary};
use ergscope_formats::{Options, Progress};
use ergscope_query::Analysis;
use tempfile::TempDir;

pub struct Imported {
    pub analysis: Analysis,
    _folder: TempDir,
}

impl Imported {
    pub fn summary(&self) -> Summary {
        self.analysis.summary(&Selection::default()).unwrap()
    }

    pub fn ergs(&self) -> Vec<ErgRow> {
        let mut rows = Vec::new();
        let add = |row| {
            rows.push(row);
            Ok(())
        };
        self.analysis.ergs(&Selection::default(), add).unwrap();
        rows
    }

    /// `path ergs gpu_time_ns` for each.
    pub fn passes(&self) -> Vec<String> {
        let rows = self.analysis.passes(&Selection::default()).unwrap();
        rows.iter()
            .map(|it| {
                format!("{} {} {}", it.path, it.ergs, it.gpu_time_ns.map_or("?".into(), |ns| ns.to_string()))
            })
            .collect()
    }

    /// Over the whole capture.
    pub fn counter(&self, name: &str) -> Option<f64> {
        self.analysis.counters(&Selection::default()).unwrap().rows.iter().find(|it| it.name == name)?.value
    }

    /// The count of the notice whose code or message holds `part`.
    pub fn notice(&self, part: &str) -> Option<u64> {
        self.summary()
            .notices
            .iter()
            .find(|it| it.code == part || it.message.contains(part))
            .map(|it| it.count)
    }
}

/// The error is its message.
pub fn import_paths(paths: &[PathBuf], options: &Options) -> Result<Imported, String> {
    let folder = TempDir::new().unwrap();
    let capture = folder.path().join("imported.ergs");
    ergscope_formats::import(paths, &capture, options, &Progress::default())
        .map_err(|error| error.to_string())?;
    Ok(Imported { analysis: Analysis::open(&capture).unwrap(), _folder: folder })
}

/// The files are named `0`, `1` and so on, so that only their content tells their format.
pub fn import_all(contents: &[&[u8]], options: &Options) -> Result<Imported, String> {
    if let Some(seeds) = std::env::var_os("FUZZ_SEEDS").filter(|_| contents.concat().len() < 32 << 10) {
        let seed = contents.join(&b"\n<next file>\n"[..]);
        std::fs::write(Path::new(&seeds).join(blake3::hash(&seed).to_hex().as_str()), seed).unwrap();
    }
    let folder = TempDir::new().unwrap();
    let write = |(number, content): (usize, &&[u8])| {
        let path = folder.path().join(number.to_string());
        std::fs::write(&path, content).unwrap();
        path
    };
    import_paths(&contents.iter().enumerate().map(write).collect::<Vec<_>>(), options)
}

pub fn import(content: impl AsRef<[u8]>) -> Imported {
    import_all(&[content.as_ref()], &Options::default()).unwrap()
}

pub fn refusal(content: impl AsRef<[u8]>) -> String {
    import_all(&[content.as_ref()], &Options::default()).err().expect("it was imported")
}

/// Outside files, and `expected.json` beside them.
pub struct Samples(PathBuf, serde_json::Value);

impl Samples {
    /// Without them a test skips on a user's machine, and fails in CI.
    pub fn find() -> Option<Self> {
        let Some(folder) = std::env::var_os("ERGSCOPE_SAMPLES") else {
            assert!(std::env::var_os("CI").is_none(), "CI lacks ERGSCOPE_SAMPLES");
            let line = format!(
                "SKIPPED {}: no ERGSCOPE_SAMPLES\n",
                std::thread::current().name().unwrap_or_default()
            );
            std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes()).unwrap();
            return None;
        };
        let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").join(folder);
        let expected = serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
        Some(Self(folder, expected))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.join(name)
    }

    pub fn import(&self, names: &[&str]) -> Imported {
        import_paths(&names.iter().map(|name| self.path(name)).collect::<Vec<_>>(), &Options::default())
            .unwrap()
    }

    pub fn expected(&self, name: &str, key: &str) -> &serde_json::Value {
        self.1[name][key].get("value").unwrap_or_else(|| panic!("{name} has no {key}"))
    }
}
