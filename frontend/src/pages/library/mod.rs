//! The team's captures: find, upload, rename, relabel, pin, delete, and pick some to compare.

#![cfg(target_arch = "wasm32")]

use ergscope_api::table::byte_size;
use ergscope_api::team::{DEFAULT_PROJECT, Entry, EntryChange, LibraryQuery, Project, Role};
use ergscope_api::{Page as Rows, PageQuery};
use ergscope_model::units::{UNKNOWN, count, counted, time_or_unknown};
use leptos::ev;
use leptos::prelude::*;

use crate::browser::address::UrlState;
use crate::browser::fetch::{self, Method, encode};
use crate::browser::remote::{Remote, Task, aria_busy};
use crate::browser::visitor::Visitor;
use crate::state::page_links::{LibraryState, Page};
use crate::team::labels;
use crate::team::upload::UploadDialog;
use crate::widgets::compare_picker;
use crate::widgets::files::{dropped_files, file_button};
use crate::widgets::format::{local_time, short_commit};
use crate::widgets::forms::{button, failure, field, modal, select, submit, submit_row};
use crate::widgets::page_frame::navigation;

const PAGE_ROWS: u32 = 50;

/// The dialog that is open, with the entry that it is about.
#[derive(Clone)]
enum EntryDialog {
    Rename(Entry),
    Relabel(Entry),
    Delete(Entry),
}

#[derive(Clone, Copy)]
struct Library {
    visitor: Visitor,
    url: UrlState<LibraryState>,
    projects: Remote<Vec<Project>>,
    entries: Remote<Rows<Entry>>,
    open_dialog: RwSignal<Option<EntryDialog>>,
    pinning: Task,
}

fn patch(id: &str, change: EntryChange) -> impl Future<Output = Result<Entry, String>> + use<> {
    fetch::change(Method::PATCH, format!("api/v1/captures/{id}"), change)
}

/// A label, cut to its column, or the sign for unknown.
fn label_cell(shown: &str, whole: &str) -> AnyView {
    let text = if shown.is_empty() { UNKNOWN } else { shown }.to_owned();
    view! { <td class="clip" title=whole.to_owned()>{text}</td> }.into_any()
}

impl Library {
    fn refresh(self) {
        self.entries.refresh();
        self.projects.refresh();
    }

    fn actions(self, entry: &Entry) -> AnyView {
        let edits = self.visitor.may(Role::Upload, &entry.project);
        let deletes = self.visitor.may(Role::Admin, &entry.project);
        let pinned = entry.pinned;
        let file = format!("api/v1/captures/{}/file", entry.id);
        let entry = StoredValue::new(entry.clone());
        let pin = move || {
            let change = EntryChange { pinned: Some(!pinned), ..EntryChange::default() };
            self.pinning.run(patch(&entry.read_value().id, change), move |_| self.refresh());
        };
        let open =
            move |what: fn(Entry) -> EntryDialog| move || self.open_dialog.set(Some(what(entry.get_value())));
        view! {
            <td class="row-actions">
                {edits.then(|| button(if pinned { "Unpin" } else { "Pin" }, pin))}
                {edits.then(|| button("Rename", open(EntryDialog::Rename)))}
                {edits.then(|| button("Labels", open(EntryDialog::Relabel)))}
                <a class="action" href=file download>"Download"</a>
                {deletes.then(|| button("Delete", open(EntryDialog::Delete)))}
            </td>
        }
        .into_any()
    }

