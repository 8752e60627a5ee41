//! The price of each SPIR-V instruction, as a compiler would leave it.

use ergscope_api::shaders::Unit;
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Decoration, Dim, GlslStd450Op, ImageOperands, Op, StorageClass, Word};
use rustc_hash::{FxHashMap, FxHashSet};

use super::*;
use crate::spirv::id;
use crate::spirv::shape::{Shape, Type, ids, literal};

const DIVISION: f64 = 10.0 * INTEGER;
/// A ray's traversal, which runs on units of its own.
const RAY: f64 = 8.0 * SAMPLE;

/// Takes instructions in order, and remembers what later ones can reuse.
pub struct Pricer<'a> {
    shape: &'a Shape<'a>,
    /// The variable behind each pointer, and whether an index on the way is not constant.
    pub bases: FxHashMap<Word, (Word, bool)>,
    folded: FxHashSet<Word>,
    /// Products that an addition can still be fused with.
    products: FxHashSet<Word>,
    read_inputs: FxHashSet<Word>,
    /// Before SPIR-V 1.3, these structures make a uniform variable a storage buffer.
    buffer_blocks: FxHashSet<Word>,
}

fn arithmetic(of: Type, operations: f64) -> Price {
    let (unit, rate) = match (of.is_float, of.bits) {
        (true, 64) => (Unit::Float, DOUBLE),
        (true, 16) => (Unit::Float, HALF),
        (true, _) => (Unit::Float, 1.0),
        (false, 64) => (Unit::Integer, 2.0 * INTEGER),
        (false, _) => (Unit::Integer, INTEGER),
    };
    Price::of(unit, rate * operations)
}

fn special(of: Type, functions: f64, operations: f64) -> Price {
    let float_cycles = arithmetic(Type { is_float: true, ..of }, operations).cycles;
    Price { float_cycles, ..Price::of(Unit::Special, SPECIAL * functions) }
}

impl<'a> Pricer<'a> {
    pub fn new(shape: &'a Shape<'a>) -> Self {
        Self {
            shape,
            bases: FxHashMap::default(),
            folded: FxHashSet::default(),
            products: FxHashSet::default(),
            read_inputs: FxHashSet::default(),
            buffer_blocks: shape.decorated(Decoration::BufferBlock).map(|(block, _)| block).collect(),
        }
    }

    pub fn base(&self, pointer: Word) -> Word {
        self.bases.get(&pointer).map_or(pointer, |(base, _)| *base)
    }

    fn is_constant(&self, value: Word) -> bool {
        self.folded.contains(&value)
            || self.shape.definition(value).is_some_and(|it| it.class.opcode.is_constant())
    }

    /// `None` for debug info, labels and declarations, which are no instructions of the shader.
    pub fn price(&mut self, instruction: &Instruction) -> Option<Price> {
        let opcode = instruction.class.opcode;
        let name = instruction.class.opname;
        let set = id(instruction, 0).and_then(|set| self.shape.sets.get(&set)).copied();
        let first = id(instruction, usize::from(set.is_some()) * 2).unwrap_or(0);
        let result = self.shape.declared_type(instruction.result_type.unwrap_or(0));
        let price = match opcode {
            Op::Line | Op::NoLine | Op::Label | Op::Variable | Op::SelectionMerge | Op::LoopMerge => {
                return None;
            }
            Op::Function | Op::FunctionParameter | Op::FunctionEnd => return None,
            _ if set.is_some_and(|set| set.starts_with("NonSemantic.") || set.contains("DebugInfo")) => {
                return None;
            }
            Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::CopyObject => {
                let (base, is_indexed) = self.bases.get(&first).copied().unwrap_or((first, false));
                let varies = ids(instruction).skip(1).any(|index| !self.is_constant(index));
                self.bases.insert(instruction.result_id?, (base, is_indexed || varies));
                if varies { Price::of(Unit::Integer, INTEGER) } else { Price::FREE }
            }
            Op::Load => self.access(first, result, true),
            Op::Store => self.access(first, self.shape.type_of(id(instruction, 1)?), false),
            Op::BranchConditional
            | Op::Switch
            | Op::Kill
            | Op::TerminateInvocation
            | Op::DemoteToHelperInvocation => Price::of(Unit::Flow, BRANCH),
            Op::ControlBarrier | Op::MemoryBarrier => Price::of(Unit::Flow, BARRIER),
            Op::EmitVertex | Op::EmitStreamVertex | Op::EndPrimitive => Price::of(Unit::Attribute, WORD),
            Op::TraceRayKHR | Op::TraceNV | Op::RayQueryProceedKHR => {
                Price::of(Unit::Memory, RAY).waiting(FAR_LATENCY)
            }
            Op::CooperativeMatrixMulAddKHR | Op::CooperativeMatrixMulAddNV => Price::of(Unit::Float, TENSOR),
            Op::ImageWrite => Price::of(Unit::Memory, SAMPLE),
            Op::Image | Op::ImageTexelPointer | Op::ImageSparseTexelsResident => Price::FREE,
            _ if name.starts_with("ImageQuery") => Price::of(Unit::Memory, WORD),
            _ if name.starts_with("Image") => self.sample(instruction, first),
            _ if name.starts_with("Atomic") => Price::of(Unit::Memory, ATOMIC).waiting(FAR_LATENCY),
            _ if name.starts_with("Group") || name.starts_with("Subgroup") => {
                let is_reduction =
                    instruction.operands.iter().any(|it| matches!(it, Operand::GroupOperation(_)));
                Price::of(
                    Unit::Memory,
                    WORD * f64::from(result.scalars) * if is_reduction { 5.0 } else { 1.0 },
                )
            }
            _ => {
                let price = match set {
                    Some("GLSL.std.450") => glsl(literal(instruction, 1), self.shape.type_of(first)),
                    _ => self.operation(instruction, result, self.shape.type_of(first)),
                };
                let mut operands = ids(instruction).skip(set.is_some().into());
                if opcode != Op::Phi && operands.all(|operand| self.is_constant(operand)) {
                    self.folded.extend(instruction.result_id);
                    return Some(Price::of(price.unit, 0.0));
                }
                price
            }
        };
        Some(price)
    }

