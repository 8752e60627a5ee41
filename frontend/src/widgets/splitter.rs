//! The edge between two panels, which can be dragged. Sizes are the reader's own, and are not in links.

use leptos::html::Div;
use leptos::prelude::*;
use web_sys::{KeyboardEvent, PointerEvent};

use super::overlay_layer::pointer_px;

/// The first panel's share of the room, in percent.
#[derive(Clone, Copy)]
pub struct Split {
    name: &'static str,
    percent: RwSignal<f64>,
}

impl Split {
    pub fn new(name: &'static str, percent: f64) -> Self {
        let stored = window()
            .local_storage()
            .ok()
            .flatten()
            .and_then(|storage| storage.get_item(name).ok()??.parse().ok());
        Self { name, percent: RwSignal::new(stored.unwrap_or(percent)) }
    }

    fn set(self, percent: f64) {
        let percent = percent.clamp(12.0, 88.0);
        self.percent.set(percent);
        window()
            .local_storage()
            .ok()
            .flatten()
            .inspect(|storage| drop(storage.set_item(self.name, &percent.to_string())));
    }

    /// For `grid-template-columns` or `grid-template-rows`.
    pub fn template(self) -> String {
        format!("minmax(0, {0}fr) 1px minmax(0, {1}fr)", self.percent.get(), 100.0 - self.percent.get())
    }

    pub fn edge(self, side_by_side: bool) -> impl IntoView {
        let node = NodeRef::<Div>::new();
        let dragged = move |event: PointerEvent| {
            let held = node.get_untracked().filter(|edge| edge.has_pointer_capture(event.pointer_id()));
            if let Some(room) =
                held.and_then(|edge| edge.parent_element()).map(|parent| parent.get_bounding_client_rect())
            {
                let (x, y) = pointer_px(&event);
                self.set(
                    100.0
                        * if side_by_side {
                            (x - room.left()) / room.width()
                        } else {
                            (y - room.top()) / room.height()
                        },
                );
            }
        };
        let pressed = move |event: PointerEvent| {
            event.prevent_default();
            node.get_untracked().inspect(|edge| drop(edge.set_pointer_capture(event.pointer_id())));
        };
        let key = move |event: KeyboardEvent| match event.key().as_str() {
            "ArrowLeft" | "ArrowUp" => self.set(self.percent.get_untracked() - 2.0),
            "ArrowRight" | "ArrowDown" => self.set(self.percent.get_untracked() + 2.0),
            _ => {}
        };
        view! {
            <div class="splitter" node_ref=node role="separator" tabindex="0" aria-label=self.name
                aria-orientation=if side_by_side { "vertical" } else { "horizontal" }
                aria-valuenow=move || self.percent.get().round()
                on:pointerdown=pressed on:pointermove=dragged on:keydown=key></div>
        }
    }
}
