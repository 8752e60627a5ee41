//! The shaders of the selected ergs.

use ergscope_model::api::{Page, ShaderColumn, ShaderLine, ShaderOrder};
use ergscope_model::units::percent;
use ergscope_model::{ShaderId, Term};
use leptos::prelude::*;
use web_sys::{KeyboardEvent, MouseEvent};

use super::fetch::Remote;
use super::overlays::{Menu, pointer_px};
use super::store::{Store, count_cell, encode, time_cell};
use super::virtual_rows::{Scroller, opens_menu, row_at};
use super::widgets::{gesture, meter, swatch};
use crate::selecting::{Gesture, Target};

const ROW_PX: f64 = 22.0;

/// The heading, its definition, the order that it sorts by, and whether it holds numbers.
const COLUMNS: [(&str, &str, ShaderColumn, bool); 6] = [
    ("Id", "The shader's id within this capture", ShaderColumn::Id, false),
    ("Name", "The program's name for it, else its source file, else its hash", ShaderColumn::Name, false),
    ("Stage", "Pixel and compute shaders first, the costliest at the top", ShaderColumn::Stage, false),
    (
        "Erg time µs",
        "The GPU time of the selected ergs that use it. Measured. A draw counts in full for each of its stages.",
        ShaderColumn::Time,
        true,
    ),
    ("% of selection", "Erg time over the GPU time of all selected ergs", ShaderColumn::Time, true),
    ("# Ergs", "How many selected ergs use it", ShaderColumn::Ergs, true),
];

#[derive(Clone, Copy)]
struct Table {
    store: Store,
    scroller: Scroller,
    page: Remote<Page<ShaderLine>>,
    order: Memo<ShaderOrder>,
    divisor: Memo<Option<f64>>,
}

impl Table {
    fn menu(self, shader: ShaderId, at_px: (f64, f64)) {
        self.store.show_shader(shader);
        self.store.overlays.menu.set(Some(Menu {
            at_px,
            target: Target::in_scope(Term::Shader(shader)),
            shader: Some(shader),
        }));
    }

    fn key(self, event: &KeyboardEvent) {
        if let Some(line) = self.scroller.step(event).and_then(|position| row_at(self.page, position)) {
            return self.store.show_shader(line.row.id);
        }
        match self.store.shader.get() {
            Some(shader) if event.key() == "Enter" => self.store.select_shader(shader),
            Some(shader) if opens_menu(event) => self.menu(shader, self.scroller.cursor_px()),
            _ => return,
        }
        event.prevent_default();
    }

    fn heading(
        self,
        (name, definition, sort, is_number): (&'static str, &'static str, ShaderColumn, bool),
    ) -> impl IntoView {
        let direction = move || {
            let order = self.order.get();
            (order.sort == sort).then_some(if order.reverse == is_number {
                "ascending"
            } else {
                "descending"
            })
        };
        let choose = move |_| {
            self.store.state.update(|state| {
                state.order = ShaderOrder { sort, reverse: state.order.sort == sort && !state.order.reverse }
            })
        };
        view! {
            <span role="columnheader" class:number=is_number aria-sort=direction>
                <button title=definition on:click=choose on:keydown=|event| if event.key() == "Enter" { event.stop_propagation() }>{name}</button>
            </span>
        }
    }

    fn row(self, position: u32) -> Option<impl IntoView + use<>> {
        let ShaderLine { row, colour } = row_at(self.page, position)?;
        let (store, id, divisor) = (self.store, row.id, self.divisor.get());
        let above = position.checked_sub(1).and_then(|above| row_at(self.page, above));
        let starts_group = self.order.get().sort == ShaderColumn::Stage
            && above.is_some_and(|above| above.row.stage.leads() != row.stage.leads());
        let is_term = store.selection.with(|selection| selection.terms.include.contains(&Term::Shader(id)));
        let click = move |event: MouseEvent| match gesture(&event) {
            Gesture::Replace => store.show_shader(id),
            gesture => {
                store.click(Target { selected: is_term, ..Target::in_scope(Term::Shader(id)) }, gesture)
            }
        };
        let menu = move |event: MouseEvent| {
            event.prevent_default();
            self.menu(id, pointer_px(&event));
        };
        let time = time_cell(row.erg_time_ns, divisor, row.untimed_ergs > 0);
        let untimed = (row.untimed_ergs > 0)
            .then(|| format!("{} of these ergs have no time. The notices say why.", row.untimed_ergs));
        Some(view! {
            <div class="row shader-row" role="row" id=format!("shader-{position}") aria-rowindex=position + 2
                class:starts-group=starts_group class:cursor={self.scroller.cursor.get() == Some(position)}
                aria-selected={(store.shader.get() == Some(id)).to_string()}
                on:click=click on:dblclick=move |_| store.select_shader(id) on:contextmenu=menu>
                <span role="gridcell" class="shader-id">{swatch(colour)}{id.to_string()}</span>
                <span role="gridcell" class="clip" title=row.name.clone()>{crate::names::short(&row.name).to_owned()}</span>
                <span role="gridcell" class="clip muted">{row.stage.long_name()}</span>
                <span role="gridcell" class="number" title=untimed>{time}</span>
                <span role="gridcell" class="number metered">{meter(row.percent_erg_time, colour)}<span>{percent(row.percent_erg_time)}</span></span>
                <span role="gridcell" class="number">{count_cell(row.ergs, divisor)}</span>
            </div>
        })
    }

    fn why_empty(self) -> Option<String> {
        self.page.map(|page| page.total == 0).filter(|&empty| empty)?;
        let otherwise = match self.store.totals.map(|totals| totals.ergs)? {
            0 => "No erg starts in this range of time.",
            _ => "The selected ergs run none of the program's shaders, as with copies and clears.",
        };
        self.store.why_nothing().or(Some(otherwise.to_owned()))
    }
}

#[component]
pub fn ShaderTable() -> impl IntoView {
    let (store, scroller) = (Store::get(), Scroller::new(ROW_PX));
    let order = store.slice(|state| state.order);
    let page = scroller
        .fetch(move || store.api(&format!("shaders?{}&{}", store.selection_query(), encode(&order.get()))));
    let table = Table { store, scroller, page, order, divisor: store.divisor() };
    Effect::new(move || {
        page.map(|page: &Page<ShaderLine>| {
            if page.offset == 0 {
                store.first_shader.set(page.rows.first().map(|line| line.row.id));
            }
            let shown = store.shader.get();
            if let Some(position) = page.rows.iter().position(|line| Some(line.row.id) == shown) {
                scroller.cursor.set(Some(page.offset + position as u32));
            }
        });
    });
    let empty = move || page.error.get().or_else(|| table.why_empty());
    view! {
        <div class="list shader-table" role="grid" tabindex="0" aria-label="Shaders"
            aria-rowcount=move || scroller.total.get() + 1
            aria-busy=move || page.busy.get().to_string()
            aria-activedescendant=move || scroller.active_id("shader")
            on:keydown=move |event| untrack(|| table.key(&event))>
            <div class="head shader-row" role="row" aria-rowindex="1">{COLUMNS.map(|column| table.heading(column)).collect_view()}</div>
            {scroller.view(move |position| table.row(position))}
        </div>
        {move || empty().map(|text| view! { <p class="empty">{text}</p> })}
    }
}
