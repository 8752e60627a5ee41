//! Stamps that the host resets and reads. A transfer queue can do neither, and in pass timing this spares the GPU.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use vulkanalia_sys as vk;

use crate::device::Device;
use crate::ffi::check;
use crate::plan::Run;
use crate::recorded::Recorded;
use crate::slots::Queries;

/// A buffer for simultaneous use may run again before the host has had its turn.
pub fn suits(device: &Device, family: u32, runs: &[&Run]) -> bool {
    let mut is_simultaneous = false;
    runs.iter()
        .for_each(|run| run.visit(&mut |it| is_simultaneous |= it.is_simultaneous && it.lease.words() > 0));
    device.reads_on_host(family)
        || (device.policy.prefers_host() && device.resets_on_host && !is_simultaneous)
}

/// The stamps of one run. Whoever comes first reads them: the probe's thread, or the next submit of their buffer.
#[derive(Clone)]
pub struct Reading(Arc<(Vec<Queries>, Ticks)>);

type Ticks = OnceLock<Option<Vec<u64>>>;

/// The latest run of a command buffer.
pub type Unread = Mutex<Option<Reading>>;

impl Reading {
    /// It never waits. `None` if a stamp is missing.
    ///
    /// # Safety
    /// The device is live, and the run has ended.
    pub unsafe fn read(&self, device: &Device) -> Option<&[u64]> {
        let (queries, ticks) = &*self.0;
        let read = |&Queries { pool, first, count, .. }: &Queries| {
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
                    8,
                    flags,
                )
            };
            check(result).ok().map(|()| ticks)
        };
        ticks.get_or_init(|| Some(queries.iter().map(read).collect::<Option<Vec<_>>>()?.concat())).as_deref()
    }
}

/// # Safety
/// The device is live and resets queries on the host, and nothing uses `reserved`.
pub unsafe fn reset(device: &Device, reserved: &[Queries], written: &[Queries]) -> Reading {
    if let Some(reset) = device.next.reset_query_pool {
        // SAFETY: by the contract above.
        reserved.iter().for_each(|it| unsafe { reset(device.handle, it.pool, it.first, it.count) });
    }
    Reading(Arc::new((written.to_vec(), OnceLock::new())))
}

/// Reads the stamps of a command buffer's last run, if the host is to and has not yet. Call it before any reset.
///
/// # Safety
/// The program is submitting the buffer. That run has then ended, because the host reads none of a buffer for
/// simultaneous use.
pub unsafe fn save(device: &Device, recorded: &Recorded) {
    if let Some(last) = recorded.unread.lock().take() {
        // SAFETY: by the contract above.
        unsafe { last.read(device) };
    }
}

/// Readies a command buffer's stamps for its next run.
///
/// # Safety
/// As for [`reset`] and [`save`].
pub unsafe fn renew(device: &Device, recorded: &Recorded) -> Reading {
    // SAFETY: by the contract above.
    let reading = unsafe {
        save(device, recorded);
        reset(device, &recorded.lease.reserved(), recorded.lease.written())
    };
    recorded.unread.lock().insert(reading).clone()
}
