//! The two ways in which rows wait to be written: streamed in parts, or kept whole because they may change.

use std::sync::mpsc::{Receiver, Sender, channel};

use crate::{Result, Table, Writer};

/// The rows of one part, for a table that is streamed.
const PART_ROWS: usize = 64 * 1024;
/// A longer string is not reused, because it would hold on to its memory for ever.
const MAX_REUSED_STRING_BYTES: usize = 256;

/// The rows of a streamed table that have not been written yet.
///
/// Written rows come back from the writer's threads, and new rows take over their strings. Freeing those on one thread
/// while another allocates took a seventh of an import's time.
pub struct PendingRows<T> {
    /// The first `len` rows are pending. The others have been written, and wait to be reused.
    rows: Vec<T>,
    len: usize,
    /// How many rows came before the pending ones.
    first_id: u32,
    /// Whether the parts that have been written must be removed.
    is_discarded: bool,
    return_rows: Sender<Vec<T>>,
    returned_rows: Receiver<Vec<T>>,
}

impl<T> Default for PendingRows<T> {
    fn default() -> Self {
        let (return_rows, returned_rows) = channel();
        Self { rows: Vec::new(), len: 0, first_id: 0, is_discarded: false, return_rows, returned_rows }
    }
}

impl<T: Table + Send + 'static> PendingRows<T> {
    pub fn len(&self) -> usize {
        self.len
    }

    pub fn next_id(&self) -> u32 {
        self.first_id.wrapping_add(self.len as u32)
    }

    pub fn rows(&self) -> &[T] {
        &self.rows[..self.len]
    }

    pub fn rows_mut(&mut self) -> &mut [T] {
        &mut self.rows[..self.len]
    }

    /// The position among the pending rows at which those with this id and later ones start.
    pub fn position_from(&self, id: u32) -> usize {
        (id.saturating_sub(self.first_id) as usize).min(self.len)
    }

    /// The row with this id, unless it has been written.
    pub fn get_mut(&mut self, id: u32) -> Option<&mut T> {
        let position = id.checked_sub(self.first_id)?;
        self.rows_mut().get_mut(position as usize)
    }

    /// Copies `text` for the next row, into the memory of `field` of the written row that it will replace.
    #[inline]
    pub fn string(&mut self, text: &str, field: impl FnOnce(&mut T) -> Option<&mut String>) -> String {
        let old = self.rows.get_mut(self.len).and_then(field);
        let reusable = old.filter(|old| old.capacity() <= MAX_REUSED_STRING_BYTES);
        let mut string = reusable.map(std::mem::take).unwrap_or_default();
        text.clone_into(&mut string);
        string
    }

    #[inline]
    pub fn push(&mut self, row: T) {
        match self.rows.get_mut(self.len) {
            Some(old) => *old = row,
            None => self.rows.push(row),
        }
        self.len += 1;
    }

    /// Takes back the last pending row. The next row gets its id.
    pub fn pop(&mut self) {
        self.len -= 1;
    }

    pub fn drop_pending(&mut self) {
        self.first_id = self.next_id();
        self.len = 0;
    }

    pub fn discard_all(&mut self) {
        self.len = 0;
        self.first_id = 0;
        self.is_discarded = true;
    }

    fn remove_discarded_parts(&mut self, writer: &mut Writer) -> Result<()> {
        if std::mem::take(&mut self.is_discarded) { writer.replace::<T>(&[]) } else { Ok(()) }
    }

    pub fn flush(&mut self, writer: &mut Writer) -> Result<()> {
        self.remove_discarded_parts(writer)?;
        writer.append(self.rows())?;
        self.drop_pending();
        Ok(())
    }

    #[inline]
    pub fn write_if_full(&mut self, writer: &mut Option<&mut Writer>) -> Result<()> {
        if self.len < PART_ROWS { Ok(()) } else { self.write_in_background(writer.as_deref_mut()) }
    }

    #[cold]
    fn write_in_background(&mut self, writer: Option<&mut Writer>) -> Result<()> {
        self.rows.truncate(self.len);
        self.drop_pending();
        let Some(writer) = writer else { return Ok(()) };

        self.remove_discarded_parts(writer)?;
        let return_rows = self.return_rows.clone();
        writer.append_later(std::mem::take(&mut self.rows), move |rows| drop(return_rows.send(rows)))?;
        self.rows = self.returned_rows.try_recv().unwrap_or_else(|_| Vec::with_capacity(PART_ROWS));
        Ok(())
    }
}

/// A table that stays in memory, because names arrive late. It is written again whenever it has changed.
pub struct SmallTable<T> {
    rows: Vec<T>,
    has_changed: bool,
}

impl<T> Default for SmallTable<T> {
    fn default() -> Self {
        Self { rows: Vec::new(), has_changed: false }
    }
}

impl<T: Table> SmallTable<T> {
    pub fn next_id(&self) -> u32 {
        self.rows.len() as u32
    }

    pub fn rows(&self) -> &[T] {
        &self.rows
    }

    pub fn rows_mut(&mut self) -> &mut Vec<T> {
        self.has_changed = true;
        &mut self.rows
    }

    pub fn flush(&mut self, writer: &mut Writer) -> Result<()> {
        if std::mem::take(&mut self.has_changed) { writer.replace(&self.rows) } else { Ok(()) }
    }
}
