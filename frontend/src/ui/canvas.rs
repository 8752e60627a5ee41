//! Drawing on a canvas in CSS pixels, with the colours of the style sheet.

use ergscope_model::api::{Colour, PALETTE_SIZE};
use leptos::html::Canvas;
use leptos::prelude::*;
use plotters::style::RGBColor;
use wasm_bindgen::JsCast;
use wasm_bindgen::closure::Closure;
use web_sys::CanvasRenderingContext2d;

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
    /// Follows the system's change between light and dark.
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

    pub fn colour(&self, colour: Colour) -> &str {
        colour.and_then(|colour| self.palette.get(usize::from(colour))).unwrap_or(&self.neutral)
    }
}

#[derive(Clone, Copy)]
pub struct Rect {
    pub x: f64,
    pub y: f64,
    pub width: f64,
    pub height: f64,
}

impl Rect {
    pub const fn new(x: f64, y: f64, width: f64, height: f64) -> Self {
        Self { x, y, width, height }
    }
}

pub struct Painter {
    context: CanvasRenderingContext2d,
    ratio: f64,
    pub width: f64,
    pub height: f64,
}

impl Painter {
    /// Sizes and clears the canvas. `None` while it has no room.
    pub fn begin(node: NodeRef<Canvas>, (width, height): (f64, f64), theme: &Theme) -> Option<Self> {
        let canvas = node.get().filter(|_| width > 0.0 && height > 0.0)?;
        let ratio = window().device_pixel_ratio();
        let (wide, high) = ((width * ratio).round() as u32, (height * ratio).round() as u32);
        if (canvas.width(), canvas.height()) != (wide, high) {
            canvas.set_width(wide);
            canvas.set_height(high);
        }
        let context: CanvasRenderingContext2d = canvas.get_context("2d").ok()??.dyn_into().ok()?;
        context.set_transform(ratio, 0.0, 0.0, ratio, 0.0, 0.0).ok()?;
        context.set_font(&theme.font);
        context.set_text_baseline("middle");
        let painter = Self { context, ratio, width, height };
        painter.fill(Rect::new(0.0, 0.0, width + 1.0, height + 1.0), &theme.surface, 1.0);
        Some(painter)
    }

    /// Snaps to device pixels, and never comes out thinner than one.
    pub fn fill(&self, rect: Rect, colour: &str, alpha: f64) {
        let snap = |px: f64| (px * self.ratio).round() / self.ratio;
        let (x, y, least) = (snap(rect.x), snap(rect.y), 1.0 / self.ratio);
        self.context.set_global_alpha(alpha);
        self.context.set_fill_style_str(colour);
        self.context.fill_rect(
            x,
            y,
            (snap(rect.x + rect.width) - x).max(least),
            (snap(rect.y + rect.height) - y).max(least),
        );
    }

    pub fn outline(&self, rect: Rect, colour: &str) {
        self.context.set_global_alpha(1.0);
        self.context.set_stroke_style_str(colour);
        self.context.stroke_rect(
            rect.x.round() + 0.5,
            rect.y.round() + 0.5,
            (rect.width.round() - 1.0).max(1.0),
            rect.height - 1.0,
        );
    }

    pub fn text_width(&self, text: &str) -> f64 {
        self.context.measure_text(text).map_or(0.0, |metrics| metrics.width())
    }

    pub fn text(&self, text: &str, x: f64, y: f64, colour: &str) {
        self.context.set_global_alpha(1.0);
        self.context.set_fill_style_str(colour);
        let _ = self.context.fill_text(text, x.round(), y.round() + 0.5);
    }

    /// Shortens the text to `room_px`, and draws nothing if too little of it would be left.
    pub fn text_within(&self, text: &str, x: f64, y: f64, room_px: f64, colour: &str) {
        const LEAST_CHARS: usize = 3;
        let width = self.text_width(text);
        if width <= room_px {
            return self.text(text, x, y, colour);
        }
        let estimate = (text.chars().count() as f64 * room_px / width) as usize;
        let mut shortened = (LEAST_CHARS..=estimate)
            .rev()
            .map(|chars| text.chars().take(chars).chain(['…']).collect::<String>());
        if let Some(short) = shortened.find(|short| self.text_width(short) <= room_px) {
            self.text(&short, x, y, colour);
        }
    }
}

/// Reads `#rrggbb`, as the style sheet has its colours.
pub fn rgb(css: &str) -> RGBColor {
    let [_, red, green, blue] =
        u32::from_str_radix(css.trim().trim_start_matches('#'), 16).unwrap_or(0x80_8080).to_be_bytes();
    RGBColor(red, green, blue)
}
