//! The report of a lost or hung device: how far its work had come.

use std::sync::LazyLock;

use ergscope_model::ShaderId;
use ergscope_model::crash::{Cause, Loss, Progress};
use ergscope_model::units::counted;
use serde::{Deserialize, Serialize};

use crate::table::Output::Csv;
use crate::table::ValueKind::*;
use crate::table::{Table, field, words_to_values};

/// An erg that was under way, or nearly so, when the device failed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct CrashErg {
    pub erg: u32,
    pub progress: Progress,
    pub name: String,
    pub pass: Option<String>,
    pub queue: String,
    pub shaders: Vec<ShaderId>,
    pub shader_names: Vec<String>,
}

words_to_values!(Progress);

pub static CRASH_ERGS: LazyLock<Table<CrashErg>> = LazyLock::new(|| {
    Table::new(vec![
        field!(CrashErg.erg, "Erg", Id, "Its number in the capture"),
        field!(CrashErg.progress, "Progress", Text, "Whether it had finished, was running or was waiting"),
        field!(CrashErg.name, "Command", Text, "Its command"),
        field!(CrashErg.pass, "Pass", Text, "The path of the innermost pass that holds it"),
        field!(CrashErg.shaders, "Shader ids", Text, "The ids of its shaders").only_in(&[Csv]),
        field!(CrashErg.shader_names, "Shaders", Text, "The names of its shaders"),
        field!(CrashErg.queue, "Queue", Text, "The queue that it was submitted to"),
    ])
});

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Crash {
    #[serde(flatten)]
    pub loss: Loss,
    pub conclusion: String,
    /// For each queue, the last erg that finished, and the first of those that ran and of those that waited.
    pub ergs: Vec<CrashErg>,
    pub running_ergs: u32,
    pub waiting_ergs: u32,
}

impl Crash {
    /// The conclusion, and then the driver's report.
    pub fn sentences(&self) -> Vec<String> {
        let Loss { cause, description, faults, known_buffers, known_images, .. } = &self.loss;
        let mut sentences: Vec<_> = match description {
            Some(text) => text.lines().map(|line| format!("The driver says: {line}")).collect(),
            None if *cause == Cause::Lost => {
                vec!["The driver gave no report through VK_EXT_device_fault.".into()]
            }
            None => Vec::new(),
        };
        sentences.insert(0, self.conclusion.clone());
        sentences.extend(faults.iter().map(|fault| format!("Fault: {}.", fault.text())));
        if faults.iter().any(|fault| fault.object.is_none()) {
            let buffers = counted(*known_buffers, "buffer");
            let images = counted(*known_images, "image");
            sentences.push(format!("The addresses of {buffers} and {images} were known."));
        }
        sentences
    }
}
