//! The tree of ranges, with each one's time in every frame.
//!
//! The rows of the first frame carry the times of all frames. An export may go on to list the later frames' ranges
//! too, each with its own time in every column. Those repeat work that is already counted.

use std::collections::HashMap;

use super::ExportFile;
use crate::Result;
use crate::import::build::Output;
use crate::import::formats::unreal_log::without_frame_number;
use crate::import::input::{Header, Lines, Source};

const MAX_BYTES: usize = 256 << 20;

pub struct Range {
    /// Its position among the table's rows, from 0.
    pub row: usize,
    pub depth: usize,
    pub name: String,
    /// Its time in each frame.
    pub times_ns: Vec<Option<u64>>,
}

impl Range {
    fn is_constant(&self) -> bool {
        self.times_ns.windows(2).all(|pair| pair[0] == pair[1])
    }
}

#[derive(Default)]
pub struct Events {
    pub frames: usize,
    pub ranges: Vec<Range>,
    /// The first outermost range of each name whose times vary. Names often count the frames, so digits are left out.
    originals: HashMap<String, usize>,
    is_repeating: bool,
    /// The memory that `ranges` takes.
    bytes: usize,
}

fn indent(text: &str) -> usize {
    text.chars().take_while(|c| matches!(c, ' ' | '\u{a0}')).count()
}

impl Events {
    pub fn read(source: &Source, out: &mut Output) -> Result<Self> {
        let mut table = ExportFile::Events.open(source)?;
        let mut lines = Lines::new(source)?;
        let label = table.header.find("event_text").unwrap_or_default();
        let is_time = |column: &usize| Header::of([table.header.0[*column].as_str()]).has(&["time_ms"]);
        let columns: Vec<_> = (0..table.header.0.len()).filter(is_time).collect();
        let mut events = Self { frames: columns.len(), ..Self::default() };
        let mut indents = Vec::new();
        let mut outermost = 0;
        let mut position = 0;
        while let Some(row) = table.read()? {
            if row.cells.len() == 1 {
                out.skip("lines that are no rows of a table", 1);
                continue;
            }
            // A cell loses the spaces before a quote, so they are counted in its line.
            let mut spaces = row.cells.get(label).map_or(0, indent);
            while lines.number < row.line
                && let Some(line) = lines.read()?
            {
                spaces = spaces.max(if lines.number == row.line && label == 0 { indent(&line) } else { 0 });
            }
            indents.truncate(indents.partition_point(|outer| *outer < spaces));
            if indents.is_empty() {
                events.drop_if_repeated(outermost, out);
                outermost = events.ranges.len();
            }
            let times_ns = columns
                .iter()
                .map(|&column| table.duration_ns(&row, column, crate::import::build::MS))
                .collect::<Result<_>>()?;
            let name = without_frame_number(row.text(label)).to_owned();
            let range = Range { row: position, depth: indents.len(), name, times_ns };
            events.bytes += events.size(&range);
            if events.bytes > MAX_BYTES {
                return Err(table.error(&row, "it has too many ranges; trace fewer frames"));
            }
            events.ranges.push(range);
            indents.push(spaces);
            position += 1;
        }
        if events.ends_with_sum_row() {
            events.ranges.pop();
            out.skip("rows of totals that a spreadsheet added", 1);
        }
        events.drop_if_repeated(outermost, out);
        Ok(events)
    }

    /// Whether the last row is a spreadsheet's sum. A program may call a range "Total" too, so the row must also hold
    /// the sum of each column.
    fn ends_with_sum_row(&self) -> bool {
        let Some((last, above)) = self.ranges.split_last() else { return false };
        let is_sum = |frame: usize| {
            let sum_ns = above.iter().filter_map(|range| range.times_ns[frame]).fold(0, u64::saturating_add);
            last.times_ns[frame].is_some_and(|ns| ns.abs_diff(sum_ns) <= sum_ns / 100)
        };
        last.depth == 0
            && ["Total", "Sum"].iter().any(|word| last.name.eq_ignore_ascii_case(word))
            && (0..self.frames).all(is_sum)
    }

    fn size(&self, range: &Range) -> usize {
        size_of::<Range>() + range.name.len() + self.frames * size_of::<Option<u64>>()
    }

    /// Drops the outermost range at `first`, which has just ended, and all within it, if they repeat a later frame's
    /// work.
    fn drop_if_repeated(&mut self, first: usize, out: &mut Output) {
        let Some(range) = self.ranges.get(first).filter(|_| self.frames > 1) else { return };
        let stem = range.name.replace(|c: char| c.is_ascii_digit(), "");
        if !self.ranges[first..].iter().all(Range::is_constant) {
            self.originals.entry(stem).or_insert(first);
            self.is_repeating = false;
            return;
        }
        let is_near =
            |ns: &Option<u64>| ns.zip(range.times_ns[0]).is_some_and(|(a, b)| a.abs_diff(b) <= a / 100);
        let original = self.originals.get(&stem).map(|&position| &self.ranges[position]);
        self.is_repeating |= original.is_some_and(|original| original.times_ns[1..].iter().any(is_near));
        if self.is_repeating {
            let repeated = self.ranges.split_off(first);
            self.bytes -= repeated.iter().map(|range| self.size(range)).sum::<usize>();
            out.skip(
                "rows of later frames, whose times are taken from the first frame's rows",
                repeated.len() as u64,
            );
        } else {
            out.caveat(
                "Some ranges have the very same time in every frame. The export may have repeated one frame's",
                (self.frames > 2 && range.times_ns[0] > Some(0)).into(),
            );
        }
    }

    pub fn is_leaf(&self, position: usize) -> bool {
        self.ranges.get(position + 1).is_none_or(|next| next.depth <= self.ranges[position].depth)
    }
}
