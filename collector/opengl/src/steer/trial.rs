//! Runs a draw a few more times at one pixel, without writing, to learn why it does not show there.

use std::ffi::CStr;

use ergscope_model::experiment::Change;
use ergscope_model::targets::Outcome;
use ergscope_probe::overrides::ActivePlan;
use ergscope_probe::snapshots::PixelTestStep;
use ergscope_protocol::overrides::OverrideResult;

use super::calls::{SCISSOR_BOX, SCISSOR_TEST};
use super::{Erg, MAX_DRAW_BUFFERS, Steer};
use crate::action::Runs;
use crate::gl::{self, Gl, call, functions};
use crate::symbols::Address;

const DEPTH_TEST: u32 = 0x0B71;
const STENCIL_TEST: u32 = 0x0B90;
const ALPHA_TEST: u32 = 0x0BC0;
const ALPHA_TO_COVERAGE: u32 = 0x809E;
const ANY_SAMPLES_PASSED: u32 = 0x8C2F;
const FEEDBACK_ACTIVE: u32 = 0x8E24;
/// Each side, and the state of its write mask.
const STENCIL_SIDES: [(u32, u32); 2] = [(0x0404, 0x0B98), (0x0405, 0x8CA5)];

functions! {
    booleans_at "glGetBooleani_v" (u32, u32, *mut u8);
    colour_mask "glColorMaski" (u32, u8, u8, u8, u8);
    depth_mask "glDepthMask" (u8);
    stencil_mask "glStencilMaskSeparate" (u32, u32);
    query_target "glGetQueryiv" (u32, u32, *mut i32);
}

pub struct Masks(Functions);

impl Masks {
    pub fn load(find: fn(&CStr) -> Address) -> Self {
        Self(Functions::load(find, ""))
    }

    fn is_counting(&self, is_es: bool) -> bool {
        // Two kinds of any samples, primitives, and outside OpenGL ES the count of samples.
        let targets = &[ANY_SAMPLES_PASSED, 0x8D6A, 0x8C87, 0x8914][..if is_es { 3 } else { 4 }];
        targets.iter().any(|&target| {
            let mut query = 0;
            call!(self.query_target(target, 0x8865, &mut query));
            query != 0
        })
    }

    /// Runs `work` while nothing can be written.
    fn closed<T>(&self, gl: &Gl, work: impl FnOnce() -> T) -> T {
        let colour = |index| {
            let mut mask = [0; 4];
            call!(self.booleans_at(0x0C23, index, mask.as_mut_ptr()));
            mask
        };
        let colours: Vec<_> = (0..gl.integer(MAX_DRAW_BUFFERS)).map(colour).collect();
        let depth = gl.integer(0x0B72) as u8;
        let stencils = STENCIL_SIDES.map(|(side, state)| (side, gl.integer(state)));
        let set = |open: u8| {
            for (index, [red, green, blue, alpha]) in
                (0..).zip(colours.iter().map(|mask| mask.map(|it| it * open)))
            {
                call!(self.colour_mask(index, red, green, blue, alpha));
            }
            call!(self.depth_mask(depth * open));
            stencils
                .iter()
                .for_each(|&(side, mask)| _ = call!(self.stencil_mask(side, mask * u32::from(open))));
        };
        set(0);
        let result = work();
        set(1);
        result
    }
}

/// Whether any sample passes with these features off.
fn passes(gl: &Gl, off: &[u32], draw: &dyn Fn()) -> bool {
    let were_on = Vec::from_iter(off.iter().copied().filter(|&it| gl.is_enabled(it)));
    let mut query = [0];
    were_on.iter().for_each(|&it| gl.switch(it, false));
    gl.gen_queries(&mut query);
    gl.begin_query(ANY_SAMPLES_PASSED, query[0]);
    draw();
    gl.end_query(ANY_SAMPLES_PASSED);
    let has_passed = gl.short_result(query[0]) > 0;
    gl.delete_queries(&query);
    were_on.iter().for_each(|&it| gl.switch(it, true));
    has_passed
}

impl Steer {
    /// `None` if the draw does not cover the pixel. The error says why it was not tested.
    pub fn test(
        &mut self,
        erg: &Erg,
        has_alpha_test: bool,
        pixel: [u32; 2],
        draw: &dyn Fn(),
    ) -> Result<Option<Outcome>, &'static str> {
        let gl = erg.gl;
        let masks = Masks::load(self.tools.find);
        let is_es = self.tools.is_es;
        let now = ActivePlan::current().ok_or("the recorder has gone")?;
        self.tools.has((4, 4), Some((3, 2))).then_some(()).ok_or("that needs OpenGL 4.4 or OpenGL ES 3.2")?;
        if erg.is_listed || erg.runs != Runs::Graphics {
            return Err("they are in display lists, or lie between glBegin and glEnd");
        } else if masks.is_counting(is_es)
            || gl.integer(FEEDBACK_ACTIVE) != 0
            || (!is_es && gl.integer(gl::QUERY_BUFFER_BINDING) != 0)
        {
            return Err("a query or transform feedback of the program was active");
        }
        let was_on = gl.is_enabled(SCISSOR_TEST);
        let old = gl.integers(SCISSOR_BOX);
        let [x, y] = pixel.map(|it| it.min(1 << 20) as i32);
        if was_on
            && !((0..old[2]).contains(&x.saturating_sub(old[0]))
                && (0..old[3]).contains(&y.saturating_sub(old[1])))
        {
            return Ok(None);
        }
        let mut run = |trial: PixelTestStep| {
            let mut off = [STENCIL_TEST, DEPTH_TEST][(trial as usize).saturating_sub(1)..].to_vec();
            let is_bare = trial == PixelTestStep::Cover;
            off.extend(
                [(ALPHA_TO_COVERAGE, is_bare), (ALPHA_TEST, is_bare && has_alpha_test)]
                    .iter()
                    .filter(|it| it.1)
                    .map(|it| it.0),
            );
            let swapped = self.swap_program(erg, &now, is_bare.then_some(Change::PixelShader));
            self.scissor = Some((was_on, old));
            self.tools.calls.scissor(self.tools.scissor_index(), [x, y, 1, 1]);
            self.tools.calls.switch(gl, SCISSOR_TEST, self.tools.scissor_index(), true);
            let has_passed = masks.closed(gl, || passes(gl, &off, draw));
            self.end(gl);
            // Fixed function has nothing but the alpha test to discard with.
            let is_sure = !is_bare
                || has_passed
                || matches!(swapped, Ok(OverrideResult::Changed | OverrideResult::Untouched))
                || erg.program.1.is_none();
            is_sure
                .then_some(has_passed)
                .ok_or("they show nothing there, and their program cannot be made without its discards")
        };
        let shades = run(PixelTestStep::Shade)?;
        let passed = [
            shades || run(PixelTestStep::Cover)?,
            shades,
            shades && run(PixelTestStep::Stencil)?,
            shades && run(PixelTestStep::Depth)?,
        ];
        Ok(PixelTestStep::outcome(passed))
    }
}
