//! What the picture shows, and the ergs that changed the picked pixel.

use ergscope_api::Term;
use ergscope_api::targets::{PixelEvent, Show, Shown, TargetRow, short};
use ergscope_model::targets::{Cause, Outcome};
use ergscope_model::units::{UNKNOWN, count, counted};
use leptos::prelude::*;

use super::Panel;
use crate::ui::live::{Live, pixel_test};
use crate::ui::widgets::{heat_legend, plain_table};

fn row(panel: Panel, (target, shown): &(TargetRow, Shown), it: PixelEvent) -> AnyView {
    let erg = it.erg;
    let is_erg = it.cause == Cause::Erg;
    let what = match is_erg {
        true => view! { <button title=it.pass on:click=move |_| panel.select(vec![Term::erg(erg)], None)>{format!("{erg} {}", it.name)}</button> }.into_any(),
        false => it.name.into_any(),
    };
    let after = shown.erg;
    let shader = |(id, name)| view! { <button title="Select its ergs" on:click=move |_| panel.select(vec![Term::Shader(id)], Some(after))>{name}</button> };
    let values = |label: &'static str, values: Option<Vec<_>>| {
        let level = |at: usize| {
            values.as_ref().and_then(|all: &Vec<serde_json::Value>| all.get(at)?.as_f64()).unwrap_or(0.0)
                * 255.0
        };
        let colour =
            (values.is_some() && target.channels.starts_with("RGB") && !target.format.contains("INT"))
                .then(|| format!("rgb({} {} {})", level(0), level(1), level(2)));
        let text = values.as_deref().map_or(UNKNOWN.to_owned(), short);
        view! { <div class="values"><span class="muted">{label}</span>{colour.map(|it| view! { <span class="swatch" style:background=it></span> })}{text}</div> }
    };
    let fate = match it.outcome {
        _ if it.changed || (it.before.is_none() && !is_erg) => None,
        Some(Outcome::FailedDepth) => Some("Failed the depth test"),
        Some(Outcome::FailedStencil) => Some("Failed the stencil test"),
        Some(Outcome::Discarded) => Some("Discarded"),
        Some(Outcome::Passed) => Some("Passed, and left this value as it was"),
        None => Some("No change"),
    };
    let change = match fate {
        Some(words) => {
            view! { <span class:doubtful=it.outcome.is_some_and(|it| it != Outcome::Passed)>{words}</span> }
                .into_any()
        }
        None => (is_erg.then(|| values("before", it.before)), values("after", it.after)).into_any(),
    };
    view! {
        <tr class:chosen=is_erg && erg == shown.erg>
            <td>{what}<div class="shaders">{it.shaders.into_iter().zip(it.shader_names).map(shader).collect_view()}</div></td>
            <td>{change}</td>
        </tr>
    }
    .into_any()
}

fn about(panel: Panel, both @ (target, shown): &(TargetRow, Shown)) -> AnyView {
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
            {(shown.is_tested && events.iter().all(|it| it.outcome.is_none())).then(|| view! { <p class="remark">"No draw that was tested covers it."</p> })}
            {plain_table(&["Erg", "Value"], events.into_iter().map(|it| row(panel, both, it)).collect())}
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

pub fn sheet(panel: Panel) -> AnyView {
    let elsewhere = move || {
        let (own, _) = panel.store.overview.read_value().snapshots.clone()?;
        let ids = panel.store.totals.map(|totals| totals.ids.clone())?.unwrap_or_default();
        let is_there = panel.store.state.read().selection.scope == panel.scope();
        let label = if is_there { "Clear the selection" } else { "Go to their frame" };
        (ids.end <= own.start || ids.start >= own.end).then(|| view! {
            <p class="remark doubtful">
                "No selected erg has snapshots. "
                <button class="action" on:click=move |_| panel.store.set_selection(ergscope_api::Selection::of(panel.scope()), true)>{label}</button>
            </p>
        })
    };
    let live = Live::get();
    let takes_snapshots = Memo::new(move |_| {
        live.is_some_and(|it| it.status.read().takes_snapshots && it.lost.read().is_none())
    });
    let caveats = move || {
        panel.reply.map(|it| {
            it.caveats
                .iter()
                .map(|text| view! { <p class="remark doubtful">{text.clone()}</p> })
                .collect_view()
        })
    };
    let about = move || {
        takes_snapshots.track();
        panel.reply.value.track();
        panel.shown.read().as_ref().map(|it| about(panel, it))
    };
    (elsewhere, about, caveats).into_any()
}
