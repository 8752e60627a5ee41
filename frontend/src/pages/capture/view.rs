//! The page of one capture, and where its panels lie.

#![cfg(target_arch = "wasm32")]

use ergscope_api::Overview;
use leptos::prelude::*;

use super::dialogs::Dialogs;
use super::header::Header;
use super::keys;
use crate::app::{notice, set_title};
use crate::browser::fetch::Remote;
use crate::charts::canvas::Theme;
use crate::panels::code::view::CodePane;
use crate::panels::details::Details;
use crate::panels::erg_bars::ErgBars;
use crate::panels::findings::FindingsPanel;
use crate::panels::frame_strip::FrameStrip;
use crate::panels::metrics::MetricsPanel;
use crate::panels::scene_tree::SceneTree;
use crate::panels::selection_bar::SelectionBar;
use crate::panels::shaders::view::ShaderTable;
use crate::panels::stalls::view::StallsPanel;
use crate::panels::targets::url_state::RaysTab;
use crate::panels::timeline::view::TimelineChart;
use crate::state::store::Store;
use crate::state::view_state::{Chart, Panel};
use crate::widgets::basic::tabs;
use crate::widgets::forms::switch;
use crate::widgets::overlay_layer::OverlayLayer;
use crate::widgets::splitter::Split;

const PROGRESS_INTERVAL: std::time::Duration = std::time::Duration::from_millis(300);
const PANELS: &[(Panel, &str)] = &[
    (Panel::Shaders, "Shaders"),
    (Panel::Stalls, "Stalls"),
    (Panel::Metrics, "Metrics"),
    (Panel::Details, "Details"),
    (Panel::Findings, "Findings"),
];

#[component]
pub fn CapturePage(id: String) -> impl IntoView {
    let progress_url = format!("api/viewer/captures/{id}/progress");
    let overview = Remote::<Overview>::new(move || Some(format!("api/v1/captures/{id}")));
    move || match (overview.value.get(), overview.error.get()) {
        (Some(overview), _) => view! { <Viewer overview /> }.into_any(),
        (None, Some(error)) => notice(move || error.clone()),
        (None, None) => untrack(|| opening(progress_url.clone())),
    }
}

/// The overview comes when the index is there. Until then, this asks how far it has come.
fn opening(progress_url: String) -> AnyView {
    let is_slow = RwSignal::new(false);
    let progress = Remote::<Option<u8>>::new(move || is_slow.get().then(|| progress_url.clone()));
    let ask = move || match is_slow.get_untracked() {
        false => is_slow.set(true),
        true if progress.busy.get_untracked() => {}
        true => progress.refresh(),
    };
    if let Ok(timer) = set_interval_with_handle(ask, PROGRESS_INTERVAL) {
        on_cleanup(move || timer.clear());
    }
    notice(move || {
        match progress.value.get().flatten() {
        None => "Opening the capture…".into_any(),
        Some(percent) => view! {
            <p>{format!("Building the index: {percent}%. It is kept, so the capture opens at once from now on.")}</p>
            <progress max="100" value=percent aria-label="Building the index"></progress>
        }
        .into_any(),
    }
    })
}

