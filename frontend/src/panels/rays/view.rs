//! The view of the Rays panel: its tabs, the choice of a top-level structure, and why a tab is empty.

#![cfg(target_arch = "wasm32")]

use ergscope_api::rays::{Rays, RaysQuery};
use ergscope_model::rays::Level;
use leptos::prelude::*;

use super::url_state::RaysTab;
use super::{scene, tables};
use crate::browser::fetch::encode;
use crate::browser::remote::{Remote, aria_busy};
use crate::panels::definition::{PanelDefinition, PanelLayout};
use crate::state::store::Store;
use crate::widgets::forms::select;
use crate::widgets::sheet::lone_remark;
use crate::widgets::tabs::tabs;

pub const PANEL: PanelDefinition = PanelDefinition {
    title: |_| "Rays",
    is_available: |overview| overview.has_rays,
    hint: |_| "",
    // A trace call leads to the code of its shader.
    layout: |state, _| {
        if state.rays.tab == RaysTab::Calls { PanelLayout::BesideCode } else { PanelLayout::Wide }
    },
    view: panel,
};

const TABS: &[(RaysTab, &str)] = &[
    (RaysTab::Scene, "Scene"),
    (RaysTab::Structures, "Structures"),
    (RaysTab::Instances, "Instances"),
    (RaysTab::Calls, "Trace calls"),
];

fn hint(tab: RaysTab) -> &'static str {
    match tab {
        RaysTab::Calls => "≈ estimated from SPIR-V  ∘ sampled",
        RaysTab::Structures => "At the last selected erg; builds and updates of the whole capture",
        RaysTab::Scene | RaysTab::Instances => "As it stands at the last selected erg",
    }
}

fn why_empty(store: Store, rays: &Rays, tab: RaysTab) -> Option<&'static str> {
    match tab {
        RaysTab::Calls => {
            rays.traces.is_empty().then_some("No selected erg launches a shader that traces rays.")
        }
        _ if !store.overview.read_value().about.options.structures => {
            Some("This capture holds no acceleration structures. Record with --structures.")
        }
        RaysTab::Structures => {
            rays.structures.is_empty().then_some("No structure had been built by the last selected erg.")
        }
        _ => rays
            .scene
            .is_none()
            .then_some("No top-level structure with known instances stands at the last selected erg."),
    }
}

fn panel(store: Store) -> AnyView {
    let tab = store.slice(|state| state.rays.tab);
    let structure = store.slice(|state| state.rays.structure);
    let rays = Remote::<Rays>::new(move || {
        let query = encode(&RaysQuery { structure: structure.get() });
        Some(store.api(&format!("rays?{}&{query}", store.selection_query())))
    });
    let tops = move || {
        let tops = |rays: &Rays| {
            let all = rays.structures.iter().filter(|structure| structure.level == Level::Top);
            all.map(|structure| (structure.id.to_string(), structure.name.clone())).collect::<Vec<_>>()
        };
        [(String::new(), "The largest top level".to_owned())]
            .into_iter()
            .chain(rays.map(tops).unwrap_or_default())
            .collect::<Vec<_>>()
    };
    let choose = move |id: String| {
        store.state.update(|state| {
            state.rays.structure = id.parse().ok();
            state.rays.instances = None;
        })
    };
    let current = move || structure.get().map(|id| id.to_string()).unwrap_or_default();
    let has_choice = Memo::new(move |_| tops().len() > 2 || structure.get().is_some());
    let page = move || {
        let why = rays.error.get().or_else(|| store.why_selection_is_empty());
        let why = why.or_else(|| rays.map(|rays| why_empty(store, rays, tab.get()).map(str::to_owned))?);
        if let Some(why) = why {
            return Some(lone_remark(why));
        }
        let rays = rays.value.get()?;
        Some(match tab.get() {
            RaysTab::Scene => scene::page(store, rays.scene?),
            RaysTab::Structures => tables::structures(store, rays),
            RaysTab::Instances => tables::instances(store, rays.scene?),
            RaysTab::Calls => tables::calls(store, rays.traces),
        })
    };
    view! {
        <div class="bar minor">
            {tabs("Ray tracing", TABS, tab.into(), move |tab| store.state.write().rays.tab = tab)}
            {move || has_choice.get().then(|| select("Top-level structure", tops, current, choose))}
            <span class="clip hint">{move || hint(tab.get())}</span>
        </div>
        <div class="inside" role="region" aria-label="Rays" aria-busy=aria_busy(rays.busy)>{page}</div>
    }
    .into_any()
}
