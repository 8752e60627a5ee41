//! What surrounds a page's content: its title, the logo, and the team server's navigation.

use ergscope_api::team::Role;
use leptos::prelude::*;

use super::forms::{button, failure};
use crate::browser::remote::Task;
use crate::browser::visitor::{SESSION_URL, Visitor};
use crate::browser::{address, fetch};
use crate::state::page_links::Page;

pub fn set_title(name: &str) {
    document().set_title(&format!("{name} · Ergscope"));
}

/// The logo. It links to the list of captures, except under a share link, which reaches no list.
pub fn brand() -> AnyView {
    if address::is_share_link() {
        view! { <span class="brand">"Ergscope"</span> }.into_any()
    } else {
        view! { <a class="brand" href="./" title="All captures">"Ergscope"</a> }.into_any()
    }
}

/// A page that shows only a message.
pub fn message_page<V: IntoView + 'static>(text: impl Fn() -> V + Send + 'static) -> AnyView {
    view! { <header>{brand()}</header><main class="notice-page" role="status">{text}</main> }.into_any()
}

/// The top bar of the team server's own pages. `tools` are the controls of the `current` page.
pub fn navigation(current: Page, tools: impl IntoView + 'static) -> AnyView {
    let visitor = Visitor::get();
    let mut pages = vec![(Page::Library, "./", "Library"), (Page::Dashboard, "dashboard", "Dashboard")];
    if visitor.may_somewhere(Role::Admin) {
        pages.push((Page::Settings, "settings", "Settings"));
    }
    if let Some((_, _, name)) = pages.iter().find(|(page, ..)| *page == current) {
        set_title(name);
    }
    let links = pages.into_iter().map(|(page, href, name)| {
        view! { <a href=href aria-current=(page == current).then_some("page")>{name}</a> }
    });

    let task = Task::default();
    let sign_out =
        move || task.run(fetch::delete(SESSION_URL.to_owned()), |()| drop(window().location().reload()));
    view! {
        <header>
            {brand()}
            <nav aria-label="Pages">{links.collect_view()}</nav>
            {tools}
            <span class="clip muted pushed">{visitor.session.get_value().user}</span>
            {(!visitor.session.read_value().is_single_sign_on).then(|| button("Sign out", sign_out))}
        </header>
        {failure(task.error)}
    }
    .into_any()
}
