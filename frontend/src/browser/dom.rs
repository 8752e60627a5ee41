//! Measures elements, and reads the pointer, the window and the browser's storage.

#![cfg(target_arch = "wasm32")]

use leptos::html::Div;
use leptos::prelude::*;
use wasm_bindgen::closure::Closure;
use wasm_bindgen::{JsCast, JsValue};
use web_sys::{Element, HtmlElement, MouseEvent, ResizeObserver, Storage};

use crate::geometry::{Point, Size};

/// A press that moves less than this is a click, not a drag.
pub const MIN_DRAG_PX: f64 = 4.0;

/// Where the pointer is in the window.
pub fn pointer_px(event: &MouseEvent) -> Point {
    Point { x: event.client_x().into(), y: event.client_y().into() }
}

pub fn window_size() -> Size {
    let px = |length: Result<JsValue, _>| length.ok().and_then(|length| length.as_f64()).unwrap_or(0.0);
    Size { width: px(window().inner_width()), height: px(window().inner_height()) }
}

/// Gives the keyboard's focus to the element, if there is one.
pub fn focus(element: Option<Element>) {
    if let Some(element) = element.and_then(|element| element.dyn_into::<HtmlElement>().ok()) {
        let _ = element.focus();
    }
}

/// `None` where the browser's settings forbid storage.
pub fn local_storage() -> Option<Storage> {
    window().local_storage().ok().flatten()
}

/// Stops observing when it is dropped.
struct SizeObserver {
    observer: ResizeObserver,
    /// The callback must live as long as the observer that calls it.
    _callback: Closure<dyn Fn()>,
}

impl Drop for SizeObserver {
    fn drop(&mut self) {
        self.observer.disconnect();
    }
}

/// The element's inner size, kept up to date.
pub fn watch_size(node: NodeRef<Div>) -> Memo<Size> {
    let size = RwSignal::new(Size::default());
    let stored_observer = StoredValue::new_local(None::<SizeObserver>);
    node.on_load(move |element| {
        let measured = element.clone();
        let callback = Closure::<dyn Fn()>::new(move || {
            size.set(Size { width: measured.client_width().into(), height: measured.client_height().into() });
        });
        if let Ok(observer) = ResizeObserver::new(callback.as_ref().unchecked_ref()) {
            observer.observe(&element);
            stored_observer.set_value(Some(SizeObserver { observer, _callback: callback }));
        }
    });
    Memo::new(move |_| size.get())
}
