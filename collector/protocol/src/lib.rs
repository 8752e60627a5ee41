//! What the probes and the recorder tell each other.

pub mod arming;
pub mod cuda;
pub mod edits;
pub mod rays;
pub mod record;
pub mod snapshots;
pub mod steering;
pub mod variants;
pub mod wire;

/// The recorder's socket. Its presence also switches the probes on.
pub const SOCKET_VARIABLE: &str = "ERGSCOPE_SOCKET";

pub const TIMING_VARIABLE: &str = "ERGSCOPE_TIMING";

/// Set by `--no-statistics` and by `--driver-code`.
pub const NO_STATISTICS_VARIABLE: &str = "ERGSCOPE_NO_STATISTICS";

pub const DRIVER_CODE_VARIABLE: &str = "ERGSCOPE_DRIVER_CODE";

/// Set by `--structures`.
pub const STRUCTURES_VARIABLE: &str = "ERGSCOPE_STRUCTURES";

/// Set by `--crash-report`, to the milliseconds without progress that make a hang.
pub const CRASH_VARIABLE: &str = "ERGSCOPE_CRASH_REPORT";

/// Set by `--on-key`.
pub const KEY_VARIABLE: &str = "ERGSCOPE_KEY";
