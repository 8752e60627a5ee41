//! A comparison for the terminal. The verdict and the budgets come last, where they stay on screen.

use ergscope_api::compare::{Change, CounterChange};
use ergscope_api::names::brief;
use unicode_width::UnicodeWidthStr;

use super::Outcome;
use super::words::{self, Line};
use crate::terminal::plain;

/// A pass is indented under its parent, whose path it leaves out.
fn pass_names(passes: &[Change]) -> Vec<String> {
    let mut around: Vec<&str> = Vec::new();
    let mut names = Vec::new();
    for pass in passes {
        around.truncate(pass.depth as usize);
        let own = around.last().and_then(|parent| pass.name.strip_prefix(parent)?.strip_prefix('/'));
        names.push("  ".repeat(around.len()) + own.unwrap_or(&pass.name));
        around.push(&pass.name);
    }
    names
}

fn named(line: Line) -> (String, Line) {
    (words::row_name(line.change), line)
}

fn counters(changes: &[CounterChange]) -> Vec<String> {
    let heading = (!changes.is_empty()).then(|| CounterChange::HEADINGS.map(str::to_owned));
    let rows: Vec<_> =
        heading.into_iter().chain(changes.iter().map(|it| it.cells().map(|cell| plain(&cell)))).collect();
    let [name_width, base_width, new_width, delta_width] =
        [1, 2, 3, 4].map(|column| rows.iter().map(|row| row[column].width()).max().unwrap_or(0));
    let line = |[of, name, base, new, delta]: &[String; 5]| {
        format!(
            "{name:name_width$}  {base:>base_width$}  {new:>new_width$}  {delta:>delta_width$}  {}",
            brief(of)
        )
    };
    rows.first().map(|_| String::new()).into_iter().chain(rows.iter().map(line)).collect()
}

pub fn render(Outcome { comparison, budgets }: &Outcome) -> String {
    let shaders =
        comparison.shaders.iter().filter(|it| it.base.or(it.new).is_some() || words::is_notable(it));
    let passes = pass_names(&comparison.passes).into_iter().zip(comparison.passes.iter().map(Line::deciding));
    let sections: [(&str, Vec<(String, Line)>); 3] = [
        ("Per frame", Line::totals(comparison).into_iter().map(named).collect()),
        ("Pass", passes.collect()),
        ("Shader (erg time)", shaders.map(Line::deciding).map(named).collect()),
    ];
    let mut rows = Vec::new();
    for (heading, changes) in sections.iter().filter(|(_, changes)| !changes.is_empty()) {
        rows.push((String::new(), Default::default()));
        rows.push(((*heading).to_owned(), words::HEADINGS.map(str::to_owned)));
        rows.extend(changes.iter().map(|(name, line)| (plain(&line.title(name)), line.cells())));
    }
    let name_width = rows.iter().map(|(name, _)| name.width()).max().unwrap_or(0);
    let widths =
        [0, 1, 2, 3].map(|column| rows.iter().map(|(_, cells)| cells[column].width()).max().unwrap_or(0));

    let [base, new] = words::sides(comparison, plain);
    let mut lines = vec![format!("Base: {base}"), format!("New:  {new}")];
    for (name, [numbers @ .., verdict]) in &rows {
        let numbers: Vec<_> =
            numbers.iter().zip(widths).map(|(cell, width)| format!("{cell:>width$}")).collect();
        let padding = " ".repeat(name_width - name.width());
        lines.push(format!("{name}{padding}  {}  {verdict}", numbers.join("  ")).trim_end().to_owned());
    }
    lines.extend(counters(&comparison.counters));
    lines.push(String::new());
    lines.extend(comparison.warnings.iter().map(|warning| format!("Warning: {}", plain(warning))));
    lines.push(format!("{}: {}", words::title(comparison.verdict), words::finding(comparison, plain)));
    lines.extend(budgets.iter().map(|spending| words::spending(spending, plain)));
    lines.join("\n")
}