    fn sample(&self, instruction: &Instruction, image: Word) -> Price {
        let declared = self.shape.type_definition(image);
        let inner = declared.filter(|it| it.class.opcode == Op::TypeSampledImage).and_then(|it| id(it, 0));
        let declared = inner.and_then(|it| self.shape.definition(it)).or(declared);
        let is_volume = declared.is_some_and(|it| it.operands.get(1) == Some(&Operand::Dim(Dim::Dim3D)));
        let has_gradients =
            |it: &Operand| matches!(it, Operand::ImageOperands(it) if it.contains(ImageOperands::GRAD));
        let is_slow = is_volume || instruction.operands.iter().any(has_gradients);
        Price::of(Unit::Texture, SAMPLE * if is_slow { 2.0 } else { 1.0 }).waiting(FAR_LATENCY)
    }

    fn access(&mut self, pointer: Word, value: Type, reads: bool) -> Price {
        let (base, is_indexed) = self.bases.get(&pointer).copied().unwrap_or((pointer, false));
        let words = |of: Type| (f64::from(of.scalars) * f64::from(of.bits) / 32.0).ceil();
        let memory =
            |latency| Price::of(Unit::Memory, WORD * words(value)).waiting(if reads { latency } else { 0.0 });
        let pointee = self.shape.type_definition(base).and_then(|it| id(it, 1)).unwrap_or(0);
        let element = self.shape.definition(pointee).and_then(|array| id(array, 0));
        let is_buffer = [Some(pointee), element].iter().flatten().any(|it| self.buffer_blocks.contains(it));
        let Some(Operand::StorageClass(class)) =
            self.shape.type_definition(pointer).and_then(|it| it.operands.first())
        else {
            return Price::FREE;
        };
        match class {
            _ if value.scalars == 0 => Price::FREE,
            StorageClass::StorageBuffer | StorageClass::PhysicalStorageBuffer => memory(FAR_LATENCY),
            StorageClass::Uniform if is_buffer => memory(FAR_LATENCY),
            StorageClass::Workgroup | StorageClass::TaskPayloadWorkgroupEXT => memory(NEAR_LATENCY),
            StorageClass::Input if is_indexed => Price::of(Unit::Attribute, WORD * words(value)),
            StorageClass::Input if self.read_inputs.insert(base) => {
                Price::of(Unit::Attribute, WORD * words(self.shape.declared_type(pointee)))
            }
            StorageClass::Output if !reads => Price::of(Unit::Attribute, WORD * words(value)),
            // Variables live in registers and uniforms are operands, unless an index varies.
            _ if is_indexed => memory(NEAR_LATENCY),
            _ => Price::FREE,
        }
    }

    /// How many different components a value has. A scalar that is spread over a vector has one.
    fn distinct(&self, value: Word) -> f64 {
        let built = self.shape.definition(value).filter(|it| it.class.opcode == Op::CompositeConstruct);
        let is_spread = built.is_some_and(|it| it.operands.iter().all(|part| *part == it.operands[0]));
        let part = built.filter(|_| is_spread).and_then(|it| id(it, 0));
        self.shape.type_of(part.unwrap_or(value)).scalars.into()
    }

