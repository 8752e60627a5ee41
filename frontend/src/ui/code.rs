//! The chosen shader's disassembly and source.

use ergscope_model::api::ShaderCode;
use leptos::prelude::*;

use super::fetch::Remote;
use super::store::Store;
use super::virtual_rows::Scroller;
use super::widgets::tabs;
use crate::state::CodeView;

const LINE_PX: f64 = 18.0;
const NO_SOURCE: &str =
    "This shader holds no source. Compile it with -g (glslang, glslc) or -Zi (DXC) to see it here.";

/// Splits a line into words, each with the class that colours it.
fn tokens(line: &str, view: CodeView) -> Vec<(&'static str, String)> {
    let is_debug = view == CodeView::Disassembly
        && ["OpLine", "OpNoLine"].iter().any(|op| line.trim_start().starts_with(op));
    let comment =
        if is_debug { Some(0) } else { line.find(if view == CodeView::Source { "//" } else { "; " }) };
    let (code, comment) = line.split_at(comment.unwrap_or(line.len()));
    let class = |word: &str| match word.as_bytes() {
        [b'O', b'p', b'A'..=b'Z', ..] => "op",
        [b'%', ..] => "ref",
        [b'0'..=b'9' | b'-' | b'"', ..] => "literal",
        _ => "",
    };
    let words: Vec<_> = match view {
        CodeView::Source => vec![("", code.to_owned())],
        CodeView::Disassembly => {
            let indent = code.len() - code.trim_start().len();
            std::iter::once(&code[..indent])
                .chain(code[indent..].split_inclusive(' '))
                .map(|word| (class(word), word.to_owned()))
                .collect()
        }
    };
    words.into_iter().chain([("comment", comment.to_owned())]).collect()
}

/// Whose code a pane shows, and how the page around it keeps the form and the marked line.
pub struct Listing {
    pub url: Signal<Option<String>>,
    pub view: Memo<CodeView>,
    pub line: Memo<Option<u32>>,
    pub choose: Callback<CodeView>,
    pub mark: Callback<Option<u32>>,
}

#[component]
pub fn CodePane() -> impl IntoView {
    let store = Store::get();
    let listing = Listing {
        url: Signal::derive(move || store.shader.get().map(|shader| store.api(&format!("shaders/{shader}")))),
        view: store.slice(|state| state.code),
        line: store.slice(|state| state.line),
        choose: Callback::new(move |view| {
            store.state.update(|state| (state.code, state.line) = (view, None))
        }),
        mark: Callback::new(move |line| {
            let shader = store.shader.get_untracked();
            store.state.update(|state| (state.shader, state.line) = (shader, line));
        }),
    };
    let select =
        move |_| store.shader.get_untracked().into_iter().for_each(|shader| store.select_shader(shader));
    let action = view! {
        <button class="action" title="Select all ergs that use this shader (U)"
            disabled=move || store.shader.get().is_none() on:click=select>
            "Select its ergs"
        </button>
    };
    pane(listing, action.into_any())
}

pub fn pane(Listing { url, view, line, choose, mark }: Listing, actions: AnyView) -> AnyView {
    let (code, scroller) = (Remote::<ShaderCode>::new(move || url.get()), Scroller::new(LINE_PX));
    let lines = Memo::new(move |_| {
        let text = code.map(|code| {
            if view.get() == CodeView::Source { code.source.clone() } else { code.disassembly.clone() }
        });
        text.flatten().map_or_else(Vec::new, |text| text.lines().map(str::to_owned).collect())
    });
    // Without a linked line, the listing opens at the code, past the declarations.
    Effect::new(move || {
        let lines = lines.read();
        scroller.total.set(lines.len() as u32);
        let start = lines
            .iter()
            .position(|line| view.get_untracked() == CodeView::Disassembly && line.contains("= OpFunction "));
        match line.get_untracked() {
            Some(line) => scroller.reveal(line.saturating_sub(1)),
            None => scroller.start_at(start.unwrap_or(0) as u32),
        }
    });
    let mark = move |number| mark.run(Some(number).filter(|_| line.get_untracked() != Some(number)));
    let row = move |position: u32| {
        let words = tokens(lines.read().get(position as usize)?, view.get());
        Some(view! {
            <div class="code-line" class:marked={line.get() == Some(position + 1)}>
                <span class="line-number" title="Mark this line for the link" on:click=move |_| mark(position + 1)>{position + 1}</span>
                {words.into_iter().map(|(class, word)| view! { <span class=class>{word}</span> }).collect_view()}
            </div>
        })
    };
    let empty = move || match code.map(|code| code.problem.clone()) {
        None if code.busy.get() => None,
        None => code.error.get().or(Some("Choose a shader to see its code.".to_owned())),
        Some(problem) => problem.or_else(|| lines.read().is_empty().then(|| NO_SOURCE.to_owned())),
    };
    let choose = move |view| choose.run(view);
    view! {
        <section class="code pane" aria-label="Shader code">
            <div class="bar">
                {tabs("Form of the code", &[(CodeView::Disassembly, "SPIR-V"), (CodeView::Source, "Source")], view.into(), choose)}
                <span class="clip code-title" title=move || code.map(|code| format!("Entry point {}, hash {}", code.entry_point, code.hash.as_deref().unwrap_or("unknown")))>
                    {move || code.map(|code| format!("{} {}", code.id, code.name))}
                </span>
                {actions}
            </div>
            <div class="list" role="region" tabindex="0" aria-label="Code" aria-busy=move || code.busy.get().to_string()
                on:keydown=move |event| scroller.step(&event).into_iter().for_each(|row| mark(row + 1))>
                {scroller.view(row)}
            </div>
            {move || empty().map(|text| view! { <p class="empty">{text}</p> })}
        </section>
    }
    .into_any()
}
