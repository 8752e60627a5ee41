//! Sends files in chunks. Sending the same file again goes on where it stopped.

use std::hash::{DefaultHasher, Hash, Hasher};

use ergscope_api::table::byte_size;
use ergscope_api::team::{Labels, NewUpload, Upload, Uploaded};
use leptos::ev;
use leptos::prelude::*;
use web_sys::File;

use super::labels::LabelFields;
use crate::browser::fetch::{self, Method};
use crate::browser::remote::Task;
use crate::widgets::forms::{failure, modal, submit};

#[derive(Clone)]
struct Progress {
    name: String,
    bytes: u64,
    sent: u64,
    done: Option<Uploaded>,
}

/// Uploads a list of files. It belongs to the page and not to a dialog, so closing the dialog does not stop it.
#[derive(Clone, Copy)]
pub struct Uploader {
    pub task: Task,
    files: StoredValue<Vec<File>, LocalStorage>,
    progress: RwSignal<Vec<Progress>>,
}

impl Uploader {
    pub fn new() -> Self {
        let task = Task::default();
        // Leaving the page would stop the upload, so the browser asks first.
        let listener = window_event_listener(ev::beforeunload, move |event| {
            if task.busy.get_untracked() {
                event.prevent_default();
            }
        });
        on_cleanup(move || listener.remove());
        Self { task, files: StoredValue::new_local(Vec::new()), progress: RwSignal::default() }
    }

    pub fn choose(self, files: Vec<File>) {
        let waiting =
            |file: &File| Progress { name: file.name(), bytes: file.size() as u64, sent: 0, done: None };
        self.progress.set(files.iter().map(waiting).collect());
        self.files.set_value(files);
        self.task.error.set(None);
    }

    /// Sends the files that have not arrived yet, and calls `arrived` after each. A bad file holds up no other.
    pub fn start(self, common: NewUpload, arrived: impl Fn() + 'static) {
        let files = self.files.get_value();
        let progress = self.progress.get_untracked();
        let work = async move {
            let mut errors = Vec::new();
            for (index, file) in files.iter().enumerate().filter(|(index, _)| progress[*index].done.is_none())
            {
                match self.send(index, file, common.clone()).await {
                    Ok(uploaded) => {
                        self.progress.update(|all| all[index].done = Some(uploaded));
                        arrived();
                    }
                    Err(error) if files.len() == 1 || self.progress.is_disposed() => return Err(error),
                    Err(error) => errors.push(format!("{}: {error}", file.name())),
                }
            }
            if errors.is_empty() { Ok(()) } else { Err(errors.join(" ")) }
        };
        self.task.run(work, |()| ());
    }

    async fn send(self, index: usize, file: &File, common: NewUpload) -> Result<Uploaded, String> {
        let bytes = file.size() as u64;
        let mut new = NewUpload { name: file.name(), bytes, ..common };
        let mut key = DefaultHasher::new();
        (file.name(), file.last_modified() as u64).hash(&mut key);
        new.resume_key = Some(format!("{:016x}", key.finish()));

        let mut upload: Upload = fetch::change(Method::POST, "api/v1/uploads".to_owned(), new).await?;
        loop {
            self.progress
                .try_update(|all| all[index].sent = upload.received)
                .ok_or("The upload was paused.")?;
            if upload.received >= bytes {
                return fetch::change(Method::POST, format!("api/v1/uploads/{}/finish", upload.id), ()).await;
            }
            let end = (upload.received + upload.chunk_bytes).min(bytes);
            let chunk = file
                .slice_with_f64_and_f64(upload.received as f64, end as f64)
                .map_err(|_| format!("{} could not be read. Choose it again.", file.name()))?;
            let url = format!("api/v1/uploads/{}?offset={}", upload.id, upload.received);
            upload = fetch::put_bytes(&url, chunk).await?;
        }
    }

    pub fn is_done(self) -> bool {
        self.progress.read().iter().all(|file| file.done.is_some())
    }

    /// What to say where the dialog is closed, while an upload runs and after one has failed.
    pub fn status(self) -> Option<String> {
        if !self.task.busy.get() {
            return self.task.error.read().is_some().then(|| "Upload failed".to_owned());
        }
        let progress = self.progress.read();
        let sent: u64 = progress.iter().map(|file| file.sent).sum();
        let bytes: u64 = progress.iter().map(|file| file.bytes).sum();
        Some(format!("Uploading {}%", 100 * sent / bytes.max(1)))
    }

