//! A module's entry points, found without understanding the rest of it.

use ergscope_model::Stage;
use rspirv::spirv::{ExecutionModel, MAGIC_NUMBER, Op};

const HEADER_BYTES: usize = 20;

pub(super) fn words(code: &[u8]) -> impl Iterator<Item = u32> {
    code.as_chunks().0.iter().copied().map(u32::from_le_bytes)
}

/// The stage and the name of each, up to the first damage.
pub fn entry_points(code: &[u8]) -> Vec<(Stage, String)> {
    let mut rest =
        code.get(HEADER_BYTES..).filter(|_| words(code).next() == Some(MAGIC_NUMBER)).unwrap_or_default();
    let instructions = std::iter::from_fn(|| {
        let first = words(rest).next().filter(|first| first >> 16 > 0)?;
        Some((first & 0xffff, rest.split_off(..4 * (first >> 16) as usize)?))
    });
    let entry = |(_, bytes): (u32, &[u8])| {
        let name = bytes.get(12..)?.split(|&byte| byte == 0).next()?;
        Some((
            stage_of(ExecutionModel::from_u32(words(bytes).nth(1)?)?),
            String::from_utf8_lossy(name).into_owned(),
        ))
    };
    instructions.filter(|(opcode, _)| *opcode == Op::EntryPoint as u32).filter_map(entry).collect()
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
