//! Counts how often each instruction runs, by running the shader on what its constants alone decide.
//!
//! Where a condition is not known, both sides run. So a loop's count is found whatever form the compiler gave it.

use std::collections::BTreeMap;

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Decoration, Op, StorageClass, Word};
use rustc_hash::FxHashMap;

use super::id;
use super::shape::{Block, Function, Shape, ids, literal, targets};
use super::values::{Lanes, UNKNOWN, common, evaluate, scalar};

/// What a loop is taken to run for, at most, when its count is not known.
pub const ASSUMED_ROUNDS: u32 = 8;
const MOST_STEPS: usize = 500_000;
const DEEPEST_CALL: u32 = 64;

/// The bits of each specialisation constant that a program sets, by its id.
pub type Specialization = BTreeMap<u32, u64>;

pub struct Runs {
    /// For each instruction of the module.
    pub counts: Vec<u32>,
    /// Whether each ran in a loop whose count is not known.
    pub is_guessed: Vec<bool>,
    /// Whether every loop's count is known.
    pub is_certain: bool,
    /// False if it took too many steps, so that the later instructions were never reached.
    pub has_ended: bool,
}

/// What is known of the variables, and of the phis of the block that comes next.
type Memory = FxHashMap<Word, Lanes>;

#[derive(Clone, Copy)]
enum Part {
    Whole,
    Lane(usize),
    Unknown,
}

struct Loop {
    header: usize,
    merge: usize,
    rounds: u32,
    /// Whether some path has left it. If it then goes round again, its count depends on data.
    was_left: bool,
    is_guessed: bool,
}

/// A call in progress.
struct Call<'a> {
    function: &'a Function,
    /// By block. The first always runs next, so all paths to a block have met before it runs.
    waiting: BTreeMap<usize, Memory>,
    loops: Vec<Loop>,
}

struct Machine<'a> {
    shape: &'a Shape<'a>,
    values: FxHashMap<Word, Lanes>,
    /// Into the variables of one invocation.
    pointers: FxHashMap<Word, (Word, Part)>,
    runs: Runs,
    steps: usize,
    /// Whether the running block, or a call that led to it, is in a loop whose count is not known.
    is_guessing: bool,
}

fn meet(known: &mut Memory, other: &Memory) {
    known.retain(|id, lanes| {
        *lanes = common(*lanes, other.get(id).copied().unwrap_or(UNKNOWN));
        *lanes != UNKNOWN
    });
}

fn set(memory: &mut Memory, id: Word, lanes: Lanes) {
    if lanes == UNKNOWN {
        memory.remove(&id)
    } else {
        memory.insert(id, lanes)
    };
}

pub fn count(shape: &Shape, specialization: &Specialization) -> Runs {
    let counts = vec![0; shape.code.len()];
    let is_guessed = vec![false; shape.code.len()];
    let runs = Runs { counts, is_guessed, is_certain: true, has_ended: true };
    let mut machine = Machine {
        shape,
        values: FxHashMap::default(),
        pointers: FxHashMap::default(),
        runs,
        steps: 0,
        is_guessing: false,
    };
    let chosen: FxHashMap<_, _> = shape
        .decorated(Decoration::SpecId)
        .filter_map(|(constant, it)| Some((constant, *specialization.get(&literal(it, 2)?)? as u32)))
        .collect();
    let mut memory = Memory::default();
    for global in shape.code.iter().take_while(|it| it.class.opcode != Op::Function) {
        machine.step(global, &mut memory, 0);
        let bits = global
            .result_id
            .and_then(|id| Some((id, *chosen.get(&id).filter(|_| shape.type_of(id).is_plain)?)));
        if let Some((id, bits)) = bits {
            let bits = if global.class.opcode == Op::SpecConstant { bits } else { (bits != 0).into() };
            machine.values.insert(id, scalar(Some(bits)));
        }
    }
    machine.call(shape.entry, &[], memory, 0);
    let mut runs = machine.runs;
    if !runs.has_ended {
        // What repeated was cut short, and what comes after it was never reached.
        runs.is_guessed
            .iter_mut()
            .zip(&runs.counts)
            .for_each(|(is_guessed, &count)| *is_guessed |= count != 1);
    }
    runs
}

