//! Fields, dialogs, and the state of a request that changes something.

use leptos::html;
use leptos::prelude::*;
use leptos::task::spawn_local;
use wasm_bindgen::JsCast;
use wasm_bindgen_futures::JsFuture;
use web_sys::{KeyboardEvent, MouseEvent, SubmitEvent};

/// Runs one change at a time, and keeps its failure for the page to show.
#[derive(Clone, Copy, Default)]
pub struct Task {
    pub busy: RwSignal<bool>,
    pub error: RwSignal<Option<String>>,
}

impl Task {
    /// `then` is not run once the part of the page that owns the task has gone.
    pub fn run<T>(
        self,
        work: impl Future<Output = Result<T, String>> + 'static,
        then: impl FnOnce(T) + 'static,
    ) {
        if self.busy.get_untracked() {
            return;
        }
        self.busy.set(true);
        self.error.set(None);
        spawn_local(async move {
            let result = work.await;
            if !self.busy.is_disposed() {
                self.busy.set(false);
                result.map_or_else(|error| self.error.set(Some(error)), then);
            }
        });
    }
}

pub fn failure(error: RwSignal<Option<String>>) -> AnyView {
    (move || error.get().map(|text| view! { <p class="failure" role="alert">{text}</p> })).into_any()
}

/// A handler for a form that stays on the page.
pub fn submit(act: impl Fn() + 'static) -> impl Fn(SubmitEvent) {
    move |event| {
        event.prevent_default();
        act();
    }
}

pub fn button(label: &'static str, act: impl Fn() + 'static) -> AnyView {
    view! { <button type="button" class="action" on:click=move |_| act()>{label}</button> }.into_any()
}

/// Whether a click is the second or a later one of a double click.
fn is_repeated(click: &MouseEvent) -> bool {
    click.detail() > 1
}

/// A form's last row: why it failed, and the button that sends it.
pub fn send_row(label: &'static str, task: Task) -> AnyView {
    // The first half of a double click may have opened this form under the pointer.
    let ignore_repeats = |click: MouseEvent| {
        if is_repeated(&click) {
            click.prevent_default();
        }
    };
    view! {
        {failure(task.error)}
        <div class="buttons">
            <button class="action primary" disabled=task.busy on:click=ignore_repeats>{label}</button>
        </div>
    }
    .into_any()
}

pub fn field(label: &'static str, value: RwSignal<String>, hint: &'static str) -> AnyView {
    view! {
        <label class="field">
            <span>{label}</span>
            <input type="text" spellcheck="false" placeholder=hint bind:value=value />
        </label>
    }
    .into_any()
}

pub fn check(label: &'static str, value: RwSignal<bool>) -> AnyView {
    view! { <label class="check"><input type="checkbox" bind:checked=value />{label}</label> }.into_any()
}

/// A tick box that looks like a button.
pub fn switch(
    label: impl IntoView + 'static,
    title: &'static str,
    is_on: Memo<bool>,
    set: impl Fn(bool) + 'static,
) -> AnyView {
    view! {
        <label class="action" title=title>
            <input type="checkbox" prop:checked=is_on on:change:target=move |event| set(event.target().checked()) />
            {label}
        </label>
    }
    .into_any()
}

/// Each option is a value and its text.
pub fn select(
    label: &str,
    options: impl Fn() -> Vec<(String, String)> + Send + 'static,
    current: impl Fn() -> String + Copy + Send + 'static,
    choose: impl Fn(String) + 'static,
) -> AnyView {
    let option = move |(value, text): (String, String)| {
        let own = value.clone();
        view! { <option value=value prop:selected=move || current() == own>{text}</option> }
    };
    view! {
        <select aria-label=label.to_owned() on:change:target=move |event| choose(event.target().value())>
            {move || options().into_iter().map(option).collect_view()}
        </select>
    }
    .into_any()
}

/// A dialog that is open for as long as it is in the page.
pub fn modal(title: impl Into<String>, close: impl Fn() + 'static, body: impl IntoView + 'static) -> AnyView {
    let node = NodeRef::<html::Dialog>::new();
    let title = title.into();
    node.on_load(|dialog| {
        let _ = dialog.show_modal();
        if let Ok(Some(first)) = dialog.query_selector("input[type=text], textarea") {
            let _ = first.unchecked_into::<web_sys::HtmlElement>().focus();
        }
    });
    view! {
        <dialog node_ref=node aria-label=title.clone() on:close=move |_| close()>
            <div>
                <h2>
                    <span class="clip">{title.clone()}</span>
                    {button("Close", move || node.get_untracked().iter().for_each(|dialog| dialog.close()))}
                </h2>
                {body}
            </div>
        </dialog>
    }
    .into_any()
}

/// A button that asks once more before it does what cannot be undone. A double click or a held key is no answer.
pub fn confirmed(label: &'static str, act: impl Fn() + 'static) -> AnyView {
    let asked = RwSignal::new(false);
    let click = move |click: MouseEvent| {
        if !asked.get_untracked() {
            asked.set(true);
        } else if !is_repeated(&click) {
            asked.set(false);
            act();
        }
    };
    let ignore_held_enter = |key: KeyboardEvent| {
        if key.repeat() && key.key() == "Enter" {
            key.prevent_default();
        }
    };
    view! {
        <button type="button" class="action" class:danger=asked on:click=click
            on:keydown=ignore_held_enter on:blur=move |_| asked.set(false)>
            {move || if asked.get() { format!("{label} for good?") } else { label.to_owned() }}
        </button>
    }
    .into_any()
}

/// Returns whether it worked. Browsers give the clipboard only to pages from HTTPS or from this machine.
pub async fn copy(text: &str) -> bool {
    let write = || JsFuture::from(window().navigator().clipboard().write_text(text));
    window().is_secure_context() && write().await.is_ok()
}

/// A link or a secret, to be taken elsewhere.
pub fn copyable(label: &'static str, text: String) -> AnyView {
    let node = NodeRef::<html::Input>::new();
    let said = RwSignal::new("Copy");
    let take = move |_| {
        let Some(input) = node.get_untracked() else { return };
        input.select();
        spawn_local(
            async move { said.set(if copy(&input.value()).await { "Copied" } else { "Press Ctrl C" }) },
        );
    };
    view! {
        <div class="copyable">
            <input node_ref=node type="text" readonly aria-label=label value=text />
            <button type="button" class="action primary" on:click=take>{said}</button>
        </div>
    }
    .into_any()
}
