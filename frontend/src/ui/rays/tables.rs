//! The tables of structures, instances, overlaps and trace calls.

use ergscope_api::rays::{InstanceRow, Overlap, Rays, Scene, StructureRow, TraceRow, bounds_text};
use ergscope_model::units::{UNKNOWN, count, percent, time_or_unknown};
use leptos::prelude::*;

use crate::inside::RaysTab;
use crate::ui::store::Store;
use crate::ui::widgets::{byte_size, plain_table};

const MOST_ROWS: usize = 500;

fn number(text: String) -> AnyView {
    view! { <td class="number">{text}</td> }.into_any()
}

fn rest(all: u32, table: &str) -> Option<AnyView> {
    let text =
        format!("These are {MOST_ROWS} of {}. `ergscope report --table {table}` lists them all.", count(all));
    (all as usize > MOST_ROWS).then(|| view! { <p class="remark">{text}</p> }.into_any())
}

pub fn structures(store: Store, rays: Rays) -> AnyView {
    let row = |it: StructureRow| {
        let made = match it.erg {
            Some(erg) => view! { <button title="Select it" on:click=move |_| store.select_erg(erg)>{format!("{} in erg {erg}", it.mode)}</button> }.into_any(),
            None => format!("{} in a frame left out", it.mode).into_any(),
        };
        let time = match it.built_together {
            0 | 1 => time_or_unknown(it.build_ns),
            all => format!("with {} more", all - 1),
        };
        view! {
            <tr title=bounds_text(it.bounds)>
                <th scope="row">{it.name}</th>
                <td>{it.level.word()}</td>
                {[byte_size(it.bytes), count(it.geometries), count(it.primitives)].map(number)}
                <td>{it.flags.join(", ").replace('_', " ")}</td>
                <td>{made}</td>
                {[time, count(it.builds), count(it.updates)].map(number)}
            </tr>
        }
        .into_any()
    };
    let headings = [
        "Structure",
        "Level",
        "#Size",
        "#Geometries",
        "#Primitives",
        "Flags",
        "Last made by",
        "#Time",
        "#Builds",
        "#Updates",
    ];
    let table = plain_table(&headings, rays.structures.into_iter().take(MOST_ROWS).map(row).collect());
    view! { <div class="sheet" tabindex="0">{table}{rest(rays.structure_count, "structures")}</div> }
        .into_any()
}

fn show(store: Store, instances: [u32; 2]) {
    store.state.update(|state| (state.rays.tab, state.rays.instances) = (RaysTab::Scene, Some(instances)));
}

pub fn instances(store: Store, scene: Scene) -> AnyView {
    let row = |it: InstanceRow| {
        let rows = it
            .transform
            .chunks(4)
            .map(|row| format!("{:?}", Vec::from_iter(row.iter().map(|it| it.unwrap_or(f32::NAN)))));
        view! {
            <tr>
                <td><button title="Show its box" on:click=move |_| show(store, [it.instance; 2])>{it.instance}</button></td>
                <td>{it.name.unwrap_or("inactive or unknown".into())}</td>
                {[it.custom_index.to_string(), format!("{:#04x}", it.mask)].map(number)}
                <td>{bounds_text(it.bounds)}</td>
                <td>{rows.collect::<Vec<_>>().join(" ")}</td>
            </tr>
        }
        .into_any()
    };
    let headings = ["Instance", "Structure", "#Custom index", "#Mask", "Bounds", "Transform"];
    let table = plain_table(&headings, scene.instances.into_iter().take(MOST_ROWS).map(row).collect());
    view! { <div class="sheet" tabindex="0">{table}{rest(scene.instance_count, "instances")}</div> }
        .into_any()
}

pub fn overlaps(store: Store, worst: Vec<Overlap>) -> Option<AnyView> {
    let chosen = store.slice(|state| state.rays.instances);
    let row = |Overlap { instances, names: [first, second], area, percent: share }| {
        let text = format!("{} {first} and {} {second}", instances[0], instances[1]);
        view! {
            <tr class:chosen=move || chosen.get() == Some(instances)>
                <td><button title="Show their boxes" on:click=move |_| show(store, instances)>{text}</button></td>
                {[if area < 0.1 { format!("{area:.1e}") } else { format!("{area:.1}") }, percent(Some(share))].map(number)}
            </tr>
        }
        .into_any()
    };
    let headings = ["Worst overlaps", "#Shared surface", "#Of the smaller"];
    (!worst.is_empty()).then(|| plain_table(&headings, worst.into_iter().map(row).collect()))
}

pub fn calls(store: Store, traces: Vec<TraceRow>) -> AnyView {
    let row = |it: TraceRow| {
        let shader = it.shader;
        let bytes =
            |prefix: &str, it: Option<u32>| it.map_or(UNKNOWN.to_owned(), |it| format!("{prefix}{it} B"));
        let place = it
            .line
            .map(|line| format!(", {}:{line}", it.file.as_deref().unwrap_or_default()))
            .unwrap_or_default();
        let values = it.live.iter().map(|it| view! { <span>{format!("{} {} B", it.name, it.bytes)}</span> });
        let threads = it.active_threads_per_warp.map_or(UNKNOWN.to_owned(), |it| format!("∘ {it:.1}"));
        view! {
            <tr>
                <td>
                    <button title="Select its launches, and show its code" on:click=move |_| store.select_shader(shader)>{format!("{shader} {}", it.name)}</button>
                    <div class="muted">{format!("{}{place}", it.call)}</div>
                </td>
                {[bytes("", it.payload_bytes), bytes("≈ ", it.live_bytes)].map(number)}
                <td><div class="evidence">{values.collect_view()}</div></td>
                <td>{if it.reorders { "yes" } else { "no" }}</td>
                <td class="number" title="Per warp, over its launches. It needs --counters on an NVIDIA GPU">{threads}</td>
            </tr>
        }
        .into_any()
    };
    let headings = ["Call", "#Payload", "#Live", "Values", "Reorders", "#Threads"];
    view! { <div class="sheet" tabindex="0">{plain_table(&headings, traces.into_iter().map(row).collect())}</div> }.into_any()
}
