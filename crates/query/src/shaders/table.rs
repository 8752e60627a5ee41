//! Which rows the table has, and in which order.

use std::cmp::Reverse;

use ergscope_api::shaders::*;
use ergscope_api::{Page, PageQuery, Selection};
use ergscope_index::SelectedErgs;
use ergscope_model::ProgramId;

use super::rows::{Draft, Subject};
use super::totals::Totals;
use crate::{Analysis, Result};

impl Analysis {
    fn matches(&self, draft: &Draft, filter: &str) -> bool {
        if filter.trim().is_empty() {
            return true;
        }
        let mut text = match draft.subject {
            Subject::Program(id) => self.index.program_name(&self.index.catalog.programs[id.index()]),
            Subject::Shader(it, _) => {
                let stage = it.id.stage.long_name();
                let hash = it.hash.as_deref().unwrap_or_default();
                // A short word such as "a" or "2" would be in most hashes.
                let hash = if filter.len() >= 6 { hash } else { "" };
                format!("{} {} {} {hash} {stage} {}", it.id, it.name, it.entry_point, self.status(it))
            }
        };
        text += if draft.figures.never_bound { " never bound" } else { "" };
        let text = text.to_lowercase();
        filter.to_lowercase().split_whitespace().all(|word| text.contains(word))
    }

    /// For the columns that hold no numbers. Programs come before the shaders that are in none.
    fn rank(&self, draft: &Draft, column: Column) -> (bool, u64, Option<String>) {
        let shader = match (draft.subject, column) {
            (Subject::Shader(shader, _), _) => shader,
            (Subject::Program(id), Column::Id) => return (false, id.0.into(), None),
            (Subject::Program(id), Column::Name) => {
                return (
                    false,
                    0,
                    Some(self.index.program_name(&self.index.catalog.programs[id.index()]).to_lowercase()),
                );
            }
            (Subject::Program(_), _) => return (draft.figures.ergs == 0, 0, None),
        };
        let stage = shader.id.stage;
        let number = |number: u64| (true, number, None);
        match column {
            Column::Id => number((stage as u64) << 32 | u64::from(shader.id.number)),
            Column::Name => (true, 0, Some(shader.name.to_lowercase())),
            Column::Hash => (true, 0, shader.hash.clone()),
            Column::Status => {
                number((self.status(shader) as u64) << 1 | u64::from(draft.figures.never_bound))
            }
            Column::DebugInfo => number(!self.analysed(shader).map_or(0, |it| it.debug_info.len() as u64)),
            _ => (draft.figures.ergs == 0, if stage.leads() { 0 } else { 1 + stage as u64 }, None),
        }
    }

    fn sort(&self, drafts: &mut [Draft], &TableQuery { sort, reverse, .. }: &TableQuery) {
        // Each sort has this order among its equals.
        let by_cost = |Draft { figures: it, .. }: &Draft| {
            Reverse((it.ergs > 0, it.gpu_time_ns.or(it.erg_time_ns), it.ergs))
        };
        if sort.number(&Figures::default()).is_none() {
            drafts.sort_by_cached_key(|draft| (self.rank(draft, sort), by_cost(draft)));
            if reverse {
                drafts.reverse();
            }
            return;
        }
        drafts.sort_by_cached_key(|draft| {
            // No number here is negative, so their bits are in their order.
            let bits = sort.number(&draft.figures).and_then(|(_, value)| value).map(|it| it.abs().to_bits());
            (bits.is_none(), bits.map(|bits| if reverse { bits } else { !bits }), by_cost(draft))
        });
    }

