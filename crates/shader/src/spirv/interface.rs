//! Whether one module can run in another's pipelines: with their layouts, their other stages and their device's features.

use std::collections::{BTreeMap, HashMap, HashSet};

use ergscope_model::Stage;
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Capability, Decoration, Op, StorageClass, Word};

use super::{Module, id};

/// Every device has these.
const BASIC: [Capability; 9] = [
    Capability::Matrix,
    Capability::Shader,
    Capability::InputAttachment,
    Capability::Sampled1D,
    Capability::Image1D,
    Capability::SampledBuffer,
    Capability::ImageBuffer,
    Capability::ImageQuery,
    Capability::DerivativeControl,
];
/// Types nest less deeply, but in a damaged module they may form a ring.
const DEEPEST_TYPE: u32 = 32;

/// What lies at one place of the interface.
#[derive(Debug, PartialEq)]
struct Slot {
    kind: String,
    /// The bytes of a block that it may reach, from and to.
    bytes: (u64, u64),
    /// How many descriptors. `u64::MAX` for an array without a length.
    count: u64,
}

struct Reader<'a> {
    by_id: HashMap<Word, &'a Instruction>,
    /// By the target, or by a structure and its member.
    decorations: HashMap<(Word, Option<u32>, Decoration), u32>,
}

fn number(instruction: &Instruction, position: usize) -> Option<u32> {
    if let Operand::LiteralBit32(number) = instruction.operands.get(position)? { Some(*number) } else { None }
}

impl<'a> Reader<'a> {
    fn new(module: &'a Module) -> Self {
        let decoration = |it: &Instruction| {
            let member = (it.class.opcode == Op::MemberDecorate).then(|| number(it, 1)).flatten();
            let position = 1 + usize::from(member.is_some());
            let Operand::Decoration(decoration) = it.operands.get(position)? else { return None };
            Some(((id(it, 0)?, member, *decoration), number(it, position + 1).unwrap_or(0)))
        };
        let all = module.instructions.iter();
        let by_id = all.clone().filter_map(|it| Some((it.result_id?, it))).collect();
        Self { by_id, decorations: all.filter_map(decoration).collect() }
    }

    fn decoration(&self, target: Word, member: Option<u32>, decoration: Decoration) -> Option<u32> {
        self.decorations.get(&(target, member, decoration)).copied()
    }

    fn operand(&self, instruction: &Instruction, position: usize) -> Option<&'a Instruction> {
        self.by_id.get(&id(instruction, position)?).copied()
    }

    fn length(&self, array: &Instruction) -> Option<u64> {
        number(self.operand(array, 1)?, 0).map(u64::from)
    }

    /// The same text for types that match across stages.
    fn name(&self, of: &Instruction, depth: u32) -> Option<String> {
        let inner = |position| self.name(self.operand(of, position)?, depth.checked_sub(1)?);
        Some(match of.class.opcode {
            Op::TypeFloat => format!("float{}", number(of, 0)?),
            Op::TypeInt => format!("{}int{}", if number(of, 1)? == 0 { "u" } else { "" }, number(of, 0)?),
            Op::TypeVector | Op::TypeMatrix => format!("{}x{}", inner(0)?, number(of, 1)?),
            Op::TypeArray => format!("{}[{}]", inner(0)?, self.length(of).unwrap_or(0)),
            Op::TypeStruct => {
                format!("{{{}}}", (0..of.operands.len()).map(inner).collect::<Option<Vec<_>>>()?.join(", "))
            }
            Op::TypeSampledImage => format!("{} with a sampler", inner(0)?),
            Op::TypeImage => {
                let Operand::Dim(shape) = of.operands.get(1)? else { return None };
                let flags = [(3, 1, " array"), (4, 1, " with samples"), (5, 2, " for storage")];
                let flags: String =
                    flags.iter().filter(|it| number(of, it.0) == Some(it.1)).map(|it| it.2).collect();
                format!("a {} {} image{flags}", inner(0)?, format!("{shape:?}").trim_start_matches("Dim"))
            }
            opcode => format!("{opcode:?}").trim_start_matches("Type").to_owned(),
        })
    }

    /// An array without a length counts as empty.
    fn size(&self, of: &Instruction, matrix_stride: Option<u32>, depth: u32) -> Option<u64> {
        let own = of.result_id?;
        let depth = depth.checked_sub(1)?;
        Some(match of.class.opcode {
            Op::TypeFloat | Op::TypeInt => u64::from(number(of, 0)? / 8),
            Op::TypeVector => {
                self.size(self.operand(of, 0)?, None, depth)?.saturating_mul(number(of, 1)?.into())
            }
            Op::TypeMatrix => u64::from(matrix_stride?) * u64::from(number(of, 1)?),
            Op::TypeArray => {
                u64::from(self.decoration(own, None, Decoration::ArrayStride)?) * self.length(of).unwrap_or(1)
            }
            Op::TypeRuntimeArray => 0,
            Op::TypeStruct => self.extent(of, depth)?.1,
            _ => 8,
        })
    }

    fn extent(&self, block: &Instruction, depth: u32) -> Option<(u64, u64)> {
        (0..block.operands.len()).try_fold((u64::MAX, 0), |(from, to), member| {
            let decoration = |decoration| self.decoration(block.result_id?, Some(member as u32), decoration);
            let offset = u64::from(decoration(Decoration::Offset)?);
            let size =
                self.size(self.operand(block, member)?, decoration(Decoration::MatrixStride), depth)?;
            Some((from.min(offset), to.max(offset.saturating_add(size))))
        })
    }

    /// With its place. `None` for what no pipeline provides: built-ins, and memory of its own.
    fn slot(&self, variable: &Instruction) -> Option<(String, Slot)> {
        let Operand::StorageClass(class) = variable.operands.first()? else { return None };
        let mut held = self.operand(self.by_id.get(&variable.result_type?)?, 1)?;
        let own = |decoration| self.decoration(variable.result_id?, None, decoration);
        let mut slot = Slot { kind: self.name(held, DEEPEST_TYPE)?, bytes: (0, 0), count: 1 };
        if matches!(held.class.opcode, Op::TypeArray | Op::TypeRuntimeArray) {
            (slot.count, held) = (self.length(held).unwrap_or(u64::MAX), self.operand(held, 0)?);
        }
        if matches!(class, StorageClass::Input | StorageClass::Output) {
            let location = own(Decoration::Location).or(self.decoration(
                held.result_id?,
                Some(0),
                Decoration::Location,
            ))?;
            let part = own(Decoration::Component).or(own(Decoration::Index)).filter(|&part| part > 0);
            let way = if *class == StorageClass::Input { "input" } else { "output" };
            return Some((
                format!(
                    "the {way} at location {location}{}",
                    part.map_or(String::new(), |it| format!(".{it}"))
                ),
                slot,
            ));
        }
        let is_stored = self.decoration(held.result_id?, None, Decoration::BufferBlock).is_some();
        slot.kind = match class {
            StorageClass::PushConstant => "push constants".into(),
            StorageClass::Uniform if !is_stored => "a uniform buffer".into(),
            StorageClass::Uniform | StorageClass::StorageBuffer => "a storage buffer".into(),
            StorageClass::UniformConstant => self.name(held, DEEPEST_TYPE)?,
            _ => return None,
        };
        if held.class.opcode == Op::TypeStruct {
            slot.bytes = self.extent(held, DEEPEST_TYPE).unwrap_or((0, u64::MAX));
        }
        if *class == StorageClass::PushConstant {
            return Some(("the block of push constants".into(), slot));
        }
        slot.bytes.0 = 0;
        Some((
            format!(
                "set {}, binding {}",
                own(Decoration::DescriptorSet).unwrap_or(0),
                own(Decoration::Binding)?
            ),
            slot,
        ))
    }
}

