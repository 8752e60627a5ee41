//! Chooses the target, the erg, the channels and the range.

#![cfg(target_arch = "wasm32")]

use ergscope_api::Term;
use ergscope_api::table::seven_digits;
use ergscope_api::targets::Show;
use leptos::prelude::*;

use super::view::Panel;
use crate::widgets::forms::{button, select, switch};

const SHOWS: [(Show, &str); 6] = [
    (Show::Colour, "Values"),
    (Show::Red, "Red"),
    (Show::Green, "Green"),
    (Show::Blue, "Blue"),
    (Show::Alpha, "Alpha"),
    (Show::Changes, "Heat map of changes"),
];

fn first_erg(panel: Panel, target: Option<u32>) -> Option<u32> {
    panel.reply.map(|reply| reply.rows.iter().find(|row| Some(row.id) == target)?.first_erg)?
}

fn step(panel: Panel, label: &'static str, title: &'static str, is_forward: bool) -> AnyView {
    let next = move || {
        // Before a target's first snapshot nothing is shown, and a step forward leads to that snapshot.
        let Some((_, shown)) = panel.shown.get() else {
            return first_erg(panel, panel.view.read().target).filter(|_| is_forward);
        };
        let has_run = |&erg: &u32| {
            erg < shown.erg || (erg == shown.erg && shown.cause == ergscope_model::targets::Cause::Erg)
        };
        if is_forward {
            shown.ergs.iter().copied().find(|it| !has_run(it))
        } else {
            shown.ergs.iter().copied().rfind(|&it| it < shown.erg)
        }
    };
    let go = move |_| untrack(next).into_iter().for_each(|erg| panel.select(vec![Term::erg(erg)], None));
    view! { <button class="action" title=title aria-label=title disabled=move || next().is_none() on:click=go>{label}</button> }.into_any()
}

fn end(panel: Panel, label: &'static str, at: usize) -> AnyView {
    let range = move || panel.shown.read().as_ref().map(|it| it.1.range);
    let set = move |text: String| {
        let mut range = untrack(range)?;
        range[at] = text.trim().parse().ok().filter(|it: &f64| it.is_finite())?;
        panel.change(|view| view.range = Some(range));
        Some(())
    };
    view! {
        <input class="filter range" type="text" inputmode="decimal" aria-label=label title=label
            prop:value=move || range().map(|it| seven_digits(it[at])).unwrap_or_default()
            on:change:target=move |event| _ = set(event.target().value()) />
    }
    .into_any()
}

pub fn bar(panel: Panel) -> AnyView {
    let Panel { view, reply, shown, .. } = panel;
    let rows = Memo::new(move |_| reply.map(|it| it.rows.clone()).unwrap_or_default());
    let targets = move || {
        let all = rows
            .get()
            .into_iter()
            .map(|it| (it.id.to_string(), format!("{} {} · {} × {}", it.id, it.name, it.width, it.height)));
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
            .map(|it| it.0.channels.to_lowercase())
            .filter(|it| it.len() > 1)
            .unwrap_or_default()
    });
    let shows = move || {
        let has = |it: &&(Show, _)| it.0.word().len() > 1 || letters.read().contains(it.0.word());
        SHOWS.iter().filter(has).map(|(show, text)| (show.to_string(), (*text).to_owned())).collect()
    };
    let fit_range = move || {
        panel.change(|view| view.range = shown.read_untracked().as_ref().and_then(|it| it.1.extremes))
    };
    let highlights = Memo::new(move |_| !view.read().is_plain);
    view! {
        <div class="bar wrapping">
            {select("Target", targets, move || view.read().target.map(|it| it.to_string()).unwrap_or_default(), choose)}
            {step(panel, "‹", "The erg before", false)}
            {step(panel, "›", "The next erg", true)}
            {select("Channels", shows, move || view.read().show.to_string(), move |show| panel.change(|view| view.show = show.parse().unwrap_or_default()))}
            {end(panel, "Shown as black", 0)}
            {end(panel, "Shown as white", 1)}
            {button("Fit range", fit_range)}
            {switch("Highlight", "Marks the pixels that the selected ergs changed", highlights, move |on| panel.change(|view| view.is_plain = !on))}
            {button("Reset", move || panel.change(|view| (view.zoom, view.range) = (None, None)))}
        </div>
    }
    .into_any()
}
