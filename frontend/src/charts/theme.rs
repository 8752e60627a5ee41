//! The style sheet's colours and font, for what CSS cannot reach: canvases and plots.

#![cfg(target_arch = "wasm32")]

use ergscope_api::{Colour, PALETTE_SIZE};
use leptos::prelude::*;
use plotters::style::RGBColor;
use wasm_bindgen::JsCast;
use wasm_bindgen::closure::Closure;

use super::raster;

/// A CSS colour in the form that Plotters takes.
pub fn plot_colour(css: &str) -> RGBColor {
    let [red, green, blue] = raster::rgb(css);
    RGBColor(red, green, blue)
}

/// Each colour is the value of the CSS variable of the same name.
#[derive(Clone, PartialEq)]
pub struct Theme {
    pub font: String,
    pub surface: String,
    pub raised: String,
    pub line: String,
    pub text: String,
    pub muted: String,
    pub on_colour: String,
    pub accent: String,
    pub warn: String,
    pub neutral: String,
    palette: Vec<String>,
}

impl Theme {
    /// The current theme, which follows the system's change between light and dark.
    pub fn watch() -> Signal<Self> {
        let theme = RwSignal::new(Self::read());
        if let Ok(Some(dark)) = window().match_media("(prefers-color-scheme: dark)") {
            let changed = Closure::<dyn Fn()>::new(move || theme.set(Self::read())).into_js_value();
            dark.set_onchange(Some(changed.unchecked_ref()));
        }
        theme.into()
    }

    fn read() -> Self {
        let style = document().body().and_then(|body| window().get_computed_style(&body).ok()?);
        let get = |name: &str| {
            style.as_ref().and_then(|style| style.get_property_value(name).ok()).unwrap_or_default()
        };
        Self {
            font: format!("11px {}", get("font-family")),
            surface: get("--surface"),
            raised: get("--raised"),
            line: get("--line"),
            text: get("--text"),
            muted: get("--muted"),
            on_colour: get("--on-colour"),
            accent: get("--accent"),
            warn: get("--warn"),
            neutral: get("--neutral"),
            palette: (0..PALETTE_SIZE).map(|colour| get(&format!("--colour-{colour}"))).collect(),
        }
    }

    /// A colour of the palette, or the neutral one for `None`.
    pub fn colour(&self, colour: Colour) -> &str {
        colour.and_then(|colour| self.palette.get(usize::from(colour))).unwrap_or(&self.neutral)
    }
}
