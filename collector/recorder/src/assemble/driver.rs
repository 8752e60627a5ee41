//! Finds registers and local memory among the statistics that each driver names in its own way.

use ergscope_model::driver::{DriverStatistic, Resources};
use ergscope_protocol::record::Executable;

/// The statistic that holds a driver's local memory, in bytes.
#[derive(Clone, Copy)]
enum LocalMemory {
    PerThread(&'static str),
    PerWarp(&'static str),
    NotReported,
}

/// Each driver's statistic of registers, and that of local memory. The first row whose registers a driver has is taken.
const STATISTIC_NAMES: [(&str, LocalMemory); 9] = [
    // NVIDIA
    ("Register Count", LocalMemory::PerThread("Local Memory Size")),
    // RADV
    ("VGPRs", LocalMemory::PerWarp("Scratch size")),
    // ANV
    ("Max live registers", ANV_SCRATCH),
    ("GRF registers", ANV_SCRATCH),
    // NVK
    ("Number of GPRs", LocalMemory::PerThread("SLM size")),
    // Turnip, and Mali's Bifrost and Valhall
    ("Registers used", LocalMemory::NotReported),
    // Mali's Midgard
    ("Registers", LocalMemory::NotReported),
    // Asahi
    ("GPRs", LocalMemory::PerThread("Scratch")),
    // PowerVR
    ("Temp count", LocalMemory::PerThread("Scratch size")),
];
/// Older versions of ANV have this statistic, but no count of registers.
const ANV_SCRATCH: LocalMemory = LocalMemory::PerWarp("Scratch Memory Size");

fn resources(executable: &Executable) -> Resources {
    let Executable { statistics, warp_size, register_file, .. } = executable;
    let number = |name: &str| {
        statistics
            .iter()
            .find(|statistic| statistic.name.eq_ignore_ascii_case(name))?
            .value
            .parse::<u64>()
            .ok()
    };
    let (registers, local_memory) = STATISTIC_NAMES
        .into_iter()
        .find_map(|(name, local_memory)| Some((u32::try_from(number(name)?).ok()?, local_memory)))
        .unzip();
    let local_memory_bytes = match local_memory.unwrap_or(ANV_SCRATCH) {
        // NVIDIA fills only the low half of its value.
        LocalMemory::PerThread(name) => number(name).map(|bytes| bytes & u64::from(u32::MAX)),
        LocalMemory::PerWarp(name) if *warp_size > 0 => {
            number(name).map(|bytes| bytes.div_ceil((*warp_size).into()))
        }
        LocalMemory::PerWarp(_) | LocalMemory::NotReported => None,
    };
    let occupancy_percent = register_file
        .zip(registers)
        .and_then(|(file, registers)| file.occupancy_percent(registers, *warp_size));
    Resources { registers, local_memory_bytes, occupancy_percent }
}

/// What the driver says of one stage of a program.
#[derive(Default)]
pub struct Compiled {
    pub resources: Resources,
    pub statistics: Vec<DriverStatistic>,
    pub text: String,
}

/// Sums up the executables that hold one stage.
pub fn compiled(executables: &[&Executable]) -> Compiled {
    let mut all = Compiled::default();
    for executable in executables {
        all.resources = all.resources.worst(resources(executable));
        let prefix = if executables.len() > 1 { format!("{}: ", executable.name) } else { String::new() };
        let named = |statistic: &DriverStatistic| DriverStatistic {
            name: format!("{prefix}{}", statistic.name),
            ..statistic.clone()
        };
        all.statistics.extend(executable.statistics.iter().map(named));
        // Mesa's last form is the machine code, which is the one that people look for.
        for (form, text) in executable.texts.iter().rev() {
            all.text += &format!("; ── {}: {form} ──\n{}\n\n", executable.name, text.trim_end());
        }
    }
    all
}

#[cfg(test)]
mod tests {
    use ergscope_model::driver::RegisterFile;

    use super::*;

    fn executable(warp_size: u32, pairs: &[(&str, u64)]) -> Executable {
        let statistic = |&(name, value): &(&str, u64)| DriverStatistic {
            name: name.into(),
            description: String::new(),
            value: value.to_string(),
        };
        let statistics = pairs.iter().map(statistic).collect();
        let name = format!("SIMD{warp_size}");
        Executable { name, stages: Vec::new(), warp_size, register_file: None, statistics, texts: Vec::new() }
    }

    fn figures(executables: &[&Executable]) -> (Option<u32>, Option<u64>, Option<f32>) {
        let found = compiled(executables).resources;
        (found.registers, found.local_memory_bytes, found.occupancy_percent)
    }

    #[test]
    fn each_driver_is_read_per_thread_and_an_unknown_one_is_not_guessed() {
        let nvidia = executable(32, &[("Register Count", 64), ("Local Memory Size", (16 << 32) + 48)]);
        let nvidia = Executable { register_file: Some(RegisterFile::nvidia(64)), ..nvidia };
        assert_eq!(figures(&[&nvidia]), (Some(64), Some(48), Some(50.0)));
        let anv =
            |width, live| executable(width, &[("Max live registers", live), ("Scratch Memory Size", 1024)]);
        assert_eq!(figures(&[&anv(8, 40), &anv(16, 70)]), (Some(70), Some(128), None));
        assert_eq!(compiled(&[&anv(8, 40), &anv(16, 70)]).statistics[2].name, "SIMD16: Max live registers");
        assert_eq!(figures(&[&executable(4, &[("Work registers", 9)])]), (None, None, None));
    }

    /// The names are those of Mesa's `shader_stats.xml` and of NVK. The values are made up.
    #[test]
    fn the_registers_of_mesas_other_drivers_are_found() {
        for (driver, statistics, local_bytes) in [
            ("NVK", [("Number of GPRs", 24), ("SLM size", 64)], Some(64)),
            ("older NVK", [("Number of GPRs", 24), ("SLM Size", 64)], Some(64)),
            ("Turnip", [("Half-registers used", 3), ("Registers used", 24)], None),
            ("Valhall", [("Uniforms used", 3), ("Registers used", 24)], None),
            ("Midgard", [("Registers", 24), ("Threads", 4)], None),
            ("Asahi", [("GPRs", 24), ("Scratch", 64)], Some(64)),
            ("PowerVR", [("Temp count", 24), ("Scratch size", 64)], Some(64)),
        ] {
            assert_eq!(figures(&[&executable(32, &statistics)]), (Some(24), local_bytes, None), "{driver}");
        }
    }
}
