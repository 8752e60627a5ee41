//! The rows of one table that wait to be written.
//!
//! Rows that have been written come back, and new ones take their place and their strings. To free those on one thread
//! while another allocates took a seventh of an import's time.

use std::sync::mpsc::{Receiver, Sender, channel};

use ergscope_capture::{Table, Writer};

use crate::Result;

const PART_ROWS: usize = 64 * 1024;
/// A longer one would keep its memory for ever.
const LONGEST_REUSED: usize = 256;

pub struct Part<T> {
    /// Those from `len` on are old.
    rows: Vec<T>,
    len: usize,
    spent: (Sender<Vec<T>>, Receiver<Vec<T>>),
}

/// `text`, in the memory of `old` if that serves.
#[inline]
pub fn reuse(old: Option<&mut String>, text: &str) -> String {
    let mut string =
        old.filter(|old| old.capacity() <= LONGEST_REUSED).map(std::mem::take).unwrap_or_default();
    text.clone_into(&mut string);
    string
}

impl<T: Table + Send + 'static> Part<T> {
    pub fn new() -> Self {
        Self { rows: Vec::new(), len: 0, spent: channel() }
    }

    pub fn rows(&mut self) -> &mut [T] {
        &mut self.rows[..self.len]
    }

    /// The row that the next one will replace.
    #[inline]
    pub fn old(&mut self) -> Option<&mut T> {
        self.rows.get_mut(self.len)
    }

    #[inline]
    pub fn push(&mut self, row: T) {
        match self.old() {
            Some(old) => *old = row,
            None => self.rows.push(row),
        }
        self.len += 1;
    }

    #[inline]
    pub fn write_if_full(&mut self, writer: &mut Option<Writer>) -> Result<()> {
        if self.len < PART_ROWS {
            return Ok(());
        }
        self.rows.truncate(std::mem::take(&mut self.len));
        if let Some(writer) = writer {
            let rows = std::mem::take(&mut self.rows);
            let spent = self.spent.0.clone();
            writer.append_later(rows, move |rows| drop(spent.send(rows)))?;
            self.rows = self.spent.1.try_recv().unwrap_or_else(|_| Vec::with_capacity(PART_ROWS));
        }
        Ok(())
    }
}
