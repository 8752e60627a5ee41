//! The admins' page: each project's rules and share links, and who has access.

#![cfg(target_arch = "wasm32")]

mod project_form;
mod tokens;

use ergscope_api::team::{Project, Role};
use leptos::prelude::*;
use serde::de::IgnoredAny;

use crate::browser::address::UrlState;
use crate::browser::fetch::{self, Method, project_url};
use crate::browser::remote::{Remote, Task};
use crate::browser::visitor::Visitor;
use crate::state::page_links::{Page, SettingsState};
use crate::team::share;
use crate::widgets::forms::{button, failure, field, modal, select, submit, submit_row};
use crate::widgets::page_frame::navigation;

fn new_project(
    taken: Vec<String>,
    made: impl Fn(String) + Copy + 'static,
    close: impl Fn() + 'static,
) -> AnyView {
    let name = RwSignal::new(String::new());
    let task = Task::default();
    let send = move || {
        let name = name.get_untracked().trim().to_owned();
        if name.is_empty() || taken.contains(&name) {
            return task.error.set(Some("Choose a name that no project has.".to_owned()));
        }
        // This names no setting, so it harms no project that was made since the page was loaded.
        let request = fetch::change(Method::PATCH, project_url(&name), serde_json::Map::new());
        task.run(request, move |IgnoredAny| made(name));
    };
    let form =
        view! { <form on:submit=submit(send)>{field("Name", name, "")}{submit_row("Create", task)}</form> };
    modal("New project", close, form)
}

pub fn page() -> AnyView {
    let visitor = Visitor::get();
    if !visitor.may_somewhere(Role::Admin) {
        let text =
            view! { <main class="notice-page">"Settings are for admins. Ask one for a change."</main> };
        return (navigation(Page::Settings, ()), text).into_any();
    }
    let url = UrlState::<SettingsState>::follow();
    let projects = Remote::<Vec<Project>>::new(|| Some("api/v1/projects".to_owned()));
    let names = Memo::new(move |_| {
        let all = projects.value.get().into_iter().flatten();
        all.filter(|project| project.role == Role::Admin).map(|project| project.name).collect::<Vec<_>>()
    });
    let current = Memo::new(move |_| {
        let names = names.read();
        names.iter().find(|name| **name == url.state.read().project).or(names.first()).cloned()
    });
    let choose = move |project| url.navigate(|state| state.project = project);
    let options = move || names.get().into_iter().map(|name| (name.clone(), name)).collect();
    let shown = move || {
        let name = current.get()?;
        let project = projects.value.get_untracked()?.into_iter().find(|project| project.name == name)?;
        Some(untrack(|| project_form::form(project, move || projects.refresh())))
    };
    let none = || view! { <p class="muted">"No projects yet. The first upload makes one too."</p> };
    let links = Remote::new(move || Some(format!("{}/shares", project_url(&current.get()?))));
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
                    {visitor.is_server_admin().then(|| button("New project", move || creating.set(true)))}
                </div>
                {shown}
                {move || projects.map(Vec::is_empty)?.then(none)}
            </section>
            <div>
                {tokens::section(names, move || links.refresh())}
                <section aria-label="Share links" hidden=move || current.read().is_none()>
                    <div class="heading"><h2>"Share links of "{current}</h2></div>
                    {share::live_links(links, |_| ())}
                </section>
            </div>
        </main>
        {move || creating.get().then(|| new_project(names.get_untracked(), made, move || creating.set(false)))}
    }
    .into_any()
}
