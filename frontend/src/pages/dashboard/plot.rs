//! Lines over commits. Plotters draws the shapes; all text is the page's own, so users' names stay text.

#![cfg(target_arch = "wasm32")]

use ergscope_api::team::Point;
use leptos::prelude::*;
use plotters::prelude::{
    ChartBuilder, Circle, Color, IntoDrawingArea, LineSeries, PathElement, Polygon, SVGBackend,
};

use crate::browser::dom::watch_size;
use crate::charts::theme::{Theme, plot_colour};
use crate::geometry::Size;
use crate::state::viewport::{Viewport, tick_label, tick_step, ticks};
use crate::widgets::format::{local_time, short_commit};

/// The axis of time reaches this far above the highest median, and is never shorter than `MIN_AXIS_NS`.
const HEADROOM: f64 = 1.12;
const MIN_AXIS_NS: u64 = 10;
const MAX_TICKS: f64 = 6.0;
/// The room that a commit's label needs.
const LABEL_EM: f64 = 5.5;
/// The page's font size, for as long as it cannot be read from the element.
const DEFAULT_EM_PX: f64 = 12.5;

#[derive(Clone)]
pub struct Curve {
    pub colour: u8,
    pub medians_ns: Vec<Option<u64>>,
    /// The band around each median. It is empty for a line without a band.
    pub intervals_ns: Vec<Option<(u64, u64)>>,
}

/// The commits, which the charts of a series share.
#[derive(Clone, Copy)]
pub struct Commits {
    pub points: Memo<Vec<Point>>,
    /// The first point after each step, and its class.
    pub marks: Memo<Vec<(usize, &'static str)>>,
    pub hovered: RwSignal<Option<usize>>,
    /// Whether the Tab key stops at the commits. One chart of a series is enough for that.
    pub takes_focus: bool,
}

impl Commits {
    /// The index of the commit whose values the legends show: the one under the pointer, or the latest.
    pub fn shown(self) -> usize {
        self.hovered.get().unwrap_or_else(|| self.points.read().len().saturating_sub(1))
    }

