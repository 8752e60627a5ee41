//! `ergscope doctor`.

mod opengl;
mod program;
mod vulkan;

use std::io::{self, Write};
use std::path::Path;

use anyhow::Result;
use ergscope_cupti::{
    Error, candidates, find_tool, fits_driver, install_command, newest, version_of, version_text,
};
use ergscope_model::counters::STALL_PREFIX;
use ergscope_model::units::counted;
use ergscope_sampler::Gpu;

use crate::terminal::plain;

/// Say what this machine can record, and how to mend the rest
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  ergscope doctor\n  ergscope doctor .venv/bin/python")]
pub struct Args {
    /// A program to be recorded; the Python environment around it is searched too
    program: Option<std::ffi::OsString>,
}

/// The result of one check: what was found, or what is missing and how to get it.
type Check = Result<String, String>;

pub fn run(Args { program }: Args) -> Result<()> {
    let program = program.as_deref();
    let mut out = io::stdout().lock();
    let mut show = |topic: &str, check: Check| {
        let (mark, text) = check.map_or_else(|text| ("missing", text), |text| ("ok", text));
        writeln!(out, "{mark:8}{topic:10}{}", plain(&text))
    };
    if let Some(program) = program {
        show("Program", program::examine(program))?;
    }
    let devices = vulkan::devices();
    show("Vulkan", devices.clone())?;
    if devices.is_ok() {
        vulkan::try_layer().into_iter().try_for_each(|check| show("Layer", check))?;
    }
    show("OpenGL", opengl::libraries())?;
    show("glslang", opengl::compiler())?;
    show("F11", vulkan::key())?;
    let cuptis = candidates(program);
    if cuptis.is_empty() {
        show("CUPTI", Err(format!("{}. CUDA and counters need it.", Error::NotFound)))?;
    }
    for path in &cuptis {
        let version = version_of(path).map_or("an unknown version".to_owned(), version_text);
        let found = format!("{version} at {}", path.display());
        let check = if !path.is_file() {
            Err(format!("ERGSCOPE_CUPTI names {}, which is no file", path.display()))
        } else if !fits_driver(path) {
            Err(format!(
                "{found} needs a newer driver; get one that fits this driver with {}",
                install_command()
            ))
        } else {
            Ok(found)
        };
        show("CUPTI", check)?;
    }
    match ergscope_sampler::gpus() {
        Err(problem) => {
            show("NVIDIA", Err(format!("{problem}. Vulkan and OpenGL programs are still timed.")))?
        }
        Ok(gpus) => {
            for gpu in gpus {
                show("NVIDIA", Ok(format!("GPU {}: {}", gpu.number, gpu.name)))?;
                if let Some(cupti) = newest(&cuptis) {
                    show("Counters", counters(cupti, &gpu))?;
                }
            }
        }
    }
    let advice = "kernels get stalls, but no SASS text; install it with `pip install nvidia-cuda-nvdisasm`";
    Ok(show(
        "nvdisasm",
        find_tool("nvdisasm", program).map(|path| path.display().to_string()).ok_or(advice.into()),
    )?)
}

fn counters(cupti: &Path, gpu: &Gpu) -> Check {
    let (chip, plan) = ergscope_sampler::examine(cupti, gpu).map_err(|error| error.to_string())?;
    let names: Vec<_> = plan.sets.iter().flat_map(|set| &set.counters).map(|counter| &counter.name).collect();
    let stalls: Vec<_> = names.iter().filter_map(|name| name.strip_prefix(STALL_PREFIX)).collect();
    let stalls =
        if stalls.is_empty() { "none; a newer CUPTI may have some".to_owned() } else { stalls.join(", ") };
    let counters = counted(names.len() as u64, "counter");
    let sets = counted(plan.sets.len() as u64, "set");
    Ok(format!("{counters} in {sets} on {chip}. Stall reasons among them: {stalls}"))
}
