//! The scrolling body of a panel that shows text, and the remarks in it.

use leptos::prelude::*;
use serde::de::DeserializeOwned;

use crate::browser::remote::{Remote, aria_busy};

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

/// A sheet that shows a reply, or else why there is none.
pub fn reply_sheet<T: DeserializeOwned + Clone + Send + Sync + 'static>(
    label: &'static str,
    reply: Remote<T>,
    show: impl Fn(T) -> AnyView + Send + 'static,
) -> AnyView {
    let content = move || reply.error.get().map(lone_remark).or_else(|| reply.value.get().map(&show));
    panel_sheet(label, reply.busy, content.into_any())
}
