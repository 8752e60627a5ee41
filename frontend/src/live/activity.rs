//! What a page other than the live page shows of the running program: a link back to it, and what it is doing.

use leptos::prelude::*;

use super::connection::Live;
use crate::widgets::forms::button;

/// Floats over a page that is not the live page, while something is recorded, or has gone wrong.
fn activity(live: Live) -> AnyView {
    let connection_problem = Memo::new(move |_| live.connection_problem());
    let dismissed = RwSignal::new(None);
    let error = live.recording.error;
    let is_busy =
        Memo::new(move |_| live.status.read().task.is_some() && connection_problem.read().is_none());
    let message = move || {
        let text =
            connection_problem.get().filter(|text| dismissed.read().as_ref() != Some(text)).or(error.get())?;
        let dismiss = move || {
            dismissed.set(connection_problem.get_untracked());
            error.set(None);
        };
        Some(
            view! { <div class="activity"><span role="alert">{text}</span>{button("Dismiss", dismiss)}</div> },
        )
    };
    (move || match is_busy.get() {
        true => view! { <div class="activity">{live.progress()}</div> }.into_any(),
        false => message().into_any(),
    })
    .into_any()
}

/// The link to the live page, for the top bars of other pages. It is `None` outside live mode.
pub fn link() -> Option<AnyView> {
    let live = Live::get()?;
    let title = move || live.connection_problem().unwrap_or("Back to the running program".into());
    let text = move || match live.connection_problem() {
        None => "Live",
        Some(_) if live.lost.read().is_some() => "Ended",
        Some(_) => "Reconnecting",
    };
    let link = view! {
        <a class="action pulse" class:ended=move || text() != "Live" href="live" title=title>{text}</a>
    };
    Some((link, activity(live)).into_any())
}
