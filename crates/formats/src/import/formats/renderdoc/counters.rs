//! Reads the counter CSV. Its rows may be in any order, so their values wait in a temporary file.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};

use ergscope_model::{Statistic, Statistics};

use super::events;
use crate::import::build::Output;
use crate::import::formats::nvidia_metrics::{Metrics, base_unit};
use crate::import::input::{Header, Row, Source, Table};
use crate::{Error, Result};

const MAX_ACTIONS: usize = 2_000_000;
const MAX_COLUMNS: usize = 10_000;

const STATISTICS: [(&[&str], Statistic); 10] = [
    (&["input vertices read"], Statistic::Vertices),
    (&["input primitives"], Statistic::Primitives),
    (&["vs invocations"], Statistic::VertexInvocations),
    (&["hs invocations", "tcs invocations"], Statistic::Patches),
    (&["ds invocations", "tes invocations"], Statistic::DomainInvocations),
    (&["gs invocations"], Statistic::GeometryInvocations),
    (&["gs primitives"], Statistic::GeometryPrimitives),
    (&["rasterized primitives"], Statistic::RasterisedPrimitives),
    (&["ps invocations", "fs invocations"], Statistic::PixelInvocations),
    (&["cs invocations"], Statistic::ComputeInvocations),
];

pub fn is_header(header: &Header) -> bool {
    header.has(&["EID"])
        && header.0.iter().filter(|name| !name.is_empty()).count() > 1
        && !events::is_header(header)
}

/// Splits a column's title, such as `GPU Duration (ms)`, into its name and its unit.
pub fn name_and_unit(column: &str) -> (&str, &str) {
    let parts = column.strip_suffix(')').and_then(|rest| rest.rsplit_once('('));
    let parts = parts.filter(|(_, unit)| {
        ["ns", "byte", "cycle", "%", "Hz", "V", "°C"].contains(&base_unit(unit).0.as_str())
    });
    parts.map_or((column, ""), |(name, unit)| (name.trim_end(), unit))
}

/// What the files say of one action.
#[derive(Default)]
pub struct Measured {
    pub duration_ns: Option<f64>,
    pub statistics: Statistics,
    pub metrics: Metrics,
}

struct Column {
    position: usize,
    name: String,
    unit: String,
    statistic: Option<Statistic>,
    is_duration: bool,
}

pub struct CounterFile {
    columns: Vec<Column>,
    /// The place in `values` of each action that has not been taken.
    places: BTreeMap<u32, u32>,
    values: File,
}

impl Column {
    /// Reads a row's value, in the column's unit. Older versions write the unit after each value.
    fn value(&mut self, table: &Table, row: &Row, out: &mut Output) -> Result<Option<f64>> {
        let mut cell = row.text(self.position);
        let parts = cell.rsplit_once(' ');
        let parts =
            parts.filter(|(value, unit)| Table::is_numeric(value) && !unit.contains(char::is_numeric));
        if let Some((value, unit)) = parts.filter(|(_, unit)| self.unit.is_empty() || self.unit == *unit) {
            self.unit = unit.to_owned();
            cell = value.trim();
        }
        let is_known = self.is_duration || self.statistic.is_some() || !self.unit.is_empty();
        if !is_known && !Table::is_numeric(cell) {
            out.skip("cells that are text", 1);
            return Ok(None);
        }
        let value = table.number_from(cell, row, Some(self.position))?;
        if self.is_duration && value.is_some() && base_unit(&self.unit).0 != "ns" {
            return Err(table.error(row, format!("the unit of {:?} is not given, or is no time", self.name)));
        }
        Ok(value)
    }
}

impl CounterFile {
    pub fn read(source: &Source, out: &mut Output) -> Result<Self> {
        let mut table = Table::open(source, is_header)?;
        let eid_column = table.header.find("EID");
        let width = table.header.0.len();
        if width > MAX_COLUMNS {
            return Err(source.error_at(table.header_line, "it has more than 10,000 columns"));
        }
        let column = |(position, title): (usize, &String)| {
            let (name, unit) = name_and_unit(title);
            let lower = name.to_lowercase();
            let statistic = STATISTICS
                .iter()
                .find(|(names, _)| names.contains(&lower.as_str()))
                .map(|(_, statistic)| *statistic);
            let name = name.to_owned();
            let unit = unit.to_owned();
            let is_duration = lower.starts_with("gpu duration");
            (Some(position) != eid_column && !name.is_empty()).then_some(Column {
                position,
                name,
                unit,
                statistic,
                is_duration,
            })
        };
        let mut columns: Vec<_> = table.header.0.iter().enumerate().filter_map(column).collect();

        let mut places = BTreeMap::new();
        let mut values = BufWriter::new(tempfile::tempfile().map_err(Error::Scratch)?);
        while let Some(row) = table.read()? {
            let eid =
                if Table::is_numeric(row.text(eid_column)) { table.number(&row, eid_column)? } else { None };
            let Some(eid) = eid.filter(|eid| f64::from(*eid as u32) == *eid) else {
                out.skip("rows without an EID", 1);
                continue;
            };
            table.check_width(&row)?;
            if places.insert(eid as u32, places.len() as u32).is_some() {
                return Err(table.error(&row, format!("EID {eid} has a row already")));
            }
            if places.len() > MAX_ACTIONS {
                return Err(table.error(&row, "the frame has more than two million actions"));
            }
            for column in &mut columns {
                let value = column.value(&table, &row, out)?.unwrap_or(f64::NAN);
                values.write_all(&value.to_ne_bytes()).map_err(Error::Scratch)?;
            }
        }
        let values = values.into_inner().map_err(io::Error::from).map_err(Error::Scratch)?;
        Ok(Self { columns, places, values })
    }

    pub fn has_durations(&self) -> bool {
        self.columns.iter().any(|column| column.is_duration)
    }

    pub fn first_eid(&self) -> Option<u32> {
        self.places.keys().next().copied()
    }

    pub fn has(&self, eid: u32) -> bool {
        self.places.contains_key(&eid)
    }

    /// Adds an action's values to `into`. What that has already stands.
    pub fn take(&mut self, eid: u32, into: &mut Measured, out: &mut Output) -> Result<()> {
        let Some(place) = self.places.remove(&eid) else { return Ok(()) };
        let mut values = vec![0f64; self.columns.len()];
        let bytes: &mut [u8] = bytemuck::cast_slice_mut(&mut values);
        self.values.seek(SeekFrom::Start(u64::from(place) * bytes.len() as u64)).map_err(Error::Scratch)?;
        self.values.read_exact(bytes).map_err(Error::Scratch)?;
        for (column, value) in self.columns.iter().zip(values).filter(|(_, value)| !value.is_nan()) {
            match column.statistic {
                // A query that failed gives -1, or that as an unsigned number.
                Some(_) if !(0.0..1e15).contains(&value) => out.skip("statistics that are out of range", 1),
                Some(statistic) => {
                    into.statistics.set(statistic, into.statistics.get(statistic).or(Some(value as u64)))
                }
                None if column.is_duration => {
                    into.duration_ns.get_or_insert(value * base_unit(&column.unit).1);
                }
                None => into.metrics.add(out, &column.name, &column.unit, value),
            }
        }
        Ok(())
    }
}
