//! Writes the arrays of an index side by side into its file, so that none has to fit in memory.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytemuck::Pod;

const BUFFER_BYTES: usize = 128 << 10;
const ALIGN: usize = 64;

pub struct Space<'a> {
    pub file: &'a File,
    /// The end of what has been given out. Its lock also guards the file's position.
    end: Mutex<usize>,
}

impl<'a> Space<'a> {
    pub fn new(file: &'a File, start: usize) -> Self {
        Self { file, end: Mutex::new(start) }
    }

    fn lock(&self) -> MutexGuard<'_, usize> {
        self.end.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Room for at most `len` records. What stays unused is a hole in the file.
    pub fn array<T: Pod>(&self, len: usize) -> Array<'_, T> {
        let mut end = self.lock();
        let start = end.next_multiple_of(ALIGN);
        *end = start + len * size_of::<T>();
        Array { space: self, written: start..start, limit: *end, held: Vec::new() }
    }

    pub fn put<T: Pod>(&self, records: &[T]) -> io::Result<Range<usize>> {
        let mut array = self.array(records.len());
        array.extend(records)?;
        array.finish()
    }

    pub fn write_at(&self, at: usize, bytes: &[u8]) -> io::Result<()> {
        let _turn = self.lock();
        let mut file = self.file;
        file.seek(SeekFrom::Start(at as u64))?;
        file.write_all(bytes)
    }

    /// Makes the file as long as all that has been given out, so that it can be mapped.
    pub fn settle(&self) -> io::Result<usize> {
        let end = self.lock();
        self.file.set_len(*end as u64).map(|()| *end)
    }
}

pub struct Array<'a, T> {
    space: &'a Space<'a>,
    written: Range<usize>,
    limit: usize,
    held: Vec<T>,
}

impl<T: Pod> Array<'_, T> {
    pub fn len(&self) -> usize {
        self.written.len() / size_of::<T>() + self.held.len()
    }

    #[inline]
    pub fn push(&mut self, record: T) -> io::Result<()> {
        self.held.push(record);
        if size_of_val(&*self.held) < BUFFER_BYTES { Ok(()) } else { self.flush(&[]) }
    }

    pub fn extend(&mut self, records: &[T]) -> io::Result<()> {
        if size_of_val(&*self.held) + size_of_val(records) >= BUFFER_BYTES {
            return self.flush(records);
        }
        self.held.extend_from_slice(records);
        Ok(())
    }

    fn flush(&mut self, more: &[T]) -> io::Result<()> {
        for bytes in [&*self.held, more].map(bytemuck::cast_slice::<T, u8>) {
            // The array that was given out last may outgrow its room.
            if self.written.end + bytes.len() > self.limit {
                let mut end = self.space.lock();
                if *end != self.limit {
                    return Err(io::Error::other("an array has outgrown its room"));
                }
                self.limit = self.written.end + bytes.len();
                *end = self.limit;
            }
            self.space.write_at(self.written.end, bytes)?;
            self.written.end += bytes.len();
        }
        self.held.clear();
        Ok(())
    }

    /// Returns where its bytes lie.
    pub fn finish(mut self) -> io::Result<Range<usize>> {
        self.flush(&[]).map(|()| self.written)
    }
}
