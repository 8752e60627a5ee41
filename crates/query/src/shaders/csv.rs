//! The viewer's shader table as CSV, in the viewer's order and with its programs unfolded.

use std::io;

use ergscope_api::Selection;
use ergscope_api::shaders::{PROGRAMS, SHADERS, ShaderRow, TableLine, TableQuery};
use ergscope_api::table::{Column, Output};
use ergscope_index::SelectedErgs;

use crate::tables::CsvLines;
use crate::{Analysis, Error, Result};

fn cell(column: &Column<ShaderRow>, line: &TableLine) -> String {
    match line {
        TableLine::Shader { row, .. } => column.kind.csv_cell(&column.value(row)),
        TableLine::Program { row, .. } => match PROGRAMS.column(column.name) {
            Some(column) if column.name != "id" => column.kind.csv_cell(&column.value(row)),
            _ => String::new(),
        },
    }
}

fn write(lines: &[TableLine], by_program: bool, mut csv: CsvLines) -> io::Result<()> {
    let columns = SHADERS.columns_in(Output::Csv);
    let program_heading = by_program.then(|| "program".to_owned());
    csv.write(program_heading.into_iter().chain(columns.iter().map(|column| column.csv_name())))?;
    for line in lines {
        let program = match line {
            TableLine::Shader { program, .. } => *program,
            TableLine::Program { row, .. } => Some(row.id),
        };
        let program_cell = by_program.then(|| program.map(|id| id.0.to_string()).unwrap_or_default());
        csv.write(program_cell.into_iter().chain(columns.iter().map(|column| cell(column, line))))?;
    }
    csv.flush()
}

impl Analysis {
    /// By program, a first column has the program's id, and a program's own row has no shader id.
    pub fn shader_csv(&self, selection: &Selection, query: &TableQuery, by_program: bool) -> Result<Vec<u8>> {
        let lines = self.all_lines(&SelectedErgs::new(&self.index, selection)?, query, by_program)?;
        let mut bytes = Vec::new();
        write(&lines, by_program, CsvLines::new(&mut bytes)).map_err(Error::Output)?;
        Ok(bytes)
    }
}
