//! The Stalls panel: why the selection's warps wait, as charts and in words.

#![cfg(target_arch = "wasm32")]

use ergscope_api::stalls::{Share, StallQuery, StallSource, Stalls, StallsBy};
use ergscope_model::stalls::{UNEXPLAINED, describe, title};
use ergscope_model::units::{counted, percent};
use leptos::prelude::*;

use super::chart;
use super::stacked_bar::colour;
use crate::browser::fetch::{Remote, encode};
use crate::state::store::Store;
use crate::widgets::basic::tabs;

/// Reasons below this share get no sentence.
const EXPLAINED_PERCENT: f64 = 1.0;
const NOT_EXPLAINED: &str = "Issuing, and the reasons that were not sampled.";

pub fn swatch(reason: &str) -> impl IntoView + use<> {
    view! { <span class="swatch" class:faint={reason == UNEXPLAINED} style:background=colour(reason)></span> }
}

/// For a tooltip.
pub fn share_lines(shares: &[Share]) -> impl Iterator<Item = String> {
    let large = shares.iter().filter(|share| share.percent >= 0.05).take(6);
    large.map(|share| format!("{} {}", title(&share.reason), percent(Some(share.percent))))
}

fn reason(Share { reason, percent: share }: &Share) -> impl IntoView + use<> {
    let words =
        describe(reason).map_or(NOT_EXPLAINED.to_owned(), |it| format!("{} {}", it.meaning, it.advice));
    view! {
        <li title=words.clone() data-reason=reason.clone()>
            <span class="reason">{swatch(reason)}{title(reason).to_owned()}</span>
            <span class="number">{percent(Some(*share))}</span>
            <span class="muted" class:clip={*share < EXPLAINED_PERCENT}>{words.clone()}</span>
        </li>
    }
}

fn explanation(stalls: &Stalls) -> impl IntoView + use<> {
    let unknown: Vec<_> = stalls.not_sampled.iter().map(|reason| title(reason)).collect();
    let unknown = (!unknown.is_empty()).then(|| format!("Not sampled, so unknown: {}.", unknown.join(", ")));
    let more = (stalls.more > 0).then(|| format!("{} more are not drawn.", stalls.more));
    let notes = more.into_iter().chain(stalls.coverage.iter().flat_map(|it| it.sentences())).chain(unknown);
    view! {
        <ul class="reasons" aria-label="Reasons">{stalls.whole.shares.iter().map(reason).collect_view()}</ul>
        {notes.map(|text| view! { <p class="remark">{text}</p> }).collect_view()}
    }
}

#[component]
pub fn StallsPanel() -> impl IntoView {
    const WAYS: &[(StallsBy, &str)] =
        &[(StallsBy::Shader, "By shader"), (StallsBy::Pass, "By pass"), (StallsBy::Time, "Over time")];
    let store = Store::get();
    let by = store.slice(|state| state.stalls_by);
    let stalls = Remote::<Stalls>::new(move || {
        Some(store.api(&format!(
            "stalls?{}&{}",
            store.selection_query(),
            encode(&StallQuery { by: by.get() })
        )))
    });
    let source = move || {
        stalls.map(|stalls| {
            let of = if stalls.source? == StallSource::Counters { "counter sample" } else { "warp sample" };
            Some(format!("Share of active warps, from {}", counted(stalls.whole.samples, of)))
        })
    };
    let body = move || match stalls.value.get() {
        None => stalls.error.get().map(|error| view! { <p class="remark">{error}</p> }).into_any(),
        Some(stalls) if stalls.whole.shares.is_empty() => {
            let why = store.why_nothing().unwrap_or_else(|| store.overview.read_value().why_no_stalls());
            let notes = std::iter::once(why).chain(stalls.coverage.iter().flat_map(|it| it.sentences()));
            notes.map(|text| view! { <p class="remark alone">{text}</p> }).collect_view().into_any()
        }
        Some(stalls) => (chart::view(store, &stalls), explanation(&stalls)).into_any(),
    };
    view! {
        <div class="bar minor">
            {tabs("Group stalls", WAYS, by.into(), move |by| store.state.write().stalls_by = by)}
            <span class="clip hint">{source}</span>
        </div>
        <div class="sheet" tabindex="0" aria-label="Stalls" role="region" aria-busy=move || stalls.busy.get().to_string()>{body}</div>
    }
}
