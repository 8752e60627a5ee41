//! Refuses the combinations of flags that make no sense, and says why. All others work together.

use anyhow::{Result, bail, ensure};
use ergscope_model::Api;
use ergscope_recorder::Options;

/// A flag's name, and whether it was given.
type Flag = (&'static str, bool);

/// Fails if `flag` was given with any of `others`.
fn refuse((name, is_given): Flag, others: &[Flag], why: &str) -> Result<()> {
    match others.iter().find(|(_, is_also_given)| is_given && *is_also_given) {
        Some((other, _)) => bail!("{name} cannot be used with {other}, because {why}"),
        None => Ok(()),
    }
}

pub fn check(options: &Options, is_strict: bool) -> Result<()> {
    let trigger = &options.trigger;
    let frames = ("--frames", trigger.frames.is_some());
    let delay = ("--delay", trigger.delay.is_some());
    let duration = ("--duration", trigger.duration.is_some());
    let on_key = ("--on-key", trigger.on_key);
    let on_hitch = ("--on-hitch", trigger.on_hitch.is_some());
    let on_crash = ("--on-crash", trigger.on_crash);
    let crash_report = ("--crash-report", options.hang_after.is_some());
    let live = ("--live", options.live);
    let experiment = ("--experiment", options.experiment.is_some());
    let snapshots = ("--snapshots", options.snapshots.is_some());
    let structures = ("--structures", options.structures);
    let replayable = ("--replayable", options.replayable.is_some());

    ensure!(
        options.hang_after.is_none() || matches!(options.api, Api::Auto | Api::Vulkan),
        "crash reports are for Vulkan"
    );
    refuse(experiment, &[("--api cuda", options.api == Api::Cuda)], "experiments are for Vulkan and OpenGL")?;
    refuse(
        experiment,
        &[frames, duration, on_hitch],
        "an experiment chooses its own frames. --delay and --on-key say when it starts, and --rounds how long it runs",
    )?;
    refuse(
        experiment,
        &[crash_report],
        "each writes a capture of its own. Use --live --crash-report, and run the experiment from the viewer",
    )?;
    if !options.live {
        refuse(
            snapshots,
            &[experiment],
            "a frame with snapshots has no times to compare. With --live, the viewer can ask for each",
        )?;
        refuse(
            snapshots,
            &[on_hitch, on_crash],
            "snapshots are taken while a frame runs, and that trigger chooses a frame only afterwards",
        )?;
    }
    refuse(
        on_crash,
        &[frames, delay, duration, on_key],
        "it keeps only the frames before a crash. Use --crash-report to keep those frames and a crash too",
    )?;
    refuse(
        structures,
        &[live, experiment],
        "their captures hold a few frames, without the builds that came before",
    )?;
    refuse(
        replayable,
        &[live, experiment],
        "a trace holds the whole run, and their captures hold a few frames",
    )?;
    refuse(
        ("--strict", is_strict && !trigger.is_set() && options.experiment.is_none()),
        &[live],
        "without a trigger or an experiment there is no capture to check",
    )
}
