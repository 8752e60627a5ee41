//! One module with three entry points. GLSL allows only one, so the others are written into its SPIR-V.

use std::ffi::CStr;

use anyhow::{Context, Result};

use super::TILES;
use crate::gpu::{Attachment, Gpu, Image, Subpass, spirv};
use crate::quad::{draw_tiles, shaded_by};
use crate::runner::Program;

const CORNER: &CStr = c"place_corner";
const FLAT: &CStr = c"shade_flat";
const RINGS: &CStr = c"shade_rings";

const HEADER_WORDS: usize = 5;
const OP_NAME: u32 = 5;
const OP_ENTRY_POINT: u32 = 15;
const OP_EXECUTION_MODE: u32 = 16;
const OP_FUNCTION_CALL: u32 = 57;
/// The execution models of the two stages.
const VERTEX: u32 = 0;
const FRAGMENT: u32 = 4;
const ORIGIN_UPPER_LEFT: u32 = 7;

pub fn program(gpu: &Gpu, output: Image) -> Result<Program> {
    let pass = gpu.pass("Main pass", &[Attachment::cleared(output).output()], &[Subpass::COLOR])?;
    let code =
        with_entry_points(&spirv("entries.vert")?).context("entries.vert lacks a function or a variable")?;
    let module = gpu.new_module("Three entries", &code)?;
    let pipeline = |name, entry| {
        gpu.pipeline_of_entries(name, &pass.target(0), shaded_by(""), [(module, CORNER), (module, entry)])
    };
    let flat = pipeline("Flat", FLAT)?;
    let rings = pipeline("Rings", RINGS)?;
    Ok(Program::single(output, move |commands| {
        commands.pass(&pass, |commands| {
            commands.bind(flat);
            draw_tiles(commands, 0..4, TILES);
            commands.bind(rings);
            draw_tiles(commands, 4..TILES, TILES);
        });
    }))
}

/// Replaces the entry point `main` with the three functions that it calls.
fn with_entry_points(code: &[u32]) -> Option<Vec<u32>> {
    let mut instructions = Vec::new();
    let mut rest = &code[HEADER_WORDS..];
    while let Some(first) = rest.first() {
        instructions.push(rest.split_off(..(first >> 16) as usize)?);
    }
    let id = |name: &[u8]| {
        let named = instructions.iter().find(|words| opcode(words) == OP_NAME && words[2..] == literal(name));
        named.map(|words| words[1])
    };
    // The compiler ends a function's name with its list of parameters.
    let function = |name: &CStr| id(&[name.to_bytes(), b"("].concat());
    let at = instructions.iter().position(|words| opcode(words) == OP_ENTRY_POINT)?;
    let pixel_interface = [id(b"uv")?, id(b"color")?];
    let interface = &instructions[at][3 + literal(b"main").len()..];
    let vertex_interface: Vec<_> =
        interface.iter().copied().filter(|id| !pixel_interface.contains(id)).collect();

    let mut edited = [&code[..HEADER_WORDS], &instructions[..at].concat()].concat();
    let mut emit = |opcode: u32, operands: &[u32]| {
        edited.push((operands.len() as u32 + 1) << 16 | opcode);
        edited.extend(operands);
    };
    for (model, name, interface) in [
        (VERTEX, CORNER, &*vertex_interface),
        (FRAGMENT, FLAT, &pixel_interface),
        (FRAGMENT, RINGS, &pixel_interface),
    ] {
        emit(OP_ENTRY_POINT, &[&[model, function(name)?], &*literal(name.to_bytes()), interface].concat());
    }
    for name in [FLAT, RINGS] {
        emit(OP_EXECUTION_MODE, &[function(name)?, ORIGIN_UPPER_LEFT]);
    }
    // Nothing may call an entry point.
    let entries = [function(CORNER)?, function(FLAT)?, function(RINGS)?];
    let is_call = |words: &[u32]| opcode(words) == OP_FUNCTION_CALL && entries.contains(&words[3]);
    edited.extend(instructions[at + 1..].iter().filter(|words| !is_call(words)).copied().flatten());
    Some(edited)
}

/// The low half of an instruction's first word is its opcode, and the high half is its length.
fn opcode(instruction: &[u32]) -> u32 {
    instruction[0] & 0xffff
}

/// Packs text as SPIR-V does, with at least one nul at the end.
fn literal(text: &[u8]) -> Vec<u32> {
    let padded = [text, &[0; 4]].concat();
    padded.as_chunks().0.iter().copied().map(u32::from_le_bytes).collect()
}
