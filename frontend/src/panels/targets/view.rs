//! The Targets panel: a render target after an erg, and the history of one of its pixels.

#![cfg(target_arch = "wasm32")]

use ergscope_api::targets::{LookQuery, Shown, TargetQuery, TargetRow, Targets};
use ergscope_api::{Scope, Selection, Term, Terms};
use ergscope_model::targets::Cause;
use leptos::prelude::*;

use super::url_state::TargetsView;
use super::{history, picture, toolbar};
use crate::browser::fetch::{Remote, encode};
use crate::state::store::Store;

/// What the parts of the panel share.
#[derive(Clone, Copy)]
pub struct Panel {
    pub store: Store,
    pub view: Memo<TargetsView>,
    pub reply: Remote<Targets>,
    pub shown: Memo<Option<(TargetRow, Shown)>>,
    /// Whether the ergs of the history that is on its way are to be selected.
    pub has_picked: RwSignal<bool>,
}

impl Panel {
    pub fn change(self, change: impl FnOnce(&mut TargetsView)) {
        self.store.state.update(|state| change(&mut state.targets));
    }

    /// That of the snapshots.
    pub fn scope(self) -> Scope {
        let frame = self.store.overview.read_value().snapshots.as_ref().and_then(|it| it.1);
        frame.map_or(Scope::All, Scope::frame)
    }

    /// The picture stays on its target. With `after` it stays at that erg, and else it follows the selection.
    pub fn select(self, include: Vec<Term>, after: Option<u32>) {
        let shown_target = self.shown.read_untracked().as_ref().map(|(row, _)| row.id);
        let target = shown_target.or(self.view.read_untracked().target);
        self.store.set_selection(
            Selection { scope: self.scope(), terms: Terms { include, exclude: Vec::new() } },
            false,
        );
        self.store.reveals.update(|count| *count += 1);
        self.change(|view| (view.target, view.after) = (target, after));
    }

    pub fn pick(self, pixel: [u32; 2]) {
        let shown = self.shown.read_untracked().as_ref().map(|(row, shown)| (row.id, shown.erg));
        self.change(|view| (view.pixel, (view.target, view.after)) = (Some(pixel), shown.unzip()));
        self.has_picked.set(true);
        self.reply.refresh();
    }

    pub fn picture_url(self) -> String {
        self.store
            .api(&format!("target.png?{}", query(self.store, TargetsView { pixel: None, ..self.view.get() })))
    }
}

fn query(store: Store, view: TargetsView) -> String {
    let (x, y) = view.pixel.map(Into::into).unzip();
    let (black, white) = view.range.map(Into::into).unzip();
    let look = LookQuery { show: view.show, black, white, highlight: !view.is_plain };
    [
        store.selection_query(),
        encode(&TargetQuery { target: view.target, after: view.after, x, y }),
        encode(&look),
    ]
    .join("&")
}

pub fn panel(store: Store) -> AnyView {
    let view = store.slice(|state| state.targets);
    let reply =
        Remote::<Targets>::new(move || Some(store.api(&format!("targets?{}", query(store, view.get())))));
    let shown = Memo::new(move |_| {
        let find = |it: &Targets| {
            it.shown.as_ref().and_then(|shown| {
                Some((it.rows.iter().find(|row| row.id == shown.target)?.clone(), shown.clone()))
            })
        };
        reply.map(find).flatten()
    });
    let panel = Panel { store, view, reply, shown, has_picked: RwSignal::new(false) };
    Effect::new(move || {
        reply.value.track();
        if let Some((_, shown)) = shown.get_untracked().filter(|_| panel.has_picked.get_untracked()) {
            panel.has_picked.set(false);
            let changes = shown.history.iter().flatten().filter(|it| it.cause == Cause::Erg && it.changed);
            panel.select(changes.map(|it| Term::erg(it.erg)).collect(), Some(shown.erg));
        }
    });
    view! {
        {toolbar::bar(panel)}
        <div class="inside" role="region" aria-label="Targets" aria-busy=move || reply.busy.get().to_string()>
            {picture::stage(panel)}
            <div class="sheet" tabindex="0">{history::sheet(panel)}</div>
        </div>
    }
    .into_any()
}
