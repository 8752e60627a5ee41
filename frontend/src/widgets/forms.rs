//! Fields, buttons and dialogs.

use leptos::html;
use leptos::prelude::*;
use leptos::task::spawn_local;
use web_sys::{KeyboardEvent, MouseEvent, SubmitEvent};

use crate::browser::clipboard::copy_to_clipboard;
use crate::browser::dom::focus;
use crate::browser::remote::Task;

/// Shows the error, if there is one, as an alert.
pub fn failure(error: RwSignal<Option<String>>) -> AnyView {
    (move || error.get().map(|text| view! { <p class="failure" role="alert">{text}</p> })).into_any()
}

/// A submit handler that calls `act` instead of leaving the page.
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
pub fn submit_row(label: &'static str, task: Task) -> AnyView {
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

/// A text input with its label. `hint` is the placeholder.
pub fn field(label: &'static str, value: RwSignal<String>, hint: &'static str) -> AnyView {
    view! {
        <label class="field">
            <span>{label}</span>
            <input type="text" spellcheck="false" placeholder=hint bind:value=value />
        </label>
    }
    .into_any()
}

/// A checkbox with its label.
pub fn checkbox(label: &'static str, value: RwSignal<bool>) -> AnyView {
    view! { <label class="check"><input type="checkbox" bind:checked=value />{label}</label> }.into_any()
}

/// A checkbox that looks like a button.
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

/// A drop-down list. Each option is a value and its text.
pub fn select(
    label: &str,
    options: impl Fn() -> Vec<(String, String)> + Send + 'static,
    current: impl Fn() -> String + Copy + Send + 'static,
    choose: impl Fn(String) + 'static,
) -> AnyView {
    let option = move |(value, text): (String, String)| {
        let option_value = value.clone();
        view! { <option value=value prop:selected=move || current() == option_value>{text}</option> }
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
        focus(dialog.query_selector("input[type=text], textarea").ok().flatten());
    });
    let close_element = move || {
        if let Some(dialog) = node.get_untracked() {
            dialog.close();
        }
    };
    view! {
        <dialog node_ref=node aria-label=title.clone() on:close=move |_| close()>
            <div>
                <h2>
                    <span class="clip">{title.clone()}</span>
                    {button("Close", close_element)}
                </h2>
                {body}
            </div>
        </dialog>
    }
    .into_any()
}

/// A button that asks once more before it does what cannot be undone. A double click or a held key is no answer.
pub fn confirming_button(label: &'static str, act: impl Fn() + 'static) -> AnyView {
    let is_armed = RwSignal::new(false);
    let click = move |click: MouseEvent| {
        if !is_armed.get_untracked() {
            is_armed.set(true);
        } else if !is_repeated(&click) {
            is_armed.set(false);
            act();
        }
    };
    let ignore_held_enter = |key: KeyboardEvent| {
        if key.repeat() && key.key() == "Enter" {
            key.prevent_default();
        }
    };
    view! {
        <button type="button" class="action" class:danger=is_armed on:click=click
            on:keydown=ignore_held_enter on:blur=move |_| is_armed.set(false)>
            {move || if is_armed.get() { format!("{label} for good?") } else { label.to_owned() }}
        </button>
    }
    .into_any()
}

/// A read-only field with a Copy button, for a link or a secret.
pub fn copyable(label: &'static str, text: String) -> AnyView {
    let node = NodeRef::<html::Input>::new();
    let button_text = RwSignal::new("Copy");
    let copy = move |_| {
        let Some(input) = node.get_untracked() else { return };
        input.select();
        spawn_local(async move {
            let is_copied = copy_to_clipboard(&input.value()).await;
            button_text.set(if is_copied { "Copied" } else { "Press Ctrl C" });
        });
    };
    view! {
        <div class="copyable">
            <input node_ref=node type="text" readonly aria-label=label value=text />
            <button type="button" class="action primary" on:click=copy>{button_text}</button>
        </div>
    }
    .into_any()
}
