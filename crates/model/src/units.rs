//! Numbers as people read them, the same in the terminal and in the browser.

/// What stands for a value that was not measured.
pub const UNKNOWN: &str = "–";

/// A time with three or four significant digits and its unit: `77.6 µs`, `1.250 ms`.
pub fn time(ns: f64) -> String {
    // The limits sit below the round numbers, so that 999.96 µs reads 1.000 ms and not 1000.0 µs.
    let (value, unit) = match ns {
        ..999.5 => return format!("{ns:.0} ns"),
        ..999_950.0 => return format!("{:.1} µs", ns / 1e3),
        ..999_950_000.0 => (ns / 1e6, "ms"),
        _ => (ns / 1e9, "s"),
    };
    let decimals = match value {
        ..9.9995 => 3,
        ..99.995 => 2,
        _ => 1,
    };
    format!("{value:.decimals$} {unit}")
}

pub fn time_or_unknown(ns: Option<u64>) -> String {
    ns.map_or_else(|| UNKNOWN.to_owned(), |ns| time(ns as f64))
}

/// Microseconds with one decimal and no unit, for columns whose numerals must align.
pub fn microseconds(ns: f64) -> String {
    let tenths = (ns.abs() / 100.0).round() as u64;
    format!("{}{}.{}", if ns < 0.0 && tenths > 0 { "-" } else { "" }, count(tenths / 10), tenths % 10)
}

/// A count with thousands separators.
pub fn count(value: impl Into<u64>) -> String {
    let digits = value.into().to_string();
    let mut text = String::with_capacity(digits.len() * 4 / 3);
    for (position, digit) in digits.chars().enumerate() {
        if position > 0 && (digits.len() - position).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    text
}

/// Rounds to so many significant digits, for a value whose further digits would be invented.
pub fn significant(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

/// A count with its noun, such as `1 erg` or `2,048 ergs`.
pub fn counted(value: impl Into<u64>, noun: &str) -> String {
    let value = value.into();
    let ending = match (value, noun.ends_with('s')) {
        (1, _) => "",
        (_, true) => "es",
        (_, false) => "s",
    };
    format!("{} {noun}{ending}", count(value))
}

pub fn percent(value: Option<f64>) -> String {
    value.map_or_else(|| UNKNOWN.to_owned(), |value| format!("{value:.1}%"))
}

/// `part` in percent of `whole`, where both are known and `whole` is not zero.
pub fn share(part: Option<u64>, whole: Option<u64>) -> Option<f64> {
    Some(100.0 * part? as f64 / whole.filter(|&whole| whole > 0)? as f64)
}

/// Makes a cell safe for a spreadsheet, which runs one that starts like a formula unless an apostrophe comes first.
pub fn inert(cell: String) -> String {
    let runs = cell.starts_with(['\t', '\r']) || cell.trim_start().starts_with(['=', '+', '-', '@']);
    if runs { format!("'{cell}") } else { cell }
}

/// A change in percent, with its sign. It is capped, because intervals from few frames can be absurdly wide.
pub fn change_percent(value: f64) -> String {
    match value {
        ..999.95 => format!("{value:+.1}%"),
        ..1e5 => format!("{value:+.0}%"),
        _ => "over +100,000%".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_pick_their_unit_after_rounding() {
        let cases =
            [(12.0, "12 ns"), (77_640.0, "77.6 µs"), (999_960.0, "1.000 ms"), (16_666_000.0, "16.67 ms")];
        for (ns, text) in cases {
            assert_eq!(time(ns), text);
        }
        assert_eq!(time(2.5e9), "2.500 s");
        assert_eq!(microseconds(1_234_560.0), "1,234.6");
    }

    #[test]
    fn shares_are_unknown_without_a_whole() {
        assert_eq!(percent(share(Some(77_600), Some(190_200))), "40.8%");
        assert_eq!(share(Some(0), Some(0)), None);
        assert_eq!(share(None, Some(5)), None);
    }

    #[test]
    fn counts_group_and_pluralise() {
        assert_eq!(counted(1u32, "erg"), "1 erg");
        assert_eq!(counted(1_234_567u32, "pass"), "1,234,567 passes");
    }
}
