//! The editor's text, with its line numbers and the lines of its errors.

use ergscope_api::live::Diagnostic;
use leptos::html;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use web_sys::{HtmlDocument, HtmlTextAreaElement, KeyboardEvent};

/// The height of a line, as the style sheet has it.
const LINE_PX: u32 = 18;
/// The width of a tab in characters, as the style sheet has it.
const TAB_CHARS: usize = 4;
/// An error is scrolled to this line of the window, so that what leads up to it is in sight.
const ERROR_LINE_FROM_TOP: u32 = 4;

/// Types one step of indentation before the selection, in a way that Ctrl Z can undo.
fn indent(area: &HtmlTextAreaElement) {
    let step = if area.value().contains("\n\t") { "\t" } else { "    " };
    let _ = area.selection_start().and_then(|start| area.set_selection_end(start));
    let document: HtmlDocument = document().unchecked_into();
    let _ = document.exec_command_with_show_ui_and_value("insertText", false, step);
}

pub fn text_area(
    text: RwSignal<String>,
    errors: RwSignal<Vec<Diagnostic>>,
    apply: impl Fn() + 'static,
) -> AnyView {
    let scroller = NodeRef::<html::Div>::new();
    let lines = Memo::new(move |_| text.read().split('\n').count() as u32);
    let width = Memo::new(move |_| {
        text.read()
            .lines()
            .map(|line| line.len() + (TAB_CHARS - 1) * line.matches('\t').count())
            .max()
            .unwrap_or(0)
    });
    let at_line = move |error: Diagnostic| {
        let line = error.line?.clamp(1, lines.get_untracked());
        Some(
            view! { <div class="error-line" data-line=line style:top=format!("{}px", (line - 1) * LINE_PX)></div> },
        )
    };
    Effect::new(move || {
        if let Some((line, scroller)) = errors.read().iter().find_map(|error| error.line).zip(scroller.get())
        {
            scroller.set_scroll_top((line.saturating_sub(ERROR_LINE_FROM_TOP) * LINE_PX) as i32);
        }
    });
    // Tab indents only while the user is typing. It moves on after Escape, and for one who only tabs through the page.
    let is_typing = StoredValue::new(false);
    let key = move |event: KeyboardEvent| match event.key().as_str() {
        "Enter" if event.ctrl_key() || event.meta_key() => apply(),
        "Tab" if !event.shift_key() && is_typing.get_value() => {
            event.prevent_default();
            indent(&event_target(&event));
        }
        "Tab" | "Shift" => {}
        key => is_typing.set_value(key != "Escape"),
    };
    view! {
        <div class="editor" node_ref=scroller>
            <div>
                {move || errors.get().into_iter().map(at_line).collect_view()}
                <pre aria-hidden="true">
                    {move || (1..=lines.get()).map(|line| format!("{line}\n")).collect::<String>()}
                </pre>
                <textarea aria-label="Shader text" aria-description="Tab indents. Press Escape and then Tab to leave."
                    spellcheck="false" wrap="off" rows=lines
                    style:min-width=move || format!("{}ch", width.get() + 4) bind:value=text on:keydown=key
                    on:pointerdown=move |_| is_typing.set_value(true) on:input=move |_| is_typing.set_value(true)
                    on:blur=move |_| is_typing.set_value(false)></textarea>
            </div>
        </div>
    }
    .into_any()
}
