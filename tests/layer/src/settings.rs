//! What the environment asks the layer to pretend.

use std::str::FromStr;
use std::sync::LazyLock;

/// Each field stands for one variable, which the README describes.
pub struct Settings {
    pub queues: bool,
    pub untimed_transfers: bool,
    pub bits: u32,
    pub wrap_ms: Option<u32>,
    pub drift_ppm: i32,
    pub hides_calibration: bool,
    pub pipelines_file: Option<String>,
    pub lose_at: Option<u32>,
    pub hang_ms: u64,
    pub fault_in: Option<usize>,
    pub markers: bool,
    pub vendor_id: Option<u32>,
}

pub static SETTINGS: LazyLock<Settings> = LazyLock::new(|| {
    let queues = variable::<String>("TEST_LAYER_QUEUES");
    let bits = variable("TEST_LAYER_BITS").unwrap_or(64);
    assert!((36..=64).contains(&bits), "TEST_LAYER_BITS is {bits}, but Vulkan allows 36 to 64");
    Settings {
        queues: queues.as_deref().is_some_and(|value| value != "0"),
        untimed_transfers: queues.as_deref() == Some("untimed"),
        bits,
        pipelines_file: variable("TEST_LAYER_PIPELINES"),
        lose_at: variable("TEST_LAYER_LOSE_AT"),
        hang_ms: variable("TEST_LAYER_HANG_MS").unwrap_or(0),
        fault_in: variable("TEST_LAYER_FAULT_IN"),
        markers: variable::<u32>("TEST_LAYER_MARKERS").is_some_and(|value| value != 0),
        vendor_id: variable("TEST_LAYER_VENDOR"),
        wrap_ms: variable("TEST_LAYER_WRAP_MS"),
        drift_ppm: variable("TEST_LAYER_DRIFT_PPM").unwrap_or(0),
        hides_calibration: variable::<u32>("TEST_LAYER_NO_CALIBRATION").is_some_and(|value| value != 0),
    }
});

/// Panics on a bad value, because a test must not pass on hardware that it did not ask for.
fn variable<T: FromStr>(name: &str) -> Option<T> {
    let text = std::env::var(name).ok().filter(|text| !text.is_empty())?;
    Some(text.parse().unwrap_or_else(|_| panic!("{name} is {text:?}, not a whole number in range")))
}
