//! MangoHud's logs: a row for each frame, or for each tick of a timer.

use ergscope_model::Timing;

use super::Format;
use super::presentmon::summary::choose_log;
use crate::import::build::frames::{Frames, Lane};
use crate::import::build::sensors::{Sensor, Sensors};
use crate::import::build::{Output, to_ns};
use crate::import::input::{Head, Header, Row, Source, Table};
use crate::{Options, Result};

pub const FORMAT: Format = Format { name: "MangoHud", recognises, joins: true, read };

const SENSORS: &[Sensor] = &[
    Sensor::or_zero("gpu_load", "%"),
    Sensor::or_zero("cpu_load", "%"),
    Sensor::new("gpu_core_clock", "MHz").named("sm_clock"),
    Sensor::new("gpu_mem_clock", "MHz").named("memory_clock"),
    Sensor::new("gpu_power", "W").named("power"),
    Sensor::new("gpu_temp", "°C").named("temperature"),
    Sensor::new("gpu_vram_used", "MiB").named("memory_used").times(1024.0),
    Sensor::new("cpu_mhz", "MHz"),
    Sensor::new("cpu_power", "W"),
    Sensor::new("cpu_temp", "°C"),
    Sensor::new("ram_used", "GiB"),
    Sensor::or_zero("swap_used", "GiB"),
    Sensor::new("process_rss", "GiB"),
];
/// The first versions wrote these columns without a header.
const FIRST_COLUMNS: [&str; 4] = ["fps", "cpu_load", "gpu_load", "elapsed"];
/// Rows of the timer come no faster than this, because its shortest interval is 1 ms.
const MIN_STEP_NS: f64 = 900_000.0;

fn is_system(header: &Header) -> bool {
    header.has(&["os", "cpu", "gpu", "ram", "kernel", "driver"])
}

fn is_log(header: &Header) -> bool {
    header.has(&["fps"])
        && header.any(&["gpu_load", "elapsed"]).is_some()
        && header.any(&["frametime", "cpu_load"]).is_some()
}

fn is_summary(header: &Header) -> bool {
    header.has(&["1% Min FPS", "Average FPS"])
}

fn recognises(head: &Head) -> bool {
    head.has_header(|header| is_system(header) || is_log(header) || is_summary(header))
}

fn open(source: &Source) -> Result<Table<'_>> {
    if source.head()?.has_header(is_log) {
        return Table::open(source, is_log);
    }
    let mut table = Table::open(source, is_system)?;
    table.read()?;
    table.header = Header(FIRST_COLUMNS.map(Into::into).into());
    Ok(table)
}

fn add_device(source: &Source, out: &mut Output) -> Result<()> {
    if !source.head()?.has_header(is_system) {
        return Ok(());
    }
    let mut table = Table::open(source, is_system)?;
    // The values have no quotes, so a comma in one shifts the others.
    if let Some(row) = table.read()?.filter(|row| table.check_width(row).is_ok()) {
        out.add_device(
            row.text(table.header.find("gpu")),
            row.text(table.header.find("driver")),
            "",
            Timing::Pass,
        );
    }
    Ok(())
}

struct Columns {
    fps: Option<usize>,
    frametime: Option<usize>,
    elapsed: Option<usize>,
}

impl Columns {
    /// Reads a row's frame time. Old versions wrote µs and new ones ms, and the rate beside it tells which. `unit_ns`
    /// keeps the unit for rows without a rate.
    fn frame_ns(&self, table: &Table, row: &Row, unit_ns: &mut f64) -> Result<Option<u64>> {
        let fps = table.number(row, self.fps)?.filter(|fps| *fps > 0.0);
        if self.frametime.is_none() {
            return Ok(fps.and_then(|fps| to_ns(1.0 / fps, 1e9)));
        }
        if let Some((fps, time)) = fps.zip(table.number(row, self.frametime)?) {
            let fits = |unit_ns: &f64| (0.5..2.0).contains(&(fps * time * unit_ns / 1e9));
            *unit_ns = [1e6, 1e3].into_iter().find(fits).unwrap_or(*unit_ns);
        }
        Ok(table.duration_ns(row, self.frametime, *unit_ns)?.filter(|ns| *ns > 0))
    }
}

/// What a first reading of the log says about its column `elapsed`.
#[derive(Default)]
struct Survey {
    /// The time of the first row that has one, and the length of its frame.
    first: Option<(f64, u64)>,
    /// The time from that row to the last, in the log's unit.
    span: f64,
    /// The number of the later rows.
    steps: f64,
    /// The sum of their frame times.
    frames_ns: f64,
}

fn read(sources: &[Source], _: &Options, out: &mut Output) -> Result<()> {
    let Some(source) = choose_log(sources, is_summary, out)? else { return Ok(()) };
    add_device(source, out)?;
    let mut table = open(source)?;
    let header = &table.header;
    let columns = Columns {
        fps: header.find("fps"),
        frametime: header.find("frametime"),
        elapsed: header.find("elapsed"),
    };
    let mut sensors = Sensors::find(SENSORS, &table.header);
    let mut survey = Survey::default();
    let mut frame_unit_ns = 1e6;
    while let Some(row) = table.read()? {
        table.check_width(&row)?;
        let Some(frame_ns) = columns.frame_ns(&table, &row, &mut frame_unit_ns)? else {
            out.skip("rows without a frame time", 1);
            continue;
        };
        sensors.survey(&table, &row)?;
        match (table.number(&row, columns.elapsed)?, survey.first) {
            (Some(time), None) => survey.first = Some((time, frame_ns)),
            (Some(time), Some((first, _))) => {
                survey.span = survey.span.max(time - first);
                survey.steps += 1.0;
                survey.frames_ns += frame_ns as f64;
            }
            (None, _) => {}
        }
    }

    let Survey { first, span, steps, frames_ns } = survey;
    // Old versions counted µs. Taken for ns, their rows would come faster than both the frames and the timer.
    let unit_ns = if span < frames_ns / 2.0 && span < steps * MIN_STEP_NS { 1e3 } else { 1.0 };
    if first.is_none() {
        out.mark_reconstructed();
    } else if (span * unit_ns - frames_ns).abs() > frames_ns / 10.0 {
        let ms = span * unit_ns / steps / 1e6;
        out.caveat(&format!("The log has one frame about every {ms:.0} ms and not every frame, so it may miss stutter. MangoHud's log_interval=0 logs all"), 1);
    }

    let mut table = open(source)?;
    let mut frames = Frames::new(out)?;
    let mut lane = Lane::default();
    while let Some(row) = table.read()? {
        let Some(frame_ns) = columns.frame_ns(&table, &row, &mut frame_unit_ns)? else { continue };
        let start_ns = |(time, (first, first_ns)): (f64, (f64, u64))| {
            (time - first) * unit_ns + first_ns as f64 - frame_ns as f64
        };
        let since_ns = lane.end_ns;
        let time = table.number(&row, columns.elapsed)?;
        let ns = lane.place(time.zip(first).map(|times| start_ns(times) as u64), frame_ns);
        frames.add(out, &ns, None, None)?;
        sensors.sample(&table, &row, &(since_ns..ns.end), out)?;
    }
    lane.report(out);
    Ok(())
}
