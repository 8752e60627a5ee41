//! Writes launches as ergs, and kernels as shaders.

use std::collections::{HashMap, HashSet};

use ergscope_capture::builder::ShaderHandle;
use ergscope_capture::schema;
use ergscope_model::driver::{RegisterFile, Resources};
use ergscope_model::{ErgKind, PassKind, Statistic, Timing};
use serde_json::{Value, json};

use super::code;
use super::launches::{Launch, STRAY_LINES};
use crate::Result;
use crate::import::build::{Erg, Outline, Output, to_ns};
use crate::import::formats::nvidia_metrics::{Counters, REGISTERS};
use crate::import::input::Source;

/// The limit on the launches of a summary, a few bytes of which can ask for any number.
const MAX_SUMMED_LAUNCHES: f64 = 2e6;
const MAX_REASONS: usize = 200;

pub struct Kernels {
    outline: Outline,
    counters: Counters,
    /// The NVTX ranges around the last launch.
    ranges: Vec<String>,
    summed_launches: f64,
    /// The ergs of each shader, kept only if a source page will need them.
    ergs: Option<HashMap<ShaderHandle, Vec<u32>>>,
    names: HashMap<String, ShaderHandle>,
}

/// The warp slots of an SM, by its compute capability.
fn warps_per_sm(capability: &str) -> Option<u32> {
    match capability.replace(',', ".").trim_end_matches(".0") {
        "7.5" => Some(32),
        "8.6" | "8.7" | "8.9" | "12" | "12.1" => Some(48),
        "6" | "6.1" | "7" | "7.2" | "8" | "9" | "10" | "10.3" => Some(64),
        _ => None,
    }
}

/// Parses the size of a grid or a block, such as `(256, 1, 1)`.
fn sides(cell: &str) -> Option<Vec<u64>> {
    cell.strip_prefix('(')?.strip_suffix(')')?.split(',').map(|side| side.trim().parse().ok()).collect()
}

/// Lists the NVTX ranges in a cell. It has the thread, and then each range in quotes: its domain, its name and six more
/// fields.
fn range_names(cell: &str) -> Vec<String> {
    let name = |range: &str| Some(range.split_once(':')?.1.rsplitn(7, ':').nth(6)?.to_owned());
    cell.split('"').filter_map(name).collect()
}

/// A data frame saves a column of whole numbers with decimals, such as `7.0`.
fn id_in(cell: &str) -> Option<u64> {
    cell.parse::<f64>().ok().filter(|id| *id >= 0.0 && id.fract() == 0.0).map(|id| id as u64)
}

fn args(launch: &Launch) -> Value {
    let whole = |key| launch.metrics.get(key).map(|value| value.round() as u64);
    let mut args = json!({
        "id": (launch.invocations.is_none() && launch.line > 0).then_some(launch.id),
        "grid": sides(&launch.grid),
        "block": sides(&launch.block),
        "stream": id_in(&launch.stream),
        "device": id_in(&launch.device),
        "registers": whole(REGISTERS),
        "static_shared_bytes": whole("launch__shared_mem_per_block_static"),
        "dynamic_shared_bytes": whole("launch__shared_mem_per_block_dynamic"),
        "mean_of_launches": launch.invocations.map(|count| count as u64),
        "shortest_ns": launch.extremes_ns.and_then(|(shortest, _)| to_ns(shortest, 1.0)),
        "longest_ns": launch.extremes_ns.and_then(|(_, longest)| to_ns(longest, 1.0)),
    });
    if let Some(fields) = args.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    args
}

fn describe_program_and_device(launch: &Launch, out: &mut Output) {
    if out.about().program.is_empty() {
        out.set_program(&launch.program);
    }
    // The column "Device" has a name in some versions, and a number in others.
    let mut names = [&launch.device_name, &launch.device].into_iter();
    let name = names.find(|name| name.contains(char::is_alphabetic));
    out.add_device(name.map_or("NVIDIA GPU", String::as_str), "", "CUDA", Timing::Erg);
}

fn resources(launch: &Launch) -> Resources {
    const WARP_SIZE: u32 = 32;
    let registers = launch.metrics.get(REGISTERS).map(|count| count.round() as u32);
    let file = warps_per_sm(&launch.capability).map(RegisterFile::nvidia);
    let occupancy_percent =
        file.zip(registers).and_then(|(file, count)| file.occupancy_percent(count, WARP_SIZE));
    Resources { registers, occupancy_percent, local_memory_bytes: None }
}

fn thread_count(launch: &Launch) -> Option<u64> {
    sides(&launch.grid)
        .zip(sides(&launch.block))
        .and_then(|(grid, block)| grid.into_iter().chain(block).try_fold(1, u64::checked_mul))
        .or(launch.metrics.get("launch__thread_count").map(|count| count as u64))
}

impl Kernels {
    pub fn new(out: &mut Output, has_code: bool) -> Result<Self> {
        let outline = Outline::new(out, "Kernels")?;
        let ergs = has_code.then(HashMap::new);
        Ok(Self {
            outline,
            counters: Counters::default(),
            ranges: Vec::new(),
            summed_launches: 0.0,
            ergs,
            names: HashMap::new(),
        })
    }

    /// Says what is wrong with a launch, if anything.
    pub fn check(&self, launch: &Launch) -> Option<String> {
        let count = launch.invocations.unwrap_or(1.0);
        if count < 1.0 || count.fract() != 0.0 {
            return Some(format!("{count} is no number of launches"));
        }
        if launch.invocations.is_some() && self.summed_launches + count > MAX_SUMMED_LAUNCHES {
            return Some("the summary is of more than two million launches".to_owned());
        }
        let ns = launch.metrics.duration_ns().filter(|ns| to_ns(*ns, count).is_none())?;
        Some(format!("its kernel cannot have taken {ns:e} ns"))
    }

