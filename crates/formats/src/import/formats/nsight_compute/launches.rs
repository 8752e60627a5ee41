//! Reads the details, raw and summary pages, one launch at a time.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use super::values::Values;
use crate::import::build::Output;
use crate::import::formats::nvidia_metrics::{DURATION, Metrics, base_unit, key};
use crate::import::input::{Header, Row, Source, Table};
use crate::{Error, Result};

pub const STRAYS: &str = "lines among the rows that belong to no launch";
const ATTRIBUTE: &str = "device__attribute_";
/// The columns that are no metrics. Those of NVTX are found by `column_with`.
#[rustfmt::skip]
const DESCRIPTIVE: [&str; 15] = [
    "ID", "Process ID", "Process Name", "Host Name", "Kernel Name", "Kernel Time", "Context", "Stream",
    "Block Size", "Grid Size", "Device", "Device Id", "CC", "Invocations", "Original Kernel Name",
];

pub fn is_header(header: &Header) -> bool {
    let has_metrics = || header.has(&["Metric Name"]) || header.0.iter().any(|name| name.contains("__"));
    header.has(&["Kernel Name"])
        && header.any(&["ID", "Invocations"]).is_some()
        && (header.has(&["Process ID"]) || has_metrics())
}

/// In a summary, all launches of one kernel with one grid.
#[derive(Default)]
pub struct Launch {
    pub line: u64,
    /// In a summary, its position.
    pub id: u64,
    pub kernel: String,
    pub process_id: String,
    pub program: String,
    pub grid: String,
    pub block: String,
    pub stream: String,
    pub device: String,
    pub device_name: String,
    pub capability: String,
    /// The cell with the NVTX ranges around it.
    pub ranges: String,
    pub invocations: Option<f64>,
    /// The shortest and the longest in a summary.
    pub extremes_ns: Option<(f64, f64)>,
    pub metrics: Metrics,
}

/// The positions of the columns.
struct Columns {
    id: Option<usize>,
    invocations: Option<usize>,
    /// Process, kernel, grid, block, device and NVTX ranges. With the id, they tell launches apart.
    identity: [Option<usize>; 6],
    start_stop: Option<usize>,
    /// Section, item, name, unit and value, in a page with a row for each metric.
    long: [Option<usize>; 5],
    /// The metrics in a page with a column for each.
    wide: Vec<usize>,
}

impl Columns {
    fn of(header: &Header) -> Self {
        let column_with = |part| header.0.iter().position(|name| name.to_lowercase().contains(part));
        let ranges = column_with("push/pop");
        let start_stop = column_with("start/stop");
        let [process, kernel, grid, block, device] =
            ["Process ID", "Kernel Name", "Grid Size", "Block Size", "Device"].map(|name| header.find(name));
        let [section, item, name, unit] =
            ["Section Name", "Body Item Label", "Metric Name", "Metric Unit"].map(|name| header.find(name));
        let others = [DESCRIPTIVE.map(|name| header.find(name)).as_slice(), &[ranges, start_stop]].concat();
        let is_metric = |column: &usize| !others.contains(&Some(*column)) && !header.0[*column].is_empty();
        Self {
            id: header.find("ID"),
            invocations: header.find("Invocations"),
            identity: [process, kernel, grid, block, device, ranges],
            start_stop,
            long: [section, item, name, unit, header.any(&["Metric Value", "Average"])],
            wide: (0..header.0.len()).filter(|_| name.is_none()).filter(is_metric).collect(),
        }
    }
}

pub struct Page<'a> {
    source: &'a Source,
    table: Table<'a>,
    values: Values,
    columns: Columns,
    /// The second row of a raw page.
    units: Option<Row>,
    /// The first row of the next launch.
    ahead: Option<Row>,
    /// The process of the last launch, and the ids that it has had since the last header.
    seen: Option<(String, RangeInclusive<u64>)>,
    count: u64,
}

impl<'a> Page<'a> {
    pub fn open(source: &'a Source) -> Result<Self> {
        let table = Table::open(source, is_header)?;
        let columns = Columns::of(&table.header);
        let values = Values::of(Table::open(source, is_header)?)?;
        if let [_, _, Some(_), unit, value] = columns.long
            && unit.and(value).is_none()
        {
            return Err(source.error_at(table.header_line, "\"Metric Unit\" or \"Metric Value\" is missing"));
        }
        Ok(Self { source, table, values, columns, units: None, ahead: None, seen: None, count: 0 })
    }

    pub fn is_summary(&self) -> bool {
        self.columns.id.is_none()
    }

    pub fn is_raw(&self) -> bool {
        self.columns.long[2].is_none()
    }

    pub fn error(&self, launch: &Launch, cause: impl ToString) -> Error {
        self.source.error_at(launch.line, cause)
    }

