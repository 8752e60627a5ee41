//! `--crash-report`: notices a lost or hung device, and says what is known of it.

pub mod bindings;
pub mod crumbs;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, Instant};

use crumbs::{Cell, ENDED, FreeCells};
use ergscope_model::NoticeKind;
use ergscope_model::crash::{Cause, Fault, Loss};
use ergscope_protocol::record::Record;
use parking_lot::Mutex;
use vulkanalia_sys::{self as vk, ObjectType};

use crate::device::Device;
use crate::plan::Run;
use crate::recorded::Recorded;

/// `None` without `--crash-report`.
pub static HANG_AFTER: LazyLock<Option<Duration>> = LazyLock::new(|| ergscope_probe::config().hang_after);

/// A program that hears of the loss may abort at once, so it hears only when the report is out.
const REPORT_PATIENCE: Duration = Duration::from_secs(3);
const WAIT_SLICE_NS: u64 = 20_000_000;

#[derive(Default)]
pub struct Watch {
    has_markers: bool,
    has_faults: bool,
    pub listener: Mutex<Option<bindings::Listener>>,
    free_cells: FreeCells,
    cause: OnceLock<Cause>,
    is_reported: AtomicBool,
    has_lost_crumbs: AtomicBool,
}

pub fn marker(device: &Device) -> Option<vk::PFN_vkCmdWriteBufferMarkerAMD> {
    device.next.cmd_write_buffer_marker.filter(|_| device.watch.as_ref().is_some_and(|it| it.has_markers))
}

/// A call of the program's has returned `result`.
pub fn note(device: &Arc<Device>, result: vk::Result) {
    if let Some(watch) = device.watch.as_ref().filter(|_| result == vk::Result::ERROR_DEVICE_LOST) {
        let is_first = !watch.is_reported.load(Relaxed) || watch.cause.get().is_none();
        let device = Arc::clone(device);
        watch.cause.get_or_init(|| Cause::Lost);
        ergscope_probe::guard(|| {
            ergscope_probe::defer(move || report(&device).into_iter().collect());
            ergscope_probe::flush(if is_first { REPORT_PATIENCE } else { REPORT_PATIENCE / 10 });
        });
    }
}

/// # Safety
/// The device is live and lost.
unsafe fn ask_driver(device: &Device) -> Option<(String, Vec<vk::DeviceFaultAddressInfoEXT>)> {
    let get = device.next.get_device_fault_info?;
    let mut counts = vk::DeviceFaultCountsEXT::default();
    // SAFETY: by the contract above, and the arrays are as long as the counts say.
    unsafe {
        crate::ffi::check(get(device.handle, &mut counts, std::ptr::null_mut())).ok()?;
        let mut addresses =
            vec![vk::DeviceFaultAddressInfoEXT::default(); counts.address_info_count as usize];
        let mut codes = vec![vk::DeviceFaultVendorInfoEXT::default(); counts.vendor_info_count as usize];
        let mut info = vk::DeviceFaultInfoEXT {
            address_infos: addresses.as_mut_ptr(),
            vendor_infos: codes.as_mut_ptr(),
            ..Default::default()
        };
        counts.vendor_binary_size = 0;
        (get(device.handle, &mut counts, &mut info) >= vk::Result::SUCCESS).then_some(())?;
        addresses.truncate(counts.address_info_count as usize);
        let line = |it: &vk::DeviceFaultVendorInfoEXT| {
            format!(
                "\n{} (code {:#x}, data {:#x})",
                it.description, it.vendor_fault_code, it.vendor_fault_data
            )
        };
        let lines: String = codes.iter().take(counts.vendor_info_count as usize).map(line).collect();
        Some((format!("{}{lines}", info.description), addresses))
    }
}

