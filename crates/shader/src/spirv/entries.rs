//! A module's entry points, found without understanding the rest of it.

use ergscope_model::Stage;
use rspirv::spirv::{ExecutionModel, MAGIC_NUMBER, Op};

pub(super) const HEADER_BYTES: usize = 20;

pub(super) fn words(code: &[u8]) -> impl Iterator<Item = u32> {
    code.as_chunks().0.iter().copied().map(u32::from_le_bytes)
}

/// The stage and the name in the bytes of an `OpEntryPoint`.
fn entry_point(instruction: &[u8]) -> Option<(Stage, String)> {
    // The opcode, the execution model and the function's id come before the name.
    const NAME_OFFSET: usize = 12;
    let model = ExecutionModel::from_u32(words(instruction).nth(1)?)?;
    let name = instruction.get(NAME_OFFSET..)?.split(|&byte| byte == 0).next()?;
    Some((stage_of(model), String::from_utf8_lossy(name).into_owned()))
}

/// The stage and the name of each entry point, up to the first damage in the module.
pub fn entry_points(code: &[u8]) -> Vec<(Stage, String)> {
    let is_spirv = words(code).next() == Some(MAGIC_NUMBER);
    let mut rest = code.get(HEADER_BYTES..).filter(|_| is_spirv).unwrap_or_default();
    let mut found = Vec::new();
    // An instruction's first word holds its length in words above its opcode.
    while let Some(first_word) = words(rest).next().filter(|word| word >> 16 > 0)
        && let Some(instruction) = rest.split_off(..4 * (first_word >> 16) as usize)
    {
        if first_word & 0xffff == Op::EntryPoint as u32 {
            found.extend(entry_point(instruction));
        }
    }
    found
}

pub fn stage_of(model: ExecutionModel) -> Stage {
    use ExecutionModel as Model;
    match model {
        Model::Vertex => Stage::Vertex,
        Model::TessellationControl => Stage::Hull,
        Model::TessellationEvaluation => Stage::Domain,
        Model::Geometry => Stage::Geometry,
        Model::Fragment => Stage::Pixel,
        Model::GLCompute => Stage::Compute,
        Model::Kernel => Stage::Kernel,
        Model::TaskNV | Model::TaskEXT => Stage::Task,
        Model::MeshNV | Model::MeshEXT => Stage::Mesh,
        Model::RayGenerationKHR => Stage::RayGeneration,
        Model::IntersectionKHR => Stage::Intersection,
        Model::AnyHitKHR => Stage::AnyHit,
        Model::ClosestHitKHR => Stage::ClosestHit,
        Model::MissKHR => Stage::Miss,
        Model::CallableKHR => Stage::Callable,
    }
}
