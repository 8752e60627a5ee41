//! The export of an Nsight Graphics GPU Trace: up to five tables, whose columns are frames.

mod events;
mod metrics;
mod names;

use std::collections::HashMap;

use ergscope_model::{ErgKind, PassKind, Timing};
use events::Events;
use metrics::Metrics;

use super::Format;
use crate::import::build::{Erg, MS, Outline, Output, kind_of_call};
use crate::import::input::{Head, Header, Lines, Row, Source, Table};
use crate::{Options, Result};

pub const FORMAT: Format = Format {
    name: "Nsight Graphics export",
    recognises: |head| ExportFile::of(head).is_some(),
    joins: true,
    read,
};

/// The files of an export.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum ExportFile {
    /// `D3DPERF_EVENTS.xls` has the times of ranges.
    Events,
    /// `GPUTRACE_REGIMES.xls` has the metrics of ranges.
    Regimes,
    /// `FRAME.xls` has the times of frames.
    Frames,
    /// `GPUTRACE_FRAME.xls` has the metrics of whole frames.
    FrameMetrics,
    /// `REPRO_INFO.xls` describes the device and the program.
    Setup,
}

impl ExportFile {
    fn of(head: &Head) -> Option<Self> {
        // Most files are of other formats, and splitting their lines is slow.
        let words = ["event", "frame time", "__"];
        let may_fit =
            head.lines().take(100).any(|line| words.iter().any(|word| line.to_lowercase().contains(word)));
        let has_key = |key| head.lines().take(100).any(|line| setting(line, key).is_some());
        if has_key("Product Version") && (has_key("Computer Name") || has_key("Device Name")) {
            return Some(Self::Setup);
        }
        let tables = [Self::Events, Self::Regimes, Self::Frames, Self::FrameMetrics];
        tables.into_iter().find(|file| may_fit && head.has_header(|header| file.starts_with(header)))
    }

    fn starts_with(self, header: &Header) -> bool {
        let Some((first, rest)) = header.0.split_first() else { return false };
        let is_series = || rest.iter().any(|cell| !cell.is_empty() && Table::is_numeric(cell));
        match self {
            Self::Events => header.has(&["event_text", "time_ms"]),
            Self::Regimes => header.has(&["flattened_event_name"]),
            Self::Frames => first.eq_ignore_ascii_case("GPU frame time") && is_series(),
            Self::FrameMetrics => names::is_metric(first) && is_series(),
            Self::Setup => false,
        }
    }

    fn open(self, source: &Source) -> Result<Table<'_>> {
        Table::open(source, |header| self.starts_with(header))
    }

    /// Opens a table that has no header, and also returns its first row.
    fn open_bare(self, source: &Source) -> Result<(Table<'_>, Row)> {
        let mut table = self.open(source)?;
        let mut cells = std::mem::take(&mut table.header.0);
        while cells.pop_if(|cell| cell.is_empty()).is_some() {}
        let first = Row { line: table.header_line, cells: cells.into() };
        Ok((table, first))
    }
}

/// The value in this line of the setup, if it has that key. Values have bare quotes, so the file cannot be read as a
/// table.
fn setting<'a>(line: &'a str, key: &str) -> Option<&'a str> {
    const DELIMITERS: [char; 4] = ['\t', ';', ',', '|'];
    let bare = |text: &'a str| text.trim_matches(|c| c == '"' || c == ' ' || DELIMITERS.contains(&c));
    let (name, rest) = line.split_once(DELIMITERS)?;
    rest.split('\t').next().filter(|_| bare(name).eq_ignore_ascii_case(key)).map(bare)
}

fn describe(source: &Source, timing: Timing, out: &mut Output) -> Result<()> {
    const KEYS: [&str; 5] = ["Device Name", "Driver Version", "API", "Process File Name", "Product Version"];
    let mut lines = Lines::new(source)?;
    let mut values = KEYS.map(|_| None::<String>);
    while let Some(line) = lines.read()? {
        for (key, value) in KEYS.iter().zip(&mut values).filter(|(_, value)| value.is_none()) {
            *value = setting(&line, key).map(str::to_owned);
        }
    }
    let [device, driver, api, program, version] = values.map(Option::unwrap_or_default);
    out.add_device(&device, &driver, &api, timing);
    out.set_program(&program);
    out.about().tags.insert("nsight_graphics".to_owned(), version.chars().take(200).collect());
    Ok(())
}

