//! What one line of a dump says, in the list of engines up to 5.5, and in the table and list of later ones.

use regex_lite::Regex;

use crate::import::build::to_ns;

pub const BORDERS: [char; 3] = ['┃', '│', '|'];
/// The spaces of one level.
const INDENT: usize = 3;

/// A list prints milliseconds with two decimals, and a table with three.
const LIST_STEP_NS: u64 = 10_000;
pub const TABLE_STEP_NS: u64 = 1000;

fn without_stamps(mut line: &str) -> &str {
    while let Some((_, rest)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        line = rest;
    }
    line
}

pub fn is_logged(line: &str) -> bool {
    let category = without_stamps(line).strip_prefix("Log").and_then(|rest| rest.split_once(':'));
    category.is_some_and(|(name, _)| {
        name.starts_with(char::is_uppercase) && name.chars().all(char::is_alphanumeric)
    })
}

/// A line without what the logger put before it. Also returns whether that was the category of dumps.
pub fn message(line: &str) -> (&str, bool) {
    let Some((_, rest)) = line.split_once("LogRHI:") else { return (without_stamps(line), false) };
    let verbosity = ["Display:", "Warning:"].iter().find_map(|level| rest.trim_start().strip_prefix(level));
    (verbosity.unwrap_or(rest), true)
}

pub fn asks_for_dump(message: &str) -> bool {
    message.trim().eq_ignore_ascii_case("Cmd: ProfileGPU")
        || message.ends_with("Profiling the next GPU frame")
}

/// Parses a time in milliseconds. Returns `None` for one that cannot be true.
pub fn time_ns(ms: &str) -> Result<Option<u64>, String> {
    let number = ms.trim().parse().map_err(|_| format!("{ms:.80?} is not a time in ms"))?;
    Ok(to_ns(number, 1e6))
}

/// What stands above a queue's events.
pub struct Heading {
    /// Whether it heads the list of engines up to 5.5.
    pub is_old: bool,
    pub frame: Option<u64>,
    pub queue: String,
    pub gpu: u32,
    pub total_ns: Option<u64>,
    pub is_filtered: bool,
}

impl Heading {
    pub fn of(message: &str) -> Option<Self> {
        let text = message.trim();
        if let Some((_, rest)) = text.split_once("Perf marker hierarchy, total GPU time") {
            let total_ns = rest.split("ms").next().and_then(|ms| time_ns(ms).ok()?);
            let queue = "Graphics 0".to_owned();
            let is_filtered = rest.contains("Root filter:");
            return Some(Self { is_old: true, frame: None, queue, gpu: 0, total_ns, is_filtered });
        }
        let numbered = text.strip_prefix("GPU Profile for Frame ").and_then(|rest| rest.split_once(" - "));
        let (frame, rest) = numbered.map_or((None, text), |(frame, rest)| (frame.parse().ok(), rest));
        let (queue, gpu) = rest.split_once(" - GPU ").or(numbered.map(|_| (rest, "0")))?;
        let (kind, index) = queue.split_once(' ').unwrap_or((queue, "0"));
        let index: u8 = index.trim_start_matches("pipeline ").parse().ok()?;
        let gpu: u8 = gpu.parse().ok()?;
        let queue = if gpu == 0 { format!("{kind} {index}") } else { format!("{kind} {index}, GPU {gpu}") };
        let heading =
            Self { is_old: false, frame, queue, gpu: gpu.into(), total_ns: None, is_filtered: false };
        ["Graphics", "Compute", "Copy", "Swapchain"].contains(&kind).then_some(heading)
    }
}

#[derive(Default)]
pub struct Counts {
    pub draws: Option<u64>,
    pub dispatches: Option<u64>,
    pub primitives: Option<u64>,
    pub vertices: Option<u64>,
    pub groups: Option<String>,
}

#[derive(Default)]
pub struct Event {
    pub level: usize,
    pub name: String,
    pub ns: Option<u64>,
    /// The step of the printed time.
    pub step_ns: u64,
    pub counts: Counts,
    /// Whether it is known to have events in it, listed or not.
    pub is_parent: bool,
}

pub struct Patterns {
    item: Regex,
    counts: Regex,
}

impl Patterns {
    pub fn new() -> Result<Self, regex_lite::Error> {
        let counts = r"(?:(?:^| )(\d+) draws? (\d+) prims (\d+) verts)?(?:(?:^| +)(\d+) dispatch(?:es)?(?: ([\dx]+) groups)?)?$";
        let item = r"^( *)[^ %]+% *(\S+?) ?ms(?: \+ *\S+ Wait)?(?: |$)";
        Ok(Self { item: Regex::new(item)?, counts: Regex::new(counts)? })
    }

    /// Parses a line of the list, such as `12.5% 1.25ms   Name 2 draws 4 prims 12 verts`. The percentage is padded by
    /// less than a level.
    pub fn item(&self, message: &str) -> Result<Option<Event>, String> {
        let Some(found) = self.item.captures(message) else { return Ok(None) };
        let rest = message[found[0].len()..].trim();
        let Some(counts) = self.counts.captures(rest) else { return Ok(None) };
        let name = rest[..rest.len() - counts[0].len()].trim().to_owned();
        let [draws, primitives, vertices, dispatches] =
            [1, 2, 3, 4].map(|group| counts.get(group)?.as_str().parse().ok());
        let groups = counts.get(5).map(|groups| groups.as_str().to_owned());
        let counts = Counts { draws, dispatches, primitives, vertices, groups };
        let level = found[1].len() / INDENT;
        let ns = time_ns(&found[2])?;
        Ok(Some(Event { level, name, ns, step_ns: LIST_STEP_NS, counts, is_parent: false }))
    }
}

/// Parses a row of the table: exclusive cells, inclusive cells and a name. Settings hide either group, and all of a
/// group but its time.
pub fn table_row(message: &str) -> Result<Option<Event>, String> {
    let inner = message.trim().strip_prefix(BORDERS).and_then(|rest| rest.strip_suffix(BORDERS));
    let mut rest = inner.unwrap_or_default();
    let mut numbers = Vec::new();
    let mut groups = Vec::new();
    while let Some((cell, after)) = rest.split_once(BORDERS).filter(|_| groups.len() < 2 && numbers.len() < 5)
    {
        match (cell.trim().strip_suffix("ms"), cell.trim().parse::<i64>()) {
            (Some(ms), _) => groups.push((time_ns(ms)?, std::mem::take(&mut numbers))),
            (_, Ok(count)) => numbers.push(u64::try_from(count).ok()),
            _ if cell.contains('%') => {}
            _ => break,
        }
        rest = after;
    }
    let Some((ns, numbers)) = groups.pop() else { return Ok(None) };
    let [draws, dispatches, primitives, vertices] = numbers.try_into().unwrap_or_default();
    Ok(Some(Event {
        level: (rest.len() - rest.trim_start_matches(' ').len()) / INDENT,
        name: rest.trim().to_owned(),
        ns,
        step_ns: TABLE_STEP_NS,
        counts: Counts { draws, dispatches, primitives, vertices, groups: None },
        is_parent: groups.pop().is_some_and(|(exclusive_ns, _)| exclusive_ns < ns),
    }))
}
