//! The viewer's state, which every panel reads and changes, and which is kept in the URL.

#![cfg(target_arch = "wasm32")]

use std::ops::Range;

use ergscope_api::{Overview, Scope, Selection, Term, Terms, Totals};
use ergscope_model::{ProgramId, ShaderId};
use leptos::prelude::*;

use super::axes::Axis;
use super::selecting::{self, Gesture, Target};
use super::view_state::{Chart, ViewState};
use crate::browser::address::{self, URL_DELAY};
use crate::browser::fetch::{Remote, encode};
use crate::pages::compare::palette::Palette;
use crate::widgets::overlay_layer::Overlays;

#[derive(Clone, Copy)]
pub struct Store {
    pub overview: StoredValue<Overview>,
    pub state: RwSignal<ViewState>,
    pub selection: Memo<Selection>,
    pub totals: Remote<Totals>,
    /// The shader whose code is shown.
    pub shader: Memo<Option<ShaderId>>,
    pub first_shader: RwSignal<Option<ShaderId>>,
    /// Counts the selections made outside the tree, which the tree then brings into sight.
    pub reveals: RwSignal<u32>,
    /// Where the pointer is over the chart, as a fraction of its width.
    pub pointer: StoredValue<Option<f64>>,
    pub overlays: Overlays,
    pub linked: Option<Linked>,
}

/// What ties a timeline to another one. The page around them then owns the URL and the selection.
#[derive(Clone, Copy)]
pub struct Linked {
    /// The time in this capture from which the shared view counts.
    pub origin_ns: u64,
    pub whole_ns: u64,
    pub view_ns: Signal<Range<u64>>,
    pub moved: Callback<Range<u64>>,
    /// Takes the pass or the shader under a click.
    pub clicked: Callback<Option<Term>>,
    pub palette: StoredValue<Palette>,
    pub pointer: StoredValue<Option<f64>>,
}

fn state_in(query: &str, overview: &Overview, overlays: Overlays) -> ViewState {
    let parsed = ViewState::parse(query);
    let warn = |error| {
        overlays
            .warning
            .set(Some(format!("This link could not be followed: {error}. A typical frame is shown.")))
    };
    parsed.map_err(warn).ok().flatten().unwrap_or_else(|| ViewState::first(overview))
}

impl Store {
    pub fn new(overview: Overview) -> Self {
        let overlays = Overlays::default();
        let state = state_in(&address::current_query(), &overview, overlays);
        let store = Self::with(overview, state, overlays, None);
        store.follow_url();
        store
    }

    pub fn linked(
        overview: Overview,
        selection: Memo<Selection>,
        linked: Linked,
        overlays: Overlays,
    ) -> Self {
        let state = ViewState { selection: selection.get_untracked(), ..ViewState::default() };
        let store = Self::with(overview, state, overlays, Some(linked));
        Effect::new(move || store.state.write().selection = selection.get());
        store
    }

    fn with(overview: Overview, state: ViewState, overlays: Overlays, linked: Option<Linked>) -> Self {
        let state = RwSignal::new(state);
        let selection = Memo::new(move |_| state.with(|state| state.selection.clone()));
        let id = overview.id.clone();
        let first_shader = RwSignal::new(None);
        Self {
            overview: StoredValue::new(overview),
            state,
            selection,
            totals: Remote::new(move || {
                linked.is_none().then(|| format!("api/v1/captures/{id}/totals?{}", encode(&selection.get())))
            }),
            shader: Memo::new(move |_| state.with(|state| state.shader).or_else(|| first_shader.get())),
            first_shader,
            reveals: RwSignal::new(0),
            pointer: linked.map_or_else(|| StoredValue::new(None), |linked| linked.pointer),
            overlays,
            linked,
        }
    }

    pub fn get() -> Self {
        expect_context()
    }

    fn follow_url(self) {
        window_event_listener(leptos::ev::popstate, move |_| self.show(&address::current_query()));
        Effect::new(move |timer: Option<Option<TimeoutHandle>>| {
            self.state.track();
            timer.flatten().iter().for_each(TimeoutHandle::clear);
            set_timeout_with_handle(move || self.write_url(false), URL_DELAY).ok()
        });
    }

    fn show(self, query: &str) {
        self.state.set(self.overview.with_value(|overview| state_in(query, overview, self.overlays)));
    }

    /// Goes to the view of a link's query, as a step that Back undoes.
    pub fn restore(self, query: &str) {
        self.write_url(false);
        self.show(query);
        self.write_url(true);
        self.reveals.update(|count| *count += 1);
    }

    fn write_url(self, new_entry: bool) {
        address::write(&self.link(), new_entry);
    }

