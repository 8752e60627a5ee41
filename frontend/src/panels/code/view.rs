//! The code pane of a capture's page: its tabs, and the way into the live editor.

#![cfg(target_arch = "wasm32")]

use ergscope_api::code::DiffQuery;
use leptos::prelude::*;

use super::reader::Reader;
use super::{diff, side_by_side};
use crate::browser::remote::Task;
use crate::live::connection::Live;
use crate::live::editor;
use crate::state::store::Store;
use crate::state::view_state::CodeTab;
use crate::widgets::forms::failure;
use crate::widgets::tabs::tabs;

const PANES: &[(CodeTab, &str)] =
    &[(CodeTab::Code, "Code"), (CodeTab::SideBySide, "Compare"), (CodeTab::Diff, "Diff")];

fn reader(store: Store) -> Reader {
    let url = move || Some(store.api(&format!("shaders/{}", store.shader.get()?)));
    let heat_url = move || {
        let url = url().filter(|_| store.overview.read_value().has_instruction_stalls)?;
        Some(format!("{url}/heat?{}", store.selection_query()))
    };
    let change = move |code: crate::state::view_state::CodeView| {
        // A link to a line needs its shader, which so far may be just the table's first.
        let shader = store.shader.get_untracked().filter(|_| code.line.is_some());
        store.state.update(|state| {
            state.shader = shader.or(state.shader);
            state.code = code;
        });
    };
    let program = store.slice(|state| state.program);
    let view = store.slice(|state| state.code);
    Reader::new(Signal::derive(url), program.into(), Signal::derive(heat_url), view, Callback::new(change))
}

fn diff_of_picks(store: Store) -> AnyView {
    let picks = store.slice(|state| state.picks.0.clone());
    let form = store.slice(|state| state.code.form);
    let query = Memo::new(move |_| {
        let id = store.overview.read_value().id.clone();
        let [base_shader, new_shader] = picks.get().try_into().ok()?;
        Some(DiffQuery { base: id.clone(), new: id, base_shader, new_shader, form: form.get() })
    });
    let choose = move |form| {
        store.state.update(|state| {
            state.code.form = Some(form);
            state.code.line = None;
        })
    };
    diff::view(query, choose, "Tick exactly two shaders in the table to see how their code differs.")
}

#[component]
pub fn CodePane() -> impl IntoView {
    let store = Store::get();
    let pane = store.slice(|state| state.pane);
    let reader = reader(store);
    let has_picks = store.slice(|state| !state.picks.0.is_empty());
    let select = move |_| {
        if let Some(shader) = store.shader.get_untracked() {
            store.select_shader(shader);
        }
    };
    let clear = move |_| {
        store.state.update(|state| {
            state.picks.0.clear();
            state.pane = CodeTab::Code;
        })
    };
    let live = Live::get();
    let opening = Task::default();
    let opened = RwSignal::new(None);
    let edit = move |live| {
        let open = move |_| {
            let Some(code) = reader.shown() else { return };
            opening.run(editor::open(live, code), move |shader| {
                opened.set(Some(shader));
                store.state.write().is_enlarged = true;
            });
        };
        view! {
            <button class="action" title="Change this shader in the running program" disabled=opening.busy
                on:click=open>
                "Edit"
            </button>
        }
    };
    let editing = move || editor::editor(live?, opened.get()?, move || opened.set(None));
    let actions = move || {
        if pane.get() != CodeTab::Code {
            return view! {
                <button class="action pushed" disabled=move || !has_picks.get() on:click=clear>"Untick all"</button>
            }
            .into_any();
        }
        view! {
            {reader.title()}
            <button class="action" title="Select all ergs that use this shader (U)"
                disabled=move || store.shader.get().is_none() on:click=select>"Select its ergs"</button>
        }
        .into_any()
    };
    view! {
        <section class="code pane" aria-label="Shader editor" hidden=move || opened.read().is_none()>{editing}</section>
        <section class="code pane" aria-label="Shader code" hidden=move || opened.read().is_some()>
            <div class="bar">
                {tabs("Shader pane", PANES, pane.into(), move |pane| store.state.write().pane = pane)}{actions}
            </div>
            {failure(opening.error)}
            {move || match pane.get() {
                CodeTab::Code => untrack(|| reader.view(live.map(edit).into_any())),
                CodeTab::SideBySide => side_by_side::view(store),
                CodeTab::Diff => diff_of_picks(store),
            }}
        </section>
    }
}
