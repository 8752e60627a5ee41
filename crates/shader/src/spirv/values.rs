//! Works out the scalars and vectors that follow from constants alone, such as a loop's counter.

use rspirv::dr::Instruction;
use rspirv::spirv::{GlslStd450Op, Op, Word};

use super::id;
use super::shape::{Shape, literal};

/// The bits of each component, where they are known.
pub type Lanes = [Option<u32>; 4];

pub const UNKNOWN: Lanes = [None; 4];

pub fn scalar(bits: Option<u32>) -> Lanes {
    [bits, None, None, None]
}

/// What holds on both of two paths.
pub fn common(a: Lanes, b: Lanes) -> Lanes {
    std::array::from_fn(|lane| a[lane].filter(|_| a[lane] == b[lane]))
}

/// The result of `opcode`, whose operands begin at `first`.
pub fn evaluate(
    shape: &Shape,
    instruction: &Instruction,
    opcode: Op,
    first: usize,
    value: impl Fn(Word) -> Lanes,
) -> Lanes {
    let count = instruction.operands.len().saturating_sub(first);
    let operand = |position: usize| id(instruction, first + position).map_or(UNKNOWN, &value);
    let width = |position: usize| {
        id(instruction, first + position).map_or(0, |it| shape.type_of(it).scalars as usize)
    };
    let index = |position: usize| literal(instruction, first + position).map_or(usize::MAX, |it| it as usize);
    let pick = |lanes: Lanes, lane: usize| lanes.get(lane).copied().flatten();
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
            std::array::from_fn(|lane| if lane == index(2) { part[0] } else { whole[lane] })
        }
        Op::CompositeConstruct | Op::ConstantComposite | Op::SpecConstantComposite => {
            let mut lanes =
                (0..count).flat_map(|position| operand(position).into_iter().take(width(position)));
            std::array::from_fn(|_| lanes.next().flatten())
        }
        Op::VectorShuffle => std::array::from_fn(|lane| match index(2 + lane).checked_sub(width(0)) {
            Some(second) => pick(operand(1), second),
            None => pick(operand(0), index(2 + lane)),
        }),
        Op::All | Op::Any => {
            let join = if opcode == Op::All { Op::LogicalAnd } else { Op::LogicalOr };
            scalar(operand(0).into_iter().take(width(0)).reduce(|a, b| logic(join, a, b)).flatten())
        }
        Op::Select => {
            let condition = operand(0);
            let yes = operand(1);
            let no = operand(2);
            std::array::from_fn(|lane| match condition[if width(0) == 1 { 0 } else { lane }] {
                Some(0) => no[lane],
                Some(_) => yes[lane],
                None => common(yes, no)[lane],
            })
        }
        Op::ExtInst if id(instruction, 0).and_then(|set| shape.sets.get(&set)) == Some(&"GLSL.std.450") => {
            let function = literal(instruction, 1).and_then(GlslStd450Op::from_u32);
            let a = operand(2);
            let b = operand(3);
            std::array::from_fn(|lane| extended(function?, a[lane]?, b[lane]))
        }
        _ => {
            let a = operand(0);
            let b = operand(1);
            std::array::from_fn(|lane| match opcode {
                Op::LogicalAnd | Op::LogicalOr => logic(opcode, a[lane], b[lane]),
                _ if count == 1 => unary(opcode, a[lane]?),
                _ => binary(opcode, a[lane]?, b[lane]?),
            })
        }
    }
}

/// One known side may settle it.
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