    fn row(self, entry: Entry) -> AnyView {
        let labels = &entry.labels;
        let tags: String = labels.tags.iter().map(|(key, value)| format!("\n{key}={value}")).collect();
        let frames = counted(entry.frames, "frame");
        let size = byte_size(entry.bytes);
        let about = format!("{}\n{frames}, {} timing, {size}{tags}", entry.name, entry.timing);
        let pin =
            entry.pinned.then(|| view! { <span class="tag" title="Retention keeps it">"pinned"</span> });
        let copy = entry.copy_of.is_some().then(|| {
            view! {
                <span class="tag" title="Another capture has the same run, and stands for it on the dashboard">
                    "copy"
                </span>
            }
        });
        view! {
            <tr>
                {compare_picker::cells(self.url, &entry.id, &entry.name)}
                <td title=about>
                    <div class="named">
                        <a class="clip" href=format!("c/{}", entry.id)>{entry.name.clone()}</a>{pin}{copy}
                    </div>
                </td>
                {[&entry.project, &labels.scenario, &labels.branch].map(|text| label_cell(text, text))}
                {label_cell(&short_commit(&labels.commit), &labels.commit)}
                {label_cell(&labels.device, &labels.device)}
                <td class="number">{time_or_unknown(entry.frame_time_ns)}</td>
                <td class="number">{time_or_unknown(entry.gpu_time_ns)}</td>
                <td class="clip muted" title=format!("By {}", entry.uploaded_by)>
                    {local_time(entry.uploaded_unix_s)}
                </td>
                {self.actions(&entry)}
            </tr>
        }
        .into_any()
    }

    fn dialog(self, open_dialog: EntryDialog) -> AnyView {
        let task = Task::default();
        let close = move || self.open_dialog.set(None);
        let done = move || {
            self.refresh();
            close();
        };
        match open_dialog {
            EntryDialog::Rename(Entry { id, name, .. }) => {
                let name = RwSignal::new(name);
                let send = move || {
                    let change = EntryChange { name: Some(name.get_untracked()), ..EntryChange::default() };
                    task.run(patch(&id, change), move |_| done());
                };
                let form = view! {
                    <form on:submit=submit(send)>{field("Name", name, "")}{submit_row("Rename", task)}</form>
                };
                modal("Rename the capture", close, form)
            }
            EntryDialog::Relabel(entry) => labels::dialog(entry, done, close),
            EntryDialog::Delete(Entry { id, name, .. }) => {
                let send = move || {
                    let id = id.clone();
                    task.run(fetch::delete(format!("api/v1/captures/{id}")), move |()| {
                        self.url.state.write().pick(&id, None);
                        done();
                    });
                };
                let form = view! {
                    <form on:submit=submit(send)>
                        <p>"Its comments, attachments and share links go with it. This cannot be undone."</p>
                        {submit_row("Delete", task)}
                    </form>
                };
                modal(format!("Delete {name}?"), close, form)
            }
        }
    }

    fn why_empty(self) -> Option<&'static str> {
        let total = self.entries.map(|page| page.rows.is_empty().then_some(page.total))??;
        Some(if total > 0 {
            "This page is past the last capture. Go back with Newer."
        } else if !self.url.state.read().q.trim().is_empty() {
            "No capture has all of these words in its name, labels or tags."
        } else if self.visitor.may_somewhere(Role::Upload) {
            "No captures yet. Drop .ergs files here, or run: ergscope upload FILE"
        } else {
            "No captures yet in the projects that you may read."
        })
    }

    fn pager(self) -> Option<AnyView> {
        let (offset, rows, total) =
            self.entries.map(|page| (page.offset, page.rows.len() as u32, page.total))?;
        let page_button = |label, to: Option<u32>| {
            let go = move |_| self.url.navigate(|state| state.offset = to.filter(|&to| to > 0));
            view! { <button class="action" disabled=to.is_none() on:click=go>{label}</button> }
        };
        if rows == total {
            return Some(view! { <span class="muted pushed">{counted(total, "capture")}</span> }.into_any());
        }
        let range = match rows {
            0 => counted(total, "capture"),
            _ => format!("{} to {} of {}", count(offset + 1), count(offset + rows), count(total)),
        };
        let pager = view! {
            <span class="muted pushed number">{range}</span>
            {page_button("Newer", (offset > 0).then(|| offset.min(total).saturating_sub(PAGE_ROWS)))}
            {page_button("Older", Some(offset + rows).filter(|&next| next < total))}
        };
        Some(pager.into_any())
    }

    fn filters(self) -> AnyView {
        let Self { url, projects, .. } = self;
        let options = move || {
            let named = projects
                .value
                .get()
                .into_iter()
                .flatten()
                .map(|project| (project.name.clone(), project.name));
            std::iter::once((String::new(), "All projects".to_owned())).chain(named).collect()
        };
        let choose = move |project| {
            url.navigate(|state| {
                state.project = project;
                state.offset = None;
            })
        };
        let search = move |q| {
            url.state.update(|state| {
                state.q = q;
                state.offset = None;
            })
        };
        view! {
            {select("Project", options, move || url.state.read().project.clone(), choose)}
            <input class="filter" type="search" aria-label="Search" spellcheck="false"
                placeholder="Search names, branches, commits, tags"
                prop:value=move || url.state.read().q.clone()
                on:input:target=move |event| search(event.target().value()) />
        }
        .into_any()
    }

    /// The projects that take this visitor's uploads, the shown one first. The first upload makes a project.
    fn upload_projects(self) -> Vec<String> {
        let Some(projects) = self.projects.value.get() else { return Vec::new() };
        let writable = projects.into_iter().filter(|project| project.role >= Role::Upload);
        let mut names: Vec<_> = writable.map(|project| project.name).collect();
        names.sort_by_key(|name| *name != self.url.state.read().project);
        if names.is_empty() {
            names.push(DEFAULT_PROJECT.to_owned());
        }
        names
    }
}

