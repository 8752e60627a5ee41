//! The picture, which zooms and pans, and on which a pixel is picked.

#![cfg(target_arch = "wasm32")]

use leptos::html::Div;
use leptos::prelude::*;
use web_sys::{KeyboardEvent, MouseEvent, PointerEvent, WheelEvent};

use super::context::TargetsPanel;
use super::zoom::PictureTransform;
use crate::browser::dom::{MIN_DRAG_PX, watch_size};
use crate::geometry::Size;
use crate::widgets::sheet::lone_remark;

/// The frame around the picked pixel is at least this large, so that it can be found when zoomed out.
const MIN_MARKER_PX: f64 = 7.0;
const WHEEL_ZOOM: f64 = 1.25;
const KEY_ZOOM: f64 = 2.0;
/// With Shift, an arrow key moves the picked pixel this far.
const LONG_STRIDE: i32 = 16;

/// Where an element lies on the stage, as CSS values.
#[derive(Clone, PartialEq)]
struct Placement {
    left: String,
    top: String,
    width: String,
    height: String,
    rendering: &'static str,
}

/// The main button, while it is held down.
#[derive(Clone, Copy)]
struct Press {
    last_px: [f64; 2],
    has_dragged: bool,
}

fn place(event: &MouseEvent) -> [f64; 2] {
    [event.offset_x(), event.offset_y()].map(f64::from)
}

pub fn stage(panel: TargetsPanel) -> AnyView {
    let TargetsPanel { view, shown, reply, .. } = panel;
    let frame = NodeRef::<Div>::new();
    let size = watch_size(frame);
    let row = Memo::new(move |_| shown.read().as_ref().map(|(row, _)| row.clone()));
    let transform = Memo::new(move |_| {
        row.read()
            .as_ref()
            .map(|row| PictureTransform::new(view.read().zoom, [row.width, row.height], size.get()))
    });
    // This converts a pixel between the picture's rows and the API's, in either direction.
    let flipped = move |[x, y]: [u32; 2]| {
        let row = row.get().filter(|row| x < row.width && y < row.height)?;
        Some([x, if row.bottom_up { row.height - 1 - y } else { y }])
    };
    // The picture changes with its reply, so that it is never asked for where there is none.
    let url = RwSignal::new(None::<String>);
    Effect::new(move || {
        let has_one = reply.map(|targets| targets.shown.is_some()) == Some(true);
        url.set(has_one.then(|| untrack(|| panel.picture_url())));
    });
    let style = move |corner: [f64; 2], [wide, high]: [f64; 2], min_px: f64| {
        let transform = transform.get()?;
        let [x, y] = transform.on_stage(corner);
        let [width, height] = [wide, high].map(|length| length * transform.scale);
        let grow = (min_px - width).max(0.0);
        let rendering = if transform.scale < 1.0 { "auto" } else { "pixelated" };
        Some(Placement {
            left: format!("{}px", x - grow / 2.0),
            top: format!("{}px", y - grow / 2.0),
            width: format!("{}px", width + grow),
            height: format!("{}px", height + grow),
            rendering,
        })
    };
    let picture = Memo::new(move |_| {
        style([0.0; 2], row.get().map(|row| [row.width, row.height].map(f64::from))?, 0.0)
    });
    let marker =
        Memo::new(move |_| style(flipped(view.read().pixel?)?.map(f64::from), [1.0; 2], MIN_MARKER_PX));
    let zoom = move |change: &dyn Fn(PictureTransform) -> [f64; 3]| {
        let zoom = transform.get_untracked().map(change);
        panel.change(|view| view.zoom = zoom);
    };
    let press = StoredValue::new(None::<Press>);
    let on_press = move |event: PointerEvent| {
        press.set_value((event.button() == 0).then(|| Press { last_px: place(&event), has_dragged: false }));
    };
    let drag = move |event: PointerEvent| {
        let Some(Press { last_px, has_dragged }) = press.get_value().filter(|_| event.buttons() == 1) else {
            return;
        };
        let at = place(&event);
        let by = [at[0] - last_px[0], at[1] - last_px[1]];
        if has_dragged || by[0].hypot(by[1]) >= MIN_DRAG_PX {
            press.set_value(Some(Press { last_px: at, has_dragged: true }));
            zoom(&|transform| transform.panned(by));
        }
    };
    let release = move |event: PointerEvent| {
        let is_click = press.try_update_value(Option::take).flatten().is_some_and(|press| !press.has_dragged);
        if is_click && let Some(pixel) = untrack(|| flipped(transform.get()?.pixel_at(place(&event))?)) {
            panel.pick(pixel);
        }
    };
    let wheel = move |event: WheelEvent| {
        event.prevent_default();
        zoom(&|transform| {
            transform.zoomed(if event.delta_y() < 0.0 { WHEEL_ZOOM } else { 1.0 / WHEEL_ZOOM }, place(&event))
        });
    };
    let key = move |event: KeyboardEvent| {
        let Size { width, height } = size.get_untracked();
        let middle = [width / 2.0, height / 2.0];
        let stride = if event.shift_key() { LONG_STRIDE } else { 1 };
        let nudge = |by: [i32; 2]| {
            let from = view.read().pixel.and_then(flipped).or_else(|| transform.get()?.pixel_at(middle))?;
            flipped([0, 1].map(|at| from[at].saturating_add_signed(by[at] * stride)))
                .map(|pixel| panel.pick(pixel))
        };
        match event.key().as_str() {
            "ArrowLeft" => _ = untrack(|| nudge([-1, 0])),
            "ArrowRight" => _ = untrack(|| nudge([1, 0])),
            "ArrowUp" => _ = untrack(|| nudge([0, -1])),
            "ArrowDown" => _ = untrack(|| nudge([0, 1])),
            "+" => zoom(&|transform| transform.zoomed(KEY_ZOOM, middle)),
            "-" => zoom(&|transform| transform.zoomed(1.0 / KEY_ZOOM, middle)),
            _ => return,
        }
        event.stop_propagation();
        event.prevent_default();
    };
    let nothing = move || {
        let none = (reply.map(|targets| targets.shown.is_none()) == Some(true))
            .then(|| "This target has no snapshot up to that erg.".to_owned());
        reply.error.get().or(none).map(lone_remark)
    };
    view! {
        <div class="stage picture" node_ref=frame tabindex="0" role="application"
            aria-label="The target. Arrow keys pick a pixel, + and - zoom."
            on:pointerdown=on_press on:pointermove=drag on:pointerup=release on:wheel=wheel on:keydown=key>
            <img alt="" hidden=move || url.read().is_none() src=url
                style:left=move || Some(picture.get()?.left) style:top=move || Some(picture.get()?.top)
                style:width=move || Some(picture.get()?.width) style:height=move || Some(picture.get()?.height)
                style:image-rendering=move || Some(picture.get()?.rendering) />
            {move || marker.get().map(|Placement { left, top, width, height, .. }| view! {
                <span class="picked" style:left=left style:top=top style:width=width style:height=height></span>
            })}
            {nothing}
        </div>
    }
    .into_any()
}
