//! Analyses the shaders that the index has left out, when a question needs them.

use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use ergscope_index::{ShaderEntry, analyse_each};
use ergscope_shader::Analysed;

use crate::{Analysis, Result};

/// How long one request for a page works on shaders that no erg uses.
const PATIENCE: Duration = Duration::from_millis(150);

/// The analyses that the index leaves out. An engine may load thousands of shaders that it never runs.
pub struct Late {
    by_shader: Vec<OnceLock<Box<Analysed>>>,
    turn: Mutex<()>,
}

impl Late {
    pub fn new(shaders: usize) -> Self {
        Self { by_shader: vec![OnceLock::new(); shaders], turn: Mutex::new(()) }
    }
}

impl Analysis {
    pub(crate) fn analysed<'a>(&'a self, shader: &'a ShaderEntry) -> Option<&'a Analysed> {
        shader.analysed.as_ref().or(self.late.by_shader[shader.id.index()].get().map(|it| &**it))
    }

    /// Analyses what is missing, all of it or for a moment. Returns whether any is left.
    pub(super) fn catch_up<'a>(
        &'a self,
        shaders: impl Iterator<Item = &'a ShaderEntry> + Clone,
        wholly: bool,
    ) -> Result<bool> {
        let mut missing = shaders.filter(|shader| self.analysed(shader).is_none());
        let turn = if wholly {
            Some(self.late.turn.lock().unwrap_or_else(PoisonError::into_inner))
        } else {
            self.late.turn.try_lock().ok()
        };
        if turn.is_some() {
            let mut start = None;
            analyse_each(&self.capture, missing.clone(), |shader, analysed, _| {
                let _ = self.late.by_shader[shader.id.index()].set(Box::new(analysed));
                wholly || start.get_or_insert_with(Instant::now).elapsed() < PATIENCE
            })?;
        }
        Ok(missing.next().is_some())
    }
}
