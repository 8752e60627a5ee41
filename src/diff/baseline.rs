//! `ergscope baseline`, which saves the profiles of some captures for later comparisons.

use std::ops::Range;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use ergscope_capture::destination::is_stream;
use ergscope_capture::{Destination, FileKind};
use ergscope_compare::flaw;
use ergscope_model::units::counted;

use super::baseline_file::{is_baseline, to_json};
use super::inputs;
use crate::terminal::{say, word};

/// Save what `diff` needs of some captures, as a small file that can stand in for BASE
#[derive(clap::Args)]
#[command(after_help = "Example:\n  ergscope baseline run-*.ergs -o baseline.json")]
pub struct Args {
    /// Runs of the same program: captures, baselines or folders of them
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[arg(short, long, value_name = "FILE.json")]
    output: PathBuf,
    /// Keep only frames A up to but without B; `diff` then takes the same of the other side [default: all after the warm-up]
    #[arg(long, value_name = "A..B", value_parser = ergscope_api::parse_range)]
    frames: Option<Range<u32>>,
    #[command(flatten)]
    sources: crate::sources::SourceArgs,
}

pub fn run(Args { files, output, frames, sources }: Args) -> Result<()> {
    let destination =
        Destination::new(&output, FileKind { name: "a baseline", recognises: is_baseline }, &files)?;
    ensure!(
        is_stream(&output) || output.extension().is_some_and(|extension| extension == "json"),
        "{}: a baseline's name must end in .json",
        output.display()
    );

    let profiles = inputs::read(&files, &frames, &sources)?;
    let json = to_json(&profiles)?;
    destination.write(|out| {
        writeln!(out, "{json}").with_context(|| format!("{}: cannot write it", output.display()))
    })?;

    say(&format!("Saved the times of {}.", counted(profiles.len() as u64, "capture")));
    for flaw in profiles.iter().filter_map(flaw) {
        say(&format!("A gate will refuse this baseline. {flaw}"));
    }
    if !is_stream(&output) {
        say(&format!("Compare with: ergscope diff {} NEW", word(&output)));
    }
    Ok(())
}
