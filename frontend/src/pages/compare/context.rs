//! What the parts of the comparison page share: the comparison, and the pass and the shader that are chosen in it.

#![cfg(target_arch = "wasm32")]

use std::ops::Range;

use ergscope_api::compare::{Change, CompareQuery, Comparison};
use ergscope_api::{Overview, Term, Terms, Totals};
use ergscope_model::ShaderId;
use leptos::prelude::*;

use super::changes::{shader_id, shaders_in};
use crate::browser::address::UrlState;
use crate::browser::fetch::encode;
use crate::browser::remote::Remote;
use crate::state::overlays::Overlays;
use crate::state::page_links::{CompareState, Side};
use crate::state::view_state::ViewState;

/// The capture that stands for one side, and the totals of the frame on which it opens.
#[derive(Clone, Copy)]
pub struct TypicalFrame {
    pub overview: Remote<Overview>,
    pub totals: Remote<Totals>,
}

impl TypicalFrame {
    pub fn of(id: Option<String>) -> Self {
        let overview = Remote::new(move || Some(format!("api/v1/captures/{}", id.as_ref()?)));
        let totals = Remote::new(move || {
            overview.map(|overview: &Overview| {
                format!(
                    "api/v1/captures/{}/totals?{}",
                    overview.id,
                    encode(&ViewState::first(overview).selection)
                )
            })
        });
        Self { overview, totals }
    }

    /// Where its GPU work lies, so that the sides line up whatever the CPU did before.
    pub fn span_ns(self) -> Option<Range<u64>> {
        self.totals.map(|totals| totals.span_ns.clone().or(totals.scope.span_ns.clone()).unwrap_or(0..0))
    }
}

#[derive(Clone, Copy)]
pub struct ComparePage {
    pub url: UrlState<CompareState>,
    pub comparison: StoredValue<Comparison>,
    pub pass: Memo<Option<String>>,
    /// The shaders that run in the chosen pass.
    pub shaders: Memo<Vec<Change>>,
    /// The shader whose code is shown: the chosen one, else the first of the list.
    pub shader: Memo<Option<Change>>,
    /// The base's frame, and the new side's.
    pub frames: [TypicalFrame; 2],
    pub overlays: Overlays,
}

/// The query of a request for the comparison, or for the ergs of one `pass` in it.
pub fn compare_query(state: &CompareState, pass: Option<String>) -> String {
    encode(&CompareQuery {
        base: state.base.clone(),
        new: state.new.clone(),
        threshold: state.threshold,
        pass,
    })
}

/// The shader's id on the wanted side, or on the only side that has it.
pub fn locate_shader(shader: &Change, wanted: Side) -> Option<(Side, ShaderId)> {
    [wanted, Side::New, Side::Base].into_iter().find_map(|side| Some((side, shader_id(shader, side)?)))
}

impl ComparePage {
    pub fn new(url: UrlState<CompareState>, comparison: Comparison) -> Self {
        let comparison = StoredValue::new(comparison);
        let pass = url.slice(|state| state.pass.clone());
        let shaders = Memo::new(move |_| shaders_in(&comparison.read_value(), pass.read().as_deref()));
        let chosen = url.slice(|state| (state.side.unwrap_or_default(), state.shader));
        let shader = Memo::new(move |_| match chosen.get() {
            (side, id @ Some(_)) => {
                comparison.read_value().shaders.iter().find(|shader| shader_id(shader, side) == id).cloned()
            }
            _ => shaders.read().first().cloned(),
        });
        let frames = [Side::Base, Side::New]
            .map(|side| TypicalFrame::of(url.state.read_untracked().first_capture(side)));
        Self { url, comparison, pass, shaders, shader, frames, overlays: Overlays::default() }
    }

    pub fn frame(self, side: Side) -> TypicalFrame {
        self.frames[usize::from(side == Side::New)]
    }

    pub fn choose_pass(self, pass: Option<String>) {
        self.url.navigate(|state| {
            state.pass = pass;
            state.shader = None;
            state.side = None;
            state.line = None;
        });
    }

    /// Without a `wanted` side, a changed shader shows its diff.
    pub fn choose_shader(self, shader: &Change, wanted: Option<Side>) {
        let Some((side, id)) = locate_shader(shader, wanted.unwrap_or_default()) else { return };
        let is_listed = self.shaders.read_untracked().contains(shader);
        self.url.navigate(|state| {
            state.side = Some(side).filter(|&side| side == Side::Base || wanted.is_some());
            state.shader = Some(id);
            state.line = None;
            state.pass.take_if(|_| !is_listed);
        });
    }

    /// The viewer's link to a side's capture, with `term` selected.
    pub fn viewer_link(self, side: Side, term: &Term) -> Option<String> {
        let (id, mut view) =
            self.frame(side).overview.map(|overview| (overview.id.clone(), ViewState::first(overview)))?;
        view.selection.terms = Terms::only(term.clone());
        view.shader = if let Term::Shader(id) = term { Some(*id) } else { None };
        Some(format!("c/{id}?{}", view.query()))
    }
}
