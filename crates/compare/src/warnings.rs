//! What a reader must know before trusting a comparison.

use std::collections::BTreeSet;

use ergscope_api::compare::Profile;
use ergscope_model::{DeviceInfo, Timing};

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
    let of = |side: &[Profile]| {
        let facts = side.iter().map(fact).map(|fact| if fact.is_empty() { "unknown".into() } else { fact });
        Vec::from_iter(facts.collect::<BTreeSet<_>>()).join(" and ")
    };
    (all.len() > 1).then(|| format!("The {what} differ. Base: {}. New: {}.", of(base), of(new)))
}

pub fn setup(base: &[Profile], new: &[Profile]) -> Vec<String> {
    let differing = SETUP.iter().filter_map(|&(what, fact)| difference(what, fact, base, new));
    let is_whole = |profile: &&Profile| profile.frames == 1 && profile.frame_time.is_none();
    let whole = base.iter().chain(new).find(is_whole);
    let cycles =
        |side: &[Profile]| BTreeSet::from_iter(side.iter().map(|it| it.submits_per_frame.unwrap_or(1)));
    let sides = [cycles(base), cycles(new)];
    let joined = sides.iter().flatten().any(|&it| it > 1).then(|| {
        let [base, new] = sides.each_ref().map(|it| Vec::from_iter(it.iter().map(u32::to_string)).join(" and "));
        format!("The program does not present, so each round of its submits counts as a frame. Submits in a round: {base} in the base, {new} in the new. To keep their passes apart, record both sides with --frame-end.")
    });
    let is_unreliable =
        |it: &&Profile| it.about.devices.iter().any(|it| it.software && it.timing == Timing::Erg);
    let unreliable = base.iter().chain(new).find(is_unreliable).map(|it| {
        format!("{} has erg timing on a software renderer, which misplaces or misses work. Record with --timing pass or isolated.", it.name)
    });
    differing
        .chain(unreliable)
        .chain(joined)
        .chain(whole.map(|it| format!("{} has no frames, so all of its work counts as one frame.", it.name)))
        .collect()
}
