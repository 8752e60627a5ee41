//! Chooses the target, the erg, the channels and the range.

#![cfg(target_arch = "wasm32")]

use ergscope_api::Term;
use ergscope_api::table::seven_digits;
use ergscope_api::targets::Show;
use leptos::prelude::*;

use super::context::TargetsPanel;
use crate::widgets::forms::{button, select, switch};

const SHOWS: [(Show, &str); 6] = [
    (Show::Colour, "Values"),
    (Show::Red, "Red"),
    (Show::Green, "Green"),
    (Show::Blue, "Blue"),
    (Show::Alpha, "Alpha"),
    (Show::Changes, "Heat map of changes"),
];

fn first_erg(panel: TargetsPanel, target: Option<u32>) -> Option<u32> {
    panel.reply.map(|reply| reply.rows.iter().find(|row| Some(row.id) == target)?.first_erg)?
}

/// A button that goes to the next or to the previous erg that drew to the target.
fn step(panel: TargetsPanel, label: &'static str, title: &'static str, is_forward: bool) -> AnyView {
    let next = move || {
        // Before a target's first snapshot nothing is shown, and a step forward leads to that snapshot.
        let Some((_, shown)) = panel.shown.get() else {
            return first_erg(panel, panel.view.read().target).filter(|_| is_forward);
        };
        let has_run = |&erg: &u32| {
            erg < shown.erg || (erg == shown.erg && shown.cause == ergscope_model::targets::Cause::Erg)
        };
        if is_forward {
            shown.ergs.iter().copied().find(|erg| !has_run(erg))
        } else {
            shown.ergs.iter().copied().rfind(|&erg| erg < shown.erg)
        }
    };
    let go = move |_| {
        if let Some(erg) = untrack(next) {
            panel.select(vec![Term::erg(erg)], None);
        }
    };
    view! {
        <button class="action" title=title aria-label=title disabled=move || next().is_none() on:click=go>
            {label}
        </button>
    }
    .into_any()
}

/// The input for one end of the range: 0 for the value that is shown as black, and 1 for white.
fn range_input(panel: TargetsPanel, label: &'static str, at: usize) -> AnyView {
    let range = move || panel.shown.read().as_ref().map(|(_, shown)| shown.range);
    let set = move |text: String| {
        let mut range = untrack(range)?;
        range[at] = text.trim().parse().ok().filter(|value: &f64| value.is_finite())?;
        panel.change(|view| view.range = Some(range));
        Some(())
    };
    view! {
        <input class="filter range" type="text" inputmode="decimal" aria-label=label title=label
            prop:value=move || range().map(|ends| seven_digits(ends[at])).unwrap_or_default()
            on:change:target=move |event| _ = set(event.target().value()) />
    }
    .into_any()
}

pub fn bar(panel: TargetsPanel) -> AnyView {
    let TargetsPanel { view, reply, shown, .. } = panel;
    let rows = Memo::new(move |_| reply.map(|targets| targets.rows.clone()).unwrap_or_default());
    let targets = move || {
        let all = rows.get().into_iter().map(|row| {
            (row.id.to_string(), format!("{} {} · {} × {}", row.id, row.name, row.width, row.height))
        });
        [(String::new(), "Follow the selection".to_owned())].into_iter().chain(all).collect()
    };
    let choose = move |id: String| {
        let target = id.parse().ok();
        let shown_erg = shown.read_untracked().as_ref().map(|(_, shown)| shown.erg);
        // A target that no erg had drawn to yet opens after its first.
        let later_erg = untrack(|| first_erg(panel, target)).filter(|&first| Some(first) > shown_erg);
        panel.change(|view| {
            view.target = target;
            view.after = later_erg.or(view.after);
            view.range = None;
            view.show = Show::Colour;
        })
    };
    let letters = Memo::new(move |_| {
        shown
            .read()
            .as_ref()
            .map(|(row, _)| row.channels.to_lowercase())
            .filter(|letters| letters.len() > 1)
            .unwrap_or_default()
    });
    let shows = move || {
        // A single channel is offered only if the target has it. Its word in links is its letter.
        let has = |(show, _): &&(Show, _)| show.word().len() > 1 || letters.read().contains(show.word());
        SHOWS.iter().filter(has).map(|(show, text)| (show.to_string(), (*text).to_owned())).collect()
    };
    let fit_range = move || {
        panel
            .change(|view| view.range = shown.read_untracked().as_ref().and_then(|(_, shown)| shown.extremes))
    };
    let reset = move || {
        panel.change(|view| {
            view.zoom = None;
            view.range = None;
        })
    };
    let highlights = Memo::new(move |_| !view.read().hides_highlight);
    view! {
        <div class="bar wrapping">
            {select("Target", targets, move || view.read().target.map(|id| id.to_string()).unwrap_or_default(), choose)}
            {step(panel, "‹", "The erg before", false)}
            {step(panel, "›", "The next erg", true)}
            {select("Channels", shows, move || view.read().show.to_string(),
                move |show| panel.change(|view| view.show = show.parse().unwrap_or_default()))}
            {range_input(panel, "Shown as black", 0)}
            {range_input(panel, "Shown as white", 1)}
            {button("Fit range", fit_range)}
            {switch("Highlight", "Marks the pixels that the selected ergs changed", highlights,
                move |on| panel.change(|view| view.hides_highlight = !on))}
            {button("Reset", reset)}
        </div>
    }
    .into_any()
}
