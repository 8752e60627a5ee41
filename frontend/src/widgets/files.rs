//! Lets the user choose files, with a button or by dropping them.

use leptos::prelude::*;
use web_sys::{DragEvent, File, FileList, HtmlInputElement};

fn files_of(list: Option<FileList>) -> Vec<File> {
    let Some(list) = list else { return Vec::new() };
    (0..list.length()).filter_map(|index| list.get(index)).collect()
}

pub fn dropped_files(event: &DragEvent) -> Vec<File> {
    files_of(event.data_transfer().and_then(|transfer| transfer.files()))
}

pub fn file_button(label: &'static str, on_chosen: impl Fn(Vec<File>) + 'static) -> AnyView {
    let on_change = move |input: HtmlInputElement| {
        on_chosen(files_of(input.files()));
        // The input is emptied so that choosing the same file again counts as a change.
        input.set_value("");
    };
    view! {
        <label class="action primary file-button">
            {label}<input type="file" multiple on:change:target=move |event| on_change(event.target()) />
        </label>
    }
    .into_any()
}
