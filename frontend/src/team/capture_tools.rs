//! The part of the viewer's top bar that leads to other captures and other people.

use ergscope_api::team::{Attachment, Comment, Entry, Mode, Role};
use leptos::prelude::*;

use super::upload::Uploader;
use super::{attachments, comments, share};
use crate::browser::query_string::readable_query;
use crate::browser::remote::Remote;
use crate::browser::visitor::Visitor;
use crate::state::page_links::LibraryState;
use crate::state::store::Store;
use crate::state::view_state::ViewState;
use crate::widgets::forms::button;

#[derive(Clone, Copy, PartialEq)]
enum Tool {
    Share,
    Comments,
    Files,
}

fn compare_link(store: Store, project: &str) -> AnyView {
    let new = store.overview.read_value().id.clone();
    let link = readable_query(&LibraryState { project: project.to_owned(), new, ..LibraryState::default() });
    view! { <a class="action" href=format!("./?{link}") title="Pick a capture to compare with">"Compare"</a> }
        .into_any()
}

fn team_tools(store: Store, project: String) -> AnyView {
    let open = RwSignal::new(None);
    let close = move || open.set(None);
    let draft = RwSignal::new(String::new());
    let comments = Remote::<Vec<Comment>>::new(move || Some(store.api("comments")));
    let files = Remote::<Vec<Attachment>>::new(move || Some(store.api("attachments")));
    let uploader = Uploader::new();
    let badge = |count: Option<usize>| {
        count.filter(|&count| count > 0).map(|count| view! { <span class="tag">{count}</span> })
    };
    let compare = compare_link(store, &project);
    let shares = Visitor::get().may(Role::Upload, &project);
    let dialog = move || {
        let tool = open.get()?;
        Some(untrack(|| match tool {
            Tool::Share => share::dialog(vec![store.overview.read_value().id.clone()], store.link(), close),
            Tool::Comments => comments::dialog(&project, comments, draft, close),
            Tool::Files => attachments::dialog(&project, files, uploader, close),
        }))
    };
    view! {
        <button class="action" on:click=move |_| open.set(Some(Tool::Comments))>
            "Comments"{move || badge(comments.map(Vec::len))}
        </button>
        <button class="action" on:click=move |_| open.set(Some(Tool::Files))>
            "Files"{move || badge(files.map(Vec::len))}
            {move || uploader.status().map(|status| view! { <span class="tag">{status}</span> })}
        </button>
        {compare}
        {shares.then(|| button("Share", move || open.set(Some(Tool::Share))))}
        {dialog}
    }
    .into_any()
}

fn local_tools(store: Store) -> AnyView {
    let open = RwSignal::new(false);
    let dialog = move || {
        let view = store.state.with_untracked(ViewState::query);
        share::local_dialog(store.viewer_api("share"), view, move || open.set(false))
    };
    view! {
        {compare_link(store, "")}
        {button("Share", move || open.set(true))}
        {move || open.get().then(dialog)}
    }
    .into_any()
}

pub fn shared_tag() -> AnyView {
    view! { <span class="tag">"Shared, read-only"</span> }.into_any()
}

pub fn tools(store: Store, entry: Remote<Entry>) -> AnyView {
    match Visitor::get().mode() {
        Mode::Local => local_tools(store),
        Mode::Team => (move || entry.value.get().map(|entry| team_tools(store, entry.project))).into_any(),
        Mode::Shared => shared_tag(),
    }
}
