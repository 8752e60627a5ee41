//! Runs the program with its probes and the sampler, and hands all that they say to a keeper.

use std::process::{Command, ExitStatus};

use ergscope_model::NoticeKind;
use ergscope_platform::now_ns;
use ergscope_protocol::record::Record;

use crate::edits::{self, Edits};
use crate::listen::{Listener, Process};
use crate::program::Program;
use crate::sampler::Sampler;
use crate::{Error, Observer, Options, POLL, Probes, Progress, Reached, launch, setup};

/// Decides what becomes of the records.
pub trait Keeper {
    /// Whether the probes are to be ready for edits and experiments.
    const STEERS: bool;

    fn set_sampler(&mut self, process: Process);
    /// The program is about to start. Only the sampler's records come before this.
    fn start(&mut self, launch_ns: u64, command: &mut Command);
    fn take(&mut self, process: Process, record: Record);
    /// Follows each handful of records. `is_pressed` tells of the user's key.
    fn turn(&mut self, listener: &mut Listener, is_pressed: bool, observer: &mut impl Observer) -> Progress;
    fn reached(&self) -> Reached;
    fn wants_samples(&self) -> bool;
    /// Whether `--then-stop` applies.
    fn is_satisfied(&self) -> bool;

    /// One of the recorder's own.
    fn notice(&mut self, kind: NoticeKind, detail: String) {
        self.take(Process::RECORDER, Record::Notice { kind, detail, count: 1 });
    }
}

pub struct Ended {
    pub status: Option<ExitStatus>,
    pub was_stopped: bool,
    /// Until it is dropped, Ctrl-C does not end the recorder, which has a capture to finish.
    _program: Program,
}

pub fn run<K: Keeper>(
    options: &Options,
    probes: &Probes,
    keeper: &mut K,
    observer: &mut impl Observer,
) -> Result<Ended, Error> {
    let mut listener = Listener::bind().map_err(setup("open a socket for the probes"))?;
    let unpacked = probes.unpack().map_err(setup("unpack the probes"))?;
    let edits = Edits::serve(&options.replacements, K::STEERS, &edits::socket_beside(listener.path()));
    let edits = edits.map_err(setup("open a socket for the replaced shaders"))?;
    let mut sampler = options.sampling.as_ref().and_then(|it| Sampler::start(it, &mut listener, keeper));
    let mut command = launch::command(options, K::STEERS, &unpacked, listener.path());
    keeper.start(now_ns(), &mut command);
    let mut program = Program::start(options, command, sampler.as_ref().map(Sampler::id))?;
    loop {
        let status = program.poll();
        let (messages, connections) = listener.receive(POLL);
        edits.news().into_iter().for_each(|(kind, detail)| keeper.notice(kind, detail));
        let awaits_children = keeper.reached() < Reached::Work && program.may_start_work();
        let has_ended = status.is_some() && !awaits_children;
        if let Some(running) = &mut sampler {
            // The sampler is one of the connections.
            if (has_ended && connections <= 1) || !keeper.wants_samples() {
                running.stop();
            }
            sampler.take_if(|running| running.has_ended(keeper));
        }
        messages.into_iter().for_each(|(process, record)| keeper.take(process, record));
        let progress = keeper.turn(&mut listener, program.take_press(), observer);
        if options.trigger.then_stop && keeper.is_satisfied() && !(has_ended && connections == 0) {
            program.stop(listener.peers());
        }
        observer.progress(Progress { program_ended: status.is_some(), ..progress });
        if (has_ended && connections == 0 && sampler.is_none()) || program.gave_up() {
            break;
        }
    }
    edits.finish();
    edits.news().into_iter().for_each(|(kind, detail)| keeper.notice(kind, detail));
    Ok(Ended { status: program.poll(), was_stopped: program.was_stopped(), _program: program })
}
