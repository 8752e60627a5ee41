//! The pages, and the parts that they are made of.

mod canvas;
mod captures;
mod code;
mod details;
mod dialogs;
mod erg_bars;
mod fetch;
mod frame_strip;
mod gestures;
mod header;
mod keys;
mod overlays;
mod search;
mod selection_bar;
mod shader_table;
mod splitter;
mod store;
mod timeline;
mod tree;
mod viewer;
mod virtual_rows;
mod widgets;

use leptos::prelude::*;
use wasm_bindgen::prelude::wasm_bindgen;

#[wasm_bindgen(start)]
fn start() {
    console_error_panic_hook::set_once();
    if let Some(placeholder) = document().get_element_by_id("loading") {
        placeholder.remove();
    }
    let path = window().location().pathname().unwrap_or_default();
    match path.rsplit_once("/c/").map(|(_, id)| id.to_owned()) {
        Some(id) => mount_to_body(move || view! { <viewer::CapturePage id /> }),
        None => mount_to_body(captures::CaptureList),
    }
}
