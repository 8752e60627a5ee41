//! What a driver says of the code that it compiled.

use serde::{Deserialize, Serialize};

/// What each thread of a shader holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Resources {
    pub registers: Option<u32>,
    pub local_memory_bytes: Option<u64>,
    /// The share of a shader unit's warp slots that its registers let it fill.
    pub occupancy_percent: Option<f32>,
}

impl Resources {
    /// Combines two sets of resources, keeping the worse value of each field.
    pub fn worst(self, other: Self) -> Self {
        let occupancies = self.occupancy_percent.into_iter().chain(other.occupancy_percent);
        Self {
            registers: self.registers.max(other.registers),
            local_memory_bytes: self.local_memory_bytes.max(other.local_memory_bytes),
            occupancy_percent: occupancies.reduce(f32::min),
        }
    }
}

/// The registers that the warps of one scheduler share.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct RegisterFile {
    /// The number of 32-bit registers.
    pub registers: u32,
    pub warp_slots: u32,
    /// A thread's registers are rounded up to a multiple of this.
    pub granularity: u32,
}

impl RegisterFile {
    /// Since Maxwell, an SM has four schedulers with 16,384 registers each.
    pub fn nvidia(warps_per_sm: u32) -> Self {
        Self { registers: 16_384, warp_slots: warps_per_sm / 4, granularity: 8 }
    }

    /// The share of the warp slots that a shader with so many registers for each thread can fill.
    pub fn occupancy_percent(self, registers: u32, warp_size: u32) -> Option<f32> {
        let taken = registers.max(1).checked_next_multiple_of(self.granularity)?.checked_mul(warp_size)?;
        let warps = self.registers.checked_div(taken)?.min(self.warp_slots);
        (warps > 0).then(|| 100.0 * warps as f32 / self.warp_slots as f32)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct DriverStatistic {
    pub name: String,
    pub description: String,
    /// The value, as the text that the driver gave.
    pub value: String,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn registers_limit_warps_in_steps() {
        let hopper = RegisterFile::nvidia(64);
        let percents = [16, 32, 33, 64, 128, 255].map(|registers| hopper.occupancy_percent(registers, 32));
        assert_eq!(percents, [100.0, 100.0, 75.0, 50.0, 25.0, 12.5].map(Some));
        assert_eq!(RegisterFile::nvidia(0).occupancy_percent(16, 32), None);
        assert_eq!(hopper.occupancy_percent(16, 0), None);
    }
}