    /// The next row of a launch, and whether a header came before it.
    fn row(&mut self, out: &mut Output) -> Result<Option<(Row, bool)>> {
        let mut is_new_table = false;
        while let Some(row) = self.table.read()? {
            let number = row.text(self.columns.id.or(self.columns.invocations));
            let kernel = row.text(self.columns.identity[1]);
            let last = self.columns.long[2].unwrap_or(0);
            let is_number = number.starts_with(|c: char| c.is_ascii_digit()) && Table::is_numeric(number);
            if is_number && !kernel.is_empty() && !Table::is_numeric(kernel) && row.cells.len() > last {
                return Ok(Some((row, is_new_table)));
            }
            let header = Header::of(&row.cells);
            if is_header(&header) {
                let was_summary = self.is_summary();
                self.columns = Columns::of(&header);
                self.units = None;
                self.seen = None;
                self.table.header = header;
                is_new_table = true;
                if was_summary != self.is_summary() {
                    return Err(self.table.error(&row, "a summary and single launches share this file"));
                }
            } else if self.is_raw() && self.seen.is_none() && number.is_empty() && kernel.is_empty() {
                out.skip(STRAYS, self.units.replace(row).is_some().into());
            } else if !row.text(0).starts_with("==") {
                out.skip(STRAYS, 1);
            }
        }
        Ok(None)
    }

    fn identity(&self, row: &Row) -> Vec<String> {
        let columns = self.columns.identity.iter().chain([&self.columns.id]);
        columns.map(|column| row.text(*column).to_owned()).collect()
    }

    pub fn read(&mut self, out: &mut Output) -> Result<Option<Launch>> {
        let first = match self.ahead.take() {
            None => self.row(out)?.map(|(row, _)| row),
            ahead => ahead,
        };
        let Some(first) = first else { return Ok(None) };
        let mut launch = self.describe(&first, out)?;
        if self.is_raw() {
            let Some(units) = &self.units else {
                return Err(self.table.error(&first, "the row of units is missing above it"));
            };
            for &column in &self.columns.wide {
                let metric = (self.table.header.0[column].as_str(), units.text(column));
                self.add(&mut launch, metric, &first, column, out)?;
            }
            return Ok(Some(launch));
        }
        let identity = self.identity(&first);
        let mut labels = HashSet::new();
        self.add_row(&mut launch, &first, &mut labels, out)?;
        while let Some((row, is_new_table)) = self.row(out)? {
            if is_new_table || self.identity(&row) != identity {
                self.ahead = Some(row);
                break;
            }
            self.add_row(&mut launch, &row, &mut labels, out)?;
        }
        Ok(Some(launch))
    }

    fn describe(&mut self, row: &Row, out: &mut Output) -> Result<Launch> {
        let [process_id, kernel, grid, block, device, ranges] =
            self.columns.identity.map(|column| row.text(column).to_owned());
        let [program, stream, capability] =
            ["Process Name", "Stream", "CC"].map(|name| row.text(self.table.header.find(name)).to_owned());
        let id = self.values.number(&self.table, row, self.columns.id)?.map_or(self.count, |id| id as u64);
        let (low, high) = match self.seen.take().filter(|(process, _)| *process == process_id) {
            Some((_, ids)) if ids.contains(&id) && !self.is_raw() => {
                return Err(self
                    .table
                    .error(row, format!("the rows of launch {id} are apart; sort them by ID")));
            }
            Some((_, ids)) => ids.into_inner(),
            None => (id, id),
        };
        (self.seen, self.count) = (Some((process_id.clone(), low.min(id)..=high.max(id))), self.count + 1);
        out.skip("NVTX start/stop ranges", row.text(self.columns.start_stop).contains(':').into());
        let invocations = self.columns.invocations.filter(|_| self.is_summary());
        let line = row.line;
        let invocations = self.values.number(&self.table, row, invocations)?;
        let launch = Launch { line, id, kernel, process_id, program, invocations, ..Launch::default() };
        Ok(Launch { grid, block, stream, device, capability, ranges, ..launch })
    }

    fn add_row(
        &self,
        launch: &mut Launch,
        row: &Row,
        labels: &mut HashSet<String>,
        out: &mut Output,
    ) -> Result<()> {
        let [section, item, name, unit, _] = self.columns.long.map(|column| row.text(column));
        let Some(column) = self.columns.long[4].filter(|_| !name.is_empty()) else {
            out.skip("the advice of Nsight Compute's rules", 1);
            return Ok(());
        };
        // A label means something only in its place: "Memory Throughput" is a share in one, and a rate in another.
        let key = key(name, unit);
        let name = match () {
            () if key.contains("__") => name.to_owned(),
            () if !item.is_empty() => format!("{item}: {name}"),
            () if labels.len() < 10_000 && !labels.insert(key.clone()) => format!("{section}: {name}"),
            () => name.to_owned(),
        };
        if self.is_summary()
            && (key == DURATION || (key.starts_with("gpu__time_") && launch.extremes_ns.is_none()))
        {
            let [least, most] = ["Minimum", "Maximum"]
                .map(|name| self.values.number(&self.table, row, self.table.header.find(name)));
            let factor = base_unit(unit).1;
            launch.extremes_ns = least?.zip(most?).map(|(least, most)| (least * factor, most * factor));
        }
        self.add(launch, (&name, unit), row, column, out)
    }

    fn add(
        &self,
        launch: &mut Launch,
        (name, unit): (&str, &str),
        row: &Row,
        column: usize,
        out: &mut Output,
    ) -> Result<()> {
        let lower = name.to_ascii_lowercase();
        match lower.strip_prefix(ATTRIBUTE) {
            Some("display_name") => launch.device_name = row.text(column).to_owned(),
            None if !unit.is_empty() || Values::is_numeric(row.text(column)) => {
                if let Some(value) = self.values.number(&self.table, row, Some(column))? {
                    launch.metrics.add(out, name, unit, value);
                }
            }
            _ => out.skip("device attributes, and metrics that are text", 1),
        }
        Ok(())
    }
}
