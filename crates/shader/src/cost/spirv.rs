//! The cost of a SPIR-V entry point, with the functions that it calls.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use ergscope_model::Stage;
use rspirv::dr::Instruction;
use rspirv::spirv::{Op, Word};
use rustc_hash::FxHashMap;

use super::prices::Pricer;
use super::{Cost, Price};
use crate::spirv::runs::{self, Specialization};
use crate::spirv::shape::{Shape, ids};
use crate::spirv::{Module, id};

/// Keeps the sums finite where each function calls the next several times.
const MOST_CALLS: f64 = 1e9;

pub struct Priced<'a> {
    pub shape: Shape<'a>,
    /// Each instruction counts once for each way of calls that leads to it.
    pub cost: Cost,
    /// For each instruction of the module, its price and the number of those ways.
    prices: Vec<Option<(Price, f64)>>,
}

/// An invocation with its loops run.
pub struct Looped {
    pub avg_cycles: f64,
    pub is_certain: bool,
    pub has_ended: bool,
    /// For each instruction of the module.
    pub cycles: Vec<f64>,
    pub is_guessed: Vec<bool>,
}

impl<'a> Priced<'a> {
    pub fn new(module: &'a Module, stage: Stage, entry_point: &str) -> Result<Self, String> {
        // The code has not been validated, and a fault of ours on it must cost no more than this shader.
        let priced = catch_unwind(AssertUnwindSafe(|| Self::price(module, stage, entry_point)));
        priced.unwrap_or_else(|_| Err("it breaks a rule of SPIR-V".into()))
    }

    fn price(module: &'a Module, stage: Stage, entry_point: &str) -> Result<Self, String> {
        let shape = Shape::new(module, stage, entry_point)?;
        let mut pricer = Pricer::new(&shape);
        let mut prices = vec![None; shape.code.len()];
        let mut cost = Cost::default();
        let mut calls = FxHashMap::from_iter([(shape.entry, 1.0)]);
        for function in shape.callees_first.iter().rev() {
            let ways = calls.get(function).map_or(0.0, |ways| MOST_CALLS.min(*ways));
            for position in shape.functions[function].instructions.clone() {
                let instruction = &shape.code[position];
                if instruction.class.opcode == Op::FunctionCall {
                    *calls.entry(id(instruction, 0).unwrap_or(0)).or_default() += ways;
                }
                prices[position] =
                    pricer.price(instruction).inspect(|&it| cost.add(it, ways)).map(|it| (it, ways));
            }
        }
        let mut latencies = FxHashMap::default();
        for function in &shape.callees_first {
            let body = shape.functions[function].instructions.clone();
            let priced = body.filter_map(|position| Some((&shape.code[position], prices[position]?.0)));
            cost.latency = latency(priced, &pricer, &latencies);
            latencies.insert(*function, cost.latency.min(MOST_CALLS));
        }
        Ok(Self { shape, cost, prices })
    }

    pub fn opcodes(&self) -> BTreeMap<String, u64> {
        let mut counts = BTreeMap::new();
        for (instruction, price) in self.shape.code.iter().zip(&self.prices) {
            if let Some((_, ways)) = price {
                *counts.entry(format!("Op{}", instruction.class.opname)).or_default() += *ways as u64;
            }
        }
        counts
    }

    pub fn looped(&self, specialization: &Specialization) -> Looped {
        let runs = runs::count(&self.shape, specialization);
        let mut cost = Cost::default();
        let cycles = self.prices.iter().zip(runs.counts).map(|(price, count)| {
            let (price, ways) = price.unwrap_or((Price::FREE, 0.0));
            let times = if runs.has_ended { count.into() } else { ways.max(count.into()) };
            cost.add(price, times);
            price.cycles() * times
        });
        Looped {
            cycles: cycles.collect(),
            is_guessed: runs.is_guessed,
            avg_cycles: cost.avg_cycles(),
            is_certain: runs.is_certain,
            has_ended: runs.has_ended,
        }
    }
}

/// Of the longest chain of reads in a function. Reads that do not need each other's results overlap.
fn latency<'a>(
    body: impl Iterator<Item = (&'a Instruction, Price)>,
    pricer: &Pricer,
    of_callees: &FxHashMap<Word, f64>,
) -> f64 {
    let mut ready = FxHashMap::<Word, f64>::default();
    let mut longest = 0.0f64;
    for (instruction, price) in body {
        let opcode = instruction.class.opcode;
        let first = id(instruction, 0).unwrap_or(0);
        let overwrites = opcode == Op::Store && pricer.base(first) == first;
        let inputs = ids(instruction).skip(overwrites.into()).flat_map(|it| [it, pricer.base(it)]);
        let start = inputs.filter_map(|it| ready.get(&it)).copied().fold(0.0, f64::max);
        let callee = of_callees.get(&first).filter(|_| opcode == Op::FunctionCall);
        let end = start + callee.copied().unwrap_or(price.latency);
        let stored = (opcode == Op::Store).then(|| pricer.base(first));
        ready.extend(instruction.result_id.or(stored).map(|written| (written, end)));
        longest = longest.max(end);
    }
    longest
}
