//! CapFrameX's JSON. It stores each column whole, so unlike a log it is held in memory, up to a limit.

use std::io::{BufReader, Read};

use ergscope_model::{CounterKind, Timing};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::chains::ChainKey;
use crate::import::build::frames::{Frames, Lane, report_dropped};
use crate::import::build::{Output, to_ns};
use crate::import::input::{Head, Source};
use crate::{Options, Result};

/// The limit on the file's size, which is enough for hours of frames.
const MAX_BYTES: u64 = 256 << 20;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Session {
    info: Option<Info>,
    runs: Vec<Run>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Info {
    process_name: Option<String>,
    #[serde(rename = "GPU")]
    gpu: Option<String>,
    #[serde(rename = "GPUDriverVersion")]
    driver: Option<String>,
    api_info: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Run {
    capture_data: Data,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Data {
    ms_between_presents: Vec<Cell>,
    time_in_seconds: Column,
    gpu_active: Column,
    dropped: Column,
    cpu_active: Column,
    ms_between_display_change: Column,
    ms_until_displayed: Column,
    pc_latency: Column,
}

type Column = Option<Vec<Cell>>;

/// A number, or NaN for what is none, such as `"NaN"` and `null`.
#[derive(Deserialize)]
#[serde(from = "Box<RawValue>")]
struct Cell(f64);

impl From<Box<RawValue>> for Cell {
    fn from(raw: Box<RawValue>) -> Self {
        Self(raw.get().parse().or(raw.get().parse::<bool>().map(f64::from)).unwrap_or(f64::NAN))
    }
}

fn at(column: &Column, row: usize) -> Option<f64> {
    Some(column.as_ref()?.get(row)?.0).filter(|value| value.is_finite())
}

pub fn recognises(head: &Head) -> bool {
    let has = |key: &str| memchr::memmem::find(head.text.as_bytes(), key.as_bytes()).is_some();
    head.text.as_bytes().trim_ascii_start().starts_with(b"{") && has("\"Runs\"") && has("\"CaptureData\"")
}

fn parse(source: &Source) -> Result<Session> {
    let mut json = BufReader::new(source.open_text()?.take(MAX_BYTES));
    serde_json::from_reader(&mut json).map_err(|cause| match json.get_ref().limit() {
        0 => source.error(format!("it is larger than {} MiB", MAX_BYTES >> 20)),
        _ if cause.is_eof() => source.error(format!("it is cut off, and stores frames by column ({cause})")),
        _ => source.error(cause),
    })
}

pub fn read(source: &Source, options: &Options, out: &mut Output) -> Result<()> {
    let Session { info, runs } = parse(source)?;
    let info = info.unwrap_or_default();
    out.set_program(&info.process_name.unwrap_or_default());
    out.add_device(
        &info.gpu.unwrap_or_default(),
        &info.driver.unwrap_or_default(),
        &info.api_info.unwrap_or_default(),
        Timing::Pass,
    );
    let key = ChainKey { application: out.about().program.clone(), ..ChainKey::default() };
    if let Some(process) = options.process.as_ref().filter(|process| !key.is(process)) {
        return Err(source.error(format!("it has no process {process:?}; it has {}", key.application)));
    }
    if runs.len() > 1 {
        out.caveat(&format!("Its {} runs are laid one after the other", runs.len()), 1);
    }

    let track = out.add_thread(&key.application)?;
    let mut frames = Frames::new(out)?;
    let mut lane = Lane::default();
    let mut counters = [None; 5];
    let mut dropped = 0;
    for Run { capture_data: data } in &runs {
        let mut origin_ns = None;
        for (row, Cell(ms)) in data.ms_between_presents.iter().enumerate() {
            let Some(frame_ns) = to_ns(*ms, 1e6) else {
                out.skip("rows without a frame time", 1);
                continue;
            };
            let start_ns =
                at(&data.time_in_seconds, row).map(|seconds| (seconds * 1e9).round() - frame_ns as f64);
            let start_ns = start_ns.map(|ns| (ns - *origin_ns.get_or_insert(ns - lane.end_ns as f64)) as u64);
            let ns = lane.place(start_ns, frame_ns);
            let is_dropped = at(&data.dropped, row).is_some_and(|flag| flag != 0.0);
            dropped += u64::from(is_dropped);
            out.add_call(
                track,
                if is_dropped { "Present (dropped)" } else { "Present" },
                ns.start,
                frame_ns,
            )?;
            // What was not measured is 0.
            let known = |column| at(column, row).filter(|ms| *ms > 0.0);
            frames.add(out, &ns, None, known(&data.gpu_active).and_then(|ms| to_ns(ms, 1e6)))?;
            let readings = [
                ("CpuActive", "ms", CounterKind::Mean, known(&data.cpu_active)),
                ("MsBetweenDisplayChange", "ms", CounterKind::Mean, known(&data.ms_between_display_change)),
                ("MsUntilDisplayed", "ms", CounterKind::Mean, known(&data.ms_until_displayed)),
                ("PcLatency", "ms", CounterKind::Mean, known(&data.pc_latency)),
                ("Dropped", "frames", CounterKind::Total, at(&data.dropped, row)),
            ];
            for (counter, (name, unit, kind, value)) in counters.iter_mut().zip(readings) {
                let Some(value) = value else { continue };
                *counter = counter.or_else(|| out.add_counter(name, unit, name, kind, 0));
                if let Some(counter) = *counter {
                    out.add_sample(counter, ns.start, frame_ns, value, Some(1.0))?;
                }
            }
        }
    }
    report_dropped(out, dropped);
    lane.report(out);
    Ok(())
}
