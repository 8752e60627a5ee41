//! Imports files, and opens the result as the product does.

use std::path::{Path, PathBuf};

use ergscope_api::Selection;
use ergscope_api::report::{ErgRow, Summary};
use ergscope_capture::{gpu_time, schema};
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

    /// Lists `path ergs gpu_time_ns` for each pass.
    pub fn passes(&self) -> Vec<String> {
        let rows = self.analysis.passes(&Selection::default()).unwrap();
        rows.iter()
            .map(|pass| {
                format!(
                    "{} {} {}",
                    pass.path,
                    pass.ergs,
                    pass.gpu_time_ns.map_or("?".into(), |ns| ns.to_string())
                )
            })
            .collect()
    }

    /// A counter's value over the whole capture.
    pub fn counter(&self, name: &str) -> Option<f64> {
        self.analysis.counters(&Selection::default()).unwrap().rows.iter().find(|row| row.name == name)?.value
    }

    /// The count of the notice whose code or message holds `part`.
    pub fn notice(&self, part: &str) -> Option<u64> {
        self.summary()
            .notices
            .iter()
            .find(|notice| notice.code == part || notice.message.contains(part))
            .map(|notice| notice.count)
    }
}

/// Imports files. An error is returned as its message.
pub fn import_paths(paths: &[PathBuf], options: &Options) -> Result<Imported, String> {
    let folder = TempDir::new().unwrap();
    let capture = folder.path().join("imported.ergs");
    ergscope_formats::import(paths, &capture, options, &Progress::default())
        .map_err(|error| error.to_string())?;
    let analysis = Analysis::open(&capture).unwrap();
    assert_rows_give_the_indexed_gpu_time(&analysis);
    Ok(Imported { analysis, _folder: folder })
}

/// Live mode sums up rows that no index has seen, so the two ways to a frame's GPU time must agree on every kind of capture.
fn assert_rows_give_the_indexed_gpu_time(analysis: &Analysis) {
    let capture = analysis.capture();
    let ergs = capture.read_all::<schema::Erg>().unwrap();
    let passes = capture.read_all::<schema::Pass>().unwrap();
    let from_rows = |frame: schema::Frame| {
        let ergs = &ergs[frame.first_erg as usize..][..frame.erg_count as usize];
        let passes = &passes[frame.first_pass as usize..][..frame.pass_count as usize];
        gpu_time::total_ns(ergs, passes)
    };
    let from_rows: Vec<_> = capture.read_all().unwrap().into_iter().map(from_rows).collect();
    let indexed = analysis.frames(&Selection::default()).unwrap();
    assert_eq!(from_rows, Vec::from_iter(indexed.iter().map(|frame| frame.gpu_time_ns)));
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
pub struct Samples {
    folder: PathBuf,
    expected: serde_json::Value,
}

impl Samples {
    /// The error names what is missing, for `need!`.
    pub fn find() -> Result<Self, String> {
        let folder = ergscope_harness::samples()?;
        let expected = serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
        Ok(Self { folder, expected })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.join(name)
    }

    pub fn import(&self, names: &[&str]) -> Imported {
        import_paths(&names.iter().map(|name| self.path(name)).collect::<Vec<_>>(), &Options::default())
            .unwrap()
    }

    pub fn expected(&self, name: &str, key: &str) -> &serde_json::Value {
        self.expected[name][key].get("value").unwrap_or_else(|| panic!("{name} has no {key}"))
    }
}
