//! Files that are kept with a capture, such as a crash dump.

use ergscope_api::table::byte_size;
use ergscope_api::team::{Attachment, NewUpload, Role};
use leptos::prelude::*;

use super::upload::Uploader;
use crate::browser::fetch;
use crate::browser::remote::{Remote, Task};
use crate::browser::visitor::Visitor;
use crate::state::store::Store;
use crate::widgets::files::file_button;
use crate::widgets::format::local_time;
use crate::widgets::forms::{confirming_button, failure, modal};

pub fn dialog(
    project: &str,
    attachments: Remote<Vec<Attachment>>,
    uploader: Uploader,
    close: impl Fn() + 'static,
) -> AnyView {
    let store = Store::get();
    let visitor = Visitor::get();
    let task = Task::default();
    let deletes = visitor.may(Role::Admin, project);
    let row = move |Attachment { id, name, bytes, uploaded_unix_s }| {
        let url = store.api(&format!("attachments/{id}"));
        let href = url.clone();
        let delete = move || task.run(fetch::delete(url.clone()), move |()| attachments.refresh());
        view! {
            <li>
                <span class="clip grows"><a href=href download>{name}</a></span>
                <span class="muted">{byte_size(bytes)}" · "{local_time(uploaded_unix_s)}</span>
                {deletes.then(|| confirming_button("Delete", delete))}
            </li>
        }
    };
    let attach = move |files| {
        let attach_to = Some(store.overview.read_value().id.clone());
        uploader.choose(files);
        uploader.start(NewUpload { attach_to, ..NewUpload::default() }, move || attachments.refresh());
    };
    let none =
        || view! { <p class="muted">"Nothing is attached. A crash dump, a log or a picture can be."</p> };
    let body = view! {
        <ul class="items">{move || attachments.value.get().into_iter().flatten().map(row).collect_view()}</ul>
        {move || attachments.map(Vec::is_empty)?.then(none)}
        <div hidden=move || uploader.is_done()>{uploader.view()}</div>
        {[attachments.error, task.error].map(failure)}
        <div class="buttons" hidden=uploader.task.busy>
            {visitor.may(Role::Upload, project).then(|| file_button("Attach files", attach))}
        </div>
    };
    modal("Attached files", close, body)
}
