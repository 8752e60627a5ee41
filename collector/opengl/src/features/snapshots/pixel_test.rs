//! Runs a draw a few more times at one pixel, without writing, to learn why it does not show there.

use ergscope_model::experiment::Change;
use ergscope_model::targets::Outcome;
use ergscope_probe::overrides::ActivePlan;
use ergscope_probe::snapshots::PixelTestStep;
use ergscope_protocol::overrides::OverrideResult;

use crate::feature::UpcomingErg;
use crate::features::overrides::swap::{Scissor, StateSwap};
use crate::gl::{self, Gl, call};
use crate::state::command::ShaderUse;

/// This lies beyond any target, and is far from overflowing a scissor box.
const MAX_COORDINATE: u32 = 1 << 20;

/// Returns what becomes of the draw at the pixel, or `None` if the draw does not cover it. The error says why the draw
/// was not tested.
pub fn run(
    swap: &mut StateSwap,
    erg: &UpcomingErg,
    pixel: [u32; 2],
) -> Result<Option<Outcome>, &'static str> {
    let gl = &erg.device.gl;
    let plan = ActivePlan::current().ok_or("the recorder has gone")?;
    check_testable(erg)?;
    let scissor = Scissor::current(gl);
    let [x, y] = pixel.map(|coordinate| coordinate.min(MAX_COORDINATE) as i32);
    if !scissor.lets_through(x, y) {
        return Ok(None);
    }

    let mut passes = |step: PixelTestStep| {
        let is_cover = step == PixelTestStep::Cover;
        let swapped = swap.use_variant(erg, &plan, is_cover.then_some(Change::PixelShader));
        swap.replace_scissor(scissor, [x, y, 1, 1]);
        let disabled = disabled_tests(step, erg.device.has_fixed_function);
        let has_passed = without_writes(gl, || any_sample_passes(gl, &disabled, erg.call));
        swap.restore();

        // Fixed function has nothing but the alpha test to discard with.
        let may_have_discarded = erg.program.is_some()
            && !matches!(swapped, Ok(OverrideResult::Changed | OverrideResult::Untouched));
        if is_cover && !has_passed && may_have_discarded {
            return Err("they show nothing there, and their program cannot be made without its discards");
        }
        Ok(has_passed)
    };
    let shades = passes(PixelTestStep::Shade)?;
    let covers = shades || passes(PixelTestStep::Cover)?;
    let passes_stencil = shades && passes(PixelTestStep::Stencil)?;
    let passes_depth = shades && passes(PixelTestStep::Depth)?;
    Ok(PixelTestStep::outcome([covers, shades, passes_stencil, passes_depth]))
}

/// Returns the reason if the program would notice the extra runs, or if the context cannot make them.
fn check_testable(erg: &UpcomingErg) -> Result<(), &'static str> {
    let gl = &erg.device.gl;
    let version = erg.device.version;
    if !version.is_at_least((4, 4), (3, 2)) {
        Err("that needs OpenGL 4.4 or OpenGL ES 3.2")
    } else if erg.is_in_list || erg.command.shader_use != ShaderUse::Graphics {
        Err("they are in display lists, or lie between glBegin and glEnd")
    } else if has_active_query(gl, version.is_es)
        || gl.integer(gl::TRANSFORM_FEEDBACK_ACTIVE) != 0
        || (!version.is_es && gl.integer(gl::QUERY_BUFFER_BINDING) != 0)
    {
        Err("a query or transform feedback of the program was active")
    } else {
        Ok(())
    }
}

/// Whether the program is counting samples or primitives.
fn has_active_query(gl: &Gl, is_es: bool) -> bool {
    let is_active = |target| {
        let mut query = 0;
        call!(gl.GetQueryiv(target, gl::CURRENT_QUERY, &mut query));
        query != 0
    };
    [gl::ANY_SAMPLES_PASSED, gl::ANY_SAMPLES_PASSED_CONSERVATIVE, gl::PRIMITIVES_GENERATED]
        .into_iter()
        .any(is_active)
        || (!is_es && is_active(gl::SAMPLES_PASSED))
}

/// Returns the capabilities that are switched off during a step.
fn disabled_tests(step: PixelTestStep, has_alpha_test: bool) -> Vec<u32> {
    match step {
        PixelTestStep::Cover => {
            let mut tests = vec![gl::STENCIL_TEST, gl::DEPTH_TEST, gl::SAMPLE_ALPHA_TO_COVERAGE];
            tests.extend(has_alpha_test.then_some(gl::ALPHA_TEST));
            tests
        }
        PixelTestStep::Shade => vec![gl::STENCIL_TEST, gl::DEPTH_TEST],
        PixelTestStep::Stencil => vec![gl::DEPTH_TEST],
        PixelTestStep::Depth => Vec::new(),
    }
}

/// Which channels of the targets a draw may write.
#[derive(Default)]
struct WriteMasks {
    /// The red, green, blue and alpha of each draw buffer.
    colours: Vec<[u8; 4]>,
    depth: u8,
    front_stencil: u32,
    back_stencil: u32,
}

impl WriteMasks {
    fn current(gl: &Gl) -> Self {
        let colour_mask = |buffer| {
            let mut mask = [gl::FALSE; 4];
            call!(gl.GetBooleani_v(gl::COLOR_WRITEMASK, buffer, mask.as_mut_ptr()));
            mask
        };
        Self {
            colours: (0..gl.integer(gl::MAX_DRAW_BUFFERS)).map(colour_mask).collect(),
            depth: gl.integer(gl::DEPTH_WRITEMASK) as u8,
            front_stencil: gl.integer(gl::STENCIL_WRITEMASK),
            back_stencil: gl.integer(gl::STENCIL_BACK_WRITEMASK),
        }
    }

    fn set(&self, gl: &Gl) {
        for (buffer, &[red, green, blue, alpha]) in (0..).zip(&self.colours) {
            call!(gl.ColorMaski(buffer, red, green, blue, alpha));
        }
        call!(gl.DepthMask(self.depth));
        call!(gl.StencilMaskSeparate(gl::FRONT, self.front_stencil));
        call!(gl.StencilMaskSeparate(gl::BACK, self.back_stencil));
    }
}

/// Runs `work` while no target can be written.
fn without_writes<T>(gl: &Gl, work: impl FnOnce() -> T) -> T {
    let original = WriteMasks::current(gl);
    WriteMasks { colours: vec![[gl::FALSE; 4]; original.colours.len()], ..WriteMasks::default() }.set(gl);
    let result = work();
    original.set(gl);
    result
}

/// Runs `draw` with the `disabled` capabilities off, and waits for the GPU.
fn any_sample_passes(gl: &Gl, disabled: &[u32], draw: &dyn Fn()) -> bool {
    let were_enabled: Vec<_> =
        disabled.iter().copied().filter(|&capability| gl.is_enabled(capability)).collect();
    for &capability in &were_enabled {
        gl.set_enabled(capability, false);
    }

    let mut query = [0];
    gl.gen_queries(&mut query);
    gl.begin_query(gl::ANY_SAMPLES_PASSED, query[0]);
    draw();
    gl.end_query(gl::ANY_SAMPLES_PASSED);
    let has_passed = gl.result_u32(query[0]) > 0;
    gl.delete_queries(&query);

    for &capability in &were_enabled {
        gl.set_enabled(capability, true);
    }
    has_passed
}
