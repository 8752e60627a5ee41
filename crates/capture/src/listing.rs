//! A shader's machine code as text, with the source lines that it came from.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Listing {
    /// By offset.
    pub instructions: Vec<Instruction>,
    pub files: Vec<SourceFile>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instruction {
    pub offset: u32,
    /// `None` where no disassembler was at hand.
    pub text: Option<String>,
    /// A position in `files`, and a line that counts from 1.
    pub line: Option<(u32, u32)>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct SourceFile {
    /// Without its folder.
    pub name: String,
    /// `None` where the file was not on the machine that recorded.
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
        self.instructions.iter_mut().for_each(|instruction| instruction.line = None);
        self
    }
}
