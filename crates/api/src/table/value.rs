//! The typed value of one cell, and how each kind of value is written for people and for CSV.

use std::borrow::Cow;

use ergscope_model::units::{self, UNKNOWN};
use ergscope_model::{ProgramId, ShaderId};

#[derive(Debug, Clone, PartialEq)]
pub enum Value<'a> {
    /// The value was not measured, or does not apply. It is never shown as 0.
    Unknown,
    Flag(bool),
    /// Wide enough for both `u64` and `i64`.
    Integer(i128),
    /// Always finite.
    Real(f64),
    Text(Cow<'a, str>),
    Shader(ShaderId),
    List(Vec<Value<'a>>),
}

impl Value<'_> {
    pub fn text(text: impl ToString) -> Self {
        Self::Text(text.to_string().into())
    }

    pub fn is_known(&self) -> bool {
        !matches!(self, Self::Unknown)
    }

    pub fn as_number(&self) -> Option<f64> {
        match *self {
            Self::Integer(integer) => Some(integer as f64),
            Self::Real(real) => Some(real),
            _ => None,
        }
    }

    /// The items of a list. Any other value has none.
    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self { items } else { &[] }
    }

    /// The value with all of its digits, as in JSON. An unknown value is empty, and a list has spaces between its items.
    pub fn exact_text(&self) -> Cow<'_, str> {
        match self {
            Self::Unknown => "".into(),
            Self::Flag(flag) => flag.to_string().into(),
            Self::Integer(integer) => integer.to_string().into(),
            Self::Real(real) => serde_json::Value::from(*real).to_string().into(),
            Self::Text(text) => Cow::Borrowed(text),
            Self::Shader(shader) => shader.to_string().into(),
            Self::List(_) => self.join(" ").into(),
        }
    }

    fn join(&self, separator: &str) -> String {
        self.items().iter().map(Self::exact_text).collect::<Vec<_>>().join(separator)
    }

    pub fn to_json(&self) -> serde_json::Value {
        match self {
            Self::Unknown => serde_json::Value::Null,
            Self::Flag(flag) => (*flag).into(),
            Self::Integer(integer) => serde_json::Number::from_i128(*integer).into(),
            Self::Real(real) => (*real).into(),
            Self::Text(_) | Self::Shader(_) => self.exact_text().into(),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
        }
    }
}

/// What a column holds. This decides its unit, its digits, its alignment and the direction in which it sorts.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ValueKind {
    /// A name, a word, a shader id, or a list of words.
    Text,
    /// A list of texts that may hold spaces themselves.
    Phrases,
    Flag,
    /// A number that names something, such as a frame.
    Id,
    Count,
    Bytes,
    /// A length of time.
    Nanoseconds,
    Milliseconds,
    /// A point in time, in nanoseconds from the capture's start.
    Timestamp,
    Percent,
    /// A large positive number, with one decimal and thousands separators.
    GroupedDecimal,
    /// A number with one decimal.
    Decimal,
    /// A quotient, with two decimals.
    Ratio,
    /// The channels of a pixel.
    Channels,
    /// The two corners of a box.
    Bounds,
}

impl ValueKind {
    pub const fn is_number(self) -> bool {
        !matches!(self, Self::Text | Self::Phrases | Self::Flag | Self::Channels | Self::Bounds)
    }

    /// Amounts sort with the largest first, and flags with `true`. Names, ids and points in time ascend.
    pub const fn sorts_descending(self) -> bool {
        match self {
            Self::Id | Self::Timestamp => false,
            Self::Flag => true,
            _ => self.is_number(),
        }
    }

