//! A canvas that pans, zooms, and reports clicks and dragged ranges. All three charts are one.

#![cfg(target_arch = "wasm32")]

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;

use leptos::html::{Canvas, Div};
use leptos::prelude::*;
use web_sys::{MouseEvent, PointerEvent, WheelEvent};

use super::canvas::{Painter, Rect, Theme};
use crate::state::axes::Axis;
use crate::state::selecting::Gesture;
use crate::state::store::Store;
use crate::state::viewport::Viewport;
use crate::widgets::basic::{gesture, size_of};
use crate::widgets::overlay_layer::{Menu, Tooltip, pointer_px};

/// A press that moves less than this is a click.
const DRAG_PX: f64 = 4.0;

/// A place on the canvas, in CSS pixels.
#[derive(Clone, Copy, PartialEq)]
pub struct Point {
    pub x: f64,
    pub y: f64,
}

pub trait ChartInput: Copy + Send + Sync + 'static {
    /// Whether a plain drag from here chooses a range. With shift it always does.
    fn drag_selects(self, at: Point) -> bool;
    fn select_range(self, range: Range<f64>, gesture: Gesture);
    fn click(self, at: Point, gesture: Gesture);
    fn describe(self, at: Point) -> Option<(String, Vec<String>)>;
    fn double_click(self, _: Point) {}
    fn menu(self, _: Point, _at_px: (f64, f64)) -> Option<Menu> {
        None
    }
}

/// What has happened since the last frame of the screen.
#[derive(Clone, Copy, PartialEq)]
enum Pace {
    Free,
    Drawn,
    /// Something has changed since it was drawn.
    Behind,
}

#[derive(Clone, Copy)]
struct Press {
    at: Point,
    view: Viewport,
    selects: bool,
    dragged: bool,
}

#[derive(Clone, Copy)]
pub struct Surface {
    pub store: Store,
    pub view: Memo<Option<Viewport>>,
    pub size: Memo<(f64, f64)>,
    pub hover: RwSignal<Option<Point>>,
    pub scroll_px: RwSignal<f64>,
    /// The room for labels, left of the plot.
    pub gutter_px: f64,
    pub theme: Signal<Theme>,
    pub axis: Axis,
    frame: NodeRef<Div>,
    canvas: NodeRef<Canvas>,
    band: RwSignal<Option<(f64, f64)>>,
    press: StoredValue<Option<Press>>,
}

impl Surface {
    pub fn new(axis: Axis, gutter_px: f64) -> Self {
        let store = Store::get();
        let frame = NodeRef::new();
        Self {
            store,
            view: store.viewport(axis),
            size: size_of(frame),
            hover: RwSignal::new(None),
            scroll_px: RwSignal::new(0.0),
            gutter_px,
            theme: expect_context(),
            axis,
            frame,
            canvas: NodeRef::new(),
            band: RwSignal::new(None),
            press: StoredValue::new(None),
        }
    }

    pub fn plot_px(self) -> f64 {
        (self.size.get().0 - self.gutter_px).max(1.0)
    }

    fn fraction(self, x: f64) -> f64 {
        (x - self.gutter_px) / untrack(|| self.plot_px())
    }

    /// The time or id under `x`.
    pub fn value_at(self, x: f64) -> Option<f64> {
        self.view.get_untracked().filter(|_| x >= self.gutter_px).map(|view| view.at(self.fraction(x)))
    }

    /// The left and right of a range of values, cut to the plot.
    pub fn edges_px(self, view: Viewport, start: f64, end: f64) -> (f64, f64) {
        let x_px = self.scale(view);
        (x_px(start), x_px(end))
    }

    /// From a value to its place, cut to the plot.
    pub fn scale(self, view: Viewport) -> impl Fn(f64) -> f64 {
        let gutter_px = self.gutter_px;
        let plot_px = self.plot_px();
        move |value| gutter_px + view.x_px(value, plot_px).clamp(-2.0, plot_px + 2.0)
    }

    /// Draws again whenever anything that `draw` reads changes, but at most once for each frame of the screen.
    pub fn paint(self, draw: impl Fn(&Painter, &Theme, Viewport) + 'static) {
        let next_frame = ArcTrigger::new();
        let pace = Rc::new(Cell::new(Pace::Free));
        Effect::new(move |_| {
            next_frame.track();
            if pace.get() != Pace::Free {
                pace.set(Pace::Behind);
                return None;
            }
            let theme = self.theme.read();
            let painter = Painter::begin(self.canvas, self.size.get(), &theme)?;
            let view = self.view.get()?;
            pace.set(Pace::Drawn);
            let next_frame = next_frame.clone();
            let pace = Rc::clone(&pace);
            request_animation_frame(move || {
                if pace.replace(Pace::Free) == Pace::Behind {
                    next_frame.notify();
                }
            });
            draw(&painter, &theme, view);
            let (from, to) = self.band.get()?;
            painter.fill(Rect::new(from.min(to), 0.0, (to - from).abs(), painter.height), &theme.accent, 0.2);
            Some(())
        });
    }

    fn point(self, event: &MouseEvent) -> Point {
        let (x, y) = pointer_px(event);
        let corner = self.canvas.get_untracked().map(|canvas| canvas.get_bounding_client_rect());
        corner.map_or(Point { x, y }, |corner| Point { x: x - corner.left(), y: y - corner.top() })
    }

