//! A capture's comments, each pinned to the view in which it was written.

use ergscope_api::team::{Comment, NewComment, Role};
use leptos::prelude::*;

use crate::browser::fetch::{self, Method};
use crate::browser::remote::{Remote, Task};
use crate::browser::visitor::Visitor;
use crate::state::store::Store;
use crate::state::view_state::ViewState;
use crate::widgets::format::local_time;
use crate::widgets::forms::{button, confirming_button, failure, modal, submit, submit_row};

/// `draft` outlives the dialog, so that one can close it to find the right view.
pub fn dialog(
    project: &str,
    comments: Remote<Vec<Comment>>,
    draft: RwSignal<String>,
    close: impl Fn() + Copy + Send + 'static,
) -> AnyView {
    let store = Store::get();
    let visitor = Visitor::get();
    let task = Task::default();
    let writes = visitor.may(Role::Upload, project);
    let is_admin = visitor.may(Role::Admin, project);
    comments.refresh();
    let row = move |Comment { id, author, text, view, created_unix_s }| {
        let deletes = is_admin || (writes && visitor.session.read_value().user.as_ref() == Some(&author));
        let delete = move || {
            task.run(fetch::delete(store.api(&format!("comments/{id}"))), move |()| comments.refresh());
        };
        let show = move || {
            store.restore(&view);
            close();
        };
        view! {
            <li class="comment-item">
                <strong class="clip">{author}</strong>
                <span class="muted grows">{local_time(created_unix_s)}</span>
                {button("Show its view", show)}
                {deletes.then(|| confirming_button("Delete", delete))}
                <p>{text}</p>
            </li>
        }
    };
    let send = move || {
        let new =
            NewComment { text: draft.get_untracked(), view: store.state.with_untracked(ViewState::query) };
        task.run(fetch::change(Method::POST, store.api("comments"), new), move |_: Comment| {
            draft.set(String::new());
            comments.refresh();
        });
    };
    let form = view! {
        <form on:submit=submit(send)>
            <textarea aria-label="Comment" rows="3" required bind:value=draft
                placeholder="A comment keeps this view's selection, zoom and marked line."></textarea>
            {submit_row("Comment on this view", task)}
        </form>
    };
    let body = view! {
        <ul class="items">{move || comments.value.get().into_iter().flatten().map(row).collect_view()}</ul>
        {move || comments.map(Vec::is_empty)?.then(|| view! { <p class="muted">"No comments yet."</p> })}
        {failure(comments.error)}
        {writes.then_some(form)}
    };
    modal("Comments", close, body)
}
