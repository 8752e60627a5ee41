//! Generates shaders of 50 to 500 instructions, and the programs that they form.

use anyhow::Result;
use ergscope_capture::{CaptureBuilder, schema};
use ergscope_model::{ProgramId, Stage};
use fastrand::Rng;
use rspirv::binary::Assemble;
use rspirv::dr::Builder;
use rspirv::spirv::{
    AddressingModel, Capability, ExecutionModel, FunctionControl, MemoryModel, StorageClass,
};

#[derive(Default)]
pub struct Programs {
    pub draws: Vec<ProgramId>,
    pub dispatches: Vec<ProgramId>,
}

/// A SPIR-V module that multiplies and adds one value many times.
fn random_spirv(stage: Stage, random: &mut Rng) -> Result<Vec<u8>> {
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
pub fn generate(builder: &mut CaptureBuilder, count: u32, random: &mut Rng) -> Result<Programs> {
    let vertex_shaders = count / 10;
    let first_compute_shader = count - count / 10;
    let mut programs = Programs::default();
    for number in 0..count {
        let (stage, name) = if number < vertex_shaders {
            (Stage::Vertex, format!("mesh_{number}.vert"))
        } else if number < first_compute_shader {
            (Stage::Pixel, format!("material_{number}.frag"))
        } else {
            (Stage::Compute, format!("effect_{number}.comp"))
        };
        let hash = Some(format!("{:032x}", random.u128(..)));
        let code = Some(builder.add_code(schema::SPIRV, random_spirv(stage, random)?));
        let shader = builder.add_shader(schema::Shader {
            hash,
            code,
            ..schema::Shader::new(stage, name, "main".into())
        });
        if stage == Stage::Vertex {
            continue;
        }

        let program = builder.add_program(None);
        if stage == Stage::Pixel {
            let vertex_shader = if random.bool() { 0 } else { random.u32(..vertex_shaders) };
            builder.add_program_shader(schema::ProgramShader::new(program, vertex_shader));
            programs.draws.push(program);
        } else {
            programs.dispatches.push(program);
        }
        builder.add_program_shader(schema::ProgramShader::new(program, shader.id()));
    }
    Ok(programs)
}
