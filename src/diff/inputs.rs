//! Reads one side of a comparison from captures, baselines and folders of them.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ergscope_api::compare::Profile;

use super::baseline_file;
use crate::sources::SourceArgs;
use crate::terminal::say;

/// Reads the profiles of one side. Without `frames`, each capture counts from the end of its warm-up.
pub fn read<'a>(
    paths: impl IntoIterator<Item = &'a PathBuf>,
    frames: &Option<Range<u32>>,
    sources: &SourceArgs,
) -> Result<Vec<Profile>> {
    let mut profiles: Vec<Profile> = Vec::new();
    for path in paths {
        for file in files(path)? {
            for profile in profiles_in(file, frames, sources)? {
                // A copy would pass for a second run without any noise.
                let is_copy = |earlier: &&Profile| {
                    **earlier == Profile { name: earlier.name.clone(), ..profile.clone() }
                };
                match profiles.iter().filter(|earlier| earlier.gpu_time == profile.gpu_time).find(is_copy) {
                    Some(earlier) => say(&format!(
                        "{} is the same run as {}, and counts once.",
                        profile.name, earlier.name
                    )),
                    None => profiles.push(profile),
                }
            }
        }
    }
    Ok(profiles)
}

/// The file itself, or a folder's captures and baselines in the order of their names. In a folder without any, each
/// file is another tool's, or all are parts of one export.
fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let listed = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = listed.with_context(|| format!("{}: cannot list it", path.display()))?;
    files.retain(|file| {
        file.is_file() && file.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b"."))
    });
    files.sort();
    let is_capture_or_baseline =
        |file: &PathBuf| file.extension().is_some_and(|extension| extension == "ergs" || extension == "json");
    if files.iter().any(is_capture_or_baseline) {
        files.retain(is_capture_or_baseline);
    }
    ensure!(!files.is_empty(), "{}: this folder holds no .ergs or .json file", path.display());
    Ok(if ergscope_formats::belong_together(&files) { vec![path.to_owned()] } else { files })
}

fn profiles_in(file: PathBuf, frames: &Option<Range<u32>>, sources: &SourceArgs) -> Result<Vec<Profile>> {
    let name = file.display().to_string();
    if !(file.is_file() && baseline_file::is_baseline(&file)) {
        return Ok(vec![
            ergscope_compare::profile_of(&sources.open(&[file])?.0, frames.clone()).context(name)?,
        ]);
    }
    let profiles = baseline_file::read(&file).context(name.clone())?;
    ensure!(
        frames.is_none() || profiles.iter().all(|profile| profile.chosen_frames == *frames),
        "{name}: this baseline holds other frames; make it with the same --frames"
    );
    Ok(profiles)
}
