//! A comparison for a pull request: the verdict, what moved, and the rest folded away.

use ergscope_api::compare::{Change, CounterChange};

use super::Outcome;
use super::words::{self, Line};
use crate::terminal::plain;

/// These keep a comment readable, and under GitHub's limit of 65,536 characters.
const MOST_NOTABLE_ROWS: usize = 15;
const MOST_FOLDED_ROWS: usize = 60;
const LONGEST_NAME: usize = 100;

/// As code, a name makes no link, mention or markup. A long path keeps its end.
fn name(text: &str) -> String {
    let text = plain(text);
    let excess = text.chars().count().saturating_sub(LONGEST_NAME);
    let text =
        if excess > 0 { format!("…{}", text.chars().skip(excess).collect::<String>()) } else { text };
    if text.contains(['`', '|']) || text.trim().is_empty() {
        let entity = |c: char| if c.is_ascii_punctuation() { format!("&#{};", c as u32) } else { c.into() };
        format!("<code>{}</code>", text.chars().map(entity).collect::<String>())
    } else {
        format!("`{text}`")
    }
}

/// A sentence that may hold names.
fn sentence(text: &str) -> String {
    let escape = |c: char| match c {
        // An escape does not stop a mention or a link to an issue, but a space of no width does.
        '@' | '#' => format!("{c}&#8203;"),
        ',' | '%' | '+' | '-' | '.' => c.into(),
        _ if c.is_ascii_punctuation() => format!("\\{c}"),
        _ => c.into(),
    };
    plain(text).chars().map(escape).collect::<String>().replace("www.", "www\\.")
}

fn table<'a>(
    heading: &str,
    changes: impl IntoIterator<Item = Line<'a>>,
    most: usize,
    name: words::Name,
) -> Option<String> {
    let changes: Vec<_> = changes.into_iter().collect();
    let mut lines = vec![
        format!("| {heading} | {} |", words::HEADINGS.join(" | ")),
        "|---|--:|--:|--:|--:|---|".to_owned(),
    ];
    let row = |line: &Line| {
        format!("| {} | {} |", line.title(&name(&words::row_name(line.change))), line.cells().join(" | "))
    };
    lines.extend(changes.iter().take(most).map(row));
    if changes.len() > most {
        lines.push(format!("\nAnd {} more.", changes.len() - most));
    }
    (!changes.is_empty()).then(|| lines.join("\n"))
}

/// Those that moved the most time come first.
fn notable(changes: &[Change]) -> impl Iterator<Item = Line<'_>> {
    let mut notable: Vec<_> = changes.iter().filter(|change| words::is_notable(change)).collect();
    notable.sort_by_key(|change| std::cmp::Reverse(words::moved_ns(change)));
    notable.into_iter().map(Line::deciding)
}

fn counters(changes: &[CounterChange]) -> Option<String> {
    let row = |change: &CounterChange| {
        let [of, others @ ..] = change.cells();
        format!("| {} | {} |\n", name(&of), others.map(|cell| sentence(&cell)).join(" | "))
    };
    let rows: String = changes.iter().take(MOST_FOLDED_ROWS).map(row).collect();
    let table = format!("| {} |\n|---|---|--:|--:|--:|\n{rows}", CounterChange::HEADINGS.join(" | "));
    (!rows.is_empty())
        .then(|| format!("<details><summary>Counters and stalls</summary>\n\n{table}\n</details>"))
}

pub fn render(Outcome { comparison, budgets }: &Outcome) -> String {
    let over_budget = if budgets.iter().any(|spending| spending.broken) { ", over budget" } else { "" };
    let [base, new] = words::sides(comparison, name);
    let mut blocks =
        vec![format!("### Ergscope: {}{over_budget}", comparison.verdict), words::finding(comparison, name)];
    blocks.extend(budgets.iter().map(|spending| words::spending(spending, name)));
    blocks.extend(comparison.warnings.iter().map(|warning| format!("> **Warning:** {}", sentence(warning))));
    blocks.extend(table("Per frame", Line::totals(comparison), MOST_NOTABLE_ROWS, sentence));
    blocks.extend(table("Pass", notable(&comparison.passes), MOST_NOTABLE_ROWS, name));
    blocks.extend(table("Shader (erg time)", notable(&comparison.shaders), MOST_NOTABLE_ROWS, name));
    let all = table("Pass", comparison.passes.iter().map(Line::deciding), MOST_FOLDED_ROWS, name);
    blocks.extend(all.map(|all| format!("<details><summary>All passes</summary>\n\n{all}\n\n</details>")));
    blocks.extend(counters(&comparison.counters));
    blocks.push(format!("Base: {base}. New: {new}. Threshold: {}%.", comparison.threshold_percent));
    blocks.join("\n\n")
}