fn frame_times(source: &Source) -> Result<Vec<Option<u64>>> {
    let (table, row) = ExportFile::Frames.open_bare(source)?;
    (1..row.cells.len()).map(|column| table.duration_ns(&row, column, MS)).collect()
}

fn check_frames(source: &Source, found: usize, frames: usize) -> Result<()> {
    let cause = format!(
        "its frames number {found}, and those of the other files {frames}; give the files of one export"
    );
    if found == frames { Ok(()) } else { Err(source.error(cause)) }
}

/// The kind of a leaf range. With "Time Every Action", the leaves are named after their calls.
fn kind(name: &str) -> ErgKind {
    let call = name.rsplit("::").next().unwrap_or(name).trim_start_matches("vkCmd").to_lowercase();
    kind_of_call(|word| call.starts_with(word)).unwrap_or(ErgKind::Other)
}

fn read(sources: &[Source], _: &Options, out: &mut Output) -> Result<()> {
    let mut files = HashMap::new();
    for source in sources {
        if let Some(first) = ExportFile::of(&source.head()?).and_then(|file| files.insert(file, source)) {
            return Err(
                source.error(format!("it is the same table as {}; import each export apart", first.name))
            );
        }
    }
    let file = |file| files.get(&file).copied();
    let events =
        file(ExportFile::Events).map(|source| Events::read(source, out)).transpose()?.unwrap_or_default();
    let times_ns = file(ExportFile::Frames).map(frame_times).transpose()?.unwrap_or_default();
    let has_ranges = !events.ranges.is_empty();
    let frames = if has_ranges { events.frames } else { times_ns.len() };
    if frames == 0 {
        return Err(out.refuse(
            "this part of a GPU Trace export holds no times; give its whole folder, or add D3DPERF_EVENTS.xls \
             (the times of ranges) or FRAME.xls (those of frames)",
        ));
    }
    if let Some(source) = file(ExportFile::Frames) {
        check_frames(source, times_ns.len(), frames)?;
        out.caveat(
            "A frame's GPU time is Nsight's GPU frame time, which includes the time that the GPU was idle",
            1,
        );
    }
    if let Some(source) = file(ExportFile::Setup) {
        describe(source, if has_ranges { Timing::Erg } else { Timing::Pass }, out)?;
    }
    let of_ergs = file(ExportFile::Regimes)
        .map(|source| Metrics::of_ergs(source, &events, out))
        .transpose()?
        .unwrap_or_default();
    let suffix = if of_ergs.is_empty() { "" } else { " (whole frame)" };
    let of_frames =
        file(ExportFile::FrameMetrics).map(|source| Metrics::of_frames(source, frames, suffix, out));
    let of_frames = of_frames.transpose()?.unwrap_or_default();
    if !(of_ergs.is_empty() && of_frames.is_empty()) {
        out.caveat("Over several ranges or frames, hit rates and other ratios are weighted by time", 1);
    }

    write_frames(frames, &events, &times_ns, &of_ergs, &of_frames, out)
}

/// Lays out the same tree of ranges in each frame, with that frame's times and metrics.
fn write_frames(
    frames: usize,
    events: &Events,
    times_ns: &[Option<u64>],
    of_ergs: &Metrics,
    of_frames: &Metrics,
    out: &mut Output,
) -> Result<()> {
    let mut outline = Outline::new(out, "GPU")?;
    for frame in 0..frames {
        let start_ns = outline.now_ns;
        let frame_ns = times_ns.get(frame).copied().flatten();
        if frame_ns.is_some() {
            outline.open(out, PassKind::Submit, "", frame_ns)?;
        }
        let base = outline.depth();
        let mut leaf = 0;
        for (position, range) in events.ranges.iter().enumerate() {
            outline.close_to(out, base + range.depth)?;
            let ns = range.times_ns[frame];
            if events.is_leaf(position) {
                let (_, start_ns) = outline.erg(out, Erg::new(kind(&range.name), &range.name, ns))?;
                of_ergs.write(leaf * frames + frame, start_ns, ns, out)?;
                leaf += 1;
            } else {
                outline.open(out, PassKind::Label, &range.name, ns)?;
            }
        }
        outline.close_to(out, 0)?;
        if frame_ns.is_none() && events.ranges.is_empty() {
            out.skip("frames without a time", 1);
            continue;
        }
        of_frames.write(frame, start_ns, Some(outline.now_ns - start_ns), out)?;
        outline.end_frame(out, frame_ns)?;
    }
    Ok(())
}
