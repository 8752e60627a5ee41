//! `ergscope report`.

mod columns;
mod sink;

use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::PathBuf;

use anyhow::Result;
use ergscope_api::Selection;
use ergscope_api::counters::Counters;
use ergscope_api::parse_range;
use ergscope_api::rays::RaysQuery;
use ergscope_model::ShaderId;
use ergscope_model::units::{counted, time};
use ergscope_query::{Analysis, Error, SHADER_FIELDS};
use serde::Serialize;
use sink::Sink;

use crate::terminal::say;

/// Print a capture's numbers
///
/// The filters intersect. Frames and passes are listed whole where they hold an erg that matches. Without a
/// filter, shaders and programs include those that no erg uses.
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ergscope report game.ergs --table shaders --frames 120\n  \
    ergscope report game.ergs --table ergs --shader PS:697 --format csv")]
pub struct Args {
    /// A capture, or another tool's file or folder; - is standard input
    file: PathBuf,
    #[arg(long, value_name = "T", default_value = "summary")]
    table: Table,
    /// One frame, or frames A up to but without B; they count from 0
    #[arg(long, value_name = "A..B", value_parser = parse_range)]
    frames: Option<Range<u32>>,
    /// Erg ids and ranges, such as 21,23,40..50
    #[arg(long, value_name = "IDS", value_parser = parse_range, value_delimiter = ',')]
    ergs: Option<Vec<Range<u32>>>,
    /// Ergs that use this shader, such as PS:697
    #[arg(long, value_name = "ID")]
    shader: Option<ShaderId>,
    /// For instances and overlaps: the id of a top-level structure [default: the one with the most instances]
    #[arg(long, value_name = "ID")]
    structure: Option<u32>,
    /// For the table pixel: the id of a render target
    #[arg(long, value_name = "ID", required_if_eq("table", "pixel"))]
    target: Option<u32>,
    /// For the table pixel: which one, as the API counts them
    #[arg(long, value_name = "X,Y", value_parser = pixel, required_if_eq("table", "pixel"))]
    pixel: Option<[u32; 2]>,
    #[arg(long, default_value = "table")]
    format: Format,
    #[command(flatten)]
    sources: crate::sources::SourceArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Table {
    Summary,
    Frames,
    Ergs,
    Passes,
    Shaders,
    Programs,
    Stalls,
    Counters,
    Findings,
    Experiment,
    Crash,
    Structures,
    Instances,
    Overlaps,
    Traces,
    Targets,
    Pixel,
}

fn pixel(text: &str) -> Result<[u32; 2], &'static str> {
    let both = text.split_once(',').and_then(|(x, y)| Some([x.trim().parse().ok()?, y.trim().parse().ok()?]));
    both.ok_or("a pixel is two whole numbers, such as 640,360")
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Table,
    Json,
    Csv,
}

