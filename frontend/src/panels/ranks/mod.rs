//! The Ranks panel: how each process spends its time on the GPU, and which one the others wait for.

#![cfg(target_arch = "wasm32")]

use ergscope_api::report::{PROCESSES, ProcessRow};
use ergscope_api::{Selection, Term};
use leptos::prelude::*;

use crate::browser::fetch::encode;
use crate::browser::remote::Remote;
use crate::panels::definition::{PanelDefinition, PanelLayout};
use crate::state::store::Store;
use crate::widgets::declared_table::{cells_of, table_of};
use crate::widgets::sheet::reply_sheet;
use crate::widgets::term_button::term_button;

pub const PANEL: PanelDefinition = PanelDefinition {
    title: |overview| {
        if overview.processes.iter().any(|process| process.rank.is_some()) { "Ranks" } else { "Processes" }
    },
    is_available: |overview| overview.processes.len() > 1,
    hint: |_| "Totals over the whole scope",
    layout: |_, _| PanelLayout::Wide,
    view: panel,
};

/// The name in the first column holds the rank.
const COLUMNS: [&str; 8] =
    ["id", "program", "ergs", "compute_ns", "communication_ns", "overlap_ns", "idle_ns", "is_straggler"];

fn name_cell(store: Store, id: u32) -> Option<AnyView> {
    let name = store.overview.read_value().processes.get(id as usize)?.name.clone();
    Some(view! { <th scope="row">{term_button(store, Term::Process(id), name)}</th> }.into_any())
}

fn table(store: Store, processes: &[ProcessRow]) -> AnyView {
    let columns: Vec<_> = COLUMNS.iter().filter_map(|name| PROCESSES.column(name)).collect();
    let row = |process: &ProcessRow| {
        let cells = cells_of(&columns, process, |column| match column {
            "id" => name_cell(store, process.id?),
            _ => None,
        });
        view! { <tr class:doubtful=process.is_straggler>{cells}</tr> }.into_any()
    };
    view! { <div class="ranks">{table_of(&columns, processes.iter().map(row).collect())}</div> }.into_any()
}

fn panel(store: Store) -> AnyView {
    // Ranks are compared with each other, so no term narrows the table.
    let reply = Remote::<Vec<ProcessRow>>::new(move || {
        let scope = Selection::of(store.selection.get().scope);
        Some(store.api(&format!("tables/processes?{}", encode(&scope))))
    });
    reply_sheet("Ranks", reply, move |processes| table(store, &processes))
}
