//! Reports each allocation of GPU memory with its caller: those from the driver, and those from PyTorch's cache.

use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

use ergscope_cupti::call;
use ergscope_cupti::sys::callbacks::CallSite;
use ergscope_model::callers::Allocator;
use ergscope_platform::{find_loaded_library, now_ns};
use ergscope_protocol::cuda::{Activity, MemoryUse};
use parking_lot::Mutex;

use crate::features::callers;
use crate::interpose::{self, Hook};
use crate::state::pending;

/// `c10::reportMemoryUsageToProfiler`, which PyTorch's allocators call whether or not a profiler runs.
const PYTORCH_REPORT: &str = "_ZN3c1027reportMemoryUsageToProfilerEPvlmmNS_6DeviceE";
const PYTORCH_CUDA: i8 = 1;

/// A `c10::Device`.
#[repr(C)]
#[derive(Clone, Copy)]
struct PyTorchDevice {
    kind: i8,
    index: i8,
}

/// It takes the address, the change in bytes, the total that is allocated, the total that is reserved, and the device.
type PyTorchReport = unsafe extern "C-unwind" fn(u64, i64, u64, u64, PyTorchDevice);

static ORIGINAL_REPORT: OnceLock<PyTorchReport> = OnceLock::new();

pub fn follow_pytorch() -> Option<()> {
    let library = Box::leak(Box::new(find_loaded_library("libc10.so")?));
    // SAFETY: this is the function's type, and the library is never unloaded.
    let original: PyTorchReport = *unsafe { library.get(PYTORCH_REPORT.as_bytes()) }.ok()?;
    ORIGINAL_REPORT.set(original).ok()?;
    let replacement = on_pytorch_report as PyTorchReport as usize;
    interpose::redirect_imports(
        &[Hook { name: PYTORCH_REPORT, original: original as usize, replacement }],
        true,
    );
    Some(())
}

/// The allocator holds its lock, so the reports of one device come in their order.
unsafe extern "C-unwind" fn on_pytorch_report(
    address: u64,
    change_bytes: i64,
    total_bytes: u64,
    reserved_bytes: u64,
    device: PyTorchDevice,
) {
    if let Some(index) = u32::try_from(device.index).ok().filter(|_| device.kind == PYTORCH_CUDA) {
        let allocated_bytes = u64::try_from(change_bytes).ok();
        callers::isolated(|| report(Allocator::PyTorch, index, address, allocated_bytes, total_bytes));
    }
    if let Some(original) = ORIGINAL_REPORT.get() {
        // SAFETY: this is the call that PyTorch made.
        unsafe { original(address, change_bytes, total_bytes, reserved_bytes, device) };
    }
}

fn report(allocator: Allocator, device: u32, address: u64, allocated_bytes: Option<u64>, total_bytes: u64) {
    // PyTorch allocates in every step, and the driver only until PyTorch's cache is large enough.
    let action = (allocator == Allocator::PyTorch).then(callers::Action::default);
    let caller = allocated_bytes.and_then(|_| callers::current(action));
    let at_ns = now_ns();
    pending::push(Activity::Memory(MemoryUse {
        allocator,
        device,
        at_ns,
        address,
        allocated_bytes,
        total_bytes,
        caller,
    }));
}

/// What a function of the driver does to GPU memory, which also says what its first arguments are.
#[derive(Clone, Copy, PartialEq)]
pub enum DriverEffect {
    /// The place for the address, and the size.
    Allocates,
    /// The place for the address, the place for a row's size, the wanted size of a row, and the number of rows.
    AllocatesRows,
    /// The address.
    Frees,
}

impl DriverEffect {
    pub fn of_function(name: &str) -> Option<Self> {
        match name.trim_end_matches("_ptsz") {
            "cuMemAlloc_v2" | "cuMemAllocManaged" | "cuMemAllocAsync" | "cuMemAllocFromPoolAsync" => {
                Some(Self::Allocates)
            }
            "cuMemAllocPitch_v2" => Some(Self::AllocatesRows),
            "cuMemFree_v2" | "cuMemFreeAsync" => Some(Self::Frees),
            _ => None,
        }
    }
}

/// The driver gives no totals, and takes no size when it frees.
#[derive(Default)]
struct DriverMemory {
    /// The device and the size of each allocation, by its address.
    allocations: HashMap<u64, (u32, u64)>,
    total_bytes: HashMap<u32, u64>,
}

static DRIVER_MEMORY: LazyLock<Mutex<DriverMemory>> = LazyLock::new(Mutex::default);

fn device_of(context: usize) -> Option<u32> {
    let mut device = 0;
    // SAFETY: the types are those of `cupti_activity.h`, and the context is live during the call.
    unsafe { call!(crate::cupti().ok()?, cuptiGetDeviceId(context => usize, &raw mut device => *mut u32)) }
        .ok()?;
    Some(device)
}

fn allocate(context: usize, address: u64, bytes: u64) -> Option<()> {
    let device = device_of(context)?;
    let mut memory = DRIVER_MEMORY.lock();
    memory.allocations.insert(address, (device, bytes));
    let total_bytes = memory.total_bytes.entry(device).or_default();
    *total_bytes += bytes;
    let total_bytes = *total_bytes;
    // Finding the caller may take other locks.
    drop(memory);
    report(Allocator::Cuda, device, address, Some(bytes), total_bytes);
    Some(())
}

fn free(address: u64) -> Option<()> {
    let mut memory = DRIVER_MEMORY.lock();
    let (device, bytes) = memory.allocations.remove(&address)?;
    let total_bytes = memory.total_bytes.get_mut(&device)?;
    *total_bytes -= bytes;
    report(Allocator::Cuda, device, address, None, *total_bytes);
    Some(())
}

/// # Safety
/// `call` is a call of a function with this effect, which has succeeded.
pub unsafe fn after_driver_call(effect: DriverEffect, call: &CallSite) {
    // SAFETY: by the contract above. Each of these arguments takes one word.
    callers::isolated(|| unsafe {
        let argument = |position: usize| *call.arguments.cast::<u64>().add(position);
        let result = |position: usize| *(argument(position) as *const u64);
        match effect {
            DriverEffect::Allocates => allocate(call.context, result(0), argument(1)),
            DriverEffect::AllocatesRows => allocate(call.context, result(0), result(1) * argument(3)),
            DriverEffect::Frees => free(argument(0)),
        }
    });
}
