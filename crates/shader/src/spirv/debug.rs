//! A module's debug info: its source files, and the line that each instruction came from.

use std::collections::HashMap;

use ergscope_capture::SourceFile;
use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Op, Word};

use super::{Module, id};

// Instructions of NonSemantic.Shader.DebugInfo.100.
const DEBUG_SOURCE: u32 = 35;
const DEBUG_SOURCE_CONTINUED: u32 = 102;
const DEBUG_LINE: u32 = 103;
const DEBUG_NO_LINE: u32 = 104;

#[derive(Default)]
pub struct Debug {
    /// The main one first. A name may be empty.
    pub files: Vec<SourceFile>,
    /// For each instruction, a position in `files` and a line that counts from 1.
    pub lines: Vec<Option<(u32, u32)>>,
    pub has_names: bool,
}

impl Debug {
    fn file(&mut self, places: &mut HashMap<String, u32>, name: Option<&str>) -> u32 {
        *places.entry(name.unwrap_or_default().to_owned()).or_insert_with_key(|name| {
            self.files.push(SourceFile { name: name.clone(), text: None });
            self.files.len() as u32 - 1
        })
    }
}

fn number(operand: Option<&Operand>) -> Option<u32> {
    match operand? {
        Operand::LiteralBit32(number) | Operand::LiteralExtInstInteger(number) => Some(*number),
        _ => None,
    }
}

impl Module {
    pub fn is_from_hlsl(&self) -> bool {
        let hlsl = Operand::SourceLanguage(rspirv::spirv::SourceLanguage::HLSL);
        self.instructions.iter().any(|it| it.operands.first() == Some(&hlsl))
    }

    /// What glslang was given with `-D`, as `NAME` or `NAME=VALUE`.
    pub fn macros(&self) -> Vec<&str> {
        let texts = self.instructions.iter().filter_map(|it| super::string(it.operands.last()));
        let options = texts.flat_map(str::lines).map(|line| line.trim_start_matches("// OpModuleProcessed "));
        options.filter_map(|option| option.strip_prefix("define-macro ")).collect()
    }

    pub fn debug(&self) -> Debug {
        let strings = self.strings(Op::String);
        let sets = self.strings(Op::ExtInstImport);
        let mut debug = Debug::default();
        let mut places = HashMap::new();
        // The value of each constant, and the file of each DebugSource.
        let mut numbers: HashMap<Word, u32> = HashMap::new();
        let mut growing = None;
        let mut line = None;
        for instruction in &self.instructions {
            let Instruction { class, operands, result_id, .. } = instruction;
            let text = |position: usize| match operands.get(position)? {
                Operand::LiteralString(text) => Some(text.as_str()),
                operand => strings.get(&operand.id_ref_any()?).copied(),
            };
            let set = id(instruction, 0).and_then(|set| sets.get(&set));
            let debug_op =
                number(operands.get(1)).filter(|_| set == Some(&"NonSemantic.Shader.DebugInfo.100"));
            let known = |position| numbers.get(&id(instruction, position)?).copied();
            match (class.opcode, debug_op) {
                (Op::Source, _) | (_, Some(DEBUG_SOURCE)) if text(2).or(text(3)).is_some() => {
                    let file = debug.file(&mut places, text(2));
                    numbers.extend(result_id.map(|result| (result, file)));
                    // A compiler may write a file's text in both ways.
                    let own = &mut debug.files[file as usize].text;
                    growing = own.is_none().then_some(file);
                    *own = own.take().or(text(3).filter(|text| !text.is_empty()).map(str::to_owned));
                }
                (Op::SourceContinued, _) | (_, Some(DEBUG_SOURCE_CONTINUED)) => {
                    let own = growing.and_then(|file| debug.files[file as usize].text.as_mut());
                    own.into_iter().for_each(|own| own.extend(text(operands.len().saturating_sub(1))));
                }
                (Op::Constant, _) => numbers.extend(result_id.zip(number(operands.first()))),
                (Op::Line, _) => line = Some(debug.file(&mut places, text(0))).zip(number(operands.get(1))),
                (_, Some(DEBUG_LINE)) => {
                    line = known(2).filter(|&file| (file as usize) < debug.files.len()).zip(known(3))
                }
                // By the specification a line ends with its block, but glslang does not repeat it in the next.
                (Op::NoLine | Op::FunctionEnd, _) | (_, Some(DEBUG_NO_LINE)) => line = None,
                (Op::Name, _) => debug.has_names = true,
                _ => {}
            }
            let is_declaration =
                class.opcode.is_type() || class.opcode.is_constant() || class.opcode == Op::Variable;
            debug.lines.push(line.filter(|(_, line)| *line > 0 && !is_declaration));
        }
        for text in debug.files.iter_mut().filter_map(|file| file.text.as_mut()) {
            // glslang puts its options before the file, which would shift every line's number.
            if let Some((_, file)) =
                text.split_once("\n#line 1\n").filter(|_| text.starts_with("// OpModuleProcessed"))
            {
                *text = file.to_owned();
            }
        }
        debug
    }
}
