//! The time column, whose name does not always tell its unit.

use crate::Result;
use crate::import::build::Output;
use crate::import::input::{Header, Row, Table};

const SECOND: f64 = 1e9;
const MILLISECOND: f64 = 1e6;
/// The length of a tick of the performance counter on most machines.
const USUAL_TICK_NS: f64 = 100.0;
/// The unit is measured on this many steps at most.
const MAX_STEPS: usize = 10_000;

/// The names of time columns, with the unit in ns that each should have. Ticks have none.
type Columns = &'static [(&'static str, Option<f64>)];
const PRESENTS: Columns = &[
    ("TimeInSeconds", Some(SECOND)),
    ("TimeInMs", Some(MILLISECOND)),
    ("TimeInDateTime", Some(SECOND)),
    ("TimeInQPC", None),
    ("QPCTime", None),
];
const CPU_STARTS: Columns = &[
    ("CPUStartTime", Some(MILLISECOND)),
    ("CPUStartTimeInMs", Some(MILLISECOND)),
    ("CPUStartTimeInSeconds", Some(SECOND)),
    ("CPUStartQPCTime", Some(MILLISECOND)),
    ("CPUStartQPCTimeInMs", Some(MILLISECOND)),
    ("CPUStartDateTime", Some(SECOND)),
    ("CPUStartQPC", None),
];

/// A row's time in the file's unit, and its frame's length.
#[derive(Clone, Copy)]
pub struct Stamp {
    pub time: f64,
    pub frame_ns: u64,
}

#[derive(Default)]
pub struct Clock {
    column: Option<usize>,
    /// Whether a row's time is that of its present, which ends its frame. Otherwise it starts it.
    pub ends_frame: bool,
    unit_ns: Option<f64>,
    /// The unit that each step from one row of a swap chain to the next implies.
    steps: Vec<f64>,
    /// The time in the file's unit that others are counted from, to keep their digits.
    origin: f64,
    /// The capture's start, counted from `origin`.
    origin_ns: f64,
}

/// Converts a date such as `2024-3-9 7:05:01.123456789` to seconds since 2000.
fn date_time(text: &str) -> Option<f64> {
    let (minute, seconds) = text.rsplit_once(':')?;
    let parts = minute.split(['-', ' ', 'T', ':']).map(|part| part.parse::<u16>().ok().map(i64::from));
    let [year, month, day, hour, minute] = parts.take(6).collect::<Option<Vec<_>>>()?.try_into().ok()?;
    // A year that starts in March ends with its leap day.
    let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
    let days = year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5 + day - 730_426;
    let seconds = seconds.replace(',', ".").parse().ok().filter(|seconds| (0.0..61.0).contains(seconds))?;
    Some(f64::mul_add(((days * 24 + hour) * 60 + minute) as f64, 60.0, seconds))
}

impl Clock {
    /// Takes the column that goes with the frame times, if there is a choice.
    pub fn find(header: &Header, between_presents: bool) -> Self {
        let find = |ends_frame| {
            let columns = if ends_frame { PRESENTS } else { CPU_STARTS };
            let (column, unit_ns) =
                columns.iter().find_map(|(name, unit)| Some((header.find(name)?, *unit)))?;
            Some(Self { column: Some(column), ends_frame, unit_ns, ..Self::default() })
        };
        find(between_presents).or_else(|| find(!between_presents)).unwrap_or_default()
    }

    pub fn time(&self, table: &Table, row: &Row) -> Result<Option<f64>> {
        match row.text(self.column) {
            text if text.contains(':') => Ok(date_time(text)),
            _ => table.number(row, self.column),
        }
    }

    pub fn step(&mut self, last: Stamp, next: Stamp) {
        let frame_ns = if self.ends_frame { next.frame_ns } else { last.frame_ns };
        if frame_ns > 0 && self.steps.len() < MAX_STEPS {
            self.steps.push(frame_ns as f64 / (next.time - last.time));
        }
    }

    /// Rows that were left out make a step too long, so the unit is found among the highest.
    fn measured_unit_ns(&mut self) -> Option<f64> {
        self.steps.retain(|unit| unit.is_finite() && *unit > 0.0);
        self.steps.sort_by(f64::total_cmp);
        let high = *self.steps.get(self.steps.len() * 9 / 10)?;
        self.steps.retain(|unit| (unit / high - 1.0).abs() < 0.01);
        self.steps.get(self.steps.len() / 2).copied()
    }

    /// Fixes the unit and the origin, once all steps are in. `firsts` has the earliest of each swap chain.
    pub fn settle(&mut self, firsts: &[Stamp], out: &mut Output) {
        // A spreadsheet rounds long numbers until most are the same.
        let is_stuck =
            self.steps.iter().filter(|unit| unit.is_infinite()).count() * 10 > self.steps.len() * 9;
        let measured = self.measured_unit_ns();
        let near =
            |unit: f64, within: f64| measured.is_some_and(|measured| (measured / unit).ln().abs() < within);
        let named = [SECOND, MILLISECOND].into_iter().find(|unit| near(*unit, 1.0)).or(self.unit_ns);
        let tick_ns = if near(USUAL_TICK_NS, 0.001) { Some(USUAL_TICK_NS) } else { measured };
        self.unit_ns = named.or(tick_ns).filter(|_| !firsts.is_empty() && !is_stuck);
        match self.unit_ns {
            None => out.mark_reconstructed(),
            Some(tick_ns) if named.is_none() => {
                let mhz = 1000.0 / tick_ns;
                out.caveat(&format!("The file's times are ticks. Their rate, {mhz:.3} MHz, was derived from the frame times"), 1);
            }
            Some(_) => {}
        }
        self.origin = firsts.first().map_or(0.0, |first| first.time);
        self.origin_ns = firsts.iter().filter_map(|first| self.start_ns(*first)).fold(0.0, f64::min);
    }

    /// The start of a row's frame, from the capture's start.
    pub fn start_ns(&self, Stamp { time, frame_ns }: Stamp) -> Option<f64> {
        let before_ns = if self.ends_frame { frame_ns as f64 } else { 0.0 };
        Some(((time - self.origin) * self.unit_ns?).round() - before_ns - self.origin_ns)
    }
}
