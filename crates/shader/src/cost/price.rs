//! The price of one instruction, and the cost of a whole invocation.

use std::collections::BTreeMap;

use ergscope_api::shaders::{Estimates, Unit, UnitCost};
use serde::{Deserialize, Serialize};

/// The units work side by side, but this much of the less busy ones' work still shows.
const UNHIDDEN_SHARE: f64 = 0.25;

/// What one instruction takes.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Price {
    pub(super) unit: Unit,
    /// The cycles on that unit.
    pub(super) cycles: f64,
    /// The cycles of the arithmetic around a special function.
    pub(super) float_cycles: f64,
    /// How long the result takes to arrive.
    pub(super) latency: f64,
}

impl Price {
    pub(super) const FREE: Self = Self::of(Unit::Free, 0.0);

    pub(super) const fn of(unit: Unit, cycles: f64) -> Self {
        Self { unit, cycles, float_cycles: 0.0, latency: 0.0 }
    }

    pub(super) const fn with_latency(self, latency: f64) -> Self {
        Self { latency, ..self }
    }

    pub fn cycles(self) -> f64 {
        self.cycles + self.float_cycles
    }
}

/// The instructions and the cycles of an invocation, by unit.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Cost {
    instructions: [f64; Unit::ALL.len()],
    cycles: [f64; Unit::ALL.len()],
    /// The latency of the longest chain of reads that wait for each other.
    pub(super) latency: f64,
}

impl Cost {
    pub(super) fn add(&mut self, price: Price, times: f64) {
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

    /// The cycles that an invocation adds when many run side by side, and so hide each other's latency.
    pub fn avg_cycles(&self) -> f64 {
        let pipes: [&[Unit]; 4] = [
            &[Unit::Float, Unit::Integer, Unit::Flow],
            &[Unit::Special],
            &[Unit::Texture],
            &[Unit::Memory, Unit::Attribute],
        ];
        let busiest = pipes.map(|units| sum(&self.cycles, units)).into_iter().fold(0.0, f64::max);
        (busiest + UNHIDDEN_SHARE * (sum(&self.cycles, Unit::ALL) - busiest)).max(1.0)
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
