//! Nests one queue's events as the render graph has them. Parents become passes, and leaves ergs.

use ergscope_model::{ErgKind, PassKind, Statistic};
use serde_json::{Map, Value};

use super::line::{self, Counts, Event, Heading, Patterns};
use crate::Result;
use crate::import::build::{Erg, MAX_TIME_NS, Outline, Output};

const MAX_BYTES: usize = 256 << 20;
const FRAME: &str = "Frame";
const ROOT: &str = "<root>";

/// Turns `Frame 12` into `Frame`. With the number, no two captures would have a pass in common.
pub fn without_frame_number(name: &str) -> &str {
    let (word, number) = name.split_once(' ').unwrap_or((name, ""));
    if word.eq_ignore_ascii_case(FRAME) && number.bytes().all(|byte| byte.is_ascii_digit()) {
        FRAME
    } else {
        name
    }
}

fn is_remainder(name: &str) -> bool {
    matches!(
        name.trim_start_matches(|c: char| c.is_ascii_digit()).trim_start(),
        "Other Children" | "Other Child"
    )
}

pub struct Tree {
    pub heading: Heading,
    /// Whether its lines start with the log's category.
    pub has_category: bool,
    /// Whether a closing line is still to come.
    pub lacks_end: bool,
    pub frame_ns: Option<u64>,
    /// Whether the times leave out those of the children.
    is_exclusive: bool,
    events: Vec<Event>,
    bytes: usize,
}

