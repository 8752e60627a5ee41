//! The steps of each process, and the frames that the first process's steps make.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;

use ergscope_capture::builder::{NewSpan, NewTrack};
use ergscope_model::SpanKind;

use super::nest::{BEFORE_PROFILING, Item};
use super::tracks::Track;
use crate::Result;
use crate::import::build::Output;

/// The launch time of work that comes after all frames.
const AFTER_ALL_FRAMES: i64 = i64::MAX;

/// What a format knows of its steps.
#[derive(Clone, Copy, Default)]
pub struct StepRules {
    /// Whether a marked step goes on until its last erg has ended.
    pub marks_wait_for_ergs: bool,
    /// Whether a trace without marks gets the steps that repeat in its launches.
    pub finds_pattern: bool,
}

#[derive(Clone)]
pub struct Step {
    /// The work that is launched in this time belongs to the step.
    pub launches_ns: Range<i64>,
    /// The time for which the step is shown.
    pub shown_ns: Range<i64>,
}

/// The position of the step that holds a launch. One between two steps goes to the later, and one after the last gets
/// the position behind it.
pub fn position_of(steps: &[Step], launch_ns: i64) -> Option<usize> {
    let has_begun = steps.first().is_some_and(|first| first.launches_ns.start <= launch_ns);
    has_begun.then(|| steps.partition_point(|step| step.launches_ns.end <= launch_ns))
}

fn middle_ns(ns: &Range<i64>) -> i64 {
    ns.start + (ns.end - ns.start) / 2
}

struct ProcessSteps {
    /// Any track of the process.
    track: u32,
    steps: Vec<Step>,
    /// The end of the ergs that were launched before the first step.
    earlier_end_ns: i64,
    /// The start of the first erg that was launched in a step.
    first_erg_ns: i64,
}

#[derive(Default)]
pub struct Steps {
    /// The processes that have steps, by [`Track::process_id`].
    processes: BTreeMap<u32, ProcessSteps>,
    /// The process whose steps are the frames, once that has been chosen.
    first_process: Option<u32>,
}

impl Steps {
    /// Sorts the marks of each process, which come with their tracks. A mark whose middle lies within an earlier one is
    /// left out.
    pub fn of_marks(marks: Vec<(u32, Range<i64>)>, tracks: &[Track], out: &mut Output) -> Self {
        let mut all = Self::default();
        for (track, ns) in marks {
            all.push(tracks, track, Step { launches_ns: ns.clone(), shown_ns: ns });
        }
        for ProcessSteps { steps, .. } in all.processes.values_mut() {
            let count = steps.len();
            steps.sort_by_key(|step| (step.launches_ns.start, Reverse(step.launches_ns.end)));
            steps.dedup_by(|next, kept| middle_ns(&next.launches_ns) < kept.launches_ns.end);
            out.skip("frames that overlap an earlier one", (count - steps.len()) as u64);
        }
        all
    }

    pub fn is_empty(&self) -> bool {
        self.processes.is_empty()
    }

    /// Adds the next step of a track's process.
    pub fn push(&mut self, tracks: &[Track], track: u32, step: Step) {
        let new =
            || ProcessSteps { track, steps: Vec::new(), earlier_end_ns: i64::MIN, first_erg_ns: i64::MAX };
        self.processes.entry(tracks[track as usize].process_id()).or_insert_with(new).steps.push(step);
    }

    /// Lets the step in which an erg was launched last until the erg's end.
    pub fn wait_for(&mut self, queue: &Track, erg: &Item) {
        let Some(process) = self.processes.get_mut(&queue.process_id()) else { return };
        match position_of(&process.steps, erg.anchor_ns).map(|position| process.steps.get_mut(position)) {
            None => process.earlier_end_ns = process.earlier_end_ns.max(erg.end_ns),
            Some(None) => {}
            Some(Some(step)) => {
                step.shown_ns.end = step.shown_ns.end.max(erg.end_ns);
                process.first_erg_ns = process.first_erg_ns.min(erg.start_ns);
            }
        }
    }

    /// Moves each step's start behind the step before, and chooses the frames: the steps of the lowest rank, or else of
    /// the first file, or else those that begin first.
    pub fn settle(&mut self, tracks: &[Track], out: &mut Output) {
        for process in self.processes.values_mut() {
            // A GPU that lags behind is still busy with earlier work when the first step begins on the CPU.
            let mut previous_end_ns = process.earlier_end_ns.min(process.first_erg_ns);
            if process.first_erg_ns == i64::MAX {
                previous_end_ns = i64::MIN;
            }
            for Step { shown_ns, .. } in &mut process.steps {
                shown_ns.start = shown_ns.start.max(previous_end_ns);
                shown_ns.end = shown_ns.end.max(shown_ns.start);
                previous_end_ns = shown_ns.end;
            }
        }
        let precedence = |(_, process): &(&u32, &ProcessSteps)| {
            let info = tracks[process.track as usize].info.process.as_ref();
            let rank = info.and_then(|info| info.rank).unwrap_or(u32::MAX);
            (rank, info.map(|info| info.namespace), process.steps[0].launches_ns.start)
        };
        if let Some((&id, process)) = self.processes.iter().min_by_key(precedence) {
            self.first_process = Some(id);
            out.frame_process = tracks[process.track as usize].process;
        }
    }

    pub fn frames(&self) -> &[Step] {
        self.first_process.map_or(&[], |id| &self.processes[&id].steps)
    }

    /// The time that decides the frame of a launch. The steps of two ranks never begin at quite the same time, so each
    /// step of a further process goes whole into the frame that holds its middle.
    pub fn time_in_frames(&self, queue: &Track, launch_ns: i64) -> i64 {
        let is_further = self.first_process != Some(queue.process_id());
        let Some(ProcessSteps { steps, .. }) = self.processes.get(&queue.process_id()).filter(|_| is_further)
        else {
            return launch_ns;
        };
        position_of(steps, launch_ns).map_or(BEFORE_PROFILING, |position| {
            steps.get(position).map_or(AFTER_ALL_FRAMES, |step| middle_ns(&step.launches_ns))
        })
    }

    /// Gives each process a track with its own steps, if several have steps.
    pub fn write_tracks(&self, tracks: &[Track], origin_ns: i64, out: &mut Output) -> Result<()> {
        if self.processes.len() < 2 {
            return Ok(());
        }
        for ProcessSteps { track, steps, .. } in self.processes.values() {
            let Track { info, process, .. } = &tracks[*track as usize];
            let name = match info.process.as_ref().map(|process| (process.rank, process.pid)) {
                Some((Some(rank), _)) => format!("rank {rank} / steps"),
                Some((None, Some(pid))) => format!("pid {pid} / steps"),
                _ => "steps".to_owned(),
            };
            let track = NewTrack { process: *process, source: Some("steps"), ..NewTrack::thread(&name) };
            let track = out.add_track(track)?;
            for (number, Step { shown_ns, .. }) in steps.iter().enumerate() {
                let start_ns = (shown_ns.start - origin_ns) as u64;
                let end_ns = (shown_ns.end - origin_ns) as u64;
                out.add_span(
                    track,
                    NewSpan::new(SpanKind::Step, &format!("Step {number}"), start_ns, end_ns),
                )?;
            }
        }
        Ok(())
    }
}
