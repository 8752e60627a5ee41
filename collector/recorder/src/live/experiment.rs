//! Runs an experiment: finds its target's ergs, has the probes take turns, and keeps each turn's settled frames.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use ergscope_analysis::Analysis;
use ergscope_capture::schema::Trial;
use ergscope_model::experiment::{
    Change, Experiment, FEWEST_ROUNDS, MOST_ROUNDS, SETTLING_FRAMES, TURN_FRAMES, Target,
};
use ergscope_model::{About, List, NoticeKind};
use ergscope_probe::now_ns;
use ergscope_probe::record::Record;
use ergscope_probe::steering::{Fate, Plan};

use super::frames::{Frame, Marked};
use super::{Live, RECORDED_ONCE};
use crate::listen::Key;
use crate::tool::first_error;

/// The target must have run so often first, so that what a program draws once at its start is not spoilt.
const LEARNING_FRAMES: u32 = 3;
/// Labels that hold a frame's number make new ones for ever.
const MOST_KEYS: usize = 100_000;
/// Without a turn in so many frames and so much time, none will come.
const PATIENCE: (u32, u64) = (30, 2_000_000_000);
const MOST_OTHER_PASSES: usize = 12;

struct Runner<'a> {
    live: &'a Live,
    experiment: &'a Experiment,
    keys: HashSet<u64>,
    has_shader: HashMap<Key, bool>,
    frames_with_target: u32,
    /// Some of those that ran while the target did not.
    other_passes: BTreeSet<Arc<str>>,
    /// With the time at which it was sent.
    plan: Option<(Plan, u64)>,
    /// The current one, and how many of its frames have been seen.
    turn: Option<(u32, u64)>,
    /// The frames without a turn since the plan was sent, and how long after it the last began.
    idle: (u32, u64),
    trials: Vec<Trial>,
    missed: BTreeMap<(Change, Arc<str>), u64>,
}

fn sum_ns<'a>(ergs: impl Iterator<Item = &'a &'a Marked>) -> Option<u64> {
    ergs.map(|erg| erg.gpu_time_ns).sum()
}

impl Runner<'_> {
    /// The ergs of the target, and the others.
    fn sort<'f>(&mut self, frame: &'f Frame) -> (Vec<&'f Marked>, Vec<&'f Marked>) {
        let target = &self.experiment.target;
        let paths: HashSet<_> =
            frame.passes.iter().map(|it| &it.0).filter(|path| target.holds(path)).collect();
        frame.marked.iter().partition(|erg| {
            let key = match target {
                Target::Frame => return true,
                Target::Pass(_) => paths.contains(&erg.path).then_some(erg.mark.place),
                Target::Shader(hash) => {
                    let has = |program| {
                        let shaders = self.live.catalog.lock().shaders(program);
                        let editing = self.live.editing.lock();
                        shaders.iter().any(|it| editing.is_version_of(&it.hash, hash))
                    };
                    let has =
                        erg.program.is_some_and(|it| *self.has_shader.entry(it).or_insert_with(|| has(it)));
                    (has || self.keys.contains(&erg.mark.program)).then_some(erg.mark.program)
                }
            };
            self.keys.extend(key.filter(|_| self.keys.len() < MOST_KEYS));
            key.is_some()
        })
    }

    fn steer(&mut self) {
        let keys = (self.experiment.target != Target::Frame).then_some(&self.keys);
        if self
            .plan
            .as_ref()
            .is_none_or(|(plan, _)| plan.keys.as_ref().map(HashSet::len) != keys.map(HashSet::len))
        {
            let plan = self.live.steer(self.plan.is_none(), |plan| {
                (plan.changes, plan.keys) = (self.experiment.changes.clone(), keys.cloned());
            });
            self.plan = Some((plan, self.plan.as_ref().map_or_else(now_ns, |it| it.1)));
        }
    }

    /// The turn of a frame that had one alone, and has settled in it.
    fn settled_turn(&mut self, frame: &Frame, inside: &[&Marked]) -> Option<u32> {
        let (plan, sent_ns) = self.plan.as_ref()?;
        let turn_of = |erg: &Marked| erg.mark.turn.filter(|_| erg.mark.generation == plan.generation);
        if inside.is_empty() {
            self.turn?;
        } else if !inside.iter().any(|erg| turn_of(erg).is_some()) {
            if self.turn.is_none() {
                self.idle = (self.idle.0 + 1, frame.start_ns.saturating_sub(*sent_ns));
            }
            return None;
        }
        let turns: HashSet<_> = frame.marked.iter().filter_map(turn_of).collect();
        // A frame of copies alone has no marks.
        let going_on = self.turn.filter(|it| it.1 < TURN_FRAMES).map(|it| it.0);
        let turn = turns.iter().copied().max().or(going_on)?;
        let seen = self.turn.filter(|it| it.0 == turn).map_or(0, |it| it.1);
        self.turn = Some((turn, seen + 1));
        let has_lost =
            frame.records.iter().any(|it| matches!(it.1, Record::Notice { kind: NoticeKind::Dropped, .. }));
        (turns.len() <= 1 && seen >= SETTLING_FRAMES && !has_lost).then_some(turn)
    }

    fn round_of(&self, turn: u32) -> u32 {
        turn / (self.experiment.changes.len() as u32 + 1)
    }

    /// `None` for a frame that is left out.
    fn trial(&mut self, frame: &Frame, id: u32) -> Option<Trial> {
        let (inside, outside) = self.sort(frame);
        self.frames_with_target += u32::from(!inside.is_empty());
        if self.frames_with_target == 0 && matches!(self.experiment.target, Target::Pass(_)) {
            let room = MOST_OTHER_PASSES.saturating_sub(self.other_passes.len());
            let news = frame.passes.iter().map(|it| &it.0).filter(|it| !self.other_passes.contains(*it));
            self.other_passes.extend(Vec::from_iter(news.take(room).cloned()));
        }
        (self.frames_with_target >= LEARNING_FRAMES).then(|| self.steer())?;
        let turn = self.settled_turn(frame, &inside)?;
        let (plan, target) = (&self.plan.as_ref()?.0, &self.experiment.target);
        let (change, mut missed_ergs) = (plan.change_in(turn), 0);
        for (erg, change) in inside.iter().filter_map(|erg| Some((erg, change?))) {
            let why = match &erg.mark.fate {
                _ if !erg.is_draw && !matches!(change, Change::Skip | Change::Textures) => continue,
                Fate::Missed(why) => Arc::clone(why),
                _ if erg.mark.generation != plan.generation => RECORDED_ONCE.into(),
                _ => continue,
            };
            *self.missed.entry((change, why)).or_default() += 1;
            missed_ergs += 1;
        }
        let changed =
            |ergs: &[&Marked]| ergs.iter().filter(|erg| erg.mark.fate == Fate::Changed).count() as u32;
        let is_outermost =
            |path: &str| target.holds(path) && !path.rsplit_once('/').is_some_and(|it| target.holds(it.0));
        let has_run = *target == Target::Frame || !inside.is_empty();
        Some(Trial {
            frame: id,
            round: self.round_of(turn),
            change: change.map(|change| change.to_string()),
            changed_ergs: changed(&inside),
            missed_ergs,
            strayed_ergs: changed(&outside),
            compute_ergs: inside.iter().filter(|erg| !erg.is_draw).count() as u32,
            target_ns: match target {
                _ if !has_run => None,
                Target::Frame => None,
                Target::Pass(_) => frame.passes.iter().filter(|it| is_outermost(&it.0)).map(|it| it.1).sum(),
                Target::Shader(_) => sum_ns(inside.iter()),
            },
            draw_ns: sum_ns(inside.iter().filter(|erg| erg.is_draw)).filter(|_| has_run),
            compute_ns: sum_ns(inside.iter().filter(|erg| !erg.is_draw)).filter(|_| has_run),
        })
    }

    fn progress(&self) -> String {
        match self.turn {
            Some((turn, _)) => {
                format!("Experiment: round {} of {}", self.round_of(turn) + 1, self.experiment.rounds)
            }
            None => format!("Experiment: waiting for {} to run", self.experiment.target.words()),
        }
    }

    fn why_nothing(&self) -> String {
        if self.frames_with_target == 0 {
            let others = Vec::from_iter(self.other_passes.iter().cloned()).join(", ");
            let others = if others.is_empty() { others } else { format!("; among those that did: {others}") };
            format!("no draw or dispatch of {} ran{others}", self.experiment.target.words())
        } else if self.turn.is_none() && self.idle.0 >= PATIENCE.0 && self.idle.1 > PATIENCE.1 / 8 {
            format!(
                "its ergs cannot be changed, because {RECORDED_ONCE}; try --replace-shader, which acts from the start"
            )
        } else {
            "the program ended, or was stopped, before a change had its turn".into()
        }
    }
}

