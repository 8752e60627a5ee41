//! Runs an experiment: finds its target's ergs, has the probes run trials, and keeps each trial's settled frames.

mod results;
mod safety;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use ergscope_capture::schema::Trial;
use ergscope_model::experiment::{
    Change, Experiment, FEWEST_ROUNDS, MAX_EXPERIMENT_ROUNDS, Target, USUAL_ROUNDS,
};
use ergscope_protocol::overrides::{OverridePlan, OverrideResult};
use ergscope_query::Analysis;
use ergscope_query::experiment::DECISIVE_CHANGES;
use ergscope_recorder::items::ObjectKey;
use results::{MAX_NAMED_PASSES, Results};
use safety::{Exclusion, SafePrograms};

use crate::capture::LiveCapture;
use crate::frame::{LiveFrame, TaggedErg};
use crate::program::{Generation, RECORDED_ONCE, RunningProgram};
use crate::trials::Trials;
use crate::usage::MIN_FRAMES;

/// Bounds the keys in a plan. Labels that hold a frame's number make new ones for ever.
const MAX_KEYS: usize = 100_000;
/// While noise hides the result, the usual rounds are run again, up to this many in all.
const MAX_NOISY_ROUNDS: u32 = 4 * USUAL_ROUNDS;

struct Runner<'a> {
    program: &'a RunningProgram,
    experiment: &'a Experiment,
    planned_rounds: u32,
    /// The keys by which the probes know the target's ergs.
    target_keys: HashSet<u64>,
    /// Whether each program has the target's shader.
    has_target_shader: HashMap<ObjectKey, bool>,
    frames_with_target: u32,
    /// Some passes that ran while the target did not, for the message if it never does.
    other_passes: BTreeSet<Arc<str>>,
    /// What may be changed if the target is the whole frame.
    safe_programs: SafePrograms,
    trials: Option<Trials>,
    results: Results,
}

fn sum_ns<'a>(ergs: impl Iterator<Item = &'a &'a TaggedErg>) -> Option<u64> {
    ergs.map(|erg| erg.gpu_time_ns).sum()
}

fn count_changed(ergs: &[&TaggedErg]) -> u32 {
    ergs.iter().filter(|erg| erg.tag.result == OverrideResult::Changed).count() as u32
}

impl<'a> Runner<'a> {
    fn new(program: &'a RunningProgram, experiment: &'a Experiment) -> Self {
        Self {
            program,
            experiment,
            planned_rounds: experiment.rounds,
            target_keys: HashSet::new(),
            has_target_shader: HashMap::new(),
            frames_with_target: 0,
            other_passes: BTreeSet::new(),
            safe_programs: SafePrograms::default(),
            trials: None,
            results: Results::default(),
        }
    }

    fn uses_shader(&mut self, program: ObjectKey, hash_prefix: &str) -> bool {
        *self.has_target_shader.entry(program).or_insert_with(|| {
            let shaders = self.program.catalog.lock().shaders(program);
            let edits = self.program.edits.lock();
            shaders.iter().any(|shader| edits.is_version_of(&shader.hash, hash_prefix))
        })
    }

