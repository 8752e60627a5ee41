//! The index: a disposable, memory-mapped file from which every question is answered without the Parquet.

mod analyse;
mod buckets;
mod build;
pub mod cache;
mod catalog;
mod erg;
mod file;
mod layout;
pub mod mipmap;
mod places;
mod prefix_sums;
mod ranges;
mod samples;
mod select;
mod space;
pub mod stats;
pub mod steady_state;
mod sum;
mod times;

use std::fs::File;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

pub use analyse::analyse_each;
pub use buckets::{BucketSummary, LaneEvent, LaneEvents};
use build::Fault;
use ergscope_api::Colour;
use ergscope_capture::Capture;
use ergscope_model::{PathId, ShaderId};
use layout::Arrays;
pub use layout::{
    Catalog, CounterEntry, DriverFacts, ErgClass, ErgGroup, ErgRecord, FrameRecord, LinkedShader, NO_ID,
    PassRecord, ProgramEntry, SampleSum, ShaderEntry, SpanRecord, StallRecord, TimeSplit, optional_id,
    optional_time,
};
use places::Place;
pub use prefix_sums::KeyTotals;
pub use ranges::{Ranges, hull};
pub use select::{GroupTotal, ResolvedScope, SelectedErgs, term_name};
use space::Space;
pub use sum::{TimeSum, Work};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Capture(#[from] ergscope_capture::Error),
    #[error("{}: cannot write the index: {cause}", path.display())]
    Index { path: PathBuf, cause: std::io::Error },
    /// The question names something that the capture does not have.
    #[error("{0}")]
    NotFound(String),
    #[error(transparent)]
    Output(std::io::Error),
}

/// How far the building of an index has come.
#[derive(Default)]
pub struct Progress {
    done: AtomicUsize,
    total: AtomicUsize,
}

impl Progress {
    fn start(&self, total: usize) {
        self.done.store(0, Relaxed);
        self.total.store(total, Relaxed);
    }

    fn advance(&self, work: usize) {
        self.done.fetch_add(work, Relaxed);
    }

    /// `None` unless one is being built, or has been.
    pub fn percent(&self) -> Option<u8> {
        (self.done.load(Relaxed) * 100).checked_div(self.total.load(Relaxed)).map(|it| it.min(100) as u8)
    }
}

/// How an erg is shown wherever there is room for one name.
pub struct Label<'a> {
    pub name: &'a str,
    pub shader: Option<ShaderId>,
    pub colour: Colour,
}

pub struct Index {
    arrays: Arrays,
    pub catalog: Catalog,
    /// [`crate::steady_state`] fills this when it is first asked.
    pub loading_frames: OnceLock<usize>,
    _seal: Option<file::Seal>,
}

impl std::ops::Deref for Index {
    type Target = Arrays;

    fn deref(&self) -> &Arrays {
        &self.arrays
    }
}

impl Index {
    pub fn open(capture: &Capture, progress: &Progress) -> Result<Self> {
        let places = Place::all(capture.path(), capture.fingerprint());
        if let Some((arrays, catalog)) =
            places.iter().find_map(|it| file::open(&it.open()?, capture.fingerprint()))
        {
            return Ok(Self { arrays, catalog, loading_frames: OnceLock::new(), _seal: None });
        }
        let build_at = |place: &Place| {
            let draft = place.draft()?;
            Self::build(capture, draft.as_file(), progress).inspect(|_| place.publish(draft))
        };
        let built = places.iter().map(build_at).find(|built| !matches!(built, Err(Fault::Io(_))));
        let built = built.unwrap_or_else(|| Self::build(capture, &tempfile::tempfile()?, progress));
        built.map_err(|fault| match fault {
            Fault::Capture(error) => error,
            Fault::Io(cause) => Error::Index { path: capture.path().to_owned(), cause },
            Fault::Row(problem) => {
                ergscope_capture::Error::damaged(capture.path(), problem.to_owned()).into()
            }
        })
    }

