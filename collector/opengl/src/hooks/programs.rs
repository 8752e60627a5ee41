//! Shaders, programs and pipelines.

use ergscope_model::SpanKind;

use super::{Array, Text};
use crate::action::Pointer;
use crate::context::{Held, with};
use crate::gl::{FRAGMENT_PROGRAM_ARB, Gl, VERTEX_PROGRAM_ARB};
use crate::shaders::Shaders;
use crate::symbols::hooks;

fn change<T>(work: impl FnOnce(&mut Shaders, &Gl) -> T) -> Option<T> {
    with(|it| it.device().has_programs.then(|| it.group.change(|shaders| work(shaders, &it.device().gl))))
        .flatten()
}

/// A driver may do it by calls of its own, which are no business of the hooks.
fn compile<T>(name: &'static str, call: impl FnOnce() -> T) -> T {
    let held = Held::take();
    if held.0.is_some() { ergscope_probe::span(name, SpanKind::Compile, call) } else { call() }
}

fn create(call: impl Fn() -> u32) -> u32 {
    let name = call();
    change(|shaders, _| shaders.create(name));
    name
}

hooks! {
    glCreateShader | glCreateShaderObjectARB (kind: u32) -> u32 = |call| create(call);
    glCreateProgram | glCreateProgramObjectARB () -> u32 = |call| create(call);
    glDeleteProgram | glDeleteObjectARB (program: u32) = |call| {
        change(|shaders, _| shaders.delete(program));
        call();
    };

    glCompileShader | glCompileShaderARB (shader: u32) = |call| {
        if change(|shaders, gl| shaders.replace(gl, shader)) != Some(true) {
            change(|shaders, gl| shaders.compile(gl, shader));
            compile("glCompileShader", call);
        }
    };
    glCompileShaderIncludeARB(shader: u32, count: i32, paths: Pointer, lengths: Pointer) = |call| {
        change(|shaders, gl| shaders.compile(gl, shader));
        compile("glCompileShaderIncludeARB", call);
    };
    glShaderBinary(count: i32, names: Array<u32>, format: u32, binary: Array<u8>, length: i32) = |call| {
        change(|shaders, gl| shaders.load_binary(gl, names.of(count), format, binary.of(length)));
        call();
    };
    glSpecializeShader | glSpecializeShaderARB
        (shader: u32, entry_point: Text, count: u32, ids: Array<u32>, values: Array<u32>) = |call| {
        change(|shaders, _| {
            let constants = ids.of(count).iter().zip(values.of(count)).map(|(&id, &value)| (id, value.into()));
            shaders.specialise(shader, entry_point.of(-1), constants.collect());
        });
        compile("glSpecializeShader", call);
    };

    glLinkProgram | glLinkProgramARB (program: u32) = |call| {
        let link = || {
            change(|shaders, gl| shaders.link(gl, program));
            compile("glLinkProgram", call);
        };
        link();
        if change(|shaders, gl| shaders.undo_replacements(gl, program)) == Some(true) {
            link();
        }
    };
    glCreateShaderProgramv | glCreateShaderProgramvEXT (kind: u32, count: i32, texts: Array<Text>) -> u32 = |call| {
        let text: String = texts.of(count).iter().map(|text| text.of(-1)).collect();
        let replaced = change(|_, gl| crate::replace::create_linked(gl, kind, &text)).flatten();
        let is_replaced = replaced.is_some();
        let (program, text) = replaced.unwrap_or_else(|| (compile("glCreateShaderProgramv", call), text));
        if program != 0 {
            change(|shaders, gl| shaders.create_linked(gl, program, kind, text).is_replaced = is_replaced);
        }
        program
    };
    glProgramBinary | glProgramBinaryOES (program: u32, format: u32, binary: Array<u8>, length: i32) = |call| {
        change(|shaders, gl| shaders.load_program(gl, program, binary.of(length)));
        compile("glProgramBinary", call);
    };
    glGetProgramBinary | glGetProgramBinaryOES
        (program: u32, room: i32, length: Pointer, format: Pointer, binary: *mut u8) = |call| {
        call();
        if let Some(room) = usize::try_from(room).ok().filter(|_| !binary.is_null()) {
            // SAFETY: the program has given that much room.
            change(|shaders, gl| shaders.save_program(gl, program, unsafe { std::slice::from_raw_parts_mut(binary, room) }));
        }
    };
    glProgramStringARB(target: u32, format: u32, length: i32, text: Pointer) = |call| {
        let position = [VERTEX_PROGRAM_ARB, FRAGMENT_PROGRAM_ARB].iter().position(|&it| it == target);
        with(|context| position.map(|position| context.group.has_assembly[position].raise()));
        compile("glProgramStringARB", call);
    };

    glUseProgram | glUseProgramObjectARB (program: u32) = |call| {
        with(|context| context.sets_state().then(|| context.bindings.use_program(program)));
        call();
    };
    glBindProgramPipeline | glBindProgramPipelineEXT (pipeline: u32) = |call| {
        with(|context| context.bindings.bind_pipeline(pipeline));
        call();
    };
    glUseProgramStages | glUseProgramStagesEXT (pipeline: u32, stages: u32, program: u32) = |call| {
        with(|context| context.bindings.use_stages(pipeline, stages, program));
        call();
    };
    glDeleteProgramPipelines | glDeleteProgramPipelinesEXT (count: i32, names: Array<u32>) = |call| {
        with(|context| names.of(count).iter().for_each(|&name| context.bindings.delete_pipeline(name)));
        call();
    };
}