/// Once for each device, on the probe's thread.
pub fn report(device: &Device) -> Option<Record> {
    let watch = device.watch.as_ref()?;
    let cause = *watch.cause.get().filter(|_| !watch.is_reported.swap(true, Relaxed))?;
    ergscope_probe::arming::stop();
    let alive = device.alive.read();
    // SAFETY: `alive` is held.
    let told =
        (*alive && cause == Cause::Lost && watch.has_faults).then(|| unsafe { ask_driver(device) }).flatten();
    let (description, reported) = told.unzip();
    let addresses = device.objects.addresses.lock();
    let faults = reported
        .iter()
        .flatten()
        .filter(|it| it.address_type != vk::DeviceFaultAddressTypeEXT::NONE)
        .flat_map(|it| {
            let fault = Fault {
                access: format!("{:?}", it.address_type).to_lowercase(),
                address: format!("{:#x}", it.reported_address),
                precision_bytes: it.address_precision,
                ..Fault::default()
            };
            addresses.holders(fault, it.reported_address, |object| device.objects.name_of(object))
        });
    Some(Record::Crash(Loss {
        cause,
        breadcrumbs: if marker(device).is_some() { "buffer_markers" } else { "fills" }.into(),
        description,
        known_buffers: addresses.count(ObjectType::BUFFER),
        known_images: addresses.count(ObjectType::IMAGE),
        faults: faults.collect(),
    }))
}

impl Watch {
    pub fn new(has_markers: bool, has_faults: bool) -> Self {
        Self { has_markers, has_faults, ..Self::default() }
    }

    /// A lost device may signal its fences. If the program does not hear of a loss either, the breadcrumbs are at fault.
    fn suspect(&self) -> Option<Cause> {
        let start = Instant::now();
        let is_first = !self.has_lost_crumbs.swap(true, Relaxed);
        while is_first && self.cause.get().is_none() && start.elapsed() < REPORT_PATIENCE / 3 {
            std::thread::sleep(Duration::from_millis(5));
        }
        self.cause.get().copied().or_else(|| {
            ergscope_probe::notice(NoticeKind::NoBreadcrumbs, "", 1);
            None
        })
    }

    /// Waits for a submit, on the probe's thread. Returns what kept it from ending. `cells` are those of its `runs`.
    pub fn wait(&self, device: &Device, fence: vk::Fence, runs: &[&Run], cells: &[Cell]) -> Option<Cause> {
        let mut seen = Vec::new();
        let mut since = Instant::now();
        loop {
            let alive = device.alive.read();
            (*alive && !ergscope_probe::is_exiting()).then_some(())?;
            let patience_ns = if self.cause.get().is_some() { 0 } else { WAIT_SLICE_NS };
            let mut are_all_there = true;
            // SAFETY: `alive` is held, so the device, its fence and its memory are live.
            let (result, own, all) = unsafe {
                let result = (device.next.wait_for_fences)(device.handle, 1, &fence, vk::TRUE, patience_ns);
                let mut all = Vec::new();
                let mut read = |recorded: &Recorded| {
                    let Some(trail) = &recorded.trail else { return };
                    let numbers = trail.cell.read();
                    // The next run of a reusable command buffer may have begun already.
                    are_all_there &= recorded.is_reusable || trail.ends_with(numbers);
                    all.push(numbers);
                };
                runs.iter().for_each(|run| run.visit(&mut read));
                (result, Vec::from_iter(cells.iter().map(|cell| cell.read())), all)
            };
            drop(alive);
            // Work that waits for a semaphore has not begun, and is no hang.
            let is_running = own.iter().any(|it| it[0] > 0 && it[1] != ENDED);
            match result {
                vk::Result::SUCCESS if are_all_there && own.iter().all(|it| it[1] == ENDED) => return None,
                vk::Result::SUCCESS => return self.suspect(),
                vk::Result::TIMEOUT if self.cause.get().is_some() => return self.cause.get().copied(),
                vk::Result::TIMEOUT if !is_running || seen != [&own[..], &all].concat() => {
                    (seen, since) = ([own, all].concat(), Instant::now())
                }
                vk::Result::TIMEOUT if Some(since.elapsed()) < *HANG_AFTER => {}
                vk::Result::TIMEOUT => return Some(*self.cause.get_or_init(|| Cause::Hang)),
                _ => return Some(*self.cause.get_or_init(|| Cause::Lost)),
            }
        }
    }
}