/// What the entry point lists, and the resources that its code reaches. A layout need not hold any others.
fn slots(module: &Module, stage: Stage, entry_point: &str) -> Option<BTreeMap<String, Slot>> {
    let reader = Reader::new(module);
    let entry = module.entry(stage, entry_point)?;
    let mut uses = HashMap::<Word, Vec<Word>>::new();
    let mut function = None;
    for instruction in &module.instructions {
        let ids = instruction.operands.iter().filter_map(Operand::id_ref_any);
        match instruction.class.opcode {
            Op::EntryPoint if id(instruction, 1) == Some(entry) => {
                let is_varying = |id: &Word| {
                    let class = reader.by_id.get(id).and_then(|it| it.operands.first());
                    matches!(class, Some(Operand::StorageClass(StorageClass::Input | StorageClass::Output)))
                };
                uses.entry(entry).or_default().extend(ids.filter(is_varying));
            }
            Op::Function => function = instruction.result_id,
            Op::FunctionEnd => function = None,
            _ => function
                .into_iter()
                .for_each(|function| uses.entry(function).or_default().extend(ids.clone())),
        }
    }
    let mut reached = HashSet::new();
    let mut waiting = vec![entry];
    while let Some(next) = waiting.pop() {
        waiting.extend(uses.remove(&next).into_iter().flatten().filter(|&used| reached.insert(used)));
    }
    let variables = module.instructions.iter().filter(|it| it.class.opcode == Op::Variable);
    Some(
        variables
            .filter(|it| it.result_id.is_some_and(|id| reached.contains(&id)))
            .filter_map(|it| reader.slot(it))
            .collect(),
    )
}

fn capabilities(module: &Module) -> impl Iterator<Item = Capability> {
    let declared = module.instructions.iter().filter(|it| it.class.opcode == Op::Capability);
    declared.filter_map(|it| {
        if let Some(Operand::Capability(it)) = it.operands.first() { Some(*it) } else { None }
    })
}

/// The error says what `new` needs that `old` did not, or lacks that `old` gave.
pub fn fits(old: &Module, new: &Module, stage: Stage, entry_point: &str) -> Result<(), String> {
    if let Some(capability) =
        capabilities(new).find(|it| !BASIC.contains(it) && !capabilities(old).any(|own| own == *it))
    {
        return Err(format!("it needs the capability {capability:?}, which the original does not"));
    }
    let missing =
        || format!("it has no {} entry point named {entry_point}", stage.long_name().to_lowercase());
    let (old, new) =
        slots(old, stage, entry_point).zip(slots(new, stage, entry_point)).ok_or_else(missing)?;
    let is_output = |place: &str| place.starts_with("the output");
    if let Some(place) = old.keys().find(|place| is_output(place) && !new.contains_key(*place)) {
        return Err(format!("it lacks {place}"));
    }
    new.iter().try_for_each(|(place, own)| match old.get(place) {
        None => Err(format!("it uses {place}, which the original does not")),
        Some(old) if old.kind != own.kind => {
            Err(format!("{place} is {}, and in the original {}", own.kind, old.kind))
        }
        Some(old) if own.count > old.count => {
            Err(format!("{place} has more descriptors than in the original"))
        }
        Some(Slot { bytes: (from, to), .. }) if own.bytes.0 < *from || own.bytes.1 > *to => {
            Err(format!("{place} reaches beyond the original's bytes {from} to {to}"))
        }
        Some(_) => Ok(()),
    })
}
