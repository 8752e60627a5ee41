//! Evaluates a selection without listing its ergs.
//!
//! Scopes and terms that name ids are ranges of ids. The other terms are sets of cells. So a selection is two parts,
//! each some ranges and a set of cells, and its cost follows those and not the number of ergs.

mod group_filter;
mod scope;

use std::ops::Range;
use std::rc::Rc;

use ergscope_api::{Selection, Term};
use ergscope_model::{PathId, ShaderId};

use self::group_filter::GroupFilter;
pub use self::scope::ResolvedScope;
use crate::layout::{ErgClass, ErgGroup};
use crate::ranges::Ranges;
use crate::sum::TimeSum;
use crate::{Error, Index, Result};

/// The ergs in `ranges` that pass the sieve, if there is one.
struct Part<'a> {
    ranges: Rc<Ranges>,
    filter: Option<GroupFilter<'a>>,
}

impl Part<'_> {
    fn wants_cell(&self, group: u32) -> bool {
        self.filter.as_ref().is_none_or(|filter| filter.wants_cell(group))
    }
}

/// Some of the selected ergs of one cell.
pub struct GroupTotal<'a> {
    pub number: u32,
    pub group: &'a ErgGroup,
    pub ergs: TimeSum,
    /// The sums of [`ErgGroup::shares`].
    pub shares: &'a [u64],
}

pub struct SelectedErgs<'a> {
    index: &'a Index,
    pub scope: Rc<ResolvedScope>,
    /// The passes among the terms. `None` where the selection is the whole scope.
    pub chosen_passes: Option<Vec<PathId>>,
    /// Their ranges do not overlap.
    parts: Vec<Part<'a>>,
}

impl<'a> SelectedErgs<'a> {
    pub fn new(index: &'a Index, selection: &Selection) -> Result<Self> {
        let scope = ResolvedScope::new(index, &selection.scope)?;
        let include = &selection.terms.include;
        let exclude = &selection.terms.exclude;
        include.iter().chain(exclude).try_for_each(|term| term_name(index, term).map(drop))?;
        let allowed = scope.ergs.subtract(&id_ranges(exclude));
        let whole = if include.is_empty() { allowed.clone() } else { allowed.intersect(&id_ranges(include)) };
        let included = cells_of(index, include);
        let excluded = cells_of(index, exclude);
        let mut parts = Vec::new();
        if let Some(included) = included {
            let is_left = |group: usize| included[group] && excluded.as_ref().is_none_or(|it| !it[group]);
            let filter = Some(GroupFilter::new(index, (0..included.len()).map(is_left).collect()));
            parts.push(Part { ranges: allowed.subtract(&whole).into(), filter });
        }
        let filter =
            excluded.map(|excluded| GroupFilter::new(index, excluded.iter().map(|it| !it).collect()));
        parts.push(Part { ranges: whole.into(), filter });
        parts.retain(|part| part.ranges.hull().is_some());
        let paths =
            include.iter().filter_map(|term| if let Term::Pass(path) = term { Some(*path) } else { None });
        let chosen_passes = (!selection.terms.is_empty()).then(|| paths.collect());
        Ok(Self { index, scope: scope.into(), chosen_passes, parts })
    }

    /// Every erg of the scope.
    pub fn whole(index: &'a Index, scope: ResolvedScope) -> Self {
        let parts = vec![Part { ranges: scope.ergs.clone().into(), filter: None }];
        Self { index, scope: scope.into(), chosen_passes: None, parts }
    }

    /// The ergs of the scope that lie directly in a path.
    pub fn directly_in(index: &'a Index, scope: &Rc<ResolvedScope>, path: PathId) -> Self {
        let filter =
            Some(GroupFilter::new(index, index.groups().iter().map(|group| group.path == path.0).collect()));
        let parts = vec![Part { ranges: scope.ergs.clone().into(), filter }];
        Self { index, scope: Rc::clone(scope), chosen_passes: Some(Vec::new()), parts }
    }

