//! `ergscope record`.

mod live;
mod progress;
pub mod replay;
mod strict;
mod summary;
mod trigger;

use std::ffi::OsString;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, ExitStatus};

use anyhow::{Context, Result, bail, ensure};
use ergscope_capture::destination::is_stream;
use ergscope_capture::{CAPTURE_FILE, Destination};
use ergscope_model::experiment::{Experiment, FEWEST_ROUNDS, MOST_ROUNDS, USUAL_ROUNDS};
use ergscope_model::targets::MOST_BUDGET_MIB;
use ergscope_model::{Api, NoticeKind, Timing};
use ergscope_recorder::{Options, Reached, Replacement, SnapshotOptions, Traced, Trigger};
use ergscope_shader::SourceDir;
use progress::Spinner;
use trigger::TriggerArgs;

use crate::embedded::PROBES;
use crate::sample::SamplingArgs;
use crate::terminal::say;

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
    #[arg(long, value_name = "API", num_args = 0..=1, require_equals = true, default_missing_value = "vulkan", conflicts_with_all = ["live", "experiment"])]
    replayable: Option<Traced>,
    /// The program and its arguments
    #[arg(value_name = "PROGRAM", required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("sampled").multiple(true)))]
#[command(group(clap::ArgGroup::new("watched").multiple(true)
    .conflicts_with_all(["frames", "delay", "duration", "on_key", "live", "experiment"])))]
struct Flags {
    /// Where to write the capture [default: PROGRAM.ergs, or the next free name]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Where timestamps go: pass, erg, isolated or auto
    ///
    /// pass      times passes only, and barely disturbs the frame
    /// erg       times every draw, dispatch, clear and copy
    /// isolated  also runs each erg alone: ranks draws rightly everywhere, but inflates totals
    /// auto      isolated on software renderers, pass on tiled GPUs, erg elsewhere
    #[arg(long, value_name = "MODE", default_value = "auto", verbatim_doc_comment)]
    timing: Timing,
    /// Record only this API: vulkan, opengl or cuda
    ///
    /// auto records each that the program itself calls. OpenGL on zink is then OpenGL, and with vulkan it is Vulkan.
    #[arg(long, value_name = "API", default_value = "auto")]
    api: Api,
    /// Sample the hardware counters of an NVIDIA GPU: throughput, occupancy, cache hits, memory stalls
    #[arg(long, group = "sampled")]
    counters: bool,
    /// Sample why warps wait: per instruction for CUDA, whose kernels then run one at a time; else as --counters
    #[arg(long, group = "sampled")]
    stalls: bool,
    #[command(flatten)]
    sampling: SamplingArgs,
    /// The NVTX range that is a frame, with or without a number after it [default: frame, step or iteration]
    #[arg(long, value_name = "NAME")]
    frame_range: Option<String>,
    /// For a program that does not present: end a frame with each submit that holds this pass or erg
    #[arg(long, value_name = "NAME", value_parser = frame_end, conflicts_with_all = ["ending", "delay", "live", "snapshots"])]
    frame_end: Option<String>,
    /// Do not count the vertices and invocations of each erg, by which its time is split between its shaders
    #[arg(long)]
    no_statistics: bool,
    /// Keep the driver's own code of each shader, where it shows it; the driver may then skip its cache
    #[arg(long)]
    driver_code: bool,
    /// Keep the shader source in this folder that the code names but does not hold; may be repeated
    #[arg(long, value_name = "DIR")]
    source_dir: Vec<PathBuf>,
    /// Run FILE in place of the shader with this hash: GLSL, or for Vulkan also HLSL or SPIR-V; may be repeated
    #[arg(long = "replace-shader", value_name = "HASH=FILE", value_parser = Replacement::parse)]
    replacements: Vec<Replacement>,
    /// Find the bottleneck: alternate frames with and without a change, and report what it saves
    ///
    /// NAME is all, or with commas any of skip, scissor, pixel-shader, textures and blending. TARGET is the name or the
    /// path of a pass, or a shader's hash. Without one, it is the whole frame.
    #[arg(long, value_name = "NAME[=TARGET]", group = "ending", conflicts_with_all = ["frames", "duration", "on_key", "on_hitch"])]
    experiment: Option<Experiment>,
    /// How often each change of --experiment has its turn of six frames
    #[arg(long, value_name = "N", requires = "experiment", default_value_t = USUAL_ROUNDS,
        value_parser = clap::value_parser!(u32).range(i64::from(FEWEST_ROUNDS)..=i64::from(MOST_ROUNDS)))]
    rounds: u32,
    /// Keep what each erg of one frame changed in its render targets, or only the ergs in the pass of this name
    ///
    /// It is the first frame that a trigger keeps, or else frame 1. That frame has no times. With --live, the viewer asks.
    #[arg(long, value_name = "PASS", num_args = 0..=1, require_equals = true, default_missing_value = "",
        conflicts_with_all = ["experiment", "on_hitch", "watched"])]
    snapshots: Option<String>,
    /// How many MiB of changed tiles are kept, before compression
    #[arg(long, value_name = "MIB", requires = "snapshots", default_value_t = 256,
        value_parser = clap::value_parser!(u32).range(1..=i64::from(MOST_BUDGET_MIB)))]
    snapshot_budget: u32,
    /// Keep Vulkan's acceleration structures with their bounds and instances; their input is copied before each build
    #[arg(long, conflicts_with_all = ["live", "experiment"])]
    structures: bool,
    /// Leave breadcrumbs, so that a lost or hung Vulkan device is traced to its ergs, and a fault to its buffer
    #[arg(long, group = "watched")]
    crash_report: bool,
    /// How long the GPU may pass no breadcrumb before it counts as hung
    #[arg(long, value_name = "TIME", value_parser = trigger::length, default_value = "10s", requires = "watched")]
    hang_after: std::time::Duration,
    /// A note to keep in the capture; may be repeated
    #[arg(long = "tag", value_name = "K=V", value_parser = crate::remote::labels::tag)]
    tags: Vec<(String, String)>,
    /// Exit with 2 if work was lost or not timed, frames are missing, or a shader was not replaced; the capture is still written
    #[arg(long)]
    strict: bool,
    /// Do not warn of work that cannot be timed; the capture keeps its notices
    #[arg(long, conflicts_with = "strict")]
    ignore_incompatibilities: bool,
    #[command(flatten)]
    trigger: TriggerArgs,
    #[command(flatten)]
    live: live::LiveArgs,
}

