//! What filters the shader table, chooses its columns, and takes it elsewhere.

#![cfg(target_arch = "wasm32")]

use ergscope_api::shaders::{Grouping, ShaderColumn, TableLine};
use ergscope_api::{List, Page};
use ergscope_model::units::{count, counted};
use leptos::prelude::*;
use leptos::task::spawn_local;

use super::columns::{as_text, heading};
use super::table::{ShaderTable, rows_query};
use crate::browser::clipboard::copy_to_clipboard;
use crate::browser::fetch;
use crate::widgets::forms::{button, modal, switch};

fn chooser(table: ShaderTable, close: impl Fn() + 'static) -> AnyView {
    let store = table.store;
    let choice = move |&column: &ShaderColumn| {
        let toggle = move |_| {
            let mut chosen = List(table.columns.get_untracked());
            chosen.toggle(column);
            store.state.write().columns = Some(chosen);
        };
        view! {
            <label>
                <input type="checkbox" disabled={column == ShaderColumn::ID} on:change=toggle
                    prop:checked=move || table.columns.read().contains(&column) />
                <span>{heading(column)}</span>
            </label>
            <span class="muted">{column.declaration().tooltip}</span>
        }
    };
    let body = view! {
        <div class="column-choices">{ShaderColumn::all().iter().map(choice).collect_view()}</div>
        <div class="buttons">{button("The usual columns", move || store.state.write().columns = None)}</div>
    };
    modal("Columns", close, body)
}

fn copy_rows(table: ShaderTable, page: Page<TableLine>) {
    let text = untrack(|| as_text(&table.columns.read(), &page.rows, table.divisor.get()));
    let message = match page.rows.len() as u32 {
        rows if rows < page.total => format!("Copied the first {} rows. CSV has them all.", count(rows)),
        rows => format!("Copied {}.", counted(rows, "row")),
    };
    spawn_local(async move {
        let refused = "This browser does not allow copying here. Export CSV instead.";
        table.store.overlays.show_toast(if copy_to_clipboard(&text).await { &message } else { refused });
    });
}

pub fn view(table: ShaderTable) -> AnyView {
    let store = table.store;
    let is_choosing = RwSignal::new(false);
    let in_flight = StoredValue::new_local(None);
    let on_copy = move |_| {
        let url =
            untrack(|| store.viewer_api(&format!("shader-table?{}&limit={}", rows_query(store), u32::MAX)));
        let done = move |page| match page {
            Ok(page) => copy_rows(table, page),
            Err(why) => store.overlays.warning.set(Some(why)),
        };
        in_flight.set_value(Some(fetch::get(url, done)));
    };
    let filter = move |q| {
        store.state.update(|state| {
            state.table.q = q;
            state.grouping.toggled = List::default();
        })
    };
    let group =
        move |by_program| store.state.write().grouping = Grouping { by_program, ..Grouping::default() };
    let lists_unused = store.slice(|state| state.table.unused);
    let list_unused = move |is_on| store.state.write().table.unused = is_on;
    let is_grouped = store.slice(|state| state.grouping.by_program);
    view! {
        <div class="bar tools">
            <input type="search" aria-label="Filter the shaders" placeholder="Filter" spellcheck="false"
                prop:value=move || table.query.read().q.clone()
                    on:input:target=move |event| filter(event.target().value()) />
            {switch("Unused", "List also the shaders that the selected ergs do not use", lists_unused, list_unused)}
            {switch("By program", "List programs, which unfold to their shaders", is_grouped, group)}
            {button("Columns", move || is_choosing.set(true))}
            <button class="action" title="Copy the table as it is shown" on:click=on_copy>"Copy"</button>
            <a class="action" download title="Export every column of these rows, as totals"
                href=move || store.api(&format!("shaders.csv?{}", rows_query(store)))>"CSV"</a>
        </div>
        {move || is_choosing.get().then(|| chooser(table, move || is_choosing.set(false)))}
    }
    .into_any()
}
