//! The top bar: which capture this is, its notices, search and the link.

use ergscope_model::units::counted;
use leptos::prelude::*;
use leptos::task::spawn_local;
use wasm_bindgen_futures::JsFuture;

use super::dialogs::Dialog;
use super::search::Search;
use super::store::Store;

/// Browsers give the clipboard only to pages from HTTPS or from this machine.
pub fn copy_link(store: Store) {
    let link = store.link();
    spawn_local(async move {
        let write = || JsFuture::from(window().navigator().clipboard().write_text(&link));
        if window().is_secure_context() && write().await.is_ok() {
            store.overlays.toast("Link copied. It opens this exact view.");
        } else {
            store.overlays.dialog.set(Some(Dialog::Link));
        }
    });
}

pub fn brand() -> impl IntoView {
    view! { <a class="brand" href="./" title="All captures">"Ergscope"</a> }
}

#[component]
pub fn Header() -> impl IntoView {
    let store = Store::get();
    let overview = store.overview.get_value();
    let devices: Vec<_> = overview
        .about
        .devices
        .iter()
        .map(|device| format!("{} · {} timing", device.name, device.timing))
        .collect();
    let show = move |dialog| move |_| store.overlays.dialog.set(Some(dialog));
    let notices = (!overview.notices.is_empty()).then(|| view! {
        <button class="action notices" on:click=show(Dialog::Notices)>{counted(overview.notices.len() as u32, "notice")}</button>
    });
    view! {
        <header>
            {brand()}
            <h1 class="clip">{overview.name}</h1>
            <span class="clip muted">{devices.join(", ")}</span>
            {notices}
            <Search />
            <button class="action" aria-label="Keys" title="Keys and mouse (?)" on:click=show(Dialog::Keys)>"?"</button>
            <button class="action primary" title="A link to this exact view (L)" on:click=move |_| copy_link(store)>"Copy link"</button>
        </header>
    }
}
