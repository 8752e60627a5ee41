//! Requests to the server. A request whose answer is no longer wanted is cancelled.

#![cfg(target_arch = "wasm32")]

use std::sync::LazyLock;

use ergscope_api::Failure;
use ergscope_api::team::CSRF_HEADER;
pub use gloo_net::http::Method;
use gloo_net::http::{Request, RequestBuilder};
use leptos::prelude::*;
use leptos::task::spawn_local;
use serde::Serialize;
use serde::de::DeserializeOwned;
use web_sys::AbortController;

pub const UNREACHABLE: &str = "The server does not answer. Is it still running?";

/// How many parts of the page have no answer yet.
static AWAITED: LazyLock<ArcRwSignal<u32>> = LazyLock::new(ArcRwSignal::default);

pub fn is_waiting() -> bool {
    AWAITED.get() > 0
}

/// Dropping this cancels the request, and its callback is then never run.
pub struct InFlight(Option<AbortController>);

impl Drop for InFlight {
    fn drop(&mut self) {
        self.0.iter().for_each(AbortController::abort);
    }
}

pub fn get<T: DeserializeOwned + 'static>(
    url: String,
    done: impl FnOnce(Result<T, String>) + 'static,
) -> InFlight {
    let controller = AbortController::new().ok();
    let signal = controller.as_ref().map(AbortController::signal);
    spawn_local(async move {
        let reply = send(Request::get(&url).abort_signal(signal.as_ref()).build()).await;
        if !signal.is_some_and(|signal| signal.aborted()) {
            done(reply);
        }
    });
    InFlight(controller)
}

pub fn encode(query: &impl Serialize) -> String {
    serde_urlencoded::to_string(query).unwrap_or_default()
}

pub fn project_url(name: &str) -> String {
    format!("api/v1/projects/{}", String::from(web_sys::js_sys::encode_uri_component(name)))
}

fn changing(method: Method, url: &str) -> RequestBuilder {
    RequestBuilder::new(url).method(method).header(CSRF_HEADER, "1")
}

/// A request that changes something. It runs to its end, whether or not the answer is still wanted.
pub async fn change<T: DeserializeOwned>(
    method: Method,
    url: String,
    body: impl Serialize,
) -> Result<T, String> {
    let json = serde_json::to_string(&body).map_err(|error| sentence(&error.to_string()))?;
    send(changing(method, &url).header("content-type", "application/json").body(json)).await
}

/// With a body it is a POST.
pub async fn with_token<T: DeserializeOwned>(
    url: &str,
    token: &str,
    json: Option<String>,
) -> Result<T, String> {
    let method = if json.is_some() { Method::POST } else { Method::GET };
    let request = RequestBuilder::new(url).method(method).header(CSRF_HEADER, token);
    send(match json {
        Some(json) => request.header("content-type", "application/json").body(json),
        None => request.build(),
    })
    .await
}

pub async fn delete(url: String) -> Result<(), String> {
    send(changing(Method::DELETE, &url).build()).await
}

pub async fn put_bytes<T: DeserializeOwned>(url: &str, bytes: web_sys::Blob) -> Result<T, String> {
    send(changing(Method::PUT, url).header("content-type", "application/octet-stream").body(bytes)).await
}

async fn send<T: DeserializeOwned>(request: Result<Request, gloo_net::Error>) -> Result<T, String> {
    let request = request.map_err(|error| sentence(&error.to_string()))?;
    let signs_in = request.url().ends_with("/session");
    let response = request.send().await.map_err(|_| UNREACHABLE)?;
    if response.status() == 401 && !signs_in {
        return Err("You are no longer signed in. Reload the page to sign in.".to_owned());
    }
    let bytes = response.binary().await.map_err(|_| UNREACHABLE)?;
    if !response.ok() {
        let failure = serde_json::from_slice::<Failure>(&bytes);
        return Err(failure.map_or_else(
            |_| format!("The server answered {}.", response.status()),
            |it| sentence(&it.error),
        ));
    }
    let is_json = response.headers().get("content-type").is_some_and(|kind| kind.contains("json"));
    let value = if is_json { serde_json::from_slice(&bytes).ok() } else { postcard::from_bytes(&bytes).ok() };
    value.ok_or_else(|| "The server's answer could not be read. Reload the page.".to_owned())
}

/// Only a plain word gets a capital. A message may also begin with a file's name.
fn sentence(text: &str) -> String {
    let first_word = text.split(' ').next().unwrap_or_default();
    let mut sentence = format!("{text}.");
    if !first_word.is_empty() && first_word.bytes().all(|letter| letter.is_ascii_lowercase()) {
        sentence[..1].make_ascii_uppercase();
    }
    sentence
}

/// The answer to a URL that changes. The old answer stays, marked as busy, until the new one arrives.
pub struct Remote<T: 'static> {
    pub value: RwSignal<Option<T>>,
    pub error: RwSignal<Option<String>>,
    pub busy: RwSignal<bool>,
    again: Trigger,
}

impl<T> Clone for Remote<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Remote<T> {}

impl<T: DeserializeOwned + Send + Sync + 'static> Remote<T> {
    pub fn new(url: impl Fn() -> Option<String> + Send + Sync + 'static) -> Self {
        let remote = Self {
            value: RwSignal::new(None),
            error: RwSignal::new(None),
            busy: RwSignal::new(true),
            again: Trigger::new(),
        };
        let url = Memo::new(move |_| url());
        let in_flight = StoredValue::new_local(None::<InFlight>);
        Effect::new(move |before: Option<Option<String>>| {
            remote.again.track();
            let url = url.get();
            let is_refresh = before.as_ref() == Some(&url) && !remote.busy.get_untracked();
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
                AWAITED.update(|count| *count += 1);
                on_cleanup(|| AWAITED.update(|count| *count -= 1));
            }
        });
        remote
    }

    /// Asks again, quietly. If that fails, the old answer stays beside the error.
    pub fn refresh(self) {
        self.again.notify();
    }

    fn settle(self, value: Option<T>, error: Option<String>) {
        self.value.set(value);
        self.error.set(error);
        self.busy.set(false);
    }

    pub fn map<U>(self, read: impl FnOnce(&T) -> U) -> Option<U> {
        self.value.with(|value| value.as_ref().map(read))
    }
}
