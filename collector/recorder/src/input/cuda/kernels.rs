//! Identifies CUDA's kernels, so that all launches of one kernel, in any process, share one shader.

use std::collections::HashMap;
use std::sync::Arc;

use cpp_demangle::Symbol;
use ergscope_capture::shader_hash;
use ergscope_model::driver::{RegisterFile, Resources};
use ergscope_protocol::cuda;

use crate::items::{ConnectionId, Kernel};

const WARP_SIZE: u32 = 32;

#[derive(Default)]
pub struct Kernels {
    /// The mangled names that each connection has sent, in the order of their numbers.
    symbols: HashMap<ConnectionId, Vec<String>>,
    /// The register file of each device, by the number that CUDA gives the device.
    register_files: HashMap<(ConnectionId, u32), RegisterFile>,
    by_description: HashMap<(ConnectionId, cuda::Kernel), Arc<Kernel>>,
    by_hash: HashMap<String, Arc<Kernel>>,
}

pub fn demangle(symbol: &str) -> String {
    // A C name such as `f` would be read as a type.
    let parsed = Symbol::new(symbol).ok().filter(|_| symbol.starts_with("_Z"));
    parsed.and_then(|parsed| parsed.demangle().ok()).unwrap_or_else(|| symbol.to_owned())
}

impl Kernels {
    pub fn add_device(&mut self, connection: ConnectionId, number: u32, warps_per_sm: u32) {
        self.register_files.insert((connection, number), RegisterFile::nvidia(warps_per_sm));
    }

    pub fn add_symbol(&mut self, connection: ConnectionId, symbol: String) {
        self.symbols.entry(connection).or_default().push(symbol);
    }

    pub fn get(&mut self, connection: ConnectionId, device: u32, description: cuda::Kernel) -> Arc<Kernel> {
        if let Some(kernel) = self.by_description.get(&(connection, description)) {
            return Arc::clone(kernel);
        }
        let kernel = self.identify(connection, device, description);
        self.by_description.insert((connection, description), Arc::clone(&kernel));
        kernel
    }

    fn identify(&mut self, connection: ConnectionId, device: u32, description: cuda::Kernel) -> Arc<Kernel> {
        let cuda::Kernel { symbol, registers, static_shared_bytes, local_bytes } = description;
        let symbol = self.symbols.get(&connection).and_then(|symbols| symbols.get(symbol as usize));
        let symbol = symbol.cloned().unwrap_or_default();
        let hash = shader_hash::of_recorded_kernel(&symbol, registers, static_shared_bytes, local_bytes);

        let number = self.by_hash.len();
        let register_file = self.register_files.get(&(connection, device));
        let kernel = self.by_hash.entry(hash.clone()).or_insert_with(|| {
            let resources = Resources {
                registers: Some(registers),
                local_memory_bytes: Some(local_bytes.into()),
                occupancy_percent: register_file
                    .and_then(|file| file.occupancy_percent(registers, WARP_SIZE)),
            };
            Arc::new(Kernel { number, hash, name: demangle(&symbol), symbol, resources })
        });
        Arc::clone(kernel)
    }
}