    pub fn link(self) -> String {
        format!("{}?{}", address::page(), self.state.with_untracked(ViewState::query))
    }

    /// The URL of a documented route.
    pub fn api(self, route: &str) -> String {
        self.overview.with_value(|overview| format!("api/v1/captures/{}/{route}", overview.id))
    }

    /// The URL of a route that only this viewer uses.
    pub fn viewer_api(self, route: &str) -> String {
        self.overview.with_value(|overview| format!("api/viewer/captures/{}/{route}", overview.id))
    }

    pub fn selection_query(self) -> String {
        self.selection.with(encode)
    }

    /// A part of the state, which wakes its readers only when that part changes.
    pub fn slice<T: PartialEq + Send + Sync + 'static>(self, read: fn(&ViewState) -> T) -> Memo<T> {
        Memo::new(move |_| self.state.with(read))
    }

    /// Makes a step that Back undoes. With `follow`, the charts move to the new scope.
    pub fn set_selection(self, selection: Selection, follow: bool) {
        let rescoped = self.selection.with_untracked(|old| old.scope != selection.scope);
        let time_ns = untrack(|| self.range(Axis::Time));
        let ergs = untrack(|| self.range(Axis::Ergs));
        let is_step = self.selection.with_untracked(|old| *old != selection);
        self.write_url(false);
        self.state.update(|state| {
            if follow {
                state.time_ns = None;
                state.ergs = None;
            } else if rescoped {
                (state.time_ns, state.ergs) =
                    if state.chart == Chart::Timeline { (time_ns, None) } else { (None, ergs) };
            }
            let shader = selection
                .terms
                .include
                .iter()
                .rev()
                .find_map(|term| if let Term::Shader(id) = term { Some(*id) } else { None });
            if shader != state.shader {
                state.shader = shader;
                state.program = None;
                state.code.line = None;
            }
            state.selection = selection;
            state.targets.after = None;
        });
        self.write_url(is_step);
    }

    pub fn set_scope(self, scope: Scope, follow: bool) {
        self.set_selection(self.selection.with_untracked(|old| selecting::rescope(old, scope)), follow);
    }

    /// For a click in the tree, which already has its row in sight.
    pub fn click_quietly(self, target: Target, gesture: Gesture) {
        self.set_selection(
            self.selection.with_untracked(|old| selecting::click(old, target, gesture)),
            false,
        );
    }

    pub fn click(self, target: Target, gesture: Gesture) {
        self.click_quietly(target, gesture);
        self.reveals.update(|count| *count += 1);
    }

    pub fn select_shader(self, shader: ShaderId) {
        self.click(Target::in_scope(Term::Shader(shader)), Gesture::Replace);
    }

    /// The scope stays if it holds the erg, and else becomes the whole capture.
    pub fn select_erg(self, erg: u32) {
        let ids = untrack(|| self.totals.map(|totals| totals.scope.ids.clone())).flatten();
        let is_inside = ids.is_some_and(|ids| ids.contains(&erg));
        let scope = if is_inside { self.selection.read_untracked().scope.clone() } else { Scope::All };
        self.set_selection(Selection { scope, terms: Terms::only(Term::erg(erg)) }, !is_inside);
        self.reveals.update(|count| *count += 1);
    }

    pub fn show_within(self, shader: ShaderId, program: Option<ProgramId>) {
        if self.state.with_untracked(|state| (state.shader, state.program)) != (Some(shader), program) {
            self.state.update(|state| {
                (state.shader, state.program, state.code.line) = (Some(shader), program, None)
            });
        }
    }

    /// Why every panel is empty, if the selection holds no erg.
    pub fn why_nothing(self) -> Option<String> {
        let text = match (&self.selection.read().scope, self.totals.map(|totals| totals.ergs)?) {
            (Scope::None, _) => {
                "Nothing is selected. Click a frame in the strip, or a pass or an erg in the timeline."
            }
            (_, 0) if self.is_import() && self.overview.read_value().ergs == 0 => {
                "The imported file lists no single draws or kernels."
            }
            (Scope::Time(_), 0) if self.selection.read().terms.is_empty() => return None,
            (_, 0) => {
                "No erg in this scope matches the selection. Choose other frames, or the whole capture."
            }
            _ => return None,
        };
        Some(text.to_owned())
    }

    pub fn is_import(self) -> bool {
        self.overview.read_value().about.imported_from.is_some()
    }

    /// The number of frames that the tables divide by, where they show means.
    pub fn divisor(self) -> Memo<Option<f64>> {
        let mean = self.slice(|state| state.mean);
        Memo::new(move |_| {
            self.totals
                .map(|totals| totals.scope.frames)
                .flatten()
                .filter(|&frames| frames > 1 && mean.get())
                .map(f64::from)
        })
    }
}
