//! Copies of a shader that do less, for experiments. Each is `None` where there is nothing to take out.

use std::collections::{HashMap, HashSet};

use ergscope_model::Stage;
use rspirv::binary::Assemble;
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Decoration, Dim, ExecutionMode, Op, StorageClass, Word};

use super::{Module, id};

/// It brings coordinates within a texel of each other, and leaves the compiler no way to merge their fetches.
pub const SHRINK: f32 = 1e-6;

struct Rewriter<'a> {
    module: &'a Module,
    by_id: HashMap<Word, &'a Instruction>,
    bound: Word,
    constants: Vec<Instruction>,
}

impl<'a> Rewriter<'a> {
    fn new(module: &'a Module) -> Option<Self> {
        let by_id = module.instructions.iter().filter_map(|it| Some((it.result_id?, it))).collect();
        Some(Self { module, by_id, bound: module.header.as_ref()?.bound, constants: Vec::new() })
    }

    fn operand(&self, of: &Instruction, position: usize) -> Option<&'a Instruction> {
        self.by_id.get(&id(of, position)?).copied()
    }

    fn type_of(&self, value: &Instruction) -> Option<&'a Instruction> {
        self.by_id.get(&value.result_type?).copied()
    }

    fn scalar(&self, of: &'a Instruction) -> Option<&'a Instruction> {
        if of.class.opcode == Op::TypeVector { self.operand(of, 0) } else { Some(of) }
    }

    fn fresh(&mut self) -> Word {
        self.bound += 1;
        self.bound - 1
    }

    fn constant(&mut self, opcode: Op, of: &Instruction, operands: Vec<Operand>) -> Word {
        let result = self.fresh();
        self.constants.push(Instruction::new(opcode, of.result_id, Some(result), operands));
        result
    }

    /// A scalar or a vector of 32-bit `kind`, with these bits in each part.
    fn splat(&mut self, of: &'a Instruction, kind: Op, bits: u32) -> Option<Word> {
        let scalar = self.scalar(of)?;
        (scalar.class.opcode == kind && scalar.operands.first() == Some(&Operand::LiteralBit32(32)))
            .then_some(())?;
        let part = self.constant(Op::Constant, scalar, vec![Operand::LiteralBit32(bits)]);
        Some(match (of.class.opcode, of.operands.get(1)) {
            (Op::TypeVector, Some(&Operand::LiteralBit32(count @ ..=4))) => {
                self.constant(Op::ConstantComposite, of, vec![Operand::IdRef(part); count as usize])
            }
            _ => part,
        })
    }

    fn finish(self, mut instructions: Vec<Instruction>) -> Option<Vec<u8>> {
        let functions = instructions.iter().position(|it| it.class.opcode == Op::Function)?;
        instructions.splice(functions..functions, self.constants);
        let mut header = self.module.header.clone()?;
        header.bound = self.bound;
        let words = header.assemble().into_iter().chain(instructions.iter().flat_map(Assemble::assemble));
        Some(words.flat_map(u32::to_le_bytes).collect())
    }

    /// Puts what moves a fetch of floats to one of 2×2 texels into `out`, and returns its new coordinate. Buffers and
    /// integers are left alone, because loops may run until they find a value in them.
    fn shrink(&mut self, fetch: &Instruction, out: &mut Vec<Instruction>) -> Option<Word> {
        let name = fetch.class.opname;
        let is_sample =
            name.starts_with("ImageSample") || name.ends_with("Gather") && !name.contains("Sparse");
        (is_sample || fetch.class.opcode == Op::ImageFetch).then_some(())?;
        let image = self.type_of(self.operand(fetch, 0)?)?;
        let coordinate = self.operand(fetch, 1)?;
        let is_float = self.scalar(self.type_of(fetch)?)?.class.opcode == Op::TypeFloat;
        (is_float && !image.operands.contains(&Operand::Dim(Dim::DimBuffer))).then_some(())?;
        let of = self.type_of(coordinate)?;
        let steps = if is_sample {
            let [scale, middle] = [SHRINK, 0.5].map(|it| self.splat(of, Op::TypeFloat, it.to_bits()));
            vec![(Op::FMul, scale?), (Op::FAdd, middle?)]
        } else {
            vec![(Op::BitwiseAnd, self.splat(of, Op::TypeInt, 1)?)]
        };
        Some(steps.into_iter().fold(coordinate.result_id?, |value, (opcode, by)| {
            let result = self.fresh();
            out.push(Instruction::new(
                opcode,
                of.result_id,
                Some(result),
                [value, by].map(Operand::IdRef).into(),
            ));
            result
        }))
    }
}

