//! The report of a capture that ends in a lost or hung device.

use std::collections::BTreeMap;

use ergscope_api::crash::{Crash, CrashErg};
use ergscope_capture::schema;
use ergscope_model::NoticeKind;
use ergscope_model::crash::{Cause, Loss, Progress};
use ergscope_model::units::counted;

use crate::{Analysis, Result};

/// The most ergs of each queue that are listed as running, and as waiting.
const MAX_RUNNING: usize = 100;
const MAX_WAITING: usize = 5;
/// How far before the submits under way a queue's last finished erg is sought.
const LOOK_BACK_ERGS: u32 = 100_000;

fn conclusion(cause: Cause, ergs: &[CrashErg], running: u32) -> String {
    let in_pass = |erg: &CrashErg| erg.pass.as_ref().map_or(String::new(), |pass| format!(" in {pass}"));
    let cause = cause.words();
    let first = |progress| ergs.iter().find(|erg| erg.progress == progress);
    match (first(Progress::Running), first(Progress::Waiting)) {
        (Some(erg), _) if running == 1 => {
            format!("{cause} while erg {}, {}{}, was running.", erg.erg, erg.name, in_pass(erg))
        }
        (Some(erg), _) => format!(
            "{cause} while up to {} were running. The first is erg {}, {}{}. `--timing isolated` narrows that down to one.",
            counted(running, "erg"),
            erg.erg,
            erg.name,
            in_pass(erg)
        ),
        (_, Some(erg)) => {
            format!(
                "{cause} before erg {}, {}{}, began. No erg was running.",
                erg.erg,
                erg.name,
                in_pass(erg)
            )
        }
        _ => format!("{cause}, but every recorded erg had finished. The cause may lie in another program."),
    }
}

impl Analysis {
    fn crash_erg(&self, stored: schema::Erg, progress: Progress) -> CrashErg {
        let index = &self.index;
        let erg = stored.id;
        let shaders = index.shaders_of(index.class_of(erg)).to_vec();
        CrashErg {
            erg,
            progress,
            name: stored.name,
            pass: self.pass_path_of(erg),
            queue: index.catalog.tracks[stored.track as usize].name.clone(),
            shader_names: self.shader_names(&shaders),
            shaders,
        }
    }

    /// The crash report. `None` for a capture without a crash.
    pub fn crash(&self) -> Result<Option<Crash>> {
        if !self.index.catalog.notices.iter().any(|notice| notice.kind() == Some(NoticeKind::Crash)) {
            return Ok(None);
        }
        let Some(row) = self.capture.read_all::<schema::Crash>()?.pop() else { return Ok(None) };
        let breadcrumbs = self.capture.read_all::<schema::Breadcrumb>()?;
        let progress: BTreeMap<_, _> =
            breadcrumbs.into_iter().map(|breadcrumb| (breadcrumb.erg, breadcrumb.progress)).collect();
        let end = self.index.erg_count();
        let start =
            progress.keys().next().map_or(end, |&first| first.min(end)).saturating_sub(LOOK_BACK_ERGS);

        // Each queue lists the last erg that finished, those that were running, and those that were waiting.
        let mut queues = BTreeMap::<u32, [Vec<(schema::Erg, Progress)>; 3]>::new();
        self.capture.scan(start.into()..end.into(), &[], |erg: schema::Erg| {
            let [finished, running, waiting] = queues.entry(erg.track).or_default();
            match progress.get(&erg.id).copied() {
                Some(Progress::Running) if running.len() < MAX_RUNNING => {
                    running.push((erg, Progress::Running))
                }
                Some(Progress::Waiting) if waiting.len() < MAX_WAITING => {
                    waiting.push((erg, Progress::Waiting))
                }
                Some(Progress::Finished) | None if running.is_empty() && waiting.is_empty() => {
                    *finished = vec![(erg, Progress::Finished)]
                }
                _ => {}
            }
            Ok::<_, crate::Error>(())
        })?;
        let listed = queues.into_values().flatten().flatten();
        let ergs = listed.map(|(erg, progress)| self.crash_erg(erg, progress)).collect::<Vec<_>>();
        let count = |wanted| progress.values().filter(|&&progress| progress == wanted).count() as u32;
        let running_ergs = count(Progress::Running);
        let waiting_ergs = count(Progress::Waiting);
        let schema::Crash { cause, breadcrumbs, description, known_buffers, known_images, faults } = row;
        let faults = serde_json::from_str(&faults).map_err(|error| {
            crate::Error::NotFound(format!("the faults of the crash cannot be read: {error}"))
        })?;
        let loss = Loss { cause, breadcrumbs, description, known_buffers, known_images, faults };
        Ok(Some(Crash {
            loss,
            conclusion: conclusion(cause, &ergs, running_ergs),
            ergs,
            running_ergs,
            waiting_ergs,
        }))
    }
}
