//! Matrix products: which ergs belong to one, how many operations it has, and how fast the device could do them.

mod peaks;
mod shapes;

use std::ops::AddAssign;

use ergscope_index::{ErgGroup, Index, Ranges, TimeSum, optional_id};
use ergscope_model::ErgKind;
use ergscope_model::callers::CallerKind;
pub(crate) use peaks::{Precision, has_tf32, peak_flops_per_s};
use rustc_hash::FxHashMap;
pub(crate) use shapes::Product;

use crate::Analysis;

/// The kernels of cuBLAS, CUTLASS, Triton and rocBLAS that multiply matrices have one of these in their names.
const MULTIPLYING_KERNELS: [&str; 6] = ["gemm", "gemv", "nvjet", "cijk_", "triton_tem", "dot_kernel"];
/// These kernels only add up the parts of a product.
const REDUCING_KERNELS: [&str; 4] = ["splitkreduce", "reducesplitk", "split_k_kernel", "postgsu"];
/// A kernel that is this many times shorter than another of the same call only does a remainder.
const REMAINDER_FACTOR: u64 = 4;
/// The kernels that multiply float32 without tensor cores have one of these in their names.
const PLAIN_FLOAT32_KERNELS: [&str; 3] = ["simt", "ffma", "sgemm"];
/// `tss` is how cuBLAS's `nvjet` kernels say TF32, and `s1688` is an instruction of the tensor cores.
const TF32_KERNELS: [&str; 4] = ["tf32", "tensorop", "s1688", "_tss_"];

fn has_any(text: &str, parts: &[&str]) -> bool {
    parts.iter().any(|part| text.contains(part))
}

/// A kernel's name in small letters.
pub(crate) fn kernel_name(index: &Index, group: &ErgGroup) -> Option<String> {
    let class = index.class(group);
    (class.kind == ErgKind::Kernel).then(|| index.catalog.commands[class.command.index()].to_lowercase())
}

pub(crate) fn multiplies(kernel: &str) -> bool {
    has_any(kernel, &MULTIPLYING_KERNELS) && !has_any(kernel, &REDUCING_KERNELS)
}

/// How a kernel multiplies float32, if its name says so.
pub(crate) fn float32_precision(kernel: &str) -> Option<Precision> {
    if has_any(kernel, &TF32_KERNELS) {
        Some(Precision::Tf32)
    } else {
        has_any(kernel, &PLAIN_FLOAT32_KERNELS).then_some(Precision::Float32)
    }
}

fn precision_of(product: &Product, kernel: &str) -> Precision {
    match product.data_type.as_str() {
        "float16" | "bfloat16" => Precision::Half,
        "float32" => float32_precision(kernel).unwrap_or(Precision::Other),
        other if other.starts_with("float8") => Precision::Float8,
        _ => Precision::Other,
    }
}

/// What the ergs of one group do for a product.
pub(crate) struct ProductWork {
    pub product: Product,
    pub precision: Precision,
    /// Whether each erg stands for one call of the operator. The others prepare it, or finish it.
    pub is_main: bool,
    peak_flops_per_s: Option<f64>,
}

/// The work of each group of ergs that a product with known shapes launched, by the group's number.
pub(crate) type Products = FxHashMap<u32, ProductWork>;

/// A group of one call site's ergs.
struct Member {
    group: u32,
    /// It is empty for a copy or a clear.
    kernel: String,
    mean_ns: u64,
}

/// The groups whose ergs each stand for a call. A call site may have several, as a backward pass has for two products
/// of one shape.
fn main_groups(members: &[Member]) -> Vec<u32> {
    let multiplying = || members.iter().filter(|member| multiplies(&member.kernel));
    match multiplying().map(|member| member.mean_ns).max() {
        Some(longest_ns) => {
            let main = multiplying().filter(|member| member.mean_ns * REMAINDER_FACTOR >= longest_ns);
            main.map(|member| member.group).collect()
        }
        None => {
            let kernels = members.iter().filter(|member| !member.kernel.is_empty());
            let longest = kernels.clone().max_by_key(|member| member.mean_ns).map(|member| &member.kernel);
            kernels.filter(|member| Some(&member.kernel) == longest).map(|member| member.group).collect()
        }
    }
}

