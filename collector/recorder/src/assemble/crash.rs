//! Writes the tables of a crash report.

use std::ops::Range;

use ergscope_capture::{Result, Writer, schema};
use ergscope_model::crash::{Loss, Progress};

#[derive(Default)]
pub struct CrashReport {
    /// The first loss of a device. One reset may take several devices with it.
    loss: Option<Loss>,
    unwritten_breadcrumbs: Vec<schema::Breadcrumb>,
}

impl CrashReport {
    pub fn set_loss(&mut self, loss: Loss) {
        self.loss.get_or_insert(loss);
    }

    /// `progress` has an entry for each of the ergs if a crash has cut their batch short, and is empty otherwise.
    pub fn add_breadcrumbs(&mut self, ergs: Range<u32>, progress: &[Progress]) {
        let rows = ergs.zip(progress).map(|(erg, &progress)| schema::Breadcrumb { erg, progress });
        self.unwritten_breadcrumbs.extend(rows);
    }

    pub fn write(&mut self, writer: &mut Writer) -> Result<()> {
        let Some(loss) = self.loss.clone() else { return Ok(()) };
        writer.replace(&[schema::Crash {
            cause: loss.cause,
            breadcrumbs: loss.breadcrumbs,
            description: loss.description,
            known_buffers: loss.known_buffers,
            known_images: loss.known_images,
            faults: serde_json::to_string(&loss.faults).unwrap_or_default(),
        }])?;
        writer.append(&std::mem::take(&mut self.unwritten_breadcrumbs))
    }
}
