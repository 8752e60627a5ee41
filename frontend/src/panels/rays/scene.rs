//! The boxes of a scene's instances as a heat map that turns, beside the worst overlaps.

#![cfg(target_arch = "wasm32")]

use ergscope_api::heat;
use ergscope_api::rays::{Scene, surface};
use ergscope_model::rays::Bounds;
use ergscope_model::units::count;
use leptos::html::{Canvas, Div};
use leptos::prelude::*;
use web_sys::{KeyboardEvent, PointerEvent, WheelEvent};

use super::projection::Camera;
use super::url_state::Orbit;
use crate::browser::dom::watch_size;
use crate::charts::canvas::{Bitmap, Painter};
use crate::charts::raster::Raster;
use crate::charts::theme::Theme;
use crate::geometry::Rect;
use crate::state::store::Store;
use crate::widgets::colours::heat_legend;

const ZOOM_STEP: f64 = 1.25;
const KEY_STEP_DEGREES: i32 = 10;
/// Only this many of the largest boxes are outlined, because more lines would hide the heat map.
const MAX_OUTLINED: usize = 300;

/// Paints the heat map and the outlines, and returns the most boxes that share a point.
fn paint(
    painter: &Painter,
    theme: &Theme,
    camera: &Camera,
    boxes: &[Bounds],
    chosen: &[Bounds],
) -> Option<u32> {
    let depths = camera.depths(boxes);
    let max_overlap = depths.counts.iter().copied().max()?;
    let rows = depths.counts.len() / depths.columns;
    let pixel = |&count: &u32| {
        let [red, green, blue] = heat(f64::from(count.max(1) - 1) / f64::from(max_overlap.max(3) - 1));
        [red, green, blue, if count == 0 { 0 } else { 255 }]
    };
    let raster =
        Raster { width: depths.columns, height: rows, pixels: depths.counts.iter().map(pixel).collect() };
    let [wide, high] = [depths.columns, rows].map(|cells| cells as f64 * depths.cell_px);
    painter.stretch(&Bitmap::new()?.filled(&raster)?, Rect::new(0.0, 0.0, wide, high));
    painter.lines(
        boxes.iter().take(MAX_OUTLINED).flat_map(|bounds| camera.edges(bounds)),
        "#ffffff",
        0.25,
        1.0,
    );
    for (colour, width) in [(&theme.surface, 4.0), (&theme.accent, 2.0)] {
        painter.lines(chosen.iter().flat_map(|bounds| camera.edges(bounds)), colour, 1.0, width);
    }
    Some(max_overlap)
}

