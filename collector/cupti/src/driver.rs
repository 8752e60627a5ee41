//! Which CUPTI the machine's driver can run. A CUPTI needs a driver of its own major version of CUDA, or a later one.

use std::ffi::c_int;
use std::sync::OnceLock;

use libloading::Library;

/// Where, under the user's home, the advice installs CUPTI. There it changes no package that a program depends on.
pub const INSTALL_FOLDER: &str = ".local/share/ergscope/cupti";

/// The newest major version of CUDA that the driver runs, or `None` without a driver.
pub fn cuda_major() -> Option<u32> {
    static MAJOR: OnceLock<Option<u32>> = OnceLock::new();
    // SAFETY: the type is that of `cuda.h`, and the function needs no `cuInit`. The driver stays loaded.
    *MAJOR.get_or_init(|| unsafe {
        let driver = Box::leak(Box::new(Library::new("libcuda.so.1").ok()?));
        let get_version =
            driver.get::<unsafe extern "C" fn(*mut c_int) -> c_int>(b"cuDriverGetVersion").ok()?;
        let mut version = 0;
        (get_version(&raw mut version) == 0).then_some(version as u32 / 1000)
    })
}

/// The command that installs the newest CUPTI which this driver can run.
pub fn install_command() -> String {
    let package = match cuda_major() {
        Some(..=11) => "nvidia-cuda-cupti-cu11",
        Some(12) => "nvidia-cuda-cupti-cu12",
        _ => "'nvidia-cuda-cupti==13.*'",
    };
    format!("`pip install -U --target ~/{INSTALL_FOLDER} {package}`")
}
