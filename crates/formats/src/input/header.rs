//! Finds the header and the delimiter of a table, and splits its lines.

use std::borrow::Cow;

use super::Head;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
/// How many lines may stand above the header.
const MOST_LINES_ABOVE: usize = 2000;
/// Of a header, and of all that stands above it. It keeps the search quick in a file that is no table.
const MOST_HEADER_BYTES: usize = 1 << 20;
pub const MOST_COLUMNS: usize = 100_000;

/// Splits one line at a time. It is kept, because it is costly to make.
pub struct Splitter {
    pub delimiter: u8,
    reader: csv_core::Reader,
}

impl Splitter {
    pub fn new(delimiter: u8) -> Self {
        Self { delimiter, reader: csv_core::ReaderBuilder::new().delimiter(delimiter).build() }
    }

    /// Also says whether a quoted cell goes on in the next line. It stops one cell past `MOST_COLUMNS`.
    pub fn split(&mut self, line: &str) -> (Vec<String>, bool) {
        use csv_core::ReadFieldResult as Read;
        let line = line.trim_start_matches('\u{feff}');
        if !line.contains('"') {
            return (
                line.split(char::from(self.delimiter)).take(MOST_COLUMNS + 1).map(Into::into).collect(),
                false,
            );
        }
        self.reader.reset();
        let line = [line.as_bytes(), b"\n"].concat();
        let mut rest = line.as_slice();
        let mut cell = vec![0; line.len()];
        let mut cells = Vec::new();
        loop {
            // Some tools write a space before an opening quote.
            let spaces = rest.iter().take_while(|byte| **byte == b' ').count();
            rest = &rest[if rest.get(spaces) == Some(&b'"') { spaces } else { 0 }..];
            let (result, read, written) = self.reader.read_field(rest, &mut cell);
            cells.push(String::from_utf8_lossy(&cell[..written]).into_owned());
            rest = &rest[read..];
            if result != (Read::Field { record_end: false }) || cells.len() > MOST_COLUMNS {
                return (cells, result == Read::InputEmpty);
            }
        }
    }
}

/// The names of the columns.
#[derive(Debug, Clone, Default)]
pub struct Header(pub Vec<String>);

impl Header {
    pub fn of(cells: &[String]) -> Self {
        Self(cells.iter().map(|cell| cell.trim().to_owned()).collect())
    }

    /// Letter case, spaces and underscores do not count.
    pub fn find(&self, name: &str) -> Option<usize> {
        fn letters(name: &str) -> impl Iterator<Item = char> {
            name.chars().filter(|it| !it.is_whitespace() && *it != '_').map(|it| it.to_ascii_lowercase())
        }
        self.0.iter().position(|column| letters(column).eq(letters(name)))
    }

    /// The first of `names` that is there.
    pub fn any(&self, names: &[&str]) -> Option<usize> {
        names.iter().find_map(|name| self.find(name))
    }

    pub fn has(&self, names: &[&str]) -> bool {
        names.iter().all(|name| self.find(name).is_some())
    }
}

/// Tries each line with each delimiter.
pub struct Search {
    splitters: [Splitter; DELIMITERS.len()],
    lines: usize,
    bytes: usize,
}

impl Search {
    pub fn new() -> Self {
        Self { splitters: DELIMITERS.map(Splitter::new), lines: 0, bytes: 0 }
    }

    /// Counts the line, and says whether the header may still be it or follow it.
    pub fn reaches(&mut self, line: &str) -> bool {
        self.lines += usize::from(!line.trim().is_empty());
        self.bytes += line.len();
        self.lines <= MOST_LINES_ABOVE + 1 && self.bytes <= MOST_HEADER_BYTES
    }

    pub fn header(&mut self, line: &str, is_header: &impl Fn(&Header) -> bool) -> Option<(Header, u8)> {
        let has = |byte| line.as_bytes().contains(&byte);
        let splitters = self.splitters.iter_mut().filter(|it| has(it.delimiter) && !has(0));
        let headers = splitters.map(|it| (Header::of(&it.split(line).0), it.delimiter));
        headers.filter(|(header, _)| is_header(header)).max_by_key(|(header, _)| header.0.len())
    }
}

impl Head {
    pub fn has_header(&self, is_header: impl Fn(&Header) -> bool) -> bool {
        let mut search = Search::new();
        let try_line = |line: Cow<str>| search.reaches(&line).then(|| search.header(&line, &is_header));
        self.lines().map_while(try_line).any(|header| header.is_some())
    }
}
