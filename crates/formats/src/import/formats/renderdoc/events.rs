//! Reads the Event Browser's text. Its names are not quoted and may hold bars, so it is no true table.

use ergscope_model::ErgKind;

use super::counters::name_and_unit;
use crate::Result;
use crate::import::build::Output;
use crate::import::formats::nvidia_metrics::base_unit;
use crate::import::input::{Header, Lines, Row, Source, Table};

pub fn is_header(header: &Header) -> bool {
    let third = header.0.get(2).map(|name| name.to_lowercase()).unwrap_or_default();
    header.has(&["EID", "Event"]) && ["action", "draw"].iter().any(|word| third.starts_with(word))
}

pub struct Event {
    /// The event's id. Older versions give a marker none.
    pub eid: Option<u32>,
    pub depth: usize,
    pub name: String,
    /// Whether it has one action number. A marker around one action has that too.
    pub is_numbered: bool,
    pub duration_ns: Option<f64>,
}

impl Event {
    /// The name of the call without its class and its arguments, in small letters.
    pub fn call(&self) -> String {
        let call = self.name.split('(').next().unwrap_or_default();
        call.rsplit(':').next().unwrap_or_default().trim().to_lowercase()
    }

    pub fn kind(&self) -> Option<ErgKind> {
        let call = self.call();
        crate::import::build::kind_of_call(|word| call.contains(word))
    }

    pub fn api(&self) -> Option<&'static str> {
        let api = match self.call().get(..2) {
            Some("vk") => "Vulkan",
            Some("gl") => "OpenGL",
            _ => "Direct3D",
        };
        self.kind().filter(|_| self.name.contains('(')).map(|_| api)
    }
}

pub struct Events<'a> {
    source: &'a Source,
    /// The file as a table, which serves for its header and for reading numbers.
    table: Table<'a>,
    lines: Lines<'a>,
    /// The column of durations, and their unit.
    durations: Option<(usize, f64)>,
    width: usize,
}

impl<'a> Events<'a> {
    pub fn open(source: &'a Source, out: &mut Output) -> Result<Self> {
        let table = Table::open(source, is_header)?;
        let mut lines = Lines::new(source)?;
        while lines.number < table.header_line && lines.read()?.is_some() {}
        if let Some((path, _)) = table.above.iter().find_map(|line| line.rsplit_once(" - Frame #")) {
            out.set_program(path);
        }
        let mut durations = None;
        for (column, (name, unit)) in table.header.0.iter().map(|title| name_and_unit(title)).enumerate() {
            match base_unit(unit) {
                _ if !name.eq_ignore_ascii_case("Duration") => {}
                (unit, unit_ns) if unit == "ns" => durations = Some((column, unit_ns)),
                _ => out.skip("columns of durations whose unit is not given", 1),
            }
        }
        Ok(Self { source, width: table.header.0.len(), table, lines, durations })
    }

    /// Parses a line. Returns `Ok(None)` if it is no event.
    fn parse(&self, line: &str) -> Result<Option<Event>> {
        let Some((eid, rest)) = line.split_once('|') else { return Ok(None) };
        let mut cells: Vec<_> = rest.rsplitn(self.width - 1, '|').chain([eid]).collect();
        cells.reverse();
        let row = Row { line: self.lines.number, cells: cells.into() };
        let tree = row.cells.get(1).filter(|_| row.cells.len() == self.width);
        let Some((indent, name)) = tree.and_then(|cell| cell.split_once('-')) else { return Ok(None) };
        let eid = row.text(0).split('-').next().unwrap_or_default();
        if !indent.chars().all(|c| c == ' ' || c == '\\') || (!eid.is_empty() && eid.parse::<u32>().is_err())
        {
            return Ok(None);
        }
        let duration = self.table.number(&row, self.durations.map(|(column, _)| column))?;
        Ok(Some(Event {
            eid: eid.parse().ok(),
            depth: indent.len() / 2,
            name: name.trim().to_owned(),
            is_numbered: row.text(2).parse::<u32>().is_ok(),
            duration_ns: duration.zip(self.durations).map(|(value, (_, unit_ns))| value * unit_ns),
        }))
    }

    pub fn read(&mut self, out: &mut Output) -> Result<Option<Event>> {
        while let Some(line) = self.lines.read()? {
            let is_cut = self.lines.is_unended && self.source.was_cut_off();
            match self.parse(&line)?.filter(|_| !is_cut) {
                Some(event) => return Ok(Some(event)),
                None if line.chars().all(|c| c == '-' || c.is_whitespace()) => {}
                None if self.lines.is_unended => self.source.mark_cut_off(),
                None if !line.contains('|') => out.skip("lines that are no events", 1),
                None => {
                    return Err(self
                        .source
                        .error_at(self.lines.number, "it is not \"EID | - name | action\""));
                }
            }
        }
        Ok(None)
    }
}
