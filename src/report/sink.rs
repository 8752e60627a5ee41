//! Prints rows as JSON, CSV or an aligned table.

use std::io::{self, Write};

use ergscope_api::findings::Evidence;
use ergscope_api::names::brief;
use ergscope_api::rays::bounds_text;
use ergscope_model::units::{self, UNKNOWN};
use ergscope_query::csv_text as text;
use serde::Serialize;
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use super::Format;
use super::columns::{Column, Unit};
use crate::terminal::plain;

/// Nothing is written before the first row or the end, so a failed query prints no heading.
pub struct Sink<'a> {
    out: &'a mut dyn Write,
    format: Format,
    columns: Vec<Column>,
    started: bool,
    /// A table waits for its widths.
    lines: Vec<Vec<String>>,
}

impl<'a> Sink<'a> {
    pub fn new(out: &'a mut dyn Write, format: Format, columns: &[Column]) -> Self {
        let shown = columns.iter().filter(|(_, heading, _)| format != Format::Table || !heading.is_empty());
        Self { out, format, columns: shown.copied().collect(), started: false, lines: Vec::new() }
    }

    pub fn row(&mut self, row: &impl Serialize) -> io::Result<()> {
        let first = self.start()?;
        let row = serde_json::to_value(row)?;
        let cells = self.columns.iter().map(|&(field, _, unit)| (lookup(&row, field), unit));
        match self.format {
            Format::Json => write!(self.out, "{}\n{row}", if first { "" } else { "," }),
            Format::Csv => csv_line(self.out, cells.map(|(value, unit)| csv_cell(value, unit))),
            Format::Table => {
                let cell = |(value, unit)| clipped(plain(&brief(&marked(&row, value, unit))));
                self.lines.push(cells.map(cell).collect());
                Ok(())
            }
        }
    }

    /// Returns whether this was the start.
    fn start(&mut self) -> io::Result<bool> {
        if std::mem::replace(&mut self.started, true) {
            return Ok(false);
        }
        match self.format {
            Format::Json => write!(self.out, "[")?,
            Format::Csv => {
                csv_line(self.out, self.columns.iter().map(|(field, ..)| field.replace('.', "_")))?
            }
            Format::Table => {
                self.lines.push(self.columns.iter().map(|(_, heading, _)| (*heading).to_owned()).collect())
            }
        }
        Ok(true)
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.start()?;
        if self.format == Format::Json {
            return writeln!(self.out, "\n]");
        }
        let width = |column: usize| self.lines.iter().map(|line| line[column].width()).max().unwrap_or(0);
        let widths: Vec<_> = (0..self.columns.len()).map(width).collect();
        for line in &self.lines {
            let cells = line.iter().zip(&widths).zip(&self.columns).map(|((cell, width), (_, _, unit))| {
                let padding = " ".repeat(width - cell.width());
                if matches!(unit, Unit::Text | Unit::Evidence | Unit::Bounds | Unit::Values | Unit::Each(_)) {
                    format!("{cell}{padding}")
                } else {
                    format!("{padding}{cell}")
                }
            });
            writeln!(self.out, "{}", cells.collect::<Vec<_>>().join("  ").trim_end())?;
        }
        Ok(())
    }
}

/// Every line is padded to the widest cell.
fn clipped(cell: String) -> String {
    const WIDEST: usize = 160;
    cell.char_indices().nth(WIDEST).map_or_else(|| cell.clone(), |(end, _)| format!("{}…", &cell[..end]))
}

pub fn object(out: &mut dyn Write, value: &impl Serialize) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, value)?;
    writeln!(out)
}

/// One object, a field to a line.
pub fn fields(out: &mut dyn Write, columns: &[Column], value: &impl Serialize) -> io::Result<()> {
    let object = serde_json::to_value(value)?;
    let width = columns.iter().map(|(_, heading, _)| heading.len()).max().unwrap_or(0);
    for &(field, heading, unit) in columns {
        let value = lookup(&object, field);
        let lines = match (unit, value.as_f64()) {
            (Unit::Nanoseconds, Some(ns)) => vec![units::time(ns)],
            (Unit::Each(key), _) => each(value, key),
            _ => vec![table_cell(value, unit)],
        };
        for (heading, line) in std::iter::once(heading).chain(std::iter::repeat("")).zip(lines) {
            writeln!(out, "{heading:width$}  {}", plain(&line))?;
        }
    }
    Ok(())
}

fn lookup<'a>(row: &'a Value, field: &str) -> &'a Value {
    field.split('.').fold(row, |value, key| &value[key])
}

fn each(list: &Value, key: &str) -> Vec<String> {
    let item = |item: &Value| match item["count"].as_u64() {
        Some(count) => format!("(×{}) {}", units::count(count), text(&item[key])),
        None => text(&item[key]),
    };
    list.as_array().into_iter().flatten().map(item).collect()
}

fn evidence(list: &Value) -> String {
    let list: Vec<Evidence> = serde_json::from_value(list.clone()).unwrap_or_default();
    list.iter().map(Evidence::text).collect::<Vec<_>>().join(", ")
}

fn marked(row: &Value, value: &Value, unit: Unit) -> String {
    let is = |field: &str| {
        matches!(unit, Unit::Share | Unit::SharePercent)
            && !value.is_null()
            && (row[field] == true || row[field].as_u64() > Some(0))
    };
    let at_least =
        if (unit == Unit::Share && is("untimed_ergs")) || is("unsplit_ergs") { "≥ " } else { "" };
    format!(
        "{}{at_least}{}",
        if unit == Unit::Share && is("gpu_time_unreliable") { "unreliable: " } else { "" },
        table_cell(value, unit)
    )
}

fn table_cell(value: &Value, unit: Unit) -> String {
    match (unit, value.as_f64()) {
        (Unit::Each(key), _) => each(value, key).join(", "),
        (Unit::Values, _) => ergscope_api::targets::short(value.as_array().map_or(&[], Vec::as_slice)),
        (Unit::Text, _) | (Unit::Id, Some(_)) => text(value),
        (Unit::Evidence, _) => evidence(value),
        (Unit::Bounds, _) => bounds_text(serde_json::from_value(value.clone()).ok()),
        (_, None) => UNKNOWN.to_owned(),
        (Unit::Decimal, Some(value)) => format!("{value:.1}"),
        (Unit::Count, Some(count)) => units::count(count as u64),
        (Unit::Nanoseconds | Unit::Share, Some(ns)) => units::microseconds(ns),
        (Unit::Milliseconds, Some(ms)) => units::time(ms * 1e6),
        (Unit::Percent | Unit::SharePercent, percent) => units::percent(percent),
    }
}

fn csv_cell(value: &Value, unit: Unit) -> String {
    let cell = match unit {
        Unit::Each(key) => each(value, key).join("; "),
        Unit::Evidence => evidence(value),
        _ => text(value),
    };
    if value.is_number() { cell } else { units::inert(cell) }
}

fn csv_line(out: &mut dyn Write, cells: impl Iterator<Item = String>) -> io::Result<()> {
    let mut line = csv::WriterBuilder::new().buffer_capacity(256).from_writer(Vec::new());
    line.write_record(cells)?;
    out.write_all(&line.into_inner().map_err(|failure| failure.into_error())?)
}
