//! Finds passes, shaders, programs and commands by name, and ergs and frames by number.

use ergscope_api::{Scope, SearchHit, Term};
use ergscope_index::Catalog;
use ergscope_model::{CommandId, PathId, ProgramId};

use crate::Analysis;

const HITS_PER_KIND: usize = 12;
/// A shorter word, such as "a" or "2", would be found in most hashes.
pub(crate) const MIN_HASH_PREFIX: usize = 6;

/// For each path, whether its names hold every part of every word. A path has all that its parent has, so this reads
/// each name once, however deep it lies.
fn paths_with(catalog: &Catalog, words: &[&str]) -> impl Iterator<Item = bool> {
    let parts: Vec<_> = words.iter().flat_map(|word| word.split('/')).take(u64::BITS as usize).collect();
    let mut found: Vec<u64> = Vec::new();
    catalog.paths.iter().map(move |path| {
        let name = path.name.to_lowercase();
        let around = path.parent.map_or(0, |parent| found[parent.index()]);
        let bits =
            (0..).zip(&parts).fold(around, |bits, (bit, part)| bits | u64::from(name.contains(part)) << bit);
        found.push(bits);
        bits.count_ones() as usize == parts.len()
    })
}

impl Analysis {
    /// Every word must appear in the name, in any case.
    pub fn search(&self, query: &str) -> Vec<SearchHit> {
        let index = &self.index;
        let catalog = &self.index.catalog;
        let query = query.to_lowercase();
        let words: Vec<_> = query.split_whitespace().collect();
        let Some(last_word) = words.last() else { return Vec::new() };
        let hit =
            |kind: &str, name: String, term, scope| SearchHit { kind: kind.to_owned(), name, term, scope };
        let mut hits = Vec::new();

        if let Ok(number) = last_word.trim_start_matches('#').parse::<u32>() {
            let may_be = |kind: &str| words.len() == 1 || (words.len() == 2 && words[0] == kind);
            if may_be("frame") && (number as usize) < index.frames().len() {
                hits.push(hit("Frame", format!("Frame {number}"), None, Some(Scope::frame(number))));
            }
            if may_be("erg") && number < index.erg_count() {
                let name = format!("Erg {number} · {}", index.erg_label(number).name);
                let scope = index.frame_of(number).map_or(Scope::All, Scope::frame);
                hits.push(hit("Erg", name, Some(Term::erg(number)), Some(scope)));
            }
        }

        let mut add = |kind: &str, named: &mut dyn Iterator<Item = (String, Term)>| {
            let found = named.filter(|(name, _)| {
                Some(name.to_lowercase()).is_some_and(|name| words.iter().all(|word| name.contains(word)))
            });
            hits.extend(found.take(HITS_PER_KIND).map(|(name, term)| hit(kind, name, Some(term), None)));
        };
        add(
            "Shader",
            &mut catalog.shaders.iter().map(|it| (format!("{} {}", it.id, it.name), Term::Shader(it.id))),
        );
        let paths =
            (0..).map(PathId).zip(paths_with(catalog, &words)).skip(1).filter(|(_, may_match)| *may_match);
        add("Pass", &mut paths.map(|(path, _)| (index.path_text(path), Term::Pass(path))));
        add(
            "Program",
            &mut (0..)
                .zip(&catalog.programs)
                .filter_map(|(id, it)| Some((it.name.clone()?, Term::Program(ProgramId(id))))),
        );
        add(
            "Command",
            &mut (0..).zip(&catalog.commands).map(|(id, name)| (name.clone(), Term::Command(CommandId(id)))),
        );

        let by_hash = catalog.shaders.iter().filter(|it| {
            last_word.len() >= MIN_HASH_PREFIX
                && it.hash.as_ref().is_some_and(|hash| hash.starts_with(last_word))
        });
        hits.extend(
            by_hash
                .map(|it| hit("Shader", format!("{} {}", it.id, it.name), Some(Term::Shader(it.id)), None)),
        );
        hits
    }
}
