//! What the picture shows, and the ergs that changed the picked pixel.

#![cfg(target_arch = "wasm32")]

use ergscope_api::Term;
use ergscope_api::table::{ToValue, ValueKind};
use ergscope_api::targets::{PIXEL_HISTORY, PixelEvent, Show, Shown, TargetRow};
use ergscope_model::targets::{Cause, Outcome};
use ergscope_model::units::{UNKNOWN, count, counted};
use leptos::prelude::*;

use super::context::TargetsPanel;
use super::pixel_test::pixel_test;
use crate::live::connection::Live;
use crate::state::store::Charts;
use crate::widgets::colours::heat_legend;
use crate::widgets::declared_table;

fn row(panel: TargetsPanel, (target, shown): &(TargetRow, Shown), event: &PixelEvent) -> AnyView {
    let cells = declared_table::cells(&PIXEL_HISTORY, event, |column| match column {
        "erg" => Some(erg_cell(panel, event, shown.erg)),
        "changed" => Some(view! { <td>{change(target, event)}</td> }.into_any()),
        _ => None,
    });
    let is_shown = event.cause == Cause::Erg && event.erg == shown.erg;
    view! { <tr class:chosen=is_shown>{cells}</tr> }.into_any()
}

/// The erg and its shaders, each as a button that selects it.
fn erg_cell(panel: TargetsPanel, event: &PixelEvent, shown_erg: u32) -> AnyView {
    let erg = event.erg;
    let name = if event.cause == Cause::Erg {
        let select = move |_| panel.select(vec![Term::erg(erg)], None);
        view! { <button title=event.pass.clone() on:click=select>{format!("{erg} {}", event.name)}</button> }
            .into_any()
    } else {
        event.name.clone().into_any()
    };
    let shaders = event.shaders.iter().zip(&event.shader_names).map(|(&shader, name)| {
        let select = move |_| panel.select(vec![Term::Shader(shader)], Some(shown_erg));
        view! { <button title="Select its ergs" on:click=select>{name.clone()}</button> }
    });
    view! { <td>{name}<div class="shaders">{shaders.collect_view()}</div></td> }.into_any()
}

/// The pixel's values before and after an event, or why the event left the pixel alone.
fn change(target: &TargetRow, event: &PixelEvent) -> AnyView {
    let is_erg = event.cause == Cause::Erg;
    if event.changed || (event.before.is_none() && !is_erg) {
        let before = is_erg.then(|| pixel_value(target, "before", &event.before));
        return (before, pixel_value(target, "after", &event.after)).into_any();
    }
    let reason = match event.outcome {
        Some(Outcome::FailedDepth) => "Failed the depth test",
        Some(Outcome::FailedStencil) => "Failed the stencil test",
        Some(Outcome::Discarded) => "Discarded",
        Some(Outcome::Passed) => "Passed, and left this value as it was",
        None => "No change",
    };
    let was_rejected = event.outcome.is_some_and(|outcome| outcome != Outcome::Passed);
    view! { <span class:doubtful=was_rejected>{reason}</span> }.into_any()
}

/// The channels of a pixel, after a swatch if they are a colour.
fn pixel_value(
    target: &TargetRow,
    label: &'static str,
    channels: &Option<Vec<serde_json::Value>>,
) -> AnyView {
    let value = channels.to_value();
    let is_colour = value.is_known() && target.channels.starts_with("RGB") && !target.format.contains("INT");
    let swatch = is_colour.then(|| {
        let level = |channel: usize| {
            255.0 * value.items().get(channel).and_then(|number| number.as_number()).unwrap_or(0.0)
        };
        let colour = format!("rgb({} {} {})", level(0), level(1), level(2));
        view! { <span class="swatch" style:background=colour></span> }
    });
    let text = if value.is_known() { ValueKind::Channels.format(&value) } else { UNKNOWN.to_owned() };
    view! { <div class="values"><span class="muted">{label}</span>{swatch}{text}</div> }.into_any()
}

fn about(panel: TargetsPanel, both @ (target, shown): &(TargetRow, Shown)) -> AnyView {
    let view = panel.view.get_untracked();
    let when = if shown.cause == Cause::Erg { "after" } else { "before" };
    let samples = (target.samples > 1).then(|| format!(" · the mean of {} samples", target.samples));
    let selected = (shown.selected_pixels > 0)
        .then(|| format!(" · selected ergs changed {}", counted(shown.selected_pixels, "pixel")));
    let heat = (view.show == Show::Changes).then(|| {
        let words = format!("Up to {} changed a pixel. The scale: ", counted(shown.most_changes, "erg"));
        view! { <p class="remark">{words}{heat_legend("1".into(), count(shown.most_changes.max(2)))}</p> }
    });
    let history = match (view.pixel, shown.history.clone()) {
        (Some(pixel @ [x, y]), Some(events)) => view! {
            <h2>{format!("Pixel {x}, {y}")}{target.bottom_up.then_some(", from the lower left")}</h2>
            {(shown.is_tested && events.iter().all(|event| event.outcome.is_none())).then(|| view! {
                <p class="remark">"No draw that was tested covers it."</p>
            })}
            {declared_table::table(&PIXEL_HISTORY, events.iter().map(|event| row(panel, both, event)).collect())}
            {(!shown.is_tested).then(|| pixel_test(panel.store, target.id, pixel))}
        }
        .into_any(),
        _ => view! { <p class="remark">"Click a pixel for its history. Drag to pan, wheel to zoom."</p> }
            .into_any(),
    };
    view! {
        <p class="conclusion">{format!("{} {when} erg {}", target.name, shown.erg)}</p>
        <p class="remark">{format!("{} × {} · {}", target.width, target.height, target.format)}{samples}{selected}</p>
        {heat}
        {history}
    }
    .into_any()
}

pub fn sheet(panel: TargetsPanel) -> AnyView {
    let elsewhere = move || {
        let (snapshot_ergs, _) = panel.store.overview.read_value().snapshots.clone()?;
        let ids = panel.store.totals.map(|totals| totals.ids.clone())?.unwrap_or_default();
        let is_there = panel.store.state.read().selection.scope == panel.scope();
        let label = if is_there { "Clear the selection" } else { "Go to their frame" };
        (ids.end <= snapshot_ergs.start || ids.start >= snapshot_ergs.end).then(|| view! {
            <p class="remark doubtful">
                "No selected erg has snapshots. "
                <button class="action"
                    on:click=move |_| panel.store.set_selection(ergscope_api::Selection::of(panel.scope()),
                    Charts::FollowScope)>
                    {label}
                </button>
            </p>
        })
    };
    let live = Live::get();
    let takes_snapshots = Memo::new(move |_| {
        live.is_some_and(|live| live.status.read().takes_snapshots && live.lost.read().is_none())
    });
    let caveats = move || {
        panel.reply.map(|targets| {
            targets
                .caveats
                .iter()
                .map(|text| view! { <p class="remark doubtful">{text.clone()}</p> })
                .collect_view()
        })
    };
    let about = move || {
        takes_snapshots.track();
        panel.reply.value.track();
        panel.shown.read().as_ref().map(|shown| about(panel, shown))
    };
    (elsewhere, about, caveats).into_any()
}
