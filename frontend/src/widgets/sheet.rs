//! The scrolling body of a panel that shows text, and the remarks in it.

use leptos::prelude::*;

use crate::browser::remote::aria_busy;

/// The body fades while it is `busy`. `label` names it for screen readers.
pub fn panel_sheet(label: &'static str, busy: RwSignal<bool>, content: AnyView) -> AnyView {
    view! {
        <div class="sheet" tabindex="0" aria-label=label role="region" aria-busy=aria_busy(busy)>{content}</div>
    }
    .into_any()
}

/// A small note beside a panel's content.
pub fn remark(text: String) -> AnyView {
    view! { <p class="remark">{text}</p> }.into_any()
}

/// A note in the middle of a panel that has nothing else to show.
pub fn lone_remark(text: String) -> AnyView {
    view! { <p class="remark alone">{text}</p> }.into_any()
}
