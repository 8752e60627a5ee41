//! Finds NVIDIA's CUPTI library and calls it. It is loaded at run time, so building needs no CUDA.

#![allow(unsafe_code)]

#[macro_use]
pub mod declare;
mod driver;
mod find;
pub mod sys;

use std::collections::HashMap;
use std::ffi::{CStr, c_char, c_void};
use std::path::Path;
use std::sync::{Mutex, OnceLock, PoisonError};

use declare::Params;
pub use driver::install_command;
pub use find::{candidates, find_tool, fits_driver, newest, version_of};
use libloading::Library;
use sys::result;

/// The environment variable that names the CUPTI library to use. The recorder sets it for the program if the user has not.
pub const LIBRARY_VARIABLE: &str = "ERGSCOPE_CUPTI";

/// The libraries whose records have the layouts that Ergscope reads, newest first, with their major versions.
const LIBRARIES: [(&str, u32); 3] =
    [("libcupti.so.13", 13), ("libcupti.so.12", 12), ("libcupti.so.11.8", 11)];

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("CUPTI was not found; {}", how_to_get())]
    NotFound,
    #[error("CUPTI cannot be loaded ({0}); {advice}", advice = how_to_get())]
    Load(String),
    #[error("this CUPTI is too old to have {0}; get the newest for this driver with {command}", command = install_command())]
    TooOld(&'static str),
    #[error("{function} failed with error {code}{}", advice(*code))]
    Call { function: &'static str, code: u32 },
}

fn how_to_get() -> String {
    format!("install it with {}, or name the library in ERGSCOPE_CUPTI", install_command())
}

/// Returns what the user can do about one of CUPTI's error codes, as the end of a sentence.
fn advice(code: u32) -> String {
    match code {
        result::INSUFFICIENT_PRIVILEGES | result::VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES => {
            ": this user may not read the GPU's counters. Run as root, give a container CAP_SYS_ADMIN, or load \
            the nvidia module with NVreg_RestrictProfilingToAdminUsers=0"
                .into()
        }
        result::HARDWARE_BUSY => {
            ": another profiler or a monitor such as DCGM holds the GPU's counters. Stop or pause it".into()
        }
        result::MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED => {
            ": another profiler, such as Nsight, had CUPTI before the program started CUDA. Switch it off".into()
        }
        result::NOT_INITIALIZED => format!(
            ": CUPTI could not start. There is no NVIDIA driver, or it is older than this CUPTI; get one that fits \
            with {}",
            install_command()
        ),
        result::NOT_SUPPORTED
        | result::VIRTUALIZED_DEVICE_NOT_SUPPORTED
        | result::LEGACY_PROFILER_NOT_SUPPORTED
        | result::CONFIDENTIAL_COMPUTING_NOT_SUPPORTED
        | result::CMP_DEVICE_NOT_SUPPORTED
        | result::MIG_DEVICE_NOT_SUPPORTED
        | result::SLI_DEVICE_NOT_SUPPORTED
        | result::WSL_DEVICE_NOT_SUPPORTED => ": this GPU, or the way in which it is shared, does not allow it".into(),
        result::UNKNOWN => ": the NVIDIA driver is missing or refused. A sandbox may hide the GPU's counters".into(),
        _ => String::new(),
    }
}

/// A loaded CUPTI. It is never unloaded, because it starts threads.
#[derive(Clone, Copy)]
pub struct Cupti(&'static LoadedLibrary);

struct LoadedLibrary {
    library: Library,
    /// The functions that have been looked up.
    addresses: Mutex<HashMap<&'static str, usize>>,
    version: OnceLock<u32>,
}

impl Cupti {
    pub fn load(path: &Path) -> Result<Self> {
        // CUPTI opens these by name alone, which finds a Python wheel's copies only if they are loaded.
        for helper in ["libnvperf_host.so", "libnvperf_target.so"] {
            let _ = Self::open(&path.with_file_name(helper));
        }
        Self::open(path)
    }

    /// Returns the CUPTI that the program has loaded. That one comes first, because two copies in one process disturb
    /// each other.
    pub fn already_loaded() -> Option<Self> {
        LIBRARIES.iter().find_map(|(name, _)| ergscope_platform::find_loaded_library(name)).map(Self::leak)
    }

    fn open(path: &Path) -> Result<Self> {
        // SAFETY: NVIDIA's libraries are made to be loaded at any time.
        let library = unsafe { Library::new(path) };
        library.map(Self::leak).map_err(|error| Error::Load(error.to_string()))
    }

    fn leak(library: Library) -> Self {
        Self(Box::leak(Box::new(LoadedLibrary {
            library,
            addresses: Mutex::default(),
            version: OnceLock::new(),
        })))
    }

    /// Returns CUPTI's API version. CUPTI is asked only once, so later calls are safe within its callbacks.
    pub fn version(self) -> Result<u32> {
        if let Some(&version) = self.0.version.get() {
            return Ok(version);
        }
        let mut version = 0;
        // SAFETY: the function takes a pointer to one `u32`.
        unsafe { call!(self, cuptiGetVersion(&raw mut version => *mut u32)) }?;
        Ok(*self.0.version.get_or_init(|| version))
    }

    pub fn has(self, name: &'static str) -> bool {
        self.address(name).is_ok()
    }

    /// Returns the address of a function. The first answer for a name is kept, so the probe still reaches CUPTI's own
    /// function after it has redirected the name to a hook.
    pub fn address(self, name: &'static str) -> Result<usize> {
        let addresses = || self.0.addresses.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&address) = addresses().get(name) {
            return Ok(address);
        }
        // SAFETY: the symbol is only taken as an address.
        let symbol = unsafe { self.0.library.get::<*const c_void>(name.as_bytes()) };
        let address = *symbol.map_err(|_| Error::TooOld(name))? as usize;
        Ok(*addresses().entry(name).or_insert(address))
    }

    /// # Safety
    /// `F` is the function's type.
    pub unsafe fn function<F: Copy>(self, name: &'static str) -> Result<F> {
        // SAFETY: by the contract above, and the library is never unloaded.
        self.address(name).map(|address| unsafe { std::mem::transmute_copy(&address) })
    }

    /// Calls a function that takes one struct, and returns the struct as the function left it.
    ///
    /// # Safety
    /// `P` is the struct that the function takes, and its pointers are valid.
    pub unsafe fn call_with<P: Params>(self, name: &'static str, mut params: P) -> Result<P> {
        params.set_size(P::LAYOUT.size_in(self.version()?));
        // SAFETY: by the contract above.
        check(name, unsafe { self.function::<unsafe extern "C" fn(*mut P) -> u32>(name)?(&raw mut params) })?;
        Ok(params)
    }
}

/// Formats an API version, such as `13.5` for 130501. Before 13.0, versions are small serial numbers, which some
/// releases share.
pub fn version_text(version: u32) -> String {
    match version {
        ..sys::V12_2 => "11.8 to 12.1".to_owned(),
        sys::V12_2..sys::V13_0 => "12".to_owned(),
        _ => format!("{}.{}", version / 10_000, version / 100 % 100),
    }
}

/// Turns the code that `function` returned into a result.
pub fn check(function: &'static str, code: u32) -> Result<()> {
    if code == result::SUCCESS { Ok(()) } else { Err(Error::Call { function, code }) }
}

/// Copies a C string.
///
/// # Safety
/// `text` is null or a C string.
pub unsafe fn string(text: *const c_char) -> Option<String> {
    // SAFETY: by the contract above.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

/// Calls a function with plain arguments, each given as `value => type`.
#[macro_export]
macro_rules! call {
    ($cupti:expr, $name:ident($($value:expr => $type:ty),*)) => {
        $cupti
            .function::<unsafe extern "C" fn($($type),*) -> u32>(stringify!($name))
            .and_then(|function| $crate::check(stringify!($name), function($($value),*)))
    };
}
