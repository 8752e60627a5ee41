//! Sorts more records than memory should hold, through a temporary file.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::thread::JoinHandle;

use bytemuck::Pod;

/// The memory of one run. Two runs exist at a time.
const RUN_BYTES: usize = 16 << 20;
/// How many records of each run are read at once while the runs are merged.
const READ_RECORDS: u64 = 512;

/// The temporary file failed.
#[derive(Debug)]
pub struct Scratch(pub io::Error);

/// The records that are sorted in memory together.
struct Run<T, K> {
    records: Vec<T>,
    /// The key and the position of each record. Sorting these moves fewer bytes than sorting the records.
    order: Vec<(K, u32)>,
}

impl<T: Pod, K: Ord> Run<T, K> {
    fn new() -> Self {
        Self { records: Vec::new(), order: Vec::new() }
    }

    /// Sorts the records and appends them to the file. Returns the file, and the emptied run for another use.
    fn write(mut self, mut file: File) -> io::Result<(File, Self)> {
        self.order.sort();
        let mut sorted = Vec::new();
        for piece in self.order.chunks(4096) {
            sorted.clear();
            sorted.extend(piece.iter().map(|(_, at)| self.records[*at as usize]));
            file.write_all(bytemuck::cast_slice(&sorted))?;
        }
        self.records.clear();
        self.order.clear();
        Ok((file, self))
    }
}

type Writing<T, K> = JoinHandle<io::Result<(File, Run<T, K>)>>;

/// An external merge sort. Records with equal keys keep their order.
pub struct Sorter<T, K> {
    key: fn(&T) -> K,
    held: Run<T, K>,
    run_records: usize,
    /// The run before `held`, which another thread sorts meanwhile.
    writing: Option<Writing<T, K>>,
    /// Where each written run lies in the file, counted in records.
    runs: Vec<Range<u64>>,
}

impl<T: Pod + Send, K: Ord + Send + 'static> Sorter<T, K> {
    pub fn new(key: fn(&T) -> K) -> Self {
        let run_records = RUN_BYTES / size_of::<(T, K, u32)>();
        Self { key, held: Run::new(), run_records, writing: None, runs: Vec::new() }
    }

    #[inline]
    pub fn push<E: From<Scratch>>(&mut self, record: T) -> Result<(), E> {
        let Run { records, order } = &mut self.held;
        order.push(((self.key)(&record), records.len() as u32));
        records.push(record);
        if records.len() < self.run_records { Ok(()) } else { Ok(self.spill().map_err(Scratch)?) }
    }

    /// Waits for the run that is being written, and takes back the file.
    fn wait(&mut self) -> io::Result<(File, Run<T, K>)> {
        match self.writing.take() {
            Some(writing) => writing.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            None => Ok((tempfile::tempfile()?, Run::new())),
        }
    }

    fn spill(&mut self) -> io::Result<()> {
        let (file, spare) = self.wait()?;
        let start = self.runs.last().map_or(0, |run| run.end);
        let full = std::mem::replace(&mut self.held, spare);
        self.runs.push(start..start + full.records.len() as u64);
        self.writing = Some(std::thread::Builder::new().spawn(move || full.write(file))?);
        Ok(())
    }

    /// Passes all records to `take`, in order.
    pub fn drain<E: From<Scratch>>(mut self, mut take: impl FnMut(T) -> Result<(), E>) -> Result<(), E> {
        if self.runs.is_empty() {
            self.held.order.sort();
            return self.held.order.iter().try_for_each(|(_, at)| take(self.held.records[*at as usize]));
        }

        self.spill().map_err(Scratch)?;
        let (mut file, _) = self.wait().map_err(Scratch)?;
        let Self { key, held, mut runs, .. } = self;
        drop(held);
        // Each buffer holds the next records of a run, in reverse order.
        let mut buffers = vec![Vec::<T>::new(); runs.len()];
        let mut next_key = |run: usize, buffer: &mut Vec<T>| -> io::Result<_> {
            if buffer.is_empty() {
                let rest = &mut runs[run];
                buffer.resize((rest.end - rest.start).min(READ_RECORDS) as usize, T::zeroed());
                file.seek(SeekFrom::Start(rest.start * size_of::<T>() as u64))?;
                file.read_exact(bytemuck::cast_slice_mut(buffer))?;
                rest.start += buffer.len() as u64;
                buffer.reverse();
            }
            Ok(buffer.last().map(|record| Reverse((key(record), run))))
        };

        let mut heads = BinaryHeap::new();
        for (run, buffer) in buffers.iter_mut().enumerate() {
            heads.extend(next_key(run, buffer).map_err(Scratch)?);
        }
        while let Some(mut head) = heads.peek_mut() {
            let Reverse((_, run)) = *head;
            buffers[run].pop().map_or(Ok(()), &mut take)?;
            match next_key(run, &mut buffers[run]).map_err(Scratch)? {
                Some(next) => *head = next,
                None => drop(PeekMut::pop(head)),
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spilled_runs_merge_as_one_stable_sort() {
        let mut records: Vec<[u32; 2]> =
            (0..5000u32).map(|n| [n.wrapping_mul(2_654_435_761) % 97, n]).collect();
        let mut sorter = Sorter { run_records: 1250, ..Sorter::new(|record: &[u32; 2]| record[0]) };
        for record in &records {
            sorter.push::<Scratch>(*record).unwrap();
        }
        let mut merged = Vec::new();
        let collect = |record| {
            merged.push(record);
            Ok::<_, Scratch>(())
        };
        sorter.drain(collect).unwrap();
        records.sort_by_key(|record| record[0]);
        assert_eq!(merged, records);
    }
}
