//! Tokens, and the users whom a proxy signs in.

use ergscope_api::team::{ALL_PROJECTS, Grants, NewToken, Role, Token};
use leptos::prelude::*;

use crate::browser::fetch::{self, Method};
use crate::browser::remote::{Remote, Task};
use crate::browser::visitor::Visitor;
use crate::widgets::format::local_time;
use crate::widgets::forms::{
    button, confirming_button, copyable, failure, field, modal, select, submit, submit_row,
};

const ROLES: [(&str, &str); 4] = [
    ("", "No access"),
    (Role::Read.word(), "Read"),
    (Role::Upload.word(), "Upload: also share, comment and acknowledge"),
    (Role::Admin.word(), "Admin: also delete, and change settings"),
];

fn project_name(project: &str) -> &str {
    if project == ALL_PROJECTS { "All projects" } else { project }
}

fn grant(project: String, grants: RwSignal<Grants>) -> AnyView {
    let name = project_name(&project).to_owned();
    let project = StoredValue::new(project);
    let choice = select(
        &format!("Role in {name}"),
        || ROLES.iter().map(|&(word, text)| (word.to_owned(), text.to_owned())).collect(),
        move || grants.read().get(&*project.read_value()).map(Role::to_string).unwrap_or_default(),
        move |word| {
            match word.parse() {
                Ok(role) => grants.write().insert(project.get_value(), role),
                Err(_) => grants.write().remove(&*project.read_value()),
            };
        },
    );
    view! { <div class="field"><span class="clip">{name}</span>{choice}</div> }.into_any()
}

fn dialog(
    single_sign_on: bool,
    projects: Vec<String>,
    tokens: Remote<Vec<Token>>,
    close: impl Fn() + Copy + 'static,
) -> AnyView {
    let name = RwSignal::new(String::new());
    let grants = RwSignal::new(Grants::new());
    let task = Task::default();
    let secret = RwSignal::new(None);
    let send = move || {
        let name = name.get_untracked().trim().to_owned();
        let new = NewToken { name, grants: grants.get_untracked(), single_sign_on };
        task.run(fetch::change(Method::POST, "api/v1/tokens".to_owned(), new), move |token: Token| {
            tokens.refresh();
            match token.secret {
                Some(made) => secret.set(Some(made)),
                // A single-sign-on user has no secret to show.
                None => close(),
            }
        });
    };
    let everywhere = Visitor::get().is_server_admin().then(|| ALL_PROJECTS.to_owned());
    let (title, hint) = if single_sign_on {
        ("New single-sign-on user", "As the trusted proxy names them, or * for everyone")
    } else {
        ("New token", "Who or what will use it")
    };
    let shown = |secret| {
        view! { <p>"Copy the token now. The server keeps only its hash."</p>{copyable("Secret", secret)} }
    };
    let body = view! {
        <form on:submit=submit(send) hidden=move || secret.read().is_some()>
            {field("Name", name, hint)}
            {everywhere.into_iter().chain(projects).map(|project| grant(project, grants)).collect_view()}
            {submit_row("Create", task)}
        </form>
        {move || secret.get().map(shown)}
    };
    modal(title, close, body)
}

/// `projects` are those in which the visitor may give roles.
pub fn section(projects: Memo<Vec<String>>, on_revoked: impl Fn() + Copy + Send + 'static) -> AnyView {
    let tokens = Remote::<Vec<Token>>::new(|| Some("api/v1/tokens".to_owned()));
    let task = Task::default();
    let row = move |Token { id, name, grants, single_sign_on, created_unix_s, .. }| {
        let roles: Vec<_> =
            grants.iter().map(|(project, role)| format!("{}: {role}", project_name(project))).collect();
        let revoke = move || {
            task.run(fetch::delete(format!("api/v1/tokens/{id}")), move |()| {
                tokens.refresh();
                on_revoked();
            });
        };
        view! {
            <tr>
                <td>{name}{single_sign_on.then(|| view! { " "<span class="tag">"single sign-on"</span> })}</td>
                <td>{roles.join(", ")}</td>
                <td class="muted">{local_time(created_unix_s)}</td>
                <td class="number">{confirming_button("Revoke", revoke)}</td>
            </tr>
        }
    };
    let creating = RwSignal::new(None);
    let add_user = move || button("New single-sign-on user", move || creating.set(Some(true)));
    let open = move |single_sign_on| {
        dialog(single_sign_on, projects.get_untracked(), tokens, move || creating.set(None))
    };
    view! {
        <section aria-label="Access">
            <div class="heading">
                <h2 class="grows">"Access"</h2>
                {Visitor::get().is_server_admin().then(add_user)}
                {button("New token", move || creating.set(Some(false)))}
            </div>
            {[tokens.error, task.error].map(failure)}
            <table aria-label="Tokens">
                <thead>
                    <tr><th>"Name"</th><th>"Roles"</th><th>"Created"</th><th aria-label="Actions"></th></tr>
                </thead>
                <tbody>{move || tokens.value.get().into_iter().flatten().map(row).collect_view()}</tbody>
            </table>
            <p class="muted">"Revoking a token also ends the share links that were made with it."</p>
            {move || creating.get().map(open)}
        </section>
    }
    .into_any()
}
