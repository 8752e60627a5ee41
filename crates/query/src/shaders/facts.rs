//! What the side-by-side pane shows of each shader.

use std::collections::HashMap;

use ergscope_api::Selection;
use ergscope_api::shaders::ShaderFacts;
use ergscope_capture::schema;
use ergscope_index::{SelectedErgs, ShaderEntry};
use ergscope_model::ShaderId;
use ergscope_model::driver::DriverStatistic;
use ergscope_shader::Code;
use ergscope_shader::cost::sass;
use ergscope_shader::cost::spirv::Priced;

use super::rows::Subject;
use super::totals::ShaderTotals;
use crate::hardware::by_shader;
use crate::{Analysis, Result};

impl Analysis {
    fn driver_statistics(&self, shader: &ShaderEntry) -> Result<Vec<DriverStatistic>> {
        let links = shader
            .programs
            .iter()
            .filter_map(|program| self.index.catalog.programs[program.index()].linked_shader(shader.id));
        let worst = links
            .filter(|link| link.driver.has_statistics)
            .max_by_key(|link| link.driver.resources.registers);
        let Some(row) = worst.map(|link| u64::from(link.row)) else { return Ok(Vec::new()) };
        let json = self
            .capture
            .read::<schema::ProgramShader>(row..row + 1)?
            .pop()
            .and_then(|stored| stored.driver_statistics);
        Ok(json.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default())
    }

    pub fn shader_facts(&self, selection: &Selection, ids: &[ShaderId]) -> Result<Vec<ShaderFacts>> {
        let index = &self.index;
        let selected = SelectedErgs::new(&self.index, selection)?;
        let shaders = ids.iter().map(|&id| index.shader(id)).collect::<Result<Vec<_>>>()?;
        self.analyse_all(shaders.iter().copied())?;
        let totals = ShaderTotals::new(index, &selected);
        let sampled = index.has_counters_or_stalls().then(|| by_shader(index, &selected));
        let sampled: HashMap<_, _> = sampled.into_iter().flatten().collect();
        let mut all = Vec::new();
        for shader in shaders {
            let row = self.shader_row(shader, self.row_figures(&totals, Subject::Shader(shader, None)));
            let opcodes = match self.code(shader.id)? {
                Ok(Code::Spirv(module)) => {
                    Priced::new(&module, row.stage, &row.entry_point).map(|priced| priced.opcodes()).ok()
                }
                Ok(Code::Sass(listing)) => Some(sass::opcodes(&listing)),
                Ok(Code::Glsl(_)) | Err(_) => None,
            };
            let (stall_samples, stalls) =
                sampled.get(&shader.id).map(|samples| samples.stalls(index)).unwrap_or_default();
            all.push(ShaderFacts {
                row,
                mix: self
                    .analysed(shader)
                    .and_then(|analysed| analysed.cost.as_ref().ok())
                    .map(|cost| cost.mix())
                    .unwrap_or_default(),
                opcodes: opcodes.unwrap_or_default(),
                driver_statistics: self.driver_statistics(shader)?,
                stall_samples,
                stalls,
            });
        }
        Ok(all)
    }
}
