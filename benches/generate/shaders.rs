//! Shaders of 50 to 500 instructions, and the programs that they form.

use std::ops::Range;

use anyhow::Result;
use ergscope_capture::{Writer, schema};
use ergscope_model::{ProgramId, Stage};
use fastrand::Rng;
use rspirv::binary::Assemble;
use rspirv::dr::Builder;
use rspirv::spirv::{
    AddressingModel, Capability, ExecutionModel, FunctionControl, MemoryModel, StorageClass,
};

pub struct Programs {
    pub draws: Range<u32>,
    pub dispatches: Range<u32>,
}

fn code(stage: Stage, random: &mut Rng) -> Result<Vec<u8>> {
    let mut module = Builder::new();
    module.capability(Capability::Shader);
    module.memory_model(AddressingModel::Logical, MemoryModel::GLSL450);
    let void = module.type_void();
    let float = module.type_float(32, None);
    let signature = module.type_function(void, []);
    let pointer = module.type_pointer(None, StorageClass::Private, float);
    let variable = module.variable(pointer, None, StorageClass::Private, None);
    let factor = module.constant_bit32(float, random.f32().to_bits());
    let main = module.begin_function(void, None, FunctionControl::NONE, signature)?;
    module.begin_block(None)?;
    let mut value = module.load(float, None, variable, None, [])?;
    for _ in 0..random.u32(50..500) {
        value = if random.bool() {
            module.f_mul(float, None, value, factor)
        } else {
            module.f_add(float, None, value, value)
        }?;
    }
    module.store(variable, value, None, [])?;
    module.ret()?;
    module.end_function()?;
    let model = match stage {
        Stage::Vertex => ExecutionModel::Vertex,
        Stage::Pixel => ExecutionModel::Fragment,
        _ => ExecutionModel::GLCompute,
    };
    module.entry_point(model, main, "main", [variable]);
    Ok(module.module().assemble().into_iter().flat_map(u32::to_le_bytes).collect())
}

/// A tenth are vertex shaders and a tenth compute shaders. Half of all draws share the first vertex shader.
pub fn write(writer: &mut Writer, count: u32, random: &mut Rng) -> Result<Programs> {
    let vertex = count / 10;
    let pixel = count - count / 10 * 2;
    let mut shaders = Vec::new();
    let mut codes = Vec::new();
    let mut programs = Vec::new();
    let mut links = Vec::new();
    for id in 0..count {
        let (stage, name) = match id.checked_sub(vertex) {
            None => (Stage::Vertex, format!("mesh_{id}.vert")),
            Some(nth) if nth < pixel => (Stage::Pixel, format!("material_{id}.frag")),
            Some(_) => (Stage::Compute, format!("effect_{id}.comp")),
        };
        let entry_point = "main".into();
        let hash = Some(format!("{:032x}", random.u128(..)));
        let resources = Default::default();
        shaders.push(schema::Shader { id, stage, name, entry_point, hash, code: Some(id), resources });
        codes.push(schema::ShaderCode { id, language: schema::SPIRV.into(), code: code(stage, random)? });
        if let Some(program) = id.checked_sub(vertex) {
            programs.push(schema::Program { id: program, name: None });
            let partner =
                (stage == Stage::Pixel).then(|| if random.bool() { 0 } else { random.u32(..vertex) });
            links.extend(
                partner.into_iter().chain([id]).map(|it| schema::ProgramShader::new(ProgramId(program), it)),
            );
        }
    }
    codes.chunks(500).try_for_each(|part| writer.append(part))?;
    writer.append(&shaders)?;
    writer.append(&programs)?;
    writer.append(&links)?;
    Ok(Programs { draws: 0..pixel, dispatches: pixel..count - vertex })
}
