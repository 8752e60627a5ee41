//! Takes source text, file names and variable names out of a module.

use rspirv::binary::Assemble;
use rspirv::dr::Instruction;
use rspirv::spirv::Op;

use super::{Module, id};

/// `None` for code that cannot be parsed, of which nothing can be said to be safe to pass on.
pub fn without_source(code: &[u8]) -> Option<Vec<u8>> {
    let module = Module::parse(code).ok()?;
    let mut debug_sets = module.strings(Op::ExtInstImport);
    debug_sets.retain(|_, name| name.starts_with("NonSemantic.") || name.contains("DebugInfo"));
    let is_debug = |instruction: &&Instruction| match instruction.class.opcode {
        Op::Source | Op::SourceContinued | Op::SourceExtension | Op::String | Op::ModuleProcessed => true,
        Op::Name | Op::MemberName | Op::Line | Op::NoLine | Op::DecorateString | Op::MemberDecorateString => {
            true
        }
        Op::ExtInstImport => instruction.result_id.is_some_and(|set| debug_sets.contains_key(&set)),
        Op::ExtInst | Op::ExtInstWithForwardRefsKHR => {
            id(instruction, 0).is_some_and(|set| debug_sets.contains_key(&set))
        }
        _ => false,
    };
    let kept =
        module.instructions.iter().filter(|instruction| !is_debug(instruction)).flat_map(Assemble::assemble);
    Some(module.header.as_ref()?.assemble().into_iter().chain(kept).flat_map(u32::to_le_bytes).collect())
}
