//! The admins' page: each project's rules, and who has access.

use std::str::FromStr;

use ergscope_model::team::{Project, ProjectSettings, Role};
use ergscope_model::units::counted;
use leptos::prelude::*;
use serde::de::IgnoredAny;

use super::tokens;
use crate::pages::{Page, SettingsState};
use crate::ui::address::InUrl;
use crate::ui::fetch::{self, Method, Remote, project_url};
use crate::ui::forms::{Task, button, failure, field, modal, select, send_row, submit};
use crate::ui::shell::{Visitor, navigation};
use crate::ui::widgets::byte_size;

const GB: f64 = 1e9;

fn text_of(value: Option<impl ToString>) -> RwSignal<String> {
    RwSignal::new(value.map(|value| value.to_string()).unwrap_or_default())
}

/// An empty field is `None`.
fn read<T: FromStr>(field: RwSignal<String>, expected: &str) -> Result<Option<T>, String> {
    let text = field.get_untracked().trim().to_owned();
    let parsed = (!text.is_empty()).then(|| text.parse());
    parsed.transpose().map_err(|_| format!("\"{text}\" is not {expected}."))
}

fn positive(field: RwSignal<String>, expected: &str) -> Result<Option<f64>, String> {
    match read::<f64>(field, expected)? {
        Some(value) if !(value.is_finite() && value > 0.0) => Err(format!("\"{value}\" is not {expected}.")),
        value => Ok(value),
    }
}

fn form(project: Project, saved: impl Fn() + Copy + 'static) -> AnyView {
    let (task, said) = (Task::default(), RwSignal::new(""));
    let old = project.settings.unwrap_or_default();
    let (days, captures) = (text_of(old.keep_days), text_of(old.keep_captures));
    let (quota, webhook) = (text_of(old.quota_bytes.map(|bytes| bytes as f64 / GB)), text_of(old.webhook));
    let (threshold, branch) = (text_of(old.threshold_percent), text_of(old.branch));
    let settings = move || {
        Ok(ProjectSettings {
            keep_days: read(days, "a number of days")?,
            keep_captures: read(captures, "a number of captures")?,
            quota_bytes: positive(quota, "a number of gigabytes")?.map(|gb| (gb * GB).round() as u64),
            webhook: read(webhook, "a URL")?,
            threshold_percent: positive(threshold, "a percentage above 0")?,
            branch: read(branch, "a branch")?,
        })
    };
    let send = move || {
        let (url, settings): (_, Result<_, String>) = (project_url(&project.name), settings());
        said.set("");
        task.run(async move { fetch::change(Method::PUT, url, settings?).await }, move |IgnoredAny| {
            said.set("Saved.");
            saved();
        });
    };
    view! {
        <form on:submit=submit(send) on:input=move |_| said.set("")>
            <p class="muted">{counted(project.captures, "capture")}", "{byte_size(project.bytes)}</p>
            <h3>"Retention"<span class="muted">"Pinned captures always stay"</span></h3>
            {field("Days to keep", days, "For ever")}
            {field("Captures per series", captures, "All")}
            <h3>"Dashboard"</h3>
            {field("Threshold in %", threshold, "5")}
            {field("Branch", branch, "The one with the most captures")}
            <fieldset disabled=!Visitor::get().runs_server()>
                <h3>"Server"<span class="muted">"For admins of all projects"</span></h3>
                {field("Quota in GB", quota, "No limit")}
                {field("Webhook", webhook, "A URL that is told of each step")}
            </fieldset>
            {failure(task.error)}
            <div class="buttons">
                <span class="muted" role="status">{said}</span>
                <button class="action primary" disabled=task.busy>"Save"</button>
            </div>
        </form>
    }
    .into_any()
}

fn new_project(
    taken: Vec<String>,
    made: impl Fn(String) + Copy + 'static,
    close: impl Fn() + 'static,
) -> AnyView {
    let (name, task) = (RwSignal::new(String::new()), Task::default());
    let send = move || {
        let name = name.get_untracked().trim().to_owned();
        // The same request would reset the settings of a project that exists.
        if name.is_empty() || taken.contains(&name) {
            return task.error.set(Some("Choose a name that no project has.".to_owned()));
        }
        let request = fetch::change(Method::PUT, project_url(&name), ProjectSettings::default());
        task.run(request, move |IgnoredAny| made(name));
    };
    let form =
        view! { <form on:submit=submit(send)>{field("Name", name, "")}{send_row("Create", task)}</form> };
    modal("New project", close, form)
}

pub fn page() -> AnyView {
    let visitor = Visitor::get();
    if !visitor.may_somewhere(Role::Admin) {
        let text =
            view! { <main class="notice-page">"Settings are for admins. Ask one for a change."</main> };
        return (navigation(Page::Settings, ()), text).into_any();
    }
    let url = InUrl::<SettingsState>::follow();
    let projects = Remote::<Vec<Project>>::new(|| Some("api/v1/projects".to_owned()));
    let names = Memo::new(move |_| {
        let all = projects.value.get().into_iter().flatten();
        all.filter(|it| it.role == Role::Admin).map(|it| it.name).collect::<Vec<_>>()
    });
    let current = Memo::new(move |_| {
        let names = names.read();
        names.iter().find(|name| **name == url.state.read().project).or(names.first()).cloned()
    });
    let choose = move |project| url.step(|state| state.project = project);
    let options = move || names.get().into_iter().map(|name| (name.clone(), name)).collect();
    let shown = move || {
        let name = current.get()?;
        let project = projects.value.get_untracked()?.into_iter().find(|it| it.name == name)?;
        Some(form(project, move || projects.refresh()))
    };
    let none = || view! { <p class="muted">"No projects yet. The first upload makes one too."</p> };
    let creating = RwSignal::new(false);
    let made = move |name| {
        choose(name);
        projects.refresh();
        creating.set(false);
    };
    view! {
        {navigation(Page::Settings, ())}
        {failure(projects.error)}
        <main class="page settings">
            <section aria-label="Project">
                <div class="heading">
                    <h2 class="grows">"Project"</h2>
                    <span hidden=move || current.read().is_none()>
                        {select("Project", options, move || current.get().unwrap_or_default(), choose)}
                    </span>
                    {visitor.runs_server().then(|| button("New project", move || creating.set(true)))}
                </div>
                {shown}
                {move || projects.map(Vec::is_empty)?.then(none)}
            </section>
            {tokens::section(names)}
        </main>
        {move || creating.get().then(|| new_project(names.get_untracked(), made, move || creating.set(false)))}
    }
    .into_any()
}