    /// The unit that [`ValueKind::format`] leaves to the heading.
    pub const fn unit(self) -> Option<&'static str> {
        match self {
            Self::Nanoseconds | Self::Timestamp => Some("µs"),
            Self::Bytes => Some("bytes"),
            _ => None,
        }
    }

    /// Writes a value for a column whose numerals align.
    pub fn format(self, value: &Value) -> String {
        match self {
            Self::Text | Self::Flag => value.exact_text().into_owned(),
            Self::Phrases => value.join(", "),
            Self::Channels => {
                let channel = |channel: &Value| match channel.as_number() {
                    Some(number) => seven_digits(number),
                    None => channel.exact_text().into_owned(),
                };
                value.items().iter().map(channel).collect::<Vec<_>>().join("  ")
            }
            Self::Bounds => format_bounds(value).unwrap_or_else(|| UNKNOWN.to_owned()),
            _ => value.as_number().map_or_else(|| UNKNOWN.to_owned(), |number| self.format_number(number)),
        }
    }

    /// As [`ValueKind::format`], for a number such as a mean of a column's values.
    pub fn format_number(self, number: f64) -> String {
        match self {
            Self::Count | Self::Bytes => units::count(number.round() as u64),
            Self::Nanoseconds | Self::Timestamp => units::microseconds(number),
            Self::Milliseconds => units::time(number * 1e6),
            Self::Percent => units::percent(Some(number)),
            Self::GroupedDecimal => {
                let tenths = (number * 10.0).round() as u64;
                format!("{}.{}", units::count(tenths / 10), tenths % 10)
            }
            Self::Decimal => format!("{number:.1}"),
            Self::Ratio => format!("{number:.2}"),
            Self::Id | Self::Text | Self::Phrases | Self::Flag | Self::Channels | Self::Bounds => {
                number.to_string()
            }
        }
    }

    /// Writes a value that stands alone, and so carries the unit that suits its size.
    pub fn format_with_unit(self, value: &Value) -> String {
        match (self, value.as_number()) {
            (Self::Nanoseconds | Self::Timestamp, Some(ns)) => units::time(ns),
            (Self::Bytes, Some(bytes)) => byte_size(bytes as u64),
            _ => self.format(value),
        }
    }

    /// Writes a value for CSV. A spreadsheet does not run it as a formula.
    pub fn csv_cell(self, value: &Value) -> String {
        let text = if self == Self::Phrases { value.join("; ") } else { value.exact_text().into_owned() };
        if value.as_number().is_some() { text } else { units::inert(text) }
    }
}

/// Writes a size such as `136 B` or `1.5 MB`.
pub fn byte_size(bytes: u64) -> String {
    let units = [(1e12, "TB"), (1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    match units.into_iter().find(|&(size, _)| bytes as f64 >= size) {
        Some((size, unit)) => format!("{:.1} {unit}", bytes as f64 / size),
        None => format!("{bytes} B"),
    }
}

/// Rounds a number to seven digits, which is about what a 32-bit float holds.
pub fn seven_digits(value: f64) -> String {
    let scientific = format!("{value:.6e}");
    let rounded = if value.fract() == 0.0 { value } else { scientific.parse().unwrap_or(value) };
    let has_many_zeros = rounded != 0.0 && !(1e-4..1e10).contains(&rounded.abs());
    if has_many_zeros { scientific } else { rounded.to_string() }
}

/// Writes the corners of a box to a thousandth of its longest side, or finer.
fn format_bounds(bounds: &Value) -> Option<String> {
    let coordinates = |corner: &Value| -> Option<Vec<f32>> {
        corner.items().iter().map(|coordinate| Some(coordinate.as_number()? as f32)).collect()
    };
    let min = coordinates(bounds.items().first()?)?;
    let max = coordinates(bounds.items().get(1)?)?;

    let longest_side = min.iter().zip(&max).map(|(min, max)| max - min).fold(0.0, f32::max);
    let decimals = (3.0 - longest_side.log10().floor()).clamp(0.0, 9.0) as usize;
    let corner = |corner: &[f32]| {
        corner.iter().map(|coordinate| format!("{coordinate:.decimals$}")).collect::<Vec<_>>().join(", ")
    };
    Some(format!("[{}] to [{}]", corner(&min), corner(&max)))
}

/// A type that a field with a column can have.
pub trait ToValue {
    fn to_value(&self) -> Value<'_>;
}

macro_rules! integers_to_values {
    ($($type:ty),+) => {$(
        impl ToValue for $type {
            fn to_value(&self) -> Value<'_> {
                Value::Integer((*self).into())
            }
        }
    )+};
}

integers_to_values!(u32, u64, i64);

/// Lets the enums that `word_enum!` declares be the values of columns.
macro_rules! words_to_values {
    ($($type:ty),+) => {$(
        impl $crate::table::ToValue for $type {
            fn to_value(&self) -> $crate::table::Value<'_> {
                $crate::table::Value::Text(self.word().into())
            }
        }
    )+};
}

