//! The checks that a capture from someone else must pass before it is stored and served.

use std::collections::HashSet;

use bytes::Bytes;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaDataReader};

use crate::error::{AtPath, Cause};
use crate::schema::{self, MAX_NAME_BYTES, NAME_COLUMN};
use crate::{Capture, Error, Result, Table, pack};

const MAX_PARTS: usize = 100_000;
const MAX_TABLES: usize = 100;
/// Real captures unpack to about ten times their size, and take several bytes a row.
const MAX_GROWTH: u64 = 200;
pub(crate) const MAX_ROWS_PER_BYTE: u64 = 20;
/// A capture of any size may hold this many bytes and rows.
const FREE_BYTES: u64 = 64 << 20;
const FREE_ROWS: u64 = 1 << 20;

impl Capture {
    /// Part names become paths, here and wherever the file is unzipped.
    pub(crate) fn check_names(&self) -> Result<()> {
        let is_plain = |name: &str| {
            (1..=64).contains(&name.len())
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        };
        if !self.manifest().tables.keys().all(|table| is_plain(table)) {
            return Err(Error::damaged(self.path(), "a table has a name that is no plain word"));
        }
        let mut seen = HashSet::new();
        for (table, file) in self.manifest().parts() {
            let name =
                file.strip_prefix(table).and_then(|rest| rest.strip_prefix('/')?.strip_suffix(".parquet"));
            if !name.is_some_and(is_plain) || !seen.insert(file) {
                let problem =
                    format!("the part {file:?} is listed twice, or is not named TABLE/NAME.parquet");
                return Err(Error::damaged(self.path(), problem));
            }
        }
        Ok(())
    }

    /// Checks the names and the hash. That is enough for copying the parts, which unpacks nothing.
    pub fn check_integrity(&self) -> Result<()> {
        self.check_parts(|_, _| Ok(()))
    }

    /// Also checks that reading the capture costs no more than its size suggests, and decodes the columns that the
    /// index leaves out.
    pub fn verify(&self) -> Result<()> {
        if self.manifest().parts().count() > MAX_PARTS || self.manifest().tables.len() > MAX_TABLES {
            return Err(Error::new(self.path(), Cause::TooLarge("it has too many parts")));
        }
        let file_bytes = std::fs::metadata(self.path()).at(self.path())?.len();
        let mut stored_bytes = 0;
        let mut unpacked_bytes = 0u64;
        let mut rows = 0u64;
        self.check_parts(|file, bytes| {
            let parquet = ParquetMetaDataReader::new().parse_and_finish(bytes);
            let parquet = parquet.map_err(|error| Error::damaged(self.path(), format!("{file}: {error}")))?;
            stored_bytes += bytes.len() as u64;
            for group in parquet.row_groups() {
                let group_rows = group.num_rows().cast_unsigned();
                rows = rows.saturating_add(group_rows);
                let sizes = group.columns().iter().map(|column| counted_bytes(column, group_rows));
                unpacked_bytes = sizes.fold(unpacked_bytes, u64::saturating_add);
            }
            if stored_bytes > file_bytes
                || unpacked_bytes > FREE_BYTES + file_bytes * MAX_GROWTH
                || rows > FREE_ROWS + file_bytes * MAX_ROWS_PER_BYTE
            {
                let cause = Cause::TooLarge("it unpacks to far more than any recording of its size");
                return Err(Error::new(self.path(), cause));
            }
            Ok(())
        })?;
        self.decode::<schema::Erg>()?;
        self.decode::<schema::Source>()?;
        self.decode::<schema::ShaderCode>()
    }

    /// Checks the names and the hash, and passes the name and the bytes of each part to `check`.
    fn check_parts(&self, mut check: impl FnMut(&str, &Bytes) -> Result<()>) -> Result<()> {
        self.check_names()?;
        let mut hash = blake3::Hasher::new();
        for (table, file) in self.manifest().parts() {
            let bytes = Bytes::from(self.entry(file)?);
            pack::hash_part(&mut hash, table, &bytes);
            check(file, &bytes)?;
        }
        if hash.finalize().to_hex().as_str() != self.manifest().hash {
            return Err(Error::damaged(
                self.path(),
                "its tables do not have the hash that its manifest gives",
            ));
        }
        Ok(())
    }

    fn decode<T: Table>(&self) -> Result<()> {
        self.scan(0..u64::MAX, &[], |_: T| Ok(()))
    }
}

/// The bytes of a column that count towards the limit. The names of template kernels are long and nearly alike, so they
/// compress a thousandfold. Each row may have one for free, because the rows have a limit of their own.
fn counted_bytes(column: &ColumnChunkMetaData, rows: u64) -> u64 {
    let is_name = column.column_descr().name() == NAME_COLUMN;
    let free_bytes = if is_name { rows.saturating_mul(MAX_NAME_BYTES as u64) } else { 0 };
    column.uncompressed_size().cast_unsigned().saturating_sub(free_bytes)
}
