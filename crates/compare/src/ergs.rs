//! Compares the ergs of one pass, by their order in it.

use ergscope_api::Term;
use ergscope_api::compare::{Change, Estimate, NO_PASS, Presence};
use ergscope_index::{FrameRecord, Index, optional_time};
use ergscope_model::PathId;
use ergscope_query::{Analysis, Error, Result};

use super::judge::Sides;
use super::noise::Spread;
use super::rows::{self, Cell, Row};
use super::times::Times;
use super::{CHANCE_FOR_ALL_PASSES, DEFAULT_THRESHOLD_PERCENT, frames, noise_among};

const MOST_ERGS: usize = 1000;

struct Erg<'a> {
    name: String,
    hashes: Vec<&'a Option<String>>,
    time: Option<Estimate>,
    term: Option<Term>,
}

fn find(index: &Index, text: &str) -> Option<PathId> {
    let ends_it = |path: &PathId| text.ends_with(&index.catalog.paths[path.index()].name);
    (0..index.catalog.paths.len() as u32)
        .map(PathId)
        .filter(ends_it)
        .find(|&path| index.path_text(path) == text)
        .or((text == NO_PASS).then_some(PathId::ROOT))
}

fn ergs_of(index: &Index, path: PathId) -> Vec<Erg<'_>> {
    let in_frame = |frame: &FrameRecord| -> Vec<u32> {
        frame.ergs().filter(|&id| index.path_of(id) == path).take(MOST_ERGS).collect()
    };
    let steady: Vec<_> =
        frames::sample(&index.frames()[ergscope_index::steady_state::frames(index).start as usize..])
            .iter()
            .map(in_frame)
            .collect();
    let typical = index.catalog.typical_frame.map(|frame| in_frame(&index.frames()[frame as usize]));
    let typical = typical.filter(|ergs| !ergs.is_empty());
    let Some(model) = typical.as_ref().or(steady.iter().rfind(|ergs| !ergs.is_empty())) else {
        return Vec::new();
    };
    let erg = |(position, &id): (usize, &u32)| {
        let class = index.class_of(id);
        // In other frames, culling may have put another kind of erg in this place.
        let alike = steady.iter().filter_map(|ergs| ergs.get(position)).filter(|&&other| {
            Some(index.class_of(other))
                .is_some_and(|it| (it.command, it.program) == (class.command, class.program))
        });
        let times: Times = alike.map(|&other| optional_time(index.ergs().get(other).gpu_time_ns)).collect();
        let command = &index.catalog.commands[class.command.index()];
        Erg {
            name: match index.erg_label(id) {
                ergscope_index::Label { name, shader: Some(_), .. } => format!("{command} {name}"),
                _ => command.clone(),
            },
            hashes: index
                .shaders_of(class)
                .iter()
                .map(|id| &index.catalog.shaders[id.index()].hash)
                .collect(),
            time: times.estimate(steady.len()),
            term: typical.is_some().then(|| Term::erg(id)),
        }
    };
    model.iter().enumerate().map(erg).collect()
}

/// The first 1,000 ergs directly in the pass. A term names the erg in that capture's typical frame, if the pass
/// runs in it. An erg is `Changed` where its command or its shaders differ.
pub fn ergs(base: &Analysis, new: &Analysis, path: &str) -> Result<Vec<Change>> {
    let profiles = [&crate::profile(base)?, &crate::profile(new)?];
    // A pass with a generated name may have another path on each side.
    let paired = rows::passes(&profiles, 1).into_iter().find(|row| row.name == path);
    let sides = [(0, base), (1, new)].map(|(column, side)| {
        let own_path = match &paired {
            Some(row) => row.pass(column).map(|pass| (!pass.is_renamed).then_some(pass.id)),
            None => find(side.index(), path).map(Some),
        };
        own_path.map(|path| path.map(|path| ergs_of(side.index(), path)).unwrap_or_default())
    });
    if sides.iter().all(Option::is_none) {
        return Err(Error::NotFound(format!("neither capture has a pass {path:?}")));
    }
    let [before, after] = sides.map(Option::unwrap_or_default);
    let row = |position: usize| {
        let pair = [before.get(position), after.get(position)];
        let cell = |erg: &Erg| Cell { time: erg.time, term: erg.term.clone(), ..Cell::default() };
        Some(Row {
            name: pair[1].or(pair[0])?.name.clone(),
            depth: 0,
            cells: pair.map(|erg| erg.map(cell)).into(),
        })
    };
    let rows: Vec<_> = (0..).map_while(row).collect();
    let sides =
        Sides { profiles: &profiles, base: 0..1, new: 1..2, threshold_percent: DEFAULT_THRESHOLD_PERCENT };
    let noise = noise_among(&sides, &rows, CHANCE_FOR_ALL_PASSES);
    let mut changes: Vec<_> = rows.iter().map(|row| sides.change(row, noise, Spread::default())).collect();
    for (change, (before, after)) in changes.iter_mut().zip(before.iter().zip(&after)) {
        if before.name != after.name || before.hashes != after.hashes {
            change.presence = Presence::Changed;
        }
    }
    changes.iter_mut().for_each(super::measures::trim_intervals);
    Ok(changes)
}
