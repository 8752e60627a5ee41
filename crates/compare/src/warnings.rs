//! What a reader must know before trusting a comparison.

use std::collections::BTreeSet;

use ergscope_api::compare::Profile;
use ergscope_model::{DeviceInfo, Timing};

/// Describes one fact about a run, such as its driver.
pub type Fact = fn(&Profile) -> String;

fn of_devices(profile: &Profile, fact: fn(&DeviceInfo) -> String) -> String {
    profile.about.devices.iter().map(fact).collect::<Vec<_>>().join(" + ")
}

const SETUP: [(&str, Fact); 3] = [
    ("devices", |profile| of_devices(profile, |device| device.name.clone())),
    ("drivers", |profile| of_devices(profile, |device| device.driver.clone())),
    ("sources of frames", |profile| profile.about.frames_from.to_string()),
];

/// A sentence, if the runs do not all agree in this fact.
pub fn difference(what: &str, fact: Fact, base: &[Profile], new: &[Profile]) -> Option<String> {
    let all: BTreeSet<_> = base.iter().chain(new).map(fact).collect();
    let describe = |side: &[Profile]| {
        let facts = side.iter().map(fact).map(|fact| if fact.is_empty() { "unknown".into() } else { fact });
        Vec::from_iter(facts.collect::<BTreeSet<_>>()).join(" and ")
    };
    (all.len() > 1).then(|| format!("The {what} differ. Base: {}. New: {}.", describe(base), describe(new)))
}

/// The numbers of submits in a round that the runs of one side have.
fn round_lengths(side: &[Profile]) -> BTreeSet<u32> {
    side.iter().map(|profile| profile.submits_per_frame.unwrap_or(1)).collect()
}

fn about_joined_submits(base: &[Profile], new: &[Profile]) -> Option<String> {
    let base = round_lengths(base);
    let new = round_lengths(new);
    let list = |lengths: &BTreeSet<u32>| Vec::from_iter(lengths.iter().map(u32::to_string)).join(" and ");
    base.iter().chain(&new).any(|&length| length > 1).then(|| {
        format!(
            "The program does not present, so each round of its submits counts as a frame. Submits in a round: \
            {} in the base, {} in the new. To keep their passes apart, record both sides with --frame-end.",
            list(&base),
            list(&new)
        )
    })
}

fn has_erg_timing_in_software(profile: &Profile) -> bool {
    profile.about.devices.iter().any(|device| device.software && device.timing == Timing::Erg)
}

/// Warnings about how the runs were recorded.
pub fn about_setup(base: &[Profile], new: &[Profile]) -> Vec<String> {
    let runs = || base.iter().chain(new);
    let mut warnings: Vec<_> =
        SETUP.iter().filter_map(|&(what, fact)| difference(what, fact, base, new)).collect();
    if let Some(run) = runs().find(|run| has_erg_timing_in_software(run)) {
        warnings.push(format!(
            "{} has erg timing on a software renderer, which misplaces or misses work. \
            Record with --timing pass or isolated.",
            run.name
        ));
    }
    warnings.extend(about_joined_submits(base, new));
    if let Some(run) = runs().find(|run| run.frames == 1 && run.frame_time.is_none()) {
        warnings.push(format!("{} has no frames, so all of its work counts as one frame.", run.name));
    }
    warnings
}
