//! The Idle panel: why the GPU had nothing to do, by cause and line.

#![cfg(target_arch = "wasm32")]

use ergscope_api::idle::{IDLE, IdleRow};
use ergscope_model::units::time;
use leptos::prelude::*;

use crate::browser::remote::Remote;
use crate::panels::definition::{PanelDefinition, PanelLayout};
use crate::state::store::Store;
use crate::widgets::declared_table::{cells, table};
use crate::widgets::sheet::{lone_remark, remark, reply_sheet};

pub const PANEL: PanelDefinition = PanelDefinition {
    title: |_| "Idle",
    is_available: |overview| overview.is_compute && !overview.about.reconstructed,
    hint: |_| "Totals over the scope",
    layout: |_, _| PanelLayout::Wide,
    view: panel,
};

const MAX_ROWS: usize = 200;

fn longest_cell(store: Store, idle: &IdleRow) -> AnyView {
    let ns = idle.longest_start_ns..idle.longest_start_ns + idle.longest_ns;
    view! {
        <td class="number">
            <button title="Show it on the timeline" on:click=move |_| store.show_on_timeline(ns.clone())>
                {time(idle.longest_ns as f64)}
            </button>
        </td>
    }
    .into_any()
}

fn row(store: Store, idle: &IdleRow) -> AnyView {
    let cells = cells(&IDLE, idle, |column| match column {
        "cause" => Some(view! { <th scope="row">{idle.cause.title()}</th> }.into_any()),
        "longest_ns" => Some(longest_cell(store, idle)),
        _ => None,
    });
    view! { <tr>{cells}</tr> }.into_any()
}

fn content(store: Store, causes: &[IdleRow]) -> AnyView {
    if causes.is_empty() {
        let no_gaps = || "The selection has no idle time.".to_owned();
        return lone_remark(store.why_selection_is_empty().unwrap_or_else(no_gaps));
    }
    let idle_ns: u64 = causes.iter().map(|idle| idle.time_ns).sum();
    let rows = causes.iter().take(MAX_ROWS).map(|idle| row(store, idle)).collect();
    let more = (causes.len() > MAX_ROWS).then(|| {
        remark(format!("These are the {MAX_ROWS} longest. `ergscope report --table idle` lists them all."))
    });
    view! {
        <div class="idle">
            <p class="conclusion">{format!("Idle for {} in all", time(idle_ns as f64))}</p>
            {table(&IDLE, rows)}{more}
        </div>
    }
    .into_any()
}

fn panel(store: Store) -> AnyView {
    let reply = Remote::<Vec<IdleRow>>::new(move || {
        Some(store.api(&format!("tables/idle?{}&sort=time_ns", store.selection_query())))
    });
    reply_sheet("Idle time", reply, move |causes| content(store, &causes))
}
