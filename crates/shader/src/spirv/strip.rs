//! Copies of a module with less or other debug info.

use rspirv::binary::Assemble;
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::Op;

use super::module::Module;
use super::operands::id;

/// The instructions that are no source text or line info, with their positions. Names stay.
fn without_lines(module: &Module) -> impl Iterator<Item = (u32, &Instruction)> {
    let mut debug_sets = module.strings(Op::ExtInstImport);
    debug_sets.retain(|_, name| name.starts_with("NonSemantic.") || name.contains("DebugInfo"));
    let is_debug = move |instruction: &Instruction| match instruction.class.opcode {
        Op::Source | Op::SourceContinued | Op::SourceExtension | Op::String | Op::ModuleProcessed => true,
        Op::Line | Op::NoLine => true,
        Op::ExtInstImport => instruction.result_id.is_some_and(|set| debug_sets.contains_key(&set)),
        Op::ExtInst | Op::ExtInstWithForwardRefsKHR => {
            id(instruction, 0).is_some_and(|set| debug_sets.contains_key(&set))
        }
        _ => false,
    };
    (0..).zip(&module.instructions).filter(move |(_, instruction)| !is_debug(instruction))
}

/// A copy without source text, file names and variable names. The result is `None` for code that cannot be parsed,
/// of which nothing can be said to be safe to pass on.
pub fn without_source(code: &[u8]) -> Option<Vec<u8>> {
    let module = Module::parse(code).ok()?;
    let is_name =
        |opcode| matches!(opcode, Op::Name | Op::MemberName | Op::DecorateString | Op::MemberDecorateString);
    let kept = without_lines(&module)
        .filter(|(_, instruction)| !is_name(instruction.class.opcode))
        .flat_map(|(_, instruction)| instruction.assemble());
    Some(module.header.as_ref()?.assemble().into_iter().chain(kept).flat_map(u32::to_le_bytes).collect())
}

/// A copy without source text and lines.
pub fn with_names_alone(module: &Module) -> Vec<u8> {
    let kept = without_lines(module).flat_map(|(_, instruction)| instruction.assemble());
    module.header.iter().flat_map(Assemble::assemble).chain(kept).flat_map(u32::to_le_bytes).collect()
}

/// A copy of glslang's code with `text` as its one source file, which has no name.
pub fn with_source(code: &[u8], text: &str) -> Option<Vec<u8>> {
    /// An instruction has 65,535 words at most.
    const PIECE_CHARACTERS: usize = 60_000;
    let module = Module::parse(code).ok()?;
    let characters = Vec::from_iter(text.chars().filter(|&character| character != '\0'));
    let mut words = module.header.as_ref()?.assemble();
    for mut instruction in module.instructions {
        let mut pieces =
            characters.chunks(PIECE_CHARACTERS).map(|piece| Operand::LiteralString(piece.iter().collect()));
        let mut continued = Vec::new();
        match instruction.class.opcode {
            Op::SourceContinued | Op::ModuleProcessed => continue,
            Op::String => instruction.operands = vec!["".into()],
            Op::Source => {
                instruction.operands.truncate(3);
                instruction.operands.extend(pieces.next());
                continued.extend(
                    pieces.map(|piece| Instruction::new(Op::SourceContinued, None, None, vec![piece])),
                );
            }
            _ => {}
        }
        words.extend([instruction].iter().chain(&continued).flat_map(Assemble::assemble));
    }
    Some(words.into_iter().flat_map(u32::to_le_bytes).collect())
}

/// A copy in which each instruction of a block has its position in the module, counted from 1, as its source line.
/// A decompiler then says which instruction each of its lines came from.
pub fn numbered(module: &Module) -> Vec<u8> {
    let Some(mut header) = module.header.clone() else { return Vec::new() };
    let file = header.bound;
    header.bound = file.saturating_add(1);
    let mut words = header.assemble();
    let mut is_in_block = false;
    let mut last = Op::Nop;
    words.extend(Instruction::new(Op::String, None, Some(file), vec!["-".into()]).assemble());
    for (position, instruction) in without_lines(module) {
        let opcode = instruction.class.opcode;
        is_in_block =
            (is_in_block || last == Op::Label) && !rspirv::grammar::reflect::is_block_terminator(last);
        // SPIRV-Cross makes `for` loops only of blocks that hold nothing else, and a line would count.
        if is_in_block
            && !matches!(opcode, Op::Phi | Op::Variable | Op::Branch | Op::LoopMerge | Op::SelectionMerge)
        {
            let operands =
                vec![Operand::IdRef(file), Operand::LiteralBit32(position + 1), Operand::LiteralBit32(0)];
            words.extend(Instruction::new(Op::Line, None, None, operands).assemble());
        }
        words.extend(instruction.assemble());
        last = opcode;
    }
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}
