//! Commits, sizes, dates and times as text.

use ergscope_model::units;
use leptos::prelude::*;
use web_sys::js_sys::{Date, JSON};

const SHORT_COMMIT_DIGITS: usize = 8;

pub fn short_commit(commit: &str) -> String {
    commit.chars().take(SHORT_COMMIT_DIGITS).collect()
}

/// A date and a time to the minute, in the reader's own zone and language.
pub fn local_time(unix_s: u64) -> String {
    let date = Date::new(&(unix_s as f64 * 1000.0).into());
    let options = JSON::parse(r#"{"dateStyle": "short", "timeStyle": "short"}"#);
    let language = window().navigator().language().unwrap_or("en".into());
    date.to_locale_string(&language, &options.unwrap_or_default()).into()
}

/// A time for a column in microseconds. With a `divisor` it is the mean over that many frames. `is_partial` marks a
/// sum that leaves out untimed work.
pub fn time_cell(ns: Option<u64>, divisor: Option<f64>, is_partial: bool) -> String {
    let Some(ns) = ns else { return units::UNKNOWN.to_owned() };
    let text = units::microseconds(ns as f64 / divisor.unwrap_or(1.0));
    if is_partial { format!("≥ {text}") } else { text }
}
