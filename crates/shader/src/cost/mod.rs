//! The cost model: what an invocation of a shader takes, in cycles of one 32-bit float lane.
//!
//! The rates are those of an NVIDIA SM with 128 such lanes. `docs/shaders.md` gives the rules and their accuracy.

mod prices;
pub mod sass;
pub mod spirv;

use std::collections::BTreeMap;

use ergscope_api::shaders::{Estimates, Unit, UnitCost};
use serde::{Deserialize, Serialize};

const INTEGER: f64 = 2.0;
const SPECIAL: f64 = 8.0;
const HALF: f64 = 0.5;
const DOUBLE: f64 = 8.0;
const SAMPLE: f64 = 32.0;
/// For each 32-bit word that is loaded or stored.
const WORD: f64 = 4.0;
const ATOMIC: f64 = 32.0;
const BRANCH: f64 = 2.0;
const BARRIER: f64 = 16.0;
const TENSOR: f64 = 32.0;
/// How long a read takes from a buffer or a texture, and from memory on the chip.
const FAR_LATENCY: f64 = 300.0;
const NEAR_LATENCY: f64 = 30.0;
/// The units work side by side, but this much of the less busy ones' work still shows.
const UNHIDDEN: f64 = 0.25;

/// What one instruction takes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Price {
    unit: Unit,
    cycles: f64,
    /// Arithmetic around a special function.
    float_cycles: f64,
    latency: f64,
}

impl Price {
    const FREE: Self = Self::of(Unit::Free, 0.0);

    const fn of(unit: Unit, cycles: f64) -> Self {
        Self { unit, cycles, float_cycles: 0.0, latency: 0.0 }
    }

    const fn waiting(self, latency: f64) -> Self {
        Self { latency, ..self }
    }

    pub fn cycles(self) -> f64 {
        self.cycles + self.float_cycles
    }
}

/// Instructions and cycles, by unit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    instructions: [f64; Unit::ALL.len()],
    cycles: [f64; Unit::ALL.len()],
    /// Of the longest chain of reads that wait for each other.
    latency: f64,
}

impl Cost {
    fn add(&mut self, price: Price, times: f64) {
        self.instructions[price.unit as usize] += times;
        self.cycles[price.unit as usize] += price.cycles * times;
        self.cycles[Unit::Float as usize] += price.float_cycles * times;
    }

    pub fn mix(&self) -> BTreeMap<Unit, UnitCost> {
        let of = |unit: usize| UnitCost {
            instructions: self.instructions[unit] as u64,
            cycles: self.cycles[unit],
        };
        Unit::ALL.iter().map(|&unit| (unit, of(unit as usize))).collect()
    }

    pub fn avg_cycles(&self) -> f64 {
        let pipes: [&[Unit]; 4] = [
            &[Unit::Float, Unit::Integer, Unit::Flow],
            &[Unit::Special],
            &[Unit::Texture],
            &[Unit::Memory, Unit::Attribute],
        ];
        let busiest = pipes.map(|units| sum(&self.cycles, units)).into_iter().fold(0.0, f64::max);
        (busiest + UNHIDDEN * (sum(&self.cycles, Unit::ALL) - busiest)).max(1.0)
    }

    pub fn estimates(&self) -> Estimates {
        let rounded = |value: f64, steps: f64| (value * steps).round() / steps;
        let ratio = |of: &[f64]| {
            let texture = Some(of[Unit::Texture as usize]).filter(|&texture| texture > 0.0)?;
            Some(rounded(sum(of, &[Unit::Float, Unit::Integer, Unit::Special]) / texture, 100.0))
        };
        Estimates {
            instructions: Some(sum(&self.instructions, Unit::ALL) as u64),
            cycles: Some(rounded((sum(&self.cycles, Unit::ALL) + self.latency).max(1.0), 10.0)),
            avg_cycles: Some(rounded(self.avg_cycles(), 10.0)),
            alu_tex_instructions: ratio(&self.instructions),
            alu_tex_cycles: ratio(&self.cycles),
        }
    }
}

fn sum(values: &[f64], units: &[Unit]) -> f64 {
    units.iter().map(|&unit| values[unit as usize]).sum()
}