fn frame_end(name: &str) -> Result<String, &'static str> {
    match name.rsplit_once("Render pass ") {
        Some((_, number)) if number.parse::<u32>().is_ok() => Err(
            "its number depends on where frames end; name a label, or an erg such as vkCmdCopyImageToBuffer",
        ),
        _ => Ok(name.to_owned()),
    }
}

pub fn run(Args { replayable, command, flags }: Args) -> Result<ExitCode> {
    record(flags, &command, Options { replayable, ..Options::default() })
}

/// `rest` has the options that are no flags of both commands.
fn record(args: Flags, command: &[OsString], rest: Options) -> Result<ExitCode> {
    let (program, program_args) = command.split_first().context("name a program")?;
    let trigger = Trigger::from(args.trigger);
    let hang_after = (args.crash_report || trigger.on_crash).then_some(args.hang_after);
    ensure!(
        hang_after.is_none() || matches!(args.api, Api::Auto | Api::Vulkan),
        "crash reports are for Vulkan"
    );
    if let Some(output) = &args.output {
        // The program, and any file that it is given, is an input.
        let inputs: Vec<_> = command.iter().map(PathBuf::from).filter(|input| input.is_file()).collect();
        Destination::new(output, CAPTURE_FILE, &inputs)?;
        ensure!(
            !is_stream(output),
            "{}: a recording needs a regular file, not a pipe or a device",
            output.display()
        );
    }
    let options = Options {
        output: args.output.unwrap_or_else(|| free_name(Path::new(program), args.live.live)),
        program: program.clone(),
        args: program_args.to_vec(),
        timing: args.timing,
        api: args.api,
        trigger,
        hang_after,
        sampling: (args.counters || args.stalls).then(|| args.sampling.sampling(program)).transpose()?,
        stalls: args.stalls,
        frame_range: args.frame_range,
        frame_end: args.frame_end,
        // Their cost would be in every time, and no change could save it. A crash report must disturb little.
        statistics: !args.no_statistics && args.experiment.is_none() && hang_after.is_none(),
        experiment: args.experiment.map(|it| Experiment { rounds: args.rounds, ..it }),
        driver_code: args.driver_code,
        structures: args.structures,
        snapshots: args.snapshots.map(|pass| SnapshotOptions {
            pass: Some(pass).filter(|it| !it.is_empty()),
            budget_bytes: u64::from(args.snapshot_budget) << 20,
        }),
        source_dir: SourceDir::new(&args.source_dir).context("cannot read the --source-dir")?.into(),
        replacements: args.replacements,
        tags: rest.tags.into_iter().chain(args.tags).collect(),
        ..rest
    };
    let warns = !args.ignore_incompatibilities;
    let is_live = args.live.live;
    let is_steered = args.live.live || options.experiment.is_some();
    ensure!(!is_steered || args.api != Api::Cuda, "--live and --experiment are for Vulkan and OpenGL");
    let mut spinner = Spinner::new(&options.trigger, warns)?;
    let outcome = match is_live {
        true => live::record(&args.live, &options, &mut spinner)?,
        false => ergscope_recorder::record(&options, &PROBES, &mut spinner)?,
    };
    drop(spinner);

    match outcome.status {
        _ if outcome.was_stopped => {}
        Some(status) if !status.success() => say(&format!("The program ended with {status}.")),
        Some(_) => {}
        None => say("Stopped recording. The program is still running."),
    }
    match why_no_work(outcome.reached) {
        Some(_) if is_steered => {
            say("No Vulkan or OpenGL work was seen. `ergscope doctor` shows what can be recorded.")
        }
        Some(_) if outcome.reached == Reached::Device && options.trigger.on_crash => {
            say("No Vulkan device was lost or hung, so no capture was written.");
        }
        Some(_) if outcome.reached == Reached::Device && options.trigger.is_set() => {
            say("No frame met the trigger before the program ended, so no capture was written.");
        }
        Some(reason) => {
            let cuda = outcome.notices.iter().find(|notice| notice.code == NoticeKind::NoCuda.word());
            let reason = cuda.map_or(reason, |notice| &notice.message);
            let only =
                if args.api == Api::Auto { String::new() } else { format!(" with --api {}", args.api) };
            say(&format!("No GPU work was seen{only}, so no capture was written: {reason}"));
        }
        None if is_live || outcome.problem.is_some() => {}
        None => summary::summarise(&options.output, warns)?,
    }
    if let Some(problem) = outcome.problem {
        bail!("the experiment has no result: {problem}");
    }
    if let Some(traced) =
        options.replayable.filter(|_| outcome.reached == Reached::Work && !outcome.is_replayable)
    {
        bail!(
            "the capture cannot be replayed, because the program did not use {traced}; try --replayable=vulkan, =glx or =egl"
        );
    }
    if args.strict {
        strict::check(&options, &outcome)?;
    }
    Ok(if outcome.was_stopped { ExitCode::SUCCESS } else { exit_code(outcome.status) })
}