    fn pressed(self, input: impl ChartInput, event: &PointerEvent) {
        let (at, Some(view)) = (self.point(event), self.view.get_untracked()) else { return };
        if event.button() == 0 && at.x >= self.gutter_px {
            self.canvas
                .get_untracked()
                .inspect(|canvas| drop(canvas.set_pointer_capture(event.pointer_id())));
            self.press.set_value(Some(Press {
                at,
                view,
                selects: event.shift_key() || input.drag_selects(at),
                dragged: false,
            }));
        }
    }

    fn moved(self, input: impl ChartInput, event: &PointerEvent) {
        let at = self.point(event);
        if self.axis != Axis::Frames {
            self.store.pointer.set_value(Some(self.fraction(at.x).clamp(0.0, 1.0)));
        }
        let Some(press) =
            self.press.get_value().filter(|press| press.dragged || (at.x - press.at.x).abs() > DRAG_PX)
        else {
            self.hover.set(Some(at));
            let described = untrack(|| input.describe(at));
            return self.store.overlays.tooltip.set(described.map(|(title, lines)| Tooltip {
                at_px: pointer_px(event),
                title,
                lines,
            }));
        };
        self.press.set_value(Some(Press { dragged: true, ..press }));
        self.unhover();
        if press.selects {
            self.band.set(Some((press.at.x, at.x.max(self.gutter_px))));
        } else {
            self.store
                .move_view(self.axis, |_| press.view.panned(self.fraction(press.at.x) - self.fraction(at.x)));
        }
    }

    fn released(self, input: impl ChartInput, event: &PointerEvent) {
        let (Some(press), band) = (self.press.get_value(), self.band.get_untracked()) else { return };
        self.cancel();
        if !press.dragged {
            untrack(|| input.click(press.at, gesture(event)));
        } else if let Some((from, to)) =
            band.and_then(|(a, b)| self.value_at(a.min(b)).zip(self.value_at(a.max(b))))
        {
            let adds = event.ctrl_key() || event.meta_key();
            untrack(|| input.select_range(from..to, Gesture::from_keys(adds, false)));
        }
    }

    fn cancel(self) {
        self.press.set_value(None);
        self.band.set(None);
    }

    fn unhover(self) {
        self.hover.set(None);
        self.store.overlays.tooltip.set(None);
    }

    fn wheeled(self, event: &WheelEvent, scrolls: bool) {
        let unit_px = if event.delta_mode() == WheelEvent::DOM_DELTA_PIXEL { 1.0 } else { 30.0 };
        let dx = event.delta_x() * unit_px;
        let dy = event.delta_y() * unit_px;
        let sideways = if event.shift_key() {
            dx + dy
        } else if dx.abs() > dy.abs() {
            dx
        } else {
            0.0
        };
        if sideways != 0.0 {
            self.store.move_view(self.axis, |view| view.panned(self.fraction(self.gutter_px + sideways)));
        } else if event.ctrl_key() || event.meta_key() || !scrolls {
            let anchor = self.fraction(self.point(event).x).max(0.0);
            let limits = self.store.limits(self.axis);
            self.store.move_view(self.axis, |view| {
                view.zoomed((dy.clamp(-200.0, 200.0) / 300.0).exp(), anchor, limits)
            });
        } else {
            return;
        }
        self.unhover();
        event.prevent_default();
    }

    /// `content_px` is how tall the drawing is. Beyond the visible height, the wheel scrolls.
    pub fn view(self, input: impl ChartInput, label: &'static str, content_px: f64) -> impl IntoView {
        on_cleanup(move || self.store.overlays.tooltip.set(None));
        let menu = move |event: MouseEvent| {
            event.prevent_default();
            self.store.overlays.menu.set(untrack(|| input.menu(self.point(&event), pointer_px(&event))));
        };
        let left = move |_| {
            self.unhover();
            self.store.pointer.set_value(None);
        };
        let scrolled = move |_| {
            self.scroll_px.set(self.frame.get_untracked().map_or(0.0, |frame| frame.scroll_top().into()))
        };
        let shown = move || self.view.get().map(|view| format!("{}..{}", view.start, view.end));
        view! {
            <div class="chart" tabindex={move || (content_px > self.size.get().1).then_some("0")} node_ref=self.frame on:scroll=scrolled>
                <div style:height=format!("{content_px}px") style:min-height="100%">
                    <canvas node_ref=self.canvas role="img" aria-label=label data-view=shown
                        style:width=move || format!("{}px", self.size.get().0)
                        style:height=move || format!("{}px", self.size.get().1)
                        on:pointerdown=move |event| self.pressed(input, &event)
                        on:pointermove=move |event| self.moved(input, &event)
                        on:pointerup=move |event| self.released(input, &event)
                        on:pointercancel=move |_| self.cancel()
                        on:pointerleave=left
                        on:dblclick=move |event| untrack(|| input.double_click(self.point(&event)))
                        on:contextmenu=menu
                        on:wheel=move |event| self.wheeled(&event, content_px > self.size.get_untracked().1)
                    ></canvas>
                </div>
            </div>
        }
    }
}
