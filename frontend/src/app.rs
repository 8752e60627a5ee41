//! The entry point. It asks the server who is visiting, and shows the page that the URL names.

#![cfg(target_arch = "wasm32")]

use ergscope_api::team::{Mode, Session};
use leptos::prelude::*;
use wasm_bindgen::prelude::wasm_bindgen;

use crate::browser::remote::{self, Remote};
use crate::browser::visitor::{SESSION_URL, Visitor};
use crate::browser::{address, fetch};
use crate::live::connection::Live;
use crate::pages::{capture, captures, compare, dashboard, library, live, settings, sign_in};
use crate::state::page_links::Page;
use crate::widgets::page_frame::message_page;

#[wasm_bindgen(start)]
fn start() {
    console_error_panic_hook::set_once();
    if let Some(placeholder) = document().get_element_by_id("loading") {
        placeholder.remove();
    }
    mount_to_body(app);
}

fn app() -> impl IntoView {
    let reply = Remote::<Session>::new(|| Some(SESSION_URL.to_owned()));
    move || match (reply.value.get(), reply.error.get()) {
        (Some(session), _) if session.mode == Mode::Team && session.user.is_none() => {
            sign_in::page(reply.value)
        }
        (Some(session), _) => untrack(|| signed_in(session)),
        (None, Some(error)) if address::is_share_link() && error != fetch::UNREACHABLE => {
            message_page(move || format!("{error} Ask whoever sent it for a new one."))
        }
        (None, Some(error)) => message_page(move || error.clone()),
        (None, None) => message_page(|| "Loading Ergscope…".to_owned()),
    }
}

/// The page, and what floats over every page.
fn signed_in(session: Session) -> AnyView {
    let mode = session.mode;
    let live = session.is_live.then(Live::start);
    provide_context(Visitor { session: StoredValue::new(session) });
    let file_drop = (mode == Mode::Local).then(captures::file_drop::listen);
    let page = route(mode, live);

    let is_waiting = Memo::new(|_| remote::is_waiting());
    let waiting =
        move || is_waiting.get().then(|| view! { <p class="waiting">"Waiting for the server…"</p> });
    (page, file_drop, waiting).into_any()
}

fn route(mode: Mode, live: Option<Live>) -> AnyView {
    let page = Page::at(address::page().strip_prefix(&address::base()).unwrap_or_default());
    match (page, mode) {
        (Page::Capture(id), _) => capture::view::page(id),
        (Page::Compare, _) => compare::view::page(),
        (Page::Live, _) => match live {
            Some(connection) => live::view::page(connection),
            None => message_page(|| "No program is running here. Start one with ergscope record --live."),
        },
        (_, Mode::Local) => captures::view::page(),
        (_, Mode::Shared) => {
            message_page(|| "This share link is cut short. Ask for the whole link.".to_owned())
        }
        (Page::Library, Mode::Team) => library::page(),
        (Page::Dashboard, Mode::Team) => dashboard::view::page(),
        (Page::Settings, Mode::Team) => settings::page(),
    }
}