#[component]
fn Viewer(overview: Overview) -> impl IntoView {
    set_title(&overview.name);
    let has_frames = overview.frames > 0;
    let has_counters = !overview.counters.is_empty();
    let is_reconstructed = overview.about.reconstructed;
    let experiment = overview.about.options.experiment.as_ref().map(|_| (Panel::Experiment, "Experiment"));
    let extra = [
        experiment,
        overview.has_crash().then_some((Panel::Crash, "Crash")),
        overview.has_rays.then_some((Panel::Rays, "Rays")),
        overview.snapshots.as_ref().map(|_| (Panel::Targets, "Targets")),
    ];
    // A page shows one capture.
    let panels = &*Vec::from_iter(PANELS.iter().copied().chain(extra.into_iter().flatten())).leak();
    let store = Store::new(overview);
    provide_context(store);
    provide_context(Theme::watch());
    keys::listen(store);
    let chart = store.slice(|state| state.chart);
    let panel = store.slice(|state| state.panel);
    let scene = Split::new("Width of the scene", 29.0);
    let charts = Split::new("Height of the chart", if has_counters { 50.0 } else { 43.0 });
    let tables = Split::new("Width of the table", 58.0);
    let choose_chart = move |chart| store.state.update(|state| state.chart = chart);
    let choose_panel = move |panel| store.state.update(|state| state.panel = panel);
    let other_panel = move || match panel.get() {
        Panel::Shaders => ().into_any(),
        Panel::Stalls => view! { <StallsPanel /> }.into_any(),
        Panel::Metrics => view! { <MetricsPanel /> }.into_any(),
        Panel::Details => view! { <Details /> }.into_any(),
        Panel::Findings => view! { <FindingsPanel /> }.into_any(),
        Panel::Targets => crate::panels::targets::view::panel(store),
        Panel::Rays => crate::panels::rays::view::panel(store),
        Panel::Crash => crate::panels::crash::panel(store),
        Panel::Experiment => crate::panels::experiment::panel(store),
    };
    let basis = move || match panel.get() {
        Panel::Shaders => "≈ estimated",
        Panel::Details => "Times are measured",
        Panel::Stalls | Panel::Metrics => "Values are sampled",
        Panel::Findings => "Ranked by time",
        Panel::Crash | Panel::Rays | Panel::Targets => "",
        Panel::Experiment => "Measured, with 95% intervals",
    };
    let all_counters = store.slice(|state| state.all_counters);
    let counter_switch = move || {
        let set = move |on| store.state.write().all_counters = on;
        (has_counters && chart.get() == Chart::Timeline)
            .then(|| switch("All counters", "A track for every counter", all_counters, set))
    };
    let is_enlarged = store.slice(|state| state.is_enlarged);
    let is_wide = store.slice(|state| match state.panel {
        Panel::Rays => state.rays.tab != RaysTab::Calls,
        panel => matches!(panel, Panel::Experiment | Panel::Targets),
    });
    // A frame with snapshots has no times to chart.
    let is_tall = store.slice(|state| state.is_enlarged || state.panel == Panel::Targets);
    let unless = move |is_whole: Memo<bool>, split: Split| {
        if is_whole.get() { "minmax(0, 1fr)".to_owned() } else { split.template() }
    };
    let basis = move || {
        if has_counters && panel.get() == Panel::Shaders { "≈ estimated  ∘ sampled" } else { basis() }
    };
    view! {
        <Header />
        {has_frames.then(|| view! { <FrameStrip /> })}
        <SelectionBar />
        <main class="split" class:enlarged=is_enlarged style:grid-template-columns=move || unless(is_enlarged, scene)>
            <SceneTree />
            {scene.edge(true)}
            <div class="split" class:enlarged=is_tall style:grid-template-rows=move || unless(is_tall, charts)>
                <section class="pane" aria-label="Chart">
                    <div class="bar">
                        {tabs("Chart", &[(Chart::Timeline, "Timeline"), (Chart::Bars, "Erg bars")], chart.into(), choose_chart)}
                        {is_reconstructed.then(|| view! {
                            <span class="reconstructed" title="The source has durations but no start times, so work is laid end to end">
                                "Layout reconstructed"
                            </span>
                        })}
                        <span class="clip hint">"Drag to pan · wheel or W S to zoom · shift-drag to select"</span>
                        {counter_switch}
                        <button class="action" title="Fit the selection (F)" on:click=move |_| store.fit_selection()>"Fit"</button>
                    </div>
                    {move || match chart.get() {
                        _ if is_tall.get() => ().into_any(),
                        Chart::Timeline => view! { <TimelineChart all_counters=all_counters.get() /> }.into_any(),
                        Chart::Bars => view! { <ErgBars /> }.into_any(),
                    }}
                </section>
                {charts.edge(false)}
                <div class="split" class:wide=is_wide style:grid-template-columns=move || if is_wide.get() { "minmax(0, 1fr)".to_owned() } else { tables.template() }>
                    <section class="pane" aria-label="Tables">
                        <div class="bar">
                            {tabs("Table", panels, panel.into(), choose_panel)}
                            <span class="clip hint">{basis}</span>
                            <button class="action" title="Give the tables and the code the whole page (M)"
                                on:click=move |_| store.state.write().is_enlarged ^= true>
                                {move || if is_enlarged.get() { "Shrink" } else { "Enlarge" }}
                            </button>
                        </div>
                        // The table stays, because the code pane follows its first row.
                        <div class="pane" role="tabpanel" hidden=move || panel.get() != Panel::Shaders><ShaderTable /></div>
                        <div class="pane" role="tabpanel" hidden=move || panel.get() == Panel::Shaders>{other_panel}</div>
                    </section>
                    {tables.edge(true)}
                    <CodePane />
                </div>
            </div>
        </main>
        <OverlayLayer overlays=store.overlays />
        <Dialogs />
    }
}