pub fn page(store: Store, scene: Scene) -> AnyView {
    let frame = NodeRef::<Div>::new();
    let canvas = NodeRef::<Canvas>::new();
    let theme = expect_context::<Signal<Theme>>();
    let size = watch_size(frame);
    let max_overlap = RwSignal::new(0);
    let orbit = store.slice(|state| state.rays.current_orbit());
    let chosen = store.slice(|state| state.rays.instances);
    let mut all: Vec<_> =
        scene.instances.iter().filter_map(|row| Some((row.instance, *row.visible_bounds()?))).collect();
    all.sort_by(|(_, a), (_, b)| surface(b).total_cmp(&surface(a)));
    let (ids, boxes): (Vec<_>, Vec<_>) = all.into_iter().unzip();
    let cut = (scene.instances.len() < scene.instance_count as usize)
        .then(|| format!(" The largest {} are drawn.", count(scene.instances.len() as u32)));
    let sentence = scene.sentence();
    let ids = StoredValue::new(ids);
    let boxes = StoredValue::new(boxes);
    let rows = StoredValue::new(scene.instances);
    let chosen_rows = move || {
        let all = rows.read_value();
        all.iter()
            .filter(|row| chosen.get().is_some_and(|both| both.contains(&row.instance)))
            .cloned()
            .collect::<Vec<_>>()
    };
    let chosen_boxes = move || chosen_rows().iter().filter_map(|row| row.bounds).collect::<Vec<_>>();
    let camera = move || {
        let Orbit { yaw, pitch, zoom_steps: zoom } = orbit.get();
        let camera = Camera::new(&boxes.read_value(), [yaw, pitch], ZOOM_STEP.powi(zoom), size.get());
        match chosen_boxes().iter().min_by(|a, b| surface(a).total_cmp(&surface(b))).filter(|_| zoom > 0) {
            Some(smaller) => camera.looking_at(smaller),
            None => camera,
        }
    };
    Effect::new(move |_| {
        let theme = theme.read();
        let painter = Painter::begin(canvas, size.get(), &theme)?;
        paint(&painter, &theme, &camera(), &boxes.read_value(), &chosen_boxes())
            .map(|found| max_overlap.set(found))
    });

    let orbit_by = move |yaw: i32, pitch: i32, zoom_steps: i32| {
        let rays = &mut store.state.write().rays;
        let old = rays.current_orbit();
        let moved =
            Orbit { yaw: old.yaw + yaw, pitch: old.pitch + pitch, zoom_steps: old.zoom_steps + zoom_steps };
        rays.orbit = Some(moved.within_limits());
    };
    let has_dragged = StoredValue::new(false);
    let drag = move |event: PointerEvent| {
        if event.buttons() == 1 && (event.movement_x(), event.movement_y()) != (0, 0) {
            has_dragged.set_value(true);
            orbit_by(-event.movement_x(), event.movement_y(), 0);
        }
    };
    // A click picks the smallest box under the pointer, since a larger one can be clicked elsewhere.
    let pick = move |event: PointerEvent| {
        if !has_dragged.get_value() {
            let camera = untrack(camera);
            let px = [event.offset_x(), event.offset_y()].map(f64::from);
            let at = boxes.read_value().iter().rposition(|bounds| camera.crossing(bounds, px).is_some());
            store.state.write().rays.instances = at.map(|at| [ids.read_value()[at]; 2]);
        }
    };
    let wheel = move |event: WheelEvent| {
        event.prevent_default();
        orbit_by(0, 0, if event.delta_y() < 0.0 { 1 } else { -1 });
    };
    let key = move |event: KeyboardEvent| {
        match event.key().as_str() {
            "ArrowLeft" => orbit_by(KEY_STEP_DEGREES, 0, 0),
            "ArrowRight" => orbit_by(-KEY_STEP_DEGREES, 0, 0),
            "ArrowUp" => orbit_by(0, -KEY_STEP_DEGREES, 0),
            "ArrowDown" => orbit_by(0, KEY_STEP_DEGREES, 0),
            "+" => orbit_by(0, 0, 1),
            "-" => orbit_by(0, 0, -1),
            _ => return,
        }
        event.stop_propagation();
        event.prevent_default();
    };
    let named = move || {
        let names =
            chosen_rows().into_iter().map(|row| format!("{} {}", row.instance, row.name.unwrap_or_default()));
        Some(names.collect::<Vec<_>>().join(" and "))
            .filter(|names| !names.is_empty())
            .map(|names| format!("Outlined: {names}"))
    };
    view! {
        <div class="stage" node_ref=frame>
            <canvas node_ref=canvas tabindex="0" role="img"
                aria-label="The boxes of the instances. Arrow keys turn them, + and - zoom."
                data-most=move || max_overlap.get() on:pointerdown=move |_| has_dragged.set_value(false)
                    on:pointermove=drag on:pointerup=pick on:wheel=wheel on:keydown=key></canvas>
        </div>
        <div class="sheet" tabindex="0">
            <p class="conclusion">{sentence}{cut}</p>
            <p class="remark">
                {move || format!("Up to {} boxes share a point behind a pixel. The scale: ", count(max_overlap.get()))}
                {move || heat_legend("1".into(), count(max_overlap.get().max(3)))}</p>
            <p class="remark">
                {move || named().unwrap_or("Drag to turn · wheel to zoom · click a box to name it".into())}
            </p>
            {super::tables::overlaps(store, scene.worst)}
        </div>
    }
    .into_any()
}
