//! The page that sets captures beside each other: from the verdict to the pass, the shader and its code.

#![cfg(target_arch = "wasm32")]

use ergscope_api::compare::{Change, CompareQuery, Comparison};
use ergscope_api::team::{MAX_THRESHOLD_PERCENT, Mode};
use ergscope_api::{Term, Terms};
use ergscope_model::ShaderId;
use leptos::prelude::*;
use leptos::task::spawn_local;

use super::changes::{shader_id, shaders_in};
use super::timelines::{self, TypicalFrame};
use super::{code, table, verdict};
use crate::app::{Visitor, brand, notice, set_title};
use crate::browser::address::InUrl;
use crate::browser::fetch::{Remote, encode};
use crate::state::page_links::{CompareState, Side, ids};
use crate::state::view_state::ViewState;
use crate::team::{capture_tools, share};
use crate::widgets::forms::{button, copy, copyable, modal};
use crate::widgets::overlay_layer::{OverlayLayer, Overlays};
use crate::widgets::splitter::Split;

#[derive(Clone, Copy)]
pub struct Compare {
    pub url: InUrl<CompareState>,
    pub comparison: StoredValue<Comparison>,
    pub pass: Memo<Option<String>>,
    /// Those of the chosen pass.
    pub shaders: Memo<Vec<Change>>,
    /// The shader whose code is shown: the chosen one, else the first of the list.
    pub shader: Memo<Option<Change>>,
    pub frames: [TypicalFrame; 2],
    pub overlays: Overlays,
}

pub fn question(state: &CompareState, pass: Option<String>) -> String {
    encode(&CompareQuery {
        base: state.base.clone(),
        new: state.new.clone(),
        threshold: state.threshold,
        pass,
    })
}

fn side_name(captures: &[String]) -> String {
    match captures {
        [first, rest @ ..] if rest.len() > 1 => format!("{first} and {} more", rest.len()),
        _ => captures.join(", "),
    }
}

/// The shader's id on the wanted side, or on the only side that has it.
pub fn place(shader: &Change, wanted: Side) -> Option<(Side, ShaderId)> {
    [wanted, Side::New, Side::Base].into_iter().find_map(|side| Some((side, shader_id(shader, side)?)))
}

impl Compare {
    fn new(url: InUrl<CompareState>, comparison: Comparison) -> Self {
        let comparison = StoredValue::new(comparison);
        let pass = url.slice(|state| state.pass.clone());
        let shaders = Memo::new(move |_| shaders_in(&comparison.read_value(), pass.read().as_deref()));
        let chosen = url.slice(|state| (state.side.unwrap_or_default(), state.shader));
        let shader = Memo::new(move |_| match chosen.get() {
            (side, id @ Some(_)) => {
                comparison.read_value().shaders.iter().find(|it| shader_id(it, side) == id).cloned()
            }
            _ => shaders.read().first().cloned(),
        });
        let frames =
            [Side::Base, Side::New].map(|side| TypicalFrame::of(url.state.read_untracked().first(side)));
        Self { url, comparison, pass, shaders, shader, frames, overlays: Overlays::default() }
    }

    pub fn frame(self, side: Side) -> TypicalFrame {
        self.frames[usize::from(side == Side::New)]
    }

    pub fn choose_pass(self, pass: Option<String>) {
        self.url.step(|state| (state.pass, state.shader, state.side, state.line) = (pass, None, None, None));
    }

    /// Without a `wanted` side, a changed shader shows its diff.
    pub fn choose_shader(self, shader: &Change, wanted: Option<Side>) {
        let Some((side, id)) = place(shader, wanted.unwrap_or_default()) else { return };
        let is_listed = self.shaders.read_untracked().contains(shader);
        self.url.step(|state| {
            state.side = Some(side).filter(|&it| it == Side::Base || wanted.is_some());
            state.shader = Some(id);
            state.line = None;
            state.pass.take_if(|_| !is_listed);
        });
    }

    /// The viewer's link to a side's capture, with `term` selected.
    pub fn viewer_link(self, side: Side, term: &Term) -> Option<String> {
        let (id, mut view) = self.frame(side).overview.map(|it| (it.id.clone(), ViewState::first(it)))?;
        view.selection.terms = Terms::only(term.clone());
        view.shader = if let Term::Shader(id) = term { Some(*id) } else { None };
        Some(format!("c/{id}?{}", view.query()))
    }