    pub fn view(self) -> AnyView {
        let row = move |Progress { name, bytes, sent, done }| {
            let state = match done {
                Some(Uploaded { capture, duplicate }) => view! {
                    <span>{if duplicate { "Already there" } else { "Uploaded" }}</span>
                    <a href=format!("c/{capture}")>"Open"</a>
                }
                .into_any(),
                None => view! {
                    <span class="muted number">{byte_size(sent)}" of "{byte_size(bytes)}</span>
                    <progress aria-label=name.clone() max=bytes.max(1) value=sent></progress>
                }
                .into_any(),
            };
            view! { <li><span class="clip grows">{name}</span>{state}</li> }
        };
        view! {
            <ul class="items">{move || self.progress.get().into_iter().map(row).collect_view()}</ul>
            {failure(self.task.error)}
        }
        .into_any()
    }
}

/// Asks for the labels of captures, and uploads them.
#[derive(Clone, Copy)]
pub struct UploadDialog {
    uploader: Uploader,
    is_open: RwSignal<bool>,
    /// The projects that are offered, the default one first.
    projects: Memo<Vec<String>>,
    /// The project's name, once the user has typed one.
    typed_project: RwSignal<Option<String>>,
    labels: LabelFields,
}

impl UploadDialog {
    pub fn new(projects: Memo<Vec<String>>) -> Self {
        Self {
            uploader: Uploader::new(),
            is_open: RwSignal::new(false),
            projects,
            typed_project: RwSignal::new(None),
            labels: LabelFields::new(&Labels::default()),
        }
    }

    /// While an upload runs, this only shows it again.
    pub fn open(self, files: Vec<File>) {
        if files.is_empty() {
            return;
        }
        if !self.uploader.task.busy.get_untracked() {
            // The labels of a finished upload would be wrong for other files.
            if untrack(|| self.uploader.is_done()) {
                self.typed_project.set(None);
                self.labels.clear();
            }
            self.uploader.choose(files);
        }
        self.is_open.set(true);
    }

    fn project(self) -> String {
        self.typed_project.get().or_else(|| self.projects.read().first().cloned()).unwrap_or_default()
    }

    /// The dialog, or a button that leads back to it while there is something to see.
    pub fn view(self, arrived: impl Fn() + Copy + Send + 'static) -> AnyView {
        let status = Memo::new(move |_| self.uploader.status().filter(|_| !self.is_open.get()));
        view! {
            <button class="action" hidden=move || status.read().is_none() on:click=move |_| self.is_open.set(true)>
                {status}
            </button>
            {move || self.is_open.get().then(|| untrack(|| self.dialog(arrived)))}
        }
        .into_any()
    }

    fn dialog(self, arrived: impl Fn() + Copy + 'static) -> AnyView {
        let uploader = self.uploader;
        let send = move || match self.labels.read() {
            Ok(labels) => {
                let project = untrack(|| self.project()).trim().to_owned();
                uploader.start(NewUpload { project, labels, ..NewUpload::default() }, arrived);
            }
            Err(error) => uploader.task.error.set(Some(error)),
        };
        let can_resume =
            move || uploader.progress.read().iter().any(|file| file.sent > 0 && file.sent < file.bytes);
        let options =
            move || self.projects.get().into_iter().map(|name| view! { <option value=name></option> });
        let body = view! {
            <form on:submit=submit(send)>
                <fieldset disabled=move || uploader.task.busy.get() || uploader.is_done()>
                    <label class="field">
                        <span>"Project"</span>
                        <input type="text" list="projects" required prop:value=move || self.project()
                            on:input:target=move |event| self.typed_project.set(Some(event.target().value())) />
                    </label>
                    <datalist id="projects">{move || options().collect_view()}</datalist>
                    {self.labels.view("The program's name", "As in the capture")}
                </fieldset>
                {uploader.view()}
                <div class="buttons" hidden=move || uploader.is_done()>
                    <span class="muted grows">"Shader source in a capture, and its paths, are uploaded too."</span>
                    <button class="action primary" disabled=uploader.task.busy>
                        {move || if can_resume() && !uploader.task.busy.get() { "Resume" } else { "Upload" }}
                    </button>
                </div>
            </form>
        };
        modal("Upload captures", move || self.is_open.set(false), body)
    }
}
