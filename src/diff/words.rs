//! The wording that the table and the Markdown share. `name` makes a user's name safe for either.

use ergscope_model::Term;
use ergscope_model::compare::{Change, Comparison, NO_PASS, Presence, Verdict};
use ergscope_model::names::brief;
use ergscope_model::units::{self, UNKNOWN, change_percent as percent, counted};

use super::budget::Spending;

pub type Name = fn(&str) -> String;

pub const HEADINGS: [&str; 5] = ["Base", "New", "Change", "Interval", "Verdict"];

/// One for each of the headings.
pub fn cells(change: &Change) -> [String; 5] {
    let [base, new] =
        [change.base, change.new].map(|time| units::time_or_unknown(time.map(|it| it.median_ns)));
    let interval = change.low_percent.zip(change.high_percent);
    let verdict = match change.presence {
        Presence::Added | Presence::Removed => change.presence.to_string(),
        Presence::Changed if change.percent.is_none() => "code changed".to_owned(),
        Presence::Changed => format!("{}, code changed", change.verdict),
        Presence::Same if change.base.is_none() && change.new.is_none() => "not timed".to_owned(),
        Presence::Same => change.verdict.to_string(),
    };
    [
        base,
        new,
        change.percent.map_or(UNKNOWN.to_owned(), percent),
        interval.map_or(UNKNOWN.to_owned(), |(low, high)| format!("{} to {}", percent(low), percent(high))),
        verdict,
    ]
}

pub fn is_notable(change: &Change) -> bool {
    change.presence != Presence::Same || matches!(change.verdict, Verdict::Regression | Verdict::Improvement)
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
    let moved_ns =
        |pass: &&Change| pass.base.zip(pass.new).map(|(base, new)| base.median_ns.abs_diff(new.median_ns));
    let largest = passes.iter().filter(|pass| pass.verdict == *verdict).max_by_key(moved_ns);
    let went = |name: String, change: &Change| {
        let [base, new, percent, ..] = cells(change);
        match change.presence {
            Presence::Added => format!("{name} is new, and takes {new}."),
            _ => format!("{name} went from {base} to {new} ({percent})."),
        }
    };
    let of_pass = |pass: &Change| {
        went(if pass.name == NO_PASS { "The time outside passes".to_owned() } else { name(&pass.name) }, pass)
    };
    let mut text = match (verdict, blamed, total, largest) {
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

pub fn side(names: &[String], name: Name) -> String {
    match names {
        [only] => name(only),
        _ => counted(names.len() as u64, "capture"),
    }
}

pub fn spending(spending: &Spending, name: Name) -> String {
    let [median, limit] = [spending.median_ns, spending.limit_ns].map(|ns| units::time(ns as f64));
    let state = if spending.broken { "Over budget" } else { "Within budget" };
    format!("{state}: {} takes {median} of {limit}.", name(&spending.pass))
}
