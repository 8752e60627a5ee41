//! The Findings panel: what limits the selection, the costliest first.

#![cfg(target_arch = "wasm32")]

use ergscope_api::findings::{Finding, Findings};
use ergscope_api::names::short;
use ergscope_model::units::time;
use leptos::prelude::*;

use crate::browser::address;
use crate::browser::fetch::Remote;
use crate::state::store::Store;
use crate::state::view_state::ViewState;

fn card(store: Store, finding: Finding) -> impl IntoView {
    let Finding { kind, title, subject, shader, time_ns, evidence, advice, selection } = finding;
    let linked = ViewState { selection: selection.clone(), shader, ..store.state.get_untracked() };
    let shown = match subject.split_once(' ').filter(|_| shader.is_some()) {
        Some((id, name)) => format!("{id} {}", short(name)),
        None => subject.clone(),
    };
    let choose = move |event: web_sys::MouseEvent| {
        if !(event.ctrl_key() || event.meta_key()) {
            event.prevent_default();
            store.set_selection(
                selection.clone(),
                store.selection.with_untracked(|old| old.scope != selection.scope),
            );
            store.reveals.update(|count| *count += 1);
        }
    };
    view! {
        <li data-kind=kind.word()>
            <div class="headline">
                <h2>{title}</h2>
                <a class="clip" title=subject href=format!("{}?{}", address::page(), linked.query()) on:click=choose>{shown}</a>
                <span class="number" title="The time that it concerns, not the time that could be saved">{time(time_ns as f64)}</span>
            </div>
            <div class="evidence">{evidence.iter().map(|it| view! { <span title=it.basis.word()>{it.text()}</span> }).collect_view()}</div>
            <div class="muted">{advice}</div>
        </li>
    }
}

#[component]
pub fn FindingsPanel() -> impl IntoView {
    let store = Store::get();
    let findings =
        Remote::<Findings>::new(move || Some(store.api(&format!("findings?{}", store.selection_query()))));
    let remark = move || {
        let own = findings.map(|it| {
            it.caveat().or_else(|| it.rows.is_empty().then(|| "No rule holds for this selection.".to_owned()))
        });
        findings.error.get().or_else(|| store.why_nothing()).or(own.flatten())
    };
    view! {
        <div class="sheet" tabindex="0" aria-label="Findings" role="region" aria-busy=move || findings.busy.get().to_string()>
            <ol class="findings">{move || findings.value.get().into_iter().flat_map(|it| it.rows).map(|it| card(store, it)).collect_view()}</ol>
            {move || remark().map(|text| view! { <p class="remark alone">{text}</p> })}
        </div>
    }
}
