//! Collects records that come mixed from many streams, and gives them back stream by stream.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use bytemuck::Pod;

const HELD_BYTES: usize = 16 << 20;

struct Stream<T> {
    /// The place and the number of those in the temporary file.
    pieces: Vec<(u64, usize)>,
    held: Vec<T>,
}

pub struct Streams<T> {
    streams: Vec<Stream<T>>,
    held: usize,
    file: Option<File>,
}

impl<T> Default for Streams<T> {
    fn default() -> Self {
        Self { streams: Vec::new(), held: 0, file: None }
    }
}

impl<T: Pod> Streams<T> {
    pub fn open(&mut self) {
        self.streams.push(Stream { pieces: Vec::new(), held: Vec::new() });
    }

    #[inline]
    pub fn push(&mut self, stream: usize, record: T) {
        self.streams[stream].held.push(record);
        self.held += 1;
    }

    pub fn len(&self, stream: usize) -> usize {
        let Stream { pieces, held } = &self.streams[stream];
        held.len() + pieces.iter().map(|(_, len)| len).sum::<usize>()
    }

    /// Call this now and then. It moves the records to a temporary file once they are many.
    #[inline]
    pub fn relieve(&mut self) -> io::Result<()> {
        if self.held * size_of::<T>() < HELD_BYTES { Ok(()) } else { self.spill() }
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        for stream in self.streams.iter_mut().filter(|stream| !stream.held.is_empty()) {
            stream.pieces.push((file.stream_position()?, stream.held.len()));
            file.write_all(bytemuck::cast_slice(&std::mem::take(&mut stream.held)))?;
        }
        self.held = 0;
        Ok(())
    }

    /// Nothing may be pushed after this.
    pub fn read(&self, stream: usize, mut take: impl FnMut(&[T]) -> io::Result<()>) -> io::Result<()> {
        let Stream { pieces, held } = &self.streams[stream];
        let mut records = Vec::new();
        for (mut file, &(at, len)) in self.file.iter().cycle().zip(pieces) {
            records.resize(len, T::zeroed());
            file.seek(SeekFrom::Start(at))?;
            file.read_exact(bytemuck::cast_slice_mut(&mut records))?;
            take(&records)?;
        }
        take(held)
    }
}
