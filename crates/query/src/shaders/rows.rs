//! The row of a shader or a program, with the basis of each number and the reason for each gap.

use ergscope_api::shaders::*;
use ergscope_index::{DriverFacts, ShaderEntry, TimeSplit};
use ergscope_model::units::share;
use ergscope_model::{Basis, ProgramId};

use super::totals::{Total, Totals};
use crate::Analysis;

/// A shader, a shader within a program, or a program.
#[derive(Clone, Copy)]
pub enum Subject<'a> {
    Shader(&'a ShaderEntry, Option<ProgramId>),
    Program(ProgramId),
}

/// A row before its texts, which only the rows of one page need.
pub struct Draft<'a> {
    pub subject: Subject<'a>,
    pub figures: Figures,
    split: TimeSplit,
}

/// Cycles are summed. Ratios are averaged over the shaders that have one.
fn together(all: &[Estimates]) -> Estimates {
    let rounded = |value: f64| (value * 100.0).round() / 100.0;
    let sum = |field: fn(&Estimates) -> Option<f64>| all.iter().map(field).sum::<Option<f64>>().map(rounded);
    let mean = |field: fn(&Estimates) -> Option<f64>| {
        let known: Vec<_> = all.iter().filter_map(field).collect();
        (!known.is_empty()).then(|| rounded(known.iter().sum::<f64>() / known.len() as f64))
    };
    if all.is_empty() || all.iter().any(|it| it.cycles.is_none()) {
        return Estimates::default();
    }
    Estimates {
        instructions: Some(all.iter().filter_map(|it| it.instructions).fold(0, u64::saturating_add)),
        cycles: sum(|it| it.cycles),
        avg_cycles: sum(|it| it.avg_cycles),
        alu_tex_instructions: mean(|it| it.alu_tex_instructions),
        alu_tex_cycles: mean(|it| it.alu_tex_cycles),
    }
}

impl Analysis {
    fn estimates(&self, shader: &ShaderEntry) -> Estimates {
        self.analysed(shader)
            .and_then(|it| it.cost.as_ref().ok())
            .map(|cost| cost.estimates())
            .unwrap_or_default()
    }

