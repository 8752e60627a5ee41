//! The structure of one entry point: its types, the functions that it reaches, and their blocks.

use std::ops::Range;

use ergscope_model::Stage;
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Decoration, ExecutionMode, Op, Word};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Module, id};

const DEEPEST_CALL: usize = 64;

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Type {
    /// Of a vector, matrix, array or structure, all of its scalars.
    pub scalars: u32,
    pub bits: u32,
    pub is_float: bool,
    /// A scalar or a vector, of booleans or of 32-bit numbers.
    pub is_plain: bool,
}

pub struct Block {
    pub label: Word,
    pub instructions: Range<usize>,
    /// Of the loop that it heads.
    pub merge: Option<Word>,
}

pub struct Function {
    pub instructions: Range<usize>,
    /// A construct's blocks lie together and before its merge block, so only a loop's back edge leads backwards.
    pub blocks: Vec<Block>,
    pub places: FxHashMap<Word, usize>,
}

pub struct Shape<'a> {
    pub code: &'a [Instruction],
    pub entry: Word,
    pub functions: FxHashMap<Word, Function>,
    /// Those that the entry point reaches, each before its callers.
    pub callees_first: Vec<Word>,
    pub sets: std::collections::HashMap<Word, &'a str>,
    definitions: FxHashMap<Word, &'a Instruction>,
    types: FxHashMap<Word, Type>,
}

pub fn literal(instruction: &Instruction, position: usize) -> Option<u32> {
    match instruction.operands.get(position)? {
        Operand::LiteralBit32(bits) | Operand::LiteralExtInstInteger(bits) => Some(*bits),
        _ => None,
    }
}

pub fn ids(instruction: &Instruction) -> impl Iterator<Item = Word> + '_ {
    instruction.operands.iter().filter_map(Operand::id_ref_any)
}

/// The blocks that a block's last instruction may lead to.
pub fn targets(last: &Instruction) -> impl Iterator<Item = Word> + '_ {
    let skipped = match last.class.opcode {
        Op::Branch => 0,
        Op::BranchConditional | Op::Switch => 1,
        _ => usize::MAX,
    };
    ids(last).skip(skipped)
}

impl<'a> Shape<'a> {
    pub fn new(module: &'a Module, stage: Stage, entry_point: &str) -> Result<Self, String> {
        let entry =
            module.entry(stage, entry_point).ok_or(format!("it has no entry point {entry_point:?}"))?;
        let mut shape = Self {
            code: &module.instructions,
            entry,
            functions: FxHashMap::default(),
            callees_first: Vec::new(),
            sets: module.strings(Op::ExtInstImport),
            definitions: FxHashMap::default(),
            types: FxHashMap::default(),
        };
        let mut bodies = FxHashMap::default();
        let mut open = None;
        for (position, instruction) in module.instructions.iter().enumerate() {
            if let Some(result) = instruction.result_id {
                shape.types.extend(shape.declared(instruction).map(|declared| (result, declared)));
                shape.definitions.insert(result, instruction);
            }
            match instruction.class.opcode {
                Op::Function => open = instruction.result_id.map(|id| (id, position)),
                Op::FunctionEnd => bodies.extend(open.take().map(|(id, start)| (id, start..position + 1))),
                _ => {}
            }
        }
        shape.reach(entry, &bodies, 0)?;
        Ok(shape)
    }

    fn declared(&self, instruction: &Instruction) -> Option<Type> {
        let inner = || self.declared_type(id(instruction, 0).unwrap_or(0));
        let times = |count: Option<u32>| inner().scalars.saturating_mul(count.unwrap_or(1));
        let opcode = instruction.class.opcode;
        Some(match opcode {
            Op::TypeBool => Type { scalars: 1, bits: 32, is_float: false, is_plain: true },
            Op::TypeInt | Op::TypeFloat => {
                let bits = literal(instruction, 0)?;
                Type { scalars: 1, bits, is_float: opcode == Op::TypeFloat, is_plain: bits == 32 }
            }
            Op::TypeVector => {
                let scalars = times(literal(instruction, 1));
                Type { scalars, is_plain: inner().is_plain && scalars <= 4, ..inner() }
            }
            Op::TypeMatrix => Type { scalars: times(literal(instruction, 1)), is_plain: false, ..inner() },
            Op::TypeArray => {
                Type { scalars: times(self.constant(id(instruction, 1)?)), is_plain: false, ..inner() }
            }
            Op::TypeStruct => {
                let members = ids(instruction).map(|member| self.declared_type(member).scalars);
                Type { scalars: members.fold(0, u32::saturating_add), bits: 32, ..Type::default() }
            }
            _ => return None,
        })
    }

