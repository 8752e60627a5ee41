//! The Crash panel: how far each queue had come, and what the driver said.

#![cfg(target_arch = "wasm32")]

use ergscope_api::crash::{Crash, Crumb};
use ergscope_api::{Scope, Selection, Term, Terms};
use ergscope_model::crash::Progress;
use ergscope_model::units::counted;
use leptos::prelude::*;

use crate::browser::fetch::Remote;
use crate::state::store::Store;

fn row(store: Store, Crumb { erg, progress, name, pass, queue, shaders, shader_names }: Crumb) -> AnyView {
    let select = move |_| {
        let terms = Terms { include: vec![Term::Ergs(erg..erg + 1)], exclude: Vec::new() };
        store.set_selection(Selection { terms, ..Selection::of(Scope::All) }, true);
    };
    let shader = |(id, name)| view! { <button title="Show its code" on:click=move |_| store.show_within(id, None)>{name}</button> };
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

fn sheet(store: Store, crash: &Crash) -> AnyView {
    let running = counted(crash.running_ergs, "erg");
    let waiting = counted(crash.waiting_ergs, "erg");
    view! {
        <p class="conclusion">{crash.conclusion.clone()}</p>
        {crash.sentences().into_iter().skip(1).map(|text| view! { <p class="said">{text}</p> }).collect_view()}
        <table class="crash-ergs">
            <thead><tr><th>"Progress"</th><th>"Erg"</th><th>"Pass"</th><th>"Shaders"</th></tr></thead>
            <tbody>{crash.ergs.iter().map(|it| row(store, it.clone())).collect_view()}</tbody>
        </table>
        <p class="remark">{format!("In all, {running} had begun or may have, and {waiting} had not.")}</p>
    }
    .into_any()
}

pub fn panel(store: Store) -> AnyView {
    let crash = Remote::<Option<Crash>>::new(move || Some(store.api("crash")));
    let none = move || {
        (crash.map(Option::is_none) == Some(true))
            .then(|| "This capture holds no crash. Record with --crash-report.".to_owned())
    };
    view! {
        <div class="sheet" tabindex="0" aria-label="Crash" role="region" aria-busy=move || crash.busy.get().to_string()>
            {move || crash.map(|it| it.as_ref().map(|it| sheet(store, it)))}
            {move || crash.error.get().or_else(none).map(|text| view! { <p class="remark alone">{text}</p> })}
        </div>
    }
    .into_any()
}
