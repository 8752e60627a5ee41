//! Reads shaders and programs into the index, and analyses those that ran.

use std::collections::HashMap;

use ergscope_api::shaders::Status;
use ergscope_capture::{Capture, schema};
use ergscope_model::{NoticeKind, ProgramId, ShaderId};
use ergscope_shader::{Analysed, Weight};

use super::{Builder, Check, check_id};
use crate::layout::*;
use crate::{Result, analyse_each};

/// Each holds a module in memory.
const MOST_THREADS: usize = 4;
const LEAST_SHADERS_FOR_A_THREAD: usize = 64;

impl Builder<'_> {
    pub(super) fn shader(&mut self, position: u32, row: schema::Shader) -> Check {
        let schema::Shader { id: number, stage, name, entry_point, hash, code, resources } = row;
        self.catalog.shaders.push(ShaderEntry {
            id: ShaderId { stage, number },
            name,
            entry_point,
            hash,
            code,
            driver: DriverFacts { resources, ..DriverFacts::default() },
            programs: Vec::new(),
            analysed: None,
            colour: None,
        });
        check_id(position, number)
    }

    pub(super) fn program(&mut self, position: u32, row: schema::Program) -> Check {
        let (shaders, linked_shaders) = Default::default();
        self.catalog.programs.push(ProgramEntry { name: row.name, shaders, linked_shaders, has_run: false });
        check_id(position, row.id)
    }

    pub(super) fn program_shader(&mut self, position: u32, row: schema::ProgramShader) -> Check {
        let shader = self.catalog.shaders.get_mut(row.shader as usize).ok_or("its shader does not exist")?;
        let program =
            self.catalog.programs.get_mut(row.program.index()).ok_or("its program does not exist")?;
        let Err(place) = program.shaders.binary_search(&shader.id) else { return Ok(()) };
        let specialization = serde_json::from_str(row.specialization.as_deref().unwrap_or("{}"));
        let specialization = specialization.map_err(|_| "its specialization is not an object of numbers")?;
        let driver = DriverFacts {
            resources: row.resources,
            has_statistics: row.driver_statistics.is_some(),
            code: row.driver_code,
        };
        shader.driver = shader.driver.merge(driver);
        shader.programs.push(row.program);
        program.shaders.insert(place, shader.id);
        program.linked_shaders.insert(place, LinkedShader { row: position, specialization, driver });
        Ok(())
    }
}

pub type Weights = HashMap<(ProgramId, ShaderId), Weight>;

fn analyse_some(
    capture: &Capture,
    programs: &[ProgramEntry],
    shaders: &[&ShaderEntry],
) -> Result<(Weights, Vec<(ShaderId, Analysed)>)> {
    let mut weights = Weights::new();
    let mut results = Vec::new();
    analyse_each(capture, shaders.iter().copied(), |shader, analysed, priced| {
        let mut measured_ns = HashMap::new();
        for (id, program) in shader.programs.iter().map(|&id| (id, &programs[id.index()])) {
            let linked_shader =
                program.linked_shader(shader.id).filter(|_| program.has_run && program.shaders.len() > 1);
            if let Some((linked_shader, priced)) = linked_shader.zip(priced) {
                let weigh = || Weight::of(priced, shader.id.stage, &linked_shader.specialization);
                weights.insert(
                    (id, shader.id),
                    *measured_ns.entry(&linked_shader.specialization).or_insert_with(weigh),
                );
            }
        }
        results.push((shader.id, analysed));
        true
    })?;
    Ok((weights, results))
}

/// Returns the weight of each shader in the programs of several shaders that ran.
pub fn analyse(capture: &Capture, catalog: &mut Catalog) -> Result<Weights> {
    let Catalog { programs, shaders, notices, .. } = catalog;
    let has_run = |shader: &&ShaderEntry| shader.programs.iter().any(|it| programs[it.index()].has_run);
    let mut used: Vec<_> = shaders.iter().filter(has_run).collect();
    used.sort_by_key(|shader| shader.code);
    let threads = std::thread::available_parallelism().map_or(1, |count| count.get().min(MOST_THREADS));
    let mut weights = Weights::new();
    let mut results = Vec::new();
    std::thread::scope(|scope| {
        let shares = used.chunks(used.len().div_ceil(threads).max(LEAST_SHADERS_FOR_A_THREAD));
        let workers: Vec<_> =
            shares.map(|some| scope.spawn(|| analyse_some(capture, programs, some))).collect();
        workers.into_iter().try_for_each(|worker| {
            let done = worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            done.map(|done| (weights.extend(done.0), results.extend(done.1))).map(drop)
        })
    })?;
    let failed = results.iter().filter(|(_, it)| it.status == Status::Unreadable).count() as u64;
    results.into_iter().for_each(|(id, analysed)| shaders[id.index()].analysed = Some(analysed));
    // The recorder counts those that it could not parse, used or not.
    match notices.iter_mut().find(|notice| notice.code == NoticeKind::Unanalysed.word()) {
        Some(notice) => notice.count = notice.count.max(failed),
        None => notices.extend((failed > 0).then(|| NoticeKind::Unanalysed.notice("", failed))),
    }
    Ok(weights)
}
