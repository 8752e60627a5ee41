//! Lays the ranges of threads over the ergs that were launched in them, as passes.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Seek, Write};

use bytemuck::{Pod, Zeroable};

use super::calls::{CallId, Calls};
use super::join::{self, ByTrack};
use super::names::Names;
use super::nest::{Item, NO_LINK, NONE, role};
use crate::import::build::Output;
use crate::{Error, Result};

/// Streams take turns in the order of the launches, so one stream's lists lie in short runs.
const READ_BUFFER_BYTES: usize = 2048;

/// One run of a range on a thread.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(C)]
pub struct OpenRange {
    pub call: u32,
    pub serial: u32,
}

/// Ends a list in the file.
const END_OF_LIST: OpenRange = OpenRange { call: NONE, serial: NONE };

/// The ranges around each launch, in a temporary file. A list is known by its position, counted in ranges.
pub struct RangeLists {
    file: BufWriter<File>,
    length: u32,
    /// The list that was written last, which the next launch most likely has too.
    last: Vec<OpenRange>,
    last_position: u32,
    /// A buffer for the list that is being written.
    next: Vec<OpenRange>,
    /// The queues with ergs that were launched in a range.
    pub queues: HashSet<u32>,
}

impl RangeLists {
    pub fn new() -> Result<Self> {
        Ok(Self {
            file: BufWriter::new(tempfile::tempfile().map_err(Error::Scratch)?),
            length: 0,
            last: Vec::new(),
            last_position: NONE,
            next: Vec::new(),
            queues: HashSet::new(),
        })
    }

    /// Returns the position of a list, or [`NONE`] for an empty one.
    pub fn write(&mut self, ranges: impl Iterator<Item = OpenRange>) -> Result<u32> {
        self.next.clear();
        self.next.extend(ranges);
        if self.next.is_empty() {
            return Ok(NONE);
        }
        self.next.push(END_OF_LIST);
        if self.next != self.last {
            self.file.write_all(bytemuck::cast_slice(&self.next)).map_err(Error::Scratch)?;
            self.last_position = self.length;
            let too_long = || Error::Scratch(io::ErrorKind::FileTooLarge.into());
            self.length = self.length.checked_add(self.next.len() as u32).ok_or_else(too_long)?;
            std::mem::swap(&mut self.last, &mut self.next);
        }
        Ok(self.last_position)
    }
}

/// Reads the lists back.
struct ListReader {
    file: BufReader<File>,
    /// The position from which the file will read next.
    file_position: u32,
    list: Vec<OpenRange>,
    list_position: u32,
}

impl ListReader {
    fn new(written: BufWriter<File>) -> io::Result<Self> {
        let mut file = written.into_inner()?;
        file.rewind()?;
        let file = BufReader::with_capacity(READ_BUFFER_BYTES, file);
        Ok(Self { file, file_position: 0, list: Vec::new(), list_position: NONE })
    }

    fn read(&mut self, position: u32) -> io::Result<&[OpenRange]> {
        if position == NONE {
            return Ok(&[]);
        }
        if position != self.list_position {
            let distance = i64::from(position) - i64::from(self.file_position);
            self.file.seek_relative(distance * size_of::<OpenRange>() as i64)?;
            self.list.clear();
            while self.list.last() != Some(&END_OF_LIST) {
                let mut range = OpenRange::zeroed();
                self.file.read_exact(bytemuck::bytes_of_mut(&mut range))?;
                self.list.push(range);
            }
            self.file_position = position + self.list.len() as u32;
            self.list_position = position;
            self.list.pop();
        }
        Ok(&self.list)
    }
}

/// The pass of a range over one run of its ergs.
struct Piece {
    range: OpenRange,
    item: Item,
}

/// Adds the passes to the slices of queues. A pass holds neighbouring ergs of one queue, so a range has a piece for each
/// run of its ergs. These replace the ranges that the file itself has laid over such a queue.
pub fn add_passes(
    on_queues: ByTrack,
    lists: RangeLists,
    calls: &Calls,
    names: &mut Names,
    out: &Output,
) -> Result<ByTrack> {
    if lists.queues.is_empty() {
        return Ok(on_queues);
    }
    let mut reader = ListReader::new(lists.file).map_err(Error::Scratch)?;
    let mut with_passes = join::by_track();
    let mut open = Vec::<Piece>::new();
    let mut order = 0;
    on_queues.drain(|item| {
        match item.role {
            role::ERG => with_passes.push::<Error>(item)?,
            role::RANGE if lists.queues.contains(&item.track) => return Ok(()),
            _ => return with_passes.push::<Error>(item),
        }
        let ranges = reader.read(item.ranges).map_err(Error::Scratch)?;
        let goes_on =
            |(piece, range): &(&Piece, &OpenRange)| piece.item.track == item.track && piece.range == **range;
        let kept = open.iter().zip(ranges).take_while(goes_on).count();
        open.drain(kept..).try_for_each(|piece| with_passes.push::<Error>(piece.item))?;

        // A range of no length could not hold its erg.
        let end_ns = item.end_ns.max(item.start_ns + 1);
        for piece in &mut open {
            piece.item.end_ns = piece.item.end_ns.max(end_ns);
        }
        for &range in &ranges[kept..] {
            let name =
                names.id(out, calls.get(CallId(range.call)).pass_name.as_deref().unwrap_or_default())?;
            order += 1;
            let item = Item { end_ns, order, name, link: NO_LINK, role: role::RANGE, ..item };
            open.push(Piece { range, item });
        }
        Ok(())
    })?;
    open.into_iter().try_for_each(|piece| with_passes.push::<Error>(piece.item))?;
    Ok(with_passes)
}
