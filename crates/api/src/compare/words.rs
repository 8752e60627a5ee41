//! The words for a comparison's results, which the terminal, Markdown and the viewer share.

use ergscope_model::Stage;
use ergscope_model::counters::{STALL_PREFIX, title};
use ergscope_model::units::{UNKNOWN, change_percent};

use super::results::{Change, Comparison, CounterChange, Judgement, Measure, Presence, Verdict};
use crate::counters::with_unit;
use crate::{Term, names};

impl Verdict {
    /// The verdict as the first word of a sentence or a heading.
    pub const fn title(self) -> &'static str {
        match self {
            Self::Regression => "Regression",
            Self::Improvement => "Improvement",
            Self::Unchanged => "Unchanged",
            Self::Inconclusive => "Inconclusive",
        }
    }
}

impl Comparison {
    /// Whether both sides run only kernels, so that a frame is called a step.
    pub fn is_compute(&self) -> bool {
        !self.shaders.is_empty() && self.shaders.iter().all(Change::is_kernel)
    }

    /// What the verdict means, in a few words.
    pub fn meaning(&self) -> &'static str {
        match self.verdict {
            Verdict::Regression => "Slower, beyond the noise and by more than the threshold",
            Verdict::Improvement => "Faster, beyond the noise and by more than the threshold",
            Verdict::Unchanged => "No change is both beyond the noise and over the threshold",
            Verdict::Inconclusive if self.obstacle.is_some() => "The warning below says why",
            Verdict::Inconclusive => "The noise is larger than the threshold, or times are missing",
        }
    }
}

impl Measure {
    pub const fn words(self) -> &'static str {
        match self {
            Self::Median => "median",
            Self::Mean => "mean",
            Self::SlowFrames => "slowest 10%",
        }
    }

    /// A row's name, with this measure unless it is the median.
    pub fn title(self, name: &str) -> String {
        if self == Self::Median { name.to_owned() } else { format!("{name} ({})", self.words()) }
    }
}

impl Judgement {
    /// `+4.0% to +9.5%`, or `at least +30.0%` where only one end says something.
    pub fn interval(&self) -> Option<String> {
        match (self.low_percent.map(change_percent), self.high_percent.map(change_percent)) {
            (Some(low), Some(high)) => Some(format!("{low} to {high}")),
            (Some(end), None) | (None, Some(end)) => Some(format!("at least {end}")),
            (None, None) => None,
        }
    }
}

impl Change {
    pub fn is_kernel(&self) -> bool {
        let term = self.new_term.as_ref().or(self.base_term.as_ref());
        matches!(term, Some(Term::Shader(id)) if id.stage == Stage::Kernel)
    }

    /// The name of a shader or a kernel, shortened for a table.
    pub fn brief_name(&self) -> String {
        if self.is_kernel() { names::kernel(&self.name) } else { names::brief(&self.name) }
    }

    /// The row's name, with the deciding measure unless that is the median.
    pub fn title(&self) -> String {
        self.decided_by.title(&self.name)
    }

    /// The verdict on the row's time. It is `None` where the row is on one side only, or has no time to compare.
    pub fn verdict_words(&self) -> Option<&'static str> {
        let times = self.deciding();
        match self.presence {
            _ if self.took_over_work => Some("work moved here"),
            Presence::Added if self.verdict == Verdict::Regression => Some(self.verdict.word()),
            Presence::Added | Presence::Removed => None,
            Presence::Changed if times.percent.is_none() => None,
            Presence::Same if times.base_ns.or(times.new_ns).is_none() => Some("not timed"),
            Presence::Changed | Presence::Same => Some(self.verdict.word()),
        }
    }

    /// The verdict together with whether the row was added, removed or changed.
    pub fn summary(&self) -> String {
        match (self.presence, self.verdict_words()) {
            (_, Some(verdict)) if self.took_over_work => verdict.to_owned(),
            (Presence::Same, verdict) => verdict.unwrap_or_default().to_owned(),
            (Presence::Changed, Some(verdict)) => format!("{verdict}, code changed"),
            (Presence::Changed, None) => "code changed".to_owned(),
            (presence, Some(verdict)) => format!("{presence}, {verdict}"),
            (presence, None) => presence.to_string(),
        }
    }
}

/// The rest of `path` after the path of the pass `outer`, if it lies in that pass.
pub fn path_inside<'a>(path: &'a str, outer: &str) -> Option<&'a str> {
    path.strip_prefix(outer)?.strip_prefix('/')
}

/// Each pass's name without its parent's path. A name may itself hold a slash, so the paths cannot just be split.
pub fn pass_names(passes: &[Change]) -> Vec<&str> {
    let mut parents: Vec<&Change> = Vec::new();
    let mut names = Vec::new();
    for pass in passes {
        parents.retain(|parent| parent.depth < pass.depth);
        let name = parents.last().and_then(|parent| path_inside(&pass.name, &parent.name));
        names.push(name.unwrap_or(&pass.name));
        parents.push(pass);
    }
    names
}

impl CounterChange {
    pub const HEADINGS: [&str; 5] = ["Of", "Counter (sampled)", "Base", "New", "Change"];

    /// The text under each of [`Self::HEADINGS`].
    pub fn cells(&self) -> [String; 5] {
        let kind = if self.name.starts_with(STALL_PREFIX) { "Stall: " } else { "" };
        let unit = if self.unit == "%" { "points" } else { &self.unit };
        [
            self.shader.clone().unwrap_or_else(|| "Whole GPU".to_owned()),
            format!("{kind}{}", title(&self.name)),
            with_unit(self.base, &self.unit),
            with_unit(self.new, &self.unit),
            self.delta.map_or_else(|| UNKNOWN.to_owned(), |delta| format!("{delta:+.1} {unit}")),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::compare::Estimate;

    #[test]
    fn a_name_may_hold_a_slash() {
        let passes = [("I/O", 0), ("I/O/a/b", 1), ("I/O/c", 1), ("Sky", 0)];
        let passes = passes.map(|(path, depth)| Change::named(path, depth));
        assert_eq!(pass_names(&passes), ["I/O", "a/b", "c", "Sky"]);
    }

    #[test]
    fn a_row_says_its_verdict_and_its_presence() {
        let time = Some(Estimate { median_ns: 2, low_ns: 1, high_ns: 3 });
        let untimed = Change::named("Sky", 0);
        let timed = Change { base: time, new: time, percent: Some(0.0), ..untimed.clone() };
        let cases = [
            (&timed, Presence::Same, Verdict::Inconclusive, "inconclusive"),
            (&timed, Presence::Changed, Verdict::Improvement, "improvement, code changed"),
            (&untimed, Presence::Same, Verdict::Inconclusive, "not timed"),
            (&untimed, Presence::Changed, Verdict::Inconclusive, "code changed"),
            (&untimed, Presence::Added, Verdict::Regression, "added, regression"),
            (&untimed, Presence::Removed, Verdict::Inconclusive, "removed"),
        ];
        for (row, presence, verdict, expected) in cases {
            assert_eq!(Change { presence, verdict, ..row.clone() }.summary(), expected);
        }
        let moved = Change { presence: Presence::Added, took_over_work: true, ..untimed };
        assert_eq!(moved.summary(), "work moved here");
    }
}
