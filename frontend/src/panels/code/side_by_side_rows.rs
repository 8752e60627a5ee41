//! The rows that compare several shaders, each with a cell for every shader.

use std::collections::BTreeMap;

use ergscope_api::shaders::{ShaderColumn, ShaderFacts, Unit};
use ergscope_api::stalls::StallSource;
use ergscope_model::counters::{STALL_PREFIX, title};
use ergscope_model::units::{UNKNOWN, count, counted, percent};

use crate::panels::shaders::columns::{Cell, heading, shader_cell};

pub struct Row {
    pub name: String,
    pub definition: String,
    pub cells: Vec<Cell>,
}

pub struct Section {
    pub title: &'static str,
    pub rows: Vec<Row>,
    pub why_empty: String,
}

/// The name and the definition of a kind of instruction.
fn unit_name(unit: Unit) -> (&'static str, &'static str) {
    match unit {
        Unit::Float => ("Float", "Floating-point arithmetic"),
        Unit::Integer => ("Integer", "Integer arithmetic, logic and moves"),
        Unit::Special => ("Special", "Functions such as sin, sqrt and division, and conversions"),
        Unit::Texture => ("Texture", "Samples and fetches"),
        Unit::Memory => ("Memory", "Buffers, shared memory, indexed arrays and atomics"),
        Unit::Attribute => ("Attribute", "Inputs and outputs of the stage"),
        Unit::Flow => ("Flow", "Branches and barriers"),
        Unit::Free => ("Free", "What a compiler removes, such as copies and loads of variables"),
    }
}

fn cell(text: Option<String>, basis: &'static str) -> Cell {
    Cell {
        basis: if text.is_some() { basis } else { "" },
        text: text.unwrap_or(UNKNOWN.to_owned()),
        ..Cell::default()
    }
}

/// Adds up the values of each name, and returns the names with the largest sum first.
fn by_size<'a>(values: impl Iterator<Item = (&'a str, f64)>) -> Vec<&'a str> {
    let mut sums = BTreeMap::<&str, f64>::new();
    for (name, value) in values {
        *sums.entry(name).or_default() += value;
    }
    let mut names: Vec<_> = sums.keys().copied().collect();
    names.sort_by(|a, b| sums[b].total_cmp(&sums[a]));
    names
}

/// The sections of the table. With `frames`, sums are shown as means over that many.
pub fn sections(
    all: &[ShaderFacts],
    frames: Option<f64>,
    stalls: StallSource,
    why_no_stalls: String,
) -> Vec<Section> {
    let row = |name: &str, definition: &str, cell: &dyn Fn(&ShaderFacts) -> Cell| Row {
        name: name.to_owned(),
        definition: definition.to_owned(),
        cells: all.iter().map(cell).collect(),
    };
    let of_table = |names: &[&str]| {
        let columns = names.iter().filter_map(|name| name.parse::<ShaderColumn>().ok());
        let figure_row = |column: ShaderColumn| {
            row(&heading(column), column.declaration().tooltip, &|facts| {
                shader_cell(column, &facts.row, frames)
            })
        };
        columns.map(figure_row).collect()
    };
    let by_unit = |units: &[Unit], cell: &dyn Fn(&ShaderFacts, Unit) -> Cell| {
        let unit_row = |&unit: &Unit| {
            let (name, definition) = unit_name(unit);
            row(name, definition, &|facts| cell(facts, unit))
        };
        units.iter().map(unit_row).collect()
    };
    let mut statistics: Vec<_> = all.iter().flat_map(|facts| &facts.driver_statistics).collect();
    let mut seen = std::collections::BTreeSet::new();
    statistics.retain(|statistic| seen.insert(&statistic.name));
    let statistics = statistics.into_iter().map(|wanted| {
        let value = |facts: &ShaderFacts| {
            facts
                .driver_statistics
                .iter()
                .find(|statistic| statistic.name == wanted.name)
                .map(|statistic| statistic.value.clone())
        };
        row(&wanted.name, &wanted.description, &|facts| cell(value(facts), ""))
    });
    let reasons = by_size(
        all.iter().flat_map(|facts| &facts.stalls).map(|share| (share.reason.as_str(), share.percent)),
    );
    let reasons = reasons.into_iter().map(|reason| {
        row(
            title(&format!("{STALL_PREFIX}{reason}")),
            "Its share of the warp-cycles of the ergs that the shader leads",
            &|facts| {
                let share =
                    facts.stalls.iter().find(|share| share.reason == reason).map(|share| share.percent);
                // Samples of instructions have every reason, so there one that is missing is zero.
                let share =
                    share.or((stalls == StallSource::Instructions && facts.stall_samples > 0).then_some(0.0));
                let basis =
                    if facts.stall_samples < stalls.enough_samples() { "unreliable" } else { "sampled" };
                Cell {
                    tooltip: counted(facts.stall_samples, "sample"),
                    ..cell(share.map(|share| percent(Some(share))), basis)
                }
            },
        )
    });
    let opcodes = by_size(
        all.iter().flat_map(|facts| &facts.opcodes).map(|(name, count)| (name.as_str(), *count as f64)),
    );
    let opcodes = opcodes.into_iter().map(|name| {
        row(name, "", &|facts| {
            cell((!facts.opcodes.is_empty()).then(|| count(*facts.opcodes.get(name).unwrap_or(&0))), "")
        })
    });
    let section = |title, rows, why_empty: &str| Section { title, rows, why_empty: why_empty.to_owned() };
    let instructions =
        |facts: &ShaderFacts, unit| cell(facts.mix.get(&unit).map(|mix| count(mix.instructions)), "");
    let cycles = |facts: &ShaderFacts, unit| {
        cell(facts.mix.get(&unit).map(|mix| count(mix.cycles.round() as u64)), "estimated")
    };
    vec![
        section("In the selection", of_table(&["time", "percent", "ergs", "invocations"]), ""),
        section(
            "Cost",
            of_table(&["avg_cycles", "cycles", "alu_tex_instructions", "alu_tex_cycles", "instructions"]),
            "",
        ),
        section("Resources", of_table(&["registers", "local_memory", "occupancy"]), ""),
        section("Instruction mix", by_unit(Unit::ALL, &instructions), ""),
        section("Cycles by kind", by_unit(&Unit::ALL[..Unit::Free as usize], &cycles), ""),
        section("Driver statistics", statistics.collect(), "The driver gave none for these shaders."),
        section("Stalls", reasons.collect(), &why_no_stalls),
        section("Opcodes", opcodes.collect(), "None of these shaders has an analysis."),
    ]
}
