//! Makes counters of the columns that hold a reading for each row.

use std::ops::Range;

use ergscope_capture::builder::CounterHandle;
use ergscope_model::CounterKind;

use crate::Result;
use crate::import::build::Output;
use crate::import::input::{Header, Row, Table};

/// A column that becomes a counter.
pub struct Sensor {
    column: &'static str,
    name: &'static str,
    unit: &'static str,
    scale: f64,
    can_be_zero: bool,
}

impl Sensor {
    /// A sensor for which 0 means unknown, because the tools write 0 for what they did not read.
    pub const fn new(column: &'static str, unit: &'static str) -> Self {
        Self { column, name: column, unit, scale: 1.0, can_be_zero: false }
    }

    /// A sensor for which 0 is a reading, unless the column holds nothing else.
    pub const fn or_zero(column: &'static str, unit: &'static str) -> Self {
        Self { can_be_zero: true, ..Self::new(column, unit) }
    }

    /// Gives the counter another name than the column's.
    pub const fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    /// Multiplies each reading, to convert its unit.
    pub const fn times(self, scale: f64) -> Self {
        Self { scale, ..self }
    }
}

struct Column {
    sensor: &'static Sensor,
    position: usize,
    /// Whether any row has a value other than 0.
    was_read: bool,
    /// The counter, which is added with its first sample.
    counter: Option<CounterHandle>,
}

pub struct Sensors(Vec<Column>);

impl Sensors {
    pub fn find(sensors: &'static [Sensor], header: &Header) -> Self {
        let column = |sensor: &'static Sensor| {
            Some(Column { sensor, position: header.find(sensor.column)?, was_read: false, counter: None })
        };
        Self(sensors.iter().filter_map(column).collect())
    }

    /// Notes which sensors were read at all. Every row goes through this before any is sampled.
    pub fn survey(&mut self, table: &Table, row: &Row) -> Result<()> {
        for column in self.0.iter_mut().filter(|column| !column.was_read) {
            column.was_read = table.number(row, column.position)?.is_some_and(|value| value != 0.0);
        }
        Ok(())
    }

    /// Adds a row's samples. All rows weigh the same, as in the tools' own summaries.
    pub fn sample(&mut self, table: &Table, row: &Row, ns: &Range<u64>, out: &mut Output) -> Result<()> {
        for Column { sensor, position, counter, .. } in self.0.iter_mut().filter(|column| column.was_read) {
            let value = table.number(row, *position)?.filter(|value| sensor.can_be_zero || *value != 0.0);
            let Some(value) = value else { continue };
            *counter = counter
                .or_else(|| out.add_counter(sensor.name, sensor.unit, sensor.column, CounterKind::Mean, 0));
            if let Some(counter) = *counter {
                out.add_sample(counter, ns.start, ns.end - ns.start, value * sensor.scale, Some(1.0))?;
            }
        }
        Ok(())
    }
}