fn bare(code: &[u8]) -> Option<Module> {
    Module::parse(&super::with_names_alone(&Module::parse(code).ok()?)).ok()
}

pub fn textures(code: &[u8]) -> Option<Vec<u8>> {
    let module = bare(code)?;
    let mut rewriter = Rewriter::new(&module)?;
    let mut out = Vec::new();
    for mut instruction in module.instructions.iter().cloned() {
        if let Some(coordinate) = rewriter.shrink(&instruction, &mut out) {
            instruction.operands[1] = Operand::IdRef(coordinate);
        }
        out.push(instruction);
    }
    (out.len() > module.instructions.len()).then(|| rewriter.finish(out))?
}

/// The entry point writes grey to each of its colours, and nothing else.
pub fn pixel_shader(code: &[u8], entry_point: &str) -> Option<Vec<u8>> {
    let module = bare(code)?;
    let mut rewriter = Rewriter::new(&module)?;
    let old = module.entry(Stage::Pixel, entry_point)?;
    let is_built_in =
        |it: &&Instruction| it.operands.get(1) == Some(&Operand::Decoration(Decoration::BuiltIn));
    let built_in: HashSet<_> =
        module.instructions.iter().filter(is_built_in).filter_map(|it| id(it, 0)).collect();
    let new = rewriter.fresh();
    let function = *rewriter.by_id.get(&old)?;
    let mut body = vec![
        Instruction::new(Op::Function, function.result_type, Some(new), function.operands.clone()),
        Instruction::new(Op::Label, None, Some(rewriter.fresh()), Vec::new()),
    ];
    let mut out = Vec::new();
    for mut instruction in module.instructions.iter().cloned() {
        match instruction.class.opcode {
            Op::EntryPoint if id(&instruction, 1) == Some(old) => {
                instruction.operands[1] = Operand::IdRef(new);
                // The inputs stay, so that the stage before still has its outputs read.
                for listed in instruction.operands.split_off(3) {
                    let variable = *rewriter.by_id.get(&listed.id_ref_any()?)?;
                    if variable.operands.first() == Some(&Operand::StorageClass(StorageClass::Output)) {
                        if built_in.contains(&variable.result_id?) {
                            continue;
                        }
                        let held = rewriter.operand(rewriter.type_of(variable)?, 1)?;
                        let grey = rewriter.splat(held, Op::TypeFloat, 0.5f32.to_bits());
                        let value =
                            grey.unwrap_or_else(|| rewriter.constant(Op::ConstantNull, held, Vec::new()));
                        body.push(Instruction::new(
                            Op::Store,
                            None,
                            None,
                            vec![listed.clone(), Operand::IdRef(value)],
                        ));
                    }
                    instruction.operands.push(listed);
                }
            }
            Op::ExecutionMode | Op::ExecutionModeId if id(&instruction, 0) == Some(old) => {
                let Some(Operand::ExecutionMode(mode)) = instruction.operands.get(1) else { continue };
                // The others promise things of a body that is gone.
                if !matches!(
                    mode,
                    ExecutionMode::OriginUpperLeft
                        | ExecutionMode::OriginLowerLeft
                        | ExecutionMode::EarlyFragmentTests
                ) {
                    continue;
                }
                instruction.operands[0] = Operand::IdRef(new);
            }
            _ => {}
        }
        out.push(instruction);
    }
    out.extend(
        body.into_iter()
            .chain([Op::Return, Op::FunctionEnd].map(|it| Instruction::new(it, None, None, Vec::new()))),
    );
    rewriter.finish(out)
}