pub fn page() -> AnyView {
    let visitor = Visitor::get();
    let url = UrlState::<LibraryState>::follow();
    let entries = Remote::new(move || {
        let LibraryState { project, q, offset, .. } = url.state.get();
        let page = PageQuery { offset: offset.unwrap_or(0), limit: PAGE_ROWS };
        Some(format!("api/v1/library?{}&{}", encode(&LibraryQuery { project, q }), encode(&page)))
    });
    let projects = Remote::new(|| Some("api/v1/projects".to_owned()));
    let library = Library {
        visitor,
        url,
        projects,
        entries,
        open_dialog: RwSignal::new(None),
        pinning: Task::default(),
    };

    let uploads = visitor.may_somewhere(Role::Upload);
    let upload = UploadDialog::new(Memo::new(move |_| library.upload_projects()));
    let dragging = RwSignal::new(false);
    window_event_listener(ev::dragover, move |event| {
        event.prevent_default();
        dragging.set(uploads);
    });
    window_event_listener(ev::dragleave, move |_| dragging.set(false));
    window_event_listener(ev::drop, move |event| {
        event.prevent_default();
        dragging.set(false);
        if uploads {
            upload.open(dropped_files(&event));
        }
    });
    let tools = view! {
        {library.filters()}
        {uploads.then(|| file_button("Upload", move |chosen| upload.open(chosen)))}
    };
    let rows = move || entries.value.get().into_iter().flat_map(|page| page.rows);
    view! {
        {navigation(Page::Library, tools)}
        <div class="toolbar">
            {compare_picker::bar(url)}{upload.view(move || library.refresh())}{move || library.pager()}
        </div>
        {[url.problem, entries.error, library.pinning.error].map(failure)}
        <main class="library" class:dragging=dragging aria-busy=aria_busy(entries.busy)>
            <table class="dense" aria-label="Captures">
                <thead>
                    <tr>
                        {compare_picker::headings()}
                        <th class="wide">"Capture"</th><th>"Project"</th><th>"Scenario"</th><th>"Branch"</th>
                        <th class="commit">"Commit"</th><th class="device">"Device"</th>
                        <th class="number" title="The median over frames">"Frame"</th>
                        <th class="number" title="The median over frames">"GPU"</th>
                        <th class="date">"Uploaded"</th><th class="row-actions" aria-label="Actions"></th>
                    </tr>
                </thead>
                <tbody>{move || rows().map(|entry| library.row(entry)).collect_view()}</tbody>
            </table>
            {move || library.why_empty().map(|text| view! { <p class="nothing">{text}</p> })}
        </main>
        {move || library.open_dialog.get().map(|open_dialog| library.dialog(open_dialog))}
    }
    .into_any()
}
