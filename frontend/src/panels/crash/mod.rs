//! The Crash panel: how far each queue had come, and what the driver said.

#![cfg(target_arch = "wasm32")]

use ergscope_api::crash::{Crash, CrashErg};
use ergscope_api::{Scope, Selection, Term, Terms};
use ergscope_model::crash::Progress;
use ergscope_model::units::counted;
use leptos::prelude::*;

use crate::browser::remote::Remote;
use crate::panels::definition::{PanelDefinition, PanelLayout};
use crate::state::store::{Charts, Store};
use crate::widgets::sheet::{lone_remark, panel_sheet};

pub const PANEL: PanelDefinition = PanelDefinition {
    title: |_| "Crash",
    is_available: |overview| overview.has_crash(),
    hint: |_| "",
    layout: |_, _| PanelLayout::BesideCode,
    view: panel,
};

fn row(
    store: Store,
    CrashErg { erg, progress, name, pass, queue, shaders, shader_names }: CrashErg,
) -> AnyView {
    let select = move |_| {
        store.set_selection(
            Selection { scope: Scope::All, terms: Terms::only(Term::erg(erg)) },
            Charts::FollowScope,
        )
    };
    let shader = |(id, name)| {
        view! { <button title="Show its code" on:click=move |_| store.show_code(id, None)>{name}</button> }
    };
    view! {
        <tr data-progress=progress.word() class:doubtful=progress == Progress::Running>
            <td>{progress.word()}</td>
            <td><button title=format!("Select it, on {queue}") on:click=select>{format!("{erg} {name}")}</button></td>
            <td>{pass}</td>
            <td>{shaders.into_iter().zip(shader_names).map(shader).collect_view()}</td>
        </tr>
    }
    .into_any()
}

fn report(store: Store, crash: &Crash) -> AnyView {
    let running = counted(crash.running_ergs, "erg");
    let waiting = counted(crash.waiting_ergs, "erg");
    view! {
        <p class="conclusion">{crash.conclusion.clone()}</p>
        {crash.sentences().into_iter().skip(1).map(|text| view! { <p class="said">{text}</p> }).collect_view()}
        <table class="crash-ergs">
            <thead><tr><th>"Progress"</th><th>"Erg"</th><th>"Pass"</th><th>"Shaders"</th></tr></thead>
            <tbody>{crash.ergs.iter().map(|erg| row(store, erg.clone())).collect_view()}</tbody>
        </table>
        <p class="remark">{format!("In all, {running} had begun or may have, and {waiting} had not.")}</p>
    }
    .into_any()
}

fn panel(store: Store) -> AnyView {
    let reply = Remote::<Option<Crash>>::new(move || Some(store.api("crash")));
    let why_empty = move || {
        reply
            .map(Option::is_none)?
            .then(|| "This capture holds no crash. Record with --crash-report.".to_owned())
    };
    let content = view! {
        {move || reply.map(|crash| Some(report(store, crash.as_ref()?)))}
        {move || reply.error.get().or_else(why_empty).map(lone_remark)}
    };
    panel_sheet("Crash", reply.busy, content.into_any())
}
