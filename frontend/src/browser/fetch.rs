//! Requests to the server. Every error is a whole sentence that a page can show.

#![cfg(target_arch = "wasm32")]

use ergscope_api::Failure;
use ergscope_api::team::CSRF_HEADER;
pub use gloo_net::http::Method;
use gloo_net::http::{Request, RequestBuilder};
use leptos::task::spawn_local;
use serde::Serialize;
use serde::de::DeserializeOwned;
use web_sys::AbortController;

/// The error of a request that got no reply at all. Callers compare with it to tell that from a refusal.
pub const UNREACHABLE: &str = "The server does not answer. Is it still running?";

/// Dropping this cancels the request, and its callback is then never run.
pub struct InFlight {
    controller: Option<AbortController>,
}

impl Drop for InFlight {
    fn drop(&mut self) {
        if let Some(controller) = &self.controller {
            controller.abort();
        }
    }
}

/// Starts a GET, and calls `done` with its reply.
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
    InFlight { controller }
}

/// The query string of a request.
pub fn encode(query: &impl Serialize) -> String {
    serde_urlencoded::to_string(query).unwrap_or_default()
}

pub fn project_url(name: &str) -> String {
    format!("api/v1/projects/{}", String::from(web_sys::js_sys::encode_uri_component(name)))
}

/// A request that changes something needs the header that no other site's page can send.
fn change_request(method: Method, url: &str) -> RequestBuilder {
    RequestBuilder::new(url).method(method).header(CSRF_HEADER, "1")
}

/// Sends a request that changes something. It runs to its end, whether or not the reply is still wanted.
pub async fn change<T: DeserializeOwned>(
    method: Method,
    url: String,
    body: impl Serialize,
) -> Result<T, String> {
    let json = serde_json::to_string(&body).map_err(|error| sentence(&error.to_string()))?;
    send(change_request(method, &url).header("content-type", "application/json").body(json)).await
}

/// Sends live mode's token along. The request is a POST if it has a `json` body, and otherwise a GET.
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
    send(change_request(Method::DELETE, &url).build()).await
}

pub async fn put_bytes<T: DeserializeOwned>(url: &str, bytes: web_sys::Blob) -> Result<T, String> {
    send(change_request(Method::PUT, url).header("content-type", "application/octet-stream").body(bytes))
        .await
}

/// Reads the reply as JSON or, on the routes that only the viewer uses, as postcard.
async fn send<T: DeserializeOwned>(request: Result<Request, gloo_net::Error>) -> Result<T, String> {
    let request = request.map_err(|error| sentence(&error.to_string()))?;
    let is_sign_in = request.url().ends_with("/session");
    let response = request.send().await.map_err(|_| UNREACHABLE)?;
    if response.status() == 401 && !is_sign_in {
        return Err("You are no longer signed in. Reload the page to sign in.".to_owned());
    }
    let bytes = response.binary().await.map_err(|_| UNREACHABLE)?;
    if !response.ok() {
        return Err(match serde_json::from_slice::<Failure>(&bytes) {
            Ok(failure) => sentence(&failure.error),
            Err(_) => format!("The server answered {}.", response.status()),
        });
    }

    let is_json = response.headers().get("content-type").is_some_and(|kind| kind.contains("json"));
    let value = if is_json { serde_json::from_slice(&bytes).ok() } else { postcard::from_bytes(&bytes).ok() };
    value.ok_or_else(|| "The server's answer could not be read. Reload the page.".to_owned())
}

/// Makes a sentence of an error. Only a plain word gets a capital, since the error may begin with a file's name.
fn sentence(text: &str) -> String {
    let first_word = text.split(' ').next().unwrap_or_default();
    let mut sentence = format!("{text}.");
    if !first_word.is_empty() && first_word.bytes().all(|letter| letter.is_ascii_lowercase()) {
        sentence[..1].make_ascii_uppercase();
    }
    sentence
}
