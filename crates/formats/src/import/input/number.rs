//! Numbers as people and locales write them.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mark {
    Point,
    Comma,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reading {
    Missing,
    /// With the decimal mark that it proves, if any.
    Sure(f64, Option<Mark>),
    /// Such as `1,234`. Its value if the decimal mark is a point, and if it is a comma.
    Either(f64, f64),
    NoNumber,
}

#[rustfmt::skip]
const MISSING: &[&str] = &[
    "", "na", "n/a", "#n/a", "nan", "-nan", "-nan(ind)", "inf", "-inf", "null", "none", "-", "--", "–",
    "1.#inf", "-1.#ind", "1.#qnan",
];
const OTHER_SEPARATORS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];
/// The largest `f64` in full takes less.
const LONGEST_BYTES: usize = 512;

fn is_grouped(first: &str, others: &[&str]) -> bool {
    (1..=3).contains(&first.len()) && !first.starts_with('0') && others.iter().all(|group| group.len() == 3)
}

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
    if cell.len() > LONGEST_BYTES {
        return Reading::NoNumber;
    }
    // Most cells are plain.
    if let Some(plain) =
        cell.parse().ok().filter(|value: &f64| value.is_finite() && !cell.contains(['e', 'E']))
    {
        return match cell.trim_start_matches(['-', '+']).split_once('.') {
            Some((whole, decimals)) if is_grouped(whole, &[decimals]) => {
                Reading::Either(plain, (plain * 1000.0).round())
            }
            parts => Reading::Sure(plain, parts.map(|_| Mark::Point)),
        };
    }
    let text = cell.strip_suffix('%').unwrap_or(cell).trim_end().replace('−', "-");
    let can_group = !text.contains(['e', 'E']);
    let [point, comma] = [('.', ','), (',', '.')]
        .map(|(mark, other)| with_mark(&text, mark, if can_group { other } else { ' ' }));
    match (point, comma) {
        (Some(point), Some(comma)) if point == comma => Reading::Sure(point, None),
        (Some(point), Some(comma)) => Reading::Either(point, comma),
        (Some(point), None) => Reading::Sure(point, Some(Mark::Point)),
        (None, Some(comma)) => Reading::Sure(comma, Some(Mark::Comma)),
        (None, None) => Reading::NoNumber,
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
            ("12", Sure(12.0, None)),
            ("-0.125", Sure(-0.125, Some(Point))),
            ("16,5", Sure(16.5, Some(Comma))),
            ("1234,567", Sure(1234.567, Some(Comma))),
            ("93,188.16", Sure(93188.16, Some(Point))),
            ("10.195.552", Sure(10_195_552.0, Some(Comma))),
            ("1 234,5 %", Sure(1234.5, Some(Comma))),
            ("1.581e+07", Sure(1.581e7, Some(Point))),
            ("1,234", Either(1234.0, 1.234)),
            ("1.234", Either(1.234, 1234.0)),
            ("-16.811", Either(-16.811, -16811.0)),
            ("1 234,567", Sure(1234.567, Some(Comma))),
            ("1'234.567", Sure(1234.567, Some(Point))),
            ("N/A", Missing),
            ("1.2.3", NoNumber),
            ("12,34,56", NoNumber),
            ("1e999", NoNumber),
        ] {
            assert_eq!(read(cell), reading, "{cell}");
        }
    }
}
