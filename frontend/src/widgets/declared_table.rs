//! Shows a short table whose columns are declared in `ergscope_api`.

use ergscope_api::table::{Column, Output, Table, Value};
use ergscope_model::Basis;
use ergscope_model::units::UNKNOWN;
use leptos::prelude::*;

/// The table around rows that [`cells`] has filled.
pub fn table<Row>(table: &Table<Row>, rows: Vec<AnyView>) -> AnyView {
    table_of(&table.columns_in(Output::Viewer), rows)
}

/// As [`table`], with just these columns.
pub fn table_of<Row>(columns: &[&Column<Row>], rows: Vec<AnyView>) -> AnyView {
    let heading = |column: &&Column<Row>| {
        view! { <th class:number=column.kind.is_number() title=column.tooltip>{column.heading}</th> }
    };
    let headings = columns.iter().map(heading).collect_view();
    view! { <table class="plain"><thead><tr>{headings}</tr></thead><tbody>{rows}</tbody></table> }.into_any()
}

/// The cells of one row. `custom_cell` gets each column's name, and may give a cell in place of the plain value.
pub fn cells<Row>(
    table: &Table<Row>,
    row: &Row,
    custom_cell: impl Fn(&str) -> Option<AnyView>,
) -> Vec<AnyView> {
    cells_of(&table.columns_in(Output::Viewer), row, custom_cell)
}

/// As [`cells`], for just these columns.
pub fn cells_of<Row>(
    columns: &[&Column<Row>],
    row: &Row,
    custom_cell: impl Fn(&str) -> Option<AnyView>,
) -> Vec<AnyView> {
    let cell = |column: &&Column<Row>| custom_cell(column.name).unwrap_or_else(|| plain_cell(column, row));
    columns.iter().map(cell).collect()
}

fn plain_cell<Row>(column: &Column<Row>, row: &Row) -> AnyView {
    let mark = match column.basis {
        Some(Basis::Estimated) => "≈ ",
        Some(Basis::Sampled) => "∘ ",
        Some(Basis::Measured) | None => "",
    };
    let text = match column.value(row) {
        Value::Unknown => UNKNOWN.to_owned(),
        Value::Flag(flag) => if flag { "yes" } else { "no" }.to_owned(),
        value => format!("{mark}{}", column.kind.format_with_unit(&value)),
    };
    if column.kind.is_number() { number_cell(text) } else { text_cell(text) }
}

pub fn number_cell(text: String) -> AnyView {
    view! { <td class="number">{text}</td> }.into_any()
}

pub fn text_cell(text: String) -> AnyView {
    view! { <td>{text}</td> }.into_any()
}
