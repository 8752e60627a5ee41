//! The shader table's headings and rows, and what clicks and keys do to them.

#![cfg(target_arch = "wasm32")]

use ergscope_api::names::short;
use ergscope_api::shaders::{Grouping, ShaderColumn, TableLine, TableQuery};
use ergscope_api::{Page, Term};
use ergscope_model::{ProgramId, ShaderId};
use leptos::prelude::*;
use web_sys::{KeyboardEvent, MouseEvent};

use super::columns::{self, Cell, heading, is_number};
use crate::browser::dom::pointer_px;
use crate::browser::fetch::encode;
use crate::browser::remote::Remote;
use crate::geometry::Point;
use crate::state::overlays::Menu;
use crate::state::selecting::{ClickTarget, Gesture};
use crate::state::store::Store;
use crate::state::view_state::CodeTab;
use crate::widgets::colours::{meter, swatch};
use crate::widgets::input::{gesture, opens_menu};
use crate::widgets::virtual_rows::{Scroller, row_at};

/// How far an arrow key scrolls the table sideways.
const SCROLL_STEP_PX: i32 = 100;

#[derive(Clone, Copy)]
pub struct ShaderTable {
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
                let lead = row.shaders.iter().find(|shader| shader.stage.leads()).or(row.shaders.last());
                Self { is_program: true, shader: lead.copied(), program: Some(row.id) }
            }
        }
    }

    fn term(self) -> Option<Term> {
        if self.is_program { self.program.map(Term::Program) } else { self.shader.map(Term::Shader) }
    }
}

/// The query of a request for the table's rows.
pub fn rows_query(store: Store) -> String {
    store
        .state
        .with(|state| [encode(&state.selection), encode(&state.table), encode(&state.grouping)].join("&"))
}

impl ShaderTable {
    fn show(self, subject: Subject, position: u32) {
        self.scroller.cursor.set(Some(position));
        if let Some(shader) = subject.shader {
            self.store.show_code(shader, subject.program);
        }
    }

    fn select(self, subject: Subject, gesture: Gesture) {
        let Some(term) = subject.term() else { return };
        let selected = gesture != Gesture::Replace
            && self.store.selection.read_untracked().terms.include.contains(&term);
        self.store.click(ClickTarget { selected, ..ClickTarget::in_scope(term) }, gesture);
    }

    fn menu(self, subject: Subject, at_px: Point) {
        let menu = |term| Menu {
            at_px,
            target: ClickTarget::in_scope(term),
            shader: subject.shader.filter(|_| !subject.is_program),
        };
        self.store.overlays.menu.set(subject.term().map(menu));
    }

    fn fold(self, subject: Subject) {
        if let Some(program) = subject.program {
            self.store.state.write().grouping.toggled.toggle(program.0);
        }
    }

    /// Ticks a shader, or unticks it. The second tick opens the comparison.
    pub fn pick(self, shader: ShaderId) {
        self.store.state.update(|state| {
            state.picks.toggle(shader);
            match state.picks.0.len() {
                0 => state.pane = CodeTab::Code,
                2 if state.pane == CodeTab::Code => state.pane = CodeTab::SideBySide,
                _ => {}
            }
        });
    }

