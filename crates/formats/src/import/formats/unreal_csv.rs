//! Unreal's CSV profiler: a row for each frame, and a column for each pass, thread and statistic.

use std::collections::HashMap;

use ergscope_capture::builder::{CounterHandle, TrackHandle};
use ergscope_model::CounterKind::{self, Mean, Total};
use ergscope_model::{PassKind, Timing};

use super::Format;
use crate::import::build::{MS, Outline, Output};
use crate::import::input::{Header, Row, Source, Table};
use crate::{Options, Result};

pub const FORMAT: Format =
    Format { name: "Unreal CSV profile", recognises: |head| head.has_header(is_header), joins: false, read };

const MAX_PASSES: usize = 1000;
const MAX_COUNTERS: usize = 100;
const THREADS: [(&str, &str); 3] = [
    ("GameThreadTime", "Game thread"),
    ("RenderThreadTime", "Render thread"),
    ("RHIThreadTime", "RHI thread"),
];
/// The columns that become counters, with their units and kinds. A name that ends in a slash stands for all the columns
/// of that category.
const COUNTERS: &[(&str, &str, CounterKind)] = &[
    ("GPUTime", "ms", Mean),
    ("GPU/Unaccounted", "ms", Mean),
    ("RHI/DrawCalls", "", Total),
    ("RHI/PrimitivesDrawn", "", Total),
    ("DynamicResolutionPercentage", "%", Mean),
    ("InputLatencyTime", "ms", Mean),
    ("GPUMem/LocalUsedMB", "MiB", Mean),
    ("GPUMem/LocalBudgetMB", "MiB", Mean),
    ("RenderTargetPoolUsed", "MiB", Mean),
    ("TextureStreaming/StreamingPool", "MiB", Mean),
    ("PhysicalUsedMB", "MiB", Mean),
    ("PSO/PSOMisses", "", Total),
    ("PSO/PSOComputeMisses", "", Total),
    ("RDGCount/Passes", "", Total),
    ("GPUSceneInstanceCount", "", Mean),
    ("LightCount/All", "", Mean),
    ("DrawCall/", "", Total),
];

fn is_header(header: &Header) -> bool {
    let has_categories = || header.0.iter().any(|name| name.contains('/'));
    header.has(&["FrameTime", "GameThreadTime"])
        || (header.has(&["EVENTS"]) && (header.has(&["FrameTime"]) || has_categories()))
}

fn strip_category<'a>(category: &str, name: &'a str) -> Option<&'a str> {
    let (start, rest) = name.split_at_checked(category.len())?;
    start.eq_ignore_ascii_case(category).then_some(rest)
}

fn is_header_again(table: &Table, row: &Row) -> bool {
    table
        .header
        .0
        .iter()
        .position(|name| !name.is_empty())
        .is_some_and(|column| row.text(column).eq_ignore_ascii_case(&table.header.0[column]))
}

/// Whether this is the row of `[key],value` pairs that ends a profile.
fn is_metadata(row: &Row) -> bool {
    let key = row.text(0).strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    key.is_some_and(|key| {
        ["HasHeaderRowAtEnd", "platform"].iter().any(|first_key| key.eq_ignore_ascii_case(first_key))
    }) || (key.is_some() && row.text(2).starts_with('['))
}

fn describe(row: &Row, out: &mut Output) {
    let keys = row.cells.iter().map(|cell| cell.trim().to_ascii_lowercase());
    // The command line comes last, and its commas are not escaped.
    let pairs: HashMap<_, _> = keys.zip(1..).take_while(|(key, _)| key != "[commandline]").collect();
    let value = |key: &str| row.text(pairs.get(key).copied());
    for (key, tag) in [("[platform]", "platform"), ("[engineversion]", "engine"), ("[config]", "config")] {
        if !value(key).is_empty() {
            out.about().tags.insert(tag.to_owned(), value(key).chars().take(200).collect());
        }
    }
    if !(value("[gpu]").is_empty() && value("[rhiname]").is_empty()) {
        out.add_device(value("[gpu]"), value("[gpudriver]"), value("[rhiname]"), Timing::Pass);
    }
}

