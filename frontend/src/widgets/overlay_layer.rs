//! What floats above the panels: the tooltip, the context menu and short messages.

use std::time::Duration;

use ergscope_api::{Place, Term};
use ergscope_model::ShaderId;
use leptos::html::Div;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{HtmlElement, KeyboardEvent, MouseEvent};

use crate::state::selecting::{Gesture, Target};
use crate::state::store::Store;

const TOAST_TIME: Duration = Duration::from_millis(2500);
const MENU_SIZE_PX: (f64, f64) = (300.0, 130.0);

#[derive(Clone, Copy, Default)]
pub struct Overlays {
    pub tooltip: RwSignal<Option<Tooltip>>,
    pub menu: RwSignal<Option<Menu>>,
    /// Stays until it is dismissed.
    pub warning: RwSignal<Option<String>>,
    pub dialog: RwSignal<Option<crate::pages::capture::dialogs::Dialog>>,
    toast: RwSignal<Option<String>>,
}

#[derive(Clone, PartialEq)]
pub struct Tooltip {
    pub at_px: (f64, f64),
    pub title: String,
    pub lines: Vec<String>,
}

/// What was right-clicked.
#[derive(Clone, PartialEq)]
pub struct Menu {
    pub at_px: (f64, f64),
    pub target: Target,
    pub shader: Option<ShaderId>,
}

pub fn pointer_px(event: &MouseEvent) -> (f64, f64) {
    (event.client_x().into(), event.client_y().into())
}

fn window_px() -> (f64, f64) {
    let side =
        |side: Result<wasm_bindgen::JsValue, _>| side.ok().and_then(|side| side.as_f64()).unwrap_or(0.0);
    (side(window().inner_width()), side(window().inner_height()))
}

impl Overlays {
    pub fn toast(self, text: &str) {
        self.toast.set(Some(text.to_owned()));
        set_timeout(move || self.toast.set(None), TOAST_TIME);
    }
}

#[component]
pub fn OverlayLayer(overlays: Overlays) -> impl IntoView {
    let tooltip = move || {
        let Tooltip { at_px: (x, y), title, lines } =
            overlays.tooltip.get().filter(|_| overlays.menu.with(Option::is_none))?;
        Some(view! {
            <div class="tooltip" role="tooltip" class:flipped={x > window_px().0 - 340.0} style:left=format!("{x}px") style:top=format!("{y}px")>
                <strong>{title}</strong>
                {lines.into_iter().map(|line| view! { <div>{line}</div> }).collect_view()}
            </div>
        })
    };
    let warning = move || {
        overlays.warning.get().map(|text| view! {
            <div class="warning" role="alert">{text}<button on:click=move |_| overlays.warning.set(None)>"Dismiss"</button></div>
        })
    };
    view! {
        {tooltip}
        {move || overlays.menu.get().map(|menu| view! { <ContextMenu menu /> })}
        {warning}
        <div class="toast" role="status" class:shown=move || overlays.toast.with(Option::is_some)>{move || overlays.toast.get()}</div>
    }
}

fn focus(element: Option<web_sys::Element>) {
    if let Some(element) = element.and_then(|element| element.dyn_into::<HtmlElement>().ok()) {
        let _ = element.focus();
    }
}

#[component]
fn ContextMenu(menu: Menu) -> impl IntoView {
    let store = Store::get();
    let Menu { at_px: (x, y), target, shader } = menu;
    let mut items: Vec<(&str, &str, Target, Gesture)> = Vec::new();
    if let Some(shader) = shader {
        let all = Target { term: Term::Shader(shader), selected: false, ..target.clone() };
        let key = if target.term == all.term { "Enter" } else { "" };
        items.push(("Select all ergs that use this shader", key, all, Gesture::Replace));
    }
    match target.term {
        Term::Pass(_) => items.push(("Select this pass", "", target.clone(), Gesture::Replace)),
        Term::Ergs(_) => items.push(("Select this erg", "", target.clone(), Gesture::Replace)),
        _ => {}
    }
    if store.selection.with_untracked(|selection| !selection.terms.include.is_empty()) {
        items.push((
            "Add to the selection",
            "",
            Target { selected: false, ..target.clone() },
            Gesture::Toggle,
        ));
    }
    let excluded = (target.place == Place::InScope).then_some(target.term);

    let node = NodeRef::<Div>::new();
    let opener = StoredValue::new_local(document().active_element());
    node.on_load(|menu| focus(menu.first_element_child()));
    let close = move || {
        focus(opener.get_value());
        store.overlays.menu.set(None);
    };
    let key = move |event: KeyboardEvent| {
        event.stop_propagation();
        let (Some(menu), Some(item)) = (node.get_untracked(), document().active_element()) else { return };
        match event.key().as_str() {
            "ArrowDown" => focus(item.next_element_sibling().or(menu.first_element_child())),
            "ArrowUp" => focus(item.previous_element_sibling().or(menu.last_element_child())),
            "Escape" | "Tab" => close(),
            _ => return,
        }
        event.prevent_default();
    };
    let item = move |(name, key, target, gesture): (&'static str, &'static str, Target, Gesture)| {
        let choose = move |_| {
            store.click(target.clone(), gesture);
            close();
        };
        view! { <button role="menuitem" on:click=choose>{name}<kbd aria-hidden="true">{key}</kbd></button> }
    };
    let exclude = excluded.map(|term| {
        let choose = move |_| {
            store.set_selection(
                store.selection.with_untracked(|old| crate::state::selecting::exclude(old, term.clone())),
                false,
            );
            close();
        };
        view! { <button role="menuitem" on:click=choose>"Leave out of the selection"</button> }
    });
    let (width, height) = window_px();
    view! {
        <div class="backdrop" on:pointerdown=move |_| close() on:contextmenu=|event| event.prevent_default()></div>
        <div class="menu" role="menu" node_ref=node on:keydown=key on:contextmenu=|event| event.prevent_default()
            style:left=format!("{}px", x.min(width - MENU_SIZE_PX.0)) style:top=format!("{}px", y.min(height - MENU_SIZE_PX.1))>
            {items.into_iter().map(item).collect_view()}
            {exclude}
        </div>
    }
}
