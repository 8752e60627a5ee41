//! The keys that work anywhere in the viewer.

#![cfg(target_arch = "wasm32")]

use ergscope_api::Scope;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{HtmlElement, HtmlInputElement};

use super::dialogs::Dialog;
use super::search::SEARCH_ID;
use crate::state::axes::Axis;
use crate::state::selecting;
use crate::state::store::Store;
use crate::state::view_state::Chart;

pub const KEYS: &[(&str, &str)] = &[
    ("W  S", "Zoom in and out; also the wheel, or Ctrl and the wheel"),
    ("A  D", "Pan; also by dragging"),
    ("F", "Fit the selection; a double click fits one event"),
    ("[  ]", "The frame before, and the next"),
    ("U", "Select all ergs that use the shader whose code is shown"),
    ("Enter", "In the shader table: select all ergs that use this shader"),
    ("Space", "In the shader table: tick this shader, to compare it"),
    ("M", "Give the tables and the code the whole page, and back"),
    ("Ctrl click", "Add to the selection, or take out of it"),
    ("Shift click", "Extend the selection"),
    ("Shift drag", "Select a range of time or of ergs; also by dragging on the axis"),
    ("Shift F10", "The menu of a row; also the right button"),
    ("Esc", "Clear the selection's terms, and then its scope"),
    ("/", "Search"),
    ("L", "Copy the link"),
    ("?", "This list"),
];

pub fn listen(store: Store) {
    on_key(store, move |key| move_view(store, key) || act(store, key));
}

/// For a timeline outside the viewer.
pub fn listen_for_moves(store: Store, fit: impl Fn() + 'static) {
    on_key(store, move |key| move_view(store, key) || (key == "f").then(&fit).is_some());
}

/// `act` returns whether the key meant anything.
fn on_key(store: Store, act: impl Fn(&str) -> bool + 'static) {
    let listener = window_event_listener(leptos::ev::keydown, move |event| {
        let typing = event
            .target()
            .and_then(|it| it.dyn_into::<HtmlInputElement>().ok())
            .is_some_and(|it| it.type_() != "checkbox")
            || document().active_element().is_some_and(|it| it.tag_name() == "TEXTAREA");
        let modified = event.ctrl_key()
            || event.meta_key()
            || (event.alt_key() && !event.get_modifier_state("AltGraph"));
        let in_dialog = matches!(document().query_selector("dialog[open]"), Ok(Some(_)));
        if !typing && !modified && !in_dialog && untrack(|| act(&event.key().to_lowercase())) {
            store.overlays.tooltip.set(None);
            event.prevent_default();
        }
    });
    on_cleanup(move || listener.remove());
}

fn move_view(store: Store, key: &str) -> bool {
    let axis = if store.state.read().chart == Chart::Timeline { Axis::Time } else { Axis::Ergs };
    let zoom = |factor| {
        store.move_view(axis, |view| {
            view.zoomed(factor, store.pointer.get_value().unwrap_or(0.5), store.limits(axis))
        })
    };
    match key {
        "w" => zoom(0.8),
        "s" => zoom(1.25),
        "a" => store.move_view(axis, |view| view.panned(-0.1)),
        "d" => store.move_view(axis, |view| view.panned(0.1)),
        _ => return false,
    }
    true
}

fn act(store: Store, key: &str) -> bool {
    match key {
        "f" => store.fit_selection(),
        "[" => step_frame(store, false),
        "]" => step_frame(store, true),
        "u" => store.shader.get().into_iter().for_each(|shader| store.select_shader(shader)),
        "m" => store.state.write().is_enlarged ^= true,
        "l" => super::header::copy_link(store),
        "escape" => store.set_selection(selecting::clear(&store.selection.get()), false),
        "?" => store.overlays.dialog.set(Some(Dialog::Keys)),
        "/" => drop(
            document()
                .get_element_by_id(SEARCH_ID)
                .map(|input| input.unchecked_into::<HtmlElement>().focus()),
        ),
        _ => return false,
    }
    true
}

fn step_frame(store: Store, forward: bool) {
    let (frames, typical) = store.overview.with_value(|overview| (overview.frames, overview.typical_frame));
    let frame = match store.selection.get().scope {
        Scope::Frames(ids) if forward => Some(ids.end),
        Scope::Frames(ids) => ids.start.checked_sub(1),
        _ => typical,
    };
    if let Some(frame) = frame.filter(|&frame| frame < frames) {
        store.set_scope(Scope::frame(frame), true);
    }
}
