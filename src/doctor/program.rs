//! Whether a probe can be loaded into a program at all.

use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::Read;
use std::path::{Path, PathBuf};

use ergscope_platform::files::runs_as_another_user;

use super::Check;

/// The headers that give the word size lie within this many bytes of a program's start.
const HEADER_BYTES: u64 = 4096;
const ELF32_START: &[u8] = b"\x7fELF\x01";
/// Where a Windows program keeps the offset of its PE header.
const PE_OFFSET_AT: usize = 0x3c;
const COFF_HEADER_BYTES: usize = 20;
/// The optional header of a 32-bit Windows program begins with this.
const PE32_MAGIC: u16 = 0x10b;

fn find(program: &OsStr) -> Option<PathBuf> {
    let path =
        std::env::var_os("PATH").filter(|_| !program.as_encoded_bytes().contains(&b'/')).unwrap_or_default();
    let in_path = std::env::split_paths(&path).map(|folder| folder.join(program));
    in_path.chain([program.into()]).find(|file| file.is_file())
}

/// Reads the word size from the start of an ELF file, or from the optional header of a Windows program.
fn is_32_bit(start: &[u8]) -> bool {
    let windows_magic = || {
        let is_windows = start.starts_with(b"MZ");
        let header_at = start.get(PE_OFFSET_AT..).filter(|_| is_windows)?.first_chunk()?;
        let header = start.get(u32::from_le_bytes(*header_at) as usize..)?.strip_prefix(b"PE\0\0")?;
        header.get(COFF_HEADER_BYTES..)?.first_chunk().copied().map(u16::from_le_bytes)
    };
    start.starts_with(ELF32_START) || windows_magic() == Some(PE32_MAGIC)
}

fn read(file: &Path) -> std::io::Result<(Vec<u8>, Metadata)> {
    let file = File::open(file)?;
    let mut start = Vec::new();
    (&file).take(HEADER_BYTES).read_to_end(&mut start)?;
    Ok((start, file.metadata()?))
}

pub fn examine(program: &OsStr) -> Check {
    let file = find(program).ok_or(format!("{} is no file, and is not on the PATH", program.display()))?;
    let name = file.display();
    match read(&file).map_err(|error| format!("{name}: {error}"))? {
        (start, _) if is_32_bit(&start) => {
            Err(format!("{name} is 32-bit, and only 64-bit programs are recorded"))
        }
        (_, metadata) if runs_as_another_user(&metadata) => {
            Err(format!("{name} is setuid or setgid, so the loaders ignore the probes; record a plain copy"))
        }
        _ => Ok(name.to_string()),
    }
}
