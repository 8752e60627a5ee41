//! The structure of one entry point: its types, the functions that it reaches, and their blocks.

use std::ops::Range;

use ergscope_model::Stage;
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Decoration, ExecutionMode, Op, Word};
use rustc_hash::{FxHashMap, FxHashSet};

use super::module::Module;
use super::operands::{branch_targets, id, ids, literal};

/// SPIR-V forbids recursion, so deeper calls mean a damaged module.
pub const MAX_CALL_DEPTH: usize = 64;

/// What the cost model needs to know of a type.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Type {
    /// How many scalars the type holds in all, through its vectors, matrices, arrays and structures.
    pub scalars: u32,
    pub bits: u32,
    pub is_float: bool,
    /// Whether the type is a scalar or a vector, of booleans or of 32-bit numbers.
    pub is_plain: bool,
}

pub struct Block {
    pub label: Word,
    /// The block's positions in the module.
    pub instructions: Range<usize>,
    /// The merge block of the loop that this block heads.
    pub merge: Option<Word>,
}

pub struct Function {
    pub instructions: Range<usize>,
    /// A construct's blocks lie together and before its merge block, so only a loop's back edge leads backwards.
    pub blocks: Vec<Block>,
    /// The position in `blocks` of each label.
    pub block_positions: FxHashMap<Word, usize>,
}

/// A module's instructions, with tables that say what one entry point reaches and what each id is.
pub struct ShaderIr<'a> {
    pub code: &'a [Instruction],
    /// The id of the entry point's function.
    pub entry: Word,
    pub functions: FxHashMap<Word, Function>,
    /// The functions that the entry point reaches, each before its callers.
    pub callees_first: Vec<Word>,
    /// The name of each extended instruction set, by its id.
    pub instruction_sets: std::collections::HashMap<Word, &'a str>,
    definitions: FxHashMap<Word, &'a Instruction>,
    types: FxHashMap<Word, Type>,
}

impl<'a> ShaderIr<'a> {
    pub fn new(module: &'a Module, stage: Stage, entry_point: &str) -> Result<Self, String> {
        let entry =
            module.entry(stage, entry_point).ok_or(format!("it has no entry point {entry_point:?}"))?;
        let mut ir = Self {
            code: &module.instructions,
            entry,
            functions: FxHashMap::default(),
            callees_first: Vec::new(),
            instruction_sets: module.strings(Op::ExtInstImport),
            definitions: FxHashMap::default(),
            types: FxHashMap::default(),
        };

        let mut bodies = FxHashMap::default();
        let mut open = None;
        for (position, instruction) in module.instructions.iter().enumerate() {
            if let Some(result) = instruction.result_id {
                ir.types.extend(ir.declared(instruction).map(|declared| (result, declared)));
                ir.definitions.insert(result, instruction);
            }
            match instruction.class.opcode {
                Op::Function => open = instruction.result_id.map(|id| (id, position)),
                Op::FunctionEnd => bodies.extend(open.take().map(|(id, start)| (id, start..position + 1))),
                _ => {}
            }
        }
        ir.add_function(entry, &bodies, 0)?;
        Ok(ir)
    }

    /// The type that an instruction declares, if it declares one with a size.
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

    /// Adds a function, after all functions that it calls.
    fn add_function(
        &mut self,
        function: Word,
        bodies: &FxHashMap<Word, Range<usize>>,
        depth: usize,
    ) -> Result<(), String> {
        if self.functions.contains_key(&function) {
            return Ok(());
        } else if depth > MAX_CALL_DEPTH {
            return Err(format!("its calls recurse, or nest more than {MAX_CALL_DEPTH} deep"));
        }
        let instructions = bodies.get(&function).ok_or("a function is missing or cut off")?.clone();
        let code = self.code;
        for call in code[instructions.clone()]
            .iter()
            .filter(|instruction| instruction.class.opcode == Op::FunctionCall)
        {
            self.add_function(id(call, 0).unwrap_or(0), bodies, depth + 1)?;
        }
        let blocks = self.blocks(instructions.clone()).ok_or("a branch leads nowhere")?;
        let block_positions =
            blocks.iter().enumerate().map(|(block_position, block)| (block.label, block_position)).collect();
        self.functions.insert(function, Function { instructions, blocks, block_positions });
        self.callees_first.push(function);
        Ok(())
    }

    /// A function's blocks in reverse post-order. A header's merge and continue blocks are visited first, and so
    /// come last.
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
            instructions
                .iter()
                .rfind(|instruction| matches!(instruction.class.opcode, Op::LoopMerge | Op::SelectionMerge))
        };
        let next = |label: Word| {
            let last = &self.code[found.get(&label)?.end - 1];
            let successors: Vec<_> =
                merge_of(&label).into_iter().flat_map(ids).chain(branch_targets(last)).collect();
            Some((label, successors.into_iter()))
        };

        let mut stack = vec![next(first?)?];
        let mut seen = FxHashSet::from_iter(first);
        let mut blocks = Vec::new();
        while let Some((label, successors)) = stack.last_mut() {
            match successors.find(|&successor| seen.insert(successor)) {
                Some(successor) => stack.push(next(successor)?),
                None => {
                    let merge = merge_of(label)
                        .filter(|merge| merge.class.opcode == Op::LoopMerge)
                        .and_then(|merge| id(merge, 0));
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
        self.declared_type(self.definition(value).and_then(|definition| definition.result_type).unwrap_or(0))
    }

    /// The declaration of a value's type.
    pub fn type_definition(&self, value: Word) -> Option<&'a Instruction> {
        self.definition(self.definition(value)?.result_type?)
    }

    /// The value of a 32-bit constant. A specialisation constant gives its default.
    pub fn constant(&self, id: Word) -> Option<u32> {
        literal(
            self.definition(id)
                .filter(|definition| matches!(definition.class.opcode, Op::Constant | Op::SpecConstant))?,
            0,
        )
    }

    /// Each id that has this decoration, with the instruction that decorates it.
    pub fn decorated(&self, decoration: Decoration) -> impl Iterator<Item = (Word, &'a Instruction)> {
        let has_decoration = move |instruction: &&Instruction| {
            instruction.class.opcode == Op::Decorate
                && instruction.operands.get(1) == Some(&Operand::Decoration(decoration))
        };
        self.code
            .iter()
            .filter(has_decoration)
            .filter_map(|instruction| Some((id(instruction, 0)?, instruction)))
    }

    /// The invocations of a work group, or of a patch. It is 1 for the other stages.
    pub fn group_size(&self, stage: Stage) -> u64 {
        let size = |instruction: &Instruction| match instruction
            .operands
            .get(1)
            .filter(|_| id(instruction, 0) == Some(self.entry))?
        {
            Operand::ExecutionMode(ExecutionMode::OutputVertices) if stage == Stage::Hull => {
                literal(instruction, 2)
            }
            Operand::ExecutionMode(ExecutionMode::LocalSize) => (2..5)
                .try_fold(1u32, |product, position| product.checked_mul(literal(instruction, position)?)),
            Operand::ExecutionMode(ExecutionMode::LocalSizeId) => ids(instruction)
                .skip(1)
                .try_fold(1u32, |product, side| product.checked_mul(self.constant(side)?)),
            _ => None,
        };
        self.code.iter().find_map(size).map_or(1, u64::from)
    }
}
