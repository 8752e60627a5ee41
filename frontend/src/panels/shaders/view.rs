//! The shaders of the selected ergs, or of the whole program, flat or under their programs.

#![cfg(target_arch = "wasm32")]

use std::time::Duration;

use ergscope_api::shaders::{Grouping, ShaderColumn, TableLine, TableQuery};
use ergscope_api::{Page, Term};
use ergscope_model::{ProgramId, ShaderId};
use leptos::html::Div;
use leptos::prelude::*;
use web_sys::{KeyboardEvent, MouseEvent};

use super::columns::{self, Cell, heading, is_number};
use super::toolbar;
use crate::browser::fetch::{Remote, encode};
use crate::state::selecting::{Gesture, Target};
use crate::state::store::Store;
use crate::state::view_state::Pane;
use crate::widgets::basic::{gesture, meter, swatch};
use crate::widgets::overlay_layer::{Menu, pointer_px};
use crate::widgets::virtual_rows::{Scroller, opens_menu, row_at};

const ROW_PX: f64 = 22.0;
const ASK_AGAIN: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub struct Table {
    pub store: Store,
    pub scroller: Scroller,
    pub page: Remote<Page<TableLine>>,
    pub query: Memo<TableQuery>,
    pub grouping: Memo<Grouping>,
    pub columns: Memo<Vec<ShaderColumn>>,
    pub picks: Memo<Vec<ShaderId>>,
    pub divisor: Memo<Option<f64>>,
}

/// What a row selects, the shader whose code stands for it, and its program.
#[derive(Clone, Copy)]
struct Subject {
    is_program: bool,
    shader: Option<ShaderId>,
    program: Option<ProgramId>,
}

impl Subject {
    fn of(line: &TableLine) -> Self {
        match line {
            TableLine::Shader { row, program, .. } => {
                Self { is_program: false, shader: Some(row.id), program: *program }
            }
            TableLine::Program { row, .. } => {
                let lead = row.shaders.iter().find(|it| it.stage.leads()).or(row.shaders.last());
                Self { is_program: true, shader: lead.copied(), program: Some(row.id) }
            }
        }
    }

    fn term(self) -> Option<Term> {
        if self.is_program { self.program.map(Term::Program) } else { self.shader.map(Term::Shader) }
    }
}

pub fn question(store: Store) -> String {
    store
        .state
        .with(|state| [encode(&state.selection), encode(&state.table), encode(&state.grouping)].join("&"))
}

impl Table {
    fn show(self, subject: Subject, position: u32) {
        self.scroller.cursor.set(Some(position));
        subject.shader.inspect(|&shader| self.store.show_within(shader, subject.program));
    }

    fn select(self, subject: Subject, gesture: Gesture) {
        let Some(term) = subject.term() else { return };
        let selected = gesture != Gesture::Replace
            && self.store.selection.read_untracked().terms.include.contains(&term);
        self.store.click(Target { selected, ..Target::in_scope(term) }, gesture);
    }

    fn menu(self, subject: Subject, at_px: (f64, f64)) {
        let menu = |term| Menu {
            at_px,
            target: Target::in_scope(term),
            shader: subject.shader.filter(|_| !subject.is_program),
        };
        self.store.overlays.menu.set(subject.term().map(menu));
    }

    fn fold(self, subject: Subject) {
        subject.program.inspect(|program| self.store.state.write().grouping.toggled.toggle(program.0));
    }

    /// The second tick opens the comparison.
    pub fn pick(self, shader: ShaderId) {
        self.store.state.update(|state| {
            state.picks.toggle(shader);
            match state.picks.0.len() {
                0 => state.pane = Pane::Code,
                2 if state.pane == Pane::Code => state.pane = Pane::SideBySide,
                _ => {}
            }
        });
    }

    fn key(self, event: &KeyboardEvent) {
        let moved = self.scroller.step(event);
        let Some((position, line)) =
            self.scroller.cursor.get().and_then(|it| Some((it, row_at(self.page, it)?)))
        else {
            return;
        };
        let subject = Subject::of(&line);
        match (event.key().as_str(), &line) {
            _ if moved.is_some() => self.show(subject, position),
            ("Enter", _) => self.select(subject, Gesture::Replace),
            (" ", TableLine::Shader { row, .. }) => self.pick(row.id),
            ("ArrowRight", TableLine::Program { is_open: false, .. })
            | ("ArrowLeft", TableLine::Program { is_open: true, .. }) => self.fold(subject),
            (key @ ("ArrowLeft" | "ArrowRight"), _) => {
                let step_px = if key == "ArrowLeft" { -100 } else { 100 };
                self.scroller.node.get().inspect(|rows| rows.set_scroll_left(rows.scroll_left() + step_px));
            }
            _ if opens_menu(event) => self.menu(subject, self.scroller.cursor_px()),
            _ => return,
        }
        event.prevent_default();
    }