/// A live run numbers its captures itself.
fn free_name(program: &Path, is_live: bool) -> PathBuf {
    let stem = program.file_stem().map_or("capture".into(), |stem| stem.to_string_lossy());
    let mut names = (1..).map(|n| if n == 1 { format!("{stem}.ergs") } else { format!("{stem}-{n}.ergs") });
    let is_free =
        |name: &String| !Path::new(name).exists() && !Path::new(&format!("{name}.partial")).exists();
    names.find(|name| is_live || is_free(name)).unwrap_or_default().into()
}

fn why_no_work(reached: Reached) -> Option<&'static str> {
    match reached {
        Reached::Nothing => Some(
            "the program never created a Vulkan instance or used an OpenGL context with the probes loaded, nor started \
             CUDA. It may use another API, find no driver (try `ergscope doctor`), be 32-bit, or run its GPU work in a \
             sandbox or with a cleared environment.",
        ),
        Reached::Instance => Some("the program created a Vulkan instance, but no device."),
        Reached::Device => {
            Some("the program created a Vulkan device or an OpenGL context, but gave it no work.")
        }
        Reached::Cuda => Some("the program started CUDA, but launched nothing, or was killed at once."),
        Reached::Work => None,
    }
}

/// As a shell would report it.
fn exit_code(status: Option<ExitStatus>) -> ExitCode {
    const INTERRUPTED: i32 = 130;
    let code = status.and_then(|status| status.code().or(status.signal().map(|signal| 128 + signal)));
    ExitCode::from(code.unwrap_or(INTERRUPTED) as u8)
}
