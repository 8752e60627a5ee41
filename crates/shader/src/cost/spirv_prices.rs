//! The price of each SPIR-V instruction, as a compiler would leave it.

use ergscope_api::shaders::Unit;
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Decoration, Dim, GlslStd450Op, ImageOperands, Op, StorageClass, Word};
use rustc_hash::{FxHashMap, FxHashSet};

use super::cycles::*;
use super::price::Price;
use crate::spirv::ir::{ShaderIr, Type};
use crate::spirv::operands::{id, ids, literal};

/// A reduction over the 32 lanes of a warp takes this many exchanges.
const REDUCTION_STEPS: f64 = 5.0;

/// Where a pointer points.
#[derive(Clone, Copy)]
struct PointerBase {
    variable: Word,
    /// Whether an index on the way from the variable is not constant.
    is_indexed: bool,
}

/// Takes instructions in order, and remembers what later ones can reuse.
pub struct Pricer<'a> {
    ir: &'a ShaderIr<'a>,
    bases: FxHashMap<Word, PointerBase>,
    /// The values that a compiler would work out from constants.
    folded: FxHashSet<Word>,
    /// Products that an addition can still be fused with.
    products: FxHashSet<Word>,
    /// The inputs that have been read. Only the first read of each costs anything.
    read_inputs: FxHashSet<Word>,
    /// Before SPIR-V 1.3, these structures make a uniform variable a storage buffer.
    buffer_blocks: FxHashSet<Word>,
}

/// The price of some plain operations on scalars of a type.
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

/// The price of some special functions, with the float operations around them.
fn special(of: Type, functions: f64, operations: f64) -> Price {
    let float_cycles = arithmetic(Type { is_float: true, ..of }, operations).cycles;
    Price { float_cycles, ..Price::of(Unit::Special, SPECIAL * functions) }
}

impl<'a> Pricer<'a> {
    pub fn new(ir: &'a ShaderIr<'a>) -> Self {
        Self {
            ir,
            bases: FxHashMap::default(),
            folded: FxHashSet::default(),
            products: FxHashSet::default(),
            read_inputs: FxHashSet::default(),
            buffer_blocks: ir.decorated(Decoration::BufferBlock).map(|(block, _)| block).collect(),
        }
    }

    fn pointer_base(&self, pointer: Word) -> PointerBase {
        self.bases.get(&pointer).copied().unwrap_or(PointerBase { variable: pointer, is_indexed: false })
    }

    /// The variable behind a pointer.
    pub fn base(&self, pointer: Word) -> Word {
        self.pointer_base(pointer).variable
    }

    fn is_constant(&self, value: Word) -> bool {
        self.folded.contains(&value)
            || self.ir.definition(value).is_some_and(|definition| definition.class.opcode.is_constant())
    }