/// Reads the whole file for its last header. Columns are appended while the game runs, and only the header at the end
/// names them all.
fn last_header(source: &Source, out: &mut Output) -> Result<Header> {
    let mut table = Table::open(source, is_header)?;
    while let Some(row) = table.read()? {
        if is_metadata(&row) {
            describe(&row, out);
        } else if is_header_again(&table, &row) {
            let header = Header::of(&row.cells);
            let mut pairs = table.header.0.iter().zip(&header.0);
            if pairs.any(|(old, new)| !old.is_empty() && !old.eq_ignore_ascii_case(new)) {
                return Err(
                    table.error(&row, "this header differs from the first; import each profile apart")
                );
            }
            table.header.0.extend(header.0.into_iter().skip(table.header.0.len()));
        }
    }
    Ok(table.header)
}

struct Columns {
    frame: usize,
    events: Option<usize>,
    /// The column of the frame's GPU time, and the one that stands in for it.
    totals: [Option<usize>; 2],
    remainder: Option<usize>,
    passes: Vec<(usize, String)>,
    threads: Vec<(usize, &'static str, TrackHandle)>,
    counters: Vec<(usize, CounterHandle)>,
}

impl Columns {
    fn new(header: &Header, out: &mut Output) -> Result<Self> {
        let frame = header.find("FrameTime").ok_or_else(|| out.refuse("it has no column \"FrameTime\""))?;
        let events = header.find("EVENTS");
        let gpu_time = header.find("GPUTime");
        let total = header.find("GPU/Total");
        let remainder = header.find("GPU/Unaccounted");

        let named = || header.0.iter().enumerate();
        let passes: Vec<_> = named()
            .filter(|(column, _)| ![total, remainder].contains(&Some(*column)))
            .filter_map(|(column, name)| Some((column, strip_category("GPU/", name)?.to_owned())))
            .take(MAX_PASSES)
            .collect();
        let mut threads = Vec::new();
        let mut counters = Vec::new();
        for (name, thread) in THREADS {
            if let Some(column) = header.find(name) {
                threads.push((column, thread, out.add_thread(thread)?));
            }
        }
        for &(wanted, unit, kind) in COUNTERS {
            let fits = |name: &str| {
                strip_category(wanted, name).is_some_and(|rest| rest.is_empty() != wanted.ends_with('/'))
            };
            for (column, name) in named().filter(|(_, name)| fits(name)).take(MAX_COUNTERS - counters.len()) {
                let counter_name = if wanted.ends_with('/') { name } else { wanted };
                counters.extend(
                    out.add_counter(counter_name, unit, counter_name, kind, 0)
                        .map(|counter| (column, counter)),
                );
            }
        }

        let used = 1 + events.iter().chain(&total).count() + passes.len() + threads.len() + counters.len();
        let all = named().filter(|(_, name)| !name.is_empty()).count();
        out.skip("columns of other statistics, such as CPU timers", all.saturating_sub(used) as u64);
        out.caveat(
            "The profile has no GPU passes. Unreal writes them with r.GPUCsvStatsEnabled 1",
            passes.is_empty().into(),
        );
        Ok(Self { frame, events, totals: [gpu_time, total], remainder, passes, threads, counters })
    }
}

/// Reads a number. Unreal writes negative numbers for "none".
fn value(table: &Table, row: &Row, column: impl Into<Option<usize>>) -> Result<Option<f64>> {
    Ok(table.number(row, column)?.filter(|value| *value >= 0.0))
}

fn time_ns(table: &Table, row: &Row, column: impl Into<Option<usize>>) -> Result<Option<u64>> {
    let column = column.into();
    value(table, row, column)?.map_or(Ok(None), |_| table.duration_ns(row, column, MS))
}

/// Writes a frame's GPU time as a submit, with its passes in it.
fn gpu_work(
    table: &Table,
    row: &Row,
    columns: &Columns,
    outline: &mut Outline,
    out: &mut Output,
) -> Result<()> {
    let mut passes = Vec::new();
    for (column, name) in &columns.passes {
        passes.extend(time_ns(table, row, *column)?.map(|ns| (name, ns)));
    }
    let sum_ns =
        passes.iter().map(|(_, ns)| ns).sum::<u64>() + time_ns(table, row, columns.remainder)?.unwrap_or(0);
    let [gpu_time_ns, total_ns] = columns.totals.map(|column| time_ns(table, row, column));
    // A frame that the GPU did not time has zeros throughout.
    let Some(ns) = [gpu_time_ns?, total_ns?, Some(sum_ns)].into_iter().flatten().find(|ns| *ns > 0) else {
        return Ok(());
    };
    outline.open(out, PassKind::Submit, "", Some(ns))?;
    for (name, ns) in passes {
        outline.open(out, PassKind::Label, name, Some(ns))?;
        outline.close_to(out, 1)?;
    }
    outline.close_to(out, 0)
}

/// An event's name without its timestamp. A console command loses its arguments, which may be addresses or paths.
fn event_name(event: &str) -> String {
    let name = event.split("##").next().unwrap_or_default().trim();
    match name.split_once("Cmd:") {
        Some((_, command)) => format!("Cmd: {}", command.split_whitespace().next().unwrap_or_default()),
        None => name.to_owned(),
    }
}

fn read(sources: &[Source], _: &Options, out: &mut Output) -> Result<()> {
    let header = last_header(&sources[0], out)?;
    let mut outline = Outline::new(out, "GPU")?;
    let columns = Columns::new(&header, out)?;
    let mut table = Table::open(&sources[0], is_header)?;
    let mut events_track = None;
    let mut width = 0;
    table.header = header;
    while let Some(row) = table.read()? {
        if is_metadata(&row) || is_header_again(&table, &row) {
            continue;
        }
        if ["Total", "Sum", "Average", "Mean"].iter().any(|label| row.text(0).eq_ignore_ascii_case(label)) {
            out.skip("rows of totals that a spreadsheet added", 1);
            continue;
        }
        let Some(frame_ns) = time_ns(&table, &row, columns.frame)? else {
            out.skip("rows without a frame time", 1);
            continue;
        };
        let empty_at_end = row.cells.iter().rev().take_while(|cell| cell.trim().is_empty()).count();
        width = width.max(row.cells.len() - empty_at_end);

        let start_ns = outline.now_ns;
        gpu_work(&table, &row, &columns, &mut outline, out)?;
        // A frame's counters are those within its GPU work.
        let sampled_ns = Some(outline.now_ns - start_ns).filter(|ns| *ns > 0).unwrap_or(frame_ns);
        for &(column, counter) in &columns.counters {
            let is_known = |value: &f64| *value > 0.0 || Some(column) != columns.totals[0];
            if let Some(value) = value(&table, &row, column)?.filter(is_known) {
                out.add_sample(counter, start_ns, sampled_ns, value, Some(1.0))?;
            }
        }
        for &(column, name, track) in &columns.threads {
            if let Some(ns) = time_ns(&table, &row, column)?.filter(|ns| *ns > 0) {
                out.add_call(track, name, start_ns, ns)?;
            }
        }
        for name in row.text(columns.events).split(';').map(event_name).filter(|name| !name.is_empty()) {
            let track = events_track.map_or_else(|| out.add_thread("Events"), Ok)?;
            out.add_call(*events_track.insert(track), &name, start_ns, 0)?;
        }
        outline.end_frame(out, Some(frame_ns))?;
    }
    let unnamed = width.saturating_sub(table.header.0.len());
    out.skip("columns that only the missing last header would name", unnamed as u64);
    if outline.now_ns == 0 { Err(out.refuse("it holds no frames")) } else { Ok(()) }
}
