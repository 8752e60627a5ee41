//! Launches a program with the probes loaded, and writes what they report as a capture.
//!
//! The capture is written from outside the program, so a crash costs only the work not yet read back.

mod assemble;
mod counters;
mod cubin;
mod cuda;
mod driver;
mod edits;
mod frames;
mod glslang;
mod launch;
mod listen;
mod losses;
mod nesting;
mod orphans;
mod program;
mod programs;
mod replay;
mod sampler;
mod tables;
mod tool;
mod trigger;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;
use std::time::{Duration, Instant, SystemTime};

use assemble::Assembler;
pub use assemble::{Progress, Reached};
use edits::Edits;
pub use edits::Replacement;
use ergscope_analysis::SourceDir;
use ergscope_capture::Writer;
use ergscope_model::units::time;
use ergscope_model::{About, Api, DeviceInfo, Notice, Timing};
use ergscope_probe::arming::Order;
use ergscope_probe::now_ns;
pub use glslang::find as find_glslang;
pub use launch::Probes;
use listen::Listener;
use program::Program;
pub use program::has_terminal;
use replay::Tracer;
pub use replay::{Traced, replayer};
use sampler::Sampler;
pub use sampler::Sampling;
use trigger::Gate;
pub use trigger::{State, Trigger};

const POLL: Duration = Duration::from_millis(20);
/// How much a crash of the recorder itself can lose.
const CHECKPOINT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct Options {
    pub program: OsString,
    pub args: Vec<OsString>,
    pub output: PathBuf,
    pub timing: Timing,
    pub api: Api,
    pub trigger: Trigger,
    pub sampling: Option<Sampling>,
    /// Whether CUDA kernels get PC sampling.
    pub stalls: bool,
    /// The NVTX range that is a frame. Without it, a few usual names are.
    pub frame_range: Option<String>,
    /// Whether ergs get pipeline statistics, and whether the driver is asked for the text of its code.
    pub statistics: bool,
    pub driver_code: bool,
    pub source_dir: SourceDir,
    pub replacements: Vec<Replacement>,
    pub replayable: Option<Traced>,
    /// Where `program` is a replayer, the name of the program that it replays.
    pub replayed: Option<String>,
    pub tags: BTreeMap<String, String>,
}

pub struct Outcome {
    /// `None` if the recording was stopped while the program ran on.
    pub status: Option<ExitStatus>,
    /// The capture was written if, and only if, this is [`Reached::Work`].
    pub reached: Reached,
    pub notices: Vec<Notice>,
    pub devices: Vec<DeviceInfo>,
    /// Whether `--then-stop` ended the program.
    pub was_stopped: bool,
    pub is_replayable: bool,
}

/// Hears how a recording goes.
pub trait Observer {
    fn progress(&mut self, _: Progress) {}
    /// All notices so far, every few seconds.
    fn notices(&mut self, _: &[Notice]) {}
    /// Nothing more can be written. The program runs on.
    fn failure(&mut self, _: &ergscope_capture::Error) {}
}

