//! Takes global ids apart. One has the thread in its lowest 24 bits, the process in the next 24, and then the machine.

use crate::import::build::ProcessInfo;

const ID_BITS: u32 = 24;
/// Selects the thread's id from a global id, or the pid from what [`process_of`] returns.
pub const ID_MASK: i64 = (1 << ID_BITS) - 1;

/// The part of a global id that names the process and its machine.
pub fn process_of(global_id: i64) -> i64 {
    global_id >> ID_BITS
}

/// Describes a process that [`process_of`] has returned.
pub fn process_info(process: i64) -> ProcessInfo {
    ProcessInfo { namespace: (process >> ID_BITS) as u64, ..ProcessInfo::of_pid(process & ID_MASK) }
}
