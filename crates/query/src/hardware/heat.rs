//! The stalls at each line of a shader's code.

use std::collections::BTreeMap;

use ergscope_api::Selection;
use ergscope_api::stalls::{Heat, LineHeat};
use ergscope_index::SelectedErgs;
use ergscope_model::ShaderId;
use ergscope_shader::Code;

use super::gather::{Gathered, loose_stalls, own_stalls};
use crate::{Analysis, Result};

impl Analysis {
    pub fn heat(&self, selection: &Selection, shader: ShaderId) -> Result<Heat> {
        let index = &self.index;
        let selected = SelectedErgs::new(&self.index, selection)?;
        let Ok(code @ Code::Sass(listing)) = &self.code(shader)? else { return Ok(Heat::default()) };
        let source_lines = self.source(index.shader(shader)?, code)?.lines;
        let of_ergs = own_stalls(index, &selected);
        let mut samples = 0;
        let mut lines = [(); 2].map(|()| BTreeMap::<u32, Gathered>::new());
        for stall in
            of_ergs.chain(loose_stalls(index, &selected)).filter(|stall| stall.shader == shader.number)
        {
            samples += stall.samples;
            let Ok(position) = listing.instructions.binary_search_by_key(&stall.offset, |it| it.offset)
            else {
                continue;
            };
            let in_source = Some(source_lines[position]).filter(|&line| line > 0);
            for (lines, line) in lines.iter_mut().zip([Some(position as u32 + 1), in_source]) {
                line.into_iter().for_each(|line| lines.entry(line).or_default().add_stall(stall, 1.0));
            }
        }
        let heat = |(line, gathered): (u32, Gathered)| {
            let (own, shares) = gathered.stalls(index);
            LineHeat { line, percent: 100.0 * own as f64 / samples.max(1) as f64, shares }
        };
        let [disassembly, source] = lines.map(|lines| lines.into_iter().map(heat).collect());
        Ok(Heat { samples, disassembly, source })
    }
}
