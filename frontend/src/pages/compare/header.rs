//! The comparison's top bar: its sides, the threshold, and the ways to share it.

#![cfg(target_arch = "wasm32")]

use std::collections::HashSet;

use ergscope_api::team::{MAX_THRESHOLD_PERCENT, Mode};
use leptos::prelude::*;
use leptos::task::spawn_local;

use super::context::ComparePage;
use crate::browser::clipboard::copy_to_clipboard;
use crate::browser::visitor::Visitor;
use crate::state::page_links::{CompareState, Side, capture_ids};
use crate::team::entry::{entry_labels, fetch_entry};
use crate::team::{capture_tools, share};
use crate::widgets::forms::{button, copyable, modal};
use crate::widgets::page_frame::{brand, set_title};

fn side_name(captures: &[String]) -> String {
    match captures {
        [first, rest @ ..] if rest.len() > 1 => format!("{first} and {} more", rest.len()),
        _ => captures.join(", "),
    }
}

/// The ids of the captures of both sides, each once, with the new side first.
fn all_captures(state: &CompareState) -> Vec<String> {
    let mut captures = [capture_ids(&state.new), capture_ids(&state.base)].concat();
    let mut seen = HashSet::new();
    captures.retain(|id| seen.insert(id.clone()));
    captures
}

pub fn view(compare: ComparePage) -> AnyView {
    let url = compare.url;
    let base = side_name(&compare.comparison.read_value().base);
    let new = side_name(&compare.comparison.read_value().new);
    set_title(&format!("{base} → {new}"));
    let entry = fetch_entry(move || url.state.read_untracked().first_capture(Side::New));

    let swap = move || {
        url.navigate(|state| {
            let threshold = state.threshold;
            let pass = state.pass.take();
            *state = CompareState { threshold, pass, ..CompareState::of(&state.new, &state.base) };
        });
    };
    let set_threshold = move |input: web_sys::HtmlInputElement| {
        if input.report_validity() {
            url.navigate(|state| state.threshold = input.value().parse().ok());
        }
    };

    let may_share = share::may_share(url.state.with_untracked(all_captures));
    let is_sharing = RwSignal::new(false);
    let share_dialog = move || {
        share::dialog(url.state.with_untracked(all_captures), url.link(), move || is_sharing.set(false))
    };

    let shows_link = RwSignal::new(false);
    let copy_link = move |_| {
        spawn_local(async move {
            if copy_to_clipboard(&url.link()).await {
                compare.overlays.show_toast("Link copied. It opens this exact view.");
            } else {
                shows_link.set(true);
            }
        });
    };
    let link_dialog =
        move || modal("Copy this link", move || shows_link.set(false), copyable("Link", url.link()));
    view! {
        <header>
            {brand()}
            <h1 class="clip">{base}<span class="muted">" → "</span>{new}</h1>
            {move || entry.map(entry_labels)}
            <label class="threshold pushed" title="The least change that counts">
                "Threshold"
                <input type="number" min="0.1" max=MAX_THRESHOLD_PERCENT step="any" required
                    value=compare.comparison.read_value().threshold_percent
                    on:change:target=move |event| set_threshold(event.target()) />
                "%"
            </label>
            {button("Swap sides", swap)}
            {move || may_share.get().then(|| button("Share", move || is_sharing.set(true)))}
            {(Visitor::get().mode() == Mode::Shared).then(capture_tools::shared_tag)}
            <button class="action primary" on:click=copy_link>"Copy link"</button>
        </header>
        {move || is_sharing.get().then(share_dialog)}
        {move || shows_link.get().then(link_dialog)}
    }
    .into_any()
}
