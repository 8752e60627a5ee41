//! A scrolling list of which only the visible rows exist in the page.

use std::ops::Range;

use ergscope_api::{Page, PageQuery};
use leptos::html::Div;
use leptos::prelude::*;
use serde::de::DeserializeOwned;
use web_sys::KeyboardEvent;

use super::basic::size_of;
use crate::browser::fetch::{Remote, encode};

/// Browsers cap an element's height. A longer list scrolls more than a pixel per pixel.
const TALLEST_PX: f64 = 8e6;
const PAGE_ROWS: u32 = 64;

/// Where a row is scrolled to. Only `Top` and `Opening` move a row that is in sight already.
#[derive(Clone, Copy)]
enum Align {
    Top,
    Edge,
    Upper,
    Opening,
}

#[derive(Clone, Copy)]
pub struct Scroller {
    pub total: RwSignal<u32>,
    pub visible: Memo<Range<u32>>,
    /// The row that the keyboard is on.
    pub cursor: RwSignal<Option<u32>>,
    pub node: NodeRef<Div>,
    pub left_px: RwSignal<i32>,
    row_px: f64,
    size: Memo<(f64, f64)>,
    scroll_px: RwSignal<f64>,
    /// How far down the list the top of the window is.
    top_px: Memo<f64>,
    /// A row to scroll to as soon as the list is that long.
    wanted: RwSignal<Option<(u32, Align)>>,
}

/// Pixels of list for each pixel of scrolling.
fn gearing(list_px: f64, window_px: f64) -> f64 {
    if list_px > TALLEST_PX { (list_px - window_px) / (TALLEST_PX - window_px) } else { 1.0 }
}

impl Scroller {
    pub fn new(row_px: f64) -> Self {
        let node = NodeRef::new();
        let total = RwSignal::new(0);
        let scroll_px = RwSignal::new(0.0);
        let size = size_of(node);
        let top_px = Memo::new(move |_| {
            let list_px = f64::from(total.get()) * row_px;
            let window_px = size.get().1;
            (scroll_px.get() * gearing(list_px, window_px)).min(list_px - window_px).max(0.0)
        });
        let visible = Memo::new(move |_| {
            (top_px.get() / row_px) as u32..((top_px.get() + size.get().1) / row_px).ceil() as u32
        });
        let scroller = Self {
            total,
            visible,
            cursor: RwSignal::new(None),
            node,
            left_px: RwSignal::new(0),
            row_px,
            size,
            scroll_px,
            top_px,
            wanted: RwSignal::new(None),
        };
        Effect::new(move || {
            if let Some((row, align)) =
                scroller.wanted.get().filter(|&(row, _)| row < total.get() && size.get().1 > 0.0)
            {
                scroller.wanted.set(None);
                request_animation_frame(move || scroller.scroll_to(row, align));
            }
        });
        scroller
    }