fn find_products(index: &Index, device: Option<&str>) -> Products {
    let tree = index.call_tree();
    let totals = index.group_totals(&Ranges::from(0..index.erg_count()));
    let mut members_by_site: FxHashMap<u32, Vec<Member>> = FxHashMap::default();
    for (number, group) in (0..).zip(index.groups()) {
        let is_shapes = |&level: &u32| tree.node(level).kind == CallerKind::Shapes;
        let caller =
            optional_id(group.caller).filter(|&caller| tree.attribution(Some(caller)).shapes.is_some());
        let Some(site) = tree.stack(caller).find(is_shapes) else { continue };
        let mean_ns = totals.sums[group.first_sum as usize] / u64::from(group.ergs.max(1));
        let kernel = kernel_name(index, group).unwrap_or_default();
        members_by_site.entry(site).or_default().push(Member { group: number, kernel, mean_ns });
    }

    let mut products = Products::default();
    for (site, members) in members_by_site {
        let operator = tree.attribution(Some(site)).operator;
        let Some(product) = operator.and_then(|operator| Product::of(tree.name(operator), tree.name(site)))
        else {
            continue;
        };
        let main = main_groups(&members);
        for Member { group, kernel, .. } in members {
            let precision = precision_of(&product, &kernel);
            let peak_flops_per_s = device.and_then(|device| peak_flops_per_s(device, precision));
            let work = ProductWork {
                product: product.clone(),
                precision,
                is_main: main.contains(&group),
                peak_flops_per_s,
            };
            products.insert(group, work);
        }
    }
    products
}

/// The operations and the time of some products.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Rate {
    flops: f64,
    ns: u64,
    /// The time that the operations would take at the peak.
    ideal_s: f64,
    lacks_a_peak: bool,
}

impl Rate {
    /// The part of some ergs of one group. Ergs without a time have none.
    pub fn of(work: &ProductWork, ergs: TimeSum) -> Self {
        let calls = if work.is_main { ergs.count - ergs.untimed } else { 0 };
        let flops = f64::from(calls) * work.product.flops();
        Self {
            flops,
            ns: ergs.ns,
            ideal_s: work.peak_flops_per_s.map_or(0.0, |peak| flops / peak),
            lacks_a_peak: calls > 0 && work.peak_flops_per_s.is_none(),
        }
    }

    pub fn flops(self) -> Option<f64> {
        (self.flops > 0.0).then_some(self.flops)
    }

    fn seconds(self) -> Option<f64> {
        (self.ns > 0 && self.flops > 0.0).then_some(self.ns as f64 / 1e9)
    }

    pub fn flops_per_s(self) -> Option<f64> {
        Some(self.flops / self.seconds()?)
    }

    pub fn percent_of_peak(self) -> Option<f64> {
        Some(100.0 * self.ideal_s / self.seconds().filter(|_| !self.lacks_a_peak)?)
    }
}

impl AddAssign for Rate {
    fn add_assign(&mut self, other: Self) {
        self.flops += other.flops;
        self.ns += other.ns;
        self.ideal_s += other.ideal_s;
        self.lacks_a_peak |= other.lacks_a_peak;
    }
}

impl Analysis {
    /// The name of the capture's GPUs, if they all have the same.
    pub(crate) fn device_name(&self) -> Option<&str> {
        let (first, others) = self.capture.manifest().about.devices.split_first()?;
        others.iter().all(|other| other.name == first.name).then_some(&first.name)
    }

    pub(crate) fn products(&self) -> &Products {
        self.products.get_or_init(|| find_products(&self.index, self.device_name()))
    }
}
