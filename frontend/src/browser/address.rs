//! The browser's address: where the server's pages start, and a page's state kept in the query.

#![cfg(target_arch = "wasm32")]

use std::time::Duration;

use leptos::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;
use wasm_bindgen::JsValue;

use super::query_string::readable_query;

/// Browsers limit how often the URL may be replaced, so it is written once the state has rested this long.
pub const URL_DELAY: Duration = Duration::from_millis(120);

/// The URL that relative ones start from. It ends in a slash.
pub fn base() -> String {
    document().base_uri().ok().flatten().unwrap_or_default()
}

/// This page's URL without its query.
pub fn page() -> String {
    let location = window().location();
    location.origin().unwrap_or_default() + &location.pathname().unwrap_or_default()
}

pub fn current_query() -> String {
    window().location().search().unwrap_or_default().trim_start_matches('?').to_owned()
}

/// Puts `link` into the address bar. With `new_entry`, Back returns to the link before.
pub fn write(link: &str, new_entry: bool) {
    let Ok(history) = window().history() else { return };
    let _ = if new_entry {
        history.push_state_with_url(&JsValue::NULL, "", Some(link))
    } else {
        history.replace_state_with_url(&JsValue::NULL, "", Some(link))
    };
}

/// A page's state, kept in step with the query of its URL.
pub struct UrlState<T: 'static> {
    pub state: RwSignal<T>,
    /// Why the query could not be read.
    pub problem: RwSignal<Option<String>>,
}

impl<T> Clone for UrlState<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for UrlState<T> {}

impl<T: Serialize + DeserializeOwned + Default + Send + Sync + 'static> UrlState<T> {
    /// Reads the state from the URL, reads it again on Back and Forward, and writes every change to the URL.
    pub fn follow() -> Self {
        let url = Self { state: RwSignal::default(), problem: RwSignal::new(None) };
        url.read();
        window_event_listener(leptos::ev::popstate, move |_| url.read());
        Effect::new(move |timer: Option<Option<TimeoutHandle>>| {
            url.state.track();
            // The first run writes nothing, so the address stays as it was typed until something changes.
            if let Some(timer) = timer? {
                timer.clear();
            }
            set_timeout_with_handle(move || write(&url.link(), false), URL_DELAY).ok()
        });
        url
    }

    fn read(self) {
        let parsed = serde_urlencoded::from_str(&current_query());
        self.problem
            .set(parsed.as_ref().err().map(|error| format!("This link could not be followed: {error}.")));
        self.state.set(parsed.unwrap_or_default());
    }

    pub fn link(self) -> String {
        let query = self.state.with_untracked(|state| readable_query(state));
        if query.is_empty() { page() } else { format!("{}?{query}", page()) }
    }

    /// Makes a change that Back undoes.
    pub fn navigate(self, change: impl FnOnce(&mut T)) {
        let before = self.link();
        write(&before, false);
        self.state.update(change);
        write(&self.link(), self.link() != before);
    }

    /// A part of the state, which wakes its readers only when that part changes.
    pub fn slice<U: PartialEq + Send + Sync + 'static>(self, read: fn(&T) -> U) -> Memo<U> {
        Memo::new(move |_| self.state.with(read))
    }
}

/// Whether the page was opened through a share link, whose base is `…/s/SECRET/`.
pub fn is_share_link() -> bool {
    base().rsplit('/').nth(2) == Some("s")
}