    /// The result is `None` for debug info, labels and declarations, which are no instructions of the shader.
    pub fn price(&mut self, instruction: &Instruction) -> Option<Price> {
        let opcode = instruction.class.opcode;
        let name = instruction.class.opname;
        let set = id(instruction, 0).and_then(|set| self.ir.instruction_sets.get(&set)).copied();
        // An extended instruction names its set and its function before its first argument.
        let first = id(instruction, usize::from(set.is_some()) * 2).unwrap_or(0);
        let result = self.ir.declared_type(instruction.result_type.unwrap_or(0));

        let price = match opcode {
            Op::Line | Op::NoLine | Op::Label | Op::Variable | Op::SelectionMerge | Op::LoopMerge => {
                return None;
            }
            Op::Function | Op::FunctionParameter | Op::FunctionEnd => return None,
            _ if set.is_some_and(|set| set.starts_with("NonSemantic.") || set.contains("DebugInfo")) => {
                return None;
            }
            Op::AccessChain | Op::InBoundsAccessChain | Op::PtrAccessChain | Op::CopyObject => {
                let base = self.pointer_base(first);
                let varies = ids(instruction).skip(1).any(|index| !self.is_constant(index));
                self.bases.insert(
                    instruction.result_id?,
                    PointerBase { is_indexed: base.is_indexed || varies, ..base },
                );
                if varies { Price::of(Unit::Integer, INTEGER) } else { Price::FREE }
            }
            Op::Load => self.access(first, result, true),
            Op::Store => self.access(first, self.ir.type_of(id(instruction, 1)?), false),
            Op::BranchConditional
            | Op::Switch
            | Op::Kill
            | Op::TerminateInvocation
            | Op::DemoteToHelperInvocation => Price::of(Unit::Flow, BRANCH),
            Op::ControlBarrier | Op::MemoryBarrier => Price::of(Unit::Flow, BARRIER),
            Op::EmitVertex | Op::EmitStreamVertex | Op::EndPrimitive => Price::of(Unit::Attribute, WORD),
            Op::TraceRayKHR | Op::TraceNV | Op::RayQueryProceedKHR => {
                Price::of(Unit::Memory, RAY).with_latency(FAR_LATENCY)
            }
            Op::CooperativeMatrixMulAddKHR | Op::CooperativeMatrixMulAddNV => Price::of(Unit::Float, TENSOR),
            Op::ImageWrite => Price::of(Unit::Memory, SAMPLE),
            Op::Image | Op::ImageTexelPointer | Op::ImageSparseTexelsResident => Price::FREE,
            _ if name.starts_with("ImageQuery") => Price::of(Unit::Memory, WORD),
            _ if name.starts_with("Image") => self.sample(instruction, first),
            _ if name.starts_with("Atomic") => Price::of(Unit::Memory, ATOMIC).with_latency(FAR_LATENCY),
            _ if name.starts_with("Group") || name.starts_with("Subgroup") => {
                let is_reduction =
                    instruction.operands.iter().any(|operand| matches!(operand, Operand::GroupOperation(_)));
                Price::of(
                    Unit::Memory,
                    WORD * f64::from(result.scalars) * if is_reduction { REDUCTION_STEPS } else { 1.0 },
                )
            }
            _ => {
                let price = match set {
                    Some("GLSL.std.450") => glsl(literal(instruction, 1), self.ir.type_of(first)),
                    _ => self.operation(instruction, result, self.ir.type_of(first)),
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

    /// The price of a texture read. Volumes and explicit gradients take twice as long.
    fn sample(&self, instruction: &Instruction, image: Word) -> Price {
        let declared = self.ir.type_definition(image);
        let inner = declared
            .filter(|declaration| declaration.class.opcode == Op::TypeSampledImage)
            .and_then(|declaration| id(declaration, 0));
        let declared = inner.and_then(|type_id| self.ir.definition(type_id)).or(declared);
        let is_volume = declared
            .is_some_and(|declaration| declaration.operands.get(1) == Some(&Operand::Dim(Dim::Dim3D)));
        let has_gradients = |operand: &Operand| matches!(operand, Operand::ImageOperands(flags) if flags.contains(ImageOperands::GRAD));
        let is_slow = is_volume || instruction.operands.iter().any(has_gradients);
        Price::of(Unit::Texture, SAMPLE * if is_slow { 2.0 } else { 1.0 }).with_latency(FAR_LATENCY)
    }

    /// The price of a load or a store of `value`.
    fn access(&mut self, pointer: Word, value: Type, reads: bool) -> Price {
        let PointerBase { variable: base, is_indexed } = self.pointer_base(pointer);
        let words = |of: Type| (f64::from(of.scalars) * f64::from(of.bits) / 32.0).ceil();
        let memory = |latency| {
            Price::of(Unit::Memory, WORD * words(value)).with_latency(if reads { latency } else { 0.0 })
        };
        let pointee = self.ir.type_definition(base).and_then(|pointer_type| id(pointer_type, 1)).unwrap_or(0);
        let element = self.ir.definition(pointee).and_then(|array| id(array, 0));
        let is_buffer =
            [Some(pointee), element].iter().flatten().any(|type_id| self.buffer_blocks.contains(type_id));
        let Some(Operand::StorageClass(class)) =
            self.ir.type_definition(pointer).and_then(|pointer_type| pointer_type.operands.first())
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
                Price::of(Unit::Attribute, WORD * words(self.ir.declared_type(pointee)))
            }
            StorageClass::Output if !reads => Price::of(Unit::Attribute, WORD * words(value)),
            // Variables live in registers and uniforms are operands, unless an index varies.
            _ if is_indexed => memory(NEAR_LATENCY),
            _ => Price::FREE,
        }
    }

    /// How many different components a value has. A scalar that is spread over a vector has one.
    fn distinct_components(&self, value: Word) -> f64 {
        let built =
            self.ir.definition(value).filter(|definition| definition.class.opcode == Op::CompositeConstruct);
        let is_spread = built
            .is_some_and(|composite| composite.operands.iter().all(|part| *part == composite.operands[0]));
        let part = built.filter(|_| is_spread).and_then(|composite| id(composite, 0));
        self.ir.type_of(part.unwrap_or(value)).scalars.into()
    }

    /// The price of a core instruction that computes. `first` is the type of its first operand.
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
            Op::FDiv => special(result, self.distinct_components(second), count),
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
                let columns = self.ir.type_definition(second).and_then(|matrix| literal(matrix, 1));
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

/// The price of a function of GLSL's extended set. `of` is the type of the first argument.
fn glsl(function: Option<u32>, of: Type) -> Price {
    use GlslStd450Op as F;
    let count = f64::from(of.scalars);
    // Each function takes this many special functions, and this many plain operations.
    let (functions, operations) = match function.and_then(F::from_u32) {
        Some(F::FAbs) => (0.0, 0.0),
        Some(F::FClamp | F::UClamp | F::SClamp | F::NClamp | F::FMix | F::FSign | F::SSign | F::Cross) => {
            (0.0, 2.0 * count)
        }
        Some(F::Reflect | F::FaceForward) => (0.0, 2.0 * count + 1.0),
        Some(F::SmoothStep) => (0.0, 5.0 * count),
        Some(F::Determinant) => (0.0, 2.0 * count),
        Some(F::MatrixInverse) => (1.0, 8.0 * count),
        Some(F::Floor | F::Ceil | F::Trunc | F::Round | F::RoundEven | F::Exp2 | F::Log2) => (count, 0.0),
        Some(F::Sqrt | F::InverseSqrt | F::FindILsb | F::FindSMsb | F::FindUMsb) => (count, 0.0),
        Some(F::Fract | F::Modf | F::ModfStruct | F::Sin | F::Cos | F::Exp | F::Log) => (count, count),
        Some(F::Pow) => (2.0 * count, count),
        Some(F::Tan) => (3.0 * count, 2.0 * count),
        Some(F::Sinh | F::Cosh | F::Tanh | F::Asinh | F::Acosh | F::Atanh) => (2.0 * count, 4.0 * count),
        Some(F::Asin | F::Acos | F::Atan | F::Atan2) => (count, 14.0 * count),
        Some(F::Length) => (1.0, count),
        Some(F::Distance | F::Normalize) => (1.0, 2.0 * count),
        Some(F::Refract) => (1.0, 3.0 * count + 5.0),
        _ => (0.0, count),
    };
    if functions > 0.0 { special(of, functions, operations) } else { arithmetic(of, operations) }
}
