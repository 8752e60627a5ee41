//! Runs an experiment: finds its target's ergs, has the probes take turns, and keeps each turn's settled frames.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use ergscope_capture::schema::Trial;
use ergscope_model::NoticeKind;
use ergscope_model::experiment::{Change, Experiment, FEWEST_ROUNDS, MOST_ROUNDS, Target};
use ergscope_protocol::overrides::{OverridePlan, OverrideResult};
use ergscope_query::Analysis;
use ergscope_shader::tool::first_error;

use super::feeders::{Choice, MIN_FRAMES, Reason};
use super::frames::{Frame, Marked};
use super::take::Take;
use super::turns::Turns;
use super::{Live, RECORDED_ONCE};
use crate::listen::Key;

/// Labels that hold a frame's number make new ones for ever.
const MOST_KEYS: usize = 100_000;
const MAX_NAMED_PASSES: usize = 12;

/// The ergs that were left alone for one reason.
#[derive(Default)]
struct LeftAlone {
    ergs: u64,
    passes: BTreeSet<Arc<str>>,
}

impl LeftAlone {
    fn add(&mut self, erg: &Marked) {
        self.ergs += 1;
        if self.passes.len() <= MAX_NAMED_PASSES {
            self.passes.insert(if erg.path.is_empty() {
                "(in no pass)".into()
            } else {
                Arc::clone(&erg.path)
            });
        }
    }

    fn words(&self, reason: Reason) -> String {
        let named: Vec<_> = self.passes.iter().take(MAX_NAMED_PASSES).cloned().collect();
        let more = if self.passes.len() > MAX_NAMED_PASSES { " and more" } else { "" };
        format!("{}: {}{more}", reason.words(), named.join(", "))
    }
}

/// What has been found since the turns began.
#[derive(Default)]
struct Findings {
    trials: Vec<Trial>,
    missed: BTreeMap<(Change, Arc<str>), u64>,
    left_alone: BTreeMap<Reason, LeftAlone>,
}

