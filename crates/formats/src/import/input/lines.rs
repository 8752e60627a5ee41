//! Reads a text file line by line, and counts the lines for errors.

use std::io::BufRead;

use super::unpack::Reader;
use super::{MAX_RECORD_BYTES, Source};
use crate::Result;

pub struct Lines<'a> {
    source: &'a Source,
    reader: Reader,
    bytes: Vec<u8>,
    /// The number of the last line that was read, counted from 1.
    pub number: u64,
    /// Whether the file ended within the last line, which may then be cut off.
    pub is_unended: bool,
}

impl<'a> Lines<'a> {
    pub fn new(source: &'a Source) -> Result<Self> {
        Ok(Self { source, reader: source.open_text()?, bytes: Vec::new(), number: 0, is_unended: false })
    }

    /// The line that has been read. The reader gives only UTF-8, so this does not fail.
    fn text(&self) -> Result<String> {
        Ok(str::from_utf8(&self.bytes).map_err(|cause| self.source.error_at(self.number, cause))?.to_owned())
    }

    /// Reads the next line without its end, which is LF, CRLF or CR.
    pub fn read(&mut self) -> Result<Option<String>> {
        self.bytes.clear();
        self.number += 1;
        let failed = |cause| self.source.error_at(self.number, cause);
        loop {
            let buffer = self.reader.fill_buf().map_err(failed)?;
            if buffer.is_empty() {
                self.is_unended |= !self.bytes.is_empty();
                return (!self.bytes.is_empty()).then(|| self.text()).transpose();
            }
            let end = memchr::memchr2(b'\n', b'\r', buffer).map(|at| (at, buffer[at]));
            let length = end.map_or(buffer.len(), |(at, _)| at);
            self.bytes.extend_from_slice(&buffer[..length]);
            self.reader.consume(length + usize::from(end.is_some()));
            if self.bytes.len() > MAX_RECORD_BYTES {
                return Err(self
                    .source
                    .error_at(self.number, format!("it is longer than {} MiB", MAX_RECORD_BYTES >> 20)));
            }
            if let Some((_, end)) = end {
                if end == b'\r' && self.reader.fill_buf().map_err(failed)?.first() == Some(&b'\n') {
                    self.reader.consume(1);
                }
                return self.text().map(Some);
            }
        }
    }
}
