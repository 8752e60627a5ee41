//! The wording that the table and the Markdown share. `name` makes a user's name safe for either.

use std::ops::Range;

use ergscope_api::Term;
use ergscope_api::compare::{Change, Comparison, Measure, NO_PASS, Presence, Verdict};
use ergscope_api::names::brief;
use ergscope_model::units::{self, UNKNOWN, change_percent as percent, counted};

use super::budget::Spending;

pub type Name = fn(&str) -> String;

pub const HEADINGS: [&str; 5] = ["Base", "New", "Change", "Interval", "Verdict"];

/// A row as the tables show it: one measure of a change.
#[derive(Clone, Copy)]
pub struct Line<'a> {
    pub change: &'a Change,
    pub measure: Measure,
}

impl<'a> Line<'a> {
    /// The measure on which its verdict rests.
    pub fn deciding(change: &'a Change) -> Self {
        Self { change, measure: change.decided_by }
    }

    /// Every measure of the frame time and of the GPU time.
    pub fn totals(comparison: &'a Comparison) -> Vec<Self> {
        let of = |change: &'a Change| {
            let known = Measure::ALL.iter().filter(move |&&measure| change.by(measure).is_some());
            known.map(move |&measure| Self { change, measure })
        };
        of(&comparison.frame_time).chain(of(&comparison.gpu_time)).collect()
    }

    pub fn title(self, name: &str) -> String {
        self.measure.title(name)
    }

    /// One for each of the headings.
    pub fn cells(self) -> [String; 5] {
        let Self { change, measure } = self;
        let is_deciding = measure == change.decided_by;
        let times = change.by(measure).filter(|_| !is_deciding).unwrap_or(change.deciding());
        let is_regression = times.verdict == Verdict::Regression;
        let verdict = match change.presence {
            // Only the worst measure has the last word.
            _ if !is_deciding => String::new(),
            _ if change.took_over_work => "work moved here".to_owned(),
            Presence::Added if is_regression => "added, regression".to_owned(),
            Presence::Added | Presence::Removed => change.presence.to_string(),
            Presence::Changed if times.percent.is_none() => "code changed".to_owned(),
            Presence::Changed => format!("{}, code changed", times.verdict),
            Presence::Same if times.base_ns.or(times.new_ns).is_none() => "not timed".to_owned(),
            Presence::Same => times.verdict.to_string(),
        };
        [
            units::time_or_unknown(times.base_ns),
            units::time_or_unknown(times.new_ns),
            times.percent.map_or(UNKNOWN.to_owned(), percent),
            times.interval().unwrap_or(UNKNOWN.to_owned()),
            verdict,
        ]
    }
}

pub fn is_notable(change: &Change) -> bool {
    change.presence != Presence::Same
        || change.took_over_work
        || matches!(change.verdict, Verdict::Regression | Verdict::Improvement)
}

/// How far the deciding measure moved. What is added or removed counts in full.
pub fn moved_ns(change: &Change) -> u64 {
    let times = change.deciding();
    times.base_ns.unwrap_or(0).abs_diff(times.new_ns.unwrap_or(0))
}

/// A shader's begins with its id, which shows its stage, since a draw's time counts for each of its stages.
pub fn row_name(change: &Change) -> String {
    match change.new_term.as_ref().or(change.base_term.as_ref()) {
        Some(Term::Shader(id)) => format!("{id} {}", brief(&change.name)),
        _ => change.name.clone(),
    }
}

pub fn title(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Regression => "Regression",
        Verdict::Improvement => "Improvement",
        Verdict::Unchanged => "Unchanged",
        Verdict::Inconclusive => "Inconclusive",
    }
}

/// What the verdict rests on, in a sentence or two.
pub fn finding(comparison: &Comparison, name: Name) -> String {
    let Comparison { verdict, threshold_percent, gpu_time, frame_time, passes, .. } = comparison;
    let blamed = passes.iter().find(|pass| Some(&pass.name) == comparison.blamed_pass.as_ref());
    let total = [gpu_time, frame_time].into_iter().find(|total| total.verdict == *verdict);
    let largest = passes.iter().filter(|pass| pass.verdict == *verdict).max_by_key(|pass| moved_ns(pass));
    let went = |name: String, change: &Change| {
        let line = Line::deciding(change);
        let [base, new, percent, ..] = line.cells();
        match change.presence {
            Presence::Added if line.measure == Measure::Mean => {
                format!("{name} is new, and adds {new} to the mean frame.")
            }
            Presence::Added => format!("{name} is new, and takes {new}."),
            _ => format!("{} went from {base} to {new} ({percent}).", line.title(&name)),
        }
    };
    let of_pass = |pass: &Change| {
        went(if pass.name == NO_PASS { "The time outside passes".to_owned() } else { name(&pass.name) }, pass)
    };
    let mut text = match (verdict, blamed, total, largest) {
        _ if comparison.obstacle.is_some() => "These captures cannot be compared.".to_owned(),
        _ if comparison.may_be_slower => {
            "The new side may be slower, but the noise is too wide to be sure.".to_owned()
        }
        (Verdict::Inconclusive, ..) => {
            format!("These captures cannot show a change of {threshold_percent}%.")
        }
        (Verdict::Unchanged, ..) | (_, None, None, None) => {
            format!("Nothing moved by more than both {threshold_percent}% and its noise.")
        }
        (_, Some(pass), ..) | (_, None, None, Some(pass)) => of_pass(pass),
        (_, None, Some(total), _) => went(total.name.clone(), total),
    };
    if *verdict == Verdict::Regression && gpu_time.verdict == Verdict::Improvement {
        text += &format!(" But {} Work may have moved.", went(gpu_time.name.clone(), gpu_time));
    }
    if let Some(shader) = &comparison.blamed_shader {
        let shader = shader.strip_prefix("shader ").unwrap_or(shader);
        text += &format!(" The shader {} explains it.", name(&brief(shader)));
    }
    text
}

/// The captures of one side, and the frames of the first that were compared.
fn side(names: &[String], frames: &Option<Range<u32>>, name: Name) -> String {
    let captures = match names {
        [only] => name(only),
        _ => counted(names.len() as u64, "capture"),
    };
    match frames {
        Some(frames) if !frames.is_empty() => format!("{captures}, frames {frames:?}"),
        _ => captures,
    }
}

pub fn sides(comparison: &Comparison, name: Name) -> [String; 2] {
    [
        side(&comparison.base, &comparison.base_frames, name),
        side(&comparison.new, &comparison.new_frames, name),
    ]
}

pub fn spending(spending: &Spending, name: Name) -> String {
    let [median, limit] = [spending.median_ns, spending.limit_ns].map(|ns| units::time(ns as f64));
    let state = if spending.broken { "Over budget" } else { "Within budget" };
    format!("{state}: {} takes {median} of {limit}.", name(&spending.pass))
}
