//! The results of a capture that is an experiment.

mod judge;
mod series;

use std::collections::{BTreeMap, BTreeSet};

use ergscope_api::experiment::{Bound, Effect, Measure, Results, Turn, Verdict};
use ergscope_api::{Scope, Selection};
use ergscope_capture::schema::Trial;
use ergscope_index::{Index, SelectedErgs, TimeSum, optional_time};
use ergscope_model::experiment::{Change, FEWEST_ROUNDS, Target};
use ergscope_model::units::counted;
use ergscope_model::{NoticeKind, PathId, Stage};
use judge::Subject;
pub use series::Series;

use crate::{Analysis, Result, passes};

const MOST_PASSES: usize = 300;

#[derive(Default)]
struct Gathered {
    frame_time: Series,
    gpu_time: Series,
    ergs: Series,
    target: Subject,
    passes: BTreeMap<PathId, Subject>,
    turns: BTreeMap<Option<Change>, Turn>,
    /// The most in any frame.
    missed: BTreeMap<Change, u32>,
    strayed: u32,
    /// Those that changed any erg. The times of the others are noise.
    effective: BTreeSet<Change>,
}

impl Gathered {
    fn add(&mut self, index: &Index, target: &Target, trial: &Trial) -> Result<()> {
        let change = trial.change.as_deref().map(str::parse).transpose();
        let (Ok(change), Some(frame)) = (change, index.frames().get(trial.frame as usize)) else {
            return Ok(());
        };
        let shown = Turn { experiment: change, frame: trial.frame, changed_ergs: trial.changed_ergs };
        if self.turns.get(&change).is_none_or(|it| it.changed_ergs <= shown.changed_ergs) {
            self.turns.insert(change, shown);
        }
        if let Some(change) = change.filter(|_| trial.missed_ergs > 0) {
            let most = self.missed.entry(change).or_default();
            *most = trial.missed_ergs.max(*most);
        }
        self.strayed = self.strayed.max(trial.strayed_ergs);
        if change.is_some_and(|it| !self.effective.contains(&it)) {
            return Ok(());
        }
        let turn = (change, trial.round, frame.work.ergs.count);
        self.frame_time.add(turn, Some(frame.duration_ns));
        self.gpu_time.add(turn, frame.work.gpu_time_ns());
        self.ergs.add(turn, Some(frame.work.ergs.count.into()));
        self.target
            .time
            .add(turn, if *target == Target::Frame { frame.work.gpu_time_ns() } else { trial.target_ns });
        self.target.draws.add(turn, trial.draw_ns);
        self.target.compute.add(turn, trial.compute_ns);
        self.target.has_compute |= trial.compute_ergs > 0;

        // The draws and the compute work under each path.
        let mut kinds = BTreeMap::<PathId, [TimeSum; 2]>::new();
        for id in frame.ergs() {
            let Some(first) = index.shaders_of(index.class_of(id)).first() else { continue };
            for path in index.path_and_parents(index.path_of(id)) {
                kinds.entry(path).or_default()[usize::from(first.stage >= Stage::Compute)] +=
                    TimeSum::one(optional_time(index.ergs().get(id).gpu_time_ns));
            }
        }
        let scope = SelectedErgs::new(index, &Selection::of(Scope::frame(trial.frame)))?.scope;
        let totals = (0..).map(PathId).zip(passes::totals(index, &scope));
        for (path, total) in totals.filter(|(path, it)| *path != PathId::ROOT && it.first_erg.is_some()) {
            let pass = self.passes.entry(path).or_default();
            let [draws, compute] = kinds.remove(&path).unwrap_or_default();
            pass.time.add(turn, total.gpu_time_ns());
            pass.draws.add(turn, (draws.untimed == 0).then_some(draws.ns));
            pass.compute.add(turn, (compute.untimed == 0).then_some(compute.ns));
            pass.has_compute |= compute.count > 0;
        }
        Ok(())
    }

    fn changes(&self) -> impl Iterator<Item = Change> {
        self.turns.keys().copied().flatten()
    }

    fn judge(&self, subject: &Subject) -> Option<(Bound, String)> {
        judge::on_the_gpu(subject, |change| !self.missed.contains_key(&change))
    }