impl Machine<'_> {
    fn value(&self, id: Option<Word>) -> Lanes {
        id.and_then(|id| self.values.get(&id).copied()).unwrap_or(UNKNOWN)
    }

    fn pointer(&self, id: Option<Word>) -> Option<(Word, Part)> {
        self.pointers.get(&id?).copied()
    }

    /// What is known once it has returned, and its result. `None` if it never returns.
    fn call(
        &mut self,
        function: Word,
        arguments: &[Word],
        memory: Memory,
        depth: u32,
    ) -> Option<(Memory, Lanes)> {
        let shape = self.shape;
        let function = self.shape.functions.get(&function)?;
        let opening =
            shape.code[function.instructions.clone()].iter().take_while(|it| it.class.opcode != Op::Label);
        let parameters =
            opening.filter(|it| it.class.opcode == Op::FunctionParameter).filter_map(|it| it.result_id);
        for (parameter, &argument) in parameters.zip(arguments) {
            self.values.insert(parameter, self.value(Some(argument)));
            match self.pointer(Some(argument)) {
                Some(pointer) => self.pointers.insert(parameter, pointer),
                None => self.pointers.remove(&parameter),
            };
        }
        let mut call = Call { function, waiting: BTreeMap::from([(0, memory)]), loops: Vec::new() };
        let mut returned: Option<(Memory, Lanes)> = None;
        let caller_guesses = self.is_guessing;
        while let Some((place, mut memory)) = call.waiting.pop_first() {
            let block = &function.blocks[place];
            self.steps += block.instructions.len() + memory.len() / 4;
            if self.steps > MOST_STEPS || depth > DEEPEST_CALL {
                self.runs.is_certain = false;
                self.runs.has_ended = false;
                return None;
            }
            call.enter(place);
            let is_guessing = caller_guesses || call.loops.iter().any(|it| it.is_guessed);
            for position in block.instructions.clone() {
                self.is_guessing = is_guessing;
                self.runs.is_guessed[position] |= is_guessing;
                self.runs.counts[position] += 1;
                self.step(&shape.code[position], &mut memory, depth);
            }
            let last = &shape.code[block.instructions.end - 1];
            if matches!(last.class.opcode, Op::Return | Op::ReturnValue) {
                call.loops.iter_mut().for_each(|it| it.was_left = true);
                let result = self.value(id(last, 0));
                let (known, results) = returned.get_or_insert_with(|| (memory.clone(), result));
                meet(known, &memory);
                *results = common(*results, result);
            }
            let mut next: Vec<_> =
                self.taken(last).iter().filter_map(|it| function.places.get(it).copied()).collect();
            // Ways out of a loop come before the way back.
            next.sort_unstable_by(|a, b| b.cmp(a));
            for target in next {
                self.follow(&mut call, place, target, memory.clone());
            }
        }
        returned
    }

    fn taken(&self, last: &Instruction) -> Vec<Word> {
        let chosen = match (last.class.opcode, self.value(id(last, 0))[0]) {
            (Op::BranchConditional, Some(condition)) => id(last, if condition == 0 { 2 } else { 1 }),
            (Op::Switch, Some(selector)) => {
                let mut cases = (2..last.operands.len()).step_by(2);
                id(last, cases.find(|&case| literal(last, case) == Some(selector)).map_or(1, |case| case + 1))
            }
            _ => None,
        };
        chosen.map_or_else(|| targets(last).collect(), |target| vec![target])
    }

    fn follow(&mut self, call: &mut Call, from: usize, mut target: usize, mut memory: Memory) {
        call.loops.iter_mut().for_each(|it| it.was_left |= target >= it.merge);
        if let Some(again) = call.loops.iter_mut().rfind(|it| it.header == target && target <= from) {
            again.rounds += 1;
            again.is_guessed = again.was_left;
            self.runs.is_certain &= !again.was_left;
            if again.was_left && again.rounds >= ASSUMED_ROUNDS {
                target = again.merge;
                memory = Memory::default();
            }
        }
        let (Block { label, .. }, Some(block)) =
            (&call.function.blocks[from], call.function.blocks.get(target))
        else {
            return;
        };
        self.steps += block.instructions.len() / 16 + memory.len() / 4;
        for phi in self.shape.code[block.instructions.clone()].iter().filter(|it| it.class.opcode == Op::Phi)
        {
            let incoming = phi.operands.chunks_exact(2).find(|pair| pair[1].id_ref_any() == Some(*label));
            set(
                &mut memory,
                phi.result_id.unwrap_or(0),
                self.value(incoming.and_then(|pair| pair[0].id_ref_any())),
            );
        }
        call.waiting.entry(target).and_modify(|known| meet(known, &memory)).or_insert(memory);
    }

    fn step(&mut self, instruction: &Instruction, memory: &mut Memory, depth: u32) {
        let result = instruction.result_id.unwrap_or(0);
        let opcode = instruction.class.opcode;
        let first = id(instruction, 0);
        let second = id(instruction, 1);
        let stored = |variable| memory.get(&variable).copied().unwrap_or(UNKNOWN);
        let lanes = match (opcode, instruction.operands.first(), self.pointer(first)) {
            (
                Op::Variable,
                Some(Operand::StorageClass(StorageClass::Function | StorageClass::Private)),
                _,
            ) => {
                self.pointers.insert(result, (result, Part::Whole));
                return set(memory, result, self.value(second));
            }
            (Op::AccessChain | Op::InBoundsAccessChain, _, Some((variable, part))) => {
                let is_vector = self.shape.type_definition(variable).and_then(|pointer| id(pointer, 1));
                let is_vector = is_vector.is_some_and(|it| self.shape.declared_type(it).is_plain);
                let part = match (part, self.value(second)[0]) {
                    (Part::Whole, Some(lane @ 0..4)) if is_vector => Part::Lane(lane as usize),
                    _ => Part::Unknown,
                };
                self.pointers.insert(result, (variable, part));
                return;
            }
            (Op::CopyObject, _, Some(pointer)) => return self.pointers.extend([(result, pointer)]),
            (Op::Load, _, Some((variable, Part::Whole))) => stored(variable),
            (Op::Load, _, Some((variable, Part::Lane(lane)))) => scalar(stored(variable)[lane]),
            (Op::Load, ..) => UNKNOWN,
            (Op::Store, _, Some((variable, part))) => {
                let mut lanes = stored(variable);
                let new = self.value(second);
                match part {
                    Part::Whole => lanes = new,
                    Part::Lane(lane) => lanes[lane] = new[0],
                    Part::Unknown => lanes = UNKNOWN,
                }
                return set(memory, variable, lanes);
            }
            (Op::Phi, ..) => memory.remove(&result).unwrap_or(UNKNOWN),
            (Op::FunctionCall, ..) => {
                let arguments: Vec<_> = ids(instruction).skip(1).collect();
                let after = self.call(first.unwrap_or(0), &arguments, std::mem::take(memory), depth + 1);
                let lanes;
                (*memory, lanes) = after.unwrap_or((Memory::default(), UNKNOWN));
                lanes
            }
            (_, operation, _) => {
                let is_debug =
                    first.and_then(|set| self.shape.sets.get(&set)).is_some_and(|it| it.contains("Debug"));
                // Such as modf, which writes through a pointer.
                for (variable, _) in
                    ids(instruction).filter(|_| !is_debug).filter_map(|it| self.pointer(Some(it)))
                {
                    memory.remove(&variable);
                }
                match operation {
                    Some(&Operand::LiteralSpecConstantOpInteger(opcode)) => {
                        evaluate(self.shape, instruction, opcode, 1, |it| self.value(Some(it)))
                    }
                    _ => evaluate(self.shape, instruction, opcode, 0, |it| self.value(Some(it))),
                }
            }
        };
        let is_plain = instruction.result_type.is_some_and(|it| self.shape.declared_type(it).is_plain);
        set(&mut self.values, result, if is_plain { lanes } else { UNKNOWN });
    }
}

impl Call<'_> {
    fn enter(&mut self, place: usize) {
        self.loops.retain(|it| place < it.merge);
        let merge = self.function.blocks[place].merge.and_then(|merge| self.function.places.get(&merge));
        if let Some(&merge) = merge.filter(|_| self.loops.last().is_none_or(|it| it.header != place)) {
            self.loops.push(Loop { header: place, merge, rounds: 0, was_left: false, is_guessed: false });
        }
    }
}
