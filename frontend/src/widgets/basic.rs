//! Small parts that several panels use.

use ergscope_api::Colour;
use ergscope_model::units;
use leptos::prelude::*;
use wasm_bindgen::JsCast;
use wasm_bindgen::closure::Closure;
use web_sys::{MouseEvent, ResizeObserver};

use crate::state::selecting::Gesture;

pub fn gesture(event: &MouseEvent) -> Gesture {
    Gesture::from_keys(event.ctrl_key() || event.meta_key(), event.shift_key())
}

pub fn colour_class(colour: Colour) -> String {
    colour.map_or_else(|| "colour-none".to_owned(), |colour| format!("colour-{colour}"))
}

pub fn swatch(colour: Colour) -> impl IntoView {
    view! { <span class=format!("swatch {}", colour_class(colour))></span> }
}

/// A bar behind a number, as wide as its share.
pub fn meter(percent: Option<f64>, colour: Colour) -> impl IntoView {
    let width = format!("{:.1}%", percent.unwrap_or(0.0).min(100.0));
    view! { <span class=format!("meter {}", colour_class(colour)) style:width=width></span> }
}

/// What the colours of a heat map stand for.
pub fn heat_legend(least: String, most: String) -> AnyView {
    let stops = [0.0, 0.25, 0.5, 0.75, 1.0]
        .map(ergscope_api::heat)
        .map(|[red, green, blue]| format!("rgb({red} {green} {blue})"));
    let ramp = format!("linear-gradient(to right, {})", stops.join(","));
    view! { <span class="heat-legend">{least}<span style:background=ramp></span>{most}</span> }.into_any()
}

/// A row of tabs. The arrow keys move between them.
pub fn tabs<T: Copy + PartialEq + Send + Sync + 'static>(
    label: &'static str,
    choices: &'static [(T, &'static str)],
    current: Signal<T>,
    choose: impl Fn(T) + Copy + 'static,
) -> impl IntoView {
    let step = move |event: web_sys::KeyboardEvent| {
        let step = match event.key().as_str() {
            "ArrowRight" => 1,
            "ArrowLeft" => choices.len() - 1,
            _ => return,
        };
        let at = choices.iter().position(|(choice, _)| *choice == current.get_untracked()).unwrap_or(0);
        choose(choices[(at + step) % choices.len()].0);
    };
    let tab = move |&(choice, name): &(T, &'static str)| {
        let selected = move || (current.get() == choice).to_string();
        view! { <button role="tab" aria-selected=selected on:click=move |_| choose(choice)>{name}</button> }
    };
    view! { <div class="tabs" role="tablist" aria-label=label on:keydown=step>{choices.iter().map(tab).collect_view()}</div> }
}

/// The element's inner size in CSS pixels, kept up to date.
pub fn size_of(node: NodeRef<leptos::html::Div>) -> Memo<(f64, f64)> {
    let size = RwSignal::new((0.0, 0.0));
    struct Watch(
        ResizeObserver,
        #[expect(dead_code, reason = "it must live as long as the observer")] Closure<dyn Fn()>,
    );
    impl Drop for Watch {
        fn drop(&mut self) {
            self.0.disconnect();
        }
    }
    let watch = StoredValue::new_local(None::<Watch>);
    node.on_load(move |element| {
        let measured = element.clone();
        let measure = move || size.set((measured.client_width().into(), measured.client_height().into()));
        let callback = Closure::<dyn Fn()>::new(measure);
        if let Ok(observer) = ResizeObserver::new(callback.as_ref().unchecked_ref()) {
            observer.observe(&element);
            watch.set_value(Some(Watch(observer, callback)));
        }
    });
    Memo::new(move |_| size.get())
}

pub fn short_commit(commit: &str) -> String {
    commit.chars().take(8).collect()
}

pub fn byte_size(bytes: u64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    let unit = units.into_iter().find(|(size, _)| bytes as f64 >= *size);
    unit.map_or_else(|| format!("{bytes} B"), |(size, unit)| format!("{:.1} {unit}", bytes as f64 / size))
}

/// A date and time in the reader's own zone and manner.
pub fn local_time(unix_s: u64) -> String {
    let date = web_sys::js_sys::Date::new(&(unix_s as f64 * 1000.0).into());
    let to_the_minute = web_sys::js_sys::JSON::parse(r#"{"dateStyle": "short", "timeStyle": "short"}"#);
    let language = window().navigator().language().unwrap_or("en".into());
    date.to_locale_string(&language, &to_the_minute.unwrap_or_default()).into()
}

/// A time for a column in microseconds. `partial` marks a sum that leaves out untimed work.
pub fn time_cell(ns: Option<u64>, divisor: Option<f64>, partial: bool) -> String {
    match ns {
        Some(ns) => format!(
            "{}{}",
            if partial { "≥ " } else { "" },
            units::microseconds(ns as f64 / divisor.unwrap_or(1.0))
        ),
        None => units::UNKNOWN.to_owned(),
    }
}
