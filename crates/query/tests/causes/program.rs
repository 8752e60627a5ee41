//! A simulated CUDA program. Each process has one thread, and one stream that runs its work in order.

use std::collections::HashMap;

use ergscope_capture::builder::{
    CallerHandle, NewCaller, NewErg, NewFrame, NewProcess, NewSpan, NewTrack, ProcessHandle, TrackHandle,
};
use ergscope_capture::{CaptureBuilder, Writer};
use ergscope_model::callers::CallerKind;
use ergscope_model::{About, DeviceInfo, ErgKind, SpanKind, Timing};
use ergscope_query::Analysis;

pub const US: u64 = 1_000;
pub const MS: u64 = 1_000_000;
/// A launch takes this long, and its work can start when it returns.
pub const LAUNCH_NS: u64 = 5 * US;

#[derive(Clone, Copy)]
pub struct Rank {
    pub process: ProcessHandle,
    pub thread: TrackHandle,
    pub samples: TrackHandle,
    pub stream: TrackHandle,
    pub cpu_ns: u64,
    /// When the stream has done all that was launched.
    pub gpu_ns: u64,
}

pub struct Program {
    pub builder: CaptureBuilder,
    pub device: &'static str,
    /// The process that the next calls are made by.
    pub rank: Rank,
    number: u32,
    other_ranks: HashMap<u32, Rank>,
    step_start_ns: u64,
}

pub struct Recorded {
    pub analysis: Analysis,
    _folder: tempfile::TempDir,
}

impl std::ops::Deref for Recorded {
    type Target = Analysis;

    fn deref(&self) -> &Analysis {
        &self.analysis
    }
}

fn add_rank(builder: &mut CaptureBuilder, number: u32) -> Rank {
    let process = builder.add_process(NewProcess { rank: Some(number), ..NewProcess::default() });
    let of_process = |track| NewTrack { process: Some(process), ..track };
    let thread = builder.add_track(of_process(NewTrack::thread("main")));
    let samples = NewTrack { parent: Some(thread), source: Some("samples"), ..NewTrack::thread("samples") };
    let samples = builder.add_track(of_process(samples));
    let stream = builder.add_track(of_process(NewTrack::queue("stream", Some(number))));
    Rank { process, thread, samples, stream, cpu_ns: 0, gpu_ns: 0 }
}

/// Reads `train.py:7:step`, `@lm_head`, `aten::mm` or a list of shapes. A file in a folder is a library's.
fn level(text: &str) -> NewCaller<'_> {
    if let Some(module) = text.strip_prefix('@') {
        return NewCaller::named(CallerKind::Module, module);
    }
    let Some((file, rest)) = text.split_once(':').filter(|(file, _)| file.contains('.')) else {
        let kind = if text.ends_with(']') { CallerKind::Shapes } else { CallerKind::Operator };
        return NewCaller::named(kind, text);
    };
    let (line, name) = rest.split_once(':').unwrap();
    let line = line.parse().ok();
    let kind = if file.ends_with(".py") { CallerKind::Python } else { CallerKind::Native };
    NewCaller { kind, name, file: Some(file), line, is_library: file.contains('/') }
}

impl Program {
    pub fn new() -> Self {
        let mut builder = CaptureBuilder::new();
        let rank = add_rank(&mut builder, 0);
        Self {
            builder,
            device: "NVIDIA H200",
            rank,
            number: 0,
            other_ranks: HashMap::new(),
            step_start_ns: 0,
        }
    }

    /// Records ten steps.
    pub fn of_steps(mut step: impl FnMut(&mut Self, u32)) -> Recorded {
        let mut program = Self::new();
        for number in 0..10 {
            step(&mut program, number);
            program.end_step();
        }
        program.finish()
    }

    pub fn switch_to(&mut self, number: u32) {
        self.other_ranks.insert(self.number, self.rank);
        self.rank =
            self.other_ranks.get(&number).copied().unwrap_or_else(|| add_rank(&mut self.builder, number));
        self.number = number;
    }