impl Observer for () {}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Capture(#[from] ergscope_capture::Error),
    #[error("{0}; what was written before can be packed with `ergscope recover`")]
    Interrupted(ergscope_capture::Error),
    #[error("cannot start {}: {cause}", program.display())]
    Start { program: OsString, cause: io::Error },
    #[error("cannot {what}: {cause}")]
    Setup { what: &'static str, cause: io::Error },
    #[error("{0}")]
    Replay(String),
}

fn setup(what: &'static str) -> impl FnOnce(io::Error) -> Error {
    move |cause| Error::Setup { what, cause }
}

/// Records until the program, and every process that it started and that uses the GPU, has ended.
pub fn record(options: &Options, probes: &Probes, observer: &mut impl Observer) -> Result<Outcome, Error> {
    let mut listener = Listener::bind().map_err(setup("open a socket for the probes"))?;
    let unpacked = probes.unpack().map_err(setup("unpack the probes"))?;
    let edits = Edits::serve(&options.replacements, &edits::socket_beside(listener.path()));
    let edits = edits.map_err(setup("open a socket for the replaced shaders"))?;
    let tracer = options.replayable.map(|traced| Tracer::prepare(traced, &options.output)).transpose()?;
    let mut writer = Writer::create(&options.output, about(options))?;
    let mut assembler = Assembler::new(options.frame_range.clone());
    let mut sampler =
        options.sampling.as_ref().and_then(|it| Sampler::start(it, &mut listener, &mut assembler));
    let launch_ns = now_ns();
    let mut gate = options.trigger.is_set().then(|| Gate::new(&options.trigger, launch_ns));
    assembler.start_clock(launch_ns, gate.is_some());
    let mut command = launch::command(options, &unpacked, listener.path());
    tracer.iter().for_each(|tracer| tracer.join(&mut command));
    let mut program = match Program::start(options, command, sampler.as_ref().map(Sampler::id)) {
        Ok(program) => program,
        Err(error) => return writer.discard().map_err(Error::from).and(Err(error)),
    };

    // After a failed write the program still runs to its end, undisturbed.
    let mut failure = None;
    let mut checkpoint_at = Instant::now() + CHECKPOINT;
    loop {
        let status = program.poll();
        let (messages, connections) = listener.receive(POLL);
        edits.news().into_iter().for_each(|(kind, detail)| assembler.notice(kind, detail));
        let awaits_children = assembler.reached() < Reached::Work && program.may_start_work();
        let has_ended = status.is_some() && !awaits_children;
        if let Some(running) = &mut sampler {
            // The sampler is one of the connections.
            if (has_ended && connections <= 1) || failure.is_some() || assembler.cuda_wants_hardware() {
                running.stop();
            }
            sampler.take_if(|running| running.has_ended(&mut assembler));
        }
        if failure.is_none() {
            if let Some(gate) = &mut gate {
                if program.take_press() {
                    gate.press(now_ns());
                }
                messages.into_iter().for_each(|(process, record)| gate.take(process, record, now_ns()));
                gate.release(now_ns()).into_iter().for_each(|passed| assembler.pass(passed));
                listener.order(gate.order());
            } else {
                messages.into_iter().for_each(|(process, record)| assembler.take(process, record));
            }
            if assembler.is_full() || Instant::now() > checkpoint_at {
                failure = assembler.write(&mut writer).inspect_err(|error| observer.failure(error)).err();
                observer.notices(&assembler.notices());
                checkpoint_at = Instant::now() + CHECKPOINT;
            }
        } else {
            listener.order(Order::Stop);
        }
        let is_satisfied = failure.is_some() || gate.as_ref().is_some_and(Gate::is_satisfied);
        if options.trigger.then_stop && is_satisfied && !(has_ended && connections == 0) {
            program.stop(listener.peers());
        }
        let state =
            if failure.is_some() { State::Done } else { gate.as_ref().map(Gate::state).unwrap_or_default() };
        observer.progress(Progress { program_ended: status.is_some(), state, ..assembler.progress() });
        if (has_ended && connections == 0 && sampler.is_none()) || program.gave_up() {
            break;
        }
    }

    gate.iter_mut().flat_map(Gate::finish).for_each(|passed| assembler.pass(passed));
    edits.finish();
    edits.news().into_iter().for_each(|(kind, detail)| assembler.notice(kind, detail));
    assembler.finish(|| ergscope_cupti::find_tool("nvdisasm", Some(&options.program)), &options.source_dir);
    failure.map_or_else(|| assembler.write(&mut writer), Err).map_err(Error::Interrupted)?;
    let reached = assembler.reached();
    let tracer = tracer.filter(|_| reached == Reached::Work);
    let is_replayable = tracer.map_or(Ok(false), |tracer| tracer.attach(&mut writer))?;
    if reached == Reached::Work {
        writer.finish().map_err(Error::Interrupted)?;
    } else {
        writer.discard()?;
    }
    let (notices, devices) = (assembler.notices(), assembler.devices());
    Ok(Outcome {
        status: program.poll(),
        reached,
        notices,
        devices,
        was_stopped: program.was_stopped(),
        is_replayable,
    })
}

fn about(options: &Options) -> About {
    let (trigger, length) = (&options.trigger, |it: Duration| time(it.as_nanos() as f64));
    let flags = [
        ("timing", Some(options.timing.to_string())),
        ("api", (options.api != Api::Auto).then(|| options.api.to_string())),
        ("counters", options.sampling.as_ref().map(|it| format!("every {}", length(it.interval)))),
        ("stalls", options.stalls.then(|| "on".to_owned())),
        ("statistics", (!options.statistics).then(|| "off".to_owned())),
        ("driver_code", options.driver_code.then(|| "on".to_owned())),
        ("replayable", options.replayable.map(|traced| traced.to_string())),
        ("replay", options.replayed.as_ref().map(|_| "on".to_owned())),
        ("frame_range", options.frame_range.clone()),
        ("frames", trigger.frames.as_ref().map(|frames| format!("{frames:?}"))),
        ("delay", trigger.delay.map(length)),
        ("duration", trigger.duration.map(length)),
        ("on_key", trigger.on_key.then(|| "on".to_owned())),
        ("on_hitch", trigger.on_hitch.map(length)),
    ];
    let own_name = Path::new(&options.program).file_name().unwrap_or_default().to_string_lossy();
    About {
        program: options.replayed.clone().unwrap_or(own_name.into_owned()),
        recorded_unix_s: SystemTime::UNIX_EPOCH.elapsed().ok().map(|since| since.as_secs()),
        options: flags.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect(),
        tags: options.tags.clone(),
        ..About::default()
    }
}
