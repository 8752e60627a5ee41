//! Drawing on a canvas in CSS pixels, with the colours of the style sheet.

#![cfg(target_arch = "wasm32")]

use std::cell::RefCell;
use std::collections::BTreeMap;

use ergscope_api::{Colour, PALETTE_SIZE};
use leptos::html::Canvas;
use leptos::prelude::*;
use plotters::style::RGBColor;
use wasm_bindgen::closure::Closure;
use wasm_bindgen::{Clamped, JsCast};
use web_sys::{CanvasRenderingContext2d, HtmlCanvasElement, ImageData};

use super::raster::{self, Raster};

thread_local! {
    /// All canvases have one font, and measuring costs more than drawing.
    static CHAR_WIDTHS: RefCell<BTreeMap<char, f64>> = const { RefCell::new(BTreeMap::new()) };
    static SCRATCH: Option<Picture> = Picture::new();
}

/// Holds a raster, because only a canvas can be stretched and blended.
#[derive(Clone)]
pub struct Picture(HtmlCanvasElement);

impl Picture {
    pub fn new() -> Option<Self> {
        document().create_element("canvas").ok().map(|element| Self(element.unchecked_into()))
    }

    pub fn filled(self, raster: &Raster) -> Option<Self> {
        let wide = raster.width as u32;
        let high = raster.height as u32;
        let image = ImageData::new_with_u8_clamped_array(Clamped(raster.pixels.as_flattened()), wide).ok()?;
        resize(&self.0, wide, high);
        context_of(&self.0)?.put_image_data(&image, 0.0, 0.0).ok().map(|()| self)
    }
}

fn resize(canvas: &HtmlCanvasElement, wide: u32, high: u32) {
    if (canvas.width(), canvas.height()) != (wide, high) {
        canvas.set_width(wide);
        canvas.set_height(high);
    }
}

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
    /// Device pixels to a CSS pixel.
    pub ratio: f64,
    /// What the context has been set to.
    ink: RefCell<(String, f64)>,
    pub width: f64,
    pub height: f64,
}

impl Painter {
    /// Sizes and clears the canvas. `None` while it has no room.
    pub fn begin(node: NodeRef<Canvas>, (width, height): (f64, f64), theme: &Theme) -> Option<Self> {
        let canvas = node.get().filter(|_| width > 0.0 && height > 0.0)?;
        let ratio = window().device_pixel_ratio();
        resize(&canvas, (width * ratio).round() as u32, (height * ratio).round() as u32);
        let context = context_of(&canvas)?;
        context.set_image_smoothing_enabled(false);
        context.set_transform(ratio, 0.0, 0.0, ratio, 0.0, 0.0).ok()?;
        context.set_font(&theme.font);
        context.set_text_baseline("middle");
        let painter = Self { context, ratio, ink: RefCell::default(), width, height };
        painter.fill(Rect::new(0.0, 0.0, width + 1.0, height + 1.0), &theme.surface, 1.0);
        Some(painter)
    }

    fn dip(&self, colour: Option<&str>, alpha: f64) {
        let ink = &mut *self.ink.borrow_mut();
        if std::mem::replace(&mut ink.1, alpha) != alpha {
            self.context.set_global_alpha(alpha);
        }
        if let Some(colour) = colour.filter(|&colour| colour != ink.0) {
            self.context.set_fill_style_str(colour);
            colour.clone_into(&mut ink.0);
        }
    }

    /// As wide as the canvas, in device pixels.
    pub fn raster(&self, rows: usize) -> Raster {
        Raster::new((self.width * self.ratio).round() as usize, rows)
    }

    /// Stretches the raster's rows to `height`.
    pub fn blit(&self, raster: &Raster, top: f64, height: f64) -> Option<()> {
        let scratch = SCRATCH.with(Clone::clone)?.filled(raster)?;
        self.stretch(&scratch, Rect::new(0.0, top, raster.width as f64 / self.ratio, height))
    }

    pub fn stretch(&self, picture: &Picture, to: Rect) -> Option<()> {
        let [y, bottom] = [to.y, to.y + to.height].map(|px| (px * self.ratio).round() / self.ratio);
        self.dip(None, 1.0);
        self.context
            .draw_image_with_html_canvas_element_and_dw_and_dh(&picture.0, to.x, y, to.width, bottom - y)
            .ok()
    }

    /// Snaps to device pixels, and never comes out thinner than one.
    pub fn fill(&self, rect: Rect, colour: &str, alpha: f64) {
        let snap = |px: f64| (px * self.ratio).round() / self.ratio;
        let x = snap(rect.x);
        let y = snap(rect.y);
        let least = 1.0 / self.ratio;
        self.dip(Some(colour), alpha);
        self.context.fill_rect(
            x,
            y,
            (snap(rect.x + rect.width) - x).max(least),
            (snap(rect.y + rect.height) - y).max(least),
        );
    }

    pub fn outline(&self, rect: Rect, colour: &str) {
        self.dip(None, 1.0);
        self.context.set_stroke_style_str(colour);
        self.context.stroke_rect(
            rect.x.round() + 0.5,
            rect.y.round() + 0.5,
            (rect.width.round() - 1.0).max(1.0),
            rect.height - 1.0,
        );
    }

    pub fn lines(&self, lines: impl Iterator<Item = [[f64; 2]; 2]>, colour: &str, alpha: f64, width: f64) {
        self.dip(None, alpha);
        self.context.set_stroke_style_str(colour);
        self.context.set_line_width(width);
        self.context.begin_path();
        for [from, to] in lines {
            self.context.move_to(from[0], from[1]);
            self.context.line_to(to[0], to[1]);
        }
        self.context.stroke();
        self.context.set_line_width(1.0);
    }

    fn char_width(&self, char: char) -> f64 {
        let measure =
            || self.context.measure_text(char.encode_utf8(&mut [0; 4])).map_or(0.0, |it| it.width());
        CHAR_WIDTHS.with_borrow_mut(|widths| *widths.entry(char).or_insert_with(measure))
    }

    /// Without kerning.
    pub fn text_width(&self, text: &str) -> f64 {
        text.chars().map(|char| self.char_width(char)).sum()
    }

    pub fn text(&self, text: &str, x: f64, y: f64, colour: &str) {
        self.dip(Some(colour), 1.0);
        let _ = self.context.fill_text(text, x.round(), y.round() + 0.5);
    }

    /// Shortens the text to `room_px`, and draws nothing if too little of it would be left.
    pub fn text_within(&self, text: &str, x: f64, y: f64, room_px: f64, colour: &str) {
        const LEAST_CHARS: usize = 3;
        let fitting = |room_px: f64| {
            let mut width = 0.0;
            text.char_indices().find(|&(_, char)| {
                width += self.char_width(char);
                width > room_px
            })
        };
        if fitting(room_px).is_none() {
            return self.text(text, x, y, colour);
        }
        let short = &text[..fitting(room_px - self.char_width('…')).map_or(0, |(at, _)| at)];
        if short.chars().count() >= LEAST_CHARS {
            self.text(&format!("{short}…"), x, y, colour);
        }
    }
}

pub fn rgb(css: &str) -> RGBColor {
    let [red, green, blue] = raster::rgb(css);
    RGBColor(red, green, blue)
}

fn context_of(canvas: &HtmlCanvasElement) -> Option<CanvasRenderingContext2d> {
    canvas.get_context("2d").ok()??.dyn_into().ok()
}
