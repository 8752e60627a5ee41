//! The line to a running program. Every page keeps it open, which also tells the recorder that someone is there.

use std::time::Duration;

use ergscope_api::live::{Answer, HISTORY_MS, Point, Request, Saved, Status};
use ergscope_api::team::SignIn;
use ergscope_api::{Scope, Selection};
use ergscope_model::targets::Wish;
use leptos::prelude::*;
use leptos::task::spawn_local;
use wasm_bindgen::JsValue;
use wasm_bindgen_futures::JsFuture;
use web_sys::js_sys::Promise;

use crate::browser::address;
use crate::browser::fetch::{self, Method};
use crate::panels::targets::url_state::TargetsView;
use crate::state::view_state::{Panel, ViewState};
use crate::widgets::forms::{Task, button};

const ROUTE: &str = "api/viewer/live";
const STORED: &str = "ergscope-live-token";
const RETRY_DELAY: Duration = Duration::from_millis(500);

#[derive(Clone, Copy, Default)]
pub struct Live {
    token: StoredValue<String>,
    /// Without its points.
    pub status: RwSignal<Status>,
    pub points: RwSignal<Vec<Point>>,
    /// Why nothing more will come.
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

/// From the link, which then loses it, or as an earlier page of this server left it.
async fn token() -> Result<String, String> {
    let storage = window().local_storage().ok().flatten();
    let hash = window().location().hash().unwrap_or_default();
    let stored = storage.as_ref().and_then(|it| it.get_item(STORED).ok()?);
    let Some(given) = hash.strip_prefix('#') else { return Ok(stored.unwrap_or_default()) };
    address::write(&address::page(), false);
    let token: String =
        fetch::change(Method::POST, format!("{ROUTE}/token"), SignIn { token: given.to_owned() }).await?;
    storage.iter().for_each(|storage| drop(storage.set_item(STORED, &token)));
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

    /// Each request waits at the server, and so needs no timer, which a hidden page would have slowed.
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
    pub fn trouble(self) -> Option<String> {
        let offline = || {
            self.with_view_command(
                "The server does not answer. Trying again…",
                "If the program has ended, open",
            )
        };
        self.lost.get().or_else(|| self.is_offline.get().then(offline))
    }

    pub async fn ask(self, request: Request) -> Result<Answer, String> {
        self.lost.get_untracked().map_or(Ok(()), Err)?;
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

    /// `query` is the view in which it opens.
    pub fn record_for(self, request: Request, query: String) {
        let saved_before = self.status.read_untracked().saved.len();
        let work = async move {
            match self.ask(request).await {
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
    pub fn is_taken(self) -> bool {
        self.recording.busy.get() || self.status.read().task.is_some() || self.trouble().is_some()
    }

    /// What is being recorded, at any page's request, and a way to end it early.
    pub fn progress(self) -> AnyView {
        let task = Memo::new(move |_| self.status.read().task.clone());
        let stop = move |_| spawn_local(async move { drop(self.ask(Request::Stop).await) });
        view! {
            <span class="clip muted" role="status">{task}</span>
            <button type="button" class="action" hidden=move || task.read().is_none() title="Keep what has been recorded so far" on:click=stop>"Stop"</button>
        }
        .into_any()
    }
}

/// Floats over a page that is not the live page, while something is recorded, or has gone wrong.
fn activity(live: Live) -> AnyView {
    let trouble = Memo::new(move |_| live.trouble());
    let dismissed = RwSignal::new(None);
    let error = live.recording.error;
    let is_busy = Memo::new(move |_| live.status.read().task.is_some() && trouble.read().is_none());
    let message = move || {
        let text = trouble.get().filter(|text| dismissed.read().as_ref() != Some(text)).or(error.get())?;
        let dismiss = move || {
            dismissed.set(trouble.get_untracked());
            error.set(None);
        };
        Some(
            view! { <div class="activity"><span role="alert">{text}</span>{button("Dismiss", dismiss)}</div> },
        )
    };
    (move || match is_busy.get() {
        true => view! { <div class="activity">{live.progress()}</div> }.into_any(),
        false => message().into_any(),
    })
    .into_any()
}

/// For the headers of other pages.
pub fn link() -> Option<AnyView> {
    let live = Live::get()?;
    let title = move || live.trouble().unwrap_or("Back to the running program".into());
    let text = move || match live.trouble() {
        None => "Live",
        Some(_) if live.lost.read().is_some() => "Ended",
        Some(_) => "Reconnecting",
    };
    let link = view! { <a class="action pulse" class:ended=move || text() != "Live" href="live" title=title>{text}</a> };
    Some((link, activity(live)).into_any())
}

/// Offers to find out which draws covered a pixel in vain. `target` is the one to open on.
pub fn pixel_test(store: crate::state::store::Store, target: u32, pixel: [u32; 2]) -> AnyView {
    let live = Live::get()
        .filter(|it| it.status.read_untracked().takes_snapshots && it.lost.read_untracked().is_none());
    let Some(live) = live else {
        let text = "Draws that left it as it was are not listed. With record --live --snapshots, they can be tested.";
        return view! { <p class="remark">{text}</p> }.into_any();
    };
    let test = move |_| {
        let mut state = ViewState {
            panel: Panel::Targets,
            selection: Selection::of(Scope::frame(1)),
            ..ViewState::default()
        };
        state.targets =
            TargetsView { target: Some(target), after: None, ..store.state.read_untracked().targets };
        let wish = Wish { pass: None, pixel: Some(pixel) };
        live.record_for(Request::Snapshots(wish), format!("?{}", state.query()));
    };
    view! {
        <p class="remark">
            <button class="action primary" disabled=move || live.is_taken() on:click=test>"Test this pixel"</button>
            " Takes a new frame, and also lists the draws that failed the depth or stencil test, or were discarded."
        </p>
    }
    .into_any()
}
