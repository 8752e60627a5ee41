//! The headings over either tree. In a capture with callers, the first of them chooses the grouping.

#![cfg(target_arch = "wasm32")]

use leptos::prelude::*;

use super::url_state::{BY_PASS, CallerTreeView, groupings};
use crate::state::store::Store;
use crate::widgets::forms::select;

fn grouping_choice(store: Store) -> AnyView {
    let by = store.slice(|state| state.caller_tree.by);
    let options = move || {
        let words = store.overview.with_value(groupings).map(|by| by.word()).chain([BY_PASS]);
        words.map(|word| (word.to_owned(), format!("By {word}"))).collect()
    };
    let current = move || by.get().map_or(BY_PASS, |by| by.word()).to_owned();
    let choose = move |word: String| {
        store.state.write().caller_tree =
            CallerTreeView { by: word.parse().ok(), ..CallerTreeView::default() }
    };
    select("Group by", options, current, choose)
}

/// It stays in the page when the grouping changes, so that the keyboard's focus stays on the choice.
#[component]
pub fn TreeHeading() -> impl IntoView {
    let store = Store::get();
    let divisor = store.divisor();
    let by = store.slice(|state| state.caller_tree.by);
    let title = if store.overview.read_value().has_callers {
        grouping_choice(store)
    } else {
        "Scene overview".into_any()
    };
    let meaning = move || match by.get() {
        Some(_) => "The GPU time of the ergs that were launched under it. Measured.",
        None => "A pass's time is its ergs plus its unattributed time. Measured.",
    };
    let unit = move || match divisor.get() {
        Some(_) => format!("GPU µs a {}", store.words.frame),
        None => "GPU µs".to_owned(),
    };
    view! {
        <div class="head tree-row">
            <span>{title}</span>
            <span class="number" title=meaning>{unit}</span>
            <span class="number" title="Of the GPU time of the whole scope">"Share"</span>
        </div>
    }
}