    fn header(self) -> AnyView {
        let url = self.url;
        let visitor = Visitor::get();
        let [base, new] = self.comparison.with_value(|it| [side_name(&it.base), side_name(&it.new)]);
        set_title(&format!("{base} → {new}"));
        let swap = move || {
            url.step(|state| {
                let threshold = state.threshold;
                let pass = state.pass.take();
                *state = CompareState { threshold, pass, ..CompareState::of(&state.new, &state.base) };
            });
        };
        let set_threshold = move |input: web_sys::HtmlInputElement| {
            if input.report_validity() {
                url.step(|state| state.threshold = input.value().parse().ok());
            }
        };
        let sharing = RwSignal::new(false);
        let uncopied = RwSignal::new(false);
        let entry = capture_tools::entry(move || url.state.read_untracked().first(Side::New));
        let shares =
            share::may_share(url.state.with_untracked(|state| [ids(&state.new), ids(&state.base)].concat()));
        let share = move || {
            let mut captures = url.state.with_untracked(|state| [ids(&state.new), ids(&state.base)].concat());
            let mut seen = std::collections::HashSet::new();
            captures.retain(|id| seen.insert(id.clone()));
            share::dialog(captures, url.link(), move || sharing.set(false))
        };
        let copy_link = move |_| {
            spawn_local(async move {
                if copy(&url.link()).await {
                    self.overlays.toast("Link copied. It opens this exact view.");
                } else {
                    uncopied.set(true);
                }
            });
        };
        let by_hand =
            move || modal("Copy this link", move || uncopied.set(false), copyable("Link", url.link()));
        view! {
            <header>
                {brand()}
                <h1 class="clip">{base}<span class="muted">" → "</span>{new}</h1>
                {move || entry.map(capture_tools::labels)}
                <label class="threshold pushed" title="The least change that counts">
                    "Threshold"
                    <input type="number" min="0.1" max=MAX_THRESHOLD_PERCENT step="any" required
                        value=self.comparison.read_value().threshold_percent
                        on:change:target=move |event| set_threshold(event.target()) />
                    "%"
                </label>
                {button("Swap sides", swap)}
                {move || shares.get().then(|| button("Share", move || sharing.set(true)))}
                {(visitor.mode() == Mode::Shared).then(capture_tools::shared_tag)}
                <button class="action primary" on:click=copy_link>"Copy link"</button>
            </header>
            {move || sharing.get().then(share)}
            {move || uncopied.get().then(by_hand)}
        }
        .into_any()
    }

    fn view(self) -> AnyView {
        let columns = Split::new("Width of the changes", 50.0);
        let left = Split::new("Height of the passes", 58.0);
        let right = Split::new("Height of the timelines", 58.0);
        view! {
            {self.header()}
            {verdict::view(self)}
            <main class="split" style:grid-template-columns=move || columns.template()>
                <div class="split" style:grid-template-rows=move || left.template()>
                    {table::passes(self)}{left.edge(false)}{table::contents(self)}
                </div>
                {columns.edge(true)}
                <div class="split" style:grid-template-rows=move || right.template()>
                    {timelines::view(self)}{right.edge(false)}{code::view(self)}
                </div>
            </main>
            <OverlayLayer overlays=self.overlays />
        }
        .into_any()
    }
}

pub fn page() -> AnyView {
    provide_context(crate::charts::canvas::Theme::watch());
    let url = InUrl::<CompareState>::follow();
    let asked = url.slice(|it| (!it.base.is_empty() && !it.new.is_empty()).then(|| question(it, None)));
    let comparison = Remote::<Comparison>::new(move || Some(format!("api/v1/compare?{}", asked.get()?)));
    let why_not = move || {
        let usual = match *asked.read() {
            Some(_) => "Comparing the captures…",
            None => "Nothing to compare. In the list of captures, tick a base and a new one.",
        };
        url.problem.get().or(comparison.error.get()).unwrap_or(usual.to_owned())
    };
    (move || match comparison.value.get().filter(|_| !comparison.busy.get()) {
        Some(comparison) => untrack(|| Compare::new(url, comparison).view()),
        None => notice(why_not),
    })
    .into_any()
}
