//! The parts of NVIDIA's headers that Ergscope uses. They hold for CUPTI 11.8, 12 and 13.

pub mod activity;
pub mod callbacks;
pub mod nvtx;
pub mod pc_sampling;
pub mod pm_sampling;
pub mod result;

/// The values of `CUPTI_API_VERSION`. CUPTI 11.8 and 12.1 both have 18.
pub const V12_2: u32 = 20;
pub const V12_3: u32 = 21;
pub const V12_4: u32 = 22;
pub const V12_6: u32 = 24;
pub const V12_8: u32 = 26;
pub const V13_0: u32 = 130_000;
pub const V13_2: u32 = 130_200;
