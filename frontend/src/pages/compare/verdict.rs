//! The comparison in one line: its verdict, its totals, what is to blame, and its warnings.

#![cfg(target_arch = "wasm32")]

use ergscope_api::compare::{Change, Verdict};
use ergscope_model::units::time_or_unknown;
use leptos::prelude::*;

use super::changes::{interval, signed_percent};
use super::context::ComparePage;
use crate::state::words::Words;

fn total(name: &str, change: &Change) -> AnyView {
    let times = change.deciding();
    let base = time_or_unknown(times.base_ns);
    let new = time_or_unknown(times.new_ns);
    let noise = if times.interval().is_some() { interval(change) } else { "no interval".to_owned() };
    let name = change.decided_by.title(name);
    view! {
        <div class="total">
            <span class="muted">{name}" "{base}" → "{new}</span>
            <span>
                <strong class=change.verdict.word()>{signed_percent(times.percent)}</strong>
                <span class="muted" title="The interval that the noise leaves">" ("{noise}")"</span>
            </span>
        </div>
    }
    .into_any()
}

fn blamed(what: &str, name: String, choose: impl Fn() + 'static) -> AnyView {
    view! {
        <div class="total blamed">
            <span class="muted">{format!("{what} to blame")}</span>
            <button class="clip link" title=name.clone() on:click=move |_| choose()>{name.clone()}</button>
        </div>
    }
    .into_any()
}

pub fn view(compare: ComparePage) -> AnyView {
    let comparison = compare.comparison.get_value();
    let word = if comparison.verdict == Verdict::Inconclusive && comparison.obstacle.is_some() {
        "Not comparable"
    } else {
        comparison.verdict.title()
    };
    let words = Words::new(comparison.is_compute());
    let meaning = comparison.meaning();
    let pass = comparison
        .blamed_pass
        .map(|path| blamed("Pass", path.clone(), move || compare.choose_pass(Some(path.clone()))));
    let shader = comparison.blamed_shader.and_then(|name| {
        let shader = comparison.shaders.into_iter().find(|shader| shader.name == name)?;
        Some(blamed(words.shader_title, shader.brief_name(), move || compare.choose_shader(&shader, None)))
    });
    view! {
        <section class="verdict" aria-label="Verdict">
            <h2 class=comparison.verdict.word() title=meaning>{word}</h2>
            {total("GPU time", &comparison.gpu_time)}
            {total(&format!("{} time", words.frame_title), &comparison.frame_time)}
            {pass}
            {shader}
        </section>
        <ul class="warnings" aria-label="Warnings" hidden=comparison.warnings.is_empty()>
            {comparison.warnings.iter().map(|text| view! { <li>{text.clone()}</li> }).collect_view()}
        </ul>
    }
    .into_any()
}
