//! What part of the time, the ergs and the frames is in view.

#![cfg(target_arch = "wasm32")]

use std::ops::Range;

use leptos::prelude::*;

use super::store::{Linked, Store};
use super::viewport::{Limits, Viewport};

/// One of the three things that pan and zoom.
#[derive(Clone, Copy, PartialEq)]
pub enum Axis {
    Time,
    Ergs,
    Frames,
}

impl Store {
    pub fn limits(self, axis: Axis) -> Limits {
        self.overview.with_value(|overview| match axis {
            Axis::Time => Limits { end: (overview.end_ns as f64 * 1.02).ceil(), least_span: 100.0 },
            Axis::Ergs => Limits { end: overview.ergs.into(), least_span: 12.0 },
            Axis::Frames => Limits { end: overview.frames.into(), least_span: 30.0 },
        })
    }

    /// There is room to the right, for passes that end after the last erg.
    fn linked_limits(self, whole_ns: u64) -> Limits {
        Limits { end: (whole_ns * 2) as f64, ..self.limits(Axis::Time) }
    }

    /// `None` until the server has said where the scope lies.
    pub fn range(self, axis: Axis) -> Option<Range<u64>> {
        if let Some(Linked { origin_ns, whole_ns, view_ns, .. }) = self.linked {
            let ns = Viewport::from(view_ns.get()).settled(self.linked_limits(whole_ns));
            return Some(origin_ns + ns.start..origin_ns + ns.end);
        }
        let limits = self.limits(axis);
        let whole = 0..limits.end as u64;
        let view = match axis {
            Axis::Time => self.state.with(|state| state.time_ns.clone()).map(Viewport::from).or_else(|| {
                self.totals
                    .map(|totals| Viewport::from(totals.scope.span_ns.clone().unwrap_or(whole)).padded())
            }),
            Axis::Ergs => self.state.with(|state| state.ergs.clone()).map(Viewport::from).or_else(|| {
                self.totals.map(|totals| {
                    totals.scope.ids.as_ref().map_or(whole, |ids| ids.start.into()..ids.end.into()).into()
                })
            }),
            Axis::Frames => Some(self.state.with(|state| state.frames.clone()).unwrap_or(whole).into()),
        };
        view.map(|view| view.settled(limits))
    }

    pub fn viewport(self, axis: Axis) -> Memo<Option<Viewport>> {
        Memo::new(move |_| self.range(axis).map(Viewport::from))
    }

    pub fn move_view(self, axis: Axis, change: impl FnOnce(Viewport) -> Viewport) {
        let Some(range) = untrack(|| self.range(axis)) else { return };
        let view = change(range.into());
        if let Some(Linked { origin_ns, whole_ns, moved, .. }) = self.linked {
            return moved.run(view.shifted(-(origin_ns as f64)).settled(self.linked_limits(whole_ns)));
        }
        let range = Some(view.settled(self.limits(axis)));
        self.state.update(|state| match axis {
            Axis::Time => state.time_ns = range,
            Axis::Ergs => state.ergs = range,
            Axis::Frames => state.frames = range,
        });
    }

    pub fn fit_selection(self) {
        let found = untrack(|| self.totals.map(|totals| (totals.span_ns.clone(), totals.ids.clone())));
        match found.filter(|_| self.selection.with_untracked(|selection| !selection.terms.is_empty())) {
            Some((span_ns, Some(ids))) => {
                self.move_view(Axis::Time, |old| span_ns.map_or(old, |span| Viewport::from(span).padded()));
                self.move_view(Axis::Ergs, |_| Viewport::from(u64::from(ids.start)..ids.end.into()).padded());
            }
            _ => self.state.update(|state| (state.time_ns, state.ergs) = (None, None)),
        }
    }
}