    fn heading(self, column: ShaderColumn) -> impl IntoView {
        let direction = move || {
            let query = self.query.read();
            (query.sort == column).then_some(if query.reverse == is_number(column) {
                "ascending"
            } else {
                "descending"
            })
        };
        let choose = move |_| {
            let table = &mut self.store.state.write().table;
            (table.sort, table.reverse) = (column, table.sort == column && !table.reverse);
        };
        view! {
            <span role="columnheader" data-column=column.word() class:number=is_number(column) aria-sort=direction>
                <button title=column.declaration().tooltip on:click=choose on:keydown=|event| if ["Enter", " "].contains(&&*event.key()) { event.stop_propagation() }>{heading(column)}</button>
            </span>
        }
    }

    fn cell(self, line: &TableLine, column: ShaderColumn) -> AnyView {
        let Cell { text, basis, tooltip } = columns::cell(column, line, self.divisor.get());
        let subject = Subject::of(line);
        let (&TableLine::Shader { colour, .. } | &TableLine::Program { colour, .. }) = line;
        let stop = |event: MouseEvent| event.stop_propagation();
        let (class, content) = match (column, line.shader().map(|row| row.id)) {
            (ShaderColumn::ID, Some(id)) => ("shader-id", view! {
                <input type="checkbox" tabindex="-1" aria-label=format!("Compare {id}") title="Compare it (Space)"
                    prop:checked=self.picks.read().contains(&id) on:change=move |_| self.pick(id) on:click=stop on:dblclick=stop />
                {swatch(colour)}{text}
            }.into_any()),
            (ShaderColumn::ID, None) => ("shader-id", view! {
                <span class="twisty" on:click=move |_| self.fold(subject) on:dblclick=stop></span>{swatch(colour)}{text}
            }.into_any()),
            (ShaderColumn::NAME, _) => ("clip", ergscope_api::names::short(&text).to_owned().into_any()),
            (ShaderColumn::PERCENT_GPU, _) => ("number metered", view! { {meter(line.figures().percent_gpu, colour)}<span class=basis>{text}</span> }.into_any()),
            _ if is_number(column) => ("number", view! { <span class=basis>{text}</span> }.into_any()),
            _ => ("clip muted", text.into_any()),
        };
        view! { <span role="gridcell" data-column=column.word() class=class title=tooltip>{content}</span> }
            .into_any()
    }

    fn is_shown(self, subject: Subject) -> bool {
        let program = self.store.state.read_untracked().program;
        subject.shader.is_some()
            && subject.shader == self.store.shader.get()
            && (program.is_none() || subject.program.is_none() || program == subject.program)
    }

    fn row(self, position: u32) -> Option<impl IntoView + use<>> {
        let line = row_at(self.page, position)?;
        let subject = Subject::of(&line);
        let is_tree = self.grouping.read().by_program;
        let group = |line: &TableLine| (line.figures().ergs > 0, line.shader().map(|row| row.stage.leads()));
        let above = position.checked_sub(1).and_then(|above| row_at(self.page, above));
        let starts_group = !is_tree
            && self.query.read().sort == ShaderColumn::STAGE
            && above.is_some_and(|it| group(&it) != group(&line));
        let is_cursor = self.scroller.cursor.get() == Some(position);
        let click = move |event: MouseEvent| match gesture(&event) {
            Gesture::Replace => self.show(subject, position),
            gesture => self.select(subject, gesture),
        };
        let menu = move |event: MouseEvent| {
            event.prevent_default();
            self.show(subject, position);
            self.menu(subject, pointer_px(&event));
        };
        let expanded =
            if let TableLine::Program { is_open, .. } = line { Some(is_open.to_string()) } else { None };
        let level = if subject.program.is_some() && !subject.is_program { 2 } else { 1 };
        Some(view! {
            <div class="row shader-row" role="row" id=format!("shader-{position}") aria-rowindex=position + 2
                aria-expanded=expanded
                class:starts-group=starts_group class:cursor=is_cursor class:unused={line.figures().ergs == 0}
                aria-selected={(self.is_shown(subject) && (is_cursor || !is_tree)).to_string()}
                on:click=click on:dblclick=move |_| self.select(subject, Gesture::Replace) on:contextmenu=menu>
                {self.columns.read().iter().map(|&column| self.cell(&line, column)).collect_view()}
            </div>
        }.attr("aria-level", is_tree.then_some(level)))
    }

