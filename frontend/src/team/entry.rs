//! A capture's entry in the team's library, and the labels that a top bar shows of it.

use ergscope_api::team::{Entry, Mode};
use leptos::prelude::*;

use crate::browser::query_string::readable_query;
use crate::browser::remote::Remote;
use crate::browser::visitor::Visitor;
use crate::state::page_links::LibraryState;
use crate::widgets::format::short_commit;

/// Fetches the capture's entry. Only a visitor who is signed in to the team server gets one.
pub fn fetch_entry(id: impl Fn() -> Option<String> + Send + Sync + 'static) -> Remote<Entry> {
    let in_team = Visitor::get().mode() == Mode::Team;
    Remote::new(move || id().filter(|_| in_team).map(|id| format!("api/v1/captures/{id}/entry")))
}

/// The project, the branch and the commit.
pub fn entry_labels(entry: &Entry) -> AnyView {
    let link = readable_query(&LibraryState { project: entry.project.clone(), ..LibraryState::default() });
    let details = [entry.labels.branch.clone(), short_commit(&entry.labels.commit)];
    let rest: String =
        details.iter().filter(|text| !text.is_empty()).map(|text| format!(" · {text}")).collect();
    view! {
        <span class="clip muted labels" title=format!("{} {}", entry.labels.scenario, entry.labels.commit)>
            <a href=format!("./?{link}")>{entry.project.clone()}</a>{rest}
        </span>
    }
    .into_any()
}
