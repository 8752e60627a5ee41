//! What the toolbar, the picture and the history of the Targets panel share.

#![cfg(target_arch = "wasm32")]

use ergscope_api::targets::{LookQuery, Shown, TargetQuery, TargetRow, Targets};
use ergscope_api::{Scope, Selection, Term, Terms};
use leptos::prelude::*;

use super::url_state::TargetsView;
use crate::browser::fetch::encode;
use crate::browser::remote::Remote;
use crate::state::store::{Charts, Store};

/// What the parts of the panel share.
#[derive(Clone, Copy)]
pub struct TargetsPanel {
    pub store: Store,
    pub view: Memo<TargetsView>,
    pub reply: Remote<Targets>,
    pub shown: Memo<Option<(TargetRow, Shown)>>,
    /// Whether the ergs of the history that is on its way are to be selected.
    pub has_picked: RwSignal<bool>,
}

impl TargetsPanel {
    pub fn change(self, change: impl FnOnce(&mut TargetsView)) {
        self.store.state.update(|state| change(&mut state.targets));
    }

    /// The scope in which the snapshots were taken.
    pub fn scope(self) -> Scope {
        let frame = self.store.overview.read_value().snapshots.as_ref().and_then(|(_, frame)| *frame);
        frame.map_or(Scope::All, Scope::frame)
    }

    /// Selects ergs while the picture stays on its target. With `after` it also stays at that erg, and otherwise it
    /// follows the selection.
    pub fn select(self, include: Vec<Term>, after: Option<u32>) {
        let shown_target = self.shown.read_untracked().as_ref().map(|(row, _)| row.id);
        let target = shown_target.or(self.view.read_untracked().target);
        self.store.set_selection(
            Selection { scope: self.scope(), terms: Terms { include, exclude: Vec::new() } },
            Charts::Stay,
        );
        self.store.reveal_selection();
        self.change(|view| {
            view.target = target;
            view.after = after;
        });
    }

    /// Shows a pixel's history, and selects the ergs that changed the pixel once that has arrived.
    pub fn pick(self, pixel: [u32; 2]) {
        let shown = self.shown.read_untracked().as_ref().map(|(row, shown)| (row.id, shown.erg));
        self.change(|view| {
            view.pixel = Some(pixel);
            (view.target, view.after) = shown.unzip();
        });
        self.has_picked.set(true);
        self.reply.refresh();
    }

    pub fn picture_url(self) -> String {
        self.store
            .api(&format!("target.png?{}", query(self.store, TargetsView { pixel: None, ..self.view.get() })))
    }
}

pub fn query(store: Store, view: TargetsView) -> String {
    let (x, y) = view.pixel.map(Into::into).unzip();
    let (black, white) = view.range.map(Into::into).unzip();
    let look = LookQuery { show: view.show, black, white, highlight: !view.hides_highlight };
    [
        store.selection_query(),
        encode(&TargetQuery { target: view.target, after: view.after, x, y }),
        encode(&look),
    ]
    .join("&")
}
