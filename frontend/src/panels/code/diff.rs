//! The lines in which the code of two shaders differs.

#![cfg(target_arch = "wasm32")]

use ergscope_api::code::{CodeDiff, DiffLine, DiffQuery, Form};
use ergscope_model::units::count;
use leptos::prelude::*;

use super::lines::{LINE_PX, pieces};
use super::listing::{Piece, coloured};
use super::reader::form_chooser;
use crate::browser::fetch::encode;
use crate::browser::remote::{Remote, aria_busy};
use crate::widgets::virtual_rows::{ListAria, Scroller};

fn row(DiffLine { base, new, text }: &DiffLine, form: Form) -> impl IntoView + use<> {
    let (class, sign, words) = match (base, new) {
        (None, None) => ("skipped", "⋯", vec![Piece::comment(text.clone())]),
        (Some(_), None) => ("removed", "−", coloured(text, form, false, "")),
        (None, Some(_)) => ("added", "+", coloured(text, form, false, "")),
        (Some(_), Some(_)) => ("", " ", coloured(text, form, false, "")),
    };
    view! {
        <div class=format!("code-line {class}")>
            <span class="line-number">{*base}</span><span class="line-number">{*new}</span>
            <span class="sign">{sign}</span>{pieces(words)}
        </div>
    }
}

/// `why_none` is shown while there is no query.
pub fn view(
    query: Memo<Option<DiffQuery>>,
    choose: impl Fn(Form) + 'static,
    why_none: &'static str,
) -> AnyView {
    let diff =
        Remote::<CodeDiff>::new(move || Some(format!("api/v1/compare/code?{}", encode(&query.get()?))));
    let scroller = Scroller::new(LINE_PX);
    Effect::new(move || {
        scroller.total.set(diff.map(|diff| diff.lines.len() as u32).unwrap_or(0));
        scroller.start_at(0);
    });
    let stage = Signal::derive(move || query.get().map(|query| query.new_shader.stage));
    let form = Signal::derive(move || query.get()?.form.or(diff.map(|diff| diff.form)));
    let summary = move || {
        let DiffQuery { base, new, base_shader, new_shader, .. } = query.get()?;
        let removed = diff
            .map(|diff| diff.lines.iter().filter(|line| line.base.is_some() && line.new.is_none()).count())?;
        let added = diff
            .map(|diff| diff.lines.iter().filter(|line| line.base.is_none() && line.new.is_some()).count())?;
        let is_one_capture = base == new;
        let base_name = if is_one_capture { base_shader.to_string() } else { "base".to_owned() };
        let new_name = if is_one_capture { new_shader.to_string() } else { "new".to_owned() };
        Some(format!("−{} of {base_name}, +{} of {new_name}", count(removed as u64), count(added as u64)))
    };
    let empty = move || match diff.map(|diff| (diff.problem.clone(), diff.lines.is_empty())) {
        _ if query.read().is_none() => Some(why_none.to_owned()),
        None => diff.error.get(),
        Some((problem, is_equal)) => {
            problem.or(is_equal.then(|| "The code is the same in this form.".to_owned()))
        }
    };
    view! {
        <div class="bar tools">{form_chooser(stage, form, choose)}<span class="clip hint">{summary}</span></div>
        <div class="list diff" aria-busy=aria_busy(diff.busy)
            on:keydown=move |event| _ = scroller.move_cursor(&event)>
            {scroller.view(ListAria::region("Diff"),
                move |position| diff.map(|diff| Some(row(diff.lines.get(position as usize)?, diff.form)))?)}
        </div>
        {move || empty().map(|text| view! { <p class="empty">{text}</p> })}
    }
    .into_any()
}
