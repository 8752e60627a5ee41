//! Stacked bars of stall shares. Plotters draws the shapes; all text is the page's own, so names stay text.

#![cfg(target_arch = "wasm32")]

use ergscope_api::Term;
use ergscope_api::names::short;
use ergscope_api::stalls::{StallBar, Stalls};
use ergscope_model::stalls::UNEXPLAINED;
use ergscope_model::units::{counted, time, time_or_unknown};
use leptos::prelude::*;
use plotters::prelude::{ChartBuilder, Color, IntoDrawingArea, Rectangle, SVGBackend};
use web_sys::MouseEvent;

use super::stacked_bar::{Segment, colour, share_lines, stack};
use crate::browser::dom::{pointer_px, watch_size};
use crate::charts::theme::plot_colour;
use crate::geometry::Size;
use crate::state::overlays::{Tooltip, TooltipText};
use crate::state::selecting::ClickTarget;
use crate::state::store::Store;
use crate::widgets::input::gesture;

/// The opacity of a share that is unexplained, or that rests on too few samples.
const DOUBTFUL_ALPHA: f64 = 0.4;

/// Bars lie one below the other, or with `upright` stand side by side. Those without `enough` samples are pale.
fn svg(bars: &[StallBar], upright: bool, enough: u64, size: Size) -> Option<String> {
    if size.is_empty() {
        return None;
    }
    let count = bars.len() as f64;
    let mut text = String::new();
    {
        let area =
            SVGBackend::with_string(&mut text, (size.width as u32, size.height as u32)).into_drawing_area();
        let (across, up) = if upright { (0.0..count, 0.0..100.0) } else { (0.0..100.0, count..0.0) };
        let mut chart = ChartBuilder::on(&area).build_cartesian_2d(across, up).ok()?;
        let margin = if upright { 0.06 } else { 0.16 };
        for (place, bar) in bars.iter().enumerate().map(|(place, bar)| (place as f64, bar)) {
            let segments = stack(&bar.shares).into_iter().map(|Segment { share, percent }| {
                let corners = [(place + margin, percent.start), (place + 1.0 - margin, percent.end)];
                let is_doubtful = share.reason == UNEXPLAINED || bar.samples < enough;
                let fill =
                    plot_colour(colour(&share.reason)).mix(if is_doubtful { DOUBTFUL_ALPHA } else { 1.0 });
                Rectangle::new(
                    corners.map(|(place, share)| if upright { (place, share) } else { (share, place) }),
                    fill.filled(),
                )
            });
            chart.draw_series(segments).ok()?;
        }
        area.present().ok()?;
    }
    Some(text)
}

/// The button that lies over a bar. It shows the bar's tooltip, and selects its ergs.
fn handle(store: Store, bar: &StallBar, content: AnyView) -> impl IntoView + use<> {
    let span = bar
        .span_ns
        .as_ref()
        .map(|ns| format!("{} from {}", time((ns.end - ns.start) as f64), time(ns.start as f64)));
    let title = span.unwrap_or_else(|| bar.name.clone());
    let samples = if bar.shares.is_empty() {
        "No sample is its own".to_owned()
    } else {
        counted(bar.samples, "sample")
    };
    let lines: Vec<_> = share_lines(&bar.shares).chain([samples]).collect();
    let label = format!("{title}: {}", lines.join(", "));
    let text = TooltipText { title, lines };
    let show_tooltip = move |event: web_sys::PointerEvent| {
        store.overlays.tooltip.set(Some(Tooltip { at_px: pointer_px(&event), text: text.clone() }));
    };
    let term = bar.term.clone();
    let selects = bar.term.is_some();
    let choose = move |event: MouseEvent| {
        if let Some(term) = term.clone() {
            store.click(ClickTarget::in_scope(term), gesture(&event));
        }
    };
    view! {
        <button aria-disabled={(!selects).to_string()} on:click=choose on:pointermove=show_tooltip
            on:pointerleave=move |_| store.overlays.tooltip.set(None)><span class="spoken">{label}</span>{content}
                </button>
    }
}

/// The texts on and beside a lying bar.
fn row(bar: &StallBar, enough: u64) -> AnyView {
    let name = match (&bar.term, bar.name.split_once(' ')) {
        (Some(Term::Shader(_)), Some((id, name))) => format!("{id} {}", short(name)),
        _ => bar.name.clone(),
    };
    let remark = match bar.samples {
        _ if bar.shares.is_empty() => Some("No sample of its own".to_owned()),
        few if few < enough => Some(format!("Only {}", counted(few, "sample"))),
        _ => None,
    };
    view! {
        <span class="clip">{name}</span>
        <span class="doubt clip">{remark}</span>
        <span class="number">{time_or_unknown(bar.gpu_time_ns)}</span>
    }
    .into_any()
}

pub fn view(store: Store, stalls: &Stalls) -> AnyView {
    on_cleanup(move || store.overlays.tooltip.set(None));
    let span = stalls
        .bars
        .first()
        .zip(stalls.bars.last())
        .and_then(|(a, b)| Some(a.span_ns.as_ref()?.start..b.span_ns.as_ref()?.end));
    let upright = span.is_some();
    let enough = stalls.source.map_or(0, |source| source.enough_samples());
    let whole = (!upright && stalls.bars.len() != 1).then_some(&stalls.whole);
    let bars: Vec<_> = whole.into_iter().chain(&stalls.bars).cloned().collect();
    let handles = bars
        .iter()
        .map(|bar| handle(store, bar, if upright { ().into_any() } else { row(bar, enough) }))
        .collect_view();
    let node = NodeRef::new();
    let size = watch_size(node);
    let axis = span.map(|ns| view! {
        <div class="axis"><span>{time(ns.start as f64)}</span><span>"+"{time((ns.end - ns.start) as f64)}</span></div>
    });
    view! {
        <div class="stall-chart" class:upright=upright>
            <div class="shapes" aria-hidden="true" node_ref=node
                inner_html=move || svg(&bars, upright, enough, size.get()).unwrap_or_default()>

            </div>
            <div class="handles">{handles}</div>
        </div>
        {axis}
    }
    .into_any()
}
