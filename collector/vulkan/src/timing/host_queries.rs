//! Stamps that the host resets and reads. A transfer queue can do neither, and in pass timing this spares the GPU.

use std::sync::{Arc, OnceLock};

use vulkanalia_sys as vk;

use crate::api::ffi::check;
use crate::state::device::Device;
use crate::state::queries::QueryRange;

/// Timestamps that the host is to read, for one run of a command buffer.
///
/// Whoever comes first reads them: the probe's thread, or the next submit of the command buffer.
#[derive(Clone)]
pub struct HostReading(Arc<SharedReading>);

struct SharedReading {
    queries: Vec<QueryRange>,
    ticks: OnceLock<Option<Vec<u64>>>,
}

impl HostReading {
    /// Returns the ticks without waiting, or `None` if a timestamp is missing.
    ///
    /// # Safety
    /// The device is live, and the run has ended.
    pub unsafe fn read(&self, device: &Device) -> Option<&[u64]> {
        let SharedReading { queries, ticks } = &*self.0;
        let read = |&QueryRange { pool, first, count, .. }: &QueryRange| {
            let mut ticks = vec![0u64; count as usize];
            let bytes = size_of_val(&ticks[..]);
            let at = ticks.as_mut_ptr();
            let flags = vk::QueryResultFlags::_64;
            // SAFETY: by the contract above, and `ticks` has room for them.
            let result = unsafe {
                (device.next.get_query_pool_results)(
                    device.handle,
                    pool,
                    first,
                    count,
                    bytes,
                    at.cast(),
                    size_of::<u64>() as u64,
                    flags,
                )
            };
            check(result).ok().map(|()| ticks)
        };
        ticks.get_or_init(|| Some(queries.iter().map(read).collect::<Option<Vec<_>>>()?.concat())).as_deref()
    }
}

/// Resets the `reserved` queries on the host, and returns the means to read the `written` ones after their next run.
///
/// # Safety
/// The device is live and resets queries on the host, and nothing uses `reserved`.
pub unsafe fn reset_on_host(device: &Device, reserved: &[QueryRange], written: &[QueryRange]) -> HostReading {
    if let Some(reset) = device.next.reset_query_pool {
        for range in reserved {
            // SAFETY: by the contract above.
            unsafe { reset(device.handle, range.pool, range.first, range.count) };
        }
    }
    HostReading(Arc::new(SharedReading { queries: written.to_vec(), ticks: OnceLock::new() }))
}
