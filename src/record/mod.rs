//! `ergscope record`: runs a program under the recorder, and says what came of it.

mod combinations;
mod flags;
mod live;
mod progress;
pub mod replay;
mod strict;
mod summary;
mod trigger;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use ergscope_capture::destination::is_stream;
use ergscope_capture::{CAPTURE_FILE, Destination};
use ergscope_live::{Session, SessionOutcome};
use ergscope_model::{Api, NoticeKind};
use ergscope_platform::host::shell_exit_code;
use ergscope_recorder::{Options, Outcome, Reached, TracedApi};
use flags::Flags;
use progress::Spinner;

use crate::embedded::PROBES;
use crate::terminal::{say, word};

/// Run a Vulkan, OpenGL or CUDA program and record its GPU work
///
/// The exit code is the program's own. Ctrl-C ends the program and keeps the capture.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ergscope record -- vkcube --c 300\n  \
    ergscope record -o ci.ergs --timing pass --tag level=harbour -- ./game --benchmark\n  \
    ergscope record --frames 500..600 --then-stop --strict -- ./game\n  \
    ergscope record --on-hitch 33ms --delay 30s -- ./game\n  \
    ergscope record -o after.ergs --replace-shader 3fa81c07=water.frag -- ./game\n  \
    ergscope record --live -- ./game\n  ergscope record --experiment all=Lighting --delay 20s --then-stop -- ./game\n  \
    ergscope record --snapshots --frames 500..510 -- ./game\n  ergscope record --counters -- ./game\n  ergscope record --stalls --frame-range batch -- python train.py")]
pub struct Args {
    /// Also keep a trace for `ergscope replay`, by GFXReconstruct (vulkan) or apitrace (glx, egl); it slows the program
    #[arg(long, value_name = "API", num_args = 0..=1, require_equals = true, default_missing_value = "vulkan")]
    replayable: Option<TracedApi>,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    flags: Flags,
}

pub fn run(Args { replayable, command, flags }: Args) -> Result<ExitCode> {
    record(flags, &command, Options { replayable, ..Options::default() })
}

/// Records `command`. `base` has the options that only `record` or only `replay` sets.
fn record(flags: Flags, command: &[OsString], base: Options) -> Result<ExitCode> {
    if let Some(output) = &flags.output {
        check_output(output, command)?;
    }
    let is_strict = flags.strict;
    let warns = !flags.ignore_incompatibilities;
    let live_args = flags.live.clone();
    let options = flags.into_options(command, base)?;
    combinations::check(&options, is_strict)?;

    let mut spinner = Spinner::new(&options, warns)?;
    let SessionOutcome { outcome, experiment_failure } = if options.live {
        live::record(&live_args, &options, &mut spinner)?
    } else if options.experiment.is_some() {
        Session::new(&options, word).run(&PROBES, &mut spinner)?
    } else {
        SessionOutcome {
            outcome: ergscope_recorder::record(&options, &PROBES, &mut spinner)?,
            experiment_failure: None,
        }
    };
    drop(spinner);

    say_how_it_ended(&outcome);
    if outcome.is_written {
        summary::summarise(&options.output, warns)?;
    } else if let Some(why) = why_nothing_was_written(&options, &outcome) {
        say(&why);
    }

    if let Some(why) = experiment_failure {
        bail!("the experiment has no result: {why}");
    }
    if let Some(api) = options.replayable.filter(|_| outcome.is_written && !outcome.is_replayable) {
        bail!(
            "the capture cannot be replayed, because the program did not use {api}; try --replayable=vulkan, =glx or =egl"
        );
    }
    if is_strict {
        strict::check(&options, &outcome)?;
    }
    Ok(if outcome.was_stopped { ExitCode::SUCCESS } else { shell_exit_code(outcome.status).into() })
}

fn check_output(output: &Path, command: &[OsString]) -> Result<()> {
    // The program, and any file that it is given, is an input.
    let inputs: Vec<_> = command.iter().map(PathBuf::from).filter(|input| input.is_file()).collect();
    Destination::new(output, CAPTURE_FILE, &inputs)?;
    ensure!(
        !is_stream(output),
        "{}: a recording needs a regular file, not a pipe or a device",
        output.display()
    );
    Ok(())
}

fn say_how_it_ended(outcome: &Outcome) {
    match outcome.status {
        _ if outcome.was_stopped => {}
        Some(status) if !status.success() => say(&format!("The program ended with {status}.")),
        Some(_) => {}
        None => say("Stopped recording. The program is still running."),
    }
}

/// Returns `None` where the program did its work, and no capture was due or another message explains its lack.
fn why_nothing_was_written(options: &Options, outcome: &Outcome) -> Option<String> {
    let how_far = match outcome.reached {
        Reached::Work => return None,
        _ if options.experiment.is_some() => {
            return Some(
                "No Vulkan or OpenGL work was seen. `ergscope doctor` shows what can be recorded.".into(),
            );
        }
        Reached::Device if options.trigger.on_crash => {
            return Some("No Vulkan device was lost or hung, so no capture was written.".into());
        }
        Reached::Device if options.trigger.is_set() => {
            return Some(
                "No frame met the trigger before the program ended, so no capture was written.".into(),
            );
        }
        Reached::Nothing => {
            "the program never created a Vulkan instance or used an OpenGL context with the probes loaded, nor started \
             CUDA. It may use another API, find no driver (try `ergscope doctor`), be 32-bit, or run its GPU work in a \
             sandbox or with a cleared environment."
        }
        Reached::Instance => "the program created a Vulkan instance, but no device.",
        Reached::Device => "the program created a Vulkan device or an OpenGL context, but gave it no work.",
        Reached::Cuda => "the program started CUDA, but launched nothing, or was killed at once.",
    };
    let cuda_failure = outcome.notices.iter().find(|notice| notice.code == NoticeKind::NoCuda.word());
    let reason = cuda_failure.map_or(how_far, |notice| &notice.message);
    let only = if options.api == Api::Auto { String::new() } else { format!(" with --api {}", options.api) };
    Some(format!("No GPU work was seen{only}, so no capture was written: {reason}"))
}
