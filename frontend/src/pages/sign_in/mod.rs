//! The page that asks a visitor of the team server for a token.

#![cfg(target_arch = "wasm32")]

use ergscope_api::team::{Session, SignIn};
use leptos::prelude::*;

use crate::browser::fetch::{self, Method};
use crate::browser::remote::Task;
use crate::browser::visitor::SESSION_URL;
use crate::widgets::forms::{submit, submit_row};
use crate::widgets::page_frame::{brand, set_title};

/// Sets `session` once the server has accepted the token.
pub fn page(session: RwSignal<Option<Session>>) -> AnyView {
    set_title("Sign in");
    let token = RwSignal::new(String::new());
    let task = Task::default();
    let send = move || {
        let body = SignIn { token: token.get_untracked().trim().to_owned() };
        task.run(fetch::change(Method::POST, SESSION_URL.to_owned(), body), move |signed_in| {
            session.set(Some(signed_in))
        });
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
                {submit_row("Sign in", task)}
            </form>
        </main>
    }
    .into_any()
}
