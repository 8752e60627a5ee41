//! Edits a running shader, shows each error at its line, and compares before and after.

use ergscope_model::code::{Form, ShaderCode};
use ergscope_model::compare::Estimate;
use ergscope_model::experiment::signed_percent;
use ergscope_model::live::{Answer, Diagnostic, Draft, Reading, Request};
use ergscope_model::stalls;
use ergscope_model::units::{UNKNOWN, count, counted, percent, time};
use leptos::html;
use leptos::prelude::*;

use super::Live;
use crate::pages::CompareState;
use crate::ui::forms::{Task, button, failure};

/// As in the style sheet.
const LINE_PX: u32 = 18;
const MOST_STALLS: usize = 3;

/// The name of the shader, and the answer that holds its draft.
pub type Opened = (String, Answer);

pub async fn open(live: Live, code: ShaderCode) -> Result<Opened, String> {
    let hash = code.hash.ok_or("This shader came without code.")?;
    let mut answer = live.ask(Request::Open { hash, form: code.form }).await?;
    if let Some(draft) = answer.draft.as_mut().filter(|it| it.form == Form::Glsl && it.text.is_empty()) {
        draft.text = code.code.text;
    }
    Ok((code.name, answer))
}

fn comparison(before: Option<&Reading>, after: &Reading) -> AnyView {
    let cells = |name: &str, texts: [Option<String>; 3]| {
        let cells = texts.map(|it| view! { <td class="number">{it.unwrap_or(UNKNOWN.into())}</td> });
        view! { <tr><th scope="row">{name.to_owned()}</th>{cells}</tr> }.into_any()
    };
    let change = |old: f64, new: f64| (old > 0.0).then(|| signed_percent(100.0 * (new / old - 1.0)));
    let row = |name: &str, value: &dyn Fn(&Reading) -> Option<f64>, text: &dyn Fn(f64) -> String| {
        let [old, new] = [before.and_then(value), value(after)];
        cells(name, [old.map(text), new.map(text), old.zip(new).and_then(|(old, new)| change(old, new))])
    };
    let timed = |name: &str, value: fn(&Reading) -> Option<Estimate>| {
        let ([old, new], text) =
            ([before.and_then(value), value(after)], |it: Estimate| time(it.median_ns as f64));
        let change = old.zip(new).and_then(|(old, new)| {
            match old.low_ns <= new.high_ns && new.low_ns <= old.high_ns {
                true => Some("within noise".to_owned()),
                false => change(old.median_ns as f64, new.median_ns as f64),
            }
        });
        cells(name, [old.map(text), new.map(text), change])
    };
    let whole = |it: f64| count(it as u64);
    let mut rows = vec![
        timed("Time of its ergs", |it| it.erg_time),
        timed("GPU time of the frame", |it| it.gpu_time),
        timed("Frame time", |it| it.frame_time),
        row("Registers", &|it| it.resources.registers.map(f64::from), &whole),
    ];
    if before.into_iter().chain([after]).any(|it| it.resources.local_memory_bytes > Some(0)) {
        rows.push(row(
            "Local bytes",
            &|it| it.resources.local_memory_bytes.map(|bytes| bytes as f64),
            &whole,
        ));
    }
    let reasons = before.filter(|it| !it.stalls.is_empty()).unwrap_or(after).stalls.iter().take(MOST_STALLS);
    rows.extend(reasons.map(|(reason, _)| {
        let share = |it: &Reading| Some(it.stalls.iter().find(|own| own.0 == *reason)?.1);
        row(&format!("Stalls: {}", stalls::title(reason)), &share, &|it| percent(Some(it)))
    }));
    let heading = |name, reading: Option<&Reading>| {
        let (href, title) = reading
            .map(|it| (format!("c/{}", it.capture), format!("Medians of {}", counted(it.frames, "frame"))))
            .unzip();
        view! { <th class="number"><a href=href title=title target="_blank">{name}</a></th> }
    };
    let both = before.map(|before| CompareState::of(&before.capture, &after.capture).link());
    view! {
        <table class="effects" aria-label="Before and after">
            <thead><tr>
                <th></th>{heading("Before", before)}{heading("After", Some(after))}
                <th class="number"><a href=both target="_blank">"Change"</a></th>
            </tr></thead>
            <tbody>{rows}</tbody>
        </table>
        {after.stalls.is_empty().then(|| view! { <p class="code-note">"Stalls and the clock need --counters, on an NVIDIA GPU."</p> })}
    }
    .into_any()
}

