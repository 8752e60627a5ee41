//! Numbers as people and locales write them.

/// The character before the decimals.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Point,
    Comma,
}

/// What a cell holds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reading {
    Missing,
    /// A number, with the decimal mark that it proves, if any.
    Certain(f64, Option<Mark>),
    /// A number such as `1,234`. These are its values if the decimal mark is a point, and if it is a comma.
    Ambiguous(f64, f64),
    NotANumber,
}

/// The words for a missing value.
#[rustfmt::skip]
const MISSING: &[&str] = &[
    "", "na", "n/a", "#n/a", "nan", "-nan", "-nan(ind)", "inf", "-inf", "null", "none", "-", "--", "–",
    "1.#inf", "-1.#ind", "1.#qnan",
];
/// What may stand between thousands, besides a point and a comma.
const OTHER_SEPARATORS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];
/// A longer cell is no number: the largest `f64` in full is shorter.
const MAX_NUMBER_BYTES: usize = 512;

/// Whether these runs of digits can be the groups of a number with separators between its thousands.
fn is_grouped(first: &str, others: &[&str]) -> bool {
    (1..=3).contains(&first.len()) && !first.starts_with('0') && others.iter().all(|group| group.len() == 3)
}

/// Parses a number on the assumption that it has these marks.
fn with_mark(text: &str, decimal: char, thousands: char) -> Option<f64> {
    let (whole, rest) = text.split_at(text.find([decimal, 'e', 'E']).unwrap_or(text.len()));
    let digits = whole.strip_prefix(['-', '+']).unwrap_or(whole);
    let separator = digits.chars().find(|c| OTHER_SEPARATORS.contains(c)).unwrap_or(thousands);
    let groups: Vec<_> = digits.split(separator).collect();
    let is_plain = groups.iter().all(|group| group.bytes().all(|byte| byte.is_ascii_digit()));
    if !is_plain || (groups.len() > 1 && !is_grouped(groups[0], &groups[1..])) {
        return None;
    }
    let sign = &whole[..whole.len() - digits.len()];
    format!("{sign}{}{}", groups.concat(), rest.replacen(decimal, ".", 1))
        .parse()
        .ok()
        .filter(|value: &f64| value.is_finite())
}

pub fn read(cell: &str) -> Reading {
    if !cell.ends_with(|c: char| c.is_ascii_digit())
        && MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word))
    {
        return Reading::Missing;
    }
    if cell.len() > MAX_NUMBER_BYTES {
        return Reading::NotANumber;
    }
    // Most cells are plain.
    if let Some(plain) =
        cell.parse().ok().filter(|value: &f64| value.is_finite() && !cell.contains(['e', 'E']))
    {
        return match cell.trim_start_matches(['-', '+']).split_once('.') {
            Some((whole, decimals)) if is_grouped(whole, &[decimals]) => {
                Reading::Ambiguous(plain, (plain * 1000.0).round())
            }
            parts => Reading::Certain(plain, parts.map(|_| Mark::Point)),
        };
    }
    let text = cell.strip_suffix('%').unwrap_or(cell).trim_end().replace('−', "-");
    let can_group = !text.contains(['e', 'E']);
    let point = with_mark(&text, '.', if can_group { ',' } else { ' ' });
    let comma = with_mark(&text, ',', if can_group { '.' } else { ' ' });
    match (point, comma) {
        (Some(point), Some(comma)) if point == comma => Reading::Certain(point, None),
        (Some(point), Some(comma)) => Reading::Ambiguous(point, comma),
        (Some(point), None) => Reading::Certain(point, Some(Mark::Point)),
        (None, Some(comma)) => Reading::Certain(comma, Some(Mark::Comma)),
        (None, None) => Reading::NotANumber,
    }
}

#[cfg(test)]
mod tests {
    use super::Mark::*;
    use super::Reading::*;
    use super::*;

    #[test]
    fn each_form_reads_as_it_is_meant() {
        for (cell, reading) in [
            ("12", Certain(12.0, None)),
            ("-0.125", Certain(-0.125, Some(Point))),
            ("16,5", Certain(16.5, Some(Comma))),
            ("1234,567", Certain(1234.567, Some(Comma))),
            ("93,188.16", Certain(93188.16, Some(Point))),
            ("10.195.552", Certain(10_195_552.0, Some(Comma))),
            ("1 234,5 %", Certain(1234.5, Some(Comma))),
            ("1.581e+07", Certain(1.581e7, Some(Point))),
            ("1,234", Ambiguous(1234.0, 1.234)),
            ("1.234", Ambiguous(1.234, 1234.0)),
            ("-16.811", Ambiguous(-16.811, -16811.0)),
            ("1 234,567", Certain(1234.567, Some(Comma))),
            ("1'234.567", Certain(1234.567, Some(Point))),
            ("N/A", Missing),
            ("1.2.3", NotANumber),
            ("12,34,56", NotANumber),
            ("1e999", NotANumber),
        ] {
            assert_eq!(read(cell), reading, "{cell}");
        }
    }
}
