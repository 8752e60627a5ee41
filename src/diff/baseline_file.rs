//! The baseline file: the profiles of some captures, as JSON that can stand in for them.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use ergscope_api::compare::{Estimate, Profile};
use ergscope_capture::destination::starts_with_marker;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The version rises only when an older reader would get wrong numbers. Readers ignore unknown fields.
const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
struct Baseline {
    ergscope_baseline: u64,
    profiles: Vec<Profile>,
}

pub fn is_baseline(path: &Path) -> bool {
    starts_with_marker(path, "\"ergscope_baseline\"")
}

pub fn to_json(profiles: &[Profile]) -> Result<String> {
    Ok(serde_json::to_string(&Baseline { ergscope_baseline: VERSION, profiles: profiles.to_vec() })?)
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
        let callers = profile.operators.iter().chain(&profile.modules).map(|caller| caller.gpu_time);
        let totals = [profile.frame_time, profile.gpu_time];
        let mut times = totals.into_iter().chain(passes).chain(shaders).chain(callers).flatten();
        ensure!(
            times.all(|Estimate { median_ns, low_ns, high_ns }| (low_ns..=high_ns).contains(&median_ns)),
            "the baseline is damaged: in {}, a median lies outside its interval",
            profile.name
        );
    }
    Ok(profiles)
}
