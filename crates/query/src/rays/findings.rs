//! The findings about ray tracing. `docs/rays.md` gives each rule.

use std::collections::BTreeSet;

use ergscope_api::findings::{Evidence, Finding, FindingKind};
use ergscope_api::{Scope, Selection, Term, Terms};
use ergscope_capture::schema;
use ergscope_index::SelectedErgs;
use ergscope_model::rays::{BuildMode, Level};
use ergscope_model::{Basis, ErgKind};

use super::BuildHistory;
use super::scene::{BoxFit, PlacedScene};
use crate::findings::{self, finding};
use crate::{Analysis, Result};

const HEAVY_OVERLAP_PERCENT: f64 = 50.0;
const LARGE_LIVE_BYTES: u32 = 128;
/// How many builds or frames in a row must see the same input for a structure to count as static.
const STATIC_AFTER: usize = 3;
/// How many instances or values one rule names.
const MAX_LISTED: usize = 3;
/// A link has room for only some dozens of terms.
const MAX_ERGS_IN_LINK: usize = 50;

/// Evidence without a unit is rounded to one decimal.
fn measured(name: &str, value: f64, unit: &str) -> Evidence {
    findings::measured(name, if unit.is_empty() { (value * 10.0).round() / 10.0 } else { value }, unit)
}

/// Names the first of some structures, and counts the others. `None` if there are none.
fn subject(history: &BuildHistory, builds: &[&schema::Build]) -> Option<String> {
    let name = history.name(builds.first()?.structure);
    Some(if builds.len() == 1 { name } else { format!("{name} and {} more", builds.len() - 1) })
}

fn selection(scope: &Scope, include: Vec<Term>) -> Selection {
    Selection { scope: scope.clone(), terms: Terms { include, exclude: Vec::new() } }
}

/// The selected ray launches, whose time is what a finding on the scene concerns.
struct Launches {
    time_ns: u64,
    selection: Selection,
}

impl Launches {
    fn finding(&self, kind: FindingKind, subject: String, evidence: Vec<Evidence>) -> Finding {
        finding(kind, subject, self.time_ns, evidence, self.selection.clone())
    }
}

fn scene_findings(placed: &PlacedScene, launches: &Launches) -> Vec<Finding> {
    let scene = &placed.scene;
    let mut findings = Vec::new();
    if let Some(percent) = scene.overlap_percent.filter(|&percent| percent >= HEAVY_OVERLAP_PERCENT) {
        let evidence =
            vec![measured("Overlap", percent, "%"), measured("Instances", scene.instance_count.into(), "")];
        findings.push(launches.finding(FindingKind::Overlap, scene.name.clone(), evidence));
    }

    let instance_of = |fit: &BoxFit| &scene.instances[fit.instance as usize];
    let mut seen_structures = BTreeSet::new();
    let distinct = placed.off_axis.iter().filter(|fit| seen_structures.insert(instance_of(fit).structure));
    for fit in distinct.take(MAX_LISTED) {
        let name = instance_of(fit).name.as_deref().unwrap_or_default();
        let evidence = vec![
            measured("Length to width", fit.slenderness, ""),
            measured("Its box to a fitting one", fit.waste, ""),
            measured("Of the scene's box", fit.percent_of_scene, "%"),
        ];
        findings.push(launches.finding(
            FindingKind::OffAxis,
            format!("{name}, instance {}", fit.instance),
            evidence,
        ));
    }
    findings
}

/// The last builds of the bottom-level structures whose input has always been the same.
fn static_structures<'a>(history: &'a BuildHistory, rows: &[usize]) -> Vec<&'a schema::Build> {
    let is_static = |last: &&schema::Build| {
        last.level == Level::Bottom
            && last.input_hash.is_some()
            && history.builds_of(last.structure).all(|build| build.input_hash == last.input_hash)
    };
    rows.iter().map(|&row| &history.builds[row]).filter(is_static).collect()
}

impl Analysis {
    pub(crate) fn ray_findings(&self, selected: &SelectedErgs, scope: &Scope) -> Result<Vec<Finding>> {
        if !self.has_rays() {
            return Ok(Vec::new());
        }
        let history = self.build_history()?;
        let launches = self.selected_launches(selected, scope);
        // Chosen ergs that launch no rays have nothing to do with the scene.
        let is_traced = selected.chosen_passes.is_none() || !launches.selection.terms.is_empty();
        let rows = self.current_builds(history, selected);
        let statics = static_structures(history, &rows);

        let mut findings = Vec::new();
        if let Some(placed) = self.chosen_scene(history, &rows, Default::default())?.filter(|_| is_traced) {
            findings.extend(scene_findings(&placed, &launches));
        }
        findings.extend(self.rebuilt_finding(history, &statics, selected, scope));
        if is_traced {
            findings.extend(self.fast_trace_finding(history, statics, &launches));
        }
        findings.extend(self.live_state_findings(selected, scope)?);
        Ok(findings)
    }

