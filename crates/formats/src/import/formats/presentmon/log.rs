//! Reads a log twice: to learn its swap chains and its clock, and to write its presents.

use std::collections::HashMap;

use ergscope_capture::builder::{NewProcess, NewTrack, TrackHandle};
use ergscope_model::{CounterKind, Timing};

use super::chains::{Chain, ChainKey, choose};
use super::clock::{Clock, Stamp};
use super::columns::{Columns, SENSORS};
use super::is_log;
use crate::import::build::frames::{Frames, report_dropped};
use crate::import::build::sensors::Sensors;
use crate::import::build::{MAX_TRACKS, Output};
use crate::import::input::{Row, Source, Table};
use crate::{Options, Result};

struct Log {
    columns: Columns,
    clock: Clock,
    sensors: Sensors,
    chains: Vec<Chain>,
    by_key: HashMap<ChainKey, usize>,
    /// The GPU and its driver, which OCAT names in the first row alone.
    gpu: String,
    driver: String,
}

pub fn read(source: &Source, options: &Options, out: &mut Output) -> Result<()> {
    let mut table = Table::open(source, is_log)?;
    let columns = Columns::find(&table.header);
    if !columns.has_frame_times() {
        return Err(source.error_at(table.header_line, "it has no column MsBetweenPresents or FrameTime"));
    }
    let mut log = Log {
        clock: Clock::find(&table.header, columns.between_presents.is_some()),
        sensors: Sensors::find(SENSORS, &table.header),
        columns,
        chains: Vec::new(),
        by_key: HashMap::new(),
        gpu: String::new(),
        driver: String::new(),
    };
    log.survey(&mut table, out)?;
    if log.chains.is_empty() {
        return Ok(());
    }
    let chosen = choose(&log.chains, options.process.as_deref()).map_err(|cause| source.error(cause))?;
    let key = &log.chains[chosen].key;
    let count = log.chains.len();
    out.set_program(&key.application);
    if count > 1 {
        let title = key.title();
        out.caveat(
            &format!("Of {count} swap chains, the frames are those of {title}. --process chooses another"),
            1,
        );
    }
    log.clock.settle(&log.chains.iter().filter_map(|chain| chain.earliest).collect::<Vec<_>>(), out);
    log.write(Table::open(source, is_log)?, chosen, out)
}

/// Reads a fact about the machine from a column, or from one of CapFrameX's `//name=value` lines.
fn fact(table: &Table, row: Option<&Row>, name: &str) -> String {
    let above = table.above.iter().find_map(|line| {
        let (key, value) =
            line.trim_matches([',', ';', '\t', '"', ' ']).strip_prefix("//")?.split_once('=')?;
        key.eq_ignore_ascii_case(name).then_some(value)
    });
    above
        .or(row.map(|row| row.text(table.header.find(name))))
        .filter(|value| *value != "NA")
        .unwrap_or_default()
        .into()
}

impl Log {
    /// The first reading of the log, which finds its swap chains, its clock's unit and the sensors that were read.
    fn survey(&mut self, table: &mut Table, out: &mut Output) -> Result<()> {
        while let Some(row) = table.read()? {
            if self.columns.is_header(&row) {
                if !row.cells.iter().map(|cell| cell.trim()).eq(&table.header.0) {
                    return Err(
                        table.error(&row, "a log with other columns begins here; import the two apart")
                    );
                }
                out.skip("repeated headers", 1);
                continue;
            }
            let width = table.check_width(&row);
            if self.chains.is_empty() {
                let row = width.is_ok().then_some(&row);
                self.gpu = fact(table, row, "GPU");
                self.driver = fact(table, row, "Driver Package");
            }
            // OCAT ends its first row with free text, and with more cells for each further GPU.
            if !self.chains.is_empty() || !table.header.has(&["Motherboard"]) {
                width?;
            }
            let Some(frame_ns) = self.columns.frame_ns(table, &row)? else {
                out.skip("rows without a frame time or swap chain", 1);
                continue;
            };
            let position = *self.by_key.entry(self.columns.key(table, &row)?).or_insert_with_key(|key| {
                self.chains.push(Chain { key: key.clone(), ..Chain::default() });
                self.chains.len() - 1
            });
            if position >= MAX_TRACKS {
                return Err(table.error(&row, format!("there are more than {MAX_TRACKS} swap chains")));
            }
            let chain = &mut self.chains[position];
            let stamp = self.clock.time(table, &row)?.map(|time| Stamp { time, frame_ns });
            if let Some((last, next)) = std::mem::replace(&mut chain.last, stamp).zip(stamp) {
                self.clock.step(last, next);
            }
            chain.earliest = chain.earliest.into_iter().chain(stamp).min_by(|a, b| a.time.total_cmp(&b.time));
            chain.presents += 1;
            // Where the GPU's events did not arrive, every version writes 0 throughout.
            chain.has_gpu_times |= self.columns.gpu_busy_ns(table, &row)?.is_some_and(|ns| ns > 0);
            self.sensors.survey(table, &row)?;
        }
        Ok(())
    }

