//! Runs a program frame by frame, and reports what it did.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::crash::CrashOptions;
use crate::frame::Frame;
use crate::gpu::{Commands, ErgCounts, Gpu, Image, Recorded, Submit};
use crate::read_back::ReadBack;

/// The frame that RenderDoc captures. Frame 0 also holds the program's set-up.
const RENDERDOC_FRAME: u32 = 1;

type RecordFrame = Box<dyn FnMut(&mut Frame) -> Result<()>>;
type AddToReport = Box<dyn FnOnce(&Gpu, &mut Value) -> Result<()>>;

pub struct Program {
    /// An RGBA8 image that every frame leaves in `TRANSFER_SRC_OPTIMAL`.
    output: Image,
    record_frame: RecordFrame,
    /// These commands run first in frame 0's submit.
    pub set_up: Option<Recorded>,
    pub submit: Submit,
    /// This is called after the last frame.
    pub add_to_report: AddToReport,
}

impl Program {
    pub fn new(output: Image, record_frame: impl FnMut(&mut Frame) -> Result<()> + 'static) -> Self {
        let record_frame = Box::new(record_frame);
        Self {
            output,
            record_frame,
            set_up: None,
            submit: Submit::Plain,
            add_to_report: Box::new(|_, _| Ok(())),
        }
    }

    /// Creates a program whose frame is a single command buffer.
    pub fn single(output: Image, record: impl Fn(&mut Commands) + 'static) -> Self {
        Self::new(output, move |frame| frame.record(&record))
    }

    /// Adds a field whose value is known before the first frame.
    pub fn reporting(mut self, name: &'static str, value: impl Into<Value> + 'static) -> Self {
        self.add_to_report = Box::new(move |_, report| {
            report[name] = value.into();
            Ok(())
        });
        self
    }
}

/// How long a program runs, and how it ends.
#[derive(Clone, Copy)]
pub struct Run<'a> {
    pub frames: u32,
    pub image: Option<&'a Path>,
    pub crash: CrashOptions,
}

impl<'a> Run<'a> {
    const ENDLESS: u32 = u32::MAX;

    pub fn new(frames: u32, image: Option<&'a Path>, crash: CrashOptions) -> Self {
        Self { frames: if frames == 0 { Self::ENDLESS } else { frames }, image, crash }
    }
}

pub fn run(gpu: &Gpu, program: Option<Program>, Run { frames, image, crash }: Run) -> Result<Value> {
    let Some(mut program) = program else {
        ensure!(image.is_none(), "this program draws nothing: leave out --image");
        return Ok(report(gpu, &[], ErgCounts::NONE, 0));
    };
    let read_back = image.map(|path| ReadBack::new(gpu, program.output, path)).transpose()?;
    let fence = gpu.fence()?;
    let mut frame_wall_ns = Vec::new();
    let mut ergs = ErgCounts::NONE;
    let mut submits = 0;
    for index in 0..frames {
        let mut frame = Frame::new(gpu, index, index + 1 == frames, program.submit, program.set_up.take());
        if index == RENDERDOC_FRAME {
            crate::renderdoc::mark(true);
        }
        (program.record_frame)(&mut frame)?;
        let last = read_back
            .as_ref()
            .filter(|_| frame.is_last || frames == Run::ENDLESS)
            .map(|read_back| read_back.commands);
        let wall = frame.finish(last, fence).with_context(|| format!("frame {index} failed"))?;
        if index == RENDERDOC_FRAME {
            crate::renderdoc::mark(false);
        }

        if frame.is_steady || index == 0 {
            ergs = frame.ergs;
            submits = frame.submits;
        }
        if frames != Run::ENDLESS {
            frame_wall_ns.push(u64::try_from(wall.as_nanos())?);
        } else if let Some((read_back, path)) = read_back.as_ref().zip(image) {
            // Writing every frame would leave a GPU so idle that it lowers its clock.
            if !path.exists() {
                read_back.save(gpu)?;
            }
            if Path::new(&format!("{}.end", path.display())).exists() {
                break;
            }
        }
        crash.after_frame(index);
    }
    if let Some(read_back) = read_back {
        read_back.save(gpu)?;
    }
    let mut report = report(gpu, &frame_wall_ns, ergs, submits);
    (program.add_to_report)(gpu, &mut report)?;
    Ok(report)
}

pub fn report(gpu: &Gpu, frame_wall_ns: &[u64], ergs: ErgCounts, submits: u32) -> Value {
    json!({
        "device": gpu.name,
        "software": gpu.software,
        "frame_wall_ns": frame_wall_ns,
        "ergs_per_frame": ergs.by_kind(),
        "commands_per_frame": ergs.by_command(),
        "submits_per_frame": submits,
    })
}
