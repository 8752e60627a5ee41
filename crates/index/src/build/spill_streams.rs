//! Collects records that come mixed from many streams, and gives them back stream by stream. When they are many,
//! they spill into a temporary file.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use bytemuck::Pod;

const MAX_BYTES_IN_MEMORY: usize = 16 << 20;

struct Stream<T> {
    /// The offset and the number of records of each piece that is in the temporary file.
    spilled: Vec<(u64, usize)>,
    in_memory: Vec<T>,
}

pub struct SpillStreams<T> {
    streams: Vec<Stream<T>>,
    /// How many records of all streams are in memory.
    in_memory: usize,
    file: Option<File>,
}

impl<T> Default for SpillStreams<T> {
    fn default() -> Self {
        Self { streams: Vec::new(), in_memory: 0, file: None }
    }
}

impl<T: Pod> SpillStreams<T> {
    pub fn add_stream(&mut self) {
        self.streams.push(Stream { spilled: Vec::new(), in_memory: Vec::new() });
    }

    #[inline]
    pub fn push(&mut self, stream: usize, record: T) {
        self.streams[stream].in_memory.push(record);
        self.in_memory += 1;
    }

    pub fn len(&self, stream: usize) -> usize {
        let Stream { spilled, in_memory } = &self.streams[stream];
        in_memory.len() + spilled.iter().map(|(_, len)| len).sum::<usize>()
    }

    /// Moves the records to the temporary file once they are many. Call this now and then.
    #[inline]
    pub fn spill_if_full(&mut self) -> io::Result<()> {
        if self.in_memory * size_of::<T>() < MAX_BYTES_IN_MEMORY { Ok(()) } else { self.spill() }
    }

    fn spill(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile()?),
        };
        for stream in self.streams.iter_mut().filter(|stream| !stream.in_memory.is_empty()) {
            stream.spilled.push((file.stream_position()?, stream.in_memory.len()));
            file.write_all(bytemuck::cast_slice(&std::mem::take(&mut stream.in_memory)))?;
        }
        self.in_memory = 0;
        Ok(())
    }

    /// Visits a stream's records in order, some at a time. Nothing may be pushed after this.
    pub fn read(&self, stream: usize, mut visit: impl FnMut(&[T]) -> io::Result<()>) -> io::Result<()> {
        let Stream { spilled, in_memory } = &self.streams[stream];
        let mut records = Vec::new();
        for (mut file, &(at, len)) in self.file.iter().cycle().zip(spilled) {
            records.resize(len, T::zeroed());
            file.seek(SeekFrom::Start(at))?;
            file.read_exact(bytemuck::cast_slice_mut(&mut records))?;
            visit(&records)?;
        }
        visit(in_memory)
    }
}