    fn build(capture: &Capture, file: &File, progress: &Progress) -> std::result::Result<Self, Fault> {
        let space = Space::after_header(file);
        let (offsets, catalog) = build::build(capture, &space, progress)?;
        let (arrays, seal) = space.finish(capture.fingerprint(), &offsets, &catalog)?;
        Ok(Self { arrays, catalog, loading_frames: OnceLock::new(), _seal: Some(seal) })
    }

    /// The number of ergs of each group among `ergs`, and their sums.
    pub fn group_totals(&self, ergs: &Ranges) -> KeyTotals {
        self.erg_prefix_sums().totals(ergs, |ids, sums| self.add_ergs(ids, sums))
    }

    /// The number of runs of each path among `passes`, and their sums.
    pub fn path_totals(&self, passes: &Ranges) -> KeyTotals {
        self.pass_prefix_sums().totals(passes, |ids, sums| self.add_passes(ids, sums))
    }

    pub fn has_counters_or_stalls(&self) -> bool {
        !self.catalog.counters.is_empty() || !self.stalls().is_empty()
    }

    fn cell_of(&self, erg: u32) -> &ErgGroup {
        &self.groups()[self.erg_prefix_sums().keys[erg as usize] as usize]
    }

    pub fn class(&self, group: &ErgGroup) -> &ErgClass {
        &self.catalog.classes[group.class as usize]
    }

    pub fn class_of(&self, erg: u32) -> &ErgClass {
        self.class(self.cell_of(erg))
    }

    pub fn program(&self, class: &ErgClass) -> Option<&ProgramEntry> {
        class.program.map(|program| &self.catalog.programs[program.index()])
    }

    pub fn shaders_of(&self, class: &ErgClass) -> &[ShaderId] {
        self.program(class).map_or(&[], |program| &program.shaders)
    }

    /// Without a name of its own, a program is called after its shaders.
    pub fn program_name(&self, program: &ProgramEntry) -> String {
        let names = program.shaders.iter().take(5).map(|id| self.catalog.shaders[id.index()].name.as_str());
        program.name.clone().unwrap_or_else(|| names.collect::<Vec<_>>().join(" + "))
    }

    pub fn shader(&self, id: ShaderId) -> Result<&ShaderEntry> {
        let shader = self.catalog.shaders.get(id.index()).filter(|shader| shader.id == id);
        shader.ok_or_else(|| Error::NotFound(format!("this capture has no shader {id}")))
    }

    pub fn path_of(&self, erg: u32) -> PathId {
        PathId(self.cell_of(erg).path)
    }

    /// The path itself, then its parents, up to and with the root.
    pub fn path_and_parents(&self, path: PathId) -> impl Iterator<Item = PathId> + '_ {
        std::iter::successors(Some(path), |path| self.catalog.paths[path.index()].parent)
    }

    pub fn path_text(&self, path: PathId) -> String {
        let mut names: Vec<_> =
            self.path_and_parents(path).map(|path| self.catalog.paths[path.index()].name.as_str()).collect();
        names.pop();
        names.reverse();
        names.join("/")
    }

    pub fn frame_of(&self, erg: u32) -> Option<u32> {
        let frame = self.frames().partition_point(|frame| frame.ergs().end <= erg);
        self.frames().get(frame).filter(|frame| frame.first_erg <= erg).map(|_| frame as u32)
    }

    /// How an erg is shown wherever there is room for one name: by its leading shader, or else its command.
    pub fn erg_label(&self, erg: u32) -> Label<'_> {
        self.class_label(self.class_of(erg))
    }

    pub fn class_label(&self, class: &ErgClass) -> Label<'_> {
        match self
            .program(class)
            .and_then(ProgramEntry::lead_shader)
            .map(|lead_shader| &self.catalog.shaders[lead_shader.index()])
        {
            Some(shader) => Label { name: &shader.name, shader: Some(shader.id), colour: shader.colour },
            None => Label { name: &self.catalog.commands[class.command.index()], shader: None, colour: None },
        }
    }
}
