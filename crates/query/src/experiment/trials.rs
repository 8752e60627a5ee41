//! Gathers the times of an experiment's frames: of the whole frame, of the target, and of each pass.

use std::collections::{BTreeMap, BTreeSet};

use ergscope_api::Scope;
use ergscope_api::experiment::{Bound, Turn};
use ergscope_capture::schema::Trial;
use ergscope_index::{FrameRecord, Index, ResolvedScope, TimeSum, optional_time};
use ergscope_model::experiment::{Change, Target};
use ergscope_model::{PathId, Stage};

use super::judge::{self, Subject};
use super::series::{FrameKey, Series};
use crate::{Result, passes};

/// All that the frames of an experiment measured.
#[derive(Default)]
pub struct Trials {
    pub frame_time: Series,
    pub gpu_time: Series,
    /// The number of ergs in a frame, which shows whether the program reacted to a change.
    pub erg_count: Series,
    pub target: Subject,
    pub passes: BTreeMap<PathId, Subject>,
    /// For each change, and for none, the frame that shows it best.
    pub shown_frames: BTreeMap<Option<Change>, Turn>,
    /// For each change that could not reach every erg, the most ergs that it missed in any frame.
    pub missed_ergs: BTreeMap<Change, u32>,
    /// The most ergs outside the target that were changed in any frame.
    pub strayed_ergs: u32,
    /// The changes that changed any erg. The times of the others are only noise.
    pub effective: BTreeSet<Change>,
}

/// The GPU time of the ergs under one path, by their kind of work.
#[derive(Clone, Copy, Default)]
struct TimeByKind {
    draws: TimeSum,
    compute: TimeSum,
}

fn time_by_kind(index: &Index, frame: &FrameRecord) -> BTreeMap<PathId, TimeByKind> {
    let mut by_path = BTreeMap::<PathId, TimeByKind>::new();
    for id in frame.ergs() {
        let Some(first_shader) = index.shaders_of(index.class_of(id)).first() else { continue };
        let time = TimeSum::one(optional_time(index.ergs().get(id).gpu_time_ns));
        for path in index.path_and_parents(index.path_of(id)) {
            let times = by_path.entry(path).or_default();
            if first_shader.stage >= Stage::Compute {
                times.compute += time;
            } else {
                times.draws += time;
            }
        }
    }
    by_path
}

impl Trials {
    pub fn gather(index: &Index, target: &Target, rows: &[Trial]) -> Result<Self> {
        let effective = rows.iter().filter(|trial| trial.changed_ergs > 0);
        let effective = effective.filter_map(|trial| trial.change.as_ref()?.parse().ok());
        let mut trials = Self { effective: effective.collect(), ..Self::default() };
        for trial in rows {
            // A change that this version does not know is passed over, and so is a frame that is missing.
            let Ok(change) = trial.change.as_deref().map(str::parse).transpose() else { continue };
            let Some(frame) = index.frames().get(trial.frame as usize) else { continue };
            trials.count_ergs(change, trial);
            if change.is_none_or(|change| trials.effective.contains(&change)) {
                let key = (change, trial.round, frame.work.ergs.count);
                trials.add_totals(key, frame, target, trial);
                trials.add_passes(key, index, trial.frame)?;
            }
        }
        Ok(trials)
    }

    /// Notes how many ergs a frame's change reached, missed, and reached by mistake.
    fn count_ergs(&mut self, change: Option<Change>, trial: &Trial) {
        if self.shown_frames.get(&change).is_none_or(|shown| shown.changed_ergs <= trial.changed_ergs) {
            let shown = Turn { experiment: change, frame: trial.frame, changed_ergs: trial.changed_ergs };
            self.shown_frames.insert(change, shown);
        }
        if let Some(change) = change.filter(|_| trial.missed_ergs > 0) {
            let missed = self.missed_ergs.entry(change).or_default();
            *missed = trial.missed_ergs.max(*missed);
        }
        self.strayed_ergs = self.strayed_ergs.max(trial.strayed_ergs);
    }

    fn add_totals(&mut self, key: FrameKey<Change>, frame: &FrameRecord, target: &Target, trial: &Trial) {
        self.frame_time.add(key, Some(frame.duration_ns));
        self.gpu_time.add(key, frame.work.gpu_time_ns());
        self.erg_count.add(key, Some(frame.work.ergs.count.into()));
        self.target.add_frame(key, target, frame.work.gpu_time_ns(), trial);
    }

    fn add_passes(&mut self, key: FrameKey<Change>, index: &Index, frame: u32) -> Result<()> {
        let by_kind = time_by_kind(index, &index.frames()[frame as usize]);
        let scope = ResolvedScope::new(index, &Scope::frame(frame))?;
        for (path, total) in (0..).map(PathId).zip(passes::totals(index, &scope)) {
            if path == PathId::ROOT || total.first_erg.is_none() {
                continue;
            }
            let TimeByKind { draws, compute } = by_kind.get(&path).copied().unwrap_or_default();
            let pass = self.passes.entry(path).or_default();
            pass.time.add(key, total.gpu_time_ns());
            pass.draws.add(key, (draws.untimed == 0).then_some(draws.ns));
            pass.compute.add(key, (compute.untimed == 0).then_some(compute.ns));
            pass.has_compute |= compute.count > 0;
        }
        Ok(())
    }

    /// The changes that were tried.
    pub fn changes(&self) -> impl Iterator<Item = Change> {
        self.shown_frames.keys().copied().flatten()
    }

    pub fn reached_every_erg(&self, change: Change) -> bool {
        !self.missed_ergs.contains_key(&change)
    }

    /// What bounds the target or a pass on the GPU, with the evidence.
    pub fn gpu_bottleneck(&self, subject: &Subject) -> Option<(Bound, String)> {
        judge::on_the_gpu(subject, |change| self.reached_every_erg(change))
    }

    /// The evidence that the frame does not wait for the GPU.
    pub fn cpu_bottleneck(&self) -> Option<String> {
        judge::on_the_cpu(&self.frame_time, &self.gpu_time)
    }
}
