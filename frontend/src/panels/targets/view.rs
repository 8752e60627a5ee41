//! Puts the Targets panel together from its toolbar, its picture and the pixel's history.

#![cfg(target_arch = "wasm32")]

use ergscope_api::Term;
use ergscope_api::targets::Targets;
use ergscope_model::targets::Cause;
use leptos::prelude::*;

use super::context::{TargetsPanel, query};
use super::{history, picture, toolbar};
use crate::browser::remote::{Remote, aria_busy};
use crate::panels::definition::{PanelDefinition, PanelLayout};
use crate::state::store::Store;

pub const PANEL: PanelDefinition = PanelDefinition {
    title: |_| "Targets",
    is_available: |overview| overview.snapshots.is_some(),
    hint: |_| "",
    // A frame with snapshots has no times to chart.
    layout: |_, _| PanelLayout::WideAndTall,
    view: panel,
};

fn panel(store: Store) -> AnyView {
    let view = store.slice(|state| state.targets);
    let reply =
        Remote::<Targets>::new(move || Some(store.api(&format!("targets?{}", query(store, view.get())))));
    let shown = Memo::new(move |_| {
        let find = |targets: &Targets| {
            targets.shown.as_ref().and_then(|shown| {
                Some((targets.rows.iter().find(|row| row.id == shown.target)?.clone(), shown.clone()))
            })
        };
        reply.map(find).flatten()
    });
    let panel = TargetsPanel { store, view, reply, shown, has_picked: RwSignal::new(false) };
    Effect::new(move || {
        reply.value.track();
        if let Some((_, shown)) = shown.get_untracked().filter(|_| panel.has_picked.get_untracked()) {
            panel.has_picked.set(false);
            let changes =
                shown.history.iter().flatten().filter(|event| event.cause == Cause::Erg && event.changed);
            panel.select(changes.map(|event| Term::erg(event.erg)).collect(), Some(shown.erg));
        }
    });
    view! {
        {toolbar::bar(panel)}
        <div class="inside" role="region" aria-label="Targets" aria-busy=aria_busy(reply.busy)>
            {picture::stage(panel)}
            <div class="sheet" tabindex="0">{history::sheet(panel)}</div>
        </div>
    }
    .into_any()
}