pub(crate) use words_to_values;

words_to_values!(
    ergscope_model::Basis,
    ergscope_model::ErgKind,
    ergscope_model::FrameSource,
    ergscope_model::PassKind,
    ergscope_model::Stage
);

impl ToValue for bool {
    fn to_value(&self) -> Value<'_> {
        Value::Flag(*self)
    }
}

impl ToValue for f64 {
    fn to_value(&self) -> Value<'_> {
        (*self).into()
    }
}

impl ToValue for f32 {
    fn to_value(&self) -> Value<'_> {
        f64::from(*self).into()
    }
}

impl From<f64> for Value<'_> {
    fn from(real: f64) -> Self {
        if real.is_finite() { Self::Real(real) } else { Self::Unknown }
    }
}

impl<'a, T: Into<Value<'a>>> From<Option<T>> for Value<'a> {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Unknown, Into::into)
    }
}

impl ToValue for String {
    fn to_value(&self) -> Value<'_> {
        Value::Text(self.into())
    }
}

impl ToValue for ShaderId {
    fn to_value(&self) -> Value<'_> {
        Value::Shader(*self)
    }
}

impl ToValue for ProgramId {
    fn to_value(&self) -> Value<'_> {
        self.0.to_value()
    }
}

impl<T: ToValue> ToValue for Option<T> {
    fn to_value(&self) -> Value<'_> {
        self.as_ref().map_or(Value::Unknown, T::to_value)
    }
}

impl<T: ToValue> ToValue for Vec<T> {
    fn to_value(&self) -> Value<'_> {
        Value::List(self.iter().map(T::to_value).collect())
    }
}

impl<T: ToValue, const N: usize> ToValue for [T; N] {
    fn to_value(&self) -> Value<'_> {
        Value::List(self.iter().map(T::to_value).collect())
    }
}

/// An object becomes its JSON text.
impl ToValue for serde_json::Value {
    fn to_value(&self) -> Value<'_> {
        match self {
            Self::Null => Value::Unknown,
            Self::Bool(flag) => Value::Flag(*flag),
            Self::Number(number) => number.as_i128().map_or_else(|| number.as_f64().into(), Value::Integer),
            Self::String(text) => text.to_value(),
            Self::Array(items) => items.to_value(),
            Self::Object(_) => Value::text(self),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_digits_of_bounds_follow_their_size() {
        let text = |bounds: [[f32; 3]; 2]| ValueKind::Bounds.format(&bounds.to_value());
        assert_eq!(text([[0.1; 3], [1.0, 2.0, 300.123]]), "[0.1, 0.1, 0.1] to [1.0, 2.0, 300.1]");
        assert_eq!(text([[0.0; 3], [0.5; 3]]), "[0.0000, 0.0000, 0.0000] to [0.5000, 0.5000, 0.5000]");
    }

    #[test]
    fn csv_keeps_numbers_exact_and_formulas_as_text() {
        assert_eq!(ValueKind::Nanoseconds.csv_cell(&(-5i64).to_value()), "-5");
        assert_eq!(ValueKind::Count.csv_cell(&u64::MAX.to_value()), "18446744073709551615");
        assert_eq!(ValueKind::Percent.csv_cell(&100.0f64.to_value()), "100.0");
        assert_eq!(ValueKind::Text.csv_cell(&Value::text("=1+1")), "'=1+1");
        assert_eq!(ValueKind::Phrases.csv_cell(&Value::List(vec![Value::text("a b"); 2])), "a b; a b");
    }

    #[test]
    fn an_unknown_number_is_never_zero() {
        for value in [Value::Unknown, f64::NAN.to_value()] {
            assert_eq!(ValueKind::Count.format(&value), UNKNOWN);
            assert_eq!(ValueKind::Count.csv_cell(&value), "");
            assert!(value.to_json().is_null());
        }
    }
}
