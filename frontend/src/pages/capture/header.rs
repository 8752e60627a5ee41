//! The top bar: which capture this is, its notices, search and the link.

#![cfg(target_arch = "wasm32")]

use ergscope_model::units::counted;
use leptos::prelude::*;
use leptos::task::spawn_local;

use super::search::Search;
use crate::browser::clipboard::copy_to_clipboard;
use crate::live::experiment_form;
use crate::state::overlays::Dialog;
use crate::state::store::Store;
use crate::team::capture_tools;
use crate::team::entry::{entry_labels, fetch_entry};
use crate::widgets::page_frame::brand;

/// Copies the link to this view, or shows it where the browser gives no clipboard.
pub fn copy_link(store: Store) {
    let link = store.link();
    spawn_local(async move {
        if copy_to_clipboard(&link).await {
            store.overlays.show_toast("Link copied. It opens this exact view.");
        } else {
            store.overlays.dialog.set(Some(Dialog::Link));
        }
    });
}

#[component]
pub fn Header() -> impl IntoView {
    let store = Store::get();
    let overview = store.overview.get_value();
    let entry = fetch_entry(move || Some(store.overview.read_value().id.clone()));
    let all = overview.about.devices.iter();
    let devices: Vec<_> = match &overview.about.imported_from {
        Some(format) => all
            .map(|device| device.name.clone())
            .filter(|name| !name.is_empty())
            .chain([format!("from {format}")])
            .collect(),
        None => all.map(|device| format!("{} · {} timing", device.name, device.timing)).collect(),
    };
    let show = move |dialog| move |_| store.overlays.dialog.set(Some(dialog));
    let notices = (!overview.notices.is_empty()).then(|| {
        view! {
            <button class="action notices" on:click=show(Dialog::Notices)>
                {counted(overview.notices.len() as u32, "notice")}
            </button>
        }
    });
    view! {
        <header>
            {brand()}
            <h1 class="clip">{overview.name}</h1>
            {move || entry.map(entry_labels)}
            <span class="clip muted device" title=devices.join(", ")>{devices.join(", ")}</span>
            {notices}
            <Search />
            <button class="action" aria-label="Keys" title="Keys and mouse (?)" on:click=show(Dialog::Keys)>"?"</button>
            {crate::live::activity::link()}
            {experiment_form::experiment_button(store)}
            {capture_tools::tools(store, entry)}
            <button class="action primary" title="A link to this exact view (L)" on:click=move |_| copy_link(store)>
                "Copy link"
            </button>
        </header>
    }
}
