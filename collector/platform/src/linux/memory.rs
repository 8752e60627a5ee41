//! Access to memory that Rust does not own.

use std::fs::File;
use std::io::{self, Read};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

/// The smallest size of a page. A pipe holds at least this much.
const PAGE_BYTES: usize = 4096;

/// Fills as much of `bytes`, at most a page, as can be read at `address`, and returns how much that was. The
/// kernel does the reading, so an unmapped page is no crash.
pub fn read_memory(address: usize, bytes: &mut [u8]) -> io::Result<usize> {
    let (mut reader, writer) = io::pipe()?;
    let wanted = bytes.len().min(PAGE_BYTES);
    let on_first_page = wanted.min(PAGE_BYTES - address % PAGE_BYTES);
    let mut length = 0;
    for piece in [on_first_page, wanted - on_first_page] {
        // SAFETY: the kernel checks the address. A sanitiser would intercept `write`, and so this is a raw call.
        let written = unsafe { libc::syscall(libc::SYS_write, writer.as_raw_fd(), address + length, piece) };
        if written != piece as libc::c_long {
            break;
        }
        length += piece;
    }
    reader.read_exact(&mut bytes[..length])?;
    Ok(length)
}

/// Reads this process's memory through the kernel, as [`read_memory`] does, but with one system call for each read.
pub struct MemoryReader(File);

impl MemoryReader {
    pub fn open() -> io::Result<Self> {
        File::open("/proc/self/mem").map(Self)
    }

    /// Fills as much of `bytes` as is mapped. It fails if nothing at `address` is.
    pub fn read(&self, address: usize, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.read_at(bytes, address as u64)
    }
}
