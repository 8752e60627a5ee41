//! Seeds for tests with random input. A run is the same every time, unless `TEST_SEED` chooses another.

use proptest::test_runner::{Config, RngSeed};

const DEFAULT_SEED: u64 = 7;

/// Returns the seed, and prints it, so that the output of a failed test says how to repeat it.
pub fn seed() -> u64 {
    let seed = match std::env::var("TEST_SEED") {
        Ok(chosen) => chosen.parse().expect("TEST_SEED must be a whole number"),
        Err(_) => DEFAULT_SEED,
    };
    println!("TEST_SEED={seed}");
    seed
}

/// The configuration of a seeded property test: `#![proptest_config(ergscope_harness::proptest_config(24))]`.
pub fn proptest_config(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(seed()), failure_persistence: None, ..Config::default() }
}
