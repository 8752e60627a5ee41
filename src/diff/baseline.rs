//! The baseline file: the profiles of some captures, as JSON that can stand in for them.

use std::fs::{self, File};
use std::io::{BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ergscope_model::compare::{Estimate, Profile};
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
    #[command(flatten)]
    sources: crate::sources::SourceArgs,
}

#[derive(Serialize, Deserialize)]
struct Baseline {
    ergscope_baseline: u64,
    profiles: Vec<Profile>,
}

pub fn run(Args { files, output, sources }: Args) -> Result<()> {
    ensure!(
        output.extension().is_some_and(|extension| extension == "json"),
        "{}: a baseline's name must end in .json",
        output.display()
    );
    let baseline = Baseline { ergscope_baseline: VERSION, profiles: inputs::read(&files, &sources)? };
    write(&baseline, &output).with_context(|| format!("{}: cannot write it", output.display()))?;
    say(&format!("Saved the times of {}.", counted(baseline.profiles.len() as u64, "capture")));
    say(&format!("Compare with: ergscope diff {} NEW", word(&output)));
    Ok(())
}

/// The old file stays until the new one is whole.
fn write(baseline: &Baseline, path: &Path) -> Result<()> {
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    fs::metadata(folder)?;
    // Unlike a temporary file, one that is made in this way has the usual permissions.
    let mut file = tempfile::Builder::new().make_in(folder, |path| File::create_new(path))?;
    file.write_all((serde_json::to_string(baseline)? + "\n").as_bytes())?;
    file.persist(path).map_err(|failure| failure.error)?;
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
