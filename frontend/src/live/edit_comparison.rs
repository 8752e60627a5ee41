//! The table of an edit beside the code that it replaced.

use ergscope_api::experiment::signed_percent;
use ergscope_api::live::{EditComparison, Reading, TimeChange};
use ergscope_model::stalls;
use ergscope_model::units::{UNKNOWN, count, counted, percent, time};
use leptos::prelude::*;

use crate::state::page_links::CompareState;

const MAX_STALLS: usize = 3;

/// The cells are those of before, after, the change and its interval.
fn row(name: &str, texts: [Option<String>; 4]) -> AnyView {
    let cells = texts.map(|text| view! { <td class="number">{text.unwrap_or(UNKNOWN.into())}</td> });
    view! { <tr><th scope="row">{name.to_owned()}</th>{cells}</tr> }.into_any()
}

fn time_row(name: &str, change: Option<TimeChange>) -> AnyView {
    let Some(change) = change else { return row(name, Default::default()) };
    let verdict = match change.interval_percent {
        None => "too few rounds".to_owned(),
        Some(_) if change.is_certain => signed_percent(change.percent),
        Some(_) => "within noise".to_owned(),
    };
    let interval = change
        .interval_percent
        .map(|(low, high)| format!("{} to {}", signed_percent(low), signed_percent(high)));
    row(
        name,
        [Some(time(change.before_ns as f64)), Some(time(change.after_ns as f64)), Some(verdict), interval],
    )
}

pub fn table(comparison: &EditComparison) -> AnyView {
    let EditComparison { before, after, .. } = comparison;
    let count_row = |name, value: fn(&Reading) -> Option<u64>| {
        let both = value(before).zip(value(after)).filter(|&(old, _)| old > 0);
        let change = both.map(|(old, new)| signed_percent(100.0 * (new as f64 / old as f64 - 1.0)));
        row(name, [value(before).map(count), value(after).map(count), change, None])
    };
    let mut rows = vec![
        time_row("Time of its ergs", comparison.erg_time),
        time_row("GPU time of the frame", comparison.gpu_time),
        time_row("Frame time", comparison.frame_time),
        count_row("Registers", |side| side.resources.registers.map(u64::from)),
    ];
    if [before, after].iter().any(|side| side.resources.local_memory_bytes > Some(0)) {
        rows.push(count_row("Local bytes", |side| side.resources.local_memory_bytes));
    }
    // Sampled shares have no interval, so no change is claimed for them.
    let reasons = if before.stalls.is_empty() { &after.stalls } else { &before.stalls };
    rows.extend(reasons.iter().take(MAX_STALLS).map(|(reason, _)| {
        let share = |side: &Reading| {
            side.stalls.iter().find(|(other, _)| other == reason).map(|&(_, share)| percent(Some(share)))
        };
        row(&format!("Stalls: {}", stalls::title(reason)), [share(before), share(after), None, None])
    }));
    let heading = |name, side: &Reading| {
        let title = format!("Open {} that ran so", counted(side.frames, "frame"));
        view! { <th class="number"><a href=format!("c/{}", side.capture) title=title target="_blank">{name}</a></th> }
    };
    let both = CompareState::of(&before.capture, &after.capture).link();
    let rounds = format!("Before and after took turns for {}.", counted(comparison.rounds, "round"));
    view! {
        <table class="effects" aria-label="Before and after">
            <thead><tr>
                <td></td>{heading("Before", before)}{heading("After", after)}
                <th class="number"><a href=both target="_blank">"Change"</a></th>
                <th class="number">"99% interval"</th>
            </tr></thead>
            <tbody>{rows}</tbody>
        </table>
        <p class="code-note">
            {rounds}{after.stalls.is_empty().then_some(" Stalls need --counters, on an NVIDIA GPU.")}
        </p>
    }
    .into_any()
}
