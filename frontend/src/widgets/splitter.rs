//! The edge between two panels, which can be dragged. Its position is kept in the browser, and is not in links.

use leptos::html::Div;
use leptos::prelude::*;
use web_sys::{KeyboardEvent, PointerEvent};

use crate::browser::dom::{local_storage, pointer_px};

/// Neither panel can be made smaller than this share of the room.
const MIN_PERCENT: f64 = 12.0;
const KEY_STEP_PERCENT: f64 = 2.0;

/// The division of some room between two panels.
#[derive(Clone, Copy)]
pub struct Split {
    /// The label for screen readers, which is also the key in the browser's storage.
    name: &'static str,
    /// The first panel's share of the room.
    percent: RwSignal<f64>,
}

impl Split {
    pub fn new(name: &'static str, default_percent: f64) -> Self {
        let stored = local_storage().and_then(|storage| storage.get_item(name).ok()??.parse().ok());
        Self { name, percent: RwSignal::new(stored.unwrap_or(default_percent)) }
    }

    fn set(self, percent: f64) {
        let percent = percent.clamp(MIN_PERCENT, 100.0 - MIN_PERCENT);
        self.percent.set(percent);
        if let Some(storage) = local_storage() {
            let _ = storage.set_item(self.name, &percent.to_string());
        }
    }

    /// The value of `grid-template-columns` or `grid-template-rows` for the two panels and the edge between them.
    pub fn template(self) -> String {
        let percent = self.percent.get();
        format!("minmax(0, {percent}fr) 1px minmax(0, {}fr)", 100.0 - percent)
    }

    /// The edge between a left and a right panel.
    pub fn vertical_edge(self) -> impl IntoView {
        self.edge(true)
    }

    /// The edge between an upper and a lower panel.
    pub fn horizontal_edge(self) -> impl IntoView {
        self.edge(false)
    }

    fn edge(self, is_vertical: bool) -> impl IntoView {
        let node = NodeRef::<Div>::new();
        let on_press = move |event: PointerEvent| {
            event.prevent_default();
            if let Some(edge) = node.get_untracked() {
                let _ = edge.set_pointer_capture(event.pointer_id());
            }
        };
        let on_move = move |event: PointerEvent| {
            let held_edge = node.get_untracked().filter(|edge| edge.has_pointer_capture(event.pointer_id()));
            let Some(parent) = held_edge.and_then(|edge| edge.parent_element()) else { return };
            let room = parent.get_bounding_client_rect();
            let pointer = pointer_px(&event);
            let fraction = if is_vertical {
                (pointer.x - room.left()) / room.width()
            } else {
                (pointer.y - room.top()) / room.height()
            };
            self.set(100.0 * fraction);
        };
        let on_key = move |event: KeyboardEvent| match event.key().as_str() {
            "ArrowLeft" | "ArrowUp" => self.set(self.percent.get_untracked() - KEY_STEP_PERCENT),
            "ArrowRight" | "ArrowDown" => self.set(self.percent.get_untracked() + KEY_STEP_PERCENT),
            _ => {}
        };
        view! {
            <div class="splitter" node_ref=node role="separator" tabindex="0" aria-label=self.name
                aria-orientation=if is_vertical { "vertical" } else { "horizontal" }
                aria-valuenow=move || self.percent.get().round()
                on:pointerdown=on_press on:pointermove=on_move on:keydown=on_key></div>
        }
    }
}