    pub fn key(self, event: &KeyboardEvent) {
        let moved = self.scroller.move_cursor(event);
        let Some((position, line)) =
            self.scroller.cursor.get().and_then(|position| Some((position, row_at(self.page, position)?)))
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
                let step_px = if key == "ArrowLeft" { -SCROLL_STEP_PX } else { SCROLL_STEP_PX };
                if let Some(rows) = self.scroller.node.get() {
                    rows.set_scroll_left(rows.scroll_left() + step_px);
                }
            }
            _ if opens_menu(event) => self.menu(subject, self.scroller.cursor_px()),
            _ => return,
        }
        event.prevent_default();
    }

    pub fn heading(self, column: ShaderColumn) -> impl IntoView {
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
            table.reverse = table.sort == column && !table.reverse;
            table.sort = column;
        };
        // These keys press the heading's button, and must not also act on the row at the cursor.
        let keep_key = |event: KeyboardEvent| {
            if matches!(event.key().as_str(), "Enter" | " ") {
                event.stop_propagation();
            }
        };
        view! {
            <span role="columnheader" data-column=column.word() class:number=is_number(column) aria-sort=direction>
                <button title=column.declaration().tooltip on:click=choose on:keydown=keep_key>
                    {heading(column)}
                </button>
            </span>
        }
    }

    fn cell(self, line: &TableLine, column: ShaderColumn) -> AnyView {
        let Cell { text, basis, tooltip } = columns::cell(column, line, self.divisor.get());
        let (&TableLine::Shader { colour, .. } | &TableLine::Program { colour, .. }) = line;
        let (class, content) = match column {
            ShaderColumn::ID => ("shader-id", (self.row_control(line), swatch(colour), text).into_any()),
            ShaderColumn::NAME => {
                let short_name = line.shader().and_then(|row| row.short_name.as_deref());
                ("clip", short_name.unwrap_or(short(&text)).to_owned().into_any())
            }
            ShaderColumn::PERCENT_GPU => {
                let bar = meter(line.figures().percent_gpu, colour);
                ("number metered", view! { {bar}<span class=basis>{text}</span> }.into_any())
            }
            _ if is_number(column) => ("number", view! { <span class=basis>{text}</span> }.into_any()),
            _ => ("clip muted", text.into_any()),
        };
        view! { <span role="gridcell" data-column=column.word() class=class title=tooltip>{content}</span> }
            .into_any()
    }

    /// What stands before a row's id: the checkbox that ticks a shader, or the arrow that folds a program.
    fn row_control(self, line: &TableLine) -> AnyView {
        let subject = Subject::of(line);
        let stop = |event: MouseEvent| event.stop_propagation();
        let Some(id) = line.shader().map(|row| row.id) else {
            return view! {
                <span class="twisty" on:click=move |_| self.fold(subject) on:dblclick=stop></span>
            }
            .into_any();
        };
        view! {
            <input type="checkbox" tabindex="-1" aria-label=format!("Compare {id}") title="Compare it (Space)"
                prop:checked=self.picks.read().contains(&id) on:change=move |_| self.pick(id)
                on:click=stop on:dblclick=stop />
        }
        .into_any()
    }

    /// Whether the code pane shows this row's shader.
    fn is_shown(self, subject: Subject) -> bool {
        let program = self.store.state.read_untracked().program;
        subject.shader.is_some()
            && subject.shader == self.store.shader.get()
            && (program.is_none() || subject.program.is_none() || program == subject.program)
    }

    pub fn row(self, position: u32) -> Option<impl IntoView + use<>> {
        let line = row_at(self.page, position)?;
        let subject = Subject::of(&line);
        let is_tree = self.grouping.read().by_program;
        let group = |line: &TableLine| (line.figures().ergs > 0, line.shader().map(|row| row.stage.leads()));
        let above = position.checked_sub(1).and_then(|above| row_at(self.page, above));
        let starts_group = !is_tree
            && self.query.read().sort == ShaderColumn::STAGE
            && above.is_some_and(|above| group(&above) != group(&line));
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

    pub fn why_empty(self) -> Option<String> {
        self.page.map(|page| page.total == 0).filter(|&empty| empty)?;
        let otherwise = match self.store.totals.map(|totals| totals.ergs)? {
            _ if !self.query.read().q.trim().is_empty() => "No shader here matches the filter.",
            _ if self.store.is_import() && self.store.overview.read_value().shaders == 0 => {
                "The imported file names no shaders."
            }
            0 => "No erg starts in this range of time.",
            _ => "The selected ergs run none of the program's shaders, as with copies and clears.",
        };
        self.store
            .why_selection_is_empty()
            .filter(|_| !self.query.read().unused)
            .or(Some(otherwise.to_owned()))
    }

    /// Keeps the code pane and the cursor on the same shader.
    pub fn follow(self, page: &Page<TableLine>) {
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
