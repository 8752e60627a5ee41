//! Turns other tools' files into captures.
//!
//! [`input`] makes bytes, lines, rows and numbers of a file. Each module of [`formats`] reads one tool's files, and hands
//! their content to `build`, which feeds the capture's builder. Nothing holds a whole file in memory.

mod build;
pub mod formats;
pub mod input;

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use ergscope_capture::is_capture;

use self::build::Output;
use self::input::{Progress, Source};
use crate::{Error, Result};

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// A track whose name holds one of these texts is taken for a GPU's.
    pub gpu_tracks: Vec<String>,
    /// The name or id of the process whose presents are the frames.
    pub process: Option<String>,
}

/// Whether these files are parts of one export or the ranks of one job, which mean more together than apart.
pub fn belong_together(paths: &[PathBuf]) -> bool {
    let format = |source: &Source| Some(formats::of(&source.head().ok()?)?.name);
    let are_files = paths.len() > 1 && paths.iter().all(|path| path.is_file() && !is_capture(path));
    let sources = are_files.then(|| Source::gather(paths, &Progress::default()).ok()).flatten();
    sources.is_some_and(|all| {
        let mut ranks = HashSet::new();
        let has_new_rank = |source: &Source| {
            source.head().ok().and_then(|head| formats::rank_of(&head)).is_some_and(|rank| ranks.insert(rank))
        };
        formats::IN_PARTS.iter().any(|name| all.iter().all(|source| format(source) == Some(name)))
            || all.iter().all(has_new_rank)
    })
}

/// Reads files, folders and archives of one format into one capture. `-` is standard input.
pub fn import(paths: &[PathBuf], output: &Path, options: &Options, progress: &Progress) -> Result<()> {
    run(paths, Some(output), options, progress)
}

/// Reads as [`import`] does, and writes nothing.
pub fn dry_run(paths: &[PathBuf], options: &Options) -> Result<()> {
    run(paths, None, options, &Progress::default())
}

/// The files of one import, sorted by whether their format is known.
struct Recognised {
    format: &'static formats::Format,
    sources: Vec<Source>,
    /// How many members of folders and archives have no known format.
    unknown_count: usize,
}

fn recognise(paths: &[PathBuf], progress: &Progress) -> Result<Recognised> {
    let mut format = None::<&formats::Format>;
    let mut sources = Vec::new();
    let mut unknown_files = Vec::new();
    for source in Source::gather(paths, progress)? {
        let head = source.head()?;
        match (formats::of(&head), format) {
            (Some(found), Some(first)) if found.name != first.name => {
                let cause =
                    format!("it is {}, but the file before is {}; import them apart", found.name, first.name);
                return Err(source.error(cause));
            }
            (Some(found), _) => {
                format = Some(found);
                sources.push(source);
            }
            (None, _) if source.is_member => unknown_files.push(source),
            (None, _) => return Err(formats::unknown(&source, &head)),
        }
    }

    let Some(format) = format else {
        let name = paths.first().map_or(String::new(), |path| path.display().to_string());
        return Err(match unknown_files.as_slice() {
            [only] => formats::unknown(only, &only.head()?),
            _ => Error::new(name, "it holds no file of a format that Ergscope reads"),
        });
    };
    if let Some(second) = sources.get(1).filter(|_| !format.joins) {
        return Err(second.error(format!("two files of {} cannot be joined; import them apart", format.name)));
    }
    Ok(Recognised { format, sources, unknown_count: unknown_files.len() })
}

fn run(paths: &[PathBuf], output: Option<&Path>, options: &Options, progress: &Progress) -> Result<()> {
    let Recognised { format, sources, unknown_count } = recognise(paths, progress)?;
    let mut out = Output::create(output, format.name, &sources[0].name)?;
    out.skip("files of no known format", unknown_count as u64);

    let read = (format.read)(&sources, options, &mut out);
    for source in sources.iter().filter(|source| source.was_cut_off()) {
        out.mark_cut_off(&source.name);
    }
    out.finish(read)
}
