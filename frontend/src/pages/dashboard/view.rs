//! Puts the dashboard together from its series and its steps, and keeps it up to date.

#![cfg(target_arch = "wasm32")]

use std::collections::BTreeSet;
use std::time::Duration;

use ergscope_api::team::{Dashboard, DashboardQuery, Project};
use leptos::prelude::*;

use super::context::DashboardPage;
use super::{series, steps};
use crate::browser::address::UrlState;
use crate::browser::fetch::{encode, project_url};
use crate::browser::remote::Remote;
use crate::charts::theme::Theme;
use crate::state::page_links::{DashboardState, Page};
use crate::widgets::forms::{failure, select};
use crate::widgets::page_frame::navigation;

const REFRESH_INTERVAL: Duration = Duration::from_secs(20);
const NO_CAPTURES: &str =
    "No captures here yet. Have CI run this for each commit: ergscope upload FILE --project NAME";

fn branch_name(branch: &str) -> &str {
    if branch.is_empty() { "No branch" } else { branch }
}

fn options(names: impl Iterator<Item = String>) -> Vec<(String, String)> {
    names.map(|name| (name.clone(), branch_name(&name).to_owned())).collect()
}

pub fn page() -> AnyView {
    provide_context(Theme::watch());
    let url = UrlState::<DashboardState>::follow();
    let projects = Remote::<Vec<Project>>::new(|| Some("api/v1/projects".to_owned()));
    let project = Memo::new(move |shown: Option<&Option<String>>| {
        let named = Some(url.state.read().project.clone()).filter(|name| !name.is_empty());
        let fullest =
            || projects.map(|all| Some(all.iter().max_by_key(|project| project.captures)?.name.clone()))?;
        named.or(shown.cloned().flatten()).or_else(fullest)
    });
    let dashboard = Remote::<Dashboard>::new(move || {
        let branch = url.state.read().branch.clone().map(|branch| branch.trim().to_owned());
        Some(format!("{}/dashboard?{}", project_url(&project.get()?), encode(&DashboardQuery { branch })))
    });
    let page = DashboardPage { url, project, dashboard, tick: Trigger::new() };
    page.keep_fresh(projects);
    page.keep_fresh(dashboard);
    set_interval(move || page.tick.notify(), REFRESH_INTERVAL);

    // These wake the page only when an answer differs from the one before.
    let names = Memo::new(move |_| {
        let listed = projects.value.get().into_iter().flatten().map(|project| project.name);
        options(listed.chain(project.get()).collect::<BTreeSet<_>>().into_iter())
    });
    let branches =
        Memo::new(move |_| dashboard.map(|dashboard| dashboard.branches.clone()).unwrap_or_default());
    let keys = Memo::new(move |_| {
        dashboard.map(|dashboard| dashboard.series.clone()).filter(|_| !dashboard.busy.get())
    });
    let choose_project =
        move |project| url.navigate(|state| *state = DashboardState { project, ..Default::default() });
    let choose_branch = move |branch: String| {
        let project = project.get_untracked().unwrap_or_default();
        // The URL leaves out what is empty, so a space stands for the captures without a branch.
        let branch = Some(if branch.is_empty() { " ".to_owned() } else { branch });
        url.navigate(|state| *state = DashboardState { project, branch, pass: None });
    };
    let branch = move || dashboard.map(|dashboard| dashboard.branch.clone()).unwrap_or_default();
    // The shown branch is listed even if it has no captures, or the list would claim to show another one.
    let branch_options = Memo::new(move |_| {
        let shown = Some(branch()).filter(|shown| !branches.read().contains(shown));
        options(shown.into_iter().chain(branches.get()))
    });
    let why_empty = move || {
        let Some(fullest) = branches.read().first().cloned() else { return NO_CAPTURES.into_any() };
        let label = format!("Show {}", branch_name(&fullest));
        view! {
            "There are no captures under "<strong>{branch_name(&branch()).to_owned()}</strong>". "
            <button class="action" on:click=move |_| choose_branch(fullest.clone())>{label}</button>
        }
        .into_any()
    };
    let tools = view! {
        <span hidden=move || names.read().is_empty()>
            {select("Project", move || names.get(), move || project.get().unwrap_or_default(), choose_project)}
        </span>
        <span hidden=move || branches.read().is_empty()>
            {select("Branch", move || branch_options.get(), branch, choose_branch)}
        </span>
    };
    let is_empty =
        move || keys.read().as_ref().is_some_and(Vec::is_empty) || projects.map(Vec::is_empty) == Some(true);
    view! {
        {navigation(Page::Dashboard, tools)}
        {move || failure(if dashboard.error.read().is_some() { dashboard.error } else { projects.error })}
        {move || is_empty().then(|| view! { <main class="notice-page">{why_empty}</main> })}
        <main class="wall" hidden=is_empty>
            <div class="all-series">
                {move || keys.get().into_iter().flatten().map(|key| series::view(page, key)).collect_view()}
            </div>
            {steps::view(page)}
        </main>
    }
    .into_any()
}