    /// For searches in one lane. It may miss selected ergs of other lanes.
    pub fn narrowed_to_lane(&self, bit: u64) -> Self {
        let groups = self.index.groups();
        let narrowed = |part: &Part<'a>| Part {
            ranges: Rc::clone(&part.ranges),
            filter: part
                .filter
                .as_ref()
                .map(|it| it.narrowed(|group| groups[group as usize].lanes & bit != 0)),
        };
        let parts = self.parts.iter().map(narrowed).collect();
        Self { index: self.index, scope: Rc::clone(&self.scope), chosen_passes: None, parts }
    }

    /// Those of its ergs that use a shader.
    pub fn using_shader(&self, shader: ShaderId) -> Self {
        let index = self.index;
        let narrowed = |part: &Part<'a>| {
            let wants = |(number, group)| {
                part.wants_cell(number) && index.shaders_of(index.class(group)).contains(&shader)
            };
            Part {
                ranges: Rc::clone(&part.ranges),
                filter: Some(GroupFilter::new(index, (0..).zip(index.groups()).map(wants).collect())),
            }
        };
        let parts = self.parts.iter().map(narrowed).collect();
        Self { index, scope: Rc::clone(&self.scope), chosen_passes: Some(Vec::new()), parts }
    }

    /// The scope, without the frames that the selection's ranges of ids leave out.
    pub fn frames_with_ergs(&self) -> ResolvedScope {
        let frames = self.index.frames();
        let left_out = |ids: Range<u32>| {
            let first = frames.partition_point(|frame| frame.first_erg < ids.start);
            first as u32..frames.partition_point(|frame| frame.ergs().end <= ids.end) as u32
        };
        let allowed: Ranges = self.parts.iter().flat_map(|part| part.ranges.iter()).collect();
        let others = ResolvedScope::of_frames(
            self.index,
            &self.scope.ergs.subtract(&allowed).iter().map(left_out).collect(),
        );
        let mut scope = ResolvedScope::clone(&self.scope);
        scope.ergs = scope.ergs.subtract(&others.ergs);
        scope.passes = scope.passes.subtract(&others.passes);
        scope
    }

    /// Keeps only the ergs in `ids`.
    pub fn restrict(&mut self, ids: &Ranges) {
        self.chosen_passes.get_or_insert_default();
        self.parts.iter_mut().for_each(|part| part.ranges = part.ranges.intersect(ids).into());
    }

    pub fn contains(&self, erg: u32) -> bool {
        self.parts
            .iter()
            .any(|it| it.ranges.contains(erg) && it.filter.as_ref().is_none_or(|it| it.wants(erg)))
    }

    /// As [`SelectedErgs::contains`], where the erg's cell is at hand.
    pub fn contains_in_group(&self, erg: u32, group: u32) -> bool {
        self.parts.iter().any(|part| part.wants_cell(group) && part.ranges.contains(erg))
    }

    pub fn first_in(&self, ids: Range<u32>) -> Option<u32> {
        self.parts.iter().fold(None, |found: Option<u32>, part| {
            let first = |ids: Range<u32>| part.filter.as_ref().map_or(Some(ids.start), |it| it.first_in(ids));
            part.ranges.within(ids.start..found.unwrap_or(ids.end)).find_map(first).or(found)
        })
    }

    pub fn count_in(&self, ids: Range<u32>) -> u32 {
        let of_part = |part: &Part| -> u32 {
            let count =
                |ids: Range<u32>| part.filter.as_ref().map_or(ids.end - ids.start, |it| it.count(ids));
            part.ranges.within(ids.clone()).map(count).sum()
        };
        self.parts.iter().map(of_part).sum()
    }

    /// The selected ergs among `ids`, in order, but for the first `skip`.
    pub fn ids_in(&self, mut ids: Range<u32>, mut skip: u32) -> impl Iterator<Item = u32> + '_ {
        let mut reach = ids.end - ids.start;
        while skip > 0 && reach > 1 {
            let half = reach.div_ceil(2);
            let to = ids.end.min(ids.start + half);
            if let Some(left) = skip.checked_sub(self.count_in(ids.start..to)) {
                ids.start = to;
                skip = left;
            }
            reach = half;
        }
        std::iter::successors(self.first_in(ids.clone()), move |id| self.first_in(id + 1..ids.end))
            .skip(skip as usize)
    }

    /// Every selected erg, in order.
    pub fn ids(&self) -> impl Iterator<Item = u32> + '_ {
        self.ids_in(0..self.index.erg_count(), 0)
    }

    /// Visits the selected ergs among `ids`, in no certain order. It is a scan, and quicker than `ids_in` for many.
    pub fn for_each_in(&self, ids: &Ranges, mut visit: impl FnMut(u32)) {
        for part in &self.parts {
            for ids in ids.iter().flat_map(|ids| part.ranges.within(ids)) {
                ids.filter(|&id| part.filter.as_ref().is_none_or(|it| it.wants(id))).for_each(&mut visit);
            }
        }
    }

    /// From the first selected erg to the last.
    pub fn hull(&self) -> Option<Range<u32>> {
        let first = self.ids().next()?;
        let mut end = self.scope.ergs.hull()?.end;
        let mut last = first;
        let mut step = 64;
        while end - last > 1 {
            // The last one is mostly near the end, where looking for it is cheap.
            let from = end.saturating_sub(step).max(last + (end - last) / 2);
            match self.first_in(from..end) {
                Some(found) => last = found,
                None => (end, step) = (from, step.saturating_mul(4)),
            }
        }
        Some(first..last + 1)
    }

    /// From the first start of a selected erg to the last end.
    pub fn span_ns(&self) -> Option<Range<u64>> {
        let all = self.hull()?;
        self.index
            .ergs_by_time()
            .span(|ids| self.first_in(ids.start.max(all.start)..ids.end.min(all.end)).is_some())
    }

    /// It equals adding up each selected erg under its cell. A cell may be visited twice.
    pub fn for_each_group(&self, mut visit: impl FnMut(GroupTotal)) {
        let index = self.index;
        for part in &self.parts {
            let totals = index.erg_prefix_sums().totals(&part.ranges, |ids, sums| index.add_ergs(ids, sums));
            for (number, (&count, group)) in (0..).zip(totals.counts.iter().zip(index.groups())) {
                if count > 0 && part.wants_cell(number) {
                    let sums = &totals.sums[group.first_sum as usize..][..1 + group.shares as usize];
                    let ergs = TimeSum {
                        ns: sums[0],
                        count,
                        untimed: if index.class(group).timed { 0 } else { count },
                    };
                    visit(GroupTotal { number, group, ergs, shares: &sums[1..] });
                }
            }
        }
    }

    pub fn sum(&self) -> TimeSum {
        let mut sum = TimeSum::default();
        self.for_each_group(|total| sum += total.ergs);
        sum
    }

    /// How many selected ergs lie directly in each path.
    pub fn by_path(&self) -> Vec<u32> {
        let index = self.index;
        let mut by_path = vec![0; self.index.catalog.paths.len()];
        for part in &self.parts {
            let counts =
                (0..).zip(index.erg_prefix_sums().counts(&part.ranges).into_iter().zip(index.groups()));
            for (_, (count, group)) in
                counts.filter(|&(group, (count, _))| count > 0 && part.wants_cell(group))
            {
                by_path[group.path as usize] += count;
            }
        }
        by_path
    }
}

