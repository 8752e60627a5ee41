//! Splits lines into cells with the `csv` crate.
//!
//! Lines are handed to it one at a time, because errors name their line, and the header is searched for line by line.

use std::collections::VecDeque;
use std::io::{self, Read};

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
    pub cells: Vec<String>,
    /// Whether the last cell is quoted, and goes on in the next line.
    pub has_open_quote: bool,
}

/// A parser for one delimiter. It is kept from line to line, because it is costly to make.
pub struct Splitter {
    pub delimiter: u8,
    reader: csv::Reader<Feed>,
    record: csv::StringRecord,
}

impl Splitter {
    pub fn new(delimiter: u8) -> Self {
        let mut builder = csv::ReaderBuilder::new();
        builder.delimiter(delimiter).has_headers(false).flexible(true);
        Self { delimiter, reader: builder.from_reader(Feed::default()), record: csv::StringRecord::new() }
    }

    /// Splits one line, or several that a quoted cell joins.
    pub fn split(&mut self, line: &str) -> Record {
        // Files that were joined have a byte order mark in their middle.
        let line = line.trim_start_matches('\u{feff}');
        if line.is_empty() {
            return Record { cells: Vec::new(), has_open_quote: false };
        }

        self.feed(line);
        let is_read = self.reader.read_record(&mut self.record).unwrap_or(false);
        let cells = self.record.iter().filter(|_| is_read).map(str::to_owned).collect();
        Record { cells, has_open_quote: self.reader.get_ref().ran_dry }
    }

    /// Some tools write spaces before an opening quote, which the parser would then take for a part of the cell.
    fn feed(&mut self, line: &str) {
        let delimiter = char::from(self.delimiter);
        let bytes = &mut self.reader.get_mut().bytes;
        let mut rest = line;
        let mut is_quoted = false;
        while let Some((before, after)) = rest.split_once('"') {
            let unpadded = before.trim_end_matches(' ');
            let starts_cell =
                unpadded.ends_with(delimiter) || (unpadded.is_empty() && rest.len() == line.len());
            let opens = !is_quoted && starts_cell;
            bytes.extend(if opens { unpadded } else { before }.as_bytes());
            bytes.push_back(b'"');
            // Two quotes in a row close a cell and open it again. Any other quote within a cell is plain text.
            is_quoted = opens || (!is_quoted && before.is_empty());
            rest = after;
        }
        bytes.extend(rest.as_bytes());
        bytes.push_back(b'\n');
    }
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
            assert_eq!(record.cells, cells);
            assert_eq!(record.has_open_quote, has_open_quote, "{line}");
        }
    }
}
