//! Chooses the lines that a chart of the dashboard shows.

use ergscope_api::team::Line;

use ergscope_api::compare::path_inside;

/// The passes directly inside `outer`, or the outermost ones.
pub fn lines_in<'a>(passes: &'a [Line], outer: Option<&str>) -> Vec<&'a Line> {
    let within =
        || passes.iter().filter(|line| outer.is_none_or(|outer| path_inside(&line.name, outer).is_some()));
    let depth = within().map(|line| line.depth).min();
    within().filter(|line| Some(line.depth) == depth).collect()
}

/// The `max_lines` lines that reach highest. They stay in their order, so that each keeps its colour.
pub fn highest(mut lines: Vec<&Line>, max_lines: usize) -> Vec<&Line> {
    while lines.len() > max_lines {
        let lowest = (0..lines.len()).min_by_key(|&index| lines[index].medians_ns.iter().max());
        lines.remove(lowest.unwrap_or(0));
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn charts_take_one_depth_and_the_highest_lines() {
        let lines = [("A", 0, 5), ("A/x", 1, 4), ("A/x/y", 2, 4), ("B", 0, 1), ("C", 0, 9)]
            .map(|(name, depth, ns)| Line { name: name.into(), depth, medians_ns: vec![None, Some(ns)] });
        assert_eq!(highest(lines_in(&lines, None), 2), [&lines[0], &lines[4]]);
        assert_eq!(lines_in(&lines, Some("A")), [&lines[1]]);
    }
}
