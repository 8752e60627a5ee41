//! The rows of a crash report.

use ergscope_capture::{Result, Writer, schema};
use ergscope_model::crash::{Loss, Progress};

#[derive(Default)]
pub struct Crash {
    /// The first. One reset may take several devices with it.
    loss: Option<Loss>,
    crumbs: Vec<schema::Breadcrumb>,
}

impl Crash {
    pub fn lose(&mut self, loss: Loss) {
        self.loss.get_or_insert(loss);
    }

    pub fn add(&mut self, ergs: std::ops::Range<u32>, progress: Vec<Progress>) {
        self.crumbs.extend(ergs.zip(progress).map(|(erg, progress)| schema::Breadcrumb { erg, progress }));
    }

    pub fn write(&mut self, writer: &mut Writer) -> Result<()> {
        let Some(Loss { cause, breadcrumbs, description, known_buffers, known_images, faults }) =
            self.loss.clone()
        else {
            return Ok(());
        };
        let faults = serde_json::to_string(&faults).unwrap_or_default();
        writer.replace(&[schema::Crash {
            cause,
            breadcrumbs,
            description,
            known_buffers,
            known_images,
            faults,
        }])?;
        writer.append(&std::mem::take(&mut self.crumbs))
    }
}
