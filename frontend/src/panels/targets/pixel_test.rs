//! The offer to test a pixel in the running program, which finds the draws that covered it and changed nothing.

#![cfg(target_arch = "wasm32")]

use ergscope_api::live::Request;
use ergscope_api::{Scope, Selection};
use ergscope_model::targets::Wish;
use leptos::prelude::*;

use super::url_state::TargetsView;
use crate::live::connection::Live;
use crate::panels::Panel;
use crate::state::store::Store;
use crate::state::view_state::ViewState;

/// `target` is the render target on which the new capture opens.
pub fn pixel_test(store: Store, target: u32, pixel: [u32; 2]) -> AnyView {
    let live = Live::get()
        .filter(|live| live.status.read_untracked().takes_snapshots && live.lost.read_untracked().is_none());
    let Some(live) = live else {
        let text = "Draws that left it as it was are not listed. With record --live --snapshots, they can be tested.";
        return view! { <p class="remark">{text}</p> }.into_any();
    };
    let test = move |_| {
        let state = ViewState {
            panel: Panel::Targets,
            selection: Selection::of(Scope::frame(1)),
            targets: TargetsView {
                target: Some(target),
                after: None,
                ..store.state.read_untracked().targets
            },
            ..ViewState::default()
        };
        let wish = Wish { pass: None, pixel: Some(pixel) };
        live.record_for(Request::Snapshots(wish), format!("?{}", state.query()));
    };
    view! {
        <p class="remark">
            <button class="action primary" disabled=move || live.cannot_record() on:click=test>
                "Test this pixel"
            </button>
            " Takes a new frame, and also lists the draws that failed the depth or stencil test, or were discarded."
        </p>
    }
    .into_any()
}
