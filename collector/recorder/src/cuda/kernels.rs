//! CUDA kernels as shaders, with their stalls and their code.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use cpp_demangle::Symbol;
use ergscope_capture::schema;
use ergscope_model::driver::{RegisterFile, Resources};
use ergscope_model::{NoticeKind, ProgramId, Stage};
use ergscope_protocol::cuda::{Kernel, Stall, Work, WorkKind};
use ergscope_shader::cubin;

use crate::listen::Process;
use crate::programs::blank_shader;
use crate::tables::Tables;

const WARP_SIZE: u32 = 32;

pub struct Known {
    pub name: String,
    pub program: ProgramId,
    shader: u32,
    symbol: String,
    /// The binary in which it was first sampled.
    binary: Option<u64>,
}

#[derive(Default)]
pub struct Kernels {
    symbols: HashMap<Process, Vec<String>>,
    register_files: HashMap<(Process, u32), RegisterFile>,
    known: Vec<Known>,
    by_key: HashMap<(Process, Kernel), usize>,
    by_hash: HashMap<String, usize>,
    binaries: HashMap<u64, Vec<u8>>,
}

fn demangle(symbol: &str) -> String {
    // A C name such as `f` would be read as a type.
    let parsed = Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"));
    parsed.and_then(|it| it.demangle().ok()).unwrap_or_else(|| symbol.to_owned())
}

impl Kernels {
    pub fn add_device(&mut self, process: Process, number: u32, warps_per_sm: u32) {
        self.register_files.insert((process, number), RegisterFile::nvidia(warps_per_sm));
    }

    pub fn add_symbol(&mut self, process: Process, name: String) {
        self.symbols.entry(process).or_default().push(name);
    }

    pub fn add_binary(&mut self, crc: u64, cubin: Vec<u8>) {
        self.binaries.insert(crc, cubin);
    }

    /// The code is not at hand in every mode, so the hash is of the symbol and of what the kernel needs to run.
    pub fn get(&mut self, tables: &mut Tables, process: Process, device: u32, kernel: Kernel) -> &mut Known {
        let place = *self.by_key.entry((process, kernel)).or_insert_with(|| {
            let Kernel { symbol, registers, static_shared_bytes, local_bytes } = kernel;
            let symbol = self
                .symbols
                .get(&process)
                .and_then(|it| it.get(symbol as usize))
                .cloned()
                .unwrap_or_default();
            let identity =
                format!("{} {symbol} {registers} {static_shared_bytes} {local_bytes}", Stage::Kernel);
            let hash = blake3::hash(identity.as_bytes()).to_hex()[..32].to_owned();
            *self.by_hash.entry(hash.clone()).or_insert_with(|| {
                let name = demangle(&symbol);
                let file = self.register_files.get(&(process, device));
                let (program, shader) = tables.programs.add_whole(schema::Shader {
                    hash: Some(hash),
                    resources: Resources {
                        registers: Some(registers),
                        local_memory_bytes: Some(local_bytes.into()),
                        occupancy_percent: file.and_then(|file| file.occupancy_percent(registers, WARP_SIZE)),
                    },
                    ..blank_shader(Stage::Kernel, name.clone(), symbol.clone())
                });
                self.known.push(Known { name, program, shader, symbol, binary: None });
                self.known.len() - 1
            })
        });
        &mut self.known[place]
    }

    /// `work` is one launch, whose ergs begin at `first_erg`. A graph's kernels all share their launch.
    pub fn add_stalls(
        &mut self,
        tables: &mut Tables,
        process: Process,
        first_erg: u32,
        work: &[Work],
        stalls: Vec<Stall>,
    ) {
        let kernel_of = |(erg, work): (u32, &Work)| match work.kind {
            WorkKind::Kernel { kernel, .. } => Some((erg, kernel)),
            _ => None,
        };
        let launched: Vec<_> = (first_erg..).zip(work).filter_map(kernel_of).collect();
        for stall in stalls {
            let named: Vec<_> = launched.iter().filter(|(_, kernel)| kernel.symbol == stall.symbol).collect();
            let (erg, kernel) = match (&named[..], &launched[..]) {
                (&[&(erg, kernel)], _) | (&[], &[(erg, kernel)]) => (Some(erg), kernel),
                (&[&(_, kernel), ..], _) if named.iter().all(|(_, other)| *other == kernel) => (None, kernel),
                _ => {
                    let samples = stall.samples.iter().map(|(_, samples)| u64::from(*samples)).sum();
                    tables.notice(NoticeKind::LostSamples, "their kernel is not known", samples);
                    continue;
                }
            };
            let known = self.get(tables, process, work[0].stream.device, kernel);
            // A function that the kernel calls, or a namesake in another binary, has offsets of its own.
            let is_own =
                kernel.symbol == stall.symbol && *known.binary.get_or_insert(stall.binary) == stall.binary;
            let shader = known.shader;
            let offset = is_own.then_some(stall.offset);
            let row = |(reason, samples): (std::borrow::Cow<str>, u32)| schema::Stall {
                shader,
                erg,
                offset,
                reason: reason.into_owned(),
                samples,
            };
            tables.stalls.extend(stall.samples.into_iter().map(row));
        }
    }

    pub fn write_code(&self, tables: &mut Tables, disassembler: impl FnOnce() -> Option<PathBuf>) {
        let mut by_binary: BTreeMap<u64, Vec<&Known>> = BTreeMap::new();
        for (binary, known) in self.known.iter().filter_map(|known| Some((known.binary?, known))) {
            by_binary.entry(binary).or_default().push(known);
        }
        let disassembler = (!by_binary.is_empty()).then(disassembler).flatten();
        for (crc, kernels) in by_binary {
            let symbols: Vec<_> = kernels.iter().map(|known| known.symbol.as_str()).collect();
            let listed = self
                .binaries
                .get(&crc)
                .and_then(|cubin| cubin::list(cubin, &symbols, disassembler.as_deref()));
            let Some((listings, problem)) = listed else {
                tables.notice(
                    NoticeKind::UnknownShaders,
                    "the binary of a kernel could not be read",
                    kernels.len() as u64,
                );
                continue;
            };
            if let Some(problem) = problem {
                tables.notice(NoticeKind::NoDisassembly, problem, kernels.len() as u64);
            }
            for (known, listing) in kernels.iter().zip(listings).filter(|(_, it)| !it.instructions.is_empty())
            {
                tables.programs.set_listing(known.shader, &listing);
            }
        }
    }
}
