//! Reads the details, raw and summary pages, one launch at a time.

use std::collections::HashSet;
use std::ops::RangeInclusive;

use super::values::Values;
use crate::import::build::Output;
use crate::import::formats::nvidia_metrics::{DURATION, Metrics, base_unit, key};
use crate::import::input::{Header, Row, Source, Table};
use crate::{Error, Result};

pub const STRAY_LINES: &str = "lines among the rows that belong to no launch";
/// Repeated labels are looked for among this many of a launch's metrics.
const MAX_LABELS: usize = 10_000;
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

/// One launch, or in a summary all launches of one kernel with one grid.
#[derive(Default)]
pub struct Launch {
    pub line: u64,
    /// The launch's id, or in a summary its position.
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
    /// The shortest and the longest duration, in a summary.
    pub extremes_ns: Option<(f64, f64)>,
    pub metrics: Metrics,
}

/// The positions of the columns.
struct Columns {
    id: Option<usize>,
    invocations: Option<usize>,
    /// The columns that, with the id, tell launches apart.
    identity: IdentityColumns,
    start_stop: Option<usize>,
    /// The columns of a page that has a row for each metric.
    long: MetricColumns,
    /// The metrics of a page that has a column for each.
    wide: Vec<usize>,
}

struct IdentityColumns {
    process: Option<usize>,
    kernel: Option<usize>,
    grid: Option<usize>,
    block: Option<usize>,
    device: Option<usize>,
    /// The NVTX ranges around the launch.
    ranges: Option<usize>,
}

struct MetricColumns {
    section: Option<usize>,
    item: Option<usize>,
    name: Option<usize>,
    unit: Option<usize>,
    value: Option<usize>,
}

impl Columns {
    fn of(header: &Header) -> Self {
        let column_with = |part| header.0.iter().position(|name| name.to_lowercase().contains(part));
        let ranges = column_with("push/pop");
        let start_stop = column_with("start/stop");
        let identity = IdentityColumns {
            process: header.find("Process ID"),
            kernel: header.find("Kernel Name"),
            grid: header.find("Grid Size"),
            block: header.find("Block Size"),
            device: header.find("Device"),
            ranges,
        };
        let long = MetricColumns {
            section: header.find("Section Name"),
            item: header.find("Body Item Label"),
            name: header.find("Metric Name"),
            unit: header.find("Metric Unit"),
            value: header.any(&["Metric Value", "Average"]),
        };

        let others = [DESCRIPTIVE.map(|name| header.find(name)).as_slice(), &[ranges, start_stop]].concat();
        let is_metric = |column: &usize| !others.contains(&Some(*column)) && !header.0[*column].is_empty();
        Self {
            id: header.find("ID"),
            invocations: header.find("Invocations"),
            identity,
            start_stop,
            wide: (0..header.0.len()).filter(|_| long.name.is_none()).filter(is_metric).collect(),
            long,
        }
    }
}

pub struct Page<'a> {
    source: &'a Source,
    table: Table<'a>,
    values: Values,
    columns: Columns,
    /// The row of units, which is the second row of a raw page.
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
        if columns.long.name.is_some() && columns.long.unit.and(columns.long.value).is_none() {
            return Err(source.error_at(table.header_line, "\"Metric Unit\" or \"Metric Value\" is missing"));
        }
        Ok(Self { source, table, values, columns, units: None, ahead: None, seen: None, count: 0 })
    }

    pub fn is_summary(&self) -> bool {
        self.columns.id.is_none()
    }

    pub fn is_raw(&self) -> bool {
        self.columns.long.name.is_none()
    }

    pub fn error(&self, launch: &Launch, cause: impl ToString) -> Error {
        self.source.error_at(launch.line, cause)
    }

    /// The next row of a launch, and whether a header came before it.
    fn row(&mut self, out: &mut Output) -> Result<Option<(Row, bool)>> {
        let mut is_new_table = false;
        while let Some(row) = self.table.read()? {
            let number = row.text(self.columns.id.or(self.columns.invocations));
            let kernel = row.text(self.columns.identity.kernel);
            let last = self.columns.long.name.unwrap_or(0);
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
                out.skip(STRAY_LINES, self.units.replace(row).is_some().into());
            } else if !row.text(0).starts_with("==") {
                out.skip(STRAY_LINES, 1);
            }
        }
        Ok(None)
    }

    fn identity(&self, row: &Row) -> Vec<String> {
        let IdentityColumns { process, kernel, grid, block, device, ranges } = self.columns.identity;
        let columns = [process, kernel, grid, block, device, ranges, self.columns.id];
        columns.into_iter().map(|column| row.text(column).to_owned()).collect()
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

    /// Starts a launch from its first row.
    fn describe(&mut self, row: &Row, out: &mut Output) -> Result<Launch> {
        let text = |column: Option<usize>| row.text(column).to_owned();
        let identity = &self.columns.identity;
        let process_id = text(identity.process);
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
        self.seen = Some((process_id.clone(), low.min(id)..=high.max(id)));
        self.count += 1;

        out.skip("NVTX start/stop ranges", row.text(self.columns.start_stop).contains(':').into());
        let invocations = self.columns.invocations.filter(|_| self.is_summary());
        let header = &self.table.header;
        Ok(Launch {
            line: row.line,
            id,
            kernel: text(identity.kernel),
            process_id,
            program: text(header.find("Process Name")),
            grid: text(identity.grid),
            block: text(identity.block),
            stream: text(header.find("Stream")),
            device: text(identity.device),
            capability: text(header.find("CC")),
            ranges: text(identity.ranges),
            invocations: self.values.number(&self.table, row, invocations)?,
            ..Launch::default()
        })
    }

    /// Adds the metric of one row to a launch. `labels` are those that the launch has had.
    fn add_row(
        &self,
        launch: &mut Launch,
        row: &Row,
        labels: &mut HashSet<String>,
        out: &mut Output,
    ) -> Result<()> {
        let section = row.text(self.columns.long.section);
        let item = row.text(self.columns.long.item);
        let name = row.text(self.columns.long.name);
        let unit = row.text(self.columns.long.unit);
        let Some(column) = self.columns.long.value.filter(|_| !name.is_empty()) else {
            out.skip("the advice of Nsight Compute's rules", 1);
            return Ok(());
        };
        // A label means something only in its place: "Memory Throughput" is a share in one, and a rate in another.
        let key = key(name, unit);
        let name = if key.contains("__") {
            name.to_owned()
        } else if !item.is_empty() {
            format!("{item}: {name}")
        } else if labels.len() < MAX_LABELS && !labels.insert(key.clone()) {
            format!("{section}: {name}")
        } else {
            name.to_owned()
        };

        if self.is_summary()
            && (key == DURATION || (key.starts_with("gpu__time_") && launch.extremes_ns.is_none()))
        {
            let number = |name| self.values.number(&self.table, row, self.table.header.find(name));
            let shortest = number("Minimum");
            let longest = number("Maximum");
            let (_, factor) = base_unit(unit);
            launch.extremes_ns =
                shortest?.zip(longest?).map(|(shortest, longest)| (shortest * factor, longest * factor));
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