    fn rows(&self, measure: Measure, name: &str, series: &Series, bound: Option<Bound>) -> Vec<Effect> {
        let base_ns = series.base_ns().map(i64::unsigned_abs);
        let row = |experiment| {
            let difference = series.difference(experiment);
            let change_ns = difference.as_ref().map(|it| it.median_ns);
            let (low_ns, high_ns) = difference.as_ref().and_then(|it| it.interval_ns).unzip();
            let mut effect = Effect {
                experiment,
                measure,
                name: name.to_owned(),
                rounds: difference.map_or(0, |it| it.rounds),
                base_ns,
                change_ns,
                low_ns,
                high_ns,
                change_percent: change_ns
                    .zip(base_ns.filter(|&ns| ns > 0))
                    .map(|(change, base)| 100.0 * change as f64 / base as f64),
                bound,
                basis: Default::default(),
            };
            effect.basis = ergscope_api::experiment::EFFECTS.bases(&effect);
            effect
        };
        self.changes().map(row).collect()
    }

    fn conclusion(&self, target: &Target) -> (Option<Bound>, String) {
        let rounds_of = |series: &Series| {
            self.changes().filter_map(|it| Some(series.difference(it)?.rounds)).max().unwrap_or(0)
        };
        let rounds = rounds_of(&self.frame_time);
        let own_rounds = rounds_of(&self.target.time);
        let lacking =
            [Change::Skip, Change::Scissor].into_iter().filter(|&it| !self.turns.contains_key(&Some(it)));
        let lacking = Vec::from_iter(lacking.map(Change::word)).join(" and ");
        let subject = format!("T{}", &target.words()[1..]);
        let cpu = judge::on_the_cpu(&self.frame_time, &self.gpu_time).filter(|_| *target == Target::Frame);
        match (cpu, self.judge(&self.target)) {
            _ if self.effective.is_empty() => (None, "No conclusion: no erg was changed.".into()),
            _ if rounds < FEWEST_ROUNDS => (
                None,
                format!("No conclusion: it ran for {}, and needs {FEWEST_ROUNDS}.", counted(rounds, "round")),
            ),
            (Some(why), _) => (
                Some(Bound::Cpu),
                format!("{subject} is bound by the CPU, or waits for the display or a limiter: {why}."),
            ),
            (_, Some((bound, why))) => {
                (Some(bound), format!("{subject} is bound by {}: {why}.", bound.words()))
            }
            _ if self.target.time.base_ns().is_none() => (
                None,
                format!(
                    "{subject} has no time of its own in these frames and this timing. The frame and its passes show the change."
                ),
            ),
            _ if own_rounds < FEWEST_ROUNDS => (
                None,
                format!(
                    "No conclusion: {} could be compared in {} of {rounds}, and needs {FEWEST_ROUNDS}. Run more rounds.",
                    target.words(),
                    counted(own_rounds, "round")
                ),
            ),
            _ if !lacking.is_empty() => {
                (None, format!("No conclusion from these experiments alone. Add {lacking}."))
            }
            _ if judge::is_too_noisy(&self.target.time) => (
                None,
                format!(
                    "No conclusion: the times are too noisy in these {rounds} rounds. Run more rounds, close other programs, and hold the camera still."
                ),
            ),
            _ if self.missed.contains_key(&Change::Skip) || self.missed.contains_key(&Change::Scissor) => {
                (None, "No conclusion: the bottleneck may be among the ergs that ran unchanged.".into())
            }
            _ => (
                None,
                format!(
                    "{subject} has no one bottleneck in these experiments: none surely takes half of its time."
                ),
            ),
        }
    }

    fn caveats(&self, target: &Target, is_opengl: bool) -> Vec<String> {
        let mut all = Vec::new();
        if let Some(why) =
            judge::on_the_cpu(&self.frame_time, &self.gpu_time).filter(|_| *target != Target::Frame)
        {
            all.push(format!("The frame does not wait for the GPU: {why}."));
        }
        if !self.missed.contains_key(&Change::Skip)
            && judge::on_the_cpu(&self.frame_time, &self.gpu_time).is_none()
        {
            all.extend(judge::unreached(&self.target.time));
        }
        for change in self.changes() {
            if let Some(&missed) = self.missed.get(&change) {
                all.push(format!(
                    "{}: {} a frame could not be changed; a notice says why.",
                    change.title(),
                    counted(missed, "erg")
                ));
            } else if self.turns[&Some(change)].changed_ergs == 0 {
                all.push(format!("{}: no erg had anything to change.", change.title()));
            }
            let moved = self
                .ergs
                .difference(change)
                .filter(|it| it.interval_ns.is_some_and(|it| it.0 > 0 || it.1 < 0));
            all.extend(moved.map(|it| {
                let more = format!("{:+} ergs", it.median_ns);
                format!(
                    "{}: the program reacted, with {more} a frame, as occlusion culling does.",
                    change.title()
                )
            }));
        }
        if self.frame_time.is_uneven() {
            all.push("The frames differ widely in their ergs. A frame's times are means over three in a row, and a pass's are of the frames that have it.".into());
        }
        if self.strayed > 0 {
            let ergs = counted(self.strayed, "erg");
            all.push(format!("{ergs} a frame outside the pass changed too: same program, and the same labels in their command buffer."));
        }
        if is_opengl && self.changes().any(|it| it != Change::Skip) {
            all.push("In OpenGL, each change but skipping costs the CPU time at every draw, which is in the frame time.".into());
        }
        all
    }
}

