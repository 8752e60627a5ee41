//! The stalls beside a line of code.

#![cfg(target_arch = "wasm32")]

use ergscope_api::stalls::{LineHeat, StallSource};
use ergscope_model::units::{counted, percent};
use leptos::prelude::*;

use crate::panels::stalls::stacked_bar::{Segment, colour, share_lines, stack};

pub fn hottest(lines: &[LineHeat]) -> Option<&LineHeat> {
    lines.iter().max_by(|a, b| a.percent.total_cmp(&b.percent))
}

/// The bar is as long as the line's share of the samples, against the hottest line's, and split by reason.
pub fn cell(lines: &[LineHeat], number: u32, samples: u64) -> impl IntoView + use<> {
    let line = lines.binary_search_by_key(&number, |line| line.line).ok().map(|at| &lines[at]);
    let max_percent = hottest(lines).map_or(100.0, |line| line.percent);
    let content = line.map(|line| {
        let segment = |Segment { share, percent: part }| {
            let width = format!("{:.1}%", (part.end - part.start) * line.percent / max_percent);
            view! { <span style:width=width style:background=colour(&share.reason)></span> }
        };
        view! {
            <span class="heat-bar">{stack(&line.shares).into_iter().map(segment).collect_view()}</span>
            <span class="number">{percent(Some(line.percent))}</span>
        }
    });
    let title = line.map(|line| {
        share_lines(&line.shares)
            .chain([format!("The kernel has {}", counted(samples, "sample"))])
            .collect::<Vec<_>>()
            .join("\n")
    });
    let is_few = samples < StallSource::Instructions.enough_samples();
    view! { <span class="heat" class:few=is_few title=title>{content}</span> }
}
