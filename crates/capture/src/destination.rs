//! The one rule by which every command writes the file that its user named.
//!
//! A file is replaced only if it is empty or of the kind that the command writes, and never if it is an input.
//! Symbolic links are followed, and stay. Pipes, terminals and `/dev/null` are written to, and stay.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::path::{Path, PathBuf};

use ergscope_platform::files;

use crate::error::{AtPath, Cause};
use crate::{Error, Result, draft};

const STDOUT_NAMES: [&str; 4] = ["-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"];
/// These folders name the files that the process has open.
const DESCRIPTOR_FOLDERS: [&str; 2] = ["/dev/fd", "/proc/self/fd"];
/// No command reads deeper into a folder than this.
const MAX_INPUT_DEPTH: usize = 8;

/// A kind of file that a command writes.
#[derive(Clone, Copy)]
pub struct FileKind {
    /// The kind's name, which completes the sentence "this file is not …".
    pub name: &'static str,
    pub recognises: fn(&Path) -> bool,
}

/// Whether `marker` stands near the start of a file. Most kinds of file are recognised by that.
pub fn starts_with_marker(path: &Path, marker: &str) -> bool {
    const MAX_BYTES: u64 = 256;
    let mut start = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_BYTES).read_to_end(&mut start));
    read.is_ok() && String::from_utf8_lossy(&start).contains(marker)
}

/// A path that has passed the rule. Make it before the work starts, so that a refusal costs no time.
pub struct Destination {
    path: PathBuf,
    kind: FileKind,
    target: Target,
}

enum Target {
    Stdout,
    /// A pipe or a character device.
    Stream,
    /// A regular file or a free name, at the end of any symbolic links.
    File(PathBuf),
}

impl Destination {
    /// Checks `path` against the rule. `inputs` are the files and folders that the command reads.
    pub fn new(path: &Path, kind: FileKind, inputs: &[PathBuf]) -> Result<Self> {
        spare_inputs(path, inputs)?;
        let destination = Self { path: path.to_owned(), kind, target: Target::of(path).at(path)? };
        if let Target::File(file) = &destination.target {
            destination.check_replaceable(file)?;
            draft::create(file).at(path)?;
        }
        Ok(destination)
    }

    /// The regular file that will be written. A command that reads its output again, or that deletes its input, cannot
    /// use a stream.
    pub(crate) fn file(&self) -> Result<&Path> {
        match &self.target {
            Target::File(file) => Ok(file),
            Target::Stdout | Target::Stream => Err(Error::new(&self.path, Cause::NeedsFile)),
        }
    }

    /// Writes what `fill` gives. If that fails, an old file stays as it was.
    pub fn write<E: From<Error>>(
        &self,
        fill: impl FnOnce(&mut dyn Write) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let fill_buffered = |out: &mut dyn Write| {
            let mut out = BufWriter::new(out);
            fill(&mut out)?;
            Ok(out.flush().at(&self.path)?)
        };
        match self.target {
            Target::Stdout => fill_buffered(&mut io::stdout().lock()),
            Target::Stream => {
                fill_buffered(&mut File::options().write(true).open(&self.path).at(&self.path)?)
            }
            Target::File(_) => self.replace(|mut file| fill_buffered(&mut file)),
        }
    }

    /// Writes a draft beside the file, and renames it once it is whole.
    pub(crate) fn replace<E: From<Error>>(
        &self,
        fill: impl FnOnce(&File) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let file = self.file()?;
        let draft = draft::create(file).at(&self.path)?;
        fill(draft.as_file())?;
        draft.as_file().sync_all().at(&self.path)?;
        // Something else may have taken the name while the command worked.
        self.check_replaceable(file)?;
        draft.persist(file).map_err(|failure| failure.error).at(&self.path)?;
        Ok(())
    }

    fn check_replaceable(&self, file: &Path) -> Result<()> {
        let old = match fs::symlink_metadata(file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            old => old.at(&self.path)?,
        };
        if !old.is_file() || (old.len() > 0 && !(self.kind.recognises)(file)) {
            return Err(Error::new(&self.path, Cause::OtherKind(self.kind.name)));
        }
        // Renaming would replace a write-protected file, which `cp` and the shell leave alone.
        File::options().write(true).open(file).map(drop).at(&self.path)
    }
}

impl Target {
    fn of(path: &Path) -> std::result::Result<Self, Cause> {
        let is_stdout = |name: &Path| STDOUT_NAMES.iter().any(|stdout| name == Path::new(stdout));
        if is_stdout(path) {
            return Ok(Self::Stdout);
        }
        // This also fails for a loop of links, and for a link that the kernel would refuse to follow.
        let old = match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            old => Some(old?),
        };
        let follow = |link: &PathBuf| Some(draft::folder_of(link).join(fs::read_link(link).ok()?));
        let mut names: Vec<_> = std::iter::successors(Some(path.to_owned()), follow).collect();
        let is_descriptor = |name: &PathBuf| DESCRIPTOR_FOLDERS.iter().any(|folder| name.starts_with(folder));
        match old {
            _ if names.iter().any(|name| is_stdout(name)) => Ok(Self::Stdout),
            Some(old) if old.is_dir() => Err(io::Error::from(io::ErrorKind::IsADirectory).into()),
            Some(old) if files::is_stream(old.file_type()) => Ok(Self::Stream),
            // The caller reads the result through its descriptor, and would not see a renamed file.
            Some(old) if old.is_file() && old.len() == 0 && names.iter().any(is_descriptor) => {
                Ok(Self::Stream)
            }
            None if path.to_string_lossy().ends_with(std::path::is_separator) => {
                Err(io::Error::from(io::ErrorKind::IsADirectory).into())
            }
            _ => Ok(Self::File(names.pop().unwrap_or_default())),
        }
    }
}

/// Whether what is written to `path` goes to standard output, a pipe or a device, and cannot be read back.
pub fn is_stream(path: &Path) -> bool {
    matches!(Target::of(path), Ok(Target::Stdout | Target::Stream))
}

/// Refuses an `output` that is one of `inputs` under any name, or a file in one of those folders.
pub fn spare_inputs(output: &Path, inputs: &[PathBuf]) -> Result<()> {
    if output == Path::new("-") || !output.is_file() {
        return Ok(());
    }
    // Comparing opens both files, and opening a pipe would wait for its other end.
    let is_output = |file: &Path| file.is_file() && same_file::is_same_file(file, output).unwrap_or(false);
    for input in inputs {
        let input = if input == Path::new("-") { Path::new("/dev/stdin") } else { input };
        let tree = walkdir::WalkDir::new(input).follow_links(true).max_depth(MAX_INPUT_DEPTH);
        if let Some(entry) = tree.into_iter().flatten().find(|entry| is_output(entry.path())) {
            return Err(Error::new(output, Cause::IsInput(entry.into_path())));
        }
    }
    Ok(())
}
