//! The Experiment panel: what each change saved of each time, and what that implies.

#![cfg(target_arch = "wasm32")]

use ergscope_api::Scope;
use ergscope_api::experiment::{Effect, Measure, Results, Turn, signed_percent, signed_time};
use ergscope_model::units::{UNKNOWN, counted, time_or_unknown};
use leptos::prelude::*;

use crate::browser::remote::Remote;
use crate::panels::definition::{PanelDefinition, PanelLayout};
use crate::state::store::{Charts, Store};
use crate::widgets::sheet::{lone_remark, panel_sheet};

pub const PANEL: PanelDefinition = PanelDefinition {
    title: |_| "Experiment",
    is_available: |overview| overview.about.options.experiment.is_some(),
    hint: |_| "Measured, with 95% intervals",
    layout: |_, _| PanelLayout::Wide,
    view: panel,
};

/// What one change did to one time, in percent, over the interval of that figure.
fn cell(effect: &Effect) -> AnyView {
    let base_ns = effect.base_ns.filter(|&ns| ns > 0);
    let percent =
        |ns: Option<i64>| ns.zip(base_ns).map(|(ns, base)| signed_percent(100.0 * ns as f64 / base as f64));
    let interval =
        percent(effect.low_ns).zip(percent(effect.high_ns)).map(|(low, high)| format!("{low} to {high}"));
    let rounds = counted(effect.rounds, "round");
    let title = effect
        .change_ns
        .map(|ns| format!("{} ({}), the median of {rounds}", signed_time(ns), effect.interval()));
    view! {
        <td class="number" class:certain=effect.is_certain() title=title>
            {percent(effect.change_ns).unwrap_or(UNKNOWN.into())}<small>{interval}</small>
        </td>
    }
    .into_any()
}

/// One measured time, with a cell for each change. `target` says in words what the experiment changed.
fn row(effects: &[Effect], target: &str) -> Option<AnyView> {
    let first = effects.first()?;
    let title =
        if first.measure == Measure::Target { format!("The time of {target}") } else { first.name.clone() };
    let indent = format!("{}px", 8 + 12 * first.name.matches('/').count());
    let row = view! {
        <tr data-measure=first.measure.word()>
            <th scope="row" class="clip" title=title style:padding-left=indent>
                {first.name.rsplit('/').next().map(str::to_owned)}
            </th>
            <td class="number">{time_or_unknown(first.base_ns)}</td>
            {effects.iter().map(cell).collect_view()}
            <td class="clip">{first.bound.map(|bound| bound.words())}</td>
        </tr>
    };
    Some(row.into_any())
}

fn report(store: Store, Results { verdict, turns, rows }: &Results) -> AnyView {
    let heading = |&Turn { experiment, frame, changed_ergs }: &Turn| {
        let title = format!("Select a frame that ran so, with {} changed", counted(changed_ergs, "erg"));
        view! {
            <th class="number">
                <button title=title on:click=move |_| store.set_scope(Scope::frame(frame), Charts::FollowScope)>
                    {experiment.map_or("Without", |change| change.title())}
                </button>
            </th>
        }
    };
    let changes = turns.iter().filter(|turn| turn.experiment.is_some()).count().max(1);
    view! {
        <p class="conclusion" data-bound=verdict.bound.map(|bound| bound.word())>{verdict.conclusion.clone()}</p>
        {verdict.caveats.iter().map(|text| view! { <p class="remark">{text.clone()}</p> }).collect_view()}
        <table class="effects">
            <thead><tr><th>"Per frame"</th>{turns.iter().map(heading).collect_view()}<th>"Bound by"</th></tr></thead>
            <tbody>{rows.chunks(changes).map(|effects| row(effects, &verdict.target.words())).collect_view()}</tbody>
        </table>
    }
    .into_any()
}

fn panel(store: Store) -> AnyView {
    let reply = Remote::<Option<Results>>::new(move || Some(store.api("experiment")));
    let why_empty = move || {
        reply
            .map(Option::is_none)?
            .then(|| "This capture is no experiment. Record with --experiment.".to_owned())
    };
    let content = view! {
        {move || reply.map(|results| Some(report(store, results.as_ref()?)))}
        {move || reply.error.get().or_else(why_empty).map(lone_remark)}
    };
    panel_sheet("Experiment", reply.busy, content.into_any())
}
