//! The index's file: its header, how a stale or damaged one is recognised, and its memory map.

#![allow(unsafe_code)]

use std::fs::File;
use std::io;
use std::ops::Range;
use std::thread::JoinHandle;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use bytemuck::{Pod, Zeroable};
use memmap2::{Mmap, MmapMut, MmapOptions};

use crate::array_file::ArrayFile;
use crate::layout::{Arrays, Catalog, Offsets};

const MAGIC: [u8; 16] = *b"ergscope index\0\0";
/// `build.rs` derives the version from the code. An index of another version is built again.
const VERSION: &str = env!("ERGSCOPE_INDEX_VERSION");
/// A larger index must open at once, so its checksum covers only its catalog. Its [`Seal`] vouches for the rest.
const MAX_CHECKED_BYTES: usize = 64 << 20;

/// The start of the file. The arrays follow it, and then the catalog.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Header {
    magic: [u8; 16],
    version: [u8; 32],
    /// The fingerprint of the capture that the index was built from.
    fingerprint: [u8; 32],
    checksum: [u8; 32],
    catalog_at: u64,
    sealed_unix_s: u64,
}

/// Once a large index is whole on the disk, its time of modification is set back to the one in its header. A crash
/// before that, or any write after it, leaves another time. Dropping this waits for the disk.
pub struct Seal(Option<JoinHandle<io::Result<()>>>);

impl Drop for Seal {
    fn drop(&mut self) {
        let _ = self.0.take().map(JoinHandle::join);
    }
}

fn checksum(file: &[u8], catalog_at: usize) -> Option<[u8; 32]> {
    let from = if file.len() <= MAX_CHECKED_BYTES { size_of::<Header>() } else { catalog_at };
    Some(blake3::hash(file.get(from..)?).into())
}

fn version() -> [u8; 32] {
    blake3::hash(VERSION.as_bytes()).into()
}

fn map(file: &File) -> io::Result<Mmap> {
    // SAFETY: an index is written under another name and renamed, so Ergscope never changes one that others have
    // mapped. While it is built, an array is read only after it has been written.
    unsafe { Mmap::map(file) }
}

/// Maps an index. The result is `None` unless the file is a whole index of this version for this capture.
pub fn open(file: &File, fingerprint: [u8; 32]) -> Option<(Arrays, Catalog)> {
    let map = map(file).ok()?;
    let header: Header = bytemuck::pod_read_unaligned(map.get(..size_of::<Header>())?);
    if header.magic != MAGIC || header.version != version() || header.fingerprint != fingerprint {
        return None;
    }

    let modified = file.metadata().and_then(|metadata| metadata.modified()).ok();
    let since_1970 = modified.and_then(|time| time.duration_since(UNIX_EPOCH).ok());
    let is_sealed = since_1970 == Some(Duration::from_secs(header.sealed_unix_s));
    let catalog_at = header.catalog_at as usize;
    if (map.len() > MAX_CHECKED_BYTES && !is_sealed) || checksum(&map, catalog_at)? != header.checksum {
        return None;
    }

    let (offsets, catalog) = postcard::from_bytes(map.get(catalog_at..)?).ok()?;
    Some((Arrays { map, offsets }, catalog))
}

impl<'a> ArrayFile<'a> {
    pub fn after_header(file: &'a File) -> Self {
        Self::new(file, size_of::<Header>())
    }

    /// Maps the arrays that have been written so far.
    pub fn view(&self, offsets: &Offsets) -> io::Result<Arrays> {
        self.extend_to_end()?;
        Ok(Arrays { map: map(self.file)?, offsets: offsets.clone() })
    }

    /// An array that is changed in place. Its zeros are written first, so that a full disk is an error and no signal.
    pub fn mutable_array(&self, bytes: usize) -> io::Result<(Range<usize>, MmapMut)> {
        let mut array = self.array::<u8>(bytes);
        let zeros = vec![0; bytes.min(1 << 20)];
        while array.len() < bytes {
            array.extend(&zeros[..zeros.len().min(bytes - array.len())])?;
        }
        let at = array.finish()?;
        self.extend_to_end()?;
        // SAFETY: nothing else reads or writes these bytes until the map is dropped.
        let map = unsafe { MmapOptions::new().offset(at.start as u64).len(bytes).map_mut(self.file) }?;
        Ok((at, map))
    }

    /// Writes the catalog and the header, and starts to seal a large index.
    pub fn finish(
        self,
        fingerprint: [u8; 32],
        offsets: &Offsets,
        catalog: &Catalog,
    ) -> io::Result<(Arrays, Seal)> {
        let catalog_at =
            self.put(&postcard::to_stdvec(&(offsets, catalog)).map_err(io::Error::other)?)?.start;
        let arrays = self.view(offsets)?;
        let checksum = checksum(&arrays.map, catalog_at).ok_or(io::ErrorKind::UnexpectedEof)?;

        // Some file systems keep even seconds only.
        let sealed_unix_s =
            SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs().saturating_sub(2) & !1;
        let header = Header {
            magic: MAGIC,
            version: version(),
            fingerprint,
            checksum,
            catalog_at: catalog_at as u64,
            sealed_unix_s,
        };
        self.write_at(0, bytemuck::bytes_of(&header))?;

        let file = self.file.try_clone()?;
        let seal = move || {
            file.sync_data().and_then(|()| file.set_modified(UNIX_EPOCH + Duration::from_secs(sealed_unix_s)))
        };
        let seal = Seal((arrays.map.len() > MAX_CHECKED_BYTES).then(|| std::thread::spawn(seal)));
        Ok((arrays, seal))
    }
}
