//! Writes the arrays of an index side by side into its file, so that none has to fit in memory.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Mutex, MutexGuard, PoisonError};

use bytemuck::Pod;

const BUFFER_BYTES: usize = 128 << 10;
/// Each array starts on a cache line.
const ALIGN: usize = 64;

/// A file in which each array is given a range of bytes. Several threads can fill their arrays at once.
pub struct ArrayFile<'a> {
    pub file: &'a File,
    /// The end of the bytes that have been given out. Its lock also guards the file's position.
    end: Mutex<usize>,
}

impl<'a> ArrayFile<'a> {
    pub fn new(file: &'a File, start: usize) -> Self {
        Self { file, end: Mutex::new(start) }
    }

    fn lock_end(&self) -> MutexGuard<'_, usize> {
        self.end.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives out room for at most `len` records. What stays unused is a hole in the file. The array that was given
    /// out last may grow beyond `len`.
    pub fn array<T: Pod>(&self, len: usize) -> ArrayWriter<'_, T> {
        let mut end = self.lock_end();
        let start = end.next_multiple_of(ALIGN);
        *end = start + len * size_of::<T>();
        ArrayWriter { file: self, written: start..start, limit: *end, buffer: Vec::new() }
    }

    /// Writes a whole array, and returns where its bytes lie.
    pub fn put<T: Pod>(&self, records: &[T]) -> io::Result<Range<usize>> {
        let mut array = self.array(records.len());
        array.extend(records)?;
        array.finish()
    }

    pub fn write_at(&self, at: usize, bytes: &[u8]) -> io::Result<()> {
        let _position_lock = self.lock_end();
        let mut file = self.file;
        file.seek(SeekFrom::Start(at as u64))?;
        file.write_all(bytes)
    }

    /// Makes the file as long as all that has been given out, so that it can be mapped.
    pub fn extend_to_end(&self) -> io::Result<usize> {
        let end = self.lock_end();
        self.file.set_len(*end as u64).map(|()| *end)
    }
}

/// Appends records to one array, through a buffer.
pub struct ArrayWriter<'a, T> {
    file: &'a ArrayFile<'a>,
    /// The bytes of the file that have been written.
    written: Range<usize>,
    /// The end of the room that the array was given.
    limit: usize,
    buffer: Vec<T>,
}

impl<T: Pod> ArrayWriter<'_, T> {
    pub fn len(&self) -> usize {
        self.written.len() / size_of::<T>() + self.buffer.len()
    }

    #[inline]
    pub fn push(&mut self, record: T) -> io::Result<()> {
        self.buffer.push(record);
        if size_of_val(&*self.buffer) < BUFFER_BYTES { Ok(()) } else { self.flush(&[]) }
    }

    pub fn extend(&mut self, records: &[T]) -> io::Result<()> {
        if size_of_val(&*self.buffer) + size_of_val(records) >= BUFFER_BYTES {
            return self.flush(records);
        }
        self.buffer.extend_from_slice(records);
        Ok(())
    }

    fn flush(&mut self, more: &[T]) -> io::Result<()> {
        for bytes in [&*self.buffer, more].map(bytemuck::cast_slice::<T, u8>) {
            // The array that was given out last may outgrow its room.
            if self.written.end + bytes.len() > self.limit {
                let mut end = self.file.lock_end();
                if *end != self.limit {
                    return Err(io::Error::other("an array has outgrown its room"));
                }
                self.limit = self.written.end + bytes.len();
                *end = self.limit;
            }
            self.file.write_at(self.written.end, bytes)?;
            self.written.end += bytes.len();
        }
        self.buffer.clear();
        Ok(())
    }

    /// Writes what is left, and returns where the array's bytes lie.
    pub fn finish(mut self) -> io::Result<Range<usize>> {
        self.flush(&[]).map(|()| self.written)
    }
}
