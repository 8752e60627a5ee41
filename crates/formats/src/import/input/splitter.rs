//! Splits lines into cells with the `csv` crate.
//!
//! Lines are handed to it one at a time, because errors name their line, and the header is searched for line by line.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::io::{self, Read};

use csv::StringRecord;

/// The text that waits to be parsed.
#[derive(Default)]
struct Feed {
    bytes: VecDeque<u8>,
    /// Whether the parser has asked for more than there was. It does so only within a quoted cell.
    ran_dry: bool,
}

impl Read for Feed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.ran_dry = self.bytes.is_empty();
        self.bytes.read(buffer)
    }
}

pub struct Record {
    pub cells: StringRecord,
    /// Whether the last cell is quoted, and goes on in the next line.
    pub has_open_quote: bool,
}

/// A parser for one delimiter. It is kept from line to line, because it is costly to make.
pub struct Splitter {
    pub delimiter: u8,
    reader: csv::Reader<Feed>,
    /// The number of cells in the last line, for which the next record makes room.
    last_width: usize,
}

impl Splitter {
    pub fn new(delimiter: u8) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true);
        Self { delimiter, reader: builder.from_reader(Feed::default()), last_width: 0 }
    }

    /// Splits one line, or several that a quoted cell joins.
    pub fn split(&mut self, line: &str) -> Record {
        // Files that were joined have a byte order mark in their middle.
        let line = line.trim_start_matches('\u{feff}');
        if line.is_empty() {
            return Record { cells: StringRecord::new(), has_open_quote: false };
        }

        let bytes = &mut self.reader.get_mut().bytes;
        bytes.extend(without_spaces_before_quotes(line, self.delimiter.into()).as_bytes());
        bytes.push_back(b'\n');

        let mut cells = StringRecord::with_capacity(line.len() + 1, self.last_width + 1);
        // The text is UTF-8 and comes from memory, so reading it cannot fail.
        let _ = self.reader.read_record(&mut cells);
        self.last_width = cells.len();
        Record { cells, has_open_quote: self.reader.get_ref().ran_dry }
    }
}

/// Some tools write spaces before an opening quote, which the parser would then take for a part of the cell.
fn without_spaces_before_quotes(line: &str, delimiter: char) -> Cow<'_, str> {
    if !line.contains(" \"") {
        return line.into();
    }

    let mut kept = String::with_capacity(line.len());
    let mut rest = line;
    let mut is_quoted = false;
    while let Some((before, after)) = rest.split_once('"') {
        let unpadded = before.trim_end_matches(' ');
        let starts_cell = unpadded.ends_with(delimiter) || (unpadded.is_empty() && kept.is_empty());
        let opens = !is_quoted && starts_cell;
        kept.push_str(if opens { unpadded } else { before });
        kept.push('"');
        // Two quotes in a row close a cell and open it again. Any other quote within a cell is plain text.
        is_quoted = opens || (!is_quoted && before.is_empty());
        rest = after;
    }
    kept.push_str(rest);
    kept.into()
}

#[cfg(test)]
mod tests {
    use super::Splitter;

    #[test]
    fn each_line_is_split_whatever_came_before() {
        let mut splitter = Splitter::new(b',');
        for (line, cells, has_open_quote) in [
            ("a, b,", &["a", " b", ""][..], false),
            (r#"  "a, ""b"", ", "c""#, &[r#"a, "b", "#, "c"], false),
            (r#"a,"open"#, &["a", "open\n"], true),
            ("", &[], false),
            (r#"5" disk, "x,y""#, &[r#"5" disk"#, "x,y"], false),
        ] {
            let record = splitter.split(line);
            assert_eq!(record.cells, *cells);
            assert_eq!(record.has_open_quote, has_open_quote, "{line}");
        }
    }
}
