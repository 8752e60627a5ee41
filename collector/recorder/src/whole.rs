//! An ordinary recording: one capture of the whole run, or of the frames that a trigger chooses.

use std::process::Command;
use std::time::{Duration, Instant};

use ergscope_capture::Writer;
use ergscope_model::NoticeKind;
use ergscope_platform::now_ns;
use ergscope_protocol::arming::ArmingCommand;
use ergscope_protocol::record::Record;

use crate::assemble::Assembler;
use crate::listen::{Listener, Process};
use crate::replay::Tracer;
use crate::run::{Keeper, run};
use crate::trigger::Gate;
use crate::{Error, Observer, Options, Outcome, Probes, Progress, Reached, State, Trigger, about};

/// How much a crash of the recorder itself can lose.
pub const CHECKPOINT: Duration = Duration::from_secs(2);

struct Whole<'a> {
    trigger: &'a Trigger,
    tracer: Option<Tracer>,
    writer: Writer,
    assembler: Assembler,
    gate: Option<Gate>,
    checkpoint_at: Instant,
    /// After a failed write the program still runs to its end, undisturbed.
    failure: Option<ergscope_capture::Error>,
}

impl Keeper for Whole<'_> {
    const STEERS: bool = false;

    fn set_sampler(&mut self, process: Process) {
        self.assembler.set_sampler(process);
    }

    fn start(&mut self, launch_ns: u64, command: &mut Command) {
        self.gate = self.trigger.is_set().then(|| Gate::new(self.trigger, launch_ns));
        self.assembler.start_clock(launch_ns, self.gate.is_some());
        self.tracer.iter().for_each(|tracer| tracer.join(command));
        self.checkpoint_at = Instant::now() + CHECKPOINT;
    }

    fn take(&mut self, process: Process, record: Record) {
        match &mut self.gate {
            _ if self.failure.is_some() => {}
            Some(gate) => gate.take(process, record, now_ns()),
            None => self.assembler.take(process, record),
        }
    }

    fn notice(&mut self, kind: NoticeKind, detail: String) {
        self.assembler.notice(kind, detail);
    }

    fn turn(&mut self, listener: &mut Listener, is_pressed: bool, observer: &mut impl Observer) -> Progress {
        let Self { assembler, writer, .. } = self;
        if self.failure.is_some() {
            listener.order(ArmingCommand::Stop);
            return Progress { state: State::Done, ..assembler.progress() };
        }
        if let Some(gate) = &mut self.gate {
            if is_pressed {
                gate.press(now_ns());
            }
            gate.release(now_ns()).into_iter().for_each(|passed| assembler.pass(passed));
            listener.order(gate.order());
        }
        if assembler.is_full() || Instant::now() > self.checkpoint_at {
            self.failure = assembler.write(writer).inspect_err(|error| observer.failure(error)).err();
            observer.notices(&assembler.notices());
            self.checkpoint_at = Instant::now() + CHECKPOINT;
        }
        Progress { state: self.gate.as_ref().map(Gate::state).unwrap_or_default(), ..assembler.progress() }
    }

    fn reached(&self) -> Reached {
        self.assembler.reached()
    }

    fn wants_samples(&self) -> bool {
        self.failure.is_none() && !self.assembler.cuda_wants_hardware()
    }

    fn is_satisfied(&self) -> bool {
        self.failure.is_some() || self.gate.as_ref().is_some_and(Gate::is_satisfied)
    }
}

pub fn record(options: &Options, probes: &Probes, observer: &mut impl Observer) -> Result<Outcome, Error> {
    let mut whole = Whole {
        trigger: &options.trigger,
        tracer: options.replayable.map(|traced| Tracer::prepare(traced, &options.output)).transpose()?,
        writer: Writer::create(&options.output, about(options))?,
        assembler: Assembler::new(options.frame_range.clone(), options.frame_end.clone()),
        gate: None,
        checkpoint_at: Instant::now(),
        failure: None,
    };
    let ended = run(options, probes, &mut whole, observer);
    let Whole { tracer, mut writer, mut assembler, mut gate, failure, .. } = whole;
    let ended = match ended {
        Ok(ended) => ended,
        Err(error) => return writer.discard().map_err(Error::from).and(Err(error)),
    };

    // Once a trigger has all of its frames, the rest of the run is not in the capture, and neither is its end.
    let holds_the_end = !ended.was_stopped && !gate.as_ref().is_some_and(Gate::is_satisfied);
    if let Some(status) = ended.status.filter(|&status| holds_the_end && crate::exit::is_failure(status)) {
        assembler.notice(NoticeKind::ProgramFailed, status.to_string());
    }
    gate.iter_mut().flat_map(Gate::finish).for_each(|passed| assembler.pass(passed));
    if let Some(snapshots) = options.snapshots.as_ref().filter(|_| !assembler.has_snapshots()) {
        assembler.notice(
            NoticeKind::MissingSnapshots,
            snapshots.why_none() + ". Choose another with --frames, --delay or --on-key",
        );
    }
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
    if let Some(name) =
        options.frame_end.clone().filter(|_| reached == Reached::Work && assembler.lacks_frame_end())
    {
        return Err(Error::NoFrameEnd { name, capture: options.output.clone() });
    }
    let notices = assembler.notices();
    let devices = assembler.devices();
    Ok(Outcome {
        status: ended.status,
        reached,
        notices,
        devices,
        was_stopped: ended.was_stopped,
        is_replayable,
        problem: None,
    })
}
