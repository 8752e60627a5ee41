//! The connection to a running program. Every page keeps it open, which also tells the recorder that someone is
//! there.

use std::time::Duration;

use ergscope_api::live::{Answer, HISTORY_MS, Point, Request, Saved, Status};
use ergscope_api::team::SignIn;
use leptos::prelude::*;
use leptos::task::spawn_local;
use wasm_bindgen::JsValue;
use wasm_bindgen_futures::JsFuture;
use web_sys::js_sys::Promise;

use crate::browser::address;
use crate::browser::dom::local_storage;
use crate::browser::fetch::{self, Method};
use crate::browser::remote::Task;

const ROUTE: &str = "api/viewer/live";
/// The key of the token in the browser's storage.
const TOKEN_KEY: &str = "ergscope-live-token";
const RETRY_DELAY: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Default)]
pub struct Live {
    token: StoredValue<String>,
    /// The recorder's last status, without its points.
    pub status: RwSignal<Status>,
    /// The measurements of the last [`HISTORY_MS`].
    pub points: RwSignal<Vec<Point>>,
    /// Why the connection has ended for good, once it has.
    pub lost: RwSignal<Option<String>>,
    /// Whether the server cannot be reached just now. The page keeps trying.
    pub is_offline: RwSignal<bool>,
    /// The capture or experiment that this page has asked for. It outlasts the dialog or panel that started it.
    pub recording: Task,
}

async fn sleep(delay: Duration) {
    let timer = Promise::new(&mut |wake, _| set_timeout(move || drop(wake.call0(&JsValue::NULL)), delay));
    let _ = JsFuture::from(timer).await;
}

/// The token that allows control. It is exchanged for the secret in the link, which is then taken out of the
/// address. Without a secret, the token is the one that an earlier page stored.
async fn token() -> Result<String, String> {
    let storage = local_storage();
    let hash = window().location().hash().unwrap_or_default();
    let stored = storage.as_ref().and_then(|storage| storage.get_item(TOKEN_KEY).ok()?);
    let Some(given) = hash.strip_prefix('#') else { return Ok(stored.unwrap_or_default()) };
    address::write(&address::page(), false);
    let token: String =
        fetch::change(Method::POST, format!("{ROUTE}/token"), SignIn { token: given.to_owned() }).await?;
    if let Some(storage) = storage {
        let _ = storage.set_item(TOKEN_KEY, &token);
    }
    Ok(token)
}

impl Live {
    pub fn start() -> Self {
        let live = Self::default();
        provide_context(live);
        // A new run's link differs from this page's in its token alone.
        window_event_listener(leptos::ev::hashchange, |_| drop(window().location().reload()));
        spawn_local(async move { live.lost.set(Some(live.follow().await.unwrap_or_else(|error| error))) });
        live
    }

    pub fn get() -> Option<Self> {
        use_context()
    }

    /// Keeps the status up to date, and returns why that has ended. Each request waits at the server, and so needs
    /// no timer, which a hidden page would have slowed.
    async fn follow(self) -> Result<String, String> {
        self.token.set_value(token().await?);
        let mut after = 0;
        loop {
            let url = format!("{ROUTE}?after_ms={after}");
            let mut status: Status = match fetch::with_token(&url, &self.token.get_value(), None).await {
                Err(error) if error == fetch::UNREACHABLE => {
                    self.is_offline.set(true);
                    sleep(RETRY_DELAY).await;
                    continue;
                }
                reply => reply?,
            };
            self.is_offline.set(false);
            after = status.points.last().map_or(after, |point| point.at_ms);
            self.points.update(|points| {
                points.append(&mut status.points);
                points.retain(|point| point.at_ms + HISTORY_MS > status.now_ms);
            });
            let has_ended = status.has_ended;
            self.status.set(status);
            if has_ended {
                return Ok(self.with_view_command("The program has ended.", "Open"));
            }
        }
    }

    /// `lead_in` begins the sentence that gives the command, if there are any captures.
    fn with_view_command(self, text: &str, lead_in: &str) -> String {
        match &self.status.read_untracked().view_command {
            Some(command) => format!("{text} {lead_in} its captures with: {command}"),
            None => text.to_owned(),
        }
    }

    /// Why the program cannot be controlled now.
    pub fn connection_problem(self) -> Option<String> {
        let offline = || {
            self.with_view_command(
                "The server does not answer. Trying again…",
                "If the program has ended, open",
            )
        };
        self.lost.get().or_else(|| self.is_offline.get().then(offline))
    }

    pub async fn send(self, request: Request) -> Result<Answer, String> {
        if let Some(reason) = self.lost.get_untracked() {
            return Err(reason);
        }
        fetch::with_token(ROUTE, &self.token.get_value(), serde_json::to_string(&request).ok()).await
    }

    /// Waits for the capture of a request whose answer was lost with the connection.
    async fn find_saved(self, saved_before: usize) -> Result<Option<Saved>, String> {
        loop {
            sleep(2 * RETRY_DELAY).await;
            let status = self.status.get_untracked();
            if self.lost.read_untracked().is_some() {
                return Ok(None);
            }
            if !self.is_offline.get_untracked() && status.task.is_none() {
                let saved = status.saved.get(saved_before).ok_or("The connection was lost. Try again.")?;
                return Ok(Some(saved.clone()));
            }
        }
    }

    /// Goes to the capture that the request makes, unless the program has ended and the server with it.
    pub fn record(self, request: Request) {
        self.record_for(request, String::new());
    }

    /// Does what [`Self::record`] does, and opens the capture with the view in `query`.
    pub fn record_for(self, request: Request, query: String) {
        let saved_before = self.status.read_untracked().saved.len();
        let work = async move {
            match self.send(request).await {
                Err(error) if error == fetch::UNREACHABLE => self.find_saved(saved_before).await,
                answer => answer.map(|answer| answer.saved.filter(|_| !answer.has_ended)),
            }
        };
        self.recording.run(work, move |saved| {
            if let Some(saved) = saved.filter(|_| self.lost.read_untracked().is_none()) {
                let _ = window().location().assign(&format!("{}c/{}{query}", address::base(), saved.id));
            }
        });
    }

    /// Whether a capture or an experiment cannot start now.
    pub fn cannot_record(self) -> bool {
        self.recording.busy.get() || self.status.read().task.is_some() || self.connection_problem().is_some()
    }

    /// What is being recorded, at any page's request, and a way to end it early.
    pub fn progress(self) -> AnyView {
        let task = Memo::new(move |_| self.status.read().task.clone());
        let stop = move |_| spawn_local(async move { drop(self.send(Request::Stop).await) });
        view! {
            <span class="clip muted" role="status">{task}</span>
            <button type="button" class="action" hidden=move || task.read().is_none()
                title="Keep what has been recorded so far" on:click=stop>
                "Stop"
            </button>
        }
        .into_any()
    }
}
