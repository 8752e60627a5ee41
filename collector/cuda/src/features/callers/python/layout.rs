//! Where each version of CPython keeps what a stack walk reads. All offsets are in bytes, for 64-bit release builds.

/// These are the same in every version.
pub const OBJECT_TYPE: usize = 8;
pub const OBJECT_LENGTH: usize = 16;
pub const TYPE_NAME: usize = 24;
pub const BYTES_DATA: usize = 32;
pub const STRING_STATE: usize = 32;
pub const WEAK_REFERENCE_TARGET: usize = 16;

/// How a frame says which instruction it is running.
#[derive(Clone, Copy)]
pub enum Instruction {
    /// An `int` that counts units of this many bytes.
    Index { at: usize, unit_bytes: usize },
    /// A pointer into the code object, whose instructions begin at `code_start`.
    Pointer { at: usize, code_start: usize },
}

/// The encoding of the table that gives each instruction its line.
#[derive(Clone, Copy)]
pub enum LineFormat {
    Increments,
    Ranges,
    Locations,
}

pub struct Layout {
    /// The pointers to follow from a thread's state to its innermost frame.
    pub to_frame: &'static [usize],
    pub frame_code: usize,
    pub frame_previous: usize,
    pub frame_instruction: Instruction,
    /// The byte that says who owns a frame. The interpreter's own frames run no code of the program.
    pub frame_owner: Option<usize>,
    pub frame_first_local: usize,
    pub code_file: usize,
    pub code_name: usize,
    /// The name with its class, in versions that have one.
    pub code_qualified_name: usize,
    pub code_first_line: usize,
    pub code_line_table: usize,
    /// A 32-bit number that no two code objects share.
    pub code_serial: Option<usize>,
    pub line_format: LineFormat,
    /// Where the characters of a string begin, if it is ASCII and if it is not.
    pub ascii_data: usize,
    pub unicode_data: usize,
}

/// Owners from this one on are the interpreter.
pub const FIRST_INTERPRETER_OWNER: u8 = 3;

const V3_9: Layout = Layout {
    to_frame: &[24],
    frame_code: 32,
    frame_previous: 24,
    frame_instruction: Instruction::Index { at: 104, unit_bytes: 1 },
    frame_owner: None,
    frame_first_local: 360,
    code_file: 104,
    code_name: 112,
    code_qualified_name: 112,
    code_first_line: 40,
    code_line_table: 120,
    code_serial: None,
    line_format: LineFormat::Increments,
    ascii_data: 48,
    unicode_data: 72,
};

const V3_10: Layout = Layout {
    frame_instruction: Instruction::Index { at: 96, unit_bytes: 2 },
    frame_first_local: 352,
    line_format: LineFormat::Ranges,
    ..V3_9
};

const V3_11: Layout = Layout {
    to_frame: &[56, 8],
    frame_code: 32,
    frame_previous: 48,
    frame_instruction: Instruction::Pointer { at: 56, code_start: 184 },
    frame_first_local: 72,
    code_file: 112,
    code_name: 120,
    code_qualified_name: 128,
    code_first_line: 72,
    code_line_table: 136,
    line_format: LineFormat::Locations,
    ..V3_10
};

const V3_12: Layout = Layout {
    to_frame: &[56, 0],
    frame_code: 0,
    frame_previous: 8,
    frame_instruction: Instruction::Pointer { at: 56, code_start: 192 },
    frame_owner: Some(70),
    code_first_line: 68,
    code_serial: Some(92),
    ascii_data: 40,
    unicode_data: 56,
    ..V3_11
};

const V3_13: Layout =
    Layout { to_frame: &[72], frame_instruction: Instruction::Pointer { at: 56, code_start: 200 }, ..V3_12 };

const V3_14: Layout = Layout {
    frame_instruction: Instruction::Pointer { at: 56, code_start: 208 },
    frame_owner: Some(74),
    frame_first_local: 80,
    ..V3_13
};

/// Returns the layout for what `Py_GetVersion` says, such as `3.12.3 (main, …)`.
pub fn of_version(version: &str) -> Option<&'static Layout> {
    // Without the GIL, every object has a longer header. PyPy names itself after the version of Python that it follows.
    if version.contains("free-threading") || version.contains("PyPy") {
        return None;
    }
    match version.strip_prefix("3.")?.split('.').next()? {
        "9" => Some(&V3_9),
        "10" => Some(&V3_10),
        "11" => Some(&V3_11),
        "12" => Some(&V3_12),
        "13" => Some(&V3_13),
        "14" => Some(&V3_14),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unknown_interpreter_has_no_layout() {
        assert!(of_version("3.12.3 (main, Jun 18 2025) [GCC 13.3.0]").is_some());
        for version in
            ["3.8.10 (default)", "3.15.0a1", "3.14.0 free-threading build (main)", "2.7.18", "4.9.0"]
        {
            assert!(of_version(version).is_none(), "{version}");
        }
    }
}
