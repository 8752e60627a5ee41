//! What surrounds every page: who is signed in, the sign-in form, and the navigation.

#![cfg(target_arch = "wasm32")]

use ergscope_api::team::{ALL_PROJECTS, Mode, Role, Session, SignIn, role_in};
use leptos::prelude::*;
use wasm_bindgen::prelude::wasm_bindgen;

use crate::browser::address;
use crate::browser::fetch::{self, Method, Remote};
use crate::live::connection;
use crate::pages::captures::file_drop;
use crate::pages::{library, settings};
use crate::state::page_links::Page;
use crate::widgets::forms::{Task, button, failure, send_row, submit};

const SESSION: &str = "api/v1/session";

#[derive(Clone, Copy)]
pub struct Visitor(pub StoredValue<Session>);

impl Visitor {
    pub fn get() -> Self {
        expect_context()
    }

    pub fn mode(self) -> Mode {
        self.0.read_value().mode
    }

    pub fn may(self, role: Role, project: &str) -> bool {
        role_in(&self.0.read_value().grants, project) >= Some(role)
    }

    pub fn may_somewhere(self, role: Role) -> bool {
        self.0.read_value().grants.values().any(|granted| *granted >= role)
    }

    pub fn runs_server(self) -> bool {
        self.may(Role::Admin, ALL_PROJECTS)
    }
}

fn is_share_link() -> bool {
    address::base().rsplit('/').nth(2) == Some("s")
}

pub fn set_title(name: &str) {
    document().set_title(&format!("{name} · Ergscope"));
}

/// A share link reaches no list of captures.
pub fn brand() -> AnyView {
    if is_share_link() {
        view! { <span class="brand">"Ergscope"</span> }.into_any()
    } else {
        view! { <a class="brand" href="./" title="All captures">"Ergscope"</a> }.into_any()
    }
}

/// A page that has only something to say.
pub fn notice<V: IntoView + 'static>(text: impl Fn() -> V + Send + 'static) -> AnyView {
    view! { <header>{brand()}</header><main class="notice-page" role="status">{text}</main> }.into_any()
}

/// The top bar of the team server's own pages. `tools` belong to the page.
pub fn navigation(current: Page, tools: impl IntoView + 'static) -> AnyView {
    let visitor = Visitor::get();
    let task = Task::default();
    let pages = [
        (Page::Library, "./", "Library", true),
        (Page::Dashboard, "dashboard", "Dashboard", true),
        (Page::Settings, "settings", "Settings", visitor.may_somewhere(Role::Admin)),
    ];
    let links = pages.into_iter().filter(|(.., shown)| *shown).map(|(page, href, name, _)| {
        if page == current {
            set_title(name);
        }
        view! { <a href=href aria-current=(page == current).then_some("page")>{name}</a> }
    });
    let sign_out =
        move || task.run(fetch::delete(SESSION.to_owned()), |()| drop(window().location().reload()));
    view! {
        <header>
            {brand()}
            <nav aria-label="Pages">{links.collect_view()}</nav>
            {tools}
            <span class="clip muted pushed">{visitor.0.get_value().user}</span>
            {(!visitor.0.read_value().is_single_sign_on).then(|| button("Sign out", sign_out))}
        </header>
        {failure(task.error)}
    }
    .into_any()
}

fn sign_in(session: RwSignal<Option<Session>>) -> AnyView {
    set_title("Sign in");
    let token = RwSignal::new(String::new());
    let task = Task::default();
    let send = move || {
        let body = SignIn { token: token.get_untracked().trim().to_owned() };
        task.run(fetch::change(Method::POST, SESSION.to_owned(), body), move |new| session.set(Some(new)));
    };
    view! {
        <header>{brand()}</header>
        <main class="sign-in">
            <form on:submit=submit(send)>
                <h1>"Sign in"</h1>
                <p class="muted">
                    "An admin makes tokens under Settings. The server printed the first one when it started."
                </p>
                <input type="password" aria-label="Token" placeholder="Token" autocomplete="current-password"
                    required autofocus bind:value=token />
                {send_row("Sign in", task)}
            </form>
        </main>
    }
    .into_any()
}

fn page(session: Session) -> AnyView {
    let mode = session.mode;
    let live = session.is_live.then(connection::Live::start);
    provide_context(Visitor(StoredValue::new(session)));
    let dropping = (mode == Mode::Local).then(file_drop::listen);
    let page = match (Page::at(address::page().strip_prefix(&address::base()).unwrap_or_default()), mode) {
        (Page::Capture(id), _) => view! { <crate::pages::capture::view::CapturePage id /> }.into_any(),
        (Page::Compare, _) => crate::pages::compare::view::page(),
        (Page::Live, _) => live.map_or_else(
            || notice(|| "No program is running here. Start one with ergscope record --live."),
            crate::pages::live::view::page,
        ),
        (_, Mode::Local) => crate::pages::captures::view::page(),
        (_, Mode::Shared) => notice(|| "This share link is cut short. Ask for the whole link.".to_owned()),
        (Page::Library, Mode::Team) => library::page(),
        (Page::Dashboard, Mode::Team) => crate::pages::dashboard::view::page(),
        (Page::Settings, Mode::Team) => settings::page(),
    };
    let is_waiting = Memo::new(|_| fetch::is_waiting());
    let waiting =
        move || is_waiting.get().then(|| view! { <p class="waiting">"Waiting for the server…"</p> });
    (page, dropping, waiting).into_any()
}

pub fn app() -> impl IntoView {
    let session = Remote::<Session>::new(|| Some(SESSION.to_owned()));
    move || match (session.value.get(), session.error.get()) {
        (Some(it), _) if it.mode == Mode::Team && it.user.is_none() => sign_in(session.value),
        (Some(it), _) => untrack(|| page(it)),
        (None, Some(error)) if is_share_link() && error != fetch::UNREACHABLE => {
            notice(move || format!("{error} Ask whoever sent it for a new one."))
        }
        (None, Some(error)) => notice(move || error.clone()),
        (None, None) => notice(|| "Loading Ergscope…".to_owned()),
    }
}

#[wasm_bindgen(start)]
fn start() {
    console_error_panic_hook::set_once();
    if let Some(placeholder) = document().get_element_by_id("loading") {
        placeholder.remove();
    }
    mount_to_body(app);
}
