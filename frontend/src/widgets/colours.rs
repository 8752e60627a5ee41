//! Small marks in the colour of a shader or a pass, and the legend of a heat map.

use ergscope_api::Colour;
use leptos::prelude::*;

/// The CSS class that sets `--colour` to one of the palette's colours.
pub fn colour_class(colour: Colour) -> String {
    colour.map_or_else(|| "colour-none".to_owned(), |colour| format!("colour-{colour}"))
}

pub fn swatch(colour: Colour) -> impl IntoView {
    view! { <span class=format!("swatch {}", colour_class(colour))></span> }
}

/// A bar behind a number, as wide as the number's share.
pub fn meter(percent: Option<f64>, colour: Colour) -> impl IntoView {
    let width = format!("{:.1}%", percent.unwrap_or(0.0).min(100.0));
    view! { <span class=format!("meter {}", colour_class(colour)) style:width=width></span> }
}

/// The colours of a heat map, between the labels of its lowest and its highest value.
pub fn heat_legend(min: String, max: String) -> AnyView {
    let stops = [0.0, 0.25, 0.5, 0.75, 1.0]
        .map(ergscope_api::heat)
        .map(|[red, green, blue]| format!("rgb({red} {green} {blue})"));
    let ramp = format!("linear-gradient(to right, {})", stops.join(","));
    view! { <span class="heat-legend">{min}<span style:background=ramp></span>{max}</span> }.into_any()
}
