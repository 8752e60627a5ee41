//! The tables of structures, instances, overlaps and trace calls. Only the cells that are more than a value are here.

#![cfg(target_arch = "wasm32")]

use ergscope_api::rays::{
    INSTANCES, InstanceRow, OVERLAPS, Overlap, Rays, STRUCTURES, Scene, StructureRow, TRACES, TraceRow,
};
use ergscope_api::table::{ToValue, ValueKind};
use ergscope_model::units::count;
use leptos::prelude::*;

use super::url_state::RaysTab;
use crate::state::store::Store;
use crate::widgets::declared_table::{cells, number_cell, table, text_cell};

const MAX_ROWS: usize = 500;

/// A scrolling table, with a remark if it has only the first of `row_count` rows.
fn sheet(table: AnyView, row_count: u32, report_table: &str) -> AnyView {
    let remark = (row_count as usize > MAX_ROWS).then(|| {
        let all = count(row_count);
        let text = format!(
            "These are {MAX_ROWS} of {all}. `ergscope report --table {report_table}` lists them all."
        );
        view! { <p class="remark">{text}</p> }
    });
    view! { <div class="sheet" tabindex="0">{table}{remark}</div> }.into_any()
}

fn button_cell(title: &'static str, text: String, click: impl Fn() + 'static) -> AnyView {
    view! { <td><button title=title on:click=move |_| click()>{text}</button></td> }.into_any()
}

fn show_boxes(store: Store, instances: [u32; 2]) {
    store.state.update(|state| {
        state.rays.tab = RaysTab::Scene;
        state.rays.instances = Some(instances);
    });
}

pub fn structures(store: Store, rays: Rays) -> AnyView {
    let rows = rays.structures.iter().take(MAX_ROWS).map(|structure| structure_row(store, structure));
    sheet(table(&STRUCTURES, rows.collect()), rays.structure_count, "structures")
}

fn structure_row(store: Store, structure: &StructureRow) -> AnyView {
    let mode = structure.mode;
    let cells = cells(&STRUCTURES, structure, |column| {
        Some(match column {
            "name" => view! { <th scope="row">{structure.name.clone()}</th> }.into_any(),
            "flags" => text_cell(structure.flags.join(", ").replace('_', " ")),
            "mode" => match structure.erg {
                Some(erg) => {
                    button_cell("Select it", format!("{mode} in erg {erg}"), move || store.select_erg(erg))
                }
                None => text_cell(format!("{mode} in a frame left out")),
            },
            "build_ns" if structure.built_together > 1 => {
                number_cell(format!("with {} more", structure.built_together - 1))
            }
            _ => return None,
        })
    });
    let bounds = ValueKind::Bounds.format(&structure.bounds.to_value());
    view! { <tr title=bounds>{cells}</tr> }.into_any()
}

pub fn instances(store: Store, scene: Scene) -> AnyView {
    let rows = scene.instances.iter().take(MAX_ROWS).map(|instance| instance_row(store, instance));
    sheet(table(&INSTANCES, rows.collect()), scene.instance_count, "instances")
}

fn instance_row(store: Store, instance: &InstanceRow) -> AnyView {
    let position = instance.instance;
    let cells = cells(&INSTANCES, instance, |column| {
        Some(match column {
            "instance" => {
                button_cell("Show its box", position.to_string(), move || show_boxes(store, [position; 2]))
            }
            "name" if instance.name.is_none() => text_cell("inactive or unknown".into()),
            "mask" => number_cell(format!("{:#04x}", instance.mask)),
            "transform" => {
                let matrix = instance.transform.map(|number| number.unwrap_or(f32::NAN));
                text_cell(matrix.chunks(4).map(|row| format!("{row:?}")).collect::<Vec<_>>().join(" "))
            }
            _ => return None,
        })
    });
    view! { <tr>{cells}</tr> }.into_any()
}

pub fn overlaps(store: Store, worst: Vec<Overlap>) -> Option<AnyView> {
    let chosen = store.slice(|state| state.rays.instances);
    let row = |overlap: &Overlap| {
        let Overlap { instances, ref names, area, .. } = *overlap;
        let cells = cells(&OVERLAPS, overlap, |column| {
            Some(match column {
                "instances" => {
                    let text = format!("{} {} and {} {}", instances[0], names[0], instances[1], names[1]);
                    button_cell("Show their boxes", text, move || show_boxes(store, instances))
                }
                // One decimal would show a small surface as none.
                "area" if area < 0.1 => number_cell(format!("{area:.1e}")),
                _ => return None,
            })
        });
        view! { <tr class:chosen=move || chosen.get() == Some(instances)>{cells}</tr> }.into_any()
    };
    (!worst.is_empty()).then(|| table(&OVERLAPS, worst.iter().map(row).collect()))
}

pub fn calls(store: Store, traces: Vec<TraceRow>) -> AnyView {
    let rows = traces.iter().map(|trace| trace_row(store, trace)).collect();
    view! { <div class="sheet" tabindex="0">{table(&TRACES, rows)}</div> }.into_any()
}

fn trace_row(store: Store, trace: &TraceRow) -> AnyView {
    let cells = cells(&TRACES, trace, |column| match column {
        "call" => Some(call_cell(store, trace)),
        "live" => {
            let values = trace
                .live
                .iter()
                .map(|value| view! { <span>{format!("{} {} B", value.name, value.bytes)}</span> });
            Some(view! { <td><div class="evidence">{values.collect_view()}</div></td> }.into_any())
        }
        _ => None,
    });
    view! { <tr>{cells}</tr> }.into_any()
}

fn call_cell(store: Store, trace: &TraceRow) -> AnyView {
    let shader = trace.shader;
    let call = match trace.line {
        Some(line) => format!("{}, {}:{line}", trace.call, trace.file.as_deref().unwrap_or_default()),
        None => trace.call.clone(),
    };
    view! {
        <td>
            <button title="Select its launches, and show its code" on:click=move |_| store.select_shader(shader)>
                {format!("{shader} {}", trace.name)}
            </button>
            <div class="muted">{call}</div>
        </td>
    }
    .into_any()
}