/// Which cells the terms take. `None` where they all name ids.
fn cells_of(index: &Index, terms: &[Term]) -> Option<Vec<bool>> {
    terms.iter().find(|term| !matches!(term, Term::Ergs(_)))?;
    let mut under = vec![false; index.catalog.paths.len()];
    for term in terms {
        if let Term::Pass(path) = term {
            under[path.index()] = true;
        }
    }
    if under.contains(&true) {
        for (id, path) in index.catalog.paths.iter().enumerate() {
            under[id] |= path.parent.is_some_and(|parent| under[parent.index()]);
        }
    }
    let takes = |class: &ErgClass| {
        terms.iter().any(|term| match term {
            Term::Shader(shader) => index.shaders_of(class).contains(shader),
            Term::Program(program) => class.program == Some(*program),
            Term::Command(command) => class.command == *command,
            Term::Pass(_) | Term::Ergs(_) => false,
        })
    };
    let taken: Vec<_> = index.catalog.classes.iter().map(takes).collect();
    Some(
        index
            .groups()
            .iter()
            .map(|group| under[group.path as usize] || taken[group.class as usize])
            .collect(),
    )
}

fn id_ranges(terms: &[Term]) -> Ranges {
    terms
        .iter()
        .filter_map(|term| if let Term::Ergs(ids) = term { Some(ids.clone()) } else { None })
        .collect()
}

/// What to call a term. It is an error if the capture does not have what the term names.
pub fn term_name(index: &Index, term: &Term) -> Result<String> {
    let catalog = &index.catalog;
    let name = match term {
        Term::Shader(id) => return index.shader(*id).map(|shader| format!("{id} {}", shader.name)),
        Term::Pass(path) => catalog.paths.get(path.index()).map(|_| index.path_text(*path)),
        Term::Program(id) => catalog.programs.get(id.index()).map(|it| index.program_name(it)),
        Term::Command(id) => catalog.commands.get(id.index()).cloned(),
        Term::Ergs(ids) if ids.start >= index.erg_count() => {
            let count = ergscope_model::units::counted(index.erg_count(), "erg");
            return Err(Error::NotFound(format!(
                "there is no erg {}: this capture has {count}, counted from 0",
                ids.start
            )));
        }
        Term::Ergs(ids) if ids.len() == 1 => Some(format!("Erg {}", ids.start)),
        Term::Ergs(ids) => Some(format!("Ergs {} to {}", ids.start, ids.end.min(index.erg_count()) - 1)),
    };
    name.ok_or_else(|| Error::NotFound(format!("this capture has nothing that the term {term} could select")))
}
