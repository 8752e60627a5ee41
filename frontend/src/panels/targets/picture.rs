//! The picture, which zooms and pans, and on which a pixel is picked.

#![cfg(target_arch = "wasm32")]

use leptos::html::Div;
use leptos::prelude::*;
use web_sys::{KeyboardEvent, MouseEvent, PointerEvent, WheelEvent};

use super::view::Panel;
use super::zoom::Lens;
use crate::widgets::basic::size_of;

/// A press that moves less than this is a click.
const DRAG_PX: f64 = 4.0;

fn place(event: &MouseEvent) -> [f64; 2] {
    [event.offset_x(), event.offset_y()].map(f64::from)
}

pub fn stage(panel: Panel) -> AnyView {
    let Panel { view, shown, reply, .. } = panel;
    let frame = NodeRef::<Div>::new();
    let size = size_of(frame);
    let row = Memo::new(move |_| shown.read().as_ref().map(|it| it.0.clone()));
    let lens = Memo::new(move |_| {
        row.read().as_ref().map(|it| Lens::new(view.read().zoom, [it.width, it.height], size.get()))
    });
    // Between the picture's rows and the API's. It is its own inverse.
    let flipped = move |[x, y]: [u32; 2]| {
        let row = row.get().filter(|it| x < it.width && y < it.height)?;
        Some([x, if row.bottom_up { row.height - 1 - y } else { y }])
    };
    // The picture changes with its reply, so that it is never asked for where there is none.
    let url = RwSignal::new(None::<String>);
    Effect::new(move || {
        let has_one = reply.map(|it| it.shown.is_some()) == Some(true);
        url.set(has_one.then(|| untrack(|| panel.picture_url())));
    });
    let style = move |corner: [f64; 2], [wide, high]: [f64; 2], least_px: f64| {
        let lens = lens.get()?;
        let [x, y] = lens.on_stage(corner);
        let [width, height] = [wide, high].map(|it| it * lens.scale);
        let grow = (least_px - width).max(0.0);
        let rendering = if lens.scale < 1.0 { "auto" } else { "pixelated" };
        Some((
            format!("{}px", x - grow / 2.0),
            format!("{}px", y - grow / 2.0),
            format!("{}px", width + grow),
            format!("{}px", height + grow),
            rendering,
        ))
    };
    let picture =
        Memo::new(move |_| style([0.0; 2], row.get().map(|it| [it.width, it.height].map(f64::from))?, 0.0));
    let marker = Memo::new(move |_| style(flipped(view.read().pixel?)?.map(f64::from), [1.0; 2], 7.0));
    let zoom = move |change: &dyn Fn(Lens) -> [f64; 3]| {
        let zoom = lens.get_untracked().map(change);
        panel.change(|view| view.zoom = zoom);
    };
    // Where the pointer last was while it is down, and whether it has dragged.
    let press = StoredValue::new(None::<([f64; 2], bool)>);
    let drag = move |event: PointerEvent| {
        let (Some((from, has_dragged)), at) =
            (press.get_value().filter(|_| event.buttons() == 1), place(&event))
        else {
            return;
        };
        let by = [at[0] - from[0], at[1] - from[1]];
        if has_dragged || by[0].hypot(by[1]) >= DRAG_PX {
            press.set_value(Some((at, true)));
            zoom(&|lens| lens.panned(by));
        }
    };
    let release = move |event: PointerEvent| {
        let is_click = press.try_update_value(Option::take).flatten().is_some_and(|it| !it.1);
        let pixel = untrack(|| flipped(lens.get()?.pixel_at(place(&event))?));
        pixel.filter(|_| is_click).into_iter().for_each(|pixel| panel.pick(pixel));
    };
    let wheel = move |event: WheelEvent| {
        event.prevent_default();
        zoom(&|lens| lens.zoomed(if event.delta_y() < 0.0 { 1.25 } else { 0.8 }, place(&event)));
    };
    let key = move |event: KeyboardEvent| {
        let middle = <[f64; 2]>::from(size.get_untracked()).map(|it| it / 2.0);
        let stride = if event.shift_key() { 16 } else { 1 };
        let nudge = |by: [i32; 2]| {
            let from = view.read().pixel.and_then(flipped).or_else(|| lens.get()?.pixel_at(middle))?;
            flipped([0, 1].map(|at| from[at].saturating_add_signed(by[at] * stride)))
                .map(|pixel| panel.pick(pixel))
        };
        match event.key().as_str() {
            "ArrowLeft" => _ = untrack(|| nudge([-1, 0])),
            "ArrowRight" => _ = untrack(|| nudge([1, 0])),
            "ArrowUp" => _ = untrack(|| nudge([0, -1])),
            "ArrowDown" => _ = untrack(|| nudge([0, 1])),
            "+" => zoom(&|lens| lens.zoomed(2.0, middle)),
            "-" => zoom(&|lens| lens.zoomed(0.5, middle)),
            _ => return,
        }
        event.stop_propagation();
        event.prevent_default();
    };
    let nothing = move || {
        let none = (reply.map(|it| it.shown.is_none()) == Some(true))
            .then(|| "This target has no snapshot up to that erg.".to_owned());
        reply.error.get().or(none).map(|text| view! { <p class="remark alone">{text}</p> })
    };
    view! {
        <div class="stage picture" node_ref=frame tabindex="0" role="application" aria-label="The target. Arrow keys pick a pixel, + and - zoom."
            on:pointerdown=move |event| press.set_value((event.button() == 0).then(|| (place(&event), false)))
            on:pointermove=drag on:pointerup=release on:wheel=wheel on:keydown=key>
            <img alt="" hidden=move || url.read().is_none() src=url style:left=move || picture.get().map(|it| it.0) style:top=move || picture.get().map(|it| it.1)
                style:width=move || picture.get().map(|it| it.2) style:height=move || picture.get().map(|it| it.3)
                style:image-rendering=move || picture.get().map(|it| it.4) />
            {move || marker.get().map(|it| view! { <span class="picked" style:left=it.0 style:top=it.1 style:width=it.2 style:height=it.3></span> })}
            {nothing}
        </div>
    }
    .into_any()
}
