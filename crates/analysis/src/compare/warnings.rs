//! What a reader must know before trusting a comparison.

use std::collections::BTreeSet;

use ergscope_model::compare::{Change, Comparison, Profile, Verdict};
use ergscope_model::units::{change_percent, counted};
use ergscope_model::{DeviceInfo, Timing};

use super::frames::ENOUGH_FRAMES;

type Fact = fn(&Profile) -> String;

fn of_devices(profile: &Profile, fact: fn(&DeviceInfo) -> String) -> String {
    profile.about.devices.iter().map(fact).collect::<Vec<_>>().join(" + ")
}

const SETUP: [(&str, Fact); 5] = [
    ("devices", |profile| of_devices(profile, |device| device.name.clone())),
    ("drivers", |profile| of_devices(profile, |device| device.driver.clone())),
    ("timing modes", |profile| of_devices(profile, |device| device.timing.to_string())),
    ("sources of frames", |profile| profile.about.frames_from.to_string()),
    ("ways of running kernels", |profile| {
        let is_cuda = profile.about.devices.iter().any(|device| device.api.starts_with("CUDA"));
        let is_serial = is_cuda && profile.about.options.contains_key("stalls");
        if is_serial { "one at a time, for --stalls" } else { "as the program does" }.to_owned()
    }),
];

pub fn setup(base: &[Profile], new: &[Profile]) -> Vec<String> {
    let differing = SETUP.iter().filter_map(|&(what, fact)| {
        let all: BTreeSet<_> = base.iter().chain(new).map(fact).collect();
        let of = |side: &[Profile]| {
            let facts =
                side.iter().map(fact).map(|fact| if fact.is_empty() { "unknown".into() } else { fact });
            Vec::from_iter(facts.collect::<BTreeSet<_>>()).join(" and ")
        };
        (all.len() > 1).then(|| format!("The {what} differ. Base: {}. New: {}.", of(base), of(new)))
    });
    let is_whole = |profile: &&Profile| profile.frames == 1 && profile.frame_time.is_none();
    let whole = base.iter().chain(new).find(is_whole);
    let is_disturbed =
        |profile: &&Profile| profile.frames == 0 && profile.about.options.contains_key("snapshots");
    let disturbed = base.iter().chain(new).find(is_disturbed);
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
        .chain(
            disturbed
                .map(|it| format!("Snapshots slowed all frames of {}. Record it without them.", it.name)),
        )
        .chain(whole.map(|it| format!("{} has no frames, so all of its work counts as one frame.", it.name)))
        .collect()
}

/// The change that speaks for the whole frame.
pub fn whole(comparison: &Comparison) -> &Change {
    let Comparison { gpu_time, frame_time, .. } = comparison;
    if gpu_time.base.is_none() && gpu_time.new.is_none() { frame_time } else { gpu_time }
}

/// A change that is over the threshold, but may be chance, and is large enough to matter in the frame.
pub fn doubtful(comparison: &Comparison) -> Option<&Change> {
    const MATTERS: f64 = 0.001;
    let frame_ns = whole(comparison).base.map_or(0.0, |time| time.median_ns as f64);
    let moved_ns = |change: &Change| super::blame::moved_ns(change, Verdict::Regression);
    let all = [&comparison.gpu_time, &comparison.frame_time].into_iter().chain(&comparison.passes);
    let doubtful = all.filter(|change| {
        change.verdict == Verdict::Inconclusive
            && change.percent.is_some_and(|percent| percent > comparison.threshold_percent)
            && moved_ns(change) > MATTERS * frame_ns
    });
    doubtful.max_by(|a, b| moved_ns(a).total_cmp(&moved_ns(b)))
}

pub fn why_inconclusive(comparison: &Comparison) -> String {
    const ADVICE: &str = "Record more frames, or several captures for each side.";
    let whole = whole(comparison);
    let change = doubtful(comparison).filter(|_| whole.verdict != Verdict::Inconclusive).unwrap_or(whole);
    let name = &change.name;
    match (change.percent, change.low_percent.zip(change.high_percent)) {
        (None, _) => format!("{name} is not known on both sides."),
        (_, None) => format!(
            "The noise is unknown: it takes {} after the warm-up. {ADVICE}",
            counted(ENOUGH_FRAMES as u64, "frame")
        ),
        (Some(percent), Some((low, high))) => format!(
            "{name} changed by {}, but the noise allows {} to {}, which is too wide for a threshold of {}%. {ADVICE}",
            change_percent(percent),
            change_percent(low),
            change_percent(high),
            comparison.threshold_percent
        ),
    }
}
