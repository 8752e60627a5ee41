//! A typical frame of each side, on one scale. Both move together.

#![cfg(target_arch = "wasm32")]

use std::ops::Range;

use ergscope_api::{Overview, Selection, Term, Terms};
use leptos::context::Provider;
use leptos::prelude::*;

use super::changes::term;
use super::context::ComparePage;
use super::palette::Palette;
use crate::charts::keys::listen_for_keys;
use crate::panels::timeline::view::TimelineChart;
use crate::state::page_links::Side;
use crate::state::store::{ColourOf, LinkedTimeline, Store};
use crate::state::view_state::ViewState;
use crate::state::words::Words;
use crate::widgets::forms::button;

/// Frames that are shorter than this are shown as if they were this long.
const MIN_FRAME_NS: u64 = 1000;
/// The room on either side of the longer frame is its length divided by this.
const MARGIN_DIVISOR: u64 = 50;

/// What the tables have chosen, as a term of this side's capture.
fn marked(compare: ComparePage, side: Side) -> Option<Term> {
    if compare.url.state.read().shader.is_some() {
        return term(compare.shader.read().as_ref()?, side).cloned();
    }
    let path = compare.pass.get()?;
    let comparison = compare.comparison.read_value();
    term(comparison.passes.iter().find(|pass| pass.name == path)?, side).cloned()
}

fn choose(compare: ComparePage, side: Side, clicked: Option<Term>) {
    let comparison = compare.comparison.read_value();
    let find =
        |all: &[_]| all.iter().find(|row| clicked.is_some() && term(row, side) == clicked.as_ref()).cloned();
    match find(&comparison.shaders) {
        Some(shader) => compare.choose_shader(&shader, Some(side)),
        None => compare.choose_pass(find(&comparison.passes).map(|pass| pass.name)),
    }
}

fn timeline(compare: ComparePage, side: Side, overview: Overview, linked: LinkedTimeline) -> AnyView {
    let url = compare.url;
    let link = format!("c/{}", overview.id);
    let name = overview.name.clone();
    let scope = ViewState::first(&overview).selection.scope;
    let word = Words::of(&overview).frame;
    let frame = overview.typical_frame.map_or("whole capture".to_owned(), |frame| format!("{word} {frame}"));
    let selection = Memo::new(move |_| Selection {
        scope: scope.clone(),
        terms: marked(compare, side).map(Terms::only).unwrap_or_default(),
    });
    let store = Store::linked(overview, selection, linked, compare.overlays);
    let fit = move || {
        url.state.update(|state| {
            state.from = None;
            state.to = None;
        })
    };
    // Moving one timeline moves both, so one of them takes the keys.
    let tools = (side == Side::Base).then(|| {
        listen_for_keys(store, move |key| {
            let is_fit = key == "f";
            if is_fit {
                fit();
            }
            is_fit
        });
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

fn both(compare: ComparePage) -> Option<AnyView> {
    let url = compare.url;
    let [base, new] = compare.frames;
    let sides = [
        (Side::Base, base.overview.value.get()?, base.span_ns()?),
        (Side::New, new.overview.value.get()?, new.span_ns()?),
    ];
    let longest_ns = sides.iter().map(|(.., span)| span.end - span.start).max()?.max(MIN_FRAME_NS);
    let margin_ns = longest_ns / MARGIN_DIVISOR;
    let whole_ns = longest_ns + 2 * margin_ns;
    let chosen = url.slice(|state| Some(state.from?..state.to?).filter(|range| !range.is_empty()));
    let view_ns = Signal::derive(move || chosen.get().unwrap_or(0..whole_ns));
    let pointer = StoredValue::new(None);
    let moved = Callback::new(move |ns: Range<u64>| {
        url.state.update(|state| {
            state.from = Some(ns.start);
            state.to = Some(ns.end);
        });
    });
    let one = |(side, overview, span): (_, _, Range<u64>)| {
        let clicked = Callback::new(move |term| choose(compare, side, term));
        let origin_ns = span.start.saturating_sub(margin_ns);
        let palette = compare.comparison.with_value(|both| Palette::new(&both.passes, &both.shaders, side));
        let colour_of = StoredValue::new(
            Box::new(move |event: &ergscope_api::TileBox| palette.colour(event)) as Box<ColourOf>,
        );
        timeline(
            compare,
            side,
            overview,
            LinkedTimeline { origin_ns, whole_ns, view_ns, moved, clicked, colour_of, pointer },
        )
    };
    Some(untrack(|| sides.map(one).into_any()))
}

pub fn view(compare: ComparePage) -> AnyView {
    let waiting = move || {
        let error =
            compare.frames.iter().find_map(|frame| frame.overview.error.get().or(frame.totals.error.get()));
        view! { <p class="nothing">{error.unwrap_or("Opening the captures…".to_owned())}</p> }.into_any()
    };
    view! { <div class="pane">{move || both(compare).unwrap_or_else(waiting)}</div> }.into_any()
}
