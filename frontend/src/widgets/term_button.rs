//! A name that selects its ergs when it is clicked.

use ergscope_api::Term;
use leptos::prelude::*;

use super::input::gesture;
use crate::state::store::Store;

pub fn term_button(store: Store, term: Term, text: String) -> AnyView {
    let clicked_term = term.clone();
    let is_selected = move || store.selection.read().terms.include.contains(&term).to_string();
    view! {
        <button class="link" title="Select its ergs" aria-pressed=is_selected
            on:click=move |event| store.click_term(clicked_term.clone(), gesture(&event))>
            {text}
        </button>
    }
    .into_any()
}
