//! The shader table as CSV.

use ergscope_api::Selection;
use ergscope_api::shaders::{TableLine, TableQuery};
use ergscope_index::SelectedErgs;
use ergscope_model::units::inert;
use serde_json::{Value, json};

use crate::{Analysis, Error, Result};

/// The JSON fields that CSV has, with `.` into an object.
#[rustfmt::skip]
pub const SHADER_FIELDS: &[&str] = &[
    "id", "stage", "name", "hash", "ergs", "untimed_ergs", "unsplit_ergs", "erg_time_ns", "percent_erg_time",
    "gpu_time_ns", "percent_gpu", "basis.gpu_time_ns", "gpu_time_unreliable", "invocations", "instructions",
    "cycles", "avg_cycles", "alu_tex_instructions", "alu_tex_cycles", "registers", "local_memory_bytes",
    "occupancy_percent", "status", "never_bound", "has_driver_statistics", "has_driver_code", "debug_info",
    "debug_flag",
];

/// Null is empty, and a list has spaces between its items.
pub fn csv_text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(csv_text).collect::<Vec<_>>().join(" "),
        value => value.to_string(),
    }
}

impl Analysis {
    /// By program, a first column has the program's id, and a program's own row has no shader id.
    pub fn shader_csv(&self, selection: &Selection, query: &TableQuery, by_program: bool) -> Result<Vec<u8>> {
        let lines = self.lines(&SelectedErgs::new(&self.index, selection)?, query, by_program)?;
        let fields = || by_program.then_some("program").into_iter().chain(SHADER_FIELDS.iter().copied());
        let write = || {
            let mut out = csv::Writer::from_writer(Vec::new());
            out.write_record(fields().map(|field| field.replace('.', "_")))?;
            for line in lines {
                let (mut row, id, program) = match line {
                    TableLine::Shader { row, program, .. } => (json!(row), Some(row.id), program),
                    TableLine::Program { row, .. } => (json!(row), None, Some(row.id)),
                };
                row["id"] = json!(id);
                row["program"] = json!(program);
                let cell =
                    |field: &str| inert(csv_text(field.split('.').fold(&row, |value, key| &value[key])));
                out.write_record(fields().map(cell))?;
            }
            out.into_inner().map_err(|failure| failure.into_error())
        };
        write().map_err(Error::Output)
    }
}
