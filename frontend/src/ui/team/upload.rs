//! Sends files in chunks. Sending the same file again goes on where it stopped.

use std::hash::{DefaultHasher, Hash, Hasher};

use ergscope_model::team::{Labels, NewUpload, Upload, Uploaded};
use leptos::prelude::*;
use web_sys::{File, FileList};

use crate::ui::fetch::{self, Method};
use crate::ui::forms::{Task, failure, field, modal, submit};
use crate::ui::widgets::byte_size;

#[derive(Clone)]
struct Progress {
    name: String,
    bytes: u64,
    sent: u64,
    done: Option<Uploaded>,
}

#[derive(Clone, Copy)]
pub struct Uploader {
    pub task: Task,
    files: StoredValue<Vec<File>, LocalStorage>,
    progress: RwSignal<Vec<Progress>>,
}

pub fn files_of(list: Option<FileList>) -> Vec<File> {
    list.map_or_else(Vec::new, |list| (0..list.length()).filter_map(|at| list.get(at)).collect())
}

pub fn file_button(label: &'static str, chosen: impl Fn(Vec<File>) + 'static) -> AnyView {
    let take = move |input: web_sys::HtmlInputElement| {
        chosen(files_of(input.files()));
        // Or choosing the same file again would be no change.
        input.set_value("");
    };
    view! {
        <label class="action primary file-button">
            {label}<input type="file" multiple on:change:target=move |event| take(event.target()) />
        </label>
    }
    .into_any()
}

impl Uploader {
    pub fn new() -> Self {
        Self {
            task: Task::default(),
            files: StoredValue::new_local(Vec::new()),
            progress: RwSignal::default(),
        }
    }

    pub fn choose(self, files: Vec<File>) {
        let waiting =
            |file: &File| Progress { name: file.name(), bytes: file.size() as u64, sent: 0, done: None };
        self.progress.set(files.iter().map(waiting).collect());
        self.files.set_value(files);
    }

    /// Sends the files that have not arrived yet, and calls `arrived` after each. A bad file holds up no other.
    pub fn start(self, common: NewUpload, arrived: impl Fn() + 'static) {
        let (files, progress) = (self.files.get_value(), self.progress.get_untracked());
        let work = async move {
            let mut errors = Vec::new();
            for (at, file) in files.iter().enumerate().filter(|(at, _)| progress[*at].done.is_none()) {
                match self.send(at, file, common.clone()).await {
                    Ok(uploaded) => {
                        self.progress.update(|all| all[at].done = Some(uploaded));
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

    async fn send(self, at: usize, file: &File, common: NewUpload) -> Result<Uploaded, String> {
        let bytes = file.size() as u64;
        let mut new = NewUpload { name: file.name(), bytes, ..common };
        let mut key = DefaultHasher::new();
        (serde_json::to_string(&new).ok(), file.last_modified() as u64).hash(&mut key);
        new.resume_key = Some(format!("{:016x}", key.finish()));

        let mut upload: Upload = fetch::change(Method::POST, "api/v1/uploads".to_owned(), new).await?;
        loop {
            // Closing the dialog takes the progress away, and so pauses the upload.
            self.progress.try_update(|all| all[at].sent = upload.received).ok_or("The upload was paused.")?;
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

fn tags(text: &str) -> Result<std::collections::BTreeMap<String, String>, String> {
    let tag = |tag: &str| {
        let (key, value) = tag.split_once('=').ok_or(format!("The tag \"{tag}\" is not key=value."))?;
        Ok((key.trim().to_owned(), value.trim().to_owned()))
    };
    text.split(',').map(str::trim).filter(|tag| !tag.is_empty()).map(tag).collect()
}

/// Asks for the labels of captures, and uploads them. `projects` are offered, the first one by default.
pub fn dialog(
    files: Vec<File>,
    projects: Vec<String>,
    arrived: impl Fn() + Copy + 'static,
    close: impl Fn() + 'static,
) -> AnyView {
    let uploader = Uploader::new();
    uploader.choose(files);
    let project = RwSignal::new(projects.first().cloned().unwrap_or_default());
    let [scenario, branch, commit, device, tag_list] = [(); 5].map(|()| RwSignal::new(String::new()));
    let send = move || {
        let text = |field: RwSignal<String>| field.get_untracked().trim().to_owned();
        let tags = match tags(&text(tag_list)) {
            Ok(tags) => tags,
            Err(error) => return uploader.task.error.set(Some(error)),
        };
        let [scenario, branch, commit, device] = [scenario, branch, commit, device].map(text);
        let labels = Labels { scenario, branch, commit, device, tags, committed_unix_s: None };
        uploader.start(NewUpload { project: text(project), labels, ..NewUpload::default() }, arrived);
    };
    let can_resume = move || uploader.progress.read().iter().any(|it| it.sent > 0 && it.sent < it.bytes);
    let body = view! {
        <form on:submit=submit(send)>
            <fieldset disabled=move || uploader.task.busy.get() || uploader.is_done()>
                <label class="field">
                    <span>"Project"</span>
                    <input type="text" list="projects" required bind:value=project />
                </label>
                <datalist id="projects">
                    {projects.into_iter().map(|name| view! { <option value=name></option> }).collect_view()}
                </datalist>
                {field("Scenario", scenario, "The program's name")}
                {field("Branch", branch, "")}
                {field("Commit", commit, "")}
                {field("Device", device, "As in the capture")}
                {field("Tags", tag_list, "key=value, key=value")}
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
    modal("Upload captures", close, body)
}
