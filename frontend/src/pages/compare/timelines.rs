//! A typical frame of each side, on one scale. Both move together.

#![cfg(target_arch = "wasm32")]

use std::ops::Range;

use ergscope_api::{Overview, Selection, Term, Terms, Totals};
use leptos::context::Provider;
use leptos::prelude::*;

use super::changes::term;
use super::palette::Palette;
use super::view::Compare;
use crate::browser::fetch::{Remote, encode};
use crate::pages::capture::keys;
use crate::panels::timeline::view::TimelineChart;
use crate::state::page_links::Side;
use crate::state::store::{Linked, Store};
use crate::state::view_state::ViewState;
use crate::widgets::forms::button;

#[derive(Clone, Copy)]
pub struct TypicalFrame {
    pub overview: Remote<Overview>,
    totals: Remote<Totals>,
}

impl TypicalFrame {
    pub fn of(id: Option<String>) -> Self {
        let overview = Remote::new(move || Some(format!("api/v1/captures/{}", id.as_ref()?)));
        let totals = Remote::new(move || {
            overview.map(|it: &Overview| {
                format!("api/v1/captures/{}/totals?{}", it.id, encode(&ViewState::first(it).selection))
            })
        });
        Self { overview, totals }
    }

    /// Where its GPU work lies, so that the sides line up whatever the CPU did before.
    fn span_ns(self) -> Option<Range<u64>> {
        self.totals.map(|it| it.span_ns.clone().or(it.scope.span_ns.clone()).unwrap_or(0..0))
    }
}

/// What the tables have chosen, as a term of this side's capture.
fn marked(compare: Compare, side: Side) -> Option<Term> {
    if compare.url.state.read().shader.is_some() {
        return term(compare.shader.read().as_ref()?, side).cloned();
    }
    let path = compare.pass.get()?;
    let comparison = compare.comparison.read_value();
    term(comparison.passes.iter().find(|pass| pass.name == path)?, side).cloned()
}

fn choose(compare: Compare, side: Side, clicked: Option<Term>) {
    let comparison = compare.comparison.read_value();
    let find =
        |all: &[_]| all.iter().find(|it| clicked.is_some() && term(it, side) == clicked.as_ref()).cloned();
    match find(&comparison.shaders) {
        Some(shader) => compare.choose_shader(&shader, Some(side)),
        None => compare.choose_pass(find(&comparison.passes).map(|pass| pass.name)),
    }
}

fn timeline(compare: Compare, side: Side, overview: Overview, linked: Linked) -> AnyView {
    let url = compare.url;
    let link = format!("c/{}", overview.id);
    let name = overview.name.clone();
    let scope = ViewState::first(&overview).selection.scope;
    let frame = overview.typical_frame.map_or("whole capture".to_owned(), |frame| format!("frame {frame}"));
    let selection = Memo::new(move |_| Selection {
        scope: scope.clone(),
        terms: marked(compare, side).map(Terms::only).unwrap_or_default(),
    });
    let store = Store::linked(overview, selection, linked, compare.overlays);
    let fit = move || url.state.update(|state| (state.from, state.to) = (None, None));
    // Moving one timeline moves both, so one of them takes the keys.
    let tools = (side == Side::Base).then(|| {
        keys::listen_for_moves(store, fit);
        view! { <span class="clip hint">"Drag to pan · W S to zoom"</span>{button("Fit", fit)} }
    });
    let label = if side == Side::Base { "Base" } else { "New" };
    view! {
        <section class="pane side" aria-label=label>
            <div class="bar">
                <strong>{label}</strong>
                <a class="clip" href=link>{name}</a>
                <span class="muted number">{frame}</span>
                {tools}
            </div>
            <Provider value=store><TimelineChart /></Provider>
        </section>
    }
    .into_any()
}

fn both(compare: Compare) -> Option<AnyView> {
    let url = compare.url;
    let [base, new] = compare.frames;
    let sides = [
        (Side::Base, base.overview.value.get()?, base.span_ns()?),
        (Side::New, new.overview.value.get()?, new.span_ns()?),
    ];
    let longest_ns = sides.iter().map(|(.., span)| span.end - span.start).max()?.max(1000);
    let margin_ns = longest_ns / 50;
    let whole_ns = longest_ns + 2 * margin_ns;
    let chosen = url.slice(|state| Some(state.from?..state.to?).filter(|range| !range.is_empty()));
    let view_ns = Signal::derive(move || chosen.get().unwrap_or(0..whole_ns));
    let pointer = StoredValue::new(None);
    let moved = Callback::new(move |ns: Range<u64>| {
        url.state.update(|state| (state.from, state.to) = (Some(ns.start), Some(ns.end)));
    });
    let one = |(side, overview, span): (_, _, Range<u64>)| {
        let clicked = Callback::new(move |term| choose(compare, side, term));
        let origin_ns = span.start.saturating_sub(margin_ns);
        let palette =
            StoredValue::new(compare.comparison.with_value(|it| Palette::new(&it.passes, &it.shaders, side)));
        timeline(
            compare,
            side,
            overview,
            Linked { origin_ns, whole_ns, view_ns, moved, clicked, palette, pointer },
        )
    };
    Some(untrack(|| sides.map(one).into_any()))
}

pub fn view(compare: Compare) -> AnyView {
    let waiting = move || {
        let error =
            compare.frames.iter().find_map(|frame| frame.overview.error.get().or(frame.totals.error.get()));
        view! { <p class="nothing">{error.unwrap_or("Opening the captures…".to_owned())}</p> }.into_any()
    };
    view! { <div class="pane">{move || both(compare).unwrap_or_else(waiting)}</div> }.into_any()
}