    /// Ends the passes of the ranges that the next launch has left, and begins those of its new ones.
    fn enter_ranges(&mut self, ranges: Vec<String>, out: &mut Output) -> Result<()> {
        let kept = self.ranges.iter().zip(&ranges).take_while(|(open, range)| open == range).count();
        self.outline.close_to(out, kept)?;
        for name in &ranges[kept..] {
            self.outline.open(out, PassKind::Range, name, None)?;
        }
        self.ranges = ranges;
        Ok(())
    }

    /// Writes a launch as an erg, or a summary's row as one erg for each of its launches.
    pub fn add(&mut self, out: &mut Output, launch: &Launch) -> Result<()> {
        describe_program_and_device(launch, out);
        self.enter_ranges(range_names(&launch.ranges), out)?;
        let (program, shader) = out.kernel(&launch.kernel, resources(launch));
        let threads = thread_count(launch);
        let statistics = threads.map(|count| (Statistic::ComputeInvocations, count)).into_iter().collect();

        let count = launch.invocations.map_or(1, |count| count as u32);
        let mean_ns = launch.metrics.duration_ns();
        self.summed_launches += launch.invocations.unwrap_or(0.0);
        let mut args = args(launch);
        let start_ns = self.outline.now_ns;
        if mean_ns.is_none() {
            out.caveat(
                "Launches have no time unless gpu__time_duration.sum, or \"Duration\", was collected",
                count.into(),
            );
        }

        // A duration that rounds to 0 ns cannot hold a sample.
        let is_sampled = mean_ns.is_some_and(|ns| ns >= 0.5);
        let plain_args = args.to_string();
        if !is_sampled {
            launch.metrics.keep_in(&mut args, out);
        }
        for number in 1..=count {
            // Each end is rounded, not each duration, so that the sum is right.
            let end_ns = mean_ns.and_then(|ns| to_ns(ns, number.into()));
            let duration_ns = end_ns.map(|ns| start_ns + ns - self.outline.now_ns);
            let args = Some(if number == 1 { args.to_string() } else { plain_args.clone() });
            let erg = Erg::new(ErgKind::Kernel, &launch.kernel, duration_ns);
            let (id, _) = self
                .outline
                .erg(out, Erg { program: Some(program), args: args.map(Into::into), statistics, ..erg })?;
            if let Some(ergs) = &mut self.ergs {
                ergs.entry(shader).or_default().push(id);
            }
        }

        if self.ergs.is_some() {
            self.names.insert(launch.kernel.clone(), shader);
        }
        if is_sampled {
            self.counters.write(out, &launch.metrics, (start_ns, self.outline.now_ns - start_ns), count)?;
        }
        Ok(())
    }

    /// Adds the code and the stalls of the source pages. Those have no ids, so a kernel's blocks go to its launches
    /// only if they are as many.
    pub fn finish(mut self, out: &mut Output, code_pages: &[&Source]) -> Result<()> {
        let has_launches = !self.names.is_empty();
        // For each kernel, this has the first page that lists it, and the number of its blocks there.
        let mut blocks = HashMap::<String, (usize, usize)>::new();
        for (page, source) in code_pages.iter().enumerate() {
            code::read(source, |block| {
                // Two views of one kernel have the same samples.
                let (owner, count) = blocks.entry(block.kernel.clone()).or_insert((page, 0));
                *count += usize::from(*owner == page);
                if has_launches || *owner != page {
                    return Ok(());
                }
                self.add(out, &Launch { kernel: block.kernel.clone(), ..Launch::default() })
            })?;
        }

        let ergs = self.ergs.unwrap_or_default();
        let mut written = HashMap::new();
        let mut reasons = HashSet::new();
        let mut sampled = HashSet::new();
        for (page, source) in code_pages.iter().enumerate() {
            let (copies, stray_lines) = code::read(source, |block| {
                let in_this_page = blocks.get(&block.kernel).filter(|(owner, _)| *owner == page);
                let Some((&(_, count), &shader)) = in_this_page.zip(self.names.get(&block.kernel)) else {
                    out.skip("source tables of kernels that no launch names, or that an earlier file had", 1);
                    return Ok(());
                };
                let position: &mut usize = written.entry(shader).or_default();
                let erg =
                    ergs.get(&shader).filter(|ids| ids.len() == count).and_then(|ids| ids.get(*position));
                *position += 1;
                match *position {
                    1 => out.set_listing(shader, &block.listing()),
                    2 => out.caveat(
                        "The samples of a kernel's launches are added up, though their intervals may differ",
                        1,
                    ),
                    _ => {}
                }
                for (offset, reason, samples) in block.samples() {
                    if reasons.insert(reason.to_owned()) && reasons.len() > MAX_REASONS {
                        return Err(source.error("it has more than 200 stall reasons"));
                    }
                    sampled.insert(shader);
                    out.add_stall(schema::Stall {
                        shader: shader.id(),
                        erg: erg.copied(),
                        offset,
                        reason: reason.to_owned(),
                        samples,
                    })?;
                }
                Ok(())
            })?;
            out.skip("source tables that repeat the one before", copies);
            out.skip(STRAY_LINES, stray_lines);
        }
        if !sampled.is_empty() {
            let unsampled = ergs.len().saturating_sub(sampled.len()) as u64;
            out.caveat(
                "Stalls are those of the source page, which has no samples of some kernels",
                unsampled,
            );
        }
        self.outline.close_to(out, 0)
    }
}
