//! The tables that every API adds to, while they wait to be written.

use std::collections::BTreeMap;
use std::mem::take;

use ergscope_capture::{Result, Writer, schema};
use ergscope_model::{DeviceInfo, NoticeKind, SpanKind, TrackKind};
use ergscope_protocol::record::Uuid;

use crate::frames::Frames;
use crate::nesting::Rows;
use crate::programs::Programs;

const PART_ROWS: usize = 256 * 1024;

/// A GPU as one process sees it through one API.
pub struct Device {
    pub info: DeviceInfo,
    pub gpu: Option<u32>,
    /// `None` until it has been given work.
    pub ergs: Option<u64>,
}

#[derive(Default)]
pub struct Tables {
    /// Times in tables count from here.
    pub origin_ns: u64,
    pub rows: Rows,
    pub spans: Vec<schema::Span>,
    pub stalls: Vec<schema::Stall>,
    pub tracks: Vec<schema::Track>,
    pub devices: Vec<Device>,
    pub programs: Programs,
    pub frames: Frames,
    pub notices: BTreeMap<(NoticeKind, String), u64>,
    gpus: Vec<Uuid>,
    is_stale: bool,
}

impl Tables {
    pub fn new(origin_ns: u64) -> Self {
        Self { origin_ns, ..Self::default() }
    }

    pub fn since_origin(&self, ns: u64) -> u64 {
        ns.saturating_sub(self.origin_ns)
    }

    pub fn notice(&mut self, kind: NoticeKind, detail: impl Into<String>, count: u64) {
        *self.notices.entry((kind, detail.into())).or_default() += count;
    }

    /// The number that stands for a GPU in the capture.
    pub fn gpu(&mut self, uuid: Uuid) -> u32 {
        self.gpus.iter().position(|known| *known == uuid).unwrap_or_else(|| {
            self.gpus.push(uuid);
            self.gpus.len() - 1
        }) as u32
    }

    /// Returns its position in `devices`.
    pub fn add_device(&mut self, info: DeviceInfo, uuid: Option<Uuid>) -> usize {
        let gpu = uuid.map(|uuid| self.gpu(uuid));
        self.devices.push(Device { info, gpu, ergs: None });
        self.devices.len() - 1
    }

    pub fn add_track(&mut self, kind: TrackKind, name: String, device: Option<usize>) -> u32 {
        let id = self.tracks.len() as u32;
        let device = device.and_then(|device| self.devices[device].gpu);
        self.tracks.push(schema::Track::new(id, kind, name, device));
        id
    }

    pub fn add_span(
        &mut self,
        track: u32,
        (name, kind): (String, SpanKind),
        start_ns: u64,
        end_ns: u64,
        ergs: std::ops::Range<u32>,
    ) {
        let (first_erg, erg_count) = (!ergs.is_empty()).then(|| (ergs.start, ergs.end - ergs.start)).unzip();
        let start_ns = self.since_origin(start_ns);
        let duration_ns = self.since_origin(end_ns).saturating_sub(start_ns);
        let kind = Some(kind);
        self.spans.push(schema::Span {
            track,
            name,
            start_ns,
            duration_ns,
            first_erg,
            erg_count,
            kind,
            id: None,
        });
    }

    /// Forgets all work, what has been written too.
    pub fn take_back(&mut self) {
        self.rows = Rows::default();
        self.frames = Frames::default();
        self.is_stale = true;
        self.spans.clear();
        self.devices.iter_mut().for_each(|device| device.ergs = None);
    }

    pub fn is_full(&self) -> bool {
        [self.rows.ergs.len(), self.rows.passes.len(), self.spans.len(), self.stalls.len()]
            .iter()
            .any(|&rows| rows >= PART_ROWS)
    }

    pub fn write(&mut self, writer: &mut Writer) -> Result<()> {
        if take(&mut self.is_stale) {
            writer.replace::<schema::Erg>(&[])?;
            writer.replace::<schema::Pass>(&[])?;
            writer.replace::<schema::Span>(&[])?;
            writer.replace::<schema::Frame>(&[])?;
            writer.replace::<schema::CounterSample>(&[])?;
        }
        self.programs.write(writer)?;
        self.frames.blank(&mut self.rows);
        writer.append(&take(&mut self.rows.ergs))?;
        self.rows.first_frame.write(writer, take(&mut self.rows.passes))?;
        writer.append(&take(&mut self.spans))?;
        writer.append(&take(&mut self.stalls))?;
        writer.replace(&self.tracks)?;
        let listed = &mut writer.about().devices;
        for device in self.devices.iter().filter(|device| device.ergs.is_some()) {
            if !listed.contains(&device.info) {
                listed.push(device.info.clone());
            }
        }
        self.frames.write(writer)
    }
}
