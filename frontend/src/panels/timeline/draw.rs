//! Paints the timeline from its tiles.

#![cfg(target_arch = "wasm32")]

use ergscope_api::names::short;
use ergscope_api::{LaneKind, Scope, Selection, TileBox};
use ergscope_model::units::time;
use leptos::prelude::*;

use super::layout::{GUTTER_PX, RULER_PX, Row};
use super::tiles::extent_ns;
use super::view::{DIMMED, MARK_PX, Timeline};
use crate::charts::canvas::{Painter, Rect, Theme};
use crate::charts::raster::{Rgb, rgb};
use crate::state::viewport::{Viewport, tick_label, tick_step, ticks};

const LABEL_PX: f64 = 26.0;

pub struct Scene<'a> {
    pub timeline: Timeline,
    pub painter: &'a Painter,
    pub theme: &'a Theme,
    pub view: Viewport,
}

impl Scene<'_> {
    pub fn draw(&self) {
        let Self { timeline, painter, theme, view } = *self;
        let surface = timeline.surface;
        let selection = surface.store.selection.read();
        let step_ns = tick_step(view.span(), surface.plot_px() / 95.0);
        let ruled = self.ruled();
        for ns in ticks(ruled, step_ns) {
            painter.fill(
                Rect::new(surface.edges_px(ruled, ns, ns).0, 0.0, 1.0, painter.height),
                &theme.line,
                0.55,
            );
        }
        if let Scope::Time(ns) = &selection.scope {
            let (left, right) = surface.edges_px(view, ns.start as f64, ns.end as f64);
            painter.fill(Rect::new(left, 0.0, right - left, painter.height), &theme.accent, 0.1);
        }

        let rows = timeline.rows.read_value();
        let scroll_px = surface.scroll_px.get();
        let visible = || {
            rows.iter().filter(|row| row.top + row.height > scroll_px && row.top < scroll_px + painter.height)
        };
        let hovered = surface.hover.get().and_then(|at| timeline.hit(at));
        for row in visible() {
            let hovered = hovered.as_ref().filter(|hit| hit.lane == row.lane).map(|hit| hit.event.id);
            self.lane(row, row.top - scroll_px, &selection, hovered);
        }

        painter.fill(Rect::new(0.0, 0.0, GUTTER_PX, painter.height), &theme.surface, 1.0);
        for row in visible() {
            let y = row.top - scroll_px + row.height / 2.0;
            if let Some(title) = &row.title {
                painter.fill(
                    Rect::new(0.0, row.track_top() - scroll_px - 1.0, painter.width, 1.0),
                    &theme.line,
                    1.0,
                );
                painter.text_within(title, 10.0, y, GUTTER_PX - 14.0, &theme.text);
            } else if row.starts_kind {
                painter.text(
                    match row.kind {
                        LaneKind::Ergs => "Ergs",
                        LaneKind::Barriers => "Barriers",
                        _ => "Passes",
                    },
                    18.0,
                    y,
                    &theme.muted,
                );
            }
        }
        timeline.counters.draw(painter, theme, view);
        self.ruler(step_ns);
    }

    fn lane(&self, row: &Row, top: f64, selection: &Selection, hovered: Option<u32>) {
        let Self { timeline, painter, theme, view } = *self;
        let cache = timeline.loader.cache.read();
        let needed = timeline.loader.needed.read();
        let x_px = timeline.surface.scale(view);
        let mut boxes = painter.raster(1);
        let mut marks = None;
        let mut above = Vec::new();
        let surface = rgb(&theme.surface);
        let mut colours = Vec::<(&str, Rgb)>::new();
        let level = needed.first().map_or(0, |query| query.level);
        for (event, name) in cache.boxes(&needed, row.lane) {
            let ns = extent_ns(event, level);
            let left = x_px(ns.start as f64);
            let right = x_px(ns.end as f64);
            if right < GUTTER_PX || left > painter.width {
                continue;
            }
            let width = right - left;
            let rect =
                Rect::new(left, top, if width > 3.0 { width - 1.0 } else { width.max(1.0) }, row.height);
            let (fill, alpha, ink) =
                self.look(row, event, name, selection.scope != Scope::None && !event.selected);
            let known = colours.iter().position(|(css, _)| std::ptr::eq(*css, fill)).unwrap_or_else(|| {
                colours.push((fill, rgb(fill)));
                colours.len() - 1
            });
            let across = |width: f64| left * painter.ratio..(left + width) * painter.ratio;
            if rect.width > 3.0 {
                boxes.fill(across(rect.width), 0.0..1.0, surface, 1.0);
            }
            boxes.fill(across(rect.width), 0.0..1.0, colours[known].1, alpha);
            if row.kind == LaneKind::Ergs && event.selected && !selection.terms.is_empty() {
                let (marks, accent) = marks.get_or_insert_with(|| (painter.raster(1), rgb(&theme.accent)));
                marks.fill(across(width.max(1.0)), 0.0..1.0, *accent, 1.0);
            }
            if rect.width > LABEL_PX || hovered == Some(event.id) {
                above.push((event, name, rect, ink));
            }
        }
        painter.blit(&boxes, top, row.height);
        marks.and_then(|(marks, _)| painter.blit(&marks, top + row.height + 2.0, MARK_PX));
        for (event, name, rect, ink) in above {
            self.label(row, event, name, rect, ink);
            if hovered == Some(event.id) {
                painter.outline(rect, &theme.text);
            }
        }
    }

    /// The colour of a box, its alpha, and the colour of its text.
    fn look(&self, row: &Row, event: &TileBox, name: &str, dimmed: bool) -> (&str, f64, &str) {
        let linked = self.timeline.surface.store.linked;
        let colour = linked.map_or(event.colour, |it| it.palette.read_value().colour(event));
        let theme = self.theme;
        let colour = self.theme.colour(colour);
        match (row.kind, dimmed) {
            (LaneKind::Spans, _) if event.selected => (&theme.accent, 0.8, &theme.on_colour),
            (LaneKind::Spans, _) if name.contains("Pipeline") => (&theme.warn, 0.45, &theme.text),
            (LaneKind::Barriers, _) => (&theme.muted, 0.5, &theme.text),
            (LaneKind::Spans, _) => (colour, 0.55, &theme.text),
            (LaneKind::Frames, false) if event.selected => (&theme.accent, 0.25, &theme.text),
            (LaneKind::Ergs, false) => (colour, 1.0, &theme.on_colour),
            (LaneKind::Ergs, true) => (colour, DIMMED, &theme.muted),
            (_, false) => (colour, 0.42, &theme.text),
            (_, true) => (colour, 0.18, &theme.muted),
        }
    }

    fn label(&self, row: &Row, event: &TileBox, name: &str, rect: Rect, ink: &str) {
        let painter = self.painter;
        let x = rect.x.max(GUTTER_PX) + 5.0;
        let room_px = rect.x + rect.width - x - 3.0;
        if room_px < LABEL_PX {
            return;
        }
        let name = match row.kind {
            LaneKind::Frames => &format!("{name} {}", event.id),
            LaneKind::Ergs => short(name),
            _ => name,
        };
        let waits = if event.has_waits { " with waits" } else { "" };
        let duration = time(event.duration_ns as f64) + waits;
        let y = rect.y + rect.height / 2.0;
        painter.text_within(name, x, y, room_px, ink);
        let after_px = painter.text_width(name) + 8.0;
        if after_px + painter.text_width(&duration) <= room_px {
            painter.text(&duration, x + after_px, y, ink);
        }
    }

    /// The view as the ruler counts it. Timelines that move together count from their own frames.
    fn ruled(&self) -> Viewport {
        self.view.shifted(self.timeline.surface.store.linked.map_or(0.0, |linked| -(linked.origin_ns as f64)))
    }

    /// Far from the start, whole times would be long and all alike. Ticks then count from the one in the corner.
    fn ruler(&self, step_ns: f64) {
        let Self { timeline, painter, theme, .. } = self;
        let view = self.ruled();
        painter.fill(Rect::new(0.0, 0.0, painter.width, RULER_PX), &theme.raised, 1.0);
        painter.fill(Rect::new(0.0, RULER_PX - 1.0, painter.width, 1.0), &theme.line, 1.0);
        let origin_ns =
            if view.start > 10.0 * view.span() { (view.start / step_ns).ceil() * step_ns } else { 0.0 };
        for ns in ticks(view, step_ns) {
            let x = timeline.surface.edges_px(view, ns, ns).0;
            let label = tick_label(ns - origin_ns, step_ns, view.end - origin_ns);
            painter.fill(Rect::new(x, RULER_PX - 6.0, 1.0, 5.0), &theme.muted, 0.7);
            painter.text(
                &if origin_ns > 0.0 { format!("+{label}") } else { label },
                x + 4.0,
                RULER_PX / 2.0,
                &theme.muted,
            );
        }
        if origin_ns > 0.0 {
            painter.text(&tick_label(origin_ns, step_ns, origin_ns), 10.0, RULER_PX / 2.0, &theme.muted);
        }
    }
}
