//! Puts the live page together from its top bar, its graphs and its controls.

#![cfg(target_arch = "wasm32")]

use ergscope_api::live::{Edited, MAX_CAPTURE_FRAMES, Request, Saved};
use ergscope_model::experiment::Target;
use leptos::prelude::*;

use super::{graph_layout, graphs};
use crate::browser::remote::Task;
use crate::live::connection::Live;
use crate::live::experiment_form;
use crate::widgets::forms::{button, failure, select, submit};
use crate::widgets::page_frame::{brand, set_title};

/// The page says that it is waiting once no frame has come for this long.
const QUIET_MS: u64 = 2000;

/// A list of items, or the remark `none` while it is empty.
fn list<T: Clone + PartialEq + Send + Sync + 'static>(
    items: Memo<Vec<T>>,
    none: &'static str,
    item: impl Fn(T) -> AnyView + Send + 'static,
) -> AnyView {
    view! {
        <ul>{move || items.get().into_iter().map(|entry| view! { <li>{item(entry)}</li> }).collect_view()}</ul>
        <p class="remark" hidden=move || !items.read().is_empty()>{none}</p>
    }
    .into_any()
}

pub fn page(live: Live) -> AnyView {
    set_title("Live");
    let task = Task::default();
    let frames = RwSignal::new("10".to_owned());
    let pass = RwSignal::new(String::new());
    let capture =
        move || live.record(Request::Capture { frames: frames.get_untracked().parse().unwrap_or(0) });
    let paths = Memo::new(move |_| graph_layout::paths(&live.points.read()));
    let options = move || {
        let chosen = Some(pass.get()).filter(|path| !path.is_empty() && !paths.read().contains(path));
        let passes = paths.get().into_iter().chain(chosen).map(|path| (path.clone(), path));
        std::iter::once((String::new(), "The whole frame".to_owned())).chain(passes).collect()
    };
    let target =
        move || Some(Some(pass.get()).filter(|path| !path.is_empty()).map_or(Target::Frame, Target::Pass));
    let behind_ms = move || Some(live.status.read().now_ms.saturating_sub(live.points.read().last()?.at_ms));
    let state = move || match behind_ms() {
        _ if live.lost.read().is_some() => "Ended",
        _ if live.is_offline.get() => "Reconnecting",
        Some(..QUIET_MS) => "Live",
        _ => "Waiting for frames",
    };
    let edit = move |Edited { hash, name, has_run, .. }| {
        let revert = move || {
            task.run(live.send(Request::Revert { hash: hash.clone() }), move |answer| {
                task.error.set(answer.note)
            })
        };
        (
            view! { <span class="clip">{name}{(!has_run).then_some(" (has not run yet)")}</span> },
            button("Revert", revert),
        )
            .into_any()
    };
    let saved = |Saved { id, file }| view! { <a class="clip" href=format!("c/{id}")>{file}</a> }.into_any();
    let connection_problem = Memo::new(move |_| live.connection_problem());
    let notices = Memo::new(move |_| live.status.read().notices.clone());
    view! {
        <header>
            {brand()}
            <h1 class="clip">{move || live.status.read().program.clone()}</h1>
            <span class="pulse" class:ended=move || state() != "Live" role="status" data-behind-ms=behind_ms>
                {state}
            </span>
            <span class="clip muted">{move || live.status.read().devices.join(", ")}</span>
            <form class="capture pushed" on:submit=submit(capture)>
                {live.progress()}
                <label>
                    "Next "<input class="filter" type="number" min="1" max=MAX_CAPTURE_FRAMES required bind:value=frames />
                        " frames"
                </label>
                <button class="action primary" disabled=move || live.cannot_record()>"Capture"</button>
                <button type="button" class="action" hidden=move || !live.status.read().takes_snapshots
                    title="Keep what each erg of one frame changes in its render targets"
                    disabled=move || live.cannot_record()
                        on:click=move |_| live.record(Request::Snapshots(Default::default()))>"Snapshots"</button>
            </form>
        </header>
        {move || connection_problem.get().map(|text| view! { <p class="failure" role="alert">{text}</p> })}
        {failure(live.recording.error)}
        {failure(task.error)}
        <main class="live">
            <section aria-label="Graphs" tabindex="0">{graphs::all(live, pass)}</section>
            <aside>
                <h2>"Experiment"</h2>
                {select("Pass", options, move || pass.get(), move |path| pass.set(path))}
                {experiment_form::form(live, target, || ())}
                <h2>"Edited shaders"</h2>
                {list(Memo::new(move |_| live.status.read().edited.clone()),
                    "Capture some frames, choose a shader, and press Edit.", edit)}
                <h2>"Captures"</h2>
                {list(Memo::new(move |_| live.status.read().saved.clone()),
                    "None yet. Only what you capture is written.", saved)}
                {move || notices.get().into_iter().map(|text| view! { <p class="remark doubtful">{text}</p> }).collect_view()}
            </aside>
        </main>
    }
    .into_any()
}
