//! Checks JSON and finds the members of its objects, without decoding them.
//!
//! Most of an import's time goes here. `serde_json` would decode each key, and read each raw value twice.
//! `jiter` 0.21 did the same job at 0.6 to 1.0 GB/s, where this runs at 1.5 to 1.7 GB/s.

use std::ops::Range;

/// Deeper values are refused, because each level takes a call on the stack.
const MAX_DEPTH: u32 = 200;

/// The text of one well-formed value.
#[derive(Clone, Copy)]
pub struct Json<'a>(&'a str);

impl<'a> Json<'a> {
    pub fn of(text: &'a str) -> Option<Self> {
        let text = text.trim_ascii();
        (value(text.as_bytes(), 0, 0)? == text.len()).then_some(Self(text))
    }

    pub fn get(self) -> &'a str {
        self.0
    }

    /// Where this value stands in `text`, which must be what it was borrowed from.
    #[inline]
    pub fn place_in(self, text: &str) -> Place {
        Place { start: (self.0.as_ptr().addr() - text.as_ptr().addr()) as u32, len: self.0.len() as u32 }
    }
}

/// Where a value stands in the text of one event.
#[derive(Clone, Copy)]
pub struct Place {
    start: u32,
    len: u32,
}

impl Place {
    /// The value in a copy of that text.
    #[inline]
    pub fn of(self, text: &str) -> Json<'_> {
        Json(&text[self.start as usize..(self.start + self.len) as usize])
    }
}

/// Visits each key and value of the object with which `text` begins, and returns its length. `None` if it is
/// malformed or unfinished.
#[inline]
pub fn members<'a>(text: &'a str, mut visit: impl FnMut(Json<'a>, Json<'a>)) -> Option<usize> {
    object(text.as_bytes(), 0, 0, |key, value| visit(Json(&text[key]), Json(&text[value])))
}

// Each of these takes the position at which something begins, and returns the one after its end.

#[inline]
fn skip_space(bytes: &[u8], mut at: usize) -> usize {
    while matches!(bytes.get(at), Some(b' ' | b'\n' | b'\r' | b'\t')) {
        at += 1;
    }
    at
}

#[inline]
fn punctuation(bytes: &[u8], at: usize, wanted: u8) -> Option<usize> {
    (*bytes.get(at)? == wanted).then_some(at + 1)
}

#[inline]
fn digits(bytes: &[u8], at: usize) -> Option<usize> {
    let count = bytes.get(at..)?.iter().take_while(|byte| byte.is_ascii_digit()).count();
    (count > 0).then_some(at + count)
}

#[inline]
fn number(bytes: &[u8], at: usize) -> Option<usize> {
    let at = punctuation(bytes, at, b'-').unwrap_or(at);
    let mut at = punctuation(bytes, at, b'0').or_else(|| digits(bytes, at))?;
    if let Some(fraction) = punctuation(bytes, at, b'.') {
        at = digits(bytes, fraction)?;
    }
    if matches!(bytes.get(at), Some(b'e' | b'E')) {
        at = digits(bytes, at + 1 + usize::from(matches!(bytes.get(at + 1), Some(b'+' | b'-'))))?;
    }
    Some(at)
}

#[inline]
fn string(bytes: &[u8], at: usize) -> Option<usize> {
    let mut at = punctuation(bytes, at, b'"')?;
    loop {
        at += bytes.get(at..)?.iter().position(|&byte| matches!(byte, b'"' | b'\\' | ..b' '))?;
        at += match bytes[at..] {
            [b'"', ..] => return Some(at + 1),
            [b'\\', b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => 2,
            [b'\\', b'u', a, b, c, d, ..] if [a, b, c, d].iter().all(u8::is_ascii_hexdigit) => 6,
            _ => return None,
        };
    }
}

/// Reads an array or an object. `item` reads what stands between the commas.
#[inline]
fn list(
    bytes: &[u8],
    at: usize,
    [open, close]: [u8; 2],
    mut item: impl FnMut(usize) -> Option<usize>,
) -> Option<usize> {
    let mut at = skip_space(bytes, punctuation(bytes, at, open)?);
    if let Some(end) = punctuation(bytes, at, close) {
        return Some(end);
    }
    loop {
        at = skip_space(bytes, item(at)?);
        match punctuation(bytes, at, b',') {
            Some(next) => at = skip_space(bytes, next),
            None => return punctuation(bytes, at, close),
        }
    }
}

#[inline]
fn object(
    bytes: &[u8],
    at: usize,
    depth: u32,
    mut visit: impl FnMut(Range<usize>, Range<usize>),
) -> Option<usize> {
    list(bytes, at, *b"{}", |key| {
        let key_end = string(bytes, key)?;
        let start = skip_space(bytes, punctuation(bytes, skip_space(bytes, key_end), b':')?);
        value(bytes, start, depth).inspect(|&end| visit(key..key_end, start..end))
    })
}

#[inline]
fn value(bytes: &[u8], at: usize, depth: u32) -> Option<usize> {
    match bytes.get(at)? {
        b'"' => string(bytes, at),
        b'-' | b'0'..=b'9' => number(bytes, at),
        _ => compound_or_literal(bytes, at, depth + 1),
    }
}

fn compound_or_literal(bytes: &[u8], at: usize, depth: u32) -> Option<usize> {
    match bytes[at] {
        _ if depth > MAX_DEPTH => None,
        b'{' => object(bytes, at, depth, |_, _| ()),
        b'[' => list(bytes, at, *b"[]", |at| value(bytes, at, depth)),
        _ => ["true", "false", "null"]
            .iter()
            .find(|literal| bytes[at..].starts_with(literal.as_bytes()))
            .map(|literal| at + literal.len()),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    const WHOLE: &str = r#"{"a": [1, -0.5e+3, true, null, {}], "b\n\u00e9" : {"c":"é", "d":[ ]}, "e":10}"#;

    proptest! {
        #![proptest_config(ergscope_harness::proptest_config(5000))]

        #[test]
        fn it_takes_just_what_serde_json_takes(edits in prop::collection::vec((0..70usize, 0..2usize, r#"[-+.eE01"\\u,:{}\[\] \t\x01]?"#), 0..3)) {
            let mut chars: Vec<char> = WHOLE.chars().collect();
            for (at, removed, added) in edits {
                chars.splice(at..at + removed, added.chars());
            }
            let text = String::from_iter(chars);
            let theirs = serde_json::from_str::<serde::de::IgnoredAny>(&text);
            prop_assert_eq!(super::Json::of(&text).is_some(), theirs.is_ok(), "{}", text);
        }
    }
}
