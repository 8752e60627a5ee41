//! Reads one side of a comparison from captures, baselines and folders of them.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use ergscope_analysis::Analysis;
use ergscope_model::compare::Profile;

use super::baseline;
use crate::terminal::say;

pub fn read<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<Vec<Profile>> {
    let mut profiles: Vec<Profile> = Vec::new();
    for path in paths {
        for file in files(path)? {
            for profile in profiles_in(&file)? {
                // A copy would pass for a second run without any noise.
                let is_copy =
                    |known: &&Profile| **known == Profile { name: known.name.clone(), ..profile.clone() };
                match profiles.iter().filter(|known| known.gpu_time == profile.gpu_time).find(is_copy) {
                    Some(known) => {
                        say(&format!("{} is the same run as {}, and counts once.", profile.name, known.name))
                    }
                    None => profiles.push(profile),
                }
            }
        }
    }
    Ok(profiles)
}

/// The file itself, or a folder's captures and baselines by name.
fn files(path: &Path) -> Result<Vec<PathBuf>> {
    if !path.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let listed = fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut files: Vec<PathBuf> = listed.with_context(|| format!("{}: cannot list it", path.display()))?;
    files.retain(|file| file.extension().is_some_and(|it| it == "ergs" || it == "json"));
    files.sort();
    ensure!(!files.is_empty(), "{}: this folder holds no .ergs or .json file", path.display());
    Ok(files)
}

fn profiles_in(file: &Path) -> Result<Vec<Profile>> {
    let mut start = Vec::new();
    // If it cannot be read, opening it as a capture says why.
    let _ = File::open(file).and_then(|file| file.take(64).read_to_end(&mut start));
    if start.trim_ascii_start().starts_with(b"{") {
        baseline::read(file).with_context(|| file.display().to_string())
    } else {
        Ok(vec![Analysis::open(file)?.profile()?])
    }
}
