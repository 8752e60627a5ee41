//! Whether a probe can be loaded into a program at all.

use std::ffi::OsStr;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::Check;

const SET_USER_OR_GROUP: u32 = 0o6000;

fn find(program: &OsStr) -> Option<PathBuf> {
    let path =
        std::env::var_os("PATH").filter(|_| !program.as_encoded_bytes().contains(&b'/')).unwrap_or_default();
    let in_path = std::env::split_paths(&path).map(|folder| folder.join(program));
    in_path.chain([program.into()]).find(|file| file.is_file())
}

/// The start of an ELF file says so, and so does the optional header of a Windows program.
fn is_32_bit(start: &[u8]) -> bool {
    let optional_header = || {
        let header = u32::from_le_bytes(*start.strip_prefix(b"MZ")?.get(0x3a..)?.first_chunk()?) as usize;
        start.get(header..)?.strip_prefix(b"PE\0\0")?.get(20..22)
    };
    start.starts_with(b"\x7fELF\x01") || optional_header() == Some(&[0x0b, 0x01])
}

fn read(file: &Path) -> std::io::Result<(Vec<u8>, u32)> {
    let file = std::fs::File::open(file)?;
    let mut start = Vec::new();
    (&file).take(4096).read_to_end(&mut start)?;
    Ok((start, file.metadata()?.permissions().mode()))
}

pub fn examine(program: &OsStr) -> Check {
    let file = find(program).ok_or(format!("{} is no file, and is not on the PATH", program.display()))?;
    let name = file.display();
    match read(&file).map_err(|error| format!("{name}: {error}"))? {
        (start, _) if is_32_bit(&start) => {
            Err(format!("{name} is 32-bit, and only 64-bit programs are recorded"))
        }
        (_, mode) if mode & SET_USER_OR_GROUP != 0 => {
            Err(format!("{name} is setuid or setgid, so the loaders ignore the probes; record a plain copy"))
        }
        _ => Ok(name.to_string()),
    }
}
