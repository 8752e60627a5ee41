//! The shader table's columns: what each is called, what it means, and what its cells say.

use ergscope_api::List;
use ergscope_api::shaders::{Column, Figures, ShaderRow, Status, TableLine};
use ergscope_model::Basis;
use ergscope_model::units::{self, UNKNOWN, counted};

pub struct Heading {
    pub name: &'static str,
    pub width_px: u32,
    pub definition: &'static str,
}

#[rustfmt::skip]
pub fn heading(column: Column) -> Heading {
    let (name, width_px, definition) = match column {
        Column::Id => ("Id", 104, "The shader's id within this capture. Tick shaders to compare them."),
        Column::Name => ("Name", 124, "The program's own name for it, else its source file and entry point, else its hash"),
        Column::Time => ("GPU time µs", 84, "Its share of the GPU time of the selected ergs. A draw is split between its stages by counters (sampled), or by invocations × cycles (estimated)."),
        Column::Percent => ("% GPU", 62, "Its GPU time over all GPU time of the selection, unattributed time included"),
        Column::Ergs => ("# Ergs", 50, "How many selected ergs use it"),
        Column::AvgCycles => ("Avg Cycles", 74, "Estimated: the cost per invocation within a large batch, with latency hidden. Each instruction counts once, whatever the branches and loops. A program has the sum."),
        Column::Cycles => ("Cycles", 66, "Estimated: the cost of one invocation, with memory latency. Each instruction counts once, whatever the branches and loops. A program has the sum."),
        Column::AluTexInstructions => ("ALU/TEX instr.", 92, "Estimated: arithmetic instructions for each texture instruction. A program has the mean. A dash: it reads no texture."),
        Column::AluTexCycles => ("ALU/TEX cycles", 100, "Estimated: cycles of arithmetic for each cycle of texture reads. A program has the mean. A dash: it reads no texture."),
        Column::Registers => ("Registers", 66, "Registers per thread, as the driver or CUPTI gives them. Over several programs or shaders, the most."),
        Column::LocalMemory => ("Local bytes", 76, "Local memory per thread, which holds spilled registers and indexed arrays, as the driver or CUPTI gives it"),
        Column::Occupancy => ("Occupancy", 76, "The share of a shader unit's warp slots that its registers let it fill"),
        Column::Status => ("Status", 200, "Source or Binary, what the driver gave of it, and whether no erg of the capture used it"),
        Column::DebugInfo => ("Debug info", 190, "The debug info in its code, or the compiler flag that would add it"),
        Column::Stage => ("Stage", 66, "Sorts pixel and compute shaders first, the costliest at the top"),
        Column::ErgTime => ("Erg time µs", 82, "Measured: the GPU time of the selected ergs that use it. A draw counts in full for each of its stages."),
        Column::Invocations => ("Invocations", 92, "Measured: how often it ran in the selected ergs"),
        Column::Instructions => ("Instructions", 80, "Its SPIR-V or SASS instructions, with a function's counted at each call"),
        Column::Hash => ("Hash", 240, "Identifies its code across captures, whatever the debug info"),
    };
    Heading { name, width_px, definition }
}

pub fn is_number(column: Column) -> bool {
    column.number(&Figures::default()).is_some()
}

/// In the table's order. The id always shows.
pub fn shown(chosen: Option<&List<Column>>) -> Vec<Column> {
    let is_shown = |it: &Column| {
        chosen.map_or(*it <= Column::Stage, |chosen| *it == Column::Id || chosen.0.contains(it))
    };
    Column::ALL.iter().copied().filter(is_shown).collect()
}

#[derive(Debug, Default, PartialEq)]
pub struct Cell {
    pub text: String,
    /// How the number came about, as a class that marks it.
    pub basis: &'static str,
    pub tooltip: String,
}

fn plain(text: impl ToString) -> Cell {
    Cell { text: text.to_string(), tooltip: text.to_string(), basis: "" }
}

fn decimal(value: f64) -> String {
    let tenths = (value * 10.0).round() as u64;
    format!("{}.{}", units::count(tenths / 10), tenths % 10)
}

fn number(column: Column, figures: &Figures, field: &str, value: f64, frames: Option<f64>) -> Cell {
    let mean = value / frames.unwrap_or(1.0);
    let text = match column {
        Column::Time | Column::ErgTime => units::microseconds(mean),
        Column::Percent | Column::Occupancy => units::percent(Some(value)),
        Column::Ergs if frames.is_some() => decimal(mean),
        Column::Invocations => units::count(mean.round() as u64),
        Column::AvgCycles | Column::Cycles => decimal(value),
        Column::AluTexInstructions | Column::AluTexCycles => format!("{value:.2}"),
        _ => units::count(value as u64),
    };
    let is_share = matches!(column, Column::Time | Column::Percent);
    let (basis, meaning) = match figures.basis.get(field) {
        _ if is_share && figures.gpu_time_unreliable => (
            "unreliable",
            "An unreliable estimate: a shader of these ergs has a loop whose count is not known.",
        ),
        Some(Basis::Estimated) if is_share => {
            ("estimated", "Estimated: the ergs' measured time, split by invocations × cycles.")
        }
        Some(Basis::Estimated) => ("estimated", "Estimated."),
        Some(Basis::Sampled) => {
            ("sampled", "Sampled: the ergs' measured time, split by the warps of each stage.")
        }
        _ => ("", "Measured."),
    };
    let mut tooltip = meaning.to_owned();
    let untimed = if is_share || column == Column::ErgTime { figures.untimed_ergs } else { 0 };
    let unsplit = if is_share { figures.unsplit_ergs } else { 0 };
    for (ergs, why) in [(untimed, "without a time"), (unsplit, "whose time cannot be split")] {
        if ergs > 0 {
            tooltip += &format!(" It leaves out {} {why}.", counted(ergs, "erg"));
        }
    }
    let is_bound = unsplit > 0 || (untimed > 0 && column != Column::Percent);
    Cell { text: if is_bound { format!("≥ {text}") } else { text }, basis, tooltip }
}

