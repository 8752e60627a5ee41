//! `ergscope import` and `ergscope export`.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ergscope_capture::destination::{is_stream, spare_inputs};
use ergscope_capture::{CAPTURE_FILE, Destination, private};
use ergscope_formats::{export, is_capture};
use ergscope_model::units::{count, counted};
use ergscope_query::Analysis;

use crate::sources::SourceArgs;
use crate::terminal::{say, word};

/// Turn another tool's files into a capture
///
/// It reads Chrome trace JSON (PyTorch, JAX, rocprof, wgpu-profiler), Perfetto, Nsight Compute, Systems and Graphics,
/// RenderDoc, Unreal, PresentMon and MangoHud, also packed with gzip, zstd or zip. view, report, diff and upload
/// take these files directly too.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ergscope import trace.json.gz -o train.ergs\n  \
    ergscope import rank-0.json.gz rank-1.json.gz -o job.ergs\n  \
    ergscope import counters.csv events.txt -o frame.ergs")]
pub struct ImportArgs {
    /// The files or folders of one run; - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Where to write the capture; - is standard output
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    sources: SourceArgs,
}

pub fn import(ImportArgs { files, output, sources }: ImportArgs) -> Result<()> {
    spare_inputs(&output, &files)?;
    for file in &files {
        ensure!(!is_capture(file), "{}: it is a capture already", file.display());
    }
    if is_stream(&output) {
        return import_to_stream(&files, &output, &sources);
    }
    sources.import(&files, &output)?;
    describe_import(&output)?;
    say(&format!("Open it with: ergscope view {}", word(&output)));
    Ok(())
}

/// Packing a capture seeks, so it is packed in a temporary folder and then copied.
fn import_to_stream(files: &[PathBuf], stream: &Path, sources: &SourceArgs) -> Result<()> {
    let destination = Destination::new(stream, CAPTURE_FILE, files)?;
    let folder = private::temp_folder().context("cannot make a temporary folder")?;
    let capture = folder.path().join("imported.ergs");
    sources.import(files, &capture)?;
    destination.write(|out| {
        std::io::copy(&mut File::open(&capture)?, out).map(drop).context("cannot write the capture")
    })?;
    describe_import(&capture)
}

fn describe_import(capture: &Path) -> Result<()> {
    let overview = Analysis::open(capture)?.overview();
    say(&format!(
        "Imported {}, {}, {} and {} from {}.",
        counted(overview.frames, "frame"),
        counted(overview.ergs, "erg"),
        counted(overview.shaders, "shader"),
        counted(overview.counters.len() as u64, "counter"),
        overview.about.imported_from.unwrap_or_default()
    ));
    for notice in &overview.notices {
        say(&format!("  Notice (×{}): {}", count(notice.count), notice.text()));
    }
    Ok(())
}

/// Write a capture for other tools
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ergscope export game.ergs --to chrome -o game.json\n  \
    ergscope export game.ergs --to parquet -o tables")]
pub struct ExportArgs {
    file: PathBuf,
    #[arg(long, value_name = "FORMAT")]
    to: Target,
    /// A file for chrome, or - for standard output; a new or empty folder for parquet
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    #[command(flatten)]
    sources: SourceArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Target {
    /// Chrome trace JSON, which the Perfetto UI opens
    Chrome,
    /// The capture's tables, for DuckDB and pandas
    Parquet,
}

pub fn export(ExportArgs { file, to, output, sources }: ExportArgs) -> Result<()> {
    let files = [file];
    // Opening the capture checks that its tables agree.
    match to {
        Target::Parquet => {
            export::check_parquet_folder(&output)?;
            let (analysis, _located) = sources.open(&files)?;
            Ok(export::parquet(analysis.capture(), &output)?)
        }
        Target::Chrome => {
            let destination = Destination::new(&output, export::CHROME_FILE, &files)?;
            let (analysis, _located) = sources.open(&files)?;
            Ok(destination.write(|out| export::chrome(analysis.capture(), out))?)
        }
    }
}
