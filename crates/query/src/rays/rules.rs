//! The findings about ray tracing. `docs/rays.md` gives each rule.

use std::collections::BTreeSet;

use ergscope_api::findings::{Evidence, Finding, FindingKind as Kind};
use ergscope_api::{Scope, Selection, Term, Terms};
use ergscope_capture::schema;
use ergscope_index::SelectedErgs;
use ergscope_model::rays::{BuildMode, Level};
use ergscope_model::{Basis, ErgKind};

use super::History;
use super::scene::Askew;
use crate::findings::finding;
use crate::{Analysis, Result};

const HEAVY_OVERLAP_PERCENT: f64 = 50.0;
const LARGE_LIVE_BYTES: u32 = 128;
/// How many builds or frames in a row must see the same input for a structure to count as static.
const STATIC_AFTER: usize = 3;
const LISTED: usize = 3;

pub fn is_off_axis(it: &Askew) -> bool {
    it.slenderness >= 5.0 && it.waste >= 4.0 && it.percent_of_scene >= 10.0
}

fn measured(name: &str, value: f64, unit: &str) -> Evidence {
    let value = if unit.is_empty() { (value * 10.0).round() / 10.0 } else { value };
    Evidence { name: name.to_owned(), value, unit: unit.to_owned(), basis: Basis::Measured }
}

/// The first, and how many more.
fn subject(history: &History, builds: &[&schema::Build]) -> Option<String> {
    let name = history.name(builds.first()?.structure);
    Some(if builds.len() == 1 { name } else { format!("{name} and {} more", builds.len() - 1) })
}

impl Analysis {
    pub(crate) fn ray_findings(&self, selected: &SelectedErgs, scope: &Scope) -> Result<Vec<Finding>> {
        if !self.has_rays() {
            return Ok(Vec::new());
        }
        let history = self.history()?;
        let mut found = Vec::new();
        let select =
            |include| Selection { scope: scope.clone(), terms: Terms { include, exclude: Vec::new() } };
        let mut launch_ns = 0;
        let mut commands = BTreeSet::new();
        selected.for_each_group(|total| {
            if let Some(class) = Some(self.index.class(total.group)).filter(|it| it.kind == ErgKind::Rays) {
                launch_ns += total.ergs.ns;
                commands.insert(class.command);
            }
        });
        let launches = select(commands.into_iter().map(Term::Command).collect());
        let about_launches =
            |kind, subject, evidence| finding(kind, subject, launch_ns, evidence, launches.clone());
        // Chosen ergs that launch no rays have nothing to do with the scene.
        let is_traced = selected.chosen_passes.is_none() || !launches.terms.is_empty();

        let rows = self.standing(history, selected);
        if let Some(placed) = self.chosen_scene(history, &rows, Default::default())?.filter(|_| is_traced) {
            let scene = &placed.scene;
            if let Some(percent) = scene.overlap_percent.filter(|&it| it >= HEAVY_OVERLAP_PERCENT) {
                let evidence = vec![
                    measured("Overlap", percent, "%"),
                    measured("Instances", scene.instance_count.into(), ""),
                ];
                found.push(about_launches(Kind::Overlap, scene.name.clone(), evidence));
            }
            let mut seen = BTreeSet::new();
            let distinct =
                placed.askew.iter().filter(|it| seen.insert(scene.instances[it.instance as usize].structure));
            for it in distinct.take(LISTED) {
                let name = scene.instances[it.instance as usize].name.as_deref().unwrap_or_default();
                let evidence = vec![
                    measured("Length to width", it.slenderness, ""),
                    measured("Its box to a fitting one", it.waste, ""),
                    measured("Of the scene's box", it.percent_of_scene, "%"),
                ];
                found.push(about_launches(
                    Kind::OffAxis,
                    format!("{name}, instance {}", it.instance),
                    evidence,
                ));
            }
        }

        let bottoms = rows.iter().map(|&row| &history.builds[row]).filter(|it| it.level == Level::Bottom);
        let is_static = |last: &&schema::Build| {
            last.input_hash.is_some()
                && history.builds_of(last.structure).all(|it| it.input_hash == last.input_hash)
        };
        let statics: Vec<_> = bottoms.filter(is_static).collect();
        let rebuilds = |last: &schema::Build| {
            let own = history
                .builds_of(last.structure)
                .filter(|it| matches!(it.mode, BuildMode::Build | BuildMode::Update));
            own.filter_map(|it| it.erg).collect::<Vec<_>>()
        };
        let is_rebuilt = |last: &&schema::Build| {
            let ergs = rebuilds(last);
            ergs.len() >= STATIC_AFTER && ergs[1..].iter().any(|&erg| selected.contains(erg))
        };
        let rebuilt: Vec<_> = statics.iter().copied().filter(is_rebuilt).collect();
        if let Some(subject) = subject(history, &rebuilt) {
            let ergs: BTreeSet<_> =
                rebuilt.iter().flat_map(|it| rebuilds(it)).filter(|&erg| selected.contains(erg)).collect();
            let evidence =
                vec![measured("Equal builds in the capture", rebuilds(rebuilt[0]).len() as f64, "")];
            let ns = ergs.iter().filter_map(|&erg| self.erg_ns(erg)).sum();
            // A link has room for some dozens.
            let terms = ergs.into_iter().take(50).map(Term::erg).collect();
            found.push(finding(Kind::StaticRebuilt, subject, ns, evidence, select(terms)));
        }
        let frames = self.index.frames();
        let is_slow = |last: &&schema::Build| {
            let first = history.builds_of(last.structure).next().map_or(0, |it| it.since_erg);
            let has_lasted =
                frames.len() - frames.partition_point(|it| it.ergs().end <= first) >= STATIC_AFTER;
            is_traced && has_lasted && !last.flags.split(' ').any(|flag| flag == "prefer_fast_trace")
        };
        let slow: Vec<_> = statics.into_iter().filter(is_slow).collect();
        if let Some(subject) = subject(history, &slow) {
            let evidence = vec![measured("Primitives", slow.iter().map(|it| it.primitives as f64).sum(), "")];
            found.push(about_launches(Kind::NoFastTrace, subject, evidence));
        }

        for (shader, ergs) in self.launches(selected) {
            let calls = self.calls_of(shader)?;
            let worst = calls.iter().filter_map(|it| Some((it.live_bytes?, it))).max_by_key(|it| it.0);
            let Some((bytes, call)) = worst.filter(|it| it.0 >= LARGE_LIVE_BYTES) else { continue };
            let values = call.live.iter().take(LISTED).map(|it| (it.name.as_str(), it.bytes));
            let estimated = |(name, bytes): (&str, u32)| Evidence {
                basis: Basis::Estimated,
                ..measured(name, bytes.into(), "B")
            };
            let evidence = [("Live", bytes)].into_iter().chain(values).map(estimated).collect();
            let own = finding(
                Kind::LiveState,
                format!("{shader} {}", call.name),
                ergs.ns,
                evidence,
                select(vec![Term::Shader(shader)]),
            );
            found.push(Finding { shader: Some(shader), ..own });
        }
        Ok(found)
    }
}