    pub(super) fn draft<'a>(&self, totals: &Totals, subject: Subject<'a>) -> Draft<'a> {
        let programs = &self.index.catalog.programs;
        let shaders = &self.index.catalog.shaders;
        let (total, estimates, driver, has_run) = match subject {
            Subject::Shader(shader, None) => {
                (totals.of_shader(shader), self.estimates(shader), shader.driver, shader.analysed.is_some())
            }
            Subject::Shader(shader, Some(id)) => {
                let driver =
                    programs[id.index()].linked_shader(shader.id).map(|link| link.driver).unwrap_or_default();
                (totals.within(id, shader.id), self.estimates(shader), driver, programs[id.index()].has_run)
            }
            Subject::Program(id) => {
                let program = &programs[id.index()];
                let all: Vec<_> =
                    program.shaders.iter().map(|it| self.estimates(&shaders[it.index()])).collect();
                let driver = program
                    .linked_shaders
                    .iter()
                    .map(|link| link.driver)
                    .fold(DriverFacts::default(), DriverFacts::merge);
                (totals.of_program(id), together(&all), driver, program.has_run)
            }
        };
        let Total { ergs, own, split, invocations, is_uncounted } = total;
        let figures = Figures {
            ergs: ergs.count,
            untimed_ergs: ergs.untimed,
            unsplit_ergs: own.untimed - ergs.untimed,
            erg_time_ns: ergs.measured_ns(),
            percent_erg_time: share(ergs.measured_ns(), totals.selection.gpu_time_ns()),
            gpu_time_ns: own.measured_ns(),
            percent_gpu: share(own.measured_ns(), totals.selection.gpu_time_ns()),
            gpu_time_unreliable: split == TimeSplit::Unreliable,
            invocations: Some(invocations).filter(|_| !is_uncounted),
            estimates,
            resources: driver.resources,
            never_bound: !has_run,
            has_driver_statistics: driver.has_statistics,
            has_driver_code: driver.code.is_some(),
            ..Figures::default()
        };
        Draft { subject, figures, split }
    }

    fn why_unknown(&self, column: Column, subject: Subject, figures: &Figures) -> String {
        use Column::*;
        let shader = if let Subject::Shader(shader, _) = subject { Some(shader) } else { None };
        let reason = match column {
            Time | Percent | ErgTime if figures.erg_time_ns.is_none() => {
                "Its ergs have no time. The notices say why."
            }
            Percent if figures.gpu_time_ns.is_some() => "The selected ergs have no GPU time.",
            Time | Percent => {
                "Its ergs' time cannot be split between their shaders: that needs the invocations and the code of each."
            }
            Invocations if shader.is_none() => "Each of its shaders has its own.",
            Invocations => "Not all of its ergs have pipeline statistics that count this stage.",
            Registers | LocalMemory | Occupancy if shader.is_some_and(|it| it.programs.is_empty()) => {
                "No program has it, so the driver never compiled it."
            }
            Occupancy if figures.resources.registers.is_some() => {
                "The size of this GPU's register file is not known."
            }
            Registers | LocalMemory | Occupancy if figures.has_driver_statistics => {
                "None of the driver's statistics is known to mean this. The side-by-side pane lists them."
            }
            Registers | LocalMemory | Occupancy => {
                "The driver gave no statistics of its code. Vulkan needs VK_KHR_pipeline_executable_properties for them, and \
                 OpenGL has none."
            }
            _ if figures.estimates.cycles.is_some() => "It reads no texture.",
            _ => match shader.map(|shader| self.analysed(shader).and_then(|it| it.cost.as_ref().err())) {
                Some(Some(problem)) => problem,
                Some(None) => "It is still being analysed.",
                None => "Not all of its shaders have an analysis.",
            },
        };
        reason.to_owned()
    }

    pub(super) fn status(&self, shader: &ShaderEntry) -> Status {
        let Some(analysed) = self.analysed(shader) else { return Status::Analysing };
        let file = analysed.file.as_deref().filter(|name| !name.is_empty());
        let is_found =
            || self.has_source_file(file.unwrap_or(ergscope_shader::SourceDir::file_of(&shader.name)));
        if analysed.status == Status::Binary && is_found() { Status::Source } else { analysed.status }
    }

    pub(super) fn line(&self, Draft { subject, mut figures, split }: Draft, is_open: bool) -> TableLine {
        use Column::*;
        for &column in Column::ALL.iter().filter(|&&column| column != Ergs) {
            let Some((field, value)) = column.number(&figures) else { continue };
            let basis = match (column, split) {
                (Time | Percent, TimeSplit::Sampled) => Basis::Sampled,
                (Time | Percent, TimeSplit::Whole)
                | (ErgTime | Invocations | Instructions | Registers | LocalMemory, _) => Basis::Measured,
                _ => Basis::Estimated,
            };
            if value.is_some() {
                figures.basis.insert(field.to_owned(), basis);
            } else {
                figures.why_unknown.insert(field.to_owned(), self.why_unknown(column, subject, &figures));
            }
        }
        figures.basis.extend(crate::report::measured([("percent_erg_time", figures.percent_erg_time)]));
        let catalog = &self.index.catalog;
        match subject {
            Subject::Shader(shader, program) => {
                let analysed = self.analysed(shader);
                let row = ShaderRow {
                    id: shader.id,
                    stage: shader.id.stage,
                    name: shader.name.clone(),
                    entry_point: shader.entry_point.clone(),
                    hash: shader.hash.clone(),
                    status: self.status(shader),
                    debug_info: analysed.map(|it| it.debug_info.clone()).unwrap_or_default(),
                    debug_flag: analysed.and_then(|it| it.debug_flag.clone()),
                    figures,
                };
                TableLine::Shader { row, colour: shader.colour, program }
            }
            Subject::Program(id) => {
                let program = &catalog.programs[id.index()];
                let row = ProgramRow {
                    id,
                    name: self.index.program_name(program),
                    shaders: program.shaders.clone(),
                    figures,
                };
                let colour = program.lead_shader().and_then(|lead| catalog.shaders[lead.index()].colour);
                TableLine::Program { row, colour, is_open }
            }
        }
    }
}