    fn selected_launches(&self, selected: &SelectedErgs, scope: &Scope) -> Launches {
        let mut time_ns = 0;
        let mut commands = BTreeSet::new();
        selected.for_each_group(|total| {
            let class = self.index.class(total.group);
            if class.kind == ErgKind::Rays {
                time_ns += total.ergs.ns;
                commands.insert(class.command);
            }
        });
        Launches { time_ns, selection: selection(scope, commands.into_iter().map(Term::Command).collect()) }
    }

    fn rebuilt_finding(
        &self,
        history: &BuildHistory,
        statics: &[&schema::Build],
        selected: &SelectedErgs,
        scope: &Scope,
    ) -> Option<Finding> {
        let building_ergs = |last: &schema::Build| -> Vec<u32> {
            let builds = history.builds_of(last.structure);
            let builds = builds.filter(|build| matches!(build.mode, BuildMode::Build | BuildMode::Update));
            builds.filter_map(|build| build.erg).collect()
        };
        let is_rebuilt = |last: &&schema::Build| {
            let ergs = building_ergs(last);
            ergs.len() >= STATIC_AFTER && ergs[1..].iter().any(|&erg| selected.contains(erg))
        };
        let rebuilt: Vec<_> = statics.iter().copied().filter(is_rebuilt).collect();
        let subject = subject(history, &rebuilt)?;

        let ergs = rebuilt.iter().flat_map(|last| building_ergs(last));
        let ergs: BTreeSet<_> = ergs.filter(|&erg| selected.contains(erg)).collect();
        let evidence =
            vec![measured("Equal builds in the capture", building_ergs(rebuilt[0]).len() as f64, "")];
        let time_ns = ergs.iter().filter_map(|&erg| self.erg_ns(erg)).sum();
        let terms = ergs.into_iter().take(MAX_ERGS_IN_LINK).map(Term::erg).collect();
        Some(finding(FindingKind::StaticRebuilt, subject, time_ns, evidence, selection(scope, terms)))
    }

    fn fast_trace_finding(
        &self,
        history: &BuildHistory,
        mut statics: Vec<&schema::Build>,
        launches: &Launches,
    ) -> Option<Finding> {
        let frames = self.index.frames();
        statics.retain(|last| {
            let first_erg = history.builds_of(last.structure).next().map_or(0, |first| first.since_erg);
            let frames_since = frames.len() - frames.partition_point(|frame| frame.ergs().end <= first_erg);
            frames_since >= STATIC_AFTER && !last.flags.split(' ').any(|flag| flag == "prefer_fast_trace")
        });
        let subject = subject(history, &statics)?;
        let primitives = statics.iter().map(|last| last.primitives as f64).sum();
        Some(launches.finding(
            FindingKind::NoFastTrace,
            subject,
            vec![measured("Primitives", primitives, "")],
        ))
    }

    fn live_state_findings(&self, selected: &SelectedErgs, scope: &Scope) -> Result<Vec<Finding>> {
        let estimated = |name: &str, bytes: u32| Evidence {
            basis: Basis::Estimated,
            ..measured(name, bytes.into(), "B")
        };
        let mut findings = Vec::new();
        for (shader, ergs) in self.launches(selected) {
            let calls = self.calls_of(shader)?;
            let Some(call) = calls.iter().max_by_key(|call| call.live_bytes) else { continue };
            let Some(bytes) = call.live_bytes.filter(|&bytes| bytes >= LARGE_LIVE_BYTES) else { continue };
            let mut evidence = vec![estimated("Live", bytes)];
            evidence
                .extend(call.live.iter().take(MAX_LISTED).map(|value| estimated(&value.name, value.bytes)));
            let subject = format!("{shader} {}", call.name);
            let selection = selection(scope, vec![Term::Shader(shader)]);
            findings.push(Finding {
                shader: Some(shader),
                ..finding(FindingKind::LiveState, subject, ergs.ns, evidence, selection)
            });
        }
        Ok(findings)
    }
}
