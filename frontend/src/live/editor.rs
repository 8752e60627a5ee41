//! Edits a running shader, and says at all times whether the program runs the text that is shown.

use ergscope_api::code::{Form, ShaderCode};
use ergscope_api::live::{Answer, Diagnostic, Draft, EditText, Edited, Request};
use leptos::prelude::*;

use super::connection::Live;
use super::edit_comparison;
use super::text_area::text_area;
use crate::browser::remote::{Task, aria_busy};
use crate::widgets::forms::{button, failure};

/// A shader that has been opened for editing.
#[derive(Clone)]
pub struct Opened {
    name: String,
    draft: Draft,
    /// Whether the draft is the program's own shader. Text that was decompiled from a capture of an edit is not.
    is_programs_own: bool,
    last_edit: Option<EditText>,
    note: Option<String>,
}

pub async fn open(live: Live, code: ShaderCode) -> Result<Opened, String> {
    let hash = code.hash.ok_or("This shader came without code.")?;
    let answer = live.send(Request::Open { hash: hash.clone(), form: code.form }).await?;
    let mut draft = answer.draft.ok_or("The program gave no text for this shader.")?;
    let is_decompiled = draft.form == Form::Glsl;
    if is_decompiled {
        draft.text = code.code.text;
    }
    let is_programs_own = !is_decompiled || draft.hash == hash;
    Ok(Opened { name: code.name, draft, is_programs_own, last_edit: answer.edit, note: answer.note })
}

/// The editor's text. It starts as the user left it in this browser tab, and every change is stored there.
fn kept_text(draft: &Draft, otherwise: String) -> RwSignal<String> {
    let storage = window().session_storage().ok().flatten();
    let key = format!("ergscope-draft-{}-{}", draft.hash, draft.form);
    let text =
        RwSignal::new(storage.as_ref().and_then(|storage| storage.get_item(&key).ok()?).unwrap_or(otherwise));
    Effect::new(move || {
        if let Some(storage) = &storage {
            let _ = storage.set_item(&key, &text.read());
        }
    });
    text
}

#[derive(Clone, Copy)]
struct Editor {
    live: Live,
    opened: StoredValue<Opened>,
    text: RwSignal<String>,
    /// What Restore brings back.
    discarded: RwSignal<Option<String>>,
    /// The last edit whose text this page knows.
    last_edit: RwSignal<Option<EditText>>,
    /// The edit that the program has now, from any page.
    applied: Memo<Option<Edited>>,
    task: Task,
    note: RwSignal<Option<String>>,
    errors: RwSignal<Vec<Diagnostic>>,
    measured: RwSignal<Answer>,
}

impl Editor {
    fn new(live: Live, opened: Opened) -> Self {
        let hash = opened.draft.hash.clone();
        let applied =
            Memo::new(move |_| live.status.read().edited.iter().find(|edited| edited.hash == hash).cloned());
        let applied_number = applied.get_untracked().map(|edited| edited.number);
        let running = opened.last_edit.as_ref().filter(|edit| Some(edit.number) == applied_number);
        let text = kept_text(&opened.draft, running.map_or(&opened.draft.text, |edit| &edit.text).clone());
        let reverted =
            opened.last_edit.clone().map(|edit| edit.text).filter(|edit| *edit != *text.read_untracked());
        Self {
            live,
            text,
            discarded: RwSignal::new(reverted),
            last_edit: RwSignal::new(opened.last_edit.clone()),
            applied,
            task: Task::default(),
            note: RwSignal::new(opened.note.clone()),
            errors: RwSignal::default(),
            measured: RwSignal::default(),
            opened: StoredValue::new(opened),
        }
    }

    fn draft(self) -> Draft {
        Draft { text: self.text.get_untracked(), ..self.opened.read_value().draft.clone() }
    }

    /// The text of the edit that the program has now, if this page knows it.
    fn applied_text(self) -> Option<String> {
        let number = self.applied.read().as_ref()?.number;
        self.last_edit.get().filter(|edit| edit.number == number).map(|edit| edit.text)
    }

    /// What Discard goes back to.
    fn clean_text(self) -> String {
        self.applied_text().unwrap_or_else(|| self.opened.read_value().draft.text.clone())
    }

    /// A sentence on whether the program runs the text that is shown.
    fn state(self) -> String {
        if self.live.lost.read().is_some() {
            return "The program has ended.".into();
        }
        if self.live.is_offline.get() {
            return "The program cannot be reached.".into();
        }
        if self.task.busy.get() {
            return format!("{}…", self.live.status.read().task.as_deref().unwrap_or("Working"));
        }
        let is_clean = *self.text.read() == self.clean_text();
        let state = match self.applied.get() {
            None if is_clean && self.opened.read_value().is_programs_own => {
                "The program is running its own shader."
            }
            None => "The program is running its own shader, not this text.",
            Some(edited) if !edited.has_run => "An edit is applied, but the program has not run it yet.",
            Some(_) if self.applied_text().is_none() => "The program is running another edit, not this text.",
            Some(_) if is_clean => "The program is running your edit.",
            Some(_) => "The program is running your earlier edit, not this text.",
        };
        state.into()
    }

