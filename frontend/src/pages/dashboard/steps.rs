//! The lasting changes that the server found, each with its commit and the pass to blame.

#![cfg(target_arch = "wasm32")]

use ergscope_api::team::{Role, SeriesStep};
use ergscope_model::units::time;
use leptos::prelude::*;

use super::context::DashboardPage;
use crate::browser::fetch::{self, Method};
use crate::browser::remote::Task;
use crate::browser::visitor::Visitor;
use crate::pages::compare::changes::signed_percent;
use crate::state::page_links::CompareState;
use crate::widgets::format::short_commit;
use crate::widgets::forms::{button, failure};

/// The class that colours a step.
pub fn step_class(step: &SeriesStep) -> &'static str {
    match step.acknowledged_by {
        Some(_) => "acknowledged",
        None if step.percent > 0.0 => "regression",
        None => "improvement",
    }
}

fn comparison(page: DashboardPage, step: &SeriesStep) -> String {
    let [base, new] = step.compared_captures();
    let threshold = page.dashboard.map(|dashboard| dashboard.threshold_percent).flatten();
    CompareState { pass: step.blamed_pass.clone(), threshold, ..CompareState::of(&base, &new) }.link()
}

fn card(page: DashboardPage, step: SeriesStep, task: Task) -> AnyView {
    let linked_step = step.clone();
    let link = Memo::new(move |_| comparison(page, &linked_step));
    let step_class = step_class(&step);
    let id = step.id;
    let acknowledge = move || {
        if let Some(url) = untrack(|| page.api(&format!("steps/{id}/acknowledge"))) {
            task.run(fetch::change(Method::POST, url, ()), move |()| page.dashboard.refresh());
        }
    };
    let may = Visitor::get().may(Role::Upload, &page.project.get_untracked().unwrap_or_default());
    let status = match step.acknowledged_by {
        Some(user) => Some(view! { <span class="muted clip">"Acknowledged by "{user}</span> }.into_any()),
        None => may.then(|| button("Acknowledge", acknowledge)),
    };
    let metric = if step.blamed_pass.as_ref() == Some(&step.metric) { "in one pass" } else { &step.metric };
    let metric = step.measure.title(metric);
    let series = format!("{} · {}", step.series.scenario, step.series.device);
    let commit = if step.commit.is_empty() { "unknown".to_owned() } else { short_commit(&step.commit) };
    view! {
        <li class=format!("step {step_class}")>
            <div class="muted clip" title=series.clone()>{series.clone()}</div>
            <a class="headline" href=link>
                <strong>{signed_percent(Some(step.percent))}</strong>" "{metric}
            </a>
            <div class="muted">{time(step.before_ns as f64)}" → "{time(step.after_ns as f64)}</div>
            <dl>
                <dt>{if step.percent > 0.0 { "First bad commit" } else { "First commit" }}</dt>
                <dd title=step.commit><a href=format!("c/{}", step.new)>{commit}</a></dd>
                <dt>{if step.percent > 0.0 { "Pass to blame" } else { "Pass" }}</dt>
                <dd>{step.blamed_pass.unwrap_or("no single pass".to_owned())}</dd>
            </dl>
            <div class="buttons">{status}<a class="action" href=link>"Compare"</a></div>
        </li>
    }
    .into_any()
}

pub fn view(page: DashboardPage) -> AnyView {
    let task = Task::default();
    let steps = Memo::new(move |_| {
        let mut steps = page.dashboard.map(|dashboard| dashboard.steps.clone())?;
        steps.sort_by_key(|step| step.acknowledged_by.is_some());
        Some(steps)
    });
    let cards = move || steps.get().into_iter().flatten().map(|step| card(page, step, task)).collect_view();
    let none =
        || view! { <p class="muted">"No steps. One is listed when a time changes and stays changed."</p> };
    view! {
        <section class="steps" aria-label="Steps">
            <h2>"Steps"</h2>
            {failure(task.error)}
            <ul>{cards}</ul>
            {move || steps.read().as_ref()?.is_empty().then(none)}
        </section>
    }
    .into_any()
}
