//! An ordinary recording: one capture of the whole run, or of the frames that a trigger chooses.

use std::process::Command;

use ergscope_model::NoticeKind;
use ergscope_platform::host::is_failure;
use ergscope_protocol::arming::ArmingCommand;

use crate::capture_file::CaptureFile;
use crate::frames::Consumer;
use crate::items::{Item, NoticeCount, Work};
use crate::launch::Tracer;
use crate::options::Options;
use crate::outcome::{Error, Observer, Outcome, Progress, Reached, RecordingState};
use crate::run::{Clock, RecordSink, RunEnd, SinkStatus};
use crate::trigger::{Companions, Kept, TriggerFilter};

pub struct FileSink<'a> {
    options: &'a Options,
    file: CaptureFile,
    tracer: Option<Tracer>,
    /// `None` without a trigger.
    filter: Option<TriggerFilter>,
    has_seen_submit: bool,
    has_seen_frame: bool,
    /// After a failed write the program still runs to its end, undisturbed.
    failure: Option<ergscope_capture::Error>,
}

impl<'a> FileSink<'a> {
    pub fn create(options: &'a Options) -> Result<Self, Error> {
        Ok(Self {
            options,
            tracer: options.replayable.map(|api| Tracer::prepare(api, &options.output)).transpose()?,
            file: CaptureFile::create(&options.output, options)?,
            filter: None,
            has_seen_submit: false,
            has_seen_frame: false,
            failure: None,
        })
    }

    fn add_kept(&mut self, all_kept: Vec<Kept>) {
        let assembler = &mut self.file.assembler;
        for kept in all_kept {
            match kept {
                Kept::Item(item) => assembler.add(item),
                Kept::Frame(frame) => assembler.add_frame(&frame),
                Kept::DiscardWork => assembler.discard_work(),
            }
        }
    }

    fn is_trigger_satisfied(&self) -> bool {
        self.filter.as_ref().is_some_and(TriggerFilter::is_satisfied)
    }

    /// Completes the capture after [`run`](crate::run), or removes it if there is nothing to keep.
    pub fn finish(mut self, run_end: Result<RunEnd, Error>) -> Result<Outcome, Error> {
        match run_end {
            Ok(run_end) => {
                self.add_end(&run_end);
                self.save(run_end.outcome())
            }
            Err(error) => {
                self.file.writer.discard()?;
                Err(error)
            }
        }
    }

    fn add_end(&mut self, run_end: &RunEnd) {
        // Once a trigger has all of its frames, the rest of the run is not in the capture, and neither is its end.
        let holds_the_end = !run_end.was_stopped && !self.is_trigger_satisfied();
        if let Some(status) = run_end.status.filter(|&status| holds_the_end && is_failure(status)) {
            self.file.assembler.add_notice(NoticeCount::new(
                NoticeKind::ProgramFailed,
                status.to_string(),
                1,
            ));
        }
    }

    /// Writes the rest of the capture, and adds to `outcome` what became of it.
    pub(crate) fn save(mut self, mut outcome: Outcome) -> Result<Outcome, Error> {
        let options = self.options;
        if let Some(failure) = self.failure {
            return Err(Error::Interrupted(failure));
        }
        let rest = self.filter.as_mut().map(TriggerFilter::finish).unwrap_or_default();
        self.add_kept(rest);
        outcome.is_trigger_satisfied = self.is_trigger_satisfied();

        // In a live session, snapshots are taken only when the viewer asks.
        if let Some(snapshots) =
            options.snapshots.as_ref().filter(|_| !options.live && !self.file.assembler.has_snapshots())
        {
            let why = snapshots.why_none() + ". Choose another with --frames, --delay or --on-key";
            self.file.assembler.add_notice(NoticeCount::new(NoticeKind::MissingSnapshots, why, 1));
        }
        self.file.write_rest(options).map_err(Error::Interrupted)?;

        let CaptureFile { assembler, mut writer, .. } = self.file;
        outcome.notices = assembler.notices();
        outcome.is_written = assembler.has_work();
        if outcome.is_written {
            outcome.reached = Reached::Work;
            outcome.is_replayable = self.tracer.map_or(Ok(false), |tracer| tracer.attach(&mut writer))?;
            writer.finish().map_err(Error::Interrupted)?;
        } else {
            if outcome.reached == Reached::Work {
                outcome.reached = Reached::Device;
            }
            writer.discard()?;
        }

        match options.frame_end.clone() {
            Some(name) if self.filter.is_some() && self.has_seen_submit && !self.has_seen_frame => {
                Err(Error::NoFrameEndForTrigger { name })
            }
            Some(name) if self.filter.is_none() && outcome.is_written && assembler.lacks_frame_end() => {
                Err(Error::NoFrameEnd { name, capture: options.output.clone() })
            }
            _ => Ok(outcome),
        }
    }
}

impl RecordSink for FileSink<'_> {
    fn consumer(&self) -> Consumer {
        let trigger = &self.options.trigger;
        if !trigger.is_set() {
            Consumer::WholeRun
        } else if trigger.needs_frames() {
            Consumer::FrameFilter
        } else {
            Consumer::TimeFilter
        }
    }

    fn start(&mut self, launch_ns: u64, command: &mut Command) {
        let options = self.options;
        if options.trigger.is_set() {
            let companions =
                Companions { crash_report: options.hang_after.is_some(), snapshots: !options.live };
            self.filter = Some(TriggerFilter::new(&options.trigger, companions, launch_ns));
        } else {
            self.file.assembler.start_at_launch(launch_ns);
        }
        if let Some(tracer) = &self.tracer {
            tracer.inject(command);
        }
    }

    fn add(&mut self, item: Item, now_ns: u64) {
        self.has_seen_submit |= matches!(item, Item::Work(Work::Submit(_)));
        self.has_seen_frame |= matches!(item, Item::FrameEnd(_));
        match &mut self.filter {
            _ if self.failure.is_some() => {}
            Some(filter) => filter.add(item, now_ns),
            None => self.file.assembler.add(item),
        }
    }

    fn tick(&mut self, clock: Clock, observer: &mut dyn Observer) -> SinkStatus {
        if self.failure.is_none() {
            let kept =
                self.filter.as_mut().map(|filter| filter.tick(clock.now_ns, clock.frames_known_until_ns));
            self.add_kept(kept.unwrap_or_default());
            if self.file.is_checkpoint_due() {
                self.failure = self.file.checkpoint().inspect_err(|error| observer.failure(error)).err();
                observer.notices(&self.file.assembler.notices());
            }
        }

        let (state, arming) = match &self.filter {
            _ if self.failure.is_some() => (RecordingState::Done, ArmingCommand::Stop),
            Some(filter) => (filter.state(), filter.arming_command()),
            None => (RecordingState::Recording, ArmingCommand::Wait),
        };
        let assembler = &self.file.assembler;
        SinkStatus {
            progress: Progress {
                frames: assembler.frame_count().into(),
                ergs: assembler.erg_count().into(),
                program_ended: false,
                state,
            },
            arming,
            new_plan: None,
            has_work: assembler.has_work(),
            wants_samples: self.failure.is_none(),
            is_satisfied: self.failure.is_some() || self.is_trigger_satisfied(),
        }
    }
}