    /// Adds a track for each swap chain, and each of their processes once.
    fn add_tracks(&self, chosen: usize, out: &mut Output) -> Result<Vec<TrackHandle>> {
        let mut processes = HashMap::new();
        let mut tracks = Vec::new();
        for (position, Chain { key, .. }) in self.chains.iter().enumerate() {
            let process = *processes.entry((&key.application, &key.process)).or_insert_with(|| {
                let pid = key.process.parse().ok();
                out.add_process(NewProcess { program: Some(&key.application), pid, ..NewProcess::default() })
            });
            if position == chosen {
                out.frame_process = Some(process);
            }
            let name = key.title();
            let track =
                NewTrack { process: Some(process), source: Some("swap_chain"), ..NewTrack::thread(&name) };
            tracks.push(out.add_track(track)?);
        }
        Ok(tracks)
    }

    /// The second reading of the log, which writes a span for each present, and a frame for each of the `chosen` swap
    /// chain.
    fn write(mut self, mut table: Table, chosen: usize, out: &mut Output) -> Result<()> {
        let tracks = self.add_tracks(chosen, out)?;
        let mut frames = Frames::new(out)?;
        let mut has_device = false;
        let mut dropped_counter = None;
        let mut dropped = 0;
        let mut generated = 0;
        while let Some(row) = table.read()? {
            if self.columns.is_header(&row) {
                continue;
            }
            let Some(frame_ns) = self.columns.frame_ns(&table, &row)? else { continue };
            // A log that is still being written may have gained a swap chain.
            let Some(&position) = self.by_key.get(&self.columns.key(&table, &row)?) else { break };
            let chain = &mut self.chains[position];
            let start_ns =
                self.clock.time(&table, &row)?.and_then(|time| self.clock.start_ns(Stamp { time, frame_ns }));
            let ns = chain.lane.place(start_ns.map(|ns| ns as u64), frame_ns);
            let is_dropped = self.columns.is_dropped(&table, &row)?;
            let name = if is_dropped == Some(true) { "Present (dropped)" } else { "Present" };
            out.add_call(tracks[position], name, ns.start, frame_ns)?;
            if position != chosen {
                continue;
            }

            if !std::mem::replace(&mut has_device, true) {
                let api = Some(row.text(table.header.any(&["PresentRuntime", "Runtime"])))
                    .filter(|api| *api != "Other");
                out.add_device(&self.gpu, &self.driver, api.unwrap_or_default(), Timing::Pass);
            }
            let busy_ns = self.columns.gpu_busy_ns(&table, &row)?.filter(|_| chain.has_gpu_times);
            let delay_ns = self.columns.gpu_delay_ns(&table, &row, self.clock.ends_frame)?;
            let stamp_ns = if self.clock.ends_frame { ns.end } else { ns.start };
            frames.add(
                out,
                &ns,
                busy_ns.and(delay_ns).map(|delay| (stamp_ns as f64 + delay) as u64),
                busy_ns,
            )?;
            self.sensors.sample(&table, &row, &ns, out)?;
            generated += u64::from(self.columns.is_generated(&row));
            if let Some(is_dropped) = is_dropped {
                dropped += u64::from(is_dropped);
                dropped_counter = dropped_counter
                    .or_else(|| out.add_counter("Dropped", "frames", "Dropped", CounterKind::Total, 0));
                if let Some(counter) = dropped_counter {
                    out.add_sample(counter, ns.start, frame_ns, u8::from(is_dropped).into(), None)?;
                }
            }
        }
        report_dropped(out, dropped);
        out.caveat(
            "Some frames were generated by the driver or an upscaler. They count as frames",
            generated,
        );
        self.chains[chosen].lane.report(out);
        Ok(())
    }
}
