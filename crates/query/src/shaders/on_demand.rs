//! Analyses the shaders that the index has left out, when a query needs them.

use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use ergscope_index::{ShaderEntry, analyse_each};
use ergscope_shader::Analysed;

use crate::{Analysis, Result};

/// How long one request for a page works on shaders that no erg uses.
const TIME_PER_PAGE: Duration = Duration::from_millis(150);

/// The analyses that the index leaves out. An engine may load thousands of shaders that it never runs.
pub struct OnDemandAnalyses {
    by_shader: Vec<OnceLock<Box<Analysed>>>,
    /// Held by the one query that is analysing.
    worker: Mutex<()>,
}

impl OnDemandAnalyses {
    pub fn new(shaders: usize) -> Self {
        Self { by_shader: vec![OnceLock::new(); shaders], worker: Mutex::new(()) }
    }
}

impl Analysis {
    /// `None` for an unused shader that no query has needed yet.
    pub(crate) fn analysed<'a>(&'a self, shader: &'a ShaderEntry) -> Option<&'a Analysed> {
        shader.analysed.as_ref().or(self.on_demand.by_shader[shader.id.index()].get().map(Box::as_ref))
    }

    /// Analyses those of these shaders that lack an analysis.
    pub(super) fn analyse_all<'a>(
        &'a self,
        shaders: impl Iterator<Item = &'a ShaderEntry> + Clone,
    ) -> Result<()> {
        let _worker = self.on_demand.worker.lock().unwrap_or_else(PoisonError::into_inner);
        self.analyse_while(shaders, || true)
    }

    /// Analyses unused shaders for a moment, unless another query is doing so. Returns whether any are left.
    pub(super) fn analyse_some(&self) -> Result<bool> {
        let shaders = &self.index.catalog.shaders;
        if let Ok(_worker) = self.on_demand.worker.try_lock() {
            // The clock starts after the first shader, so that the time to read the code is not counted.
            let mut start = None;
            self.analyse_while(shaders.iter(), || {
                start.get_or_insert_with(Instant::now).elapsed() < TIME_PER_PAGE
            })?;
        }
        Ok(shaders.iter().any(|shader| self.analysed(shader).is_none()))
    }

    fn analyse_while<'a>(
        &'a self,
        shaders: impl Iterator<Item = &'a ShaderEntry> + Clone,
        mut should_continue: impl FnMut() -> bool,
    ) -> Result<()> {
        let missing = shaders.filter(|shader| self.analysed(shader).is_none());
        analyse_each(&self.capture, missing, |shader, analysed, _| {
            self.on_demand.by_shader[shader.id.index()].get_or_init(|| Box::new(analysed));
            should_continue()
        })?;
        Ok(())
    }
}
