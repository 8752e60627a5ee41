//! What `record` says of the capture that it has written.

use std::path::Path;

use anyhow::Result;
use ergscope_analysis::{Analysis, Filter};
use ergscope_model::api::PageQuery;
use ergscope_model::experiment::{Measure, Results, Target, signed_percent};
use ergscope_model::findings::Evidence;
use ergscope_model::report::Summary;
use ergscope_model::shaders::{Column, ShaderRow, TableQuery};
use ergscope_model::units::{UNKNOWN, count, counted, percent, time, time_or_unknown};
use ergscope_model::{About, FrameSource, Scope, Selection};

use super::progress::is_incompatibility;
use crate::terminal::{say, word};

pub fn summarise(file: &Path, warns: bool) -> Result<()> {
    let capture = Analysis::open(file)?;
    let summary = capture.summary(&Filter::default())?;
    let counts = [(summary.frames, "frame"), (summary.ergs, "erg"), (summary.shaders, "shader")];
    let [frames, ergs, shaders] = counts.map(|(number, noun)| counted(number, noun));
    say(&format!("Recorded {frames}, {ergs} and {shaders}."));
    let About { frames_from, options, .. } = &summary.about;
    if *frames_from == FrameSource::Submits && summary.frames > 1 && !options.contains_key("frame_end") {
        say(
            "  Each submit is a frame, since none presented. To join them, name a frame's last pass or erg with --frame-end.",
        );
    }
    for device in &summary.about.devices {
        say(&format!("  Device: {}, {} timing", device.name, device.timing));
    }
    match (&summary.crash, capture.experiment()?) {
        (Some(crash), _) => crash.sentences().iter().for_each(|it| say(&format!("  {it}"))),
        (_, Some(results)) => experiment(&results),
        _ => costs(&capture, &summary)?,
    }
    for notice in summary.notices.iter().filter(|notice| warns || !is_incompatibility(notice)) {
        say(&format!("  Notice (×{}): {}", count(notice.count), notice.text()));
    }
    say(&format!("Open it with: ergscope view {}", word(file)));
    Ok(())
}

fn experiment(Results { verdict, rows, .. }: &Results) {
    let measure = if verdict.target == Target::Frame { Measure::GpuTime } else { Measure::Target };
    let own = || rows.iter().filter(|row| row.measure == measure);
    let base_ns = own().next().and_then(|row| row.base_ns);
    say(&format!("  GPU time of {}: {}", verdict.target.words(), time_or_unknown(base_ns)));
    for row in own() {
        let change = row.change_percent.map_or(UNKNOWN.into(), signed_percent);
        say(&format!("    {:21} {change:>8}   (95%: {})", row.experiment.title(), row.interval()));
    }
    say(&format!("  {}", verdict.conclusion));
    verdict.caveats.iter().for_each(|caveat| say(&format!("  {caveat}")));
    say("  `ergscope report --table experiment` has each pass.");
}

fn costs(capture: &Analysis, summary: &Summary) -> Result<()> {
    if let Some((median_ms, max_ms)) = summary.frame_ms.median.zip(summary.frame_ms.max) {
        say(&format!("  Frame time: median {}, longest {}", time(median_ms * 1e6), time(max_ms * 1e6)));
    }
    let compiling = capture
        .frames(&Filter::default())?
        .iter()
        .filter(|it| it.compiles > 0 && it.program_frame > 0)
        .count();
    if compiling > 0 {
        say(&format!(
            "  Shaders compiled in {} after start-up, which spoils timing there",
            counted(compiling as u64, "frame")
        ));
    }
    let by_time = TableQuery { sort: Column::Time, ..TableQuery::default() };
    let first =
        capture.shader_page(&Selection::of(Scope::All), &by_time, &PageQuery { offset: 0, limit: 1 })?;
    for ShaderRow { id, name, figures, .. } in first.rows.iter().map(|line| &line.row) {
        // The little that could be split would name a winner by chance.
        let own_percent = figures.percent_gpu.filter(|_| figures.unsplit_ergs * 2 <= figures.ergs);
        let share = match (own_percent.and(figures.basis.get("percent_gpu")), figures.percent_erg_time) {
            (Some(_), _) if figures.gpu_time_unreliable => {
                "of erg time, by an unreliable estimate".to_owned()
            }
            (Some(basis), _) => format!("of erg time ({basis})"),
            (None, Some(_)) => "of erg time, with the other shaders of its ergs".to_owned(),
            (None, None) => continue,
        };
        say(&format!(
            "  Costliest shader: {id} {}, {}{} {share}",
            ergscope_model::names::brief(name),
            if own_percent.is_some() && figures.unsplit_ergs > 0 { "at least " } else { "" },
            percent(own_percent.or(figures.percent_erg_time))
        ));
    }
    for finding in capture.finding_rows(&Filter::default())?.rows.iter().take(3) {
        let evidence: Vec<_> = finding.evidence.iter().map(Evidence::text).collect();
        let shader = finding.shader.map_or(String::new(), |shader| format!(" in {shader}"));
        say(&format!("  Finding{shader}: {} ({})", finding.title, evidence.join(", ")));
    }
    Ok(())
}