    fn reach(
        &mut self,
        function: Word,
        bodies: &FxHashMap<Word, Range<usize>>,
        depth: usize,
    ) -> Result<(), String> {
        if self.functions.contains_key(&function) {
            return Ok(());
        } else if depth > DEEPEST_CALL {
            return Err(format!("its calls recurse, or nest more than {DEEPEST_CALL} deep"));
        }
        let instructions = bodies.get(&function).ok_or("a function is missing or cut off")?.clone();
        let code = self.code;
        for call in code[instructions.clone()].iter().filter(|it| it.class.opcode == Op::FunctionCall) {
            self.reach(id(call, 0).unwrap_or(0), bodies, depth + 1)?;
        }
        let blocks = self.blocks(instructions.clone()).ok_or("a branch leads nowhere")?;
        let places = blocks.iter().enumerate().map(|(place, block)| (block.label, place)).collect();
        self.functions.insert(function, Function { instructions, blocks, places });
        self.callees_first.push(function);
        Ok(())
    }

    /// In reverse post-order. A header's merge and continue blocks are visited first, and so come last.
    fn blocks(&self, body: Range<usize>) -> Option<Vec<Block>> {
        let mut found = FxHashMap::default();
        let mut first = None;
        let mut open = None;
        for (position, instruction) in body.clone().zip(&self.code[body]) {
            if instruction.class.opcode == Op::Label {
                open = instruction.result_id.map(|label| (label, position));
                first = first.or(instruction.result_id);
            } else if rspirv::grammar::reflect::is_block_terminator(instruction.class.opcode) {
                found.extend(open.take().map(|(label, start)| (label, start..position + 1)));
            }
        }
        let merge_of = |label: &Word| {
            let instructions = &self.code[found.get(label)?.clone()];
            instructions.iter().rfind(|it| matches!(it.class.opcode, Op::LoopMerge | Op::SelectionMerge))
        };
        let next = |label: Word| {
            let last = &self.code[found.get(&label)?.end - 1];
            let all: Vec<_> = merge_of(&label).into_iter().flat_map(ids).chain(targets(last)).collect();
            Some((label, all.into_iter()))
        };
        let mut stack = vec![next(first?)?];
        let mut seen = FxHashSet::from_iter(first);
        let mut blocks = Vec::new();
        while let Some((label, successors)) = stack.last_mut() {
            match successors.find(|&successor| seen.insert(successor)) {
                Some(successor) => stack.push(next(successor)?),
                None => {
                    let merge = merge_of(label)
                        .filter(|it| it.class.opcode == Op::LoopMerge)
                        .and_then(|it| id(it, 0));
                    blocks.push(Block { label: *label, instructions: found[label].clone(), merge });
                    stack.pop();
                }
            }
        }
        blocks.reverse();
        Some(blocks)
    }

    pub fn definition(&self, id: Word) -> Option<&'a Instruction> {
        self.definitions.get(&id).copied()
    }

    pub fn declared_type(&self, id: Word) -> Type {
        self.types.get(&id).copied().unwrap_or_default()
    }

    pub fn type_of(&self, value: Word) -> Type {
        self.declared_type(self.definition(value).and_then(|it| it.result_type).unwrap_or(0))
    }

    /// The declaration of a value's type.
    pub fn type_definition(&self, value: Word) -> Option<&'a Instruction> {
        self.definition(self.definition(value)?.result_type?)
    }

    /// For a specialisation constant, its default.
    pub fn constant(&self, id: Word) -> Option<u32> {
        literal(
            self.definition(id).filter(|it| matches!(it.class.opcode, Op::Constant | Op::SpecConstant))?,
            0,
        )
    }

    pub fn decorated(&self, decoration: Decoration) -> impl Iterator<Item = (Word, &'a Instruction)> {
        let has_it = move |it: &&Instruction| {
            it.class.opcode == Op::Decorate && it.operands.get(1) == Some(&Operand::Decoration(decoration))
        };
        self.code.iter().filter(has_it).filter_map(|it| Some((id(it, 0)?, it)))
    }

    /// The invocations of a work group, or of a patch. 1 for the other stages.
    pub fn group_size(&self, stage: Stage) -> u64 {
        let size = |it: &Instruction| match it.operands.get(1).filter(|_| id(it, 0) == Some(self.entry))? {
            Operand::ExecutionMode(ExecutionMode::OutputVertices) if stage == Stage::Hull => literal(it, 2),
            Operand::ExecutionMode(ExecutionMode::LocalSize) => {
                (2..5).try_fold(1u32, |all, position| all.checked_mul(literal(it, position)?))
            }
            Operand::ExecutionMode(ExecutionMode::LocalSizeId) => {
                ids(it).skip(1).try_fold(1u32, |all, side| all.checked_mul(self.constant(side)?))
            }
            _ => None,
        };
        self.code.iter().find_map(size).map_or(1, u64::from)
    }
}