struct Runner<'a> {
    live: &'a Live,
    experiment: &'a Experiment,
    keys: HashSet<u64>,
    has_shader: HashMap<Key, bool>,
    frames_with_target: u32,
    /// Some of those that ran while the target did not.
    other_passes: BTreeSet<Arc<str>>,
    /// Which ergs of the whole frame may change.
    choice: Choice,
    turns: Option<Turns>,
    findings: Findings,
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
                Target::Pass(_) => paths.contains(&erg.path).then_some(erg.mark.pass_key),
                Target::Shader(hash) => {
                    let has = |program| {
                        let shaders = self.live.catalog.lock().shaders(program);
                        let editing = self.live.editing.lock();
                        shaders.iter().any(|it| editing.is_version_of(&it.hash, hash))
                    };
                    let has =
                        erg.program.is_some_and(|it| *self.has_shader.entry(it).or_insert_with(|| has(it)));
                    (has || self.keys.contains(&erg.mark.program_key)).then_some(erg.mark.program_key)
                }
            };
            self.keys.extend(key.filter(|_| self.keys.len() < MOST_KEYS));
            key.is_some()
        })
    }

    fn steer(&mut self) {
        let is_whole_frame = self.experiment.target == Target::Frame;
        if is_whole_frame {
            self.choice.update(self.live);
        }
        let keys = if is_whole_frame { &self.choice.changeable } else { &self.keys };
        let assumes_no_indirect = is_whole_frame && !self.choice.has_indirect;
        let send = |is_new| {
            self.live.steer(is_new, |plan| {
                plan.changes = self.experiment.changes.clone();
                plan.keys = Some(keys.clone());
                plan.assumes_no_indirect = assumes_no_indirect;
            })
        };
        let still_holds = |plan: &OverridePlan| {
            plan.assumes_no_indirect == assumes_no_indirect
                && plan.keys.iter().all(|sent| sent.is_subset(keys))
        };
        match self.turns.as_mut().filter(|turns| still_holds(&turns.plan)) {
            Some(turns) if turns.plan.keys.as_ref().map(HashSet::len) == Some(keys.len()) => {}
            Some(turns) => turns.plan = send(false),
            // Any rounds so far changed ergs that must now be left alone, so they cannot be compared with the next.
            None => {
                self.turns = Some(Turns::new(send(true)));
                self.findings = Findings::default();
            }
        }
    }

    fn round(&self) -> Option<u32> {
        self.turns.as_ref()?.round()
    }

    /// `None` for a frame that is left out.
    fn trial(&mut self, frame: &Frame, id: u32) -> Option<Trial> {
        let (inside, outside) = self.sort(frame);
        self.frames_with_target += u32::from(!inside.is_empty());
        if self.frames_with_target == 0 && matches!(self.experiment.target, Target::Pass(_)) {
            let room = MAX_NAMED_PASSES.saturating_sub(self.other_passes.len());
            let news = frame.passes.iter().map(|it| &it.0).filter(|it| !self.other_passes.contains(*it));
            self.other_passes.extend(Vec::from_iter(news.take(room).cloned()));
        }
        (self.frames_with_target >= MIN_FRAMES).then(|| self.steer())?;
        let turn = self.turns.as_mut()?.settled(frame, &inside)?;
        let plan = &self.turns.as_ref()?.plan;
        let target = &self.experiment.target;
        let change = plan.change_in(turn);
        let mut missed_ergs = 0;
        for (erg, change) in inside.iter().filter_map(|erg| Some((erg, change?))) {
            let why_left = self.choice.why_left(&erg.mark).filter(|_| *target == Target::Frame);
            let why = match (&erg.mark.result, why_left) {
                _ if !erg.is_draw && !matches!(change, Change::Skip | Change::Textures) => continue,
                (OverrideResult::Failed(why), _) => Arc::clone(why),
                _ if erg.mark.generation != plan.generation => RECORDED_ONCE.into(),
                (_, Some(reason)) => {
                    self.findings.left_alone.entry(reason).or_default().add(erg);
                    // Rare work is not in a usual frame, so the verdict need not allow for it.
                    missed_ergs += u32::from(reason != Reason::Rare);
                    continue;
                }
                _ => continue,
            };
            *self.findings.missed.entry((change, why)).or_default() += 1;
            missed_ergs += 1;
        }
        let changed = |ergs: &[&Marked]| {
            ergs.iter().filter(|erg| erg.mark.result == OverrideResult::Changed).count() as u32
        };
        let is_outermost =
            |path: &str| target.holds(path) && !path.rsplit_once('/').is_some_and(|it| target.holds(it.0));
        let has_run = *target == Target::Frame || !inside.is_empty();
        Some(Trial {
            frame: id,
            round: self.round()?,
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
        match self.round() {
            Some(round) => format!("Experiment: round {} of {}", round + 1, self.experiment.rounds),
            None => format!("Experiment: waiting for {} to run", self.experiment.target.words()),
        }
    }

    fn why_nothing(&self) -> String {
        if self.frames_with_target == 0 {
            let others = Vec::from_iter(self.other_passes.iter().cloned()).join(", ");
            let others = if others.is_empty() { others } else { format!("; among those that did: {others}") };
            format!("no draw or dispatch of {} ran{others}", self.experiment.target.words())
        } else if self.turns.as_ref().is_some_and(Turns::seem_stuck) {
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
    let frames = live.frames();
    let mut take = Take::new(live, path)?;
    take.about().options.experiment = Some(experiment.clone());
    let mut runner = Runner {
        live,
        experiment,
        keys: HashSet::new(),
        has_shader: HashMap::new(),
        frames_with_target: 0,
        other_passes: BTreeSet::new(),
        choice: Choice::default(),
        turns: None,
        findings: Findings::default(),
    };
    let mut written = Ok(());
    live.say(runner.progress());
    for frame in frames.until_stopped(live) {
        let trial = runner.trial(&frame, take.frames());
        let is_done = runner.round() >= Some(experiment.rounds);
        match trial.filter(|_| !is_done) {
            Some(trial) => {
                runner.findings.trials.push(trial);
                written = take.keep(&frame);
            }
            None => take.pass_over(&frame),
        }
        if is_done || written.is_err() || runner.turns.as_ref().is_some_and(Turns::are_stuck) {
            break;
        }
        live.say(runner.progress());
    }
    live.steer(true, |plan| (plan.changes, plan.keys) = Default::default());
    written?;
    if runner.findings.trials.iter().all(|trial| trial.change.is_none()) {
        take.discard();
        return Err(runner.why_nothing());
    }
    take.notice(NoticeKind::Experiment, String::new(), 1);
    for (reason, left) in runner.findings.left_alone {
        take.notice(NoticeKind::LeftAlone, left.words(reason), left.ergs);
    }
    for ((change, why), count) in runner.findings.missed {
        take.notice(
            NoticeKind::NotChanged,
            format!("the experiment {change}, because {}", first_error(&why)),
            count,
        );
    }
    take.append(&runner.findings.trials)?;
    take.finish(Some(frames))
}
