//! The form that starts an experiment.

use ergscope_api::Term;
use ergscope_api::code::ShaderCode;
use ergscope_api::live::Request;
use ergscope_model::experiment::{Change, Experiment, FEWEST_ROUNDS, MOST_ROUNDS, Target, USUAL_ROUNDS};
use leptos::prelude::*;

use super::connection::Live;
use crate::browser::fetch::Remote;
use crate::state::store::Store;
use crate::widgets::forms::{button, check, modal, submit};

pub fn form(
    live: Live,
    target: impl Fn() -> Option<Target> + 'static,
    on_start: impl Fn() + 'static,
) -> AnyView {
    let ticks = Vec::from_iter(Change::ALL.iter().map(|&change| (change, RwSignal::new(true))));
    let rounds = RwSignal::new(USUAL_ROUNDS.to_string());
    let boxes = ticks.iter().map(|&(change, tick)| check(change.title(), tick)).collect_view();
    let run = move || {
        let changes = ticks.iter().filter(|it| it.1.get_untracked()).map(|it| it.0).collect();
        if let Some(target) = untrack(&target) {
            let rounds = rounds.get_untracked().parse().unwrap_or(USUAL_ROUNDS);
            live.record(Request::Experiment(Experiment { changes, target, rounds }));
            on_start();
        }
    };
    view! {
        <form class="trial" on:submit=submit(run)>
            {boxes}
            <p class="remark">"Frames take turns with and without each change, so the picture flickers."</p>
            <div class="buttons">
                <label title="More rounds see through more noise">
                    <input class="filter" type="number" min=FEWEST_ROUNDS max=MOST_ROUNDS required bind:value=rounds />" rounds"
                </label>
                <button class="action primary" disabled=move || live.is_taken()>"Run"</button>
            </div>
        </form>
    }
    .into_any()
}

/// On the pass or the shader that is selected, or else on the frame.
fn dialog(live: Live, store: Store, is_open: RwSignal<bool>) -> AnyView {
    let shader =
        if let [Term::Shader(id)] = store.selection.read().terms.include[..] { Some(id) } else { None };
    let code = Remote::<ShaderCode>::new(move || Some(store.api(&format!("shaders/{}", shader?))));
    let target = move || match (shader, store.totals.map(|it| it.pass.clone()).flatten()) {
        (Some(_), _) => {
            code.map(|it| Some((Target::Shader(it.hash.clone()?), format!("the ergs of {}", it.name))))?
        }
        (_, Some(pass)) => Some((Target::Pass(pass.path.clone()), format!("the pass {}", pass.path))),
        _ => Some((
            Target::Frame,
            "the whole frame. For less, select one pass or one shader's ergs first".to_owned(),
        )),
    };
    let said = move || target().map(|it| format!("In the running program, on {}.", it.1));
    modal(
        "Experiment",
        move || is_open.set(false),
        view! { <p>{said}</p>{form(live, move || Some(target()?.0), move || is_open.set(false))} },
    )
}

pub fn of_selection(store: Store) -> Option<AnyView> {
    let live = Live::get()?;
    let is_open = RwSignal::new(false);
    let dialog = move || is_open.get().then(|| untrack(|| dialog(live, store, is_open)));
    Some((button("Experiment…", move || is_open.set(true)), dialog).into_any())
}