impl Analysis {
    /// `None` for a capture that is no experiment.
    pub fn experiment(&self) -> Result<Option<Results>> {
        let index = &self.index;
        let about = &self.capture.manifest().about;
        let Some(target) = about.options.experiment.as_ref().map(|experiment| experiment.target.clone())
        else {
            return Ok(None);
        };
        let trials = self.capture.read_all::<Trial>()?;
        let effective =
            trials.iter().filter(|it| it.changed_ergs > 0).filter_map(|it| it.change.as_ref()?.parse().ok());
        let mut all = Gathered { effective: effective.collect(), ..Gathered::default() };
        trials.iter().try_for_each(|trial| all.add(index, &target, trial))?;

        let (bound, conclusion) = all.conclusion(&target);
        let is_whole = target == Target::Frame;
        let of_target = all.judge(&all.target).map(|it| it.0);
        let mut rows =
            all.rows(Measure::FrameTime, "Frame time", &all.frame_time, bound.filter(|_| is_whole));
        rows.extend(all.rows(Measure::GpuTime, "GPU time", &all.gpu_time, of_target.filter(|_| is_whole)));
        if !is_whole {
            rows.extend(all.rows(Measure::Target, "Target", &all.target.time, of_target));
        }
        let mut passes: Vec<_> = all.passes.iter().collect();
        passes.sort_by_cached_key(|(path, pass)| (std::cmp::Reverse(pass.time.base_ns()), **path));
        passes.truncate(MOST_PASSES);
        passes.sort_by_cached_key(|(path, _)| {
            Vec::from_iter(Vec::from_iter(index.path_and_parents(**path)).into_iter().rev())
        });
        for (&path, pass) in passes {
            let path = index.path_text(path);
            let bound = all.judge(pass).filter(|_| is_whole || target.holds(&path));
            rows.extend(all.rows(Measure::Pass, &path, &pass.time, bound.map(|it| it.0)));
        }
        let left_alone =
            index.catalog.notices.iter().filter(|notice| notice.kind() == Some(NoticeKind::LeftAlone));
        let mut caveats: Vec<_> = left_alone.map(|notice| notice.message.clone()).collect();
        caveats.extend(
            all.caveats(&target, about.devices.iter().any(|device| device.api.starts_with("OpenGL"))),
        );
        let verdict = Verdict { target, bound, conclusion, caveats };
        Ok(Some(Results { verdict, turns: all.turns.into_values().collect(), rows }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The conclusion from ten rounds of 100 ns, in which skipping leaves 2 ns and a scissor these times in turn.
    fn conclusion(scissor_ns: [u64; 2]) -> String {
        let mut all = Gathered::default();
        for round in 0..10 {
            let scissor_ns = scissor_ns[round as usize % 2];
            for (change, ns) in [(None, 100), (Some(Change::Skip), 2), (Some(Change::Scissor), scissor_ns)] {
                all.turns.insert(change, Turn { experiment: change, frame: 0, changed_ergs: 1 });
                all.effective.extend(change);
                for series in [&mut all.frame_time, &mut all.gpu_time, &mut all.target.time] {
                    series.add((change, round, 1), Some(ns));
                }
            }
        }
        all.conclusion(&Target::Frame).1
    }

    #[test]
    fn noise_is_not_taken_for_an_even_split() {
        assert!(conclusion([5, 70]).contains("too noisy"));
        assert!(conclusion([45, 55]).contains("too noisy"));
        assert!(conclusion([50, 51]).contains("no one bottleneck"));
        assert!(conclusion([5, 40]).contains("bound by pixels"));
    }
}
