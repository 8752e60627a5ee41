//! The chosen shader's disassembly and source.

use ergscope_model::Stage;
use ergscope_model::api::ShaderCode;
use ergscope_model::stalls::Heat;
use leptos::prelude::*;

use super::fetch::Remote;
use super::heat;
use super::store::Store;
use super::virtual_rows::Scroller;
use super::widgets::tabs;
use crate::state::CodeView;

const LINE_PX: f64 = 18.0;
const NO_SOURCE: &str =
    "This shader holds no source. Compile it with -g (glslang, glslc) or -Zi (DXC) to see it here.";

const NO_LINES: &str =
    "This kernel has no line table. Compile it with nvcc -lineinfo to see its source here.";
const OF_SHADERS: &[(CodeView, &str)] = &[(CodeView::Disassembly, "SPIR-V"), (CodeView::Source, "Source")];
const OF_KERNELS: &[(CodeView, &str)] = &[(CodeView::Disassembly, "SASS"), (CodeView::Source, "Source")];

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
    /// Where the stalls at its lines are, if it may have any.
    pub heat_url: Signal<Option<String>>,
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
        heat_url: Signal::derive(move || {
            let shader = store.shader.get().filter(|_| store.overview.read_value().has_instruction_stalls)?;
            Some(store.api(&format!("shaders/{shader}/heat?{}", store.selection_query())))
        }),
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

pub fn pane(Listing { url, heat_url, view, line, choose, mark }: Listing, actions: AnyView) -> AnyView {
    let (code, scroller) = (Remote::<ShaderCode>::new(move || url.get()), Scroller::new(LINE_PX));
    let lines = Memo::new(move |_| {
        let text = code.map(|code| {
            if view.get() == CodeView::Source { code.source.clone() } else { code.disassembly.clone() }
        });
        text.flatten().map_or_else(Vec::new, |text| text.lines().map(str::to_owned).collect())
    });
    let is_kernel = Memo::new(move |_| code.map(|code| code.id.stage) == Some(Stage::Kernel));
    let stalls = Remote::<Heat>::new(move || heat_url.get());
    // The stalls of one shader must never stand beside the code of another.
    let hot_lines = Memo::new(move |_| {
        let heat = stalls.value.get().filter(|_| !stalls.busy.get() && !code.busy.get()).unwrap_or_default();
        if view.get() == CodeView::Source { heat.source } else { heat.disassembly }
    });
    // Without a linked line, the listing opens at the hottest line, or at the code, past the declarations.
    Effect::new(move || {
        let lines = lines.read();
        scroller.total.set(lines.len() as u32);
        let start = lines
            .iter()
            .position(|line| view.get_untracked() == CodeView::Disassembly && line.contains("= OpFunction "));
        match line.get_untracked().or(heat::hottest(&hot_lines.read()).map(|hottest| hottest.line)) {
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
                {hot_lines.with(|lines| (!lines.is_empty()).then(|| heat::cell(lines, position + 1, stalls.map(|it| it.samples).unwrap_or(0))))}
                {words.into_iter().map(|(class, word)| view! { <span class=class>{word}</span> }).collect_view()}
            </div>
        })
    };
    let empty = move || match code.map(|code| code.problem.clone()) {
        None if code.busy.get() => None,
        None => code.error.get().or(Some("Choose a shader to see its code.".to_owned())),
        Some(problem) => problem.or_else(|| {
            lines.read().is_empty().then(|| if is_kernel.get() { NO_LINES } else { NO_SOURCE }.to_owned())
        }),
    };
    let choose = move |view| choose.run(view);
    view! {
        <section class="code pane" aria-label="Shader code">
            <div class="bar">
                {move || tabs("Form of the code", if is_kernel.get() { OF_KERNELS } else { OF_SHADERS }, view.into(), choose)}
                <span class="clip code-title" title=move || code.map(|code| format!("Entry point {}, hash {}", code.entry_point, code.hash.as_deref().unwrap_or("unknown")))>
                    {move || code.map(|code| format!("{} {}", code.id, crate::names::short(&code.name)))}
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
