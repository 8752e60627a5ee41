//! Finds the line of an instruction in a code object's line table. CPython's own function for it needs the GIL.

use super::layout::LineFormat;

/// `offset` counts bytes from the first instruction. An instruction that the compiler has added may have no line.
pub fn line_of(format: LineFormat, table: &[u8], first_line: i32, offset: usize) -> Option<u32> {
    let change = match format {
        LineFormat::Increments => Some(by_increments(table, offset)),
        LineFormat::Ranges => by_ranges(table, offset),
        LineFormat::Locations => by_locations(table, offset),
    };
    u32::try_from(i64::from(first_line) + change?).ok()
}

/// In 3.9, each pair of bytes says how much further the next line's code starts, and how the line changes there.
fn by_increments(table: &[u8], offset: usize) -> i64 {
    let mut start = 0;
    let passed = table.chunks_exact(2).take_while(|pair| {
        start += usize::from(pair[0]);
        start <= offset
    });
    passed.map(|pair| i64::from(pair[1] as i8)).sum()
}

/// In 3.10, each pair of bytes gives the length of a range of code, and how the line changes at its start.
fn by_ranges(table: &[u8], offset: usize) -> Option<i64> {
    const NO_LINE: i8 = i8::MIN;
    let mut end = 0;
    let mut change = 0;
    for pair in table.chunks_exact(2) {
        let step = Some(pair[1] as i8).filter(|&step| step != NO_LINE);
        change += i64::from(step.unwrap_or(0));
        end += usize::from(pair[0]);
        if offset < end {
            return step.map(|_| change);
        }
    }
    None
}

/// From 3.11 on, an entry begins with the only byte in it whose highest bit is set. That byte holds the entry's form and
/// the number of instructions that it covers.
fn by_locations(table: &[u8], offset: usize) -> Option<i64> {
    const BYTES_PER_INSTRUCTION: usize = 2;
    let mut end = 0;
    let mut change = 0;
    for entry in table.chunk_by(|_, next| next & 0x80 == 0) {
        let step = match entry[0] >> 3 & 0xF {
            0..=9 => Some(0),
            form @ 10..=12 => Some(i64::from(form) - 10),
            13 | 14 => Some(signed_varint(&entry[1..])),
            _ => None,
        };
        change += step.unwrap_or(0);
        end += (usize::from(entry[0] & 0x7) + 1) * BYTES_PER_INSTRUCTION;
        if offset < end {
            return step.map(|_| change);
        }
    }
    None
}

/// Each byte holds six bits, the lowest first, and a bit that says that more follow. The number's lowest bit is its sign.
fn signed_varint(bytes: &[u8]) -> i64 {
    const MAX_BYTES: usize = 6;
    let length = bytes.iter().position(|byte| byte & 0x40 == 0).map_or(0, |last| last + 1).min(MAX_BYTES);
    let number = bytes[..length].iter().rev().fold(0, |number, byte| number << 6 | i64::from(byte & 0x3F));
    if number & 1 == 1 { -(number >> 1) } else { number >> 1 }
}
