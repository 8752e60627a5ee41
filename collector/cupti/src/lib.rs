//! Finds NVIDIA's CUPTI library and calls it. It is loaded at run time, so building needs no CUDA.

#![allow(unsafe_code)]

mod find;

use std::ffi::{CStr, c_char};
use std::path::{Path, PathBuf};

pub use find::{candidates, find_tool, newest, version_of};
use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};

/// The libraries whose records have the layouts that Ergscope reads, newest first.
const FILE_NAMES: [&str; 2] = ["libcupti.so.13", "libcupti.so.12"];
const HOW_TO_GET: &str =
    "install it with `pip install nvidia-cuda-cupti`, or name the library in ERGSCOPE_CUPTI";
const RTLD_NOLOAD: i32 = 4;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("CUPTI was not found; {HOW_TO_GET}")]
    NotFound,
    #[error("CUPTI cannot be loaded ({0}); {HOW_TO_GET}")]
    Load(String),
    #[error("this CUPTI is too old to have {0}; get a newer one with `pip install -U nvidia-cuda-cupti`")]
    TooOld(&'static str),
    #[error("{function} failed with error {code}{}", advice(*code))]
    Call { function: &'static str, code: u32 },
}

pub const OUT_OF_MEMORY: u32 = 8;

fn advice(code: u32) -> &'static str {
    match code {
        35 | 40 => {
            ": this user may not read the GPU's counters. Run as root, give a container CAP_SYS_ADMIN, or load \
            the nvidia module with NVreg_RestrictProfilingToAdminUsers=0"
        }
        26 => ": another profiler or a monitor such as DCGM holds the GPU's counters. Stop or pause it",
        39 => ": another profiler, such as torch.profiler or Nsight, runs in the program. Switch it off",
        15 => ": CUPTI could not start. There is no NVIDIA driver, or it is older than this CUPTI",
        27 | 33 | 38 | 41..=46 => ": this GPU, or the way in which it is shared, does not allow it",
        999 => ": the NVIDIA driver is missing or refused. A sandbox may hide the GPU's counters",
        _ => "",
    }
}

/// A loaded CUPTI. It is never unloaded, because it starts threads.
#[derive(Clone, Copy)]
pub struct Cupti(&'static Library);

impl Cupti {
    pub fn load(path: &Path) -> Result<Self> {
        // CUPTI opens these by name alone, which finds a Python wheel's copies only if they are loaded.
        for helper in ["libnvperf_host.so", "libnvperf_target.so"] {
            let _ = Self::open(path.with_file_name(helper), 0);
        }
        Self::open(path.to_owned(), 0)
    }

    /// Two copies of CUPTI in one process disturb each other, so the program's own comes first.
    pub fn already_loaded() -> Option<Self> {
        FILE_NAMES.iter().find_map(|name| Self::open(name.into(), RTLD_NOLOAD).ok())
    }

    fn open(path: PathBuf, flags: i32) -> Result<Self> {
        // SAFETY: NVIDIA's libraries are made to be loaded at any time.
        let library = unsafe { Library::open(Some(path), RTLD_LAZY | RTLD_LOCAL | flags) };
        library.map(|it| Self(Box::leak(Box::new(it)))).map_err(|error| Error::Load(error.to_string()))
    }

    pub fn version(self) -> Result<u32> {
        let mut version = 0;
        // SAFETY: the function takes a pointer to one `u32`.
        unsafe { call!(self, cuptiGetVersion(&raw mut version => *mut u32)) }.map(|()| version)
    }

    pub fn has(self, name: &'static str) -> bool {
        // SAFETY: the function is not called.
        unsafe { self.function::<unsafe extern "C" fn()>(name) }.is_ok()
    }

    /// # Safety
    /// `F` is the function's type.
    pub unsafe fn function<F: Copy>(self, name: &'static str) -> Result<F> {
        // SAFETY: by the contract above, and the library is never unloaded.
        unsafe { self.0.get::<F>(name.as_bytes()) }.map(|it| *it).map_err(|_| Error::TooOld(name))
    }

    /// Calls a function that takes one struct, and returns the struct as the function left it.
    ///
    /// # Safety
    /// `P` is declared with [`params!`] as the function expects it, and its pointers are valid.
    pub unsafe fn ask<P>(self, name: &'static str, mut params: P) -> Result<P> {
        // SAFETY: by the contract above.
        check(name, unsafe { self.function::<unsafe extern "C" fn(*mut P) -> u32>(name)?(&raw mut params) })?;
        Ok(params)
    }
}

/// `13.5` for 130501. Before 13.0, versions are small serial numbers.
pub fn version_text(version: u32) -> String {
    if version < 10_000 { "12".to_owned() } else { format!("{}.{}", version / 10_000, version / 100 % 100) }
}

pub fn check(function: &'static str, code: u32) -> Result<()> {
    if code == 0 { Ok(()) } else { Err(Error::Call { function, code }) }
}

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

/// Declares CUPTI's parameter structs. Each begins with its size up to the end of its last field, by which
/// CUPTI tells the struct's version, and a reserved pointer.
#[macro_export]
macro_rules! params {
    ($($(#[$meta:meta])* $name:ident { $($field:ident: $type:ty),* $(,)? })+) => {$(
        $(#[$meta])*
        #[repr(C)]
        struct $name { struct_size: usize, reserved: usize, $($field: $type,)* }

        impl $name {
            fn new() -> Self {
                let ends = [16, $(std::mem::offset_of!(Self, $field) + size_of::<$type>()),*];
                Self { struct_size: ends[ends.len() - 1], reserved: 0, $($field: Default::default(),)* }
            }
        }
    )+};
}
