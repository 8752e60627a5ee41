//! The shader table of a selection.

use std::cmp::Reverse;

use ergscope_model::Selection;
use ergscope_model::api::{Page, PageQuery, ShaderColumn, ShaderLine, ShaderOrder};
use ergscope_model::report::ShaderRow;
use ergscope_model::units::share;

use crate::index::Index;
use crate::index::layout::ShaderEntry;
use crate::report::measured;
use crate::select::Selected;
use crate::sum::Sum;
use crate::{Analysis, Result};

pub struct ShaderTotal<'a> {
    shader: &'a ShaderEntry,
    ergs: Sum,
    /// Whether any of its timed ergs runs another shader too, so that its own share is unknown.
    shares_ergs: bool,
    selection_ns: Option<u64>,
}

/// The shaders that the selected ergs use.
pub fn totals<'a>(index: &'a Index, selected: &Selected, order: ShaderOrder) -> Vec<ShaderTotal<'a>> {
    let by_class = selected.by_class();
    let selection_ns = by_class.iter().flatten().map(|total| total.sum).sum::<Sum>().known();
    let blank = |shader| ShaderTotal { shader, ergs: Sum::default(), shares_ergs: false, selection_ns };
    let mut totals: Vec<_> = index.catalog.shaders.iter().map(blank).collect();
    for (class, total) in index.catalog.classes.iter().zip(by_class) {
        let (Some(total), shaders) = (total, index.shaders_of(&class.key)) else { continue };
        for shader in shaders {
            totals[shader.index()].ergs += total.sum;
            totals[shader.index()].shares_ergs |= shaders.len() > 1 && class.key.timed;
        }
    }
    totals.retain(|total| total.ergs.count > 0);
    // Each sort keeps this order among its equals.
    totals.sort_by_key(|total| Reverse((total.ergs.known(), total.ergs.count)));
    match order.sort {
        ShaderColumn::Stage => {
            totals.sort_by_key(|it| Some(it.shader.id.stage).filter(|stage| !stage.leads()))
        }
        ShaderColumn::Id => totals.sort_by_key(|total| total.shader.id),
        ShaderColumn::Name => totals.sort_by_cached_key(|total| total.shader.name.to_lowercase()),
        ShaderColumn::Time => {}
        ShaderColumn::Ergs => totals.sort_by_key(|total| Reverse(total.ergs.count)),
    }
    if order.reverse {
        totals.reverse();
    }
    totals
}

impl ShaderTotal<'_> {
    pub fn row(&self) -> ShaderRow {
        let erg_time_ns = self.ergs.known();
        let gpu_time_ns = erg_time_ns.filter(|_| !self.shares_ergs);
        let (percent_erg_time, percent_gpu) =
            (share(erg_time_ns, self.selection_ns), share(gpu_time_ns, self.selection_ns));
        let mut basis = measured([("erg_time_ns", erg_time_ns), ("gpu_time_ns", gpu_time_ns)]);
        basis.extend(measured([("percent_erg_time", percent_erg_time), ("percent_gpu", percent_gpu)]));
        let registers = self.shader.registers.map(u64::from);
        basis.extend(measured([
            ("registers", registers),
            ("local_memory_bytes", self.shader.local_memory_bytes),
        ]));
        ShaderRow {
            id: self.shader.id,
            stage: self.shader.id.stage,
            name: self.shader.name.clone(),
            entry_point: self.shader.entry_point.clone(),
            hash: self.shader.hash.clone(),
            ergs: self.ergs.count,
            untimed_ergs: self.ergs.untimed,
            erg_time_ns,
            percent_erg_time,
            gpu_time_ns,
            percent_gpu,
            cycles: None,
            avg_cycles: None,
            alu_tex_instructions: None,
            alu_tex_cycles: None,
            registers: self.shader.registers,
            local_memory_bytes: self.shader.local_memory_bytes,
            basis,
        }
    }
}

impl Analysis {
    pub fn shader_page(
        &self,
        selection: &Selection,
        order: ShaderOrder,
        page: &PageQuery,
    ) -> Result<Page<ShaderLine>> {
        let totals = totals(&self.index, &Selected::new(&self.index, selection)?, order);
        let shown = totals.iter().skip(page.offset as usize).take(page.rows());
        let rows = shown.map(|total| ShaderLine { row: total.row(), colour: total.shader.colour }).collect();
        Ok(Page { total: totals.len() as u32, offset: page.offset, rows })
    }
}
