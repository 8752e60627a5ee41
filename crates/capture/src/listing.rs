//! A shader's machine code as text, with the source lines that it came from.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listing {
    /// The instructions, in order of their offsets.
    pub instructions: Vec<Instruction>,
    pub files: Vec<SourceFile>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instruction {
    pub offset: u32,
    /// The instruction as text, or `None` where no disassembler was at hand.
    pub text: Option<String>,
    /// Its source: a position in `files`, and a line that counts from 1.
    pub line: Option<(u32, u32)>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceFile {
    /// The file's name, without its folder.
    pub name: String,
    /// The file's content, or `None` where it was not on the machine that recorded.
    pub text: Option<String>,
}

impl Listing {
    pub fn parse(code: &[u8]) -> serde_json::Result<Self> {
        serde_json::from_slice(code)
    }

    pub fn to_code(&self) -> Vec<u8> {
        serde_json::to_vec(self).unwrap_or_default()
    }

    pub fn without_source(mut self) -> Self {
        self.files.clear();
        for instruction in &mut self.instructions {
            instruction.line = None;
        }
        self
    }
}