fn sheet(text: RwSignal<String>, errors: RwSignal<Vec<Diagnostic>>, apply: impl Fn() + 'static) -> AnyView {
    let (scroller, lines) =
        (NodeRef::<html::Div>::new(), Memo::new(move |_| text.read().split('\n').count() as u32));
    let width = Memo::new(move |_| {
        text.read().lines().map(|line| line.len() + 3 * line.matches('\t').count()).max().unwrap_or(0)
    });
    let at_line = move |error: Diagnostic| {
        let line = error.line?.clamp(1, lines.get_untracked());
        Some(
            view! { <div class="error-line" data-line=line style:top=format!("{}px", (line - 1) * LINE_PX)></div> },
        )
    };
    Effect::new(move || {
        if let Some((line, scroller)) = errors.read().iter().find_map(|it| it.line).zip(scroller.get()) {
            scroller.set_scroll_top((line.saturating_sub(4) * LINE_PX) as i32);
        }
    });
    let key = move |event: web_sys::KeyboardEvent| {
        if event.key() == "Enter" && (event.ctrl_key() || event.meta_key()) {
            apply();
        }
    };
    view! {
        <div class="editor" node_ref=scroller>
            <div>
                {move || errors.get().into_iter().map(at_line).collect_view()}
                <pre aria-hidden="true">{move || (1..=lines.get()).map(|line| format!("{line}\n")).collect::<String>()}</pre>
                <textarea aria-label="Shader text" spellcheck="false" wrap="off" rows=lines
                    style:min-width=move || format!("{}ch", width.get() + 4) bind:value=text on:keydown=key></textarea>
            </div>
        </div>
    }
    .into_any()
}

/// Starts as the user left it in this tab, and is kept there.
fn kept_text(draft: &Draft) -> RwSignal<String> {
    let (storage, key) =
        (window().session_storage().ok().flatten(), format!("ergscope-draft-{}-{}", draft.hash, draft.form));
    let text =
        RwSignal::new(storage.as_ref().and_then(|it| it.get_item(&key).ok()?).unwrap_or(draft.text.clone()));
    Effect::new(move || storage.iter().for_each(|storage| drop(storage.set_item(&key, &text.read()))));
    text
}

pub fn editor(live: Live, (name, opened): Opened, close: impl Fn() + 'static) -> Option<AnyView> {
    let (draft, task) = (opened.draft?, Task::default());
    let (text, note, errors) = (kept_text(&draft), RwSignal::new(opened.note), RwSignal::new(Vec::new()));
    if *text.read_untracked() != draft.text {
        note.set(Some(
            "This is the text that you left here. Discard goes back to what the program runs.".into(),
        ));
    }
    let (draft, measured) = (StoredValue::new(draft), RwSignal::new(Answer::default()));
    let current = move || Draft { text: text.get_untracked(), ..draft.get_value() };
    let apply = move || {
        let (edited, form) = (current(), draft.read_value().form);
        let work = async move {
            let answer = live.ask(Request::Apply(edited)).await?;
            let said = match answer.errors[..] {
                [] => answer.note.unwrap_or("The program is running your edit.".into()),
                _ if form == Form::Glsl => "Not applied. The program runs on as it was. Where the \
                    decompiled text does not compile even unchanged, edit the SPIR-V."
                    .into(),
                _ => "Not applied. The program runs on as it was.".into(),
            };
            note.try_set(Some(said));
            errors.try_set(answer.errors);
            measured.try_set(Answer::default());
            if answer.is_in_effect { live.ask(Request::Measure).await } else { Ok(Answer::default()) }
        };
        task.run(work, move |answer| measured.set(answer));
    };
    let revert = move |_| {
        task.run(live.ask(Request::Revert { hash: current().hash }), move |answer| {
            note.set(answer.note.or(Some("The program is running its own shader.".into())));
            errors.set(Vec::new());
            measured.set(Answer::default());
        })
    };
    let save = move || task.run(live.ask(Request::Save(current())), move |answer| note.set(answer.note));
    let discard = move |_| {
        text.set(draft.get_value().text);
        note.set(None);
        errors.set(Vec::new());
    };
    // Without the program there is no server to write the file.
    let saving = move || match *live.lost.read() {
        None => button("Save", save).into_any(),
        Some(_) => {
            let href = format!(
                "data:text/plain;charset=utf-8,{}",
                web_sys::js_sys::encode_uri_component(&text.read())
            );
            view! { <a class="action" download="shader.txt" href=href>"Save"</a> }.into_any()
        }
    };
    let is_edited = move || live.status.read().edited.iter().any(|it| it.hash == draft.read_value().hash);
    let error = |Diagnostic { line, message }| view! { <li>{line.map(|line| format!("Line {line}: "))}{message}</li> };
    let view = view! {
        <div class="bar tools">
            <span class="clip code-title">{format!("Editing {name}")}</span>
            {button("Close", close)}
            <button class="action" title="Go back to the text that ran when the editor was opened"
                disabled=move || *text.read() == draft.read_value().text on:click=discard>"Discard"</button>
            {saving}
            <button class="action" disabled=move || task.busy.get() || !is_edited() on:click=revert>"Revert"</button>
            <button class="action primary" title="Run it in the program (Ctrl Enter)" disabled=task.busy on:click=move |_| apply()>"Apply"</button>
        </div>
        {sheet(text, errors, apply)}
        <div class="outcome" aria-busy=move || task.busy.get().to_string()>
            <ul class="failure" role="alert" hidden=move || errors.read().is_empty()>{move || errors.get().into_iter().map(error).collect_view()}</ul>
            {failure(task.error)}
            {move || note.get().map(|text| view! { <p class="code-note" role="status">{text}</p> })}
            {move || measured.read().note.clone().map(|text| view! { <p class="code-note doubtful">{text}</p> })}
            {move || measured.with(|it| Some(comparison(it.before.as_ref(), it.after.as_ref()?)))}
        </div>
    };
    Some(view.into_any())
}
