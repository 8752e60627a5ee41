//! What can go wrong with a capture file.

use std::io;
use std::path::{Path, PathBuf};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
#[error("{}: {cause}", path.display())]
pub struct Error {
    path: PathBuf,
    pub(crate) cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum Cause {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("the file is empty")]
    Empty,
    #[error("this is a folder, not a capture; if a recording left it behind, run `ergscope recover` on it")]
    Folder,
    #[error("this is not an Ergscope capture: {0}")]
    Foreign(&'static str),
    #[error("the file is cut off: the end of its ZIP archive is missing; copy it again")]
    CutOff,
    #[error(
        "this capture has format version {0}, and this Ergscope reads up to version {known}; \
         open it with a newer Ergscope",
        known = crate::FORMAT_VERSION
    )]
    Newer(u64),
    #[error("the capture is damaged: {0}")]
    Damaged(String),
    #[error(
        "another recording is writing here, or left this folder behind; run `ergscope recover` on it, \
         delete it, or choose another name with -o"
    )]
    Leftover,
    #[error("a recording or an import is still writing this folder")]
    InUse,
    #[error("this file exists already; choose another name with -o")]
    Exists,
    #[error("this folder is from an interrupted import, and holds no whole table; run the import again")]
    UnfinishedImport,
    #[error("this lies in the folder that `recover` removes; choose another name with -o")]
    InsideRecovered,
    #[error("this would replace the file {}, which is an input; choose another name", .0.display())]
    IsInput(PathBuf),
    #[error("this file is not {0}, so it is not replaced; choose another name, or delete it first")]
    OtherKind(&'static str),
    #[error("a recording needs a regular file, not a pipe or a device; choose another name with -o")]
    NeedsFile,
    #[error("the capture is too costly to store: {0}")]
    TooLarge(&'static str),
}

impl Error {
    pub(crate) fn new(path: &Path, cause: impl Into<Cause>) -> Self {
        Self { path: path.to_owned(), cause: cause.into() }
    }

    /// Makes the error for tables that can be decoded, but contradict each other.
    pub fn damaged(path: &Path, what: impl Into<String>) -> Self {
        Self::new(path, Cause::Damaged(what.into()))
    }
}

/// Adds the path of a file to an error that concerns it.
pub(crate) trait AtPath<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<Cause>> AtPath<T> for std::result::Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|cause| Error::new(path, cause))
    }
}
