//! One scenario on one device: its totals, its passes and its costliest shaders, each a chart with a legend.

#![cfg(target_arch = "wasm32")]

use ergscope_api::PALETTE_SIZE;
use ergscope_api::compare::Estimate;
use ergscope_api::names::brief;
use ergscope_api::team::{Line, Series, SeriesKey};
use ergscope_model::units::{count, time_or_unknown};
use leptos::prelude::*;

use super::context::DashboardPage;
use super::lines::{highest, lines_in};
use super::plot::{Commits, Curve, plot};
use super::steps;
use crate::browser::fetch::encode;
use crate::browser::remote::{Remote, aria_busy};
use crate::widgets::colours::swatch;
use crate::widgets::format::{local_time, short_commit};
use crate::widgets::forms::failure;
use ergscope_api::compare::path_inside;

const MAX_LINES: usize = PALETTE_SIZE as usize;

fn total(estimates: &[Option<Estimate>], colour: u8) -> Curve {
    Curve {
        colour,
        medians_ns: estimates.iter().map(|estimate| estimate.map(|estimate| estimate.median_ns)).collect(),
        intervals_ns: estimates
            .iter()
            .map(|estimate| estimate.map(|estimate| (estimate.low_ns, estimate.high_ns)))
            .collect(),
    }
}

fn text(name: &str) -> AnyView {
    view! { <span class="clip" title=name.to_owned()>{name.to_owned()}</span> }.into_any()
}

fn shader_name(name: &str) -> AnyView {
    view! { <span class="clip" title=name.to_owned()>{brief(name)}</span> }.into_any()
}

/// The legend gives each line's value at the point under the pointer, or at the latest.
fn figure(title: AnyView, lines: Vec<(AnyView, Curve)>, left_out: usize, commits: Commits) -> AnyView {
    if lines.iter().all(|(_, curve)| curve.medians_ns.iter().all(Option::is_none)) {
        let why = "Not measured. Passes need labels or render passes; shaders need erg timing.";
        return view! { <figure><figcaption>{title}</figcaption><p class="nothing">{why}</p></figure> }
            .into_any();
    }
    let curves: Vec<_> = lines.iter().map(|(_, curve)| curve.clone()).collect();
    let singled_out = RwSignal::new(None);
    let entry = move |(name, curve): (AnyView, Curve)| {
        let colour = curve.colour;
        let value = move || time_or_unknown(curve.medians_ns.get(commits.shown()).copied().flatten());
        view! {
            <li on:pointerenter=move |_| singled_out.set(Some(colour))>
                {swatch(Some(colour))}{name}<span class="number pushed">{value}</span>
            </li>
        }
    };
    let rest =
        (left_out > 0).then(|| view! { <li class="muted">"and "{count(left_out as u64)}" cheaper"</li> });
    view! {
        <figure>
            <figcaption>{title}</figcaption>
            {plot(curves, singled_out, commits)}
            <ul class="legend" on:pointerleave=move |_| singled_out.set(None)>
                {lines.into_iter().map(entry).collect_view()}{rest}
            </ul>
        </figure>
    }
    .into_any()
}

fn lines_figure(
    title: AnyView,
    lines: Vec<&Line>,
    name: impl Fn(&str) -> AnyView,
    commits: Commits,
) -> AnyView {
    let left_out = lines.len().saturating_sub(MAX_LINES);
    let curves = highest(lines, MAX_LINES).into_iter().zip(0..).map(|(line, colour)| {
        (name(&line.name), Curve { colour, medians_ns: line.medians_ns.clone(), intervals_ns: Vec::new() })
    });
    figure(title, curves.collect(), left_out, commits)
}

/// One depth of passes. A pass with others inside opens them.
fn passes(page: DashboardPage, all: &[Line], outer: Option<String>, commits: Commits) -> AnyView {
    let has_inner = |path: &str| !lines_in(all, Some(path)).is_empty();
    let outer = outer.filter(|outer| has_inner(outer));
    let opener = |label: &str, pass: Option<String>| {
        let open = move |_| page.url.navigate(|state| state.pass = pass.clone());
        view! { <button class="clip link" on:click=open>{label.to_owned()}</button> }.into_any()
    };
    let name = |path: &str| {
        let short_name = outer.as_ref().and_then(|outer| path_inside(path, outer)).unwrap_or(path);
        if has_inner(path) { opener(short_name, Some(path.to_owned())) } else { text(short_name) }
    };
    let title = match &outer {
        Some(outer) => (opener("Passes", None), text(&format!("in {outer}"))).into_any(),
        None => text("Passes"),
    };
    lines_figure(title, lines_in(all, outer.as_deref()), name, commits)
}

pub fn view(page: DashboardPage, key: SeriesKey) -> AnyView {
    let title = key.scenario.clone();
    let about = format!("{} · {} timing", key.device, key.timing);
    let url = untrack(|| page.api(&format!("series?{}", encode(&key))));
    let remote = Remote::<Series>::new(move || url.clone());
    page.keep_fresh(remote);
    let series = Memo::new(move |_| remote.value.get());
    let points =
        Memo::new(move |_| series.read().as_ref().map(|series| series.points.clone()).unwrap_or_default());
    let marks = Memo::new(move |_| {
        let steps = page.dashboard.value.get().into_iter().flat_map(|dashboard| dashboard.steps);
        let at = |capture: &str| points.read().iter().position(|point| point.capture == capture);
        steps.filter_map(|step| Some((at(&step.new)?, steps::step_class(&step)))).collect()
    });
    let commits = Commits { points, marks, hovered: RwSignal::new(None), takes_focus: false };
    let outer = page.url.slice(|state| state.pass.clone());
    let figures = move || {
        let series = series.get()?;
        let totals = vec![
            (text("Frame time"), total(&series.frame_time, 0)),
            (text("GPU time"), total(&series.gpu_time, 2)),
        ];
        Some(view! {
            {figure(text("Median per frame"), totals, 0, Commits { takes_focus: true, ..commits })}
            {passes(page, &series.passes, outer.get(), commits)}
            {lines_figure(text("Top shaders"), series.shaders.iter().collect(), shader_name, commits)}
        })
    };
    let shown = move || {
        let point = points.read().get(commits.shown())?.clone();
        Some(format!("{} {}", short_commit(&point.commit), local_time(point.unix_s)))
    };
    view! {
        <section class="series" aria-label=format!("{title} on {about}")
            aria-busy=aria_busy(remote.busy)>
            <div class="heading">
                <h2 class="clip">{title.clone()}</h2>
                <span class="clip muted grows">{about.clone()}</span>
                <span class="muted number">{shown}</span>
            </div>
            {figures}
            {move || series.read().is_none().then(|| failure(remote.error))}
        </section>
    }
    .into_any()
}
