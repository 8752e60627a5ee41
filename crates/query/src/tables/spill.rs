//! Sorts more rows than fit in memory. The rows wait in a temporary file, and memory holds only their keys and offsets.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::marker::PhantomData;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::sort::SortKey;
use crate::{Error, Result};

/// Rows are read back in no order of their offsets, so a buffer should hold about one of them.
const READ_BUFFER_BYTES: usize = 256;

pub struct SpilledRows<Row> {
    /// Each row as postcard, after its length as a `u64`.
    file: BufWriter<File>,
    file_bytes: u64,
    /// The key and the offset of each row whose key is a number. Those mostly differ, so a flat list is smallest.
    by_number: Vec<(i64, u64)>,
    /// The offsets of the rows with each other key. Names repeat, so each is held once.
    by_other_key: BTreeMap<SortKey, Vec<u64>>,
    row: PhantomData<Row>,
}

impl<Row: Serialize + DeserializeOwned> SpilledRows<Row> {
    pub fn new() -> Result<Self> {
        Ok(Self {
            file: BufWriter::new(tempfile::tempfile().map_err(failure)?),
            file_bytes: 0,
            by_number: Vec::new(),
            by_other_key: BTreeMap::new(),
            row: PhantomData,
        })
    }

    pub fn push(&mut self, key: SortKey, row: &Row) -> Result<()> {
        match key {
            SortKey::Number(number) => self.by_number.push((number, self.file_bytes)),
            other => self.by_other_key.entry(other).or_default().push(self.file_bytes),
        }
        let bytes = postcard::to_stdvec(row).map_err(failure)?;
        let length = (bytes.len() as u64).to_le_bytes();
        self.file.write_all(&length).map_err(failure)?;
        self.file.write_all(&bytes).map_err(failure)?;
        self.file_bytes += (length.len() + bytes.len()) as u64;
        Ok(())
    }

    pub fn into_sorted(mut self) -> Result<impl Iterator<Item = Result<Row>>> {
        // Offsets rise with each push, so they keep equal numbers in their first order.
        self.by_number.sort_unstable();
        let offsets = self.by_number.into_iter().map(|(_, offset)| offset);
        let offsets = offsets.chain(self.by_other_key.into_values().flatten());

        let file = self.file.into_inner().map_err(failure)?;
        let mut file = BufReader::with_capacity(READ_BUFFER_BYTES, file);
        Ok(offsets.map(move |offset| read_row(&mut file, offset).map_err(failure)))
    }
}

fn read_row<Row: DeserializeOwned>(file: &mut BufReader<File>, offset: u64) -> io::Result<Row> {
    file.seek(SeekFrom::Start(offset))?;
    let mut length = [0; size_of::<u64>()];
    file.read_exact(&mut length)?;
    let mut bytes = vec![0; u64::from_le_bytes(length) as usize];
    file.read_exact(&mut bytes)?;
    postcard::from_bytes(&bytes).map_err(io::Error::other)
}

fn failure(cause: impl std::fmt::Display) -> Error {
    let folder = std::env::temp_dir();
    Error::Output(io::Error::other(format!(
        "cannot sort in a temporary file in {}: {cause}; keep fewer rows, or set TMPDIR",
        folder.display()
    )))
}
