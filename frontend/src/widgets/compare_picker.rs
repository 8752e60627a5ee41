//! Picking captures from a list as the two sides of a comparison.

use ergscope_model::units::counted;
use leptos::prelude::*;

use super::forms::button;
use crate::browser::address::UrlState;
use crate::state::page_links::{CompareState, LibraryState, Side};

/// The headings over the two [`cells`].
pub fn headings() -> impl IntoView {
    view! { <th class="pick">"Base"</th><th class="pick">"New"</th> }
}

/// A capture's two checkboxes, which put it on the base or on the new side.
pub fn cells(url: UrlState<LibraryState>, id: &str, name: &str) -> AnyView {
    let id = StoredValue::new(id.to_owned());
    let cell = move |side: Side| {
        let pick = move |on: bool| url.state.write().pick(&id.read_value(), on.then_some(side));
        view! {
            <td class="pick">
                <input type="checkbox" aria-label=format!("{name} as {side}")
                    prop:checked=move || url.state.read().picked(side).contains(&id.read_value())
                    on:change:target=move |event| pick(event.target().checked()) />
            </td>
        }
    };
    [Side::Base, Side::New].map(cell).collect_view().into_any()
}

/// Says what has been picked so far, and links to the comparison once both sides have a capture.
pub fn bar(url: UrlState<LibraryState>) -> AnyView {
    let counts = url.slice(|state| [Side::Base, Side::New].map(|side| state.picked(side).len() as u32));
    let text = move || match counts.get() {
        [0, 0] => {
            "To compare, tick captures as base and as new. Several runs a side show the noise.".to_owned()
        }
        [0, new] => format!("{} as new. Now tick the base to compare with.", counted(new, "capture")),
        [base, 0] => format!("{} as base. Now tick the new one.", counted(base, "capture")),
        [base, new] => format!("{} as base, {new} as new", counted(base, "capture")),
    };
    let clear = move || {
        url.navigate(|state| {
            state.base.clear();
            state.new.clear();
        })
    };
    let link = move || url.state.with(|state| CompareState::of(&state.base, &state.new).link());
    let compare = move || view! { <a class="action primary" href=link>"Compare"</a> };
    view! {
        <span class="clip" class:muted=move || counts.get() == [0, 0]>{text}</span>
        {move || (!counts.get().contains(&0)).then(compare)}
        {move || (counts.get() != [0, 0]).then(|| button("Clear", clear))}
    }
    .into_any()
}
