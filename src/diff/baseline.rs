//! The baseline file: the profiles of some captures, as JSON that can stand in for them.

use std::fs::File;
use std::io::BufReader;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ergscope_api::compare::{Estimate, Profile};
use ergscope_capture::destination::{is_stream, starts_with_marker};
use ergscope_capture::{Destination, FileKind};
use ergscope_compare::flaw;
use ergscope_model::units::counted;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::inputs;
use crate::terminal::{say, word};

/// Rises only when an older reader would get wrong numbers. Unknown fields are ignored.
const VERSION: u64 = 1;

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

#[derive(Serialize, Deserialize)]
struct Baseline {
    ergscope_baseline: u64,
    profiles: Vec<Profile>,
}

pub fn is_baseline(path: &Path) -> bool {
    starts_with_marker(path, "\"ergscope_baseline\"")
}

pub fn run(Args { files, output, frames, sources }: Args) -> Result<()> {
    let destination =
        Destination::new(&output, FileKind { name: "a baseline", recognises: is_baseline }, &files)?;
    ensure!(
        is_stream(&output) || output.extension().is_some_and(|extension| extension == "json"),
        "{}: a baseline's name must end in .json",
        output.display()
    );
    let baseline =
        Baseline { ergscope_baseline: VERSION, profiles: inputs::read(&files, &frames, &sources)? };
    let json = serde_json::to_string(&baseline)?;
    destination.write(|out| {
        writeln!(out, "{json}").with_context(|| format!("{}: cannot write it", output.display()))
    })?;
    say(&format!("Saved the times of {}.", counted(baseline.profiles.len() as u64, "capture")));
    for flaw in baseline.profiles.iter().filter_map(flaw) {
        say(&format!("A gate will refuse this baseline. {flaw}"));
    }
    if !is_stream(&output) {
        say(&format!("Compare with: ergscope diff {} NEW", word(&output)));
    }
    Ok(())
}

pub fn read(path: &Path) -> Result<Vec<Profile>> {
    let json: Value =
        serde_json::from_reader(BufReader::new(File::open(path)?)).context("it is not valid JSON")?;
    let version = json["ergscope_baseline"].as_u64().filter(|&version| version > 0);
    let version = version.context("this JSON is not a baseline; make one with `ergscope baseline`")?;
    ensure!(
        version <= VERSION,
        "this baseline has version {version}, and this Ergscope reads up to version {VERSION}; update Ergscope"
    );
    let Baseline { profiles, .. } = serde_json::from_value(json).context("the baseline is damaged")?;
    ensure!(!profiles.is_empty(), "the baseline holds no capture");
    for profile in &profiles {
        let passes = profile.passes.iter().map(|pass| pass.gpu_time);
        let shaders = profile.shaders.iter().map(|shader| shader.erg_time);
        let mut times =
            [profile.frame_time, profile.gpu_time].into_iter().chain(passes).chain(shaders).flatten();
        ensure!(
            times.all(|Estimate { median_ns, low_ns, high_ns }| (low_ns..=high_ns).contains(&median_ns)),
            "the baseline is damaged: in {}, a median lies outside its interval",
            profile.name
        );
    }
    Ok(profiles)
}
