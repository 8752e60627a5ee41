//! Prepares the cells of metrics for the table's reading of numbers.

use crate::Result;
use crate::import::formats::nvidia_metrics::base_unit;
use crate::import::input::{Row, Table};

const ROWS_LOOKED_AT: usize = 2000;

/// Reads values, with a decimal mark that is found from them alone. They follow the user's locale, but the "CC" in each
/// row always has a point, and would outvote them.
pub struct Values {
    decimal_mark: Option<char>,
}

/// A cell without the sign of a failed metric before its value, and without the values of its instances after it.
fn bare(cell: &str) -> &str {
    let cell = cell.trim_start_matches("(!)").trim_start();
    let value = cell.split_once(" (").map_or(cell, |(value, _)| value);
    if value.eq_ignore_ascii_case("no data") { "" } else { value }
}

/// The one mark in a number such as `1,234`, where it may stand before decimals or between thousands.
fn doubtful_mark(cell: &str) -> Option<char> {
    let (whole, rest) = cell.trim_start_matches('-').split_once(['.', ','])?;
    let is_digits = whole.bytes().chain(rest.bytes()).all(|byte| byte.is_ascii_digit());
    let can_group = (1..=3).contains(&whole.len()) && !whole.starts_with('0') && rest.len() == 3;
    (is_digits && can_group).then(|| if cell.contains('.') { '.' } else { ',' })
}

impl Values {
    pub fn of(mut table: Table) -> Result<Self> {
        let value = table.header.any(&["Metric Value", "Average"]);
        let unit = table.header.find("Metric Unit");
        let mut points_ahead = 0;
        for _ in 0..value.map_or(0, |_| ROWS_LOOKED_AT) {
            let Some(row) = table.read()? else { break };
            let cell = bare(row.text(value));
            let Some(last) =
                cell.chars().rfind(|c| ['.', ','].contains(c)).filter(|_| Table::is_numeric(cell))
            else {
                continue;
            };
            let (unit, factor) = base_unit(row.text(unit));
            let is_decimal = match doubtful_mark(cell) {
                None => cell.matches(last).count() == 1,
                // No one counts thousandths of these.
                Some(_) if factor == 1.0 && ["ns", "byte", "cycle"].contains(&unit.as_str()) => false,
                Some(_) => continue,
            };
            points_ahead += if is_decimal == (last == '.') { 1 } else { -1 };
        }
        Ok(Self { decimal_mark: (points_ahead != 0).then_some(if points_ahead > 0 { '.' } else { ',' }) })
    }

    pub fn is_numeric(cell: &str) -> bool {
        Table::is_numeric(bare(cell))
    }

    pub fn number(&self, table: &Table, row: &Row, column: Option<usize>) -> Result<Option<f64>> {
        let cell = bare(row.text(column));
        // A fourth decimal, or no separator, leaves the table no doubt.
        let plain = match doubtful_mark(cell).zip(self.decimal_mark) {
            Some((mark, decimal)) if mark == decimal => format!("{cell}0"),
            Some((mark, _)) => cell.replace(mark, ""),
            None => return table.number_from(cell.trim(), row, column),
        };
        table.number_from(&plain, row, column)
    }
}