    /// A stack has ` > ` between its levels.
    pub fn stack(&mut self, stack: &str) -> Option<CallerHandle> {
        stack.split_terminator(" > ").fold(None, |parent, text| self.builder.add_caller(parent, level(text)))
    }

    /// Makes a call that returns at `end_ns`.
    pub fn call(&mut self, name: &str, end_ns: u64, launched: std::ops::Range<u32>, stack: &str) {
        let span = NewSpan::new(SpanKind::Call, name, self.rank.cpu_ns, end_ns);
        let span = NewSpan { launched, caller: self.stack(stack), ..span };
        self.builder.add_span(self.rank.thread, span);
        self.rank.cpu_ns = end_ns;
    }

    fn enqueue(&mut self, erg: NewErg, duration_ns: u64, stack: &str) -> std::ops::Range<u32> {
        let start_ns = self.rank.gpu_ns.max(self.rank.cpu_ns + LAUNCH_NS);
        self.rank.gpu_ns = start_ns + duration_ns;
        let erg =
            NewErg { start_end_ns: Some((start_ns, self.rank.gpu_ns)), caller: self.stack(stack), ..erg };
        let id = self.builder.add_erg(self.rank.stream, erg);
        id..id + 1
    }

    pub fn launch(&mut self, kernel: &str, duration_ns: u64, stack: &str) {
        let launched = self.enqueue(NewErg::new(ErgKind::Kernel, kernel, None), duration_ns, stack);
        self.call("cudaLaunchKernel", self.rank.cpu_ns + LAUNCH_NS, launched, stack);
    }

    /// A copy of pageable memory returns only when it is done.
    pub fn copy(&mut self, direction: &str, host_memory: &str, duration_ns: u64, stack: &str) {
        let name = format!("Memcpy {direction}");
        let args = format!(r#"{{"bytes":4,"host_memory":"{host_memory}"}}"#);
        let erg = NewErg { args: Some(&args), ..NewErg::new(ErgKind::Copy, &name, None) };
        let launched = self.enqueue(erg, duration_ns, stack);
        let end_ns = if host_memory == "pageable" { self.rank.gpu_ns } else { self.rank.cpu_ns + LAUNCH_NS };
        self.call("cudaMemcpyAsync", end_ns, launched, stack);
    }

    pub fn synchronise(&mut self, stack: &str) {
        self.call("cudaStreamSynchronize", self.rank.gpu_ns.max(self.rank.cpu_ns + US), 0..0, stack);
    }

    /// Works on the CPU, and is sampled every millisecond after the first.
    pub fn work(&mut self, duration_ns: u64, stack: &str) {
        let end_ns = self.rank.cpu_ns + duration_ns;
        for start_ns in (self.rank.cpu_ns + MS..end_ns).step_by(MS as usize) {
            let sample = NewSpan::new(SpanKind::Sample, "sample", start_ns, end_ns.min(start_ns + MS));
            let sample = NewSpan { caller: self.stack(stack), ..sample };
            self.builder.add_span(self.rank.samples, sample);
        }
        self.rank.cpu_ns = end_ns;
    }

    pub fn end_step(&mut self) {
        self.builder.end_frame(NewFrame::new(self.step_start_ns, self.rank.cpu_ns));
        self.step_start_ns = self.rank.cpu_ns;
    }

    pub fn finish(mut self) -> Recorded {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("program.ergs");
        let name = self.device.to_owned();
        let device = DeviceInfo {
            name,
            driver: String::new(),
            api: "CUDA".into(),
            software: false,
            timing: Timing::Erg,
        };
        let mut writer = Writer::create(&path, About { devices: vec![device], ..About::default() }).unwrap();
        self.builder.end_memory(self.rank.cpu_ns);
        self.builder.flush(&mut writer).unwrap();
        writer.finish().unwrap();
        Recorded { analysis: Analysis::open(&path).unwrap(), _folder: folder }
    }
}
