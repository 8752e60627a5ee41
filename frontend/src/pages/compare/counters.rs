//! How the counters and stall shares differ between the sides.

#![cfg(target_arch = "wasm32")]

use ergscope_api::compare::CounterChange;
use leptos::prelude::*;

use super::context::ComparePage;

pub fn view(compare: ComparePage) -> AnyView {
    let changes = compare.comparison.read_value().counters.clone();
    if changes.is_empty() {
        return view! {
            <p class="nothing">"No counter differs, or neither side has any. --counters and --stalls record them."</p>
        }.into_any();
    }
    let row = |change: CounterChange| {
        let [of, name, numbers @ ..] = change.cells();
        view! {
            <tr>
                <th scope="row" title=of.clone()>
                    <div class="clip">{ergscope_api::names::short(&of).to_owned()}</div>
                </th>
                <td><div class="clip">{name}</div></td>
                {numbers.map(|text| view! { <td class="number">{text}</td> }).collect_view()}
            </tr>
        }
    };
    let heading = |(column, text)| {
        view! {
            <th scope="col" class:number={column > 1} class:value={column > 1}>{text}</th>
        }
    };
    view! {
        <div class="changes" tabindex="0">
            <table aria-label="Counters">
                <thead><tr>{CounterChange::HEADINGS.into_iter().enumerate().map(heading).collect_view()}</tr></thead>
                <tbody>{changes.into_iter().map(row).collect_view()}</tbody>
            </table>
        </div>
    }
    .into_any()
}
