//! Works out the scalars and vectors that follow from constants alone, such as a loop's counter.

use rspirv::dr::Instruction;
use rspirv::spirv::{GlslStd450Op, Op, Word};

use super::ir::ShaderIr;
use super::operands::{id, literal};

/// The bits of each component of a scalar or a vector, where they are known.
pub type Components = [Option<u32>; 4];

pub const UNKNOWN: Components = [None; 4];

pub fn scalar(bits: Option<u32>) -> Components {
    [bits, None, None, None]
}

/// What is known of a value on both of two paths.
pub fn common(a: Components, b: Components) -> Components {
    std::array::from_fn(|component| a[component].filter(|_| a[component] == b[component]))
}

/// The result of `opcode`, whose operands begin at position `first`. `value` gives what is known of an id.
pub fn evaluate(
    ir: &ShaderIr,
    instruction: &Instruction,
    opcode: Op,
    first: usize,
    value: impl Fn(Word) -> Components,
) -> Components {
    let count = instruction.operands.len().saturating_sub(first);
    let operand = |position: usize| id(instruction, first + position).map_or(UNKNOWN, &value);
    let width = |position: usize| {
        id(instruction, first + position).map_or(0, |operand_id| ir.type_of(operand_id).scalars as usize)
    };
    let index =
        |position: usize| literal(instruction, first + position).map_or(usize::MAX, |number| number as usize);
    let pick = |components: Components, component: usize| components.get(component).copied().flatten();
    match opcode {
        Op::Constant | Op::SpecConstant => scalar(literal(instruction, 0)),
        Op::ConstantTrue | Op::SpecConstantTrue => scalar(Some(1)),
        Op::ConstantFalse | Op::SpecConstantFalse => scalar(Some(0)),
        Op::ConstantNull => [Some(0); 4],
        Op::CopyObject | Op::Bitcast => operand(0),
        Op::CompositeExtract if count == 2 => scalar(pick(operand(0), index(1))),
        Op::CompositeInsert => {
            let part = operand(0);
            let whole = operand(1);
            std::array::from_fn(|component| if component == index(2) { part[0] } else { whole[component] })
        }
        Op::CompositeConstruct | Op::ConstantComposite | Op::SpecConstantComposite => {
            let mut components =
                (0..count).flat_map(|position| operand(position).into_iter().take(width(position)));
            std::array::from_fn(|_| components.next().flatten())
        }
        Op::VectorShuffle => {
            std::array::from_fn(|component| match index(2 + component).checked_sub(width(0)) {
                Some(second) => pick(operand(1), second),
                None => pick(operand(0), index(2 + component)),
            })
        }
        Op::All | Op::Any => {
            let join = if opcode == Op::All { Op::LogicalAnd } else { Op::LogicalOr };
            scalar(operand(0).into_iter().take(width(0)).reduce(|a, b| logic(join, a, b)).flatten())
        }
        Op::Select => {
            let condition = operand(0);
            let yes = operand(1);
            let no = operand(2);
            std::array::from_fn(|component| match condition[if width(0) == 1 { 0 } else { component }] {
                Some(0) => no[component],
                Some(_) => yes[component],
                None => common(yes, no)[component],
            })
        }
        Op::ExtInst
            if id(instruction, 0).and_then(|set| ir.instruction_sets.get(&set)) == Some(&"GLSL.std.450") =>
        {
            let function = literal(instruction, 1).and_then(GlslStd450Op::from_u32);
            let a = operand(2);
            let b = operand(3);
            std::array::from_fn(|component| extended(function?, a[component]?, b[component]))
        }
        _ => {
            let a = operand(0);
            let b = operand(1);
            std::array::from_fn(|component| match opcode {
                Op::LogicalAnd | Op::LogicalOr => logic(opcode, a[component], b[component]),
                _ if count == 1 => unary(opcode, a[component]?),
                _ => binary(opcode, a[component]?, b[component]?),
            })
        }
    }
}

/// A logical and or a logical or, which one known side may settle.
fn logic(opcode: Op, a: Option<u32>, b: Option<u32>) -> Option<u32> {
    let settling = Some(u32::from(opcode == Op::LogicalOr));
    if a == settling || b == settling { settling } else { a.and(b) }
}

