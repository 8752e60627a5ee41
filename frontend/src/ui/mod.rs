//! The pages, and the parts that they are made of.

mod address;
mod axes;
mod canvas;
mod captures;
mod code;
mod compare;
mod crash;
mod dashboard;
mod declared_table;
mod details;
mod dialogs;
mod dropping;
mod erg_bars;
mod experiment;
mod fetch;
mod findings;
mod forms;
mod frame_strip;
mod gestures;
mod header;
mod heat;
mod keys;
mod live;
mod metrics;
mod overlays;
mod picking;
mod rays;
mod search;
mod selection_bar;
mod shader_table;
mod shell;
mod splitter;
mod stalls;
mod store;
mod targets;
mod team;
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
    mount_to_body(shell::app);
}
