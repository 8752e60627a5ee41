//! The GPUs that the CUDA driver knows.

use std::ffi::{CStr, c_char, c_int};

use ergscope_protocol::record::Uuid;
use libloading::Library;

#[derive(Debug, Clone)]
pub struct Gpu {
    /// The GPU's number in CUDA's order.
    pub number: u32,
    pub name: String,
    pub uuid: Uuid,
}

/// Starts the driver, which CUPTI needs too, and lists its GPUs. The error says what is missing.
pub fn gpus() -> Result<Vec<Gpu>, String> {
    const NO_DEVICE: c_int = 100;
    let unusable = |error: libloading::Error| format!("the NVIDIA driver cannot be used ({error})");
    // SAFETY: the types are those of `cuda.h`, each buffer is as long as stated, and the driver stays loaded.
    unsafe {
        let driver = Library::new("libcuda.so.1")
            .map_err(|_| "there is no NVIDIA driver (libcuda.so.1), and only NVIDIA GPUs can be sampled")?;
        let driver = Box::leak(Box::new(driver));
        match driver.get::<unsafe extern "C" fn(u32) -> c_int>(b"cuInit").map_err(unusable)?(0) {
            0 => {}
            NO_DEVICE => return Err("the NVIDIA driver finds no GPU".to_owned()),
            code => return Err(format!("the NVIDIA driver does not start (cuInit gave {code})")),
        }
        let get = driver
            .get::<unsafe extern "C" fn(*mut c_int, c_int) -> c_int>(b"cuDeviceGet")
            .map_err(unusable)?;
        let name_of =
            driver.get::<unsafe extern "C" fn(*mut c_char, c_int, c_int) -> c_int>(b"cuDeviceGetName");
        let uuid_of = driver.get::<unsafe extern "C" fn(*mut Uuid, c_int) -> c_int>(b"cuDeviceGetUuid");
        let name_of = name_of.map_err(unusable)?;
        let uuid_of = uuid_of.map_err(unusable)?;
        let gpu = |number: u32| {
            let mut device = 0;
            let mut name = [0; 256];
            let mut uuid = Uuid::default();
            let exists = get(&raw mut device, number as c_int) == 0
                && name_of(name.as_mut_ptr(), 255, device) == 0
                && uuid_of(&raw mut uuid, device) == 0;
            exists.then(|| Gpu {
                number,
                name: CStr::from_ptr(name.as_ptr()).to_string_lossy().into_owned(),
                uuid,
            })
        };
        Ok((0..).map_while(gpu).collect())
    }
}