impl Tree {
    pub fn new(heading: Heading, has_category: bool) -> Self {
        let lacks_end = heading.is_old;
        Self {
            heading,
            has_category,
            lacks_end,
            frame_ns: None,
            is_exclusive: false,
            events: Vec::new(),
            bytes: 0,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.events.is_empty()
    }

    /// Takes the next line of a dump. One that is no part of it is passed over.
    pub fn take(
        &mut self,
        message: &str,
        patterns: &Patterns,
        out: &mut Output,
    ) -> std::result::Result<(), String> {
        let text = message.trim();
        if let Some(event) = line::table_row(message)? {
            return self.push(event, 0);
        } else if let Some(event) = patterns.item(message)? {
            // The newer list prints a remainder at the level of its parent.
            return self.push(event, (!self.heading.is_old).into());
        } else if let Some((key, value)) = text.strip_prefix("- ").and_then(|rest| rest.split_once(':')) {
            match key.trim() {
                "Frame Time" => self.frame_ns = line::time_ns(value.trim_end_matches("ms"))?,
                "r.ProfileGPU.Root" => self.heading.is_filtered = value.trim() != "\"*\"",
                _ => {}
            }
        }
        self.lacks_end |= text.starts_with('┏');
        self.is_exclusive |= self.is_empty() && text.contains(" Exclusive ") && !text.contains("Inclusive");
        let is_skewed = text.contains("captured with v-sync enabled") || text.contains("range was disjoint");
        out.caveat(
            "Unreal warns that v-sync or other work on the GPU may have skewed a dump",
            is_skewed.into(),
        );
        Ok(())
    }

    fn push(&mut self, mut event: Event, remainder_levels: usize) -> std::result::Result<(), String> {
        if is_remainder(&event.name) {
            // In the old list the frame's own remainder, too, is indented as if it were the last event's.
            let is_whole =
                |last: &Event| last.ns.zip(event.ns).is_some_and(|(a, b)| a.abs_diff(b) <= event.step_ns);
            if let Some(last) =
                self.events.last_mut().filter(|last| last.level < event.level + remainder_levels)
            {
                last.is_parent |= !self.heading.is_old || is_whole(last);
            }
            return Ok(());
        }
        // In a table, an empty name hides its level.
        if let Some(last) =
            self.events.last_mut().filter(|last| last.name.is_empty() && last.step_ns == line::TABLE_STEP_NS)
        {
            last.level = event.level.saturating_sub(last.is_parent.into());
        }
        self.bytes +=
            size_of::<Event>() + event.name.len() + event.counts.groups.as_ref().map_or(0, String::len);
        if self.bytes > MAX_BYTES {
            return Err(format!("one dump is larger than {} MiB", MAX_BYTES >> 20));
        }
        event.name = without_frame_number(&event.name).to_owned();
        self.events.push(event);
        Ok(())
    }

    /// The old list prints the frame's children at the frame's own level.
    fn indent_under_frames(&mut self) {
        let mut frame_ns = None;
        for position in 0..self.events.len() {
            let is_flat = self.events.get(position + 1).is_some_and(|next| next.level == 0);
            let event = &mut self.events[position];
            if event.level == 0 && event.name == FRAME {
                frame_ns = event.ns.filter(|_| is_flat);
                continue;
            }
            frame_ns.take_if(|ns| event.level == 0 && event.ns > Some(*ns + event.step_ns));
            event.level += usize::from(frame_ns.is_some());
        }
    }

    /// Turns levels into depths without gaps, and gives each event's children.
    fn nest(&mut self) -> Vec<Vec<usize>> {
        let mut children = vec![Vec::new(); self.events.len()];
        let mut open = Vec::<(usize, usize)>::new();
        for (position, event) in self.events.iter_mut().enumerate() {
            open.truncate(open.partition_point(|(level, _)| *level < event.level));
            if let Some(&(_, parent)) = open.last() {
                children[parent].push(position);
            }
            open.push((event.level, position));
            event.level = open.len() - 1;
        }
        children
    }

    fn sum_ns(&self, positions: &[usize]) -> u64 {
        positions.iter().filter_map(|&position| self.events[position].ns).fold(0, u64::saturating_add)
    }

    /// Shortens the children until they fit into their parent, and returns whether it did. Rounded times may add up to
    /// more than their parent's, which would inflate every pass around them.
    fn fit(&mut self, parent: usize, children: &[usize]) -> bool {
        let Event { ns: Some(parent_ns), step_ns, .. } = self.events[parent] else { return false };
        let mut excess_ns = self.sum_ns(children).saturating_sub(parent_ns);
        let timed: Vec<_> =
            children.iter().filter(|&&child| self.events[child].ns >= Some(step_ns)).collect();
        if excess_ns == 0 || excess_ns > step_ns * timed.len() as u64 {
            return false;
        }
        for (left, &child) in (1..=timed.len() as u64).rev().zip(timed) {
            let share_ns = excess_ns / left;
            self.events[child].ns = self.events[child].ns.map(|ns| ns.saturating_sub(share_ns));
            excess_ns -= share_ns;
        }
        true
    }

    pub fn write(mut self, outline: &mut Outline, out: &mut Output) -> Result<()> {
        if self.heading.is_old {
            self.indent_under_frames();
        }
        let children = self.nest();
        if self.is_exclusive {
            for (parent, children) in children.iter().enumerate().rev() {
                let within_ns = self.sum_ns(children);
                self.events[parent].ns = self.events[parent].ns.map(|ns| ns + within_ns.min(MAX_TIME_NS));
            }
        }
        let fitted =
            children.iter().enumerate().filter(|(parent, children)| self.fit(*parent, children)).count();
        out.caveat(
            "Unreal rounds its times. Where events add up to more than their pass, they give up the difference evenly",
            fitted as u64,
        );

        let Heading { queue, gpu, total_ns, is_filtered, .. } = &self.heading;
        outline.switch(out, queue, *gpu)?;
        // Other queues repeat the names of the first, whose passes would then hold the sum.
        let is_first = queue == "Graphics 0";
        let start_ns = outline.now_ns;
        if !is_first && self.events.first().is_some_and(|first| first.name != ROOT) {
            outline.open(out, PassKind::Label, queue, None)?;
        }
        let base = outline.depth();
        for (event, children) in self.events.iter().zip(&children) {
            outline.close_to(out, base + event.level)?;
            match if event.name.is_empty() { "(unnamed)" } else { &event.name } {
                ROOT if is_first => outline.open(out, PassKind::Submit, "", event.ns)?,
                ROOT => outline.open(out, PassKind::Label, queue, event.ns)?,
                name if name == FRAME || event.is_parent || !children.is_empty() => {
                    outline.open(out, PassKind::Label, name, event.ns)?
                }
                name => _ = outline.erg(out, erg(name, event))?,
            }
        }
        outline.close_to(out, 0)?;
        let is_off = total_ns.is_some_and(|ns| ns.abs_diff(outline.now_ns - start_ns) > ns / 10);
        out.caveat("A dump holds only the events that r.ProfileGPU.Root chose", (*is_filtered).into());
        out.caveat(
            "The total in a dump's heading differs from that of its events, which is the one used",
            (is_off && !is_filtered).into(),
        );
        Ok(())
    }
}

fn erg<'a>(name: &'a str, event: &Event) -> Erg<'a> {
    let Counts { draws, dispatches, primitives, vertices, ref groups } = event.counts;
    let kind = match (draws > Some(0), dispatches > Some(0)) {
        (true, false) => ErgKind::Draw,
        (false, true) => ErgKind::Dispatch,
        _ => ErgKind::Other,
    };
    let counts =
        [("draws", draws), ("dispatches", dispatches), ("primitives", primitives), ("vertices", vertices)];
    let mut args: Map<_, _> =
        counts.into_iter().filter_map(|(key, count)| Some((key.to_owned(), count?.into()))).collect();
    args.extend(groups.as_deref().map(|groups| ("groups".to_owned(), groups.into())));
    let statistics = [(Statistic::Primitives, primitives), (Statistic::Vertices, vertices)]
        .into_iter()
        .filter_map(|(statistic, count)| Some((statistic, count.filter(|_| draws > Some(0))?)))
        .collect();
    let args = (!args.is_empty()).then(|| Value::Object(args).to_string());
    Erg { args: args.map(Into::into), statistics, ..Erg::new(kind, name, event.ns) }
}
