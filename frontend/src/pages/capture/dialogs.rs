//! The notices, the list of keys, and the link for browsers that give no clipboard.

#![cfg(target_arch = "wasm32")]

use ergscope_model::units::count;
use leptos::prelude::*;

use super::keys::KEYS;
use crate::state::overlays::Dialog;
use crate::state::store::Store;

#[component]
pub fn Dialogs() -> impl IntoView {
    let store = Store::get();
    let node = NodeRef::<leptos::html::Dialog>::new();
    let shown = store.overlays.dialog;
    Effect::new(move || {
        let Some(element) = node.get() else { return };
        if shown.get().is_some() { drop(element.show_modal()) } else { element.close() }
    });
    let title = move || {
        shown.get().map(|dialog| match dialog {
            Dialog::Notices => "What this capture lacks or distorts",
            Dialog::Keys => "Keys and mouse",
            Dialog::Link => "Copy this link",
        })
    };
    let body = move || {
        let pairs: Vec<(String, String)> = match shown.get()? {
            Dialog::Notices => store
                .overview
                .read_value()
                .notices
                .iter()
                .map(|notice| (format!("×{}", count(notice.count)), notice.text()))
                .collect(),
            Dialog::Keys => KEYS.iter().map(|&(keys, what)| (keys.to_owned(), what.to_owned())).collect(),
            Dialog::Link => vec![("Link".to_owned(), store.link())],
        };
        Some(pairs.into_iter().map(|(name, text)| view! { <dt>{name}</dt><dd>{text}</dd> }).collect_view())
    };
    let outside = move |event: web_sys::MouseEvent| {
        if event.target() == node.get_untracked().map(Into::into) {
            shown.set(None);
        }
    };
    view! {
        <dialog node_ref=node aria-labelledby="dialog-title" on:close=move |_| shown.set(None) on:click=outside>
            <div>
                <h2 id="dialog-title">
                    {title}<button class="action" on:click=move |_| shown.set(None)>"Close"</button>
                </h2>
                <dl>{body}</dl>
            </div>
        </dialog>
    }
}
