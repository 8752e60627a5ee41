//! Cuts the ergs and passes into frames, at the best kind of boundary that the program has shown.

use ergscope_capture::{Result, Writer, schema};
use ergscope_model::FrameSource;

use crate::nesting::Rows;

#[derive(Default)]
pub struct Frames {
    rows: Vec<schema::Frame>,
    pub source: Option<FrameSource>,
    /// Whether frames that have been written must be taken back.
    stale: bool,
    /// A frame for each submit until then would number its render passes anew.
    awaits_present: bool,
    pub count: u32,
    start_ns: u64,
    first_erg: u32,
    first_pass: u32,
    /// How many snapshots have slowed, whether the open one is such, and until when they kept the machine busy.
    pub disturbed: u64,
    is_disturbed: bool,
    disturbed_until_ns: u64,
}

fn rank(source: FrameSource) -> u8 {
    match source {
        FrameSource::Ranges => 0,
        FrameSource::Submits => 1,
        FrameSource::NamedWork => 2,
        FrameSource::Presents | FrameSource::Boundaries | FrameSource::File => 3,
    }
}

/// Whether one submit has an erg of this name, or a pass whose path ends so.
pub fn holds(ergs: &[schema::Erg], passes: &[schema::Pass], wanted: &str) -> bool {
    let parent = |pass: &schema::Pass| passes.get(pass.parent?.checked_sub(passes.first()?.id)? as usize);
    let ends_so = |pass| {
        let mut pass: &schema::Pass = pass;
        let mut path = wanted;
        while path != pass.name {
            (path, pass) = (path.strip_suffix(&pass.name)?.strip_suffix('/')?, parent(pass)?);
        }
        Some(())
    };
    ergs.iter().any(|erg| erg.name == wanted) || passes.iter().find_map(ends_so).is_some()
}

impl Frames {
    /// The next frame starts here, after some that were left out.
    pub fn resume(&mut self, start_ns: u64, is_presented: bool) {
        self.start_ns = start_ns;
        self.awaits_present = is_presented;
    }

    pub fn disturb(&mut self, until_ns: u64) {
        (self.is_disturbed, self.disturbed_until_ns) = (true, self.disturbed_until_ns.max(until_ns));
    }

    /// Takes all GPU times from the open frame, if snapshots have slowed it. The rest would pass for the whole.
    pub fn blank(&self, rows: &mut Rows) -> bool {
        let is_disturbed = self.is_disturbed || self.start_ns < self.disturbed_until_ns;
        if is_disturbed {
            for erg in rows.ergs.iter_mut().rev().take_while(|it| it.id >= self.first_erg) {
                erg.start_ns = None;
                erg.duration_ns = None;
                erg.gpu_time_ns = None;
            }
            for pass in rows.passes.iter_mut().rev().take_while(|it| it.id >= self.first_pass) {
                pass.start_ns = None;
                pass.duration_ns = None;
            }
        }
        is_disturbed
    }

    /// The first boundary of a better kind takes back the frames so far. Those of a worse kind end nothing.
    pub fn end(&mut self, source: FrameSource, rows: &mut Rows, end_ns: u64, program_frame: Option<u64>) {
        if self.source.map(rank) > Some(rank(source))
            || (self.awaits_present && source == FrameSource::Submits)
        {
            return;
        }
        if self.source.map(rank) < Some(rank(source)) {
            rows.first_frame.rename(&mut rows.passes, rank(source) == rank(FrameSource::Presents));
            let is_disturbed = self.is_disturbed || self.disturbed > 0;
            let disturbed_until_ns = self.disturbed_until_ns;
            *self = Self {
                source: Some(source),
                stale: true,
                is_disturbed,
                disturbed_until_ns,
                ..Self::default()
            };
        } else if source == FrameSource::Boundaries {
            self.source = Some(source);
        }
        let Self { count: id, start_ns, first_erg, first_pass, .. } = *self;
        let erg_count = rows.next_erg - first_erg;
        let pass_count = rows.next_pass - first_pass;
        let duration_ns = end_ns.saturating_sub(start_ns);
        let is_disturbed = self.blank(rows);
        self.is_disturbed = false;
        self.disturbed += u64::from(is_disturbed);
        self.rows.push(schema::Frame {
            id,
            start_ns,
            duration_ns,
            first_erg,
            erg_count,
            first_pass,
            pass_count,
            program_frame,
            disturbed: is_disturbed.then_some(true),
            process: None,
        });
        self.count = id + 1;
        self.start_ns = start_ns + duration_ns;
        self.first_erg = rows.next_erg;
        self.first_pass = rows.next_pass;
        rows.unnamed.restart();
    }

    pub fn write(&mut self, writer: &mut Writer) -> Result<()> {
        writer.about().frames_from = self.source.unwrap_or(FrameSource::Ranges);
        let rows = std::mem::take(&mut self.rows);
        if std::mem::take(&mut self.stale) { writer.replace(&rows) } else { writer.append(&rows) }
    }
}