    /// Each row, and whether it is an unfolded program.
    pub(super) fn drafts(
        &self,
        selected: &SelectedErgs,
        query: &TableQuery,
        is_open: Option<&dyn Fn(ProgramId) -> bool>,
    ) -> Vec<(Draft<'_>, bool)> {
        let catalog = &self.index.catalog;
        let totals = Totals::new(&self.index, selected);
        let draft = |subject| self.draft(&totals, subject);
        let within = |id: ProgramId| {
            let shaders = catalog.programs[id.index()].shaders.iter();
            shaders.map(move |shader| draft(Subject::Shader(&catalog.shaders[shader.index()], Some(id))))
        };
        let programs = (0..catalog.programs.len() as u32).map(ProgramId).filter(|_| is_open.is_some());
        let programs = programs.filter(|&id| query.unused || totals.of_program(id).ergs.count > 0);
        let shaders = catalog.shaders.iter().filter(|shader| is_open.is_none() || shader.programs.is_empty());
        let shaders = shaders.filter(|shader| query.unused || totals.of_shader(shader).ergs.count > 0);
        let subjects = programs.map(Subject::Program).chain(shaders.map(|it| Subject::Shader(it, None)));
        let has_match = |it: &Draft| matches!(it.subject, Subject::Program(id) if within(id).any(|it| self.matches(&it, &query.q)));
        let mut top: Vec<_> =
            subjects.map(draft).filter(|it| self.matches(it, &query.q) || has_match(it)).collect();
        self.sort(&mut top, query);
        let mut rows = Vec::new();
        for draft in top {
            let open = match draft.subject {
                Subject::Program(id) => Some(id).filter(|&id| is_open.is_some_and(|is_open| is_open(id))),
                Subject::Shader(..) => None,
            };
            rows.push((draft, open.is_some()));
            rows.extend(open.into_iter().flat_map(within).map(|draft| (draft, false)));
        }
        rows
    }

    pub fn shader_table(
        &self,
        selection: &Selection,
        query: &TableQuery,
        grouping: &Grouping,
        page: &PageQuery,
    ) -> Result<Page<TableLine>> {
        let selected = SelectedErgs::new(&self.index, selection)?;
        let is_pending = query.unused && self.catch_up(self.index.catalog.shaders.iter(), false)?;
        let is_open = |id: ProgramId| grouping.toggled.0.contains(&id.0) == query.q.trim().is_empty();
        let drafts = self.drafts(&selected, query, grouping.by_program.then_some(&is_open));
        let total = drafts.len() as u32;
        let shown = drafts.into_iter().skip(page.offset as usize).take(page.rows());
        let rows = shown.map(|(draft, is_open)| self.line(draft, is_open)).collect();
        Ok(Page { total, offset: page.offset, rows, is_pending })
    }

    pub fn shader_page(
        &self,
        selection: &Selection,
        query: &TableQuery,
        page: &PageQuery,
    ) -> Result<Page<ShaderLine>> {
        let Page { total, offset, rows, is_pending } =
            self.shader_table(selection, query, &Grouping::default(), page)?;
        let flat = |line| {
            if let TableLine::Shader { row, colour, .. } = line {
                Some(ShaderLine { row, colour })
            } else {
                None
            }
        };
        Ok(Page { total, offset, rows: rows.into_iter().filter_map(flat).collect(), is_pending })
    }

    /// All rows, with every analysis done. Programs are unfolded.
    pub(crate) fn lines(
        &self,
        selected: &SelectedErgs,
        query: &TableQuery,
        by_program: bool,
    ) -> Result<Vec<TableLine>> {
        self.catch_up(self.index.catalog.shaders.iter().filter(|_| query.unused), true)?;
        let drafts = self.drafts(selected, query, by_program.then_some(&|_| true));
        Ok(drafts.into_iter().map(|(draft, is_open)| self.line(draft, is_open)).collect())
    }

    fn report_lines(&self, selection: &Selection, by_program: bool) -> Result<Vec<TableLine>> {
        let query = TableQuery { unused: *selection == Selection::default(), ..TableQuery::default() };
        self.lines(&SelectedErgs::new(&self.index, selection)?, &query, by_program)
    }

    /// Without any filter, also those that no erg uses.
    pub fn shaders(&self, selection: &Selection) -> Result<Vec<ShaderRow>> {
        Ok(self.report_lines(selection, false)?.iter().filter_map(TableLine::shader).cloned().collect())
    }

    pub fn programs(&self, selection: &Selection) -> Result<Vec<ProgramRow>> {
        let program = |line| if let TableLine::Program { row, .. } = line { Some(row) } else { None };
        Ok(self.report_lines(selection, true)?.into_iter().filter_map(program).collect())
    }

    pub(crate) fn used_shaders(&self, selected: &SelectedErgs) -> usize {
        let totals = Totals::new(&self.index, selected);
        self.index.catalog.shaders.iter().filter(|shader| totals.of_shader(shader).ergs.count > 0).count()
    }
}