    fn apply(self) {
        let draft = self.draft();
        let form = draft.form;
        let work = async move {
            let answer = self.live.send(Request::Apply(draft)).await?;
            let note = match answer.errors[..] {
                [] => answer.note,
                _ if form == Form::Glsl => {
                    Some("Not applied. Where the decompiled text does not compile even unchanged, edit the SPIR-V.".into())
                }
                _ => Some("Not applied.".into()),
            };
            self.note.try_set(note);
            self.errors.try_set(answer.errors);
            self.measured.try_set(Answer::default());
            if answer.edit.is_some() {
                self.last_edit.try_set(answer.edit);
            }
            if answer.is_in_effect { self.live.send(Request::Measure).await } else { Ok(Answer::default()) }
        };
        self.task.run(work, move |answer| self.measured.set(answer));
    }

    fn revert(self) {
        self.task.run(self.live.send(Request::Revert { hash: self.draft().hash }), move |answer| {
            self.note.set(answer.note);
            self.errors.set(Vec::new());
        });
    }

    /// Replaces the text, and keeps the old one for Restore.
    fn replace_text(self, new: String) {
        self.discarded
            .set(Some(self.text.get_untracked()).filter(|old| *old != untrack(|| self.clean_text())));
        self.text.set(new);
        self.note.set(None);
        self.errors.set(Vec::new());
    }

    fn save_button(self) -> AnyView {
        let is_reachable = Memo::new(move |_| self.live.connection_problem().is_none());
        let save = move || {
            self.task
                .run(self.live.send(Request::Save(self.draft())), move |answer| self.note.set(answer.note))
        };
        // Without the program there is no server to write the file.
        let download = move || {
            let text = web_sys::js_sys::encode_uri_component(&self.text.read());
            view! {
                <a class="action" download="shader.txt" href=format!("data:text/plain;charset=utf-8,{text}")>"Save"</a>
            }
        };
        (move || if is_reachable.get() { button("Save", save) } else { download().into_any() }).into_any()
    }

    /// The measurement of the last edit, which goes away when that edit is reverted or replaced.
    fn measurement(self) -> Option<AnyView> {
        if self.live.lost.read().is_none() {
            self.applied_text()?;
        }
        let measured = self.measured.read();
        let note = measured.note.clone().map(|text| view! { <p class="code-note doubtful">{text}</p> });
        Some((note, measured.comparison.as_ref().map(edit_comparison::table)).into_any())
    }
}

pub fn editor(live: Live, opened: Opened, close: impl Fn() + 'static) -> Option<AnyView> {
    let title = format!("Editing {}", opened.name);
    let editor = Editor::new(live, opened);
    let Editor { text, discarded, applied, task, note, errors, .. } = editor;
    let restore = move |_| {
        if let Some(old) = discarded.get_untracked() {
            editor.replace_text(old);
        }
    };
    let error = |Diagnostic { line, message }| view! { <li>{line.map(|line| format!("Line {line}: "))}{message}</li> };
    let state = Memo::new(move |_| editor.state());
    let view = view! {
        <div class="bar tools">
            <span class="clip code-title">{title}</span>
            {button("Close", close)}
            <button class="action" title="Bring back the text that was discarded or reverted"
                hidden=move || discarded.read().is_none() on:click=restore>"Restore"</button>
            <button class="action" title="Go back to the text that the program runs. Restore undoes that"
                disabled=move || *text.read() == editor.clean_text()
                on:click=move |_| editor.replace_text(untrack(|| editor.clean_text()))>"Discard"</button>
            {editor.save_button()}
            <button class="action" disabled=move || task.busy.get() || applied.read().is_none()
                on:click=move |_| editor.revert()>
                "Revert"
            </button>
            <button class="action primary" title="Run it in the program (Ctrl Enter)" disabled=task.busy
                on:click=move |_| editor.apply()>
                "Apply"
            </button>
        </div>
        {text_area(text, errors, move || editor.apply())}
        <div class="outcome">
            <ul class="failure" role="alert" hidden=move || errors.read().is_empty()>
                {move || errors.get().into_iter().map(error).collect_view()}
            </ul>
            {failure(task.error)}
            <p class="code-note" role="status">{state}</p>
            {move || note.get().map(|text| view! { <p class="code-note">{text}</p> })}
            <div aria-busy=aria_busy(task.busy)>{move || editor.measurement()}</div>
        </div>
    };
    Some(view.into_any())
}
