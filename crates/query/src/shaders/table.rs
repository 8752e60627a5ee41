//! Which rows the shader table has, flat or under their programs.

use ergscope_api::shaders::{Grouping, ProgramRow, ShaderLine, ShaderRow, TableLine, TableQuery};
use ergscope_api::{Page, PageQuery, Selection};
use ergscope_index::SelectedErgs;
use ergscope_model::ProgramId;

use super::rows::{RowFigures, Subject};
use super::totals::ShaderTotals;
use crate::search::MIN_HASH_PREFIX;
use crate::{Analysis, Result};

/// Says whether a program is unfolded. `None` stands for a flat list of shaders.
type Unfolding<'a> = Option<&'a dyn Fn(ProgramId) -> bool>;

struct ListedRow<'a> {
    figures: RowFigures<'a>,
    /// Whether the row is a program whose shaders follow it.
    is_open: bool,
}

impl Analysis {
    /// Whether each word of the filter is somewhere in the row's texts.
    fn matches_filter(&self, row: &RowFigures, filter: &str) -> bool {
        if filter.trim().is_empty() {
            return true;
        }
        let mut text = match row.subject {
            Subject::Program(id) => self.index.program_name(&self.index.catalog.programs[id.index()]),
            Subject::Shader(shader, _) => {
                let stage = shader.id.stage.long_name();
                let hash =
                    shader.hash.as_deref().filter(|_| filter.len() >= MIN_HASH_PREFIX).unwrap_or_default();
                let status = self.status(shader);
                format!("{} {} {} {hash} {stage} {status}", shader.id, shader.name, shader.entry_point)
            }
        };
        if row.figures.never_bound {
            text += " never bound";
        }
        let text = text.to_lowercase();
        filter.to_lowercase().split_whitespace().all(|word| text.contains(word))
    }

    /// The subjects of the outermost rows. By program, those are the programs and the shaders that are in none.
    fn outer_subjects(&self, totals: &ShaderTotals, with_unused: bool, by_program: bool) -> Vec<Subject<'_>> {
        let catalog = &self.index.catalog;
        let mut subjects = Vec::new();
        if by_program {
            let programs = (0..catalog.programs.len() as u32).map(ProgramId);
            let listed = programs.filter(|&id| with_unused || totals.of_program(id).ergs.count > 0);
            subjects.extend(listed.map(Subject::Program));
        }
        for shader in &catalog.shaders {
            let is_outer = !by_program || shader.programs.is_empty();
            if is_outer && (with_unused || totals.of_shader(shader).ergs.count > 0) {
                subjects.push(Subject::Shader(shader, None));
            }
        }
        subjects
    }

    fn listed_rows(
        &self,
        selected: &SelectedErgs,
        query: &TableQuery,
        is_open: Unfolding,
    ) -> Vec<ListedRow<'_>> {
        let catalog = &self.index.catalog;
        let totals = &ShaderTotals::new(&self.index, selected);
        let shaders_of = |program: ProgramId| {
            catalog.programs[program.index()].shaders.iter().map(move |shader| {
                self.row_figures(totals, Subject::Shader(&catalog.shaders[shader.index()], Some(program)))
            })
        };
        let has_matching_shader = |row: &RowFigures| match row.subject {
            Subject::Program(id) => shaders_of(id).any(|shader| self.matches_filter(&shader, &query.q)),
            Subject::Shader(..) => false,
        };

        let subjects = self.outer_subjects(totals, query.unused, is_open.is_some());
        let mut outer_rows: Vec<_> = subjects
            .into_iter()
            .map(|subject| self.row_figures(totals, subject))
            .filter(|row| self.matches_filter(row, &query.q) || has_matching_shader(row))
            .collect();
        self.sort_shader_rows(&mut outer_rows, query);

        let mut rows = Vec::new();
        for figures in outer_rows {
            match figures.subject {
                Subject::Program(id) if is_open.is_some_and(|is_open| is_open(id)) => {
                    rows.push(ListedRow { figures, is_open: true });
                    rows.extend(shaders_of(id).map(|figures| ListedRow { figures, is_open: false }));
                }
                _ => rows.push(ListedRow { figures, is_open: false }),
            }
        }
        rows
    }

    /// One page of the viewer's table.
    pub fn shader_table(
        &self,
        selection: &Selection,
        query: &TableQuery,
        grouping: &Grouping,
        page: &PageQuery,
    ) -> Result<Page<TableLine>> {
        let selected = SelectedErgs::new(&self.index, selection)?;
        let is_pending = query.unused && self.analyse_some()?;
        // A filter unfolds the programs, so that a toggle then folds one.
        let has_filter = !query.q.trim().is_empty();
        let is_open = |id: ProgramId| grouping.toggled.0.contains(&id.0) != has_filter;
        let listed = self.listed_rows(&selected, query, grouping.by_program.then_some(&is_open));

        let total = listed.len() as u32;
        let on_page = listed.into_iter().skip(page.offset as usize).take(page.rows());
        let rows = on_page.map(|row| self.table_line(row.figures, row.is_open)).collect();
        Ok(Page { total, offset: page.offset, rows, is_pending })
    }

    /// One page of shaders, without programs.
    pub fn shader_page(
        &self,
        selection: &Selection,
        query: &TableQuery,
        page: &PageQuery,
    ) -> Result<Page<ShaderLine>> {
        let Page { total, offset, rows, is_pending } =
            self.shader_table(selection, query, &Grouping::default(), page)?;
        let shader_line = |line| match line {
            TableLine::Shader { row, colour, .. } => Some(ShaderLine { row, colour }),
            TableLine::Program { .. } => None,
        };
        Ok(Page { total, offset, rows: rows.into_iter().filter_map(shader_line).collect(), is_pending })
    }

    /// All rows, with every analysis done. Programs are unfolded.
    pub(crate) fn all_lines(
        &self,
        selected: &SelectedErgs,
        query: &TableQuery,
        by_program: bool,
    ) -> Result<Vec<TableLine>> {
        if query.unused {
            self.analyse_all(self.index.catalog.shaders.iter())?;
        }
        let listed = self.listed_rows(selected, query, by_program.then_some(&|_| true));
        Ok(listed.into_iter().map(|row| self.table_line(row.figures, row.is_open)).collect())
    }

    fn report_lines(&self, selection: &Selection, by_program: bool) -> Result<Vec<TableLine>> {
        let query = TableQuery { unused: *selection == Selection::default(), ..TableQuery::default() };
        self.all_lines(&SelectedErgs::new(&self.index, selection)?, &query, by_program)
    }

    /// The shaders of the selected ergs. For the whole capture, also those that no erg uses.
    pub fn shaders(&self, selection: &Selection) -> Result<Vec<ShaderRow>> {
        let shader = |line| if let TableLine::Shader { row, .. } = line { Some(row) } else { None };
        Ok(self.report_lines(selection, false)?.into_iter().filter_map(shader).collect())
    }

    /// The programs of the selected ergs. For the whole capture, also those that no erg uses.
    pub fn programs(&self, selection: &Selection) -> Result<Vec<ProgramRow>> {
        let program = |line| if let TableLine::Program { row, .. } = line { Some(row) } else { None };
        Ok(self.report_lines(selection, true)?.into_iter().filter_map(program).collect())
    }

    pub(crate) fn used_shaders(&self, selected: &SelectedErgs) -> usize {
        let totals = ShaderTotals::new(&self.index, selected);
        self.index.catalog.shaders.iter().filter(|shader| totals.of_shader(shader).ergs.count > 0).count()
    }
}
