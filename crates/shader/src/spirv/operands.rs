//! Reads the operands of an instruction. Each function gives `None` for an operand that is missing or of another kind.

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Op, StorageClass, Word};

pub fn string(operand: Option<&Operand>) -> Option<&str> {
    match operand? {
        Operand::LiteralString(text) => Some(text),
        _ => None,
    }
}

/// The id in the operand at `position`.
pub fn id(instruction: &Instruction, position: usize) -> Option<Word> {
    instruction.operands.get(position)?.id_ref_any()
}

pub fn literal(instruction: &Instruction, position: usize) -> Option<u32> {
    match instruction.operands.get(position)? {
        Operand::LiteralBit32(bits) | Operand::LiteralExtInstInteger(bits) => Some(*bits),
        _ => None,
    }
}

/// All ids among the operands.
pub fn ids(instruction: &Instruction) -> impl Iterator<Item = Word> + '_ {
    instruction.operands.iter().filter_map(Operand::id_ref_any)
}

/// The blocks that a block's last instruction may lead to.
pub fn branch_targets(last: &Instruction) -> impl Iterator<Item = Word> + '_ {
    let skipped = match last.class.opcode {
        Op::Branch => 0,
        Op::BranchConditional | Op::Switch => 1,
        _ => usize::MAX,
    };
    ids(last).skip(skipped)
}

/// The storage class of a variable, or of a pointer's type.
pub fn storage_class(instruction: &Instruction) -> Option<StorageClass> {
    if let Operand::StorageClass(class) = instruction.operands.first()? { Some(*class) } else { None }
}