    /// Fetches the rows around the visible ones from `url`, which takes an offset and a limit.
    pub fn fetch<Row: DeserializeOwned + Send + Sync + 'static>(
        self,
        url: impl Fn() -> String + Send + Sync + 'static,
    ) -> Remote<Page<Row>> {
        let page = Remote::<Page<Row>>::new(move || {
            let visible = self.visible.get();
            let offset = (visible.start / PAGE_ROWS).saturating_sub(1) * PAGE_ROWS;
            let limit = (visible.end / PAGE_ROWS + 2) * PAGE_ROWS - offset;
            Some(format!("{}&{}", url(), encode(&PageQuery { offset, limit })))
        });
        Effect::new(move || self.total.set(page.map(|page| page.total).unwrap_or(0)));
        page
    }

    pub fn reveal(self, row: u32) {
        self.cursor.set(Some(row));
        self.wanted.set(Some((row, Align::Upper)));
    }

    /// As `reveal`, but high enough to stay in sight if the list then gives half of its room to another.
    pub fn open_at(self, row: u32) {
        self.cursor.set(Some(row));
        self.wanted.set(Some((row, Align::Opening)));
    }

    pub fn start_at(self, row: u32) {
        self.cursor.set(Some(row));
        self.wanted.set(Some((row, Align::Top)));
    }

    fn scroll_to(self, row: u32, align: Align) {
        let (Some(Some(node)), Some((_, window_px))) =
            (self.node.try_get_untracked(), self.size.try_get_untracked())
        else {
            return;
        };
        let row_top = f64::from(row) * self.row_px;
        let top_px = self.top_px.get_untracked();
        let nearest = top_px.min(row_top).max(row_top + self.row_px - window_px);
        let top_px = match align {
            Align::Top => row_top,
            Align::Edge | Align::Upper if nearest == top_px => return,
            Align::Edge => nearest,
            Align::Upper | Align::Opening => row_top - (window_px / 3.0 / self.row_px).floor() * self.row_px,
        };
        let list_px = f64::from(self.total.get_untracked()) * self.row_px;
        node.set_scroll_top((top_px / gearing(list_px, window_px)).round() as i32);
    }

    /// Moves the cursor for the keys that lists share, and returns its new row.
    pub fn step(self, event: &KeyboardEvent) -> Option<u32> {
        let last = self.total.get_untracked().checked_sub(1)?;
        let page = self.visible.get_untracked().len() as u32;
        let row = match (event.key().as_str(), self.cursor.get_untracked()) {
            ("Home", _) | ("ArrowDown" | "ArrowUp" | "PageDown" | "PageUp", None) => 0,
            ("End", _) => last,
            ("ArrowDown", Some(row)) => row + 1,
            ("ArrowUp", Some(row)) => row.saturating_sub(1),
            ("PageDown", Some(row)) => row + page.saturating_sub(2),
            ("PageUp", Some(row)) => row.saturating_sub(page.saturating_sub(2)),
            _ => return None,
        };
        event.prevent_default();
        self.cursor.set(Some(row.min(last)));
        self.scroll_to(row.min(last), Align::Edge);
        Some(row.min(last))
    }

    /// The element id of the cursor's row, while that is in the page.
    pub fn active_id(self, prefix: &str) -> Option<String> {
        let shown = |row: &u32| self.visible.get().contains(row) && *row < self.total.get();
        self.cursor.get().filter(shown).map(|row| format!("{prefix}-{row}"))
    }

    /// Where a menu for the cursor's row should open.
    pub fn cursor_px(self) -> (f64, f64) {
        let corner = self.node.get_untracked().map(|node| node.get_bounding_client_rect());
        let below = f64::from(self.cursor.get_untracked().unwrap_or(0) + 1) * self.row_px
            - self.top_px.get_untracked();
        corner.map_or((0.0, 0.0), |corner| (corner.left() + 60.0, corner.top() + below))
    }

    /// `row` is called for each visible position, and gives nothing for one that has not arrived. The list takes the
    /// focus. `ids` is what those of its rows begin with, where its role has an active row.
    pub fn view<V: IntoView + 'static>(
        self,
        (role, label, ids): (&'static str, &'static str, Option<&'static str>),
        row: impl Fn(u32) -> Option<V> + Send + Sync + 'static,
    ) -> impl IntoView {
        let scrolled = move |_| {
            let Some(node) = self.node.get_untracked() else { return };
            self.scroll_px.set(node.scroll_top().into());
            self.left_px.set(node.scroll_left());
        };
        let first = move || self.visible.get().start;
        let shift = move || {
            format!(
                "translateY({}px)",
                self.scroll_px.get() - self.top_px.get() + f64::from(first()) * self.row_px
            )
        };
        let rows = move || self.visible.get().map_while(&row).collect_view();
        view! {
            <div class="rows" role=role aria-label=label tabindex="0" aria-multiselectable={(role == "tree").then_some("true")}
                aria-activedescendant=move || ids.and_then(|ids| self.active_id(ids)) node_ref=self.node on:scroll=scrolled>
                <div class="rows-length" role="presentation" style:height=move || format!("{}px", (f64::from(self.total.get()) * self.row_px).min(TALLEST_PX))>
                    <div role="presentation" style:transform=shift>{rows}</div>
                </div>
            </div>
        }
    }
}

pub fn row_at<Row: Clone + DeserializeOwned + Send + Sync + 'static>(
    page: Remote<Page<Row>>,
    position: u32,
) -> Option<Row> {
    page.map(|page| page.rows.get(position.checked_sub(page.offset)? as usize).cloned())?
}

/// Whether the key asks for a context menu.
pub fn opens_menu(event: &KeyboardEvent) -> bool {
    event.key() == "ContextMenu" || (event.key() == "F10" && event.shift_key())
}
