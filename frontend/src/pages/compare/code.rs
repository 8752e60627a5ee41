//! The chosen shader's code on one side, or how it differs between them.

#![cfg(target_arch = "wasm32")]

use ergscope_api::Term;
use ergscope_api::code::DiffQuery;
use ergscope_api::compare::Presence;
use leptos::prelude::*;

use super::changes::shader_id;
use super::context::{ComparePage, locate_shader};
use crate::panels::code::diff;
use crate::panels::code::reader::Reader;
use crate::state::page_links::Side;
use crate::state::view_state::CodeView;
use crate::widgets::tabs::tabs;

const TABS: &[(Option<Side>, &str)] = &[(None, "Diff"), (Some(Side::Base), "Base"), (Some(Side::New), "New")];

pub fn view(compare: ComparePage) -> AnyView {
    let url = compare.url;
    let shown = Memo::new(move |_| {
        locate_shader(compare.shader.read().as_ref()?, url.state.read().side.unwrap_or_default())
    });
    let changed = Memo::new(move |_| {
        let shader = compare.shader.get().filter(|shader| shader.presence == Presence::Changed)?;
        let state = url.state.read();
        let base_shader = shader_id(&shader, Side::Base)?;
        let new_shader = shader_id(&shader, Side::New)?;
        Some(DiffQuery {
            base: state.first_capture(Side::Base)?,
            new: state.first_capture(Side::New)?,
            base_shader,
            new_shader,
            form: state.code,
        })
    });
    let has_diff = Memo::new(move |_| changed.read().is_some());
    let tab = Memo::new(move |_| {
        let is_diff = has_diff.get() && url.state.read().side.is_none();
        (!is_diff).then(|| shown.get().map(|(side, _)| side).unwrap_or_default())
    });
    let code_url = Signal::derive(move || {
        let (side, id) = shown.get()?;
        Some(format!("api/v1/captures/{}/shaders/{id}", url.state.read_untracked().first_capture(side)?))
    });
    let code = url.slice(|state| CodeView {
        form: state.code,
        with_assembly: state.assembly == Some(true),
        line: state.line,
    });
    let change = move |CodeView { form, with_assembly, line }| {
        url.state.update(|state| {
            state.code = form;
            state.assembly = with_assembly.then_some(true);
            state.line = line;
        });
    };
    let reader =
        Reader::new(code_url, Signal::stored(None), Signal::stored(None), code, Callback::new(change));
    let choose = move |side| {
        if let Some(shader) = compare.shader.get_untracked() {
            compare.choose_shader(&shader, side);
        }
    };
    let open = move || {
        let (side, id) = shown.get()?;
        let href = compare.viewer_link(side, &Term::Shader(id))?;
        Some(view! { <a class="action" href=href title="With its ergs selected">"Open in the capture"</a> })
    };
    let is_diff = Memo::new(move |_| tab.get().is_none());
    let body = move || match is_diff.get() {
        true => diff::view(changed, move |form| url.state.write().code = Some(form), ""),
        false => untrack(|| reader.view(().into_any())),
    };
    // Only a shader that changed has the first tab, which is the diff.
    let offered_tabs = move || if has_diff.get() { TABS } else { &TABS[1..] };
    view! {
        <section class="code pane" aria-label="Shader code">
            <div class="bar">{move || tabs("Side", offered_tabs(), tab.into(), choose)}{reader.title()}{open}</div>
            {body}
        </section>
    }
    .into_any()
}
