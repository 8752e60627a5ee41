//! Opens the files that are dropped on any page of the local viewer.

#![cfg(target_arch = "wasm32")]

use leptos::ev;
use leptos::prelude::*;
use web_sys::File;
use web_sys::js_sys::{Math, encode_uri_component};

use crate::browser::address;
use crate::browser::fetch::{self, Method};
use crate::browser::remote::Task;
use crate::widgets::files::dropped_files;

#[derive(Clone, Copy)]
pub struct FileDrop {
    task: Task,
}

impl FileDrop {
    pub fn get() -> Self {
        expect_context()
    }

    /// Sends the files to the server, and goes to the capture, or to the list if there are several.
    pub fn open(self, files: Vec<File>) {
        if files.is_empty() {
            return;
        }
        // The server collects the files of one drop under a random number, since some captures are several files.
        let drop_url = format!("api/viewer/drops/{}", (Math::random() * 1e15) as u64);
        let work = async move {
            for file in files {
                let name = file.name();
                let url = format!("{drop_url}/{}", String::from(encode_uri_component(&file.name())));
                let unread = |why| {
                    if why == fetch::UNREACHABLE {
                        format!("{name} could not be sent. Drop a folder's files, not the folder.")
                    } else {
                        why
                    }
                };
                fetch::put_bytes::<()>(&url, file.into()).await.map_err(unread)?;
            }
            fetch::change::<Vec<String>>(Method::POST, drop_url, ()).await
        };
        self.task.run(work, |ids| {
            let page = if let [only] = ids.as_slice() { format!("c/{only}") } else { String::new() };
            let _ = window().location().set_href(&format!("{}{page}", address::base()));
        });
    }
}

/// Listens for drops, and says how the last one is doing.
pub fn listen() -> AnyView {
    let task = Task::default();
    let file_drop = FileDrop { task };
    provide_context(file_drop);
    let has_files = |event: &web_sys::DragEvent| {
        event.data_transfer().is_some_and(|transfer| transfer.types().includes(&"Files".into(), 0))
    };
    let is_over = RwSignal::new(false);
    let over = window_event_listener(ev::dragover, move |event| {
        if has_files(&event) {
            event.prevent_default();
            is_over.maybe_update(|is_over| !std::mem::replace(is_over, true));
        }
    });
    let left = window_event_listener(ev::dragleave, move |event| {
        if event.related_target().is_none() {
            is_over.set(false);
        }
    });
    let dropped = window_event_listener(ev::drop, move |event| {
        if has_files(&event) {
            event.prevent_default();
            is_over.set(false);
            file_drop.open(dropped_files(&event));
        }
    });
    on_cleanup(move || {
        for listener in [over, left, dropped] {
            listener.remove();
        }
    });
    let message = move || {
        let status = task.busy.get().then_some("Importing…").or(is_over.get().then_some("Drop to open"));
        let status = status.map(|text| view! { <p class="warning" role="status">{text}</p> }.into_any());
        let close = move |_| task.error.set(None);
        let alert = |error: String| {
            view! {
                <p class="warning" role="alert">{error}<button on:click=close>"Close"</button></p>
            }
        };
        status.or_else(|| Some(alert(task.error.get()?).into_any()))
    };
    message.into_any()
}