fn status(row: Option<&ShaderRow>, figures: &Figures) -> Cell {
    let code = row.map(|row| match row.status {
        Status::Source => "Source",
        Status::Binary => "Binary",
        Status::Analysing => "Being analysed",
        Status::Unreadable => "Unreadable",
        Status::NoCode => "No code",
    });
    let driver = match (figures.has_driver_code, figures.has_driver_statistics) {
        (true, true) => Some("driver code and statistics"),
        (true, false) => Some("driver code"),
        (false, has_statistics) => has_statistics.then_some("driver statistics"),
    };
    let words: Vec<_> =
        [code, figures.never_bound.then_some("never bound"), driver].into_iter().flatten().collect();
    let cell = plain(words.join(", "));
    let problem = figures.why_unknown.get("cycles").filter(|_| row.is_some());
    Cell { tooltip: problem.map_or(cell.tooltip, |problem| format!("{}\n{problem}", cell.text)), ..cell }
}

fn debug_info(row: &ShaderRow) -> Cell {
    let has = row.debug_info.iter().map(|it| it.word()).collect::<Vec<_>>().join(", ");
    match (&row.debug_flag, has.is_empty()) {
        (None, true) => plain(UNKNOWN),
        (None, false) => plain(has),
        (Some(flag), true) => plain(format!("none; add {flag}")),
        (Some(flag), false) => plain(format!("{has}; add {flag}")),
    }
}

/// With `frames`, sums are shown as means over that many.
pub fn shader_cell(column: Column, row: &ShaderRow, frames: Option<f64>) -> Cell {
    match column {
        Column::Id => plain(row.id),
        Column::Name => plain(&row.name),
        Column::Stage => plain(row.stage.long_name()),
        Column::Status => status(Some(row), &row.figures),
        Column::DebugInfo => debug_info(row),
        Column::Hash => plain(row.hash.as_deref().unwrap_or(UNKNOWN)),
        _ => figure(column, &row.figures, frames),
    }
}

fn figure(column: Column, figures: &Figures, frames: Option<f64>) -> Cell {
    match column.number(figures) {
        Some((field, Some(value))) => number(column, figures, field, value, frames),
        Some((field, None)) => {
            Cell { tooltip: figures.why_unknown.get(field).cloned().unwrap_or_default(), ..plain(UNKNOWN) }
        }
        None => Cell::default(),
    }
}

pub fn cell(column: Column, line: &TableLine, frames: Option<f64>) -> Cell {
    match (line, column) {
        (TableLine::Shader { row, .. }, _) => shader_cell(column, row, frames),
        (TableLine::Program { row, .. }, Column::Id) => plain(format!("#{}", row.id.0)),
        (TableLine::Program { row, .. }, Column::Name) => plain(&row.name),
        (TableLine::Program { .. }, Column::Stage) => plain("Program"),
        (TableLine::Program { row, .. }, Column::Status) => status(None, &row.figures),
        (TableLine::Program { row, .. }, _) => figure(column, &row.figures, frames),
    }
}

/// With tabs between the cells, for a spreadsheet or a chat.
pub fn as_text(columns: &[Column], lines: &[TableLine], frames: Option<f64>) -> String {
    let text = |column: Column, line: &TableLine| {
        let Cell { text, basis, .. } = cell(column, line, frames);
        let text = units::inert(text.replace(char::is_control, " ").replace('"', "″"));
        if basis == "unreliable" { text + " (unreliable)" } else { text }
    };
    let name = |&column: &Column| {
        let is_estimated = lines.iter().any(|line| cell(column, line, frames).basis == "estimated");
        format!("{}{}", heading(column).name, if is_estimated { " ≈" } else { "" })
    };
    let head: Vec<_> = columns.iter().map(name).collect();
    let rows = lines.iter().map(|line| columns.iter().map(|&column| text(column, line)).collect());
    std::iter::once(head).chain(rows).map(|cells: Vec<_>| cells.join("\t") + "\n").collect()
}

#[cfg(test)]
mod tests {
    use ergscope_api::shaders::ProgramRow;
    use ergscope_model::ProgramId;

    use super::*;

    #[test]
    fn a_copy_keeps_names_as_text_and_says_what_a_number_leaves_out() {
        let figures = Figures {
            gpu_time_ns: Some(9000),
            unsplit_ergs: 1,
            gpu_time_unreliable: true,
            ..Figures::default()
        };
        let row = ProgramRow { id: ProgramId(4), name: "=1\t+\n2".into(), shaders: Vec::new(), figures };
        let columns = shown(Some(&"registers,time,name".parse().unwrap()));
        let text = as_text(&columns, &[TableLine::Program { row, colour: None, is_open: false }], Some(2.0));
        assert_eq!(text, "Id\tName\tGPU time µs\tRegisters\n#4\t'=1 + 2\t≥ 4.5 (unreliable)\t–\n");
    }
}
