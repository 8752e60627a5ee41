//! The tables of `ergscope report`.

use std::ops::Range;

use ergscope_api::report::{Bases, ErgRow, FrameRow, FrameTimes, PassRow, Summary};
use ergscope_api::{Selection, Term};
use ergscope_capture::schema;
use ergscope_index::stats::median;
use ergscope_index::{FrameRecord, Index, Ranges, SelectedErgs, TimeSum, optional_time, term_name};
use ergscope_model::{Basis, PathId};

use crate::{Analysis, Error, Result, passes};

/// Marks each field that has a value as measured.
pub(crate) fn measured<T, const N: usize>(fields: [(&str, Option<T>); N]) -> Bases {
    fields
        .into_iter()
        .filter(|(_, value)| value.is_some())
        .map(|(name, _)| (name.to_owned(), Basis::Measured))
        .collect()
}

pub(crate) fn frame_times(mut durations_ns: Vec<u64>) -> FrameTimes {
    durations_ns.sort_unstable();
    let count = durations_ns.len();
    let ms = |ns: &u64| *ns as f64 / 1e6;
    FrameTimes {
        mean: (count > 0).then(|| ms(&durations_ns.iter().sum()) / count as f64),
        median: median(&durations_ns).map(|ns| ns / 1e6),
        p99: (count * 99).div_ceil(100).checked_sub(1).map(|rank| ms(&durations_ns[rank])),
        max: durations_ns.last().map(ms),
    }
}

/// The sum of the selected ergs' durations, and the time that at least one of them covers.
fn durations(index: &Index, selected: &SelectedErgs) -> (TimeSum, u64) {
    let ergs = index.ergs();
    let mut sum = TimeSum::default();
    selected
        .for_each_in(&selected.scope.ergs, |id| sum += TimeSum::one(optional_time(ergs.get(id).duration_ns)));
    let mut union_ns = 0;
    let mut covered_to = 0;
    let mut intervals = Vec::new();
    for (slice, _) in selected.scope.slices(index) {
        selected.for_each_in(&slice.ergs, |id| {
            let erg = ergs.get(id);
            intervals.extend(
                optional_time(erg.duration_ns).map(|duration_ns| (erg.start_ns, erg.start_ns + duration_ns)),
            );
        });
        intervals.sort();
        for (start, end) in intervals.drain(..) {
            union_ns += end.saturating_sub(start.max(covered_to));
            covered_to = covered_to.max(end);
        }
    }
    (sum, union_ns)
}

/// The frames of the scope. Where the filter picks ergs, only those that hold one.
fn matching_frames<'a>(
    index: &'a Index,
    selected: &'a SelectedErgs,
    selection: &'a Selection,
) -> impl Iterator<Item = (u32, &'a FrameRecord)> {
    let frames =
        selected.scope.frames.clone().into_iter().flatten().map(|id| (id, &index.frames()[id as usize]));
    frames.filter(|(_, frame)| selection.terms.is_empty() || selected.first_in(frame.ergs()).is_some())
}

impl Analysis {
    /// Narrows a selection to the ergs with these ids. Included terms are a union, so a selection that has some
    /// is narrowed by excluding every other id.
    pub fn narrow_to_ergs(&self, mut selection: Selection, ids: &[Range<u32>]) -> Result<Selection> {
        for range in ids {
            term_name(&self.index, &Term::Ergs(range.clone()))?;
        }
        if selection.terms.include.is_empty() {
            selection.terms.include.extend(ids.iter().cloned().map(Term::Ergs));
        } else {
            let wanted: Ranges = ids.iter().cloned().collect();
            let others = Ranges::from(0..self.index.erg_count()).subtract(&wanted);
            selection.terms.exclude.extend(others.iter().map(Term::Ergs));
        }
        Ok(selection)
    }

    pub fn summary(&self, selection: &Selection) -> Result<Summary> {
        let selected = SelectedErgs::new(&self.index, selection)?;
        let gpu_time = selected.sum();
        let (durations, union_ns) = durations(&self.index, &selected);
        let matching = || matching_frames(&self.index, &selected, selection).map(|(_, frame)| frame);
        let frames: Vec<_> = matching().filter(|it| it.disturbed == 0).map(|it| it.duration_ns).collect();
        let unattributed: TimeSum = passes::runs(&self.index, &selected.scope).sum();
        let unattributed_ns =
            (unattributed.any_timed() && selection.terms.is_empty()).then_some(unattributed.ns);
        // An import without ergs does not say that there were none.
        let has_ergs =
            |_: &u64| self.index.erg_count() > 0 || self.capture.manifest().about.imported_from.is_none();
        let gpu_time_ns = gpu_time.measured_ns().filter(has_ergs);
        let duration_sum_ns = durations.measured_ns().filter(has_ergs);
        let busy_ns = duration_sum_ns.map(|_| union_ns);
        Ok(Summary {
            frames: matching().count() as u32,
            warm_up_frames: ergscope_index::steady_state::frames(&self.index).start,
            ergs: gpu_time.count,
            untimed_ergs: gpu_time.untimed,
            shaders: self.used_shaders(&selected) as u32,
            duration_sum_ns,
            gpu_time_ns,
            unattributed_ns,
            busy_ns,
            frame_ms: frame_times(frames.clone()),
            about: self.capture.manifest().about.clone(),
            notices: self.index.catalog.notices.clone(),
            crash: self.crash()?,
            experiment: self.experiment()?.map(|it| it.verdict),
            basis: measured([
                ("duration_sum_ns", duration_sum_ns),
                ("gpu_time_ns", gpu_time_ns),
                ("unattributed_ns", unattributed_ns),
                ("busy_ns", busy_ns),
                ("frame_ms", frames.first().copied()),
            ]),
        })
    }

