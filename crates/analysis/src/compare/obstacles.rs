//! Why two sides cannot be compared at all. A gate must not pass them.

use std::collections::HashSet;

use ergscope_model::Timing;
use ergscope_model::compare::{NO_PASS, Profile};

use super::pairing;
use super::warnings::{Fact, difference};

/// The share of their shaders and labels that two runs of one program have in common. It takes more where the programs
/// have different names.
const MIN_COMMON_UNDER_ONE_NAME: f64 = 0.1;
const MIN_COMMON_UNDER_TWO_NAMES: f64 = 0.5;
/// A new compiler changes every shader, but leaves the number of ergs and shaders within this factor.
const MAX_FACTOR_OF_COUNTS: f64 = 1.25;

/// What changes the profiler's own cost, which is in the times.
const METHODS: [(&str, Fact); 2] = [
    ("timing modes", |profile| {
        let has_statistics = !profile.about.options.contains_key("statistics");
        let modes = profile.about.devices.iter().map(|device| match device.timing {
            timing if timing == Timing::Pass || has_statistics || device.api.starts_with("CUDA") => {
                timing.to_string()
            }
            timing => format!("{timing} without statistics"),
        });
        modes.collect::<Vec<_>>().join(" + ")
    }),
    ("ways of running kernels", |profile| {
        let is_cuda = profile.about.devices.iter().any(|device| device.api.starts_with("CUDA"));
        let is_serial = is_cuda && profile.about.options.contains_key("stalls");
        if is_serial { "one at a time, for --stalls" } else { "as the program does" }.to_owned()
    }),
];

/// Why this run cannot stand for its build.
pub fn flaw(profile: &Profile) -> Option<String> {
    let name = &profile.name;
    let is_recorded = profile.about.imported_from.is_none();
    if let Some(flaw) = profile.flaws.first() {
        Some(format!("{name} is not a whole run. {flaw}"))
    } else if profile.frames == 0 && profile.about.options.contains_key("snapshots") {
        Some(format!("Snapshots slowed all frames of {name}. Record it without them."))
    } else if profile.frames == 0 && is_recorded {
        Some(format!(
            "{name} has no frames. For a CUDA program, mark them with an NVTX range called \"step\"."
        ))
    } else if profile.gpu_time.is_none() && (is_recorded || profile.frame_time.is_none()) {
        Some(format!("{name} has no timed GPU work in the frames that are compared."))
    } else {
        None
    }
}

/// The labels and shaders of `profile`, each with whether `other` has it too.
fn marks<'a>(profile: &'a Profile, other: &'a Profile) -> impl Iterator<Item = bool> + 'a {
    let labels = |profile: &'a Profile| {
        let paths = profile.passes.iter().map(|pass| pass.path.rsplit('/').next().unwrap_or_default());
        paths.filter(|name| !pairing::is_generated(name) && ![NO_PASS, "Default framebuffer"].contains(name))
    };
    let other_labels: HashSet<_> = labels(other).collect();
    let shaders = profile.shaders.iter().map(|shader| {
        other
            .shaders
            .iter()
            .any(|known| known.name == shader.name || (known.hash.is_some() && known.hash == shader.hash))
    });
    labels(profile).map(move |label| other_labels.contains(label)).chain(shaders)
}

fn is_same_program(base: &Profile, new: &Profile) -> bool {
    let [base_name, new_name] = [base, new].map(|profile| &profile.about.program);
    let names_agree = base_name == new_name || base_name.is_empty() || new_name.is_empty();
    let [base_marks, new_marks] = [marks(base, new), marks(new, base)].map(Vec::from_iter);
    if base_marks.is_empty() || new_marks.is_empty() {
        return names_agree;
    }
    let all = [base_marks, new_marks].concat();
    let common = all.iter().filter(|&&is_common| is_common).count() as f64 / all.len() as f64;
    let is_near = |a: f64, b: f64| a.max(b) <= MAX_FACTOR_OF_COUNTS * a.min(b);
    let has_same_shape = is_near(base.shaders.len() as f64, new.shaders.len() as f64)
        && base.ergs_per_frame.zip(new.ergs_per_frame).is_none_or(|(base, new)| is_near(base, new));
    match names_agree {
        true => common >= MIN_COMMON_UNDER_ONE_NAME || has_same_shape,
        false => common >= MIN_COMMON_UNDER_TWO_NAMES,
    }
}

pub fn find(base: &[Profile], new: &[Profile]) -> Option<String> {
    let Some((first_base, first_new)) = base.first().zip(new.first()) else {
        return Some("A side has no capture.".to_owned());
    };
    if let Some(flaw) = new.iter().chain(base).find_map(flaw) {
        return Some(flaw);
    }
    if let Some(stranger) = base.iter().chain(new).find(|profile| !is_same_program(first_base, profile)) {
        return Some(format!(
            "{} and {} are runs of different programs: they have few shaders or passes in common.",
            first_base.name, stranger.name
        ));
    }
    if first_base.gpu_time.is_some() != first_new.gpu_time.is_some() {
        let lacking = if first_base.gpu_time.is_none() { first_base } else { first_new };
        return Some(format!("{} has no GPU times, and the other side has.", lacking.name));
    }
    let are_recorded = base.iter().chain(new).all(|profile| profile.about.imported_from.is_none());
    let method =
        METHODS.iter().filter(|_| are_recorded).find_map(|&(what, fact)| difference(what, fact, base, new));
    method.map(|difference| format!("{difference} The profiler's own cost would pass for the program's."))
}
