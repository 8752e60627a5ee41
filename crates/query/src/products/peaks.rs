//! The peak rates of some GPUs: their datasheets' figures for dense matrices, at the boost clock.

/// The kind of arithmetic that a matrix product uses.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Precision {
    /// float32 without tensor cores.
    Float32,
    /// float32 on tensor cores, which round the inputs.
    Tf32,
    /// float16 or bfloat16.
    Half,
    Float8,
    Other,
}

/// Rates in TFLOP/s.
struct Peaks {
    /// A device's name must have all of these words.
    words: &'static [&'static str],
    float32: f64,
    tf32: Option<f64>,
    half: f64,
    float8: Option<f64>,
}

const fn peaks(
    words: &'static [&'static str],
    float32: f64,
    tf32: Option<f64>,
    half: f64,
    float8: Option<f64>,
) -> Peaks {
    Peaks { words, float32, tf32, half, float8 }
}

/// The first entry that fits a device counts.
#[rustfmt::skip]
const PEAKS: [Peaks; 12] = [
    peaks(&["H100", "NVL"], 60.0, Some(417.5), 835.5, Some(1670.5)),
    peaks(&["H200", "NVL"], 60.0, Some(417.5), 835.5, Some(1670.5)),
    peaks(&["H100", "PCIe"], 51.2, Some(378.0), 756.0, Some(1513.0)),
    peaks(&["H100"], 66.9, Some(494.7), 989.4, Some(1978.9)),
    peaks(&["H200"], 66.9, Some(494.7), 989.4, Some(1978.9)),
    peaks(&["A100"], 19.5, Some(156.0), 312.0, None),
    peaks(&["A10"], 31.2, Some(62.5), 125.0, None),
    peaks(&["L40S"], 91.6, Some(183.0), 362.0, Some(733.0)),
    peaks(&["L4"], 30.3, Some(60.0), 121.0, Some(242.0)),
    peaks(&["T4"], 8.1, None, 65.0, None),
    peaks(&["V100", "SXM2"], 15.7, None, 125.0, None),
    peaks(&["V100", "PCIE"], 14.0, None, 112.0, None),
];

/// NVIDIA's GPUs have TF32 from Ampere on. These parts of a name show such a GPU, where [`PEAKS`] lacks it.
const OTHER_GPUS_WITH_TF32: [&str; 14] = [
    "GeForce RTX 30",
    "GeForce RTX 40",
    "GeForce RTX 50",
    "RTX A",
    "RTX PRO",
    " Ada",
    "A10G",
    "NVIDIA A30",
    "NVIDIA A40",
    "L40",
    "H800",
    "GH200",
    "B200",
    "B300",
];

fn peaks_of(device: &str) -> Option<&'static Peaks> {
    let words: Vec<_> = device.split([' ', '-']).collect();
    PEAKS.iter().find(|peaks| peaks.words.iter().all(|word| words.contains(word)))
}

/// The peak in FLOP/s. A partition of a GPU has an unknown part of it.
pub fn peak_flops_per_s(device: &str, precision: Precision) -> Option<f64> {
    let peaks = peaks_of(device).filter(|_| !device.contains("MIG"))?;
    let teraflops = match precision {
        Precision::Float32 => peaks.float32,
        Precision::Tf32 => peaks.tf32?,
        Precision::Half => peaks.half,
        Precision::Float8 => peaks.float8?,
        Precision::Other => return None,
    };
    Some(teraflops * 1e12)
}

pub fn has_tf32(device: &str) -> bool {
    match peaks_of(device) {
        Some(peaks) => peaks.tf32.is_some(),
        None => OTHER_GPUS_WITH_TF32.iter().any(|part| device.contains(part)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_device_is_known_by_whole_words() {
        for (device, teraflops) in [
            ("NVIDIA H100 80GB HBM3", Some(989.4)),
            ("NVIDIA H100 PCIe", Some(756.0)),
            ("NVIDIA A100-SXM4-40GB", Some(312.0)),
            ("NVIDIA A100-SXM4-40GB MIG 1g.5gb", None),
            ("NVIDIA RTX A1000", None),
            ("NVIDIA L40", None),
        ] {
            assert_eq!(
                peak_flops_per_s(device, Precision::Half),
                teraflops.map(|rate| rate * 1e12),
                "{device}"
            );
        }
        assert!(has_tf32("NVIDIA GeForce RTX 4090") && !has_tf32("Quadro RTX 4000") && !has_tf32("Tesla T4"));
    }
}
