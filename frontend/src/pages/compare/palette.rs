//! The colours of a comparison's timelines. Each capture's own follow its costs, so they would differ between the sides.

use std::collections::HashMap;

use ergscope_api::compare::Change;
use ergscope_api::{Colour, PALETTE_SIZE, Term, TileBox};
use ergscope_model::{PathId, ShaderId};

use super::changes::term;
use crate::state::page_links::Side;

#[derive(Debug, Default)]
pub struct Palette {
    shaders: HashMap<ShaderId, u8>,
    passes: HashMap<PathId, u8>,
}

impl Palette {
    /// A pass has the colour of the outermost pass around it, not counting those that merely wrap everything.
    pub fn new(passes: &[Change], shaders: &[Change], side: Side) -> Self {
        let mut palette = Self::default();
        let colour = |rank: usize| (rank % PALETTE_SIZE as usize) as u8;
        let leads = |shader: &&Change| {
            let row_term = shader.new_term.as_ref().or(shader.base_term.as_ref());
            matches!(row_term, Some(Term::Shader(id)) if id.stage.leads())
        };
        // A vertex shader stands for its erg only where there is no pixel shader.
        let (leading, others): (Vec<_>, Vec<_>) = shaders.iter().partition(leads);
        for (rank, shader) in leading.into_iter().chain(others).enumerate() {
            if let Some(&Term::Shader(id)) = term(shader, side) {
                palette.shaders.insert(id, colour(rank));
            }
        }
        let wraps = |at: &usize| passes[at + 1..].iter().all(|pass| pass.depth > passes[*at].depth);
        let inner = &passes[(0..passes.len().saturating_sub(1)).take_while(wraps).count()..];
        for (rank, family) in inner.chunk_by(|_, next| next.depth > inner[0].depth).enumerate() {
            for pass in family {
                if let Some(&Term::Pass(id)) = term(pass, side) {
                    palette.passes.insert(id, colour(rank));
                }
            }
        }
        palette
    }

    /// The colour of an event, which is neutral for what the comparison does not list.
    pub fn colour(&self, event: &TileBox) -> Colour {
        let of_shader = event.shader.and_then(|id| self.shaders.get(&id));
        of_shader.or_else(|| self.passes.get(&event.path?)).copied()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::pages::compare::changes::tests::change;

    #[test]
    fn a_row_has_one_colour_on_both_sides() {
        let row = |depth, [base_term, new_term]: [Option<Term>; 2]| Change {
            base_term,
            new_term,
            ..change("", depth, "")
        };
        let id = |text: &str| text.parse::<ShaderId>().unwrap();
        let shaders = [["VS:0", "VS:0"], ["PS:1", "PS:2"], ["PS:2", "PS:1"]];
        let shaders = shaders.map(|ids| row(0, ids.map(|text| Some(Term::Shader(id(text))))));
        let passes =
            [(0, [Some(1), Some(1)]), (1, [None, Some(2)]), (1, [Some(2), Some(3)]), (2, [Some(3), Some(4)])];
        let passes = passes.map(|(depth, ids)| row(depth, ids.map(|path| path.map(PathId).map(Term::Pass))));
        let [base, new] = [Side::Base, Side::New].map(|side| Palette::new(&passes, &shaders, side));
        assert_eq!(base.shaders, [(id("PS:1"), 0), (id("PS:2"), 1), (id("VS:0"), 2)].into());
        assert_eq!(new.shaders, [(id("PS:2"), 0), (id("PS:1"), 1), (id("VS:0"), 2)].into());
        assert_eq!(base.passes, [(PathId(2), 1), (PathId(3), 1)].into());
        assert_eq!(new.passes, [(PathId(2), 0), (PathId(3), 1), (PathId(4), 1)].into());
    }
}