    fn link(self, index: usize, point: Point, labelled: bool) -> impl IntoView {
        let commit = short_commit(&point.commit);
        let name = format!("Open the capture of {commit} {}", local_time(point.unix_s));
        let mark =
            move || self.marks.read().iter().find(|(marked, _)| *marked == index).map(|(_, class)| *class);
        view! {
            <a href=format!("c/{}", point.capture) aria-label=name tabindex=(!self.takes_focus).then_some(-1)
                data-step=mark class:hovered=move || self.hovered.get() == Some(index)
                on:pointerenter=move |_| self.hovered.set(Some(index))
                on:focus=move |_| self.hovered.set(Some(index))>
                {labelled.then(|| view! { <span>{commit}</span> })}
            </a>
        }
    }
}

/// The runs of neighbours that have a value. A line breaks where nothing was measured.
fn runs<T: Copy>(values: &[Option<T>]) -> Vec<Vec<(f64, T)>> {
    let placed: Vec<_> =
        values.iter().enumerate().map(|(index, value)| Some((index as f64 + 0.5, (*value)?))).collect();
    placed
        .split(Option::is_none)
        .filter(|run| !run.is_empty())
        .map(|run| run.iter().flatten().copied().collect())
        .collect()
}

/// The axis of time, from zero.
#[derive(Clone, Copy)]
struct Scale {
    view: Viewport,
    step_ns: f64,
}

impl Scale {
    fn of(curves: &[Curve]) -> Self {
        let max_ns = curves.iter().flat_map(|curve| &curve.medians_ns).flatten().max().copied();
        let end = max_ns.unwrap_or(0).max(MIN_AXIS_NS) as f64 * HEADROOM;
        Self { view: Viewport { start: 0.0, end }, step_ns: tick_step(end, MAX_TICKS) }
    }
}

fn svg(
    curves: &[Curve],
    singled_out: Option<u8>,
    scale: Scale,
    Size { width, height }: Size,
    em_px: f64,
    theme: &Theme,
) -> Option<String> {
    let points = curves.first().filter(|_| width > 0.0 && height > 0.0)?.medians_ns.len() as f64;
    let stroke_px = (em_px / 7.0).round().max(1.0) as u32;
    let mut text = String::new();
    {
        let area = SVGBackend::with_string(&mut text, (width as u32, height as u32)).into_drawing_area();
        let mut chart = ChartBuilder::on(&area).build_cartesian_2d(0.0..points, 0.0..scale.view.end).ok()?;
        let grid = plot_colour(&theme.line).stroke_width(stroke_px.div_ceil(2));
        let rule = |ns| PathElement::new([(0.0, ns), (points, ns)], grid);
        chart.draw_series(ticks(scale.view, scale.step_ns).map(rule)).ok()?;
        for curve in curves {
            let fades = singled_out.is_some_and(|colour| colour != curve.colour);
            let colour = plot_colour(theme.colour(Some(curve.colour))).mix(if fades { 0.15 } else { 1.0 });
            for run in runs(&curve.intervals_ns) {
                let lows = run.iter().map(|&(x, (low, _))| (x, low as f64));
                let highs = run.iter().rev().map(|&(x, (_, high))| (x, high as f64));
                chart
                    .draw_series([Polygon::new(lows.chain(highs).collect::<Vec<_>>(), colour.mix(0.2))])
                    .ok()?;
            }
            for run in runs(&curve.medians_ns) {
                let line = || run.iter().map(|&(x, ns)| (x, ns as f64));
                chart.draw_series(LineSeries::new(line(), colour.stroke_width(stroke_px))).ok()?;
                if width / points > em_px || run.len() == 1 {
                    let radius_px = stroke_px * 3 / 2;
                    chart
                        .draw_series(line().map(|index| Circle::new(index, radius_px, colour.filled())))
                        .ok()?;
                }
            }
        }
        area.present().ok()?;
    }
    Some(text)
}

/// `singled_out` is the colour of the line for which the others fade.
pub fn plot(curves: Vec<Curve>, singled_out: RwSignal<Option<u8>>, commits: Commits) -> AnyView {
    let node = NodeRef::new();
    let theme = expect_context::<Signal<Theme>>();
    let scale = Scale::of(&curves);
    let size = watch_size(node);
    // The type grows with the screen, and the lines with the type.
    let em_px = Memo::new(move |_| {
        size.track();
        let element: Option<web_sys::HtmlDivElement> = node.get();
        let font = element.and_then(|element| {
            window().get_computed_style(&element).ok()??.get_property_value("font-size").ok()
        });
        font.and_then(|font| font.trim_end_matches("px").parse().ok()).unwrap_or(DEFAULT_EM_PX)
    });
    let shapes = move || {
        svg(&curves, singled_out.get(), scale, size.get(), em_px.get(), &theme.read()).unwrap_or_default()
    };
    let tick = move |ns: f64| {
        let bottom = format!("{:.2}%", 100.0 * ns / scale.view.end);
        view! { <span class="tick" style:bottom=bottom>{tick_label(ns, scale.step_ns, scale.view.end)}</span> }
    };
    let links = move || {
        let points = commits.points.get();
        let last = points.len().saturating_sub(1);
        let every = (points.len() as f64 * LABEL_EM * em_px.get() / size.get().width.max(1.0)).ceil().max(1.0)
            as usize;
        let link = |(index, point)| commits.link(index, point, (last - index).is_multiple_of(every));
        points.into_iter().enumerate().map(link).collect_view()
    };
    view! {
        <div class="plot" node_ref=node>
            <div class="shapes" aria-hidden="true" inner_html=shapes></div>
            {ticks(scale.view, scale.step_ns).map(tick).collect_view()}
            <div class="columns" on:pointerleave=move |_| commits.hovered.set(None)>{links}</div>
        </div>
    }
    .into_any()
}
