//! The hash that identifies a shader across captures.
//!
//! It covers the stage, the entry point's name and the code that the entry point reaches. Debug instructions
//! are left out, and ids are numbered afresh, because debug instructions take ids too.

use std::collections::HashMap;

use ergscope_model::Stage;
use rspirv::binary::Assemble;
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Op, Word};

use super::module::Module;
use super::operands::id;

/// The hash of one entry point, or `None` if the module has no such entry point.
pub fn shader_hash(module: &Module, stage: Stage, entry_point: &str) -> Option<String> {
    let entry = module.entry(stage, entry_point)?;
    let sets = module.strings(Op::ExtInstImport);
    let is_debug = |instruction: &Instruction| match instruction.class.opcode {
        Op::Line | Op::NoLine => true,
        Op::ExtInst | Op::ExtInstWithForwardRefsKHR => id(instruction, 0)
            .and_then(|set| sets.get(&set))
            .is_some_and(|set| set.contains("DebugInfo") || set.contains("DebugFunction")),
        _ => false,
    };

    // What to hash once an id is reached: a function's body or a global's definition, and its decorations.
    let mut bodies: HashMap<Word, Vec<&Instruction>> = HashMap::new();
    let mut decorations: HashMap<Word, Vec<&Instruction>> = HashMap::new();
    let mut function = None;
    for instruction in module.instructions.iter().filter(|instruction| !is_debug(instruction)) {
        let opcode = instruction.class.opcode;
        if opcode == Op::Function {
            function = instruction.result_id;
        }
        if let Some(owner) = function.or(instruction.result_id) {
            bodies.entry(owner).or_default().push(instruction);
        } else if opcode.is_annotation() || matches!(opcode, Op::ExecutionMode | Op::ExecutionModeId) {
            decorations.entry(id(instruction, 0).unwrap_or(0)).or_default().push(instruction);
        }
        if opcode == Op::FunctionEnd {
            function = None;
        }
    }

    let mut renumbering = Renumbering::default();
    renumbering.number(entry);
    let mut hasher = start(stage, entry_point);
    let mut next = 0;
    while let Some(&reached) = renumbering.reached.get(next) {
        next += 1;
        let body =
            bodies.get(&reached).into_iter().flatten().map(|instruction| renumbering.words(instruction));
        let body: Vec<_> = body.collect();
        let mut decorated: Vec<_> = decorations
            .get(&reached)
            .into_iter()
            .flatten()
            .map(|decoration| renumbering.words(decoration))
            .collect();
        decorated.sort();
        for word in body.iter().chain(&decorated).flatten() {
            hasher.update(&word.to_le_bytes());
        }
    }
    Some(finish(&hasher))
}

/// The hash of code that cannot be parsed. It changes with the debug info too.
pub fn raw_hash(code: &[u8], stage: Stage, entry_point: &str) -> String {
    finish(start(stage, entry_point).update(code))
}

fn start(stage: Stage, entry_point: &str) -> blake3::Hasher {
    let mut hasher = blake3::Hasher::new();
    hasher.update(format!("{stage}\0{entry_point}\0").as_bytes());
    hasher
}

fn finish(hasher: &blake3::Hasher) -> String {
    hasher.finalize().to_hex()[..32].to_owned()
}

/// Numbers ids in the order in which they are reached from the entry point.
#[derive(Default)]
struct Renumbering {
    numbers: HashMap<Word, Word>,
    reached: Vec<Word>,
}

impl Renumbering {
    fn number(&mut self, id: Word) -> Word {
        *self.numbers.entry(id).or_insert_with(|| {
            self.reached.push(id);
            self.reached.len() as Word
        })
    }

    /// An instruction's words, with its ids numbered afresh.
    fn words(&mut self, instruction: &Instruction) -> Vec<Word> {
        let mut renumbered = instruction.clone();
        let operands = renumbered.operands.iter_mut().filter_map(Operand::id_ref_any_mut);
        for id in renumbered.result_type.iter_mut().chain(&mut renumbered.result_id).chain(operands) {
            *id = self.number(*id);
        }
        renumbered.assemble()
    }
}
