//! A row of tabs.

use leptos::prelude::*;
use web_sys::KeyboardEvent;

/// Each choice is a value and the title of its tab. The arrow keys move between the tabs.
pub fn tabs<T: Copy + PartialEq + Send + Sync + 'static>(
    label: &'static str,
    choices: &'static [(T, &'static str)],
    current: Signal<T>,
    choose: impl Fn(T) + Copy + 'static,
) -> impl IntoView {
    let on_key = move |event: KeyboardEvent| {
        let step = match event.key().as_str() {
            "ArrowRight" => 1,
            "ArrowLeft" => choices.len() - 1,
            _ => return,
        };
        let index = choices.iter().position(|(choice, _)| *choice == current.get_untracked()).unwrap_or(0);
        let (next, _) = choices[(index + step) % choices.len()];
        choose(next);
    };
    let tab = move |&(choice, title): &(T, &'static str)| {
        let selected = move || (current.get() == choice).to_string();
        view! { <button role="tab" aria-selected=selected on:click=move |_| choose(choice)>{title}</button> }
    };
    view! {
        <div class="tabs" role="tablist" aria-label=label on:keydown=on_key>
            {choices.iter().map(tab).collect_view()}
        </div>
    }
}
