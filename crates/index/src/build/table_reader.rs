//! Reads a capture's tables by rows or by batches of columns, and names the row in each error.

use std::ops::Range;

use ergscope_capture::{Batch, Capture, Table};

use super::error::{BuildError, BuildResult};
use crate::layout::NO_ID;
use crate::progress::Progress;

/// Where the rows come from.
#[derive(Clone, Copy)]
pub struct TableReader<'a> {
    pub capture: &'a Capture,
    pub progress: &'a Progress,
}

impl TableReader<'_> {
    /// The number of rows of a table. Each row's position must fit an id.
    pub fn count<T: Table>(self) -> BuildResult<usize> {
        let rows = self.capture.rows::<T>();
        let too_many = || BuildError::Row("there are too many rows").at::<T>(self.capture, NO_ID);
        if rows < NO_ID.into() { Ok(rows as usize) } else { Err(too_many()) }
    }

    /// Reads a short table. `add` gets each row with its position.
    pub fn rows<T: Table>(self, mut add: impl FnMut(u32, T) -> BuildResult) -> BuildResult {
        let mut positions = 0..self.count::<T>()? as u32;
        self.capture.scan(0..u64::MAX, &[], |row: T| {
            let position = positions.next().unwrap_or(NO_ID);
            add(position, row).map_err(|error| error.at::<T>(self.capture, position))
        })
    }

    /// Reads the `wanted` columns of a long table, a batch at a time. `prepare` runs on the thread that decodes.
    /// `add` gets its result, with the positions of the batch's rows in the table.
    pub fn batches<T: Table, C: Send>(
        self,
        wanted: &[&str],
        prepare: impl Fn(&Batch) -> Result<C, String> + Send,
        mut add: impl FnMut(Range<u32>, C) -> BuildResult,
    ) -> BuildResult {
        let mut first = 0;
        let count = self.count::<T>()?;
        self.capture.scan_columns::<T, _, _>(
            wanted,
            move |batch| Ok((batch.rows(), prepare(batch)?)),
            |(rows, columns)| {
                let end = count.min(first + rows);
                add(first as u32..end as u32, columns)
                    .map_err(|error| error.at::<T>(self.capture, first as u32))?;
                first = end;
                self.progress.advance(rows * wanted.len());
                Ok(())
            },
        )
    }

    /// Reads as [`Self::batches`] does, but calls `add` for each row: with its position in the table, its batch,
    /// and its position in that batch.
    pub fn columns<T: Table, C: Send>(
        self,
        wanted: &[&str],
        prepare: impl Fn(&Batch) -> Result<C, String> + Send,
        mut add: impl FnMut(u32, &mut C, usize) -> BuildResult,
    ) -> BuildResult {
        self.batches::<T, C>(wanted, prepare, |positions, mut columns| {
            positions.enumerate().try_for_each(|(row, position)| {
                add(position, &mut columns, row).map_err(|error| error.at::<T>(self.capture, position))
            })
        })
    }
}
