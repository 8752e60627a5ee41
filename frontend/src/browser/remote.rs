//! Requests as signals that a view can show: [`Remote`] for what is read, and [`Task`] for what is changed.

#![cfg(target_arch = "wasm32")]

use std::sync::LazyLock;

use leptos::prelude::*;
use leptos::task::spawn_local;
use serde::de::DeserializeOwned;

use super::fetch::{InFlight, get};

/// The number of [`Remote`]s on the page that wait for a reply.
static BUSY_REMOTES: LazyLock<ArcRwSignal<u32>> = LazyLock::new(ArcRwSignal::default);

/// Whether any part of the page waits for the server.
pub fn is_waiting() -> bool {
    BUSY_REMOTES.get() > 0
}

/// The reply from a URL that may change. The old reply stays, marked as busy, until the new one arrives.
pub struct Remote<T: 'static> {
    pub value: RwSignal<Option<T>>,
    pub error: RwSignal<Option<String>>,
    pub busy: RwSignal<bool>,
    refresh_trigger: Trigger,
}

impl<T> Clone for Remote<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Remote<T> {}

impl<T: DeserializeOwned + Send + Sync + 'static> Remote<T> {
    /// Fetches whenever `url` changes. While it gives `None`, there is no value and no request.
    pub fn new(url: impl Fn() -> Option<String> + Send + Sync + 'static) -> Self {
        let remote = Self {
            value: RwSignal::new(None),
            error: RwSignal::new(None),
            busy: RwSignal::new(true),
            refresh_trigger: Trigger::new(),
        };
        let url = Memo::new(move |_| url());
        let in_flight = StoredValue::new_local(None::<InFlight>);
        Effect::new(move |previous_url: Option<Option<String>>| {
            remote.refresh_trigger.track();
            let url = url.get();
            let is_refresh = previous_url.as_ref() == Some(&url) && !remote.busy.get_untracked();
            if !is_refresh {
                remote.busy.set(url.is_some());
            }
            if url.is_none() {
                remote.settle(None, None);
            }
            let done = move |reply: Result<T, String>| match reply {
                Ok(value) => remote.settle(Some(value), None),
                Err(error) if is_refresh => remote.error.set(Some(error)),
                Err(error) => remote.settle(None, Some(error)),
            };
            in_flight.set_value(url.clone().map(|url| get(url, done)));
            url
        });
        Effect::new(move || {
            if remote.busy.get() {
                BUSY_REMOTES.update(|count| *count += 1);
                on_cleanup(|| BUSY_REMOTES.update(|count| *count -= 1));
            }
        });
        remote
    }

    /// Fetches again without becoming busy. If that fails, the old value stays beside the error.
    pub fn refresh(self) {
        self.refresh_trigger.notify();
    }

    fn settle(self, value: Option<T>, error: Option<String>) {
        self.value.set(value);
        self.error.set(error);
        self.busy.set(false);
    }

    /// Reads the value, if it has arrived.
    pub fn map<U>(self, read: impl FnOnce(&T) -> U) -> Option<U> {
        self.value.with(|value| value.as_ref().map(read))
    }
}

/// The value of the attribute `aria-busy`, by which the style sheet also fades stale numbers.
pub fn aria_busy(busy: RwSignal<bool>) -> impl Fn() -> String + Send + 'static {
    move || busy.get().to_string()
}

/// Runs one change at a time, and keeps its failure for the page to show.
#[derive(Clone, Copy, Default)]
pub struct Task {
    pub busy: RwSignal<bool>,
    pub error: RwSignal<Option<String>>,
}

impl Task {
    /// Does nothing while earlier work runs. `then` is not called once the view that owns the task has gone.
    pub fn run<T>(
        self,
        work: impl Future<Output = Result<T, String>> + 'static,
        then: impl FnOnce(T) + 'static,
    ) {
        if self.busy.get_untracked() {
            return;
        }
        self.busy.set(true);
        self.error.set(None);
        spawn_local(async move {
            let result = work.await;
            if !self.busy.is_disposed() {
                self.busy.set(false);
                match result {
                    Ok(value) => then(value),
                    Err(error) => self.error.set(Some(error)),
                }
            }
        });
    }
}
