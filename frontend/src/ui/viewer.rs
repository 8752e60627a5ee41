//! The page of one capture, and where its panels lie.

use ergscope_model::api::Overview;
use leptos::prelude::*;

use super::canvas::Theme;
use super::code::CodePane;
use super::details::Details;
use super::dialogs::Dialogs;
use super::erg_bars::ErgBars;
use super::fetch::Remote;
use super::frame_strip::FrameStrip;
use super::header::Header;
use super::keys;
use super::overlays::OverlayLayer;
use super::selection_bar::SelectionBar;
use super::shader_table::ShaderTable;
use super::shell::{notice, set_title};
use super::splitter::Split;
use super::store::Store;
use super::timeline::TimelineChart;
use super::tree::SceneTree;
use super::widgets::tabs;
use crate::state::{Chart, Panel};

#[component]
pub fn CapturePage(id: String) -> impl IntoView {
    let overview = Remote::<Overview>::new(move || Some(format!("api/v1/captures/{id}")));
    move || match overview.value.get() {
        Some(overview) => view! { <Viewer overview /> }.into_any(),
        None => notice(move || overview.error.get().unwrap_or_else(|| "Opening the capture…".to_owned())),
    }
}

#[component]
fn Viewer(overview: Overview) -> impl IntoView {
    set_title(&overview.name);
    let has_frames = overview.frames > 0;
    let store = Store::new(overview);
    provide_context(store);
    provide_context(Theme::watch());
    keys::listen(store);
    let (chart, panel) = (store.slice(|state| state.chart), store.slice(|state| state.panel));
    let (scene, charts, tables) = (
        Split::new("Width of the scene", 29.0),
        Split::new("Height of the chart", 43.0),
        Split::new("Width of the table", 58.0),
    );
    let choose_chart = move |chart| store.state.update(|state| state.chart = chart);
    let choose_panel = move |panel| store.state.update(|state| state.panel = panel);
    view! {
        <Header />
        {has_frames.then(|| view! { <FrameStrip /> })}
        <SelectionBar />
        <main class="split" style:grid-template-columns=move || scene.template()>
            <SceneTree />
            {scene.edge(true)}
            <div class="split" style:grid-template-rows=move || charts.template()>
                <section class="pane" aria-label="Chart">
                    <div class="bar">
                        {tabs("Chart", &[(Chart::Timeline, "Timeline"), (Chart::Bars, "Erg bars")], chart.into(), choose_chart)}
                        <span class="clip hint">"Drag to pan · wheel or W S to zoom · shift-drag to select"</span>
                        <button class="action" title="Fit the selection (F)" on:click=move |_| store.fit_selection()>"Fit"</button>
                    </div>
                    {move || match chart.get() {
                        Chart::Timeline => view! { <TimelineChart /> }.into_any(),
                        Chart::Bars => view! { <ErgBars /> }.into_any(),
                    }}
                </section>
                {charts.edge(false)}
                <div class="split" style:grid-template-columns=move || tables.template()>
                    <section class="pane" aria-label="Tables">
                        <div class="bar">
                            {tabs("Table", &[(Panel::Shaders, "Shaders"), (Panel::Details, "Details")], panel.into(), choose_panel)}
                            <span class="clip hint">"Times are measured"</span>
                        </div>
                        // The table stays, because the code pane follows its first row.
                        <div class="pane" role="tabpanel" hidden=move || panel.get() != Panel::Shaders><ShaderTable /></div>
                        <div class="pane" role="tabpanel" hidden=move || panel.get() != Panel::Details><Details /></div>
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
