//! The line to a running program. Every page keeps it open, which also tells the recorder that someone is there.

pub mod editor;
mod graphs;
pub mod page;
pub mod trials;

use ergscope_model::live::{Answer, HISTORY_MS, Point, Request, Status};
use ergscope_model::targets::Wish;
use ergscope_model::team::SignIn;
use ergscope_model::{Scope, Selection};
use leptos::prelude::*;
use leptos::task::spawn_local;

use super::address;
use super::fetch::{self, Method};
use super::forms::Task;
use crate::inside::TargetsView;
use crate::state::{Panel, ViewState};

const ROUTE: &str = "api/viewer/live";
const STORED: &str = "ergscope-live-token";

#[derive(Clone, Copy, Default)]
pub struct Live {
    token: StoredValue<String>,
    /// Without its points.
    pub status: RwSignal<Status>,
    pub points: RwSignal<Vec<Point>>,
    /// Why nothing more will come.
    pub lost: RwSignal<Option<String>>,
}

/// From the link, which then loses it, or as an earlier page of this server left it.
async fn token() -> Result<String, String> {
    let (storage, hash) =
        (window().local_storage().ok().flatten(), window().location().hash().unwrap_or_default());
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
            let mut status: Status =
                fetch::with_token(&format!("{ROUTE}?after_ms={after}"), &self.token.get_value(), None)
                    .await?;
            after = status.points.last().map_or(after, |point| point.at_ms);
            self.points.update(|points| {
                points.append(&mut status.points);
                points.retain(|point| point.at_ms + HISTORY_MS > status.now_ms);
            });
            let (has_ended, files) =
                (status.has_ended, Vec::from_iter(status.saved.iter().map(|it| it.file.clone())));
            self.status.set(status);
            match files.join(" ") {
                _ if !has_ended => {}
                files if files.is_empty() => return Ok("The program has ended.".into()),
                files => {
                    return Ok(format!(
                        "The program has ended. Open its captures with: ergscope view {files}"
                    ));
                }
            }
        }
    }

    pub async fn ask(self, request: Request) -> Result<Answer, String> {
        self.lost.get_untracked().map_or(Ok(()), Err)?;
        fetch::with_token(ROUTE, &self.token.get_value(), serde_json::to_string(&request).ok()).await
    }

    /// Goes to the capture that the request makes, unless the program has ended and the server with it.
    fn record(self, task: Task, request: Request) {
        self.record_for(task, request, String::new());
    }

    /// `query` is the view in which it opens.
    fn record_for(self, task: Task, request: Request, query: String) {
        task.run(self.ask(request), move |answer| {
            if let Some(saved) = answer.saved.filter(|_| self.lost.read_untracked().is_none()) {
                let _ = window().location().assign(&format!("{}c/{}{query}", address::base(), saved.id));
            }
        });
    }

    /// Whether a capture or an experiment cannot start now.
    fn is_taken(self) -> bool {
        self.status.read().task.is_some() || self.lost.read().is_some()
    }

    /// What is being recorded, at any page's request, and a way to end it early.
    fn progress(self) -> AnyView {
        let task = Memo::new(move |_| self.status.read().task.clone());
        let stop = move |_| spawn_local(async move { drop(self.ask(Request::Stop).await) });
        view! {
            <span class="clip muted" role="status">{task}</span>
            <button type="button" class="action" hidden=move || task.read().is_none() title="Keep what has been recorded so far" on:click=stop>"Stop"</button>
        }
        .into_any()
    }
}

/// For the headers of other pages.
pub fn link() -> Option<AnyView> {
    let live = Live::get()?;
    let has_ended = move || live.lost.read().is_some();
    let title = move || live.lost.get().unwrap_or("Back to the running program".into());
    let text = move || if has_ended() { "Ended" } else { "Live" };
    Some(
        view! { <a class="action pulse" class:ended=has_ended href="live" title=title>{text}</a> }.into_any(),
    )
}

/// Offers to find out which draws covered a pixel in vain. `target` is the one to open on.
pub fn pixel_test(store: super::store::Store, target: u32, pixel: [u32; 2]) -> AnyView {
    let live = Live::get()
        .filter(|it| it.status.read_untracked().takes_snapshots && it.lost.read_untracked().is_none());
    let Some(live) = live else {
        let text = "Draws that left it as it was are not listed. With record --live --snapshots, they can be tested.";
        return view! { <p class="remark">{text}</p> }.into_any();
    };
    let task = Task::default();
    let test = move |_| {
        let mut state = ViewState {
            panel: Panel::Targets,
            selection: Selection::of(Scope::frame(1)),
            ..ViewState::default()
        };
        state.targets =
            TargetsView { target: Some(target), after: None, ..store.state.read_untracked().targets };
        let wish = Wish { pass: None, pixel: Some(pixel) };
        live.record_for(task, Request::Snapshots(wish), format!("?{}", state.query()));
    };
    view! {
        <p class="remark">
            <button class="action primary" disabled=move || task.busy.get() || live.is_taken() on:click=test>"Test this pixel"</button>
            " Takes a new frame, and also lists the draws that failed the depth or stencil test, or were discarded."
        </p>
        {super::forms::failure(task.error)}
    }
    .into_any()
}