    fn operation(&mut self, instruction: &Instruction, result: Type, first: Type) -> Price {
        let count = f64::from(result.scalars);
        let second = id(instruction, 1).unwrap_or(0);
        let by_constant = self.is_constant(second);
        match instruction.class.opcode {
            Op::FMul | Op::VectorTimesScalar => {
                self.products.extend(instruction.result_id);
                arithmetic(result, count)
            }
            Op::FAdd | Op::FSub if ids(instruction).any(|operand| self.products.remove(&operand)) => {
                arithmetic(result, 0.0)
            }
            Op::FNegate => arithmetic(result, 0.0),
            Op::FDiv if by_constant => arithmetic(result, count),
            Op::FDiv => special(result, self.distinct(second), count),
            Op::FMod | Op::FRem => special(result, count * if by_constant { 1.0 } else { 2.0 }, 2.0 * count),
            Op::UDiv | Op::SDiv | Op::UMod | Op::SMod | Op::SRem if by_constant => {
                arithmetic(result, 3.0 * count)
            }
            Op::UDiv | Op::SDiv | Op::UMod | Op::SMod | Op::SRem => {
                Price::of(Unit::Integer, DIVISION * count)
            }
            Op::Dot | Op::MatrixTimesVector => arithmetic(result, first.scalars.into()),
            Op::VectorTimesMatrix => arithmetic(result, count * f64::from(first.scalars)),
            Op::MatrixTimesMatrix => {
                let columns = self.shape.type_definition(second).and_then(|it| literal(it, 1));
                arithmetic(result, f64::from(first.scalars) * f64::from(columns.unwrap_or(1)))
            }
            Op::ConvertFToS | Op::ConvertFToU | Op::ConvertSToF | Op::ConvertUToF => {
                special(result, count, 0.0)
            }
            Op::BitCount | Op::BitReverse => special(result, count, 0.0),
            Op::DPdx | Op::DPdy | Op::DPdxFine | Op::DPdyFine | Op::DPdxCoarse | Op::DPdyCoarse => {
                arithmetic(result, WORD * count)
            }
            Op::Fwidth | Op::FwidthFine | Op::FwidthCoarse => arithmetic(result, 2.0 * WORD * count),
            Op::Bitcast | Op::Phi | Op::Undef | Op::Transpose | Op::VectorShuffle | Op::CopyLogical => {
                Price::FREE
            }
            Op::CompositeConstruct | Op::CompositeExtract | Op::CompositeInsert | Op::FunctionCall => {
                Price::FREE
            }
            _ if result.scalars == 0 => Price::FREE,
            // A comparison has the type of what it compares.
            _ => arithmetic(if first.is_float { first } else { result }, count),
        }
    }
}

/// `of` is the type of the first argument.
fn glsl(function: Option<u32>, of: Type) -> Price {
    use GlslStd450Op as F;
    let n = f64::from(of.scalars);
    let (functions, operations) = match function.and_then(F::from_u32) {
        Some(F::FAbs) => (0.0, 0.0),
        Some(F::FClamp | F::UClamp | F::SClamp | F::NClamp | F::FMix | F::FSign | F::SSign | F::Cross) => {
            (0.0, 2.0 * n)
        }
        Some(F::Reflect | F::FaceForward) => (0.0, 2.0 * n + 1.0),
        Some(F::SmoothStep) => (0.0, 5.0 * n),
        Some(F::Determinant) => (0.0, 2.0 * n),
        Some(F::MatrixInverse) => (1.0, 8.0 * n),
        Some(F::Floor | F::Ceil | F::Trunc | F::Round | F::RoundEven | F::Exp2 | F::Log2) => (n, 0.0),
        Some(F::Sqrt | F::InverseSqrt | F::FindILsb | F::FindSMsb | F::FindUMsb) => (n, 0.0),
        Some(F::Fract | F::Modf | F::ModfStruct | F::Sin | F::Cos | F::Exp | F::Log) => (n, n),
        Some(F::Pow) => (2.0 * n, n),
        Some(F::Tan) => (3.0 * n, 2.0 * n),
        Some(F::Sinh | F::Cosh | F::Tanh | F::Asinh | F::Acosh | F::Atanh) => (2.0 * n, 4.0 * n),
        Some(F::Asin | F::Acos | F::Atan | F::Atan2) => (n, 14.0 * n),
        Some(F::Length) => (1.0, n),
        Some(F::Distance | F::Normalize) => (1.0, 2.0 * n),
        Some(F::Refract) => (1.0, 3.0 * n + 5.0),
        _ => (0.0, n),
    };
    if functions > 0.0 { special(of, functions, operations) } else { arithmetic(of, operations) }
}