    fn why_empty(self) -> Option<String> {
        self.page.map(|page| page.total == 0).filter(|&empty| empty)?;
        let otherwise = match self.store.totals.map(|totals| totals.ergs)? {
            _ if !self.query.read().q.trim().is_empty() => "No shader here matches the filter.",
            _ if self.store.is_import() && self.store.overview.read_value().shaders == 0 => {
                "The imported file names no shaders."
            }
            0 => "No erg starts in this range of time.",
            _ => "The selected ergs run none of the program's shaders, as with copies and clears.",
        };
        self.store.why_nothing().filter(|_| !self.query.read().unused).or(Some(otherwise.to_owned()))
    }

    /// Keeps the code pane and the cursor on the same shader.
    fn follow(self, page: &Page<TableLine>) {
        if page.offset == 0 {
            self.store.first_shader.set(page.rows.first().and_then(|line| Subject::of(line).shader));
        }
        let shown = (page.offset..).zip(&page.rows).filter(|(_, line)| self.is_shown(Subject::of(line)));
        let shown: Vec<_> = shown.map(|(position, _)| Some(position)).collect();
        if let Some(&first) = shown.first().filter(|_| !shown.contains(&self.scroller.cursor.get_untracked()))
        {
            self.scroller.cursor.set(first);
        }
    }
}

#[component]
pub fn ShaderTable() -> impl IntoView {
    let store = Store::get();
    let scroller = Scroller::new(ROW_PX);
    let head = NodeRef::<Div>::new();
    let page = scroller.fetch(move || store.viewer_api(&format!("shader-table?{}", question(store))));
    let table = Table {
        store,
        scroller,
        page,
        query: store.slice(|state| state.table.clone()),
        grouping: store.slice(|state| state.grouping.clone()),
        columns: store.slice(|state| columns::shown(state.columns.as_ref())),
        picks: store.slice(|state| state.picks.0.clone()),
        divisor: store.divisor(),
    };
    Effect::new(move || {
        page.map(|page| table.follow(page));
    });
    Effect::new(move |timer: Option<Option<TimeoutHandle>>| {
        timer.flatten().iter().for_each(TimeoutHandle::clear);
        page.map(|page| page.is_pending).filter(|&is_pending| is_pending)?;
        set_timeout_with_handle(move || page.refresh(), ASK_AGAIN).ok()
    });
    Effect::new(move || {
        head.get().inspect(|head| head.set_scroll_left(scroller.left_px.get()));
    });
    // A heading that gets the focus scrolls itself into sight.
    let follow_head = move |_| {
        let both = head.get_untracked().zip(scroller.node.get_untracked());
        both.inspect(|(head, rows)| rows.set_scroll_left(head.scroll_left()));
    };
    let widths = move || {
        let width = |&column: &ShaderColumn| match column.declaration().width_px {
            px if column == ShaderColumn::NAME => format!("minmax({px}px, 1fr)"),
            px => format!("{px}px"),
        };
        table.columns.read().iter().map(width).collect::<Vec<_>>().join(" ")
    };
    let least_px = move || {
        format!("{}px", table.columns.read().iter().map(|&it| it.declaration().width_px + 8).sum::<u32>() + 6)
    };
    let empty = move || page.error.get().or_else(|| table.why_empty());
    view! {
        {toolbar::view(table)}
        <div class="list shader-table" role=move || if table.grouping.read().by_program { "treegrid" } else { "grid" }
            tabindex="0" aria-label="Shaders" style=("--columns", widths) style=("--least", least_px)
            aria-rowcount=move || scroller.total.get() + 1
            aria-busy=move || page.busy.get().to_string()
            aria-activedescendant=move || scroller.active_id("shader")
            on:keydown=move |event| untrack(|| table.key(&event))>
            <div class="head" role="presentation" node_ref=head on:focusin=follow_head>
                <div class="shader-row" role="row" aria-rowindex="1">
                    {move || table.columns.read().iter().map(|&column| table.heading(column)).collect_view()}
                </div>
            </div>
            {scroller.view(("rowgroup", "Rows", None), move |position| table.row(position))}
        </div>
        {move || empty().map(|text| view! { <p class="empty">{text}</p> })}
    }
}
