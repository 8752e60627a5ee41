//! Adds CUDA's kernels as programs of one shader, with their stalls and their machine code.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::Arc;

use ergscope_capture::builder::ShaderHandle;
use ergscope_capture::{CaptureBuilder, Listing, schema};
use ergscope_model::{NoticeKind, ProgramId, Stage};
use ergscope_protocol::cuda::{Stall, WorkKind};
use ergscope_shader::cubin;

use super::notices::NoticeTally;
use crate::items::{Kernel, Launch};

/// A kernel that has its rows in the capture.
struct AddedKernel {
    kernel: Arc<Kernel>,
    program: ProgramId,
    shader: ShaderHandle,
    /// The checksum of the cubin in which the kernel was first sampled.
    cubin: Option<u64>,
}

/// A kernel erg of one launch.
#[derive(Clone, Copy)]
struct KernelRun<'a> {
    erg: u32,
    /// The number by which the probe names the kernel's symbol.
    symbol: u32,
    kernel: &'a Arc<Kernel>,
}

#[derive(Default)]
pub struct Kernels {
    /// The kernels that have run, by [`Kernel::number`].
    added: BTreeMap<usize, AddedKernel>,
    cubins: HashMap<u64, Arc<[u8]>>,
}

/// Finds the run that a stall belongs to, and whether it is certainly that erg and not another of the same kernel.
/// All kernels of a graph share their launch.
fn run_of_stall<'a>(stall: &Stall, runs: &[KernelRun<'a>]) -> Option<(KernelRun<'a>, bool)> {
    let namesakes: Vec<_> = runs.iter().copied().filter(|run| run.symbol == stall.symbol).collect();
    match (&namesakes[..], runs) {
        // A stall with another symbol lies in a function that the only kernel has called.
        (&[run], _) | (&[], &[run]) => Some((run, true)),
        (&[run, ..], _) if namesakes.iter().all(|other| other.kernel.number == run.kernel.number) => {
            Some((run, false))
        }
        _ => None,
    }
}

impl Kernels {
    pub fn add_cubin(&mut self, crc: u64, bytes: Arc<[u8]>) {
        self.cubins.insert(crc, bytes);
    }

    pub fn program(&mut self, builder: &mut CaptureBuilder, kernel: &Arc<Kernel>) -> ProgramId {
        self.get_or_add(builder, kernel).program
    }

    fn get_or_add(&mut self, builder: &mut CaptureBuilder, kernel: &Arc<Kernel>) -> &mut AddedKernel {
        self.added.entry(kernel.number).or_insert_with(|| {
            let resources = kernel.resources;
            let program = builder.add_program(None);
            let shader = builder.add_shader(schema::Shader {
                hash: Some(kernel.hash.clone()),
                resources,
                ..schema::Shader::new(Stage::Kernel, kernel.name.clone(), kernel.symbol.clone())
            });
            builder.add_program_shader(schema::ProgramShader {
                resources,
                ..schema::ProgramShader::new(program, shader.id())
            });
            AddedKernel { kernel: Arc::clone(kernel), program, shader, cubin: None }
        })
    }

    /// Adds the stalls of a launch whose ergs have the ids from `first_erg` on.
    pub fn add_stalls(
        &mut self,
        builder: &mut CaptureBuilder,
        launch: &Launch,
        first_erg: u32,
        notices: &mut NoticeTally,
    ) {
        if launch.stalls.is_empty() {
            return;
        }
        let mut runs = Vec::new();
        for (id, erg) in (first_erg..).zip(&launch.ergs) {
            if let (WorkKind::Kernel { kernel: description, .. }, Some(kernel)) =
                (&erg.activity.kind, &erg.kernel)
            {
                runs.push(KernelRun { erg: id, symbol: description.symbol, kernel });
            }
        }

        for stall in &launch.stalls {
            let Some((run, is_certain)) = run_of_stall(stall, &runs) else {
                let samples = stall.samples.iter().map(|(_, samples)| u64::from(*samples)).sum();
                notices.add(NoticeKind::LostSamples, "their kernel is not known", samples);
                continue;
            };
            let added = self.get_or_add(builder, run.kernel);
            // A function that the kernel calls, or a namesake in another cubin, has offsets of its own.
            let is_in_kernel =
                run.symbol == stall.symbol && *added.cubin.get_or_insert(stall.binary) == stall.binary;
            for (reason, samples) in &stall.samples {
                builder.add_stall(schema::Stall {
                    shader: added.shader.id(),
                    erg: is_certain.then_some(run.erg),
                    offset: is_in_kernel.then_some(stall.offset),
                    reason: reason.to_string(),
                    samples: *samples,
                });
            }
        }
    }

    /// Returns the machine code of the kernels that were sampled.
    pub fn disassemble(
        &self,
        find_disassembler: impl FnOnce() -> Option<PathBuf>,
        notices: &mut NoticeTally,
    ) -> Vec<(ShaderHandle, Listing)> {
        let mut by_cubin: BTreeMap<u64, Vec<&AddedKernel>> = BTreeMap::new();
        for added in self.added.values() {
            if let Some(crc) = added.cubin {
                by_cubin.entry(crc).or_default().push(added);
            }
        }
        let disassembler = if by_cubin.is_empty() { None } else { find_disassembler() };

        let mut all_listings = Vec::new();
        for (crc, kernels) in by_cubin {
            let symbols: Vec<_> = kernels.iter().map(|added| added.kernel.symbol.as_str()).collect();
            let listed =
                self.cubins.get(&crc).and_then(|bytes| cubin::list(bytes, &symbols, disassembler.as_deref()));
            let Some((listings, problem)) = listed else {
                notices.add(
                    NoticeKind::UnknownShaders,
                    "the binary of a kernel could not be read",
                    kernels.len() as u64,
                );
                continue;
            };
            if let Some(problem) = problem {
                notices.add(NoticeKind::NoDisassembly, problem, kernels.len() as u64);
            }
            let shaders = kernels.iter().map(|added| added.shader);
            all_listings
                .extend(shaders.zip(listings).filter(|(_, listing)| !listing.instructions.is_empty()));
        }
        all_listings
    }
}
