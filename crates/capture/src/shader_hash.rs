//! The hashes of shaders whose code is not at hand, by which they are matched across captures.
//!
//! Baselines, links and budgets hold these hashes, so neither formula may change. A recorded and an imported kernel
//! therefore have different hashes, and a comparison matches them by name.

use ergscope_model::Stage;

/// A hash is stored as this many hexadecimal digits.
const HASH_DIGITS: usize = 32;

fn hash(identity: &str) -> String {
    blake3::hash(identity.as_bytes()).to_hex()[..HASH_DIGITS].to_owned()
}

/// The hash of a recorded kernel. It covers the mangled name and what the kernel needs to run.
pub fn of_recorded_kernel(
    symbol: &str,
    registers: u32,
    static_shared_bytes: u32,
    local_bytes: u32,
) -> String {
    hash(&format!("{} {symbol} {registers} {static_shared_bytes} {local_bytes}", Stage::Kernel))
}

/// The hash of an imported shader or kernel. It covers the name alone, because that is all that every format has.
pub fn of_name(stage: Stage, name: &str) -> String {
    hash(&format!("{stage} {name}"))
}