pub fn run(args: Args) -> Result<()> {
    let (capture, _located) = args.sources.open(std::slice::from_ref(&args.file))?;
    let selection = selection(&args, &capture)?;
    let mut out = BufWriter::new(io::stdout().lock());
    match print(&capture, &selection, &args, &mut out).and_then(|()| out.flush().map_err(Error::Output)) {
        // The reader, such as `head`, has all that it wants.
        Err(Error::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        result => Ok(result?),
    }
}

fn selection(args: &Args, capture: &Analysis) -> Result<Selection, Error> {
    let scope = args.frames.clone().map_or(ergscope_api::Scope::All, ergscope_api::Scope::Frames);
    let mut selection = Selection::of(scope);
    selection.terms.include.extend(args.shader.map(ergscope_api::Term::Shader));
    match &args.ergs {
        Some(ergs) => capture.narrow_to_ergs(selection, ergs),
        None => Ok(selection),
    }
}

fn print(
    capture: &Analysis,
    selection: &Selection,
    args @ &Args { table, format, .. }: &Args,
    out: &mut dyn Write,
) -> Result<(), Error> {
    fn all(mut sink: Sink, rows: &[impl Serialize]) -> io::Result<()> {
        rows.iter().try_for_each(|row| sink.row(row))?;
        sink.finish()
    }
    match table {
        Table::Summary => {
            let summary = capture.summary(selection)?;
            summary
                .crash
                .iter()
                .filter(|_| format == Format::Table)
                .flat_map(|it| it.sentences())
                .for_each(|it| say(&it));
            match format {
                Format::Table => sink::fields(out, columns::SUMMARY, &summary),
                Format::Json => sink::object(out, &summary),
                Format::Csv => all(Sink::new(out, format, columns::SUMMARY), &[summary]),
            }
        }
        Table::Frames => all(Sink::new(out, format, columns::FRAMES), &capture.frames(selection)?),
        Table::Passes => {
            if let Some((ergs, ns)) = capture.outside_passes(selection)? {
                let time = ns.map_or(String::new(), |ns| format!(", with {}", time(ns as f64)));
                say(&format!("In no pass, and so in no row: {}{time}.", counted(ergs, "erg")));
            }
            all(Sink::new(out, format, columns::PASSES), &capture.passes(selection)?)
        }
        Table::Shaders => {
            let of_csv: Vec<_> =
                SHADER_FIELDS.iter().map(|&field| (field, "", columns::Unit::Text)).collect();
            let columns = if format == Format::Csv { &of_csv } else { columns::SHADERS };
            all(Sink::new(out, format, columns), &capture.shaders(selection)?)
        }
        Table::Programs => all(Sink::new(out, format, columns::PROGRAMS), &capture.programs(selection)?),
        Table::Stalls => {
            let (rows, unsampled) = capture.stall_rows(selection)?;
            if rows.is_empty() {
                say(&capture.overview().why_no_stalls());
            } else if unsampled > 0 {
                say(&format!(
                    "Left out, with no sample of their own: {}. `--table counters` has the whole selection.",
                    counted(unsampled, "shader")
                ));
            }
            all(Sink::new(out, format, columns::STALLS), &rows)
        }
        Table::Counters => {
            let Counters { rows, coverage } = capture.counters(selection)?;
            if rows.is_empty() {
                say(&capture.overview().why_no_counters());
            }
            coverage.sentences().iter().for_each(|sentence| say(sentence));
            all(Sink::new(out, format, columns::COUNTERS), &rows)
        }
        Table::Findings => {
            let findings = capture.findings(selection)?;
            findings.caveat().inspect(|sentence| say(sentence));
            all(Sink::new(out, format, columns::FINDINGS), &findings.rows)
        }
        Table::Experiment => {
            let missing =
                || Error::NotFound("this capture is no experiment; record with --experiment".into());
            let results = capture.experiment()?.ok_or_else(missing)?;
            [&results.verdict.conclusion].into_iter().chain(&results.verdict.caveats).for_each(|it| say(it));
            all(Sink::new(out, format, columns::EXPERIMENT), &results.rows)
        }
        Table::Crash => {
            let missing =
                || Error::NotFound("this capture holds no crash; record with --crash-report".into());
            let crash = capture.crash()?.ok_or_else(missing)?;
            crash.sentences().iter().for_each(|it| say(it));
            all(Sink::new(out, format, columns::CRASH), &crash.ergs)
        }
        Table::Structures => {
            all(Sink::new(out, format, columns::STRUCTURES), &capture.structure_rows(selection)?)
        }
        Table::Instances | Table::Overlaps => {
            let scene = capture.scene(selection, RaysQuery { structure: args.structure })?;
            say(&scene.sentence());
            match table {
                Table::Instances => all(Sink::new(out, format, columns::INSTANCES), &scene.instances),
                _ => all(Sink::new(out, format, columns::OVERLAPS), &scene.worst),
            }
        }
        Table::Traces => all(Sink::new(out, format, columns::TRACES), &capture.trace_rows(selection)?),
        Table::Targets | Table::Pixel => {
            let targets = capture.target_rows()?;
            let caveats = capture.snapshot_caveats();
            caveats.iter().for_each(|it| say(it));
            if targets.is_empty() {
                let advice = if caveats.is_empty() { "; record with --snapshots" } else { "" };
                return Err(Error::NotFound(format!("this capture holds no snapshots{advice}")));
            }
            match args.target.zip(args.pixel).filter(|_| matches!(table, Table::Pixel)) {
                Some((target, pixel)) => {
                    all(Sink::new(out, format, columns::PIXEL), &capture.pixel_history(target, pixel)?)
                }
                None => all(Sink::new(out, format, columns::TARGETS), &targets),
            }
        }
        Table::Ergs => {
            let mut sink = Sink::new(out, format, columns::ERGS);
            capture.ergs(selection, |row| sink.row(&row))?;
            sink.finish()
        }
    }
    .map_err(Error::Output)
}