fn unary(opcode: Op, a: u32) -> Option<u32> {
    Some(match opcode {
        Op::LogicalNot => u32::from(a == 0),
        Op::Not => !a,
        Op::SNegate => a.wrapping_neg(),
        Op::FNegate => (-f32::from_bits(a)).to_bits(),
        Op::ConvertFToS => (f32::from_bits(a) as i32).cast_unsigned(),
        Op::ConvertFToU => f32::from_bits(a) as u32,
        Op::ConvertSToF => (a.cast_signed() as f32).to_bits(),
        Op::ConvertUToF => (a as f32).to_bits(),
        _ => return None,
    })
}

/// `i` and `j` are the operands as signed integers, and `x` and `y` as floats.
fn binary(opcode: Op, a: u32, b: u32) -> Option<u32> {
    let i = a.cast_signed();
    let j = b.cast_signed();
    let x = f32::from_bits(a);
    let y = f32::from_bits(b);
    Some(match opcode {
        Op::IAdd => a.wrapping_add(b),
        Op::ISub => a.wrapping_sub(b),
        Op::IMul => a.wrapping_mul(b),
        Op::UDiv => a.checked_div(b)?,
        Op::SDiv => i.checked_div(j)?.cast_unsigned(),
        Op::UMod => a.checked_rem(b)?,
        Op::SRem | Op::SMod if i >= 0 && j > 0 => a % b,
        Op::ShiftLeftLogical => a.checked_shl(b)?,
        Op::ShiftRightLogical => a.checked_shr(b)?,
        Op::ShiftRightArithmetic => i.checked_shr(b)?.cast_unsigned(),
        Op::BitwiseAnd => a & b,
        Op::BitwiseOr => a | b,
        Op::BitwiseXor => a ^ b,
        Op::FAdd => (x + y).to_bits(),
        Op::FSub => (x - y).to_bits(),
        Op::FMul => (x * y).to_bits(),
        Op::FDiv => (x / y).to_bits(),
        Op::IEqual | Op::LogicalEqual => (a == b).into(),
        Op::INotEqual | Op::LogicalNotEqual => (a != b).into(),
        Op::ULessThan => (a < b).into(),
        Op::ULessThanEqual => (a <= b).into(),
        Op::UGreaterThan => (a > b).into(),
        Op::UGreaterThanEqual => (a >= b).into(),
        Op::SLessThan => (i < j).into(),
        Op::SLessThanEqual => (i <= j).into(),
        Op::SGreaterThan => (i > j).into(),
        Op::SGreaterThanEqual => (i >= j).into(),
        _ if x.is_nan() || y.is_nan() => return None,
        Op::FOrdEqual | Op::FUnordEqual => (x == y).into(),
        Op::FOrdNotEqual | Op::FUnordNotEqual => (x != y).into(),
        Op::FOrdLessThan | Op::FUnordLessThan => (x < y).into(),
        Op::FOrdLessThanEqual | Op::FUnordLessThanEqual => (x <= y).into(),
        Op::FOrdGreaterThan | Op::FUnordGreaterThan => (x > y).into(),
        Op::FOrdGreaterThanEqual | Op::FUnordGreaterThanEqual => (x >= y).into(),
        _ => return None,
    })
}

/// A function of GLSL's extended instruction set.
fn extended(function: GlslStd450Op, a: u32, b: Option<u32>) -> Option<u32> {
    use GlslStd450Op as F;
    let x = f32::from_bits(a);
    Some(match function {
        F::Floor => x.floor().to_bits(),
        F::Ceil => x.ceil().to_bits(),
        F::Fract => (x - x.floor()).to_bits(),
        F::Trunc => x.trunc().to_bits(),
        F::FAbs => x.abs().to_bits(),
        F::SAbs => a.cast_signed().unsigned_abs(),
        F::FMin | F::NMin => x.min(f32::from_bits(b?)).to_bits(),
        F::FMax | F::NMax => x.max(f32::from_bits(b?)).to_bits(),
        F::UMin => a.min(b?),
        F::UMax => a.max(b?),
        F::SMin => a.cast_signed().min(b?.cast_signed()).cast_unsigned(),
        F::SMax => a.cast_signed().max(b?.cast_signed()).cast_unsigned(),
        _ => return None,
    })
}