pub fn run(live: &Live, experiment: &Experiment, path: &Path) -> Result<Arc<Analysis>, String> {
    if experiment.changes.is_empty() || !(FEWEST_ROUNDS..=MOST_ROUNDS).contains(&experiment.rounds) {
        return Err(format!(
            "an experiment has one change or more, and {FEWEST_ROUNDS} to {MOST_ROUNDS} rounds"
        ));
    }
    let (frames, mut take) = (live.frames(), live.take(path)?);
    let flag = format!("{}={}", List(experiment.changes.clone()), experiment.target);
    take.about().options.insert(About::EXPERIMENT.into(), flag);
    let (keys, has_shader, frames_with_target, other_passes, plan, turn, idle, trials, missed) =
        Default::default();
    let mut runner = Runner {
        live,
        experiment,
        keys,
        has_shader,
        frames_with_target,
        other_passes,
        plan,
        turn,
        idle,
        trials,
        missed,
    };
    let mut written = Ok(());
    live.say(runner.progress());
    for frame in frames.until_stopped(live) {
        let trial = runner.trial(&frame, take.frames());
        let is_done = runner.turn.is_some_and(|(turn, _)| runner.round_of(turn) >= experiment.rounds);
        match trial.filter(|_| !is_done) {
            Some(trial) => {
                runner.trials.push(trial);
                written = take.keep(&frame);
            }
            None => take.pass_over(&frame),
        }
        if is_done
            || written.is_err()
            || (runner.turn.is_none() && runner.idle.0 >= PATIENCE.0 && runner.idle.1 >= PATIENCE.1)
        {
            break;
        }
        live.say(runner.progress());
    }
    live.steer(true, |plan| (plan.changes, plan.keys) = Default::default());
    written?;
    if runner.trials.iter().all(|trial| trial.change.is_none()) {
        take.discard();
        return Err(runner.why_nothing());
    }
    take.notice(NoticeKind::Experiment, String::new(), 1);
    for ((change, why), count) in runner.missed {
        take.notice(
            NoticeKind::NotChanged,
            format!("the experiment {change}, because {}", first_error(&why)),
            count,
        );
    }
    take.append(&runner.trials)?;
    take.finish(Some(frames))
}
