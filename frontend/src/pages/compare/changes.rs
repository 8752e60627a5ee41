//! What the comparison and the dashboard show of their rows, and in which words.

use ergscope_api::Term;
use ergscope_api::compare::{Change, Comparison};
use ergscope_api::team::Line;
use ergscope_model::ShaderId;
use ergscope_model::units::UNKNOWN;

use crate::state::page_links::Side;

pub fn signed_percent(percent: Option<f64>) -> String {
    let Some(percent) = percent else { return UNKNOWN.to_owned() };
    let text = if (99.95..1e3).contains(&percent.abs()) {
        format!("{percent:+.0}%")
    } else {
        ergscope_model::units::change_percent(percent)
    };
    text.replace('-', "−")
}

/// Of the measure on which the verdict rests.
pub fn interval(change: &Change) -> String {
    change.deciding().interval().map_or(UNKNOWN.to_owned(), |interval| interval.replace('-', "−"))
}

pub fn term(change: &Change, side: Side) -> Option<&Term> {
    if side == Side::Base { change.base_term.as_ref() } else { change.new_term.as_ref() }
}

pub fn shader_id(change: &Change, side: Side) -> Option<ShaderId> {
    if let Some(Term::Shader(id)) = term(change, side) { Some(*id) } else { None }
}

/// What is left of `path` inside the pass `outer`.
pub fn inside<'a>(path: &'a str, outer: &str) -> Option<&'a str> {
    path.strip_prefix(outer)?.strip_prefix('/')
}

/// Each pass's own name, which may itself hold a slash. A pass comes before the passes in it.
pub fn own_names(passes: &[Change]) -> Vec<String> {
    let mut around: Vec<&Change> = Vec::new();
    let mut names = Vec::new();
    for pass in passes {
        around.retain(|outer| outer.depth < pass.depth);
        let own = around.last().and_then(|outer| inside(&pass.name, &outer.name));
        names.push(own.unwrap_or(&pass.name).to_owned());
        around.push(pass);
    }
    names
}

/// The shaders that run in a pass, or all of them. The blamed one leads, then pixel and compute shaders, each
/// group by how much its time moved.
pub fn shaders_in(comparison: &Comparison, pass: Option<&str>) -> Vec<Change> {
    let runs_in = |shader: &&Change| {
        pass.is_none_or(|pass| shader.passes.iter().any(|path| path == pass || inside(path, pass).is_some()))
    };
    let mut shaders: Vec<_> = comparison.shaders.iter().filter(runs_in).cloned().collect();
    shaders.sort_by_key(|shader| {
        let [base, new] = [shader.base, shader.new].map(|side| side.map_or(0, |it| it.median_ns));
        let leads = Side::ALL.iter().filter_map(|&side| shader_id(shader, side)).any(|id| id.stage.leads());
        std::cmp::Reverse((
            comparison.blamed_shader.as_ref() == Some(&shader.name),
            leads,
            base.abs_diff(new),
        ))
    });
    shaders
}

/// The passes directly inside `outer`, or the outermost ones.
pub fn lines_in<'a>(passes: &'a [Line], outer: Option<&str>) -> Vec<&'a Line> {
    let within = || passes.iter().filter(|line| outer.is_none_or(|it| inside(&line.name, it).is_some()));
    let depth = within().map(|line| line.depth).min();
    within().filter(|line| Some(line.depth) == depth).collect()
}

/// The `most` lines that reach highest, in their own order, so that each keeps its colour.
pub fn highest(mut lines: Vec<&Line>, most: usize) -> Vec<&Line> {
    while lines.len() > most {
        let lowest = (0..lines.len()).min_by_key(|&at| lines[at].medians_ns.iter().max());
        lines.remove(lowest.unwrap_or(0));
    }
    lines
}

#[cfg(test)]
pub(crate) mod tests {
    use ergscope_api::compare::Verdict;
    use ergscope_api::team::runs_around;

    use super::*;

    pub fn change(name: &str, depth: u32, pass: &str) -> Change {
        Change { passes: vec![pass.into()], ..Change::named(name, depth) }
    }

    #[test]
    fn a_name_may_hold_a_slash() {
        let passes = [("I/O", 0), ("I/O/a/b", 1), ("I/O/c", 1), ("Sky", 0)];
        assert_eq!(
            own_names(&passes.map(|(path, depth)| change(path, depth, ""))),
            ["I/O", "a/b", "c", "Sky"]
        );
    }

    #[test]
    fn a_pass_holds_the_shaders_of_its_inner_passes_but_not_of_a_longer_name() {
        let comparison = Comparison {
            counters: Vec::new(),
            verdict: Verdict::Regression,
            obstacle: None,
            may_be_slower: false,
            base_frames: None,
            new_frames: None,
            threshold_percent: 5.0,
            base: Vec::new(),
            new: Vec::new(),
            warnings: Vec::new(),
            blamed_pass: None,
            blamed_shader: Some("c".into()),
            frame_time: change("", 0, ""),
            gpu_time: change("", 0, ""),
            passes: Vec::new(),
            shaders: vec![change("a", 0, "Sky"), change("b", 0, "Skyline"), change("c", 0, "Sky/Sun")],
        };
        let names: Vec<_> = shaders_in(&comparison, Some("Sky")).into_iter().map(|it| it.name).collect();
        assert_eq!(names, ["c", "a"]);
    }

    #[test]
    fn a_steps_runs_stop_at_the_steps_around_it() {
        let captures = ["a", "b", "c", "d", "e", "f"].map(str::to_owned);
        assert_eq!(runs_around(&captures, "d", &["b", "d", "f"]).unwrap(), [["c", "b"], ["d", "e"]]);
        assert_eq!(runs_around(&captures, "a", &["a"]), None);
    }

    #[test]
    fn charts_take_one_depth_and_the_highest_lines() {
        let lines = [("A", 0, 5), ("A/x", 1, 4), ("A/x/y", 2, 4), ("B", 0, 1), ("C", 0, 9)]
            .map(|(name, depth, ns)| Line { name: name.into(), depth, medians_ns: vec![None, Some(ns)] });
        assert_eq!(highest(lines_in(&lines, None), 2), [&lines[0], &lines[4]]);
        assert_eq!(lines_in(&lines, Some("A")), [&lines[1]]);
    }
}