    /// Returns the ergs of the target and then the others, and notes the keys of the former.
    fn partition<'f>(&mut self, frame: &'f LiveFrame) -> (Vec<&'f TaggedErg>, Vec<&'f TaggedErg>) {
        let target = &self.experiment.target;
        let paths: HashSet<_> =
            frame.passes.iter().map(|pass| &pass.path).filter(|path| target.holds(path)).collect();
        frame.tagged_ergs.iter().partition(|erg| {
            let key = match target {
                Target::Frame => return true,
                Target::Pass(_) => paths.contains(&erg.path).then_some(erg.tag.pass_key),
                Target::Shader(hash) => {
                    // A variant has lost the shader, but has the key of the program that it was made from.
                    let is_target = erg.program.is_some_and(|program| self.uses_shader(program, hash))
                        || self.target_keys.contains(&erg.tag.program_key);
                    is_target.then_some(erg.tag.program_key)
                }
            };
            if self.target_keys.len() < MAX_KEYS {
                self.target_keys.extend(key);
            }
            key.is_some()
        })
    }

    /// Sends the probes a plan, unless the one that they have covers all of the target's ergs so far.
    fn update_plan(&mut self) {
        let is_whole_frame = self.experiment.target == Target::Frame;
        if is_whole_frame {
            self.safe_programs.update(self.program);
        }
        let keys = if is_whole_frame { &self.safe_programs.changeable } else { &self.target_keys };
        let assumes_no_indirect = is_whole_frame && !self.safe_programs.has_indirect;
        let send = |generation| {
            self.program.change_plan(generation, |plan| {
                plan.changes = self.experiment.changes.clone();
                plan.keys = Some(keys.clone());
                plan.assumes_no_indirect = assumes_no_indirect;
            })
        };
        let is_still_safe = |plan: &OverridePlan| {
            plan.assumes_no_indirect == assumes_no_indirect
                && plan.keys.iter().all(|sent| sent.is_subset(keys))
        };

        match self.trials.as_mut().filter(|trials| is_still_safe(&trials.plan)) {
            Some(trials) if trials.plan.keys.as_ref().map(HashSet::len) == Some(keys.len()) => {}
            Some(trials) => trials.plan = send(Generation::Same),
            // Any rounds so far changed ergs that must now be left alone, so they cannot be compared with the next.
            None => {
                self.trials = Some(Trials::new(send(Generation::New)));
                self.results = Results::default();
            }
        }
    }

    fn round(&self) -> Option<u32> {
        self.trials.as_ref()?.round()
    }

    fn note_other_passes(&mut self, frame: &LiveFrame) {
        for pass in &frame.passes {
            if self.other_passes.len() < MAX_NAMED_PASSES {
                self.other_passes.insert(Arc::clone(&pass.path));
            }
        }
    }

    /// Notes the target's ergs that did not get `change`, and returns how many of them the verdict must allow for.
    fn count_missed(&mut self, inside: &[&TaggedErg], change: Change, generation: u32) -> u32 {
        let is_whole_frame = self.experiment.target == Target::Frame;
        let applies_to = |erg: &&&TaggedErg| erg.is_draw || matches!(change, Change::Skip | Change::Textures);
        let mut missed = 0;
        for erg in inside.iter().filter(applies_to) {
            if let OverrideResult::Failed(why) = &erg.tag.result {
                self.results.add_unchanged(change, Arc::clone(why));
                missed += 1;
            } else if erg.tag.generation != generation {
                self.results.add_unchanged(change, RECORDED_ONCE.into());
                missed += 1;
            } else if is_whole_frame && let Some(exclusion) = self.safe_programs.why_excluded(&erg.tag) {
                self.results.add_excluded(exclusion, erg);
                // Rare work is not in a usual frame, so the verdict need not allow for it.
                missed += u32::from(exclusion != Exclusion::Rare);
            }
        }
        missed
    }

    /// Returns the time of a target other than the whole frame. `inside` are its ergs.
    fn target_ns(&self, frame: &LiveFrame, inside: &[&TaggedErg]) -> Option<u64> {
        let target = &self.experiment.target;
        let is_outermost = |path: &str| {
            target.holds(path) && !path.rsplit_once('/').is_some_and(|(parent, _)| target.holds(parent))
        };
        match target {
            _ if inside.is_empty() => None,
            Target::Frame => None,
            Target::Pass(_) => {
                frame.passes.iter().filter(|pass| is_outermost(&pass.path)).map(|pass| pass.gpu_time_ns).sum()
            }
            Target::Shader(_) => sum_ns(inside.iter()),
        }
    }

    /// Returns the row of a frame that would have the id `frame_id` in the capture, or `None` if it is to be left out.
    fn observe(&mut self, frame: &LiveFrame, frame_id: u32) -> Option<Trial> {
        let (inside, outside) = self.partition(frame);
        self.frames_with_target += u32::from(!inside.is_empty());
        if self.frames_with_target == 0 && matches!(self.experiment.target, Target::Pass(_)) {
            self.note_other_passes(frame);
        }
        if self.frames_with_target < MIN_FRAMES {
            return None;
        }
        self.update_plan();

        let trials = self.trials.as_mut()?;
        let trial = trials.settled_trial(frame, &inside)?;
        let change = trials.plan.change_in(trial);
        let generation = trials.plan.generation;
        let has_run = self.experiment.target == Target::Frame || !inside.is_empty();
        Some(Trial {
            frame: frame_id,
            round: self.round()?,
            change: change.map(|change| change.to_string()),
            changed_ergs: count_changed(&inside),
            missed_ergs: change.map_or(0, |change| self.count_missed(&inside, change, generation)),
            strayed_ergs: count_changed(&outside),
            compute_ergs: inside.iter().filter(|erg| !erg.is_draw).count() as u32,
            target_ns: self.target_ns(frame, &inside),
            draw_ns: sum_ns(inside.iter().filter(|erg| erg.is_draw)).filter(|_| has_run),
            compute_ns: sum_ns(inside.iter().filter(|erg| !erg.is_draw)).filter(|_| has_run),
        })
    }

    /// Whether the planned rounds have run. It plans more if the user has left their number alone, and they were noisy.
    fn is_done(&mut self) -> bool {
        let has_run = |runner: &Self| runner.round() >= Some(runner.planned_rounds);
        // Without these changes, no number of rounds gives a conclusion.
        let can_conclude = DECISIVE_CHANGES.iter().all(|change| self.experiment.changes.contains(change));
        let may_go_on =
            can_conclude && self.experiment.rounds == USUAL_ROUNDS && self.planned_rounds < MAX_NOISY_ROUNDS;
        if has_run(self) && may_go_on && self.results.target.needs_more_rounds() {
            self.planned_rounds += USUAL_ROUNDS;
        }
        has_run(self)
    }

    fn add_row(&mut self, frame: &LiveFrame, row: Trial) {
        let change = row.change.as_ref().and_then(|change| change.parse().ok());
        // The times of a change that changes nothing are only noise.
        if change.is_none() || row.changed_ergs > 0 {
            let key = (change, row.round, frame.ergs as u32);
            self.results.target.add_frame(key, &self.experiment.target, frame.gpu_time_ns, &row);
        }
        self.results.rows.push(row);
    }

    fn show_progress(&self) {
        self.program.set_task(match self.round() {
            Some(round) => format!("Experiment: round {} of {}", round + 1, self.planned_rounds),
            None => format!("Experiment: waiting for {} to run", self.experiment.target.words()),
        });
    }

    fn keep_settled_frames(
        &mut self,
        frames: impl Iterator<Item = Arc<LiveFrame>>,
        capture: &mut LiveCapture,
    ) -> Result<(), String> {
        self.show_progress();
        for frame in frames {
            let row = self.observe(&frame, capture.frame_count());
            let is_done = self.is_done();
            if let Some(row) = row.filter(|_| !is_done) {
                self.add_row(&frame, row);
                capture.keep(&frame)?;
            } else {
                capture.skip(&frame);
            }
            if is_done || self.trials.as_ref().is_some_and(Trials::are_stuck) {
                break;
            }
            self.show_progress();
        }
        Ok(())
    }

    fn why_no_result(&self) -> String {
        if self.frames_with_target == 0 {
            let others = Vec::from_iter(self.other_passes.iter().cloned()).join(", ");
            let others = if others.is_empty() { others } else { format!("; among those that did: {others}") };
            format!("no draw or dispatch of {} ran{others}", self.experiment.target.words())
        } else if self.trials.as_ref().is_some_and(Trials::seem_stuck) {
            format!(
                "its ergs cannot be changed, because {RECORDED_ONCE}; try --replace-shader, which acts from the start"
            )
        } else {
            "the program ended, or was stopped, before a change had its turn".into()
        }
    }
}

/// Runs the experiment on the frames from now on, and writes its capture to `path`.
pub fn run(program: &RunningProgram, experiment: &Experiment, path: &Path) -> Result<Arc<Analysis>, String> {
    if experiment.changes.is_empty() || !(FEWEST_ROUNDS..=MAX_EXPERIMENT_ROUNDS).contains(&experiment.rounds)
    {
        return Err(format!(
            "an experiment has one change or more, and {FEWEST_ROUNDS} to {MAX_EXPERIMENT_ROUNDS} rounds"
        ));
    }
    program.require_probe_frames("an experiment")?;
    let frames = program.subscribe();
    let mut capture = LiveCapture::create(program, path)?;
    capture.writer().about().options.experiment = Some(experiment.clone());

    let mut runner = Runner::new(program, experiment);
    let written = runner.keep_settled_frames(frames.until_cancelled(), &mut capture);
    program.change_plan(Generation::New, |plan| {
        plan.changes.clear();
        plan.keys = None;
    });
    written?;

    if runner.results.rows.iter().all(|row| row.change.is_none()) {
        capture.discard();
        return Err(runner.why_no_result());
    }
    runner.results.add_to(&mut capture)?;
    capture.finish(Some(frames))
}