    pub fn frames(&self, selection: &Selection) -> Result<Vec<FrameRow>> {
        let selected = SelectedErgs::new(&self.index, selection)?;
        let rows = matching_frames(&self.index, &selected, selection).map(|(id, frame)| {
            let gpu_time_ns = frame.work.gpu_time_ns();
            let erg_time_ns = frame.work.ergs.measured_ns();
            let unattributed_ns = gpu_time_ns.and(frame.work.unattributed.measured_ns());
            FrameRow {
                program_frame: frame.program_frame,
                compiles: frame.compiles as u32,
                disturbed: frame.disturbed == 1,
                frame: id,
                start_ns: frame.start_ns,
                duration_ns: frame.duration_ns,
                gpu_time_ns,
                erg_time_ns,
                unattributed_ns,
                ergs: frame.work.ergs.count,
                untimed_ergs: frame.work.ergs.untimed,
                basis: measured([
                    ("duration_ns", Some(frame.duration_ns)),
                    ("gpu_time_ns", gpu_time_ns),
                    ("erg_time_ns", erg_time_ns),
                    ("unattributed_ns", unattributed_ns),
                ]),
            }
        });
        Ok(rows.collect())
    }

    /// There may be more ergs than fit in memory as rows, so they are visited one by one.
    pub fn ergs(
        &self,
        selection: &Selection,
        mut visit: impl FnMut(ErgRow) -> std::io::Result<()>,
    ) -> Result<()> {
        let selected = SelectedErgs::new(&self.index, selection)?;
        let Some(ids) = selected.hull() else { return Ok(()) };
        self.capture.scan(ids.start.into()..ids.end.into(), &[], |stored: schema::Erg| {
            if selected.contains(stored.id) {
                visit(self.erg_row(stored)).map_err(Error::Output)
            } else {
                Ok(())
            }
        })
    }

    pub(crate) fn erg_row(&self, stored: schema::Erg) -> ErgRow {
        let index = &self.index;
        let schema::Erg { id, kind, name, start_ns, duration_ns, gpu_time_ns, statistics, .. } = stored;
        let class = index.class_of(id);
        let has = |stage| index.shaders_of(class).iter().any(|shader| shader.stage == stage);
        let mut basis = measured([("duration_ns", duration_ns), ("gpu_time_ns", gpu_time_ns)]);
        basis.extend(measured([("overdraw", statistics.overdraw())]));
        if self.capture.manifest().about.reconstructed {
            basis.extend(start_ns.map(|_| ("start_ns".to_owned(), Basis::Estimated)));
        }
        ErgRow {
            id,
            frame: index.frame_of(id),
            kind,
            name,
            pass: Some(index.path_of(id))
                .filter(|&path| path != PathId::ROOT)
                .map(|path| index.path_text(path)),
            start_ns,
            duration_ns,
            gpu_time_ns,
            shaders: index.shaders_of(class).to_vec(),
            program: index.program(class).and_then(|program| program.name.clone()),
            queue: index.catalog.tracks[stored.track as usize].clone(),
            counters: crate::hardware::sampled(index, id),
            args: stored.args.map(|json| serde_json::from_str(&json).unwrap_or(json.into())),
            statistics: statistics.known().filter(|(it, _)| it.needs().is_none_or(has)).collect(),
            overdraw: statistics.overdraw(),
            basis,
        }
    }

    /// How many ergs of the scope lie in no pass, and their time.
    pub fn outside_passes(&self, selection: &Selection) -> Result<Option<(u32, Option<u64>)>> {
        let ergs = passes::totals(&self.index, &SelectedErgs::new(&self.index, selection)?.scope)
            [PathId::ROOT.index()]
        .own
        .ergs;
        Ok((ergs.count > 0).then(|| (ergs.count, ergs.measured_ns().filter(|_| ergs.untimed == 0))))
    }

    /// Each pass comes before the passes in it.
    pub fn passes(&self, selection: &Selection) -> Result<Vec<PassRow>> {
        let selected = SelectedErgs::new(&self.index, selection)?;
        let totals = passes::totals(&self.index, &selected.scope);
        let matches = passes::roll_up(&self.index, selected.by_path());
        let mut rows = Vec::new();
        let mut stack = vec![PathId::ROOT];
        while let Some(path) = stack.pop() {
            stack.extend(totals[path.index()].children.iter().rev());
            if path != PathId::ROOT && (selection.terms.is_empty() || matches[path.index()] > 0) {
                rows.push(passes::row(&self.index, path, &totals[path.index()]));
            }
        }
        Ok(rows)
    }
}
