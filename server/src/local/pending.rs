//! A capture of the local viewer, whose index may still be being built.

use std::sync::Arc;

use axum::http::StatusCode;
use ergscope_query::{Analysis, Progress};
use tokio::sync::watch;

use crate::http::{Failure, Result};

type Outcome = Option<std::result::Result<Arc<Analysis>, String>>;

#[derive(Clone)]
pub struct PendingCapture {
    pub id: String,
    progress: Arc<Progress>,
    outcome: watch::Receiver<Outcome>,
}

impl From<Arc<Analysis>> for PendingCapture {
    fn from(analysis: Arc<Analysis>) -> Self {
        let id = analysis.id();
        Self { id, progress: Arc::default(), outcome: watch::channel(Some(Ok(analysis))).1 }
    }
}

impl PendingCapture {
    /// Runs `open` on a thread of its own. The user is shown any error that it returns.
    pub fn start(
        id: String,
        open: impl FnOnce(&Progress) -> std::result::Result<Analysis, String> + Send + 'static,
    ) -> Self {
        let (send, outcome) = watch::channel(None);
        let progress = Arc::new(Progress::default());
        let opening = Self { id, progress: Arc::clone(&progress), outcome };
        std::thread::spawn(move || send.send(Some(open(&progress).map(Arc::new))));
        opening
    }

    pub(crate) fn percent(&self) -> Option<u8> {
        self.progress.percent()
    }

    pub(crate) async fn analysis(mut self) -> Result<Arc<Analysis>> {
        let outcome = self.outcome.wait_for(Option::is_some).await.map(|outcome| outcome.clone());
        let outcome =
            outcome.ok().flatten().ok_or_else(|| Failure::internal("the index was never finished"))?;
        outcome.map_err(|why| Failure::new(StatusCode::UNPROCESSABLE_ENTITY, why))
    }
}
