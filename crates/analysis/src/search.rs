//! Finds passes, shaders, programs and commands by name, and ergs and frames by number.

use ergscope_model::api::SearchHit;
use ergscope_model::{CommandId, PathId, ProgramId, Scope, Term};

use crate::Analysis;

const HITS_PER_KIND: usize = 12;

impl Analysis {
    /// Every word must appear in the name, in any case.
    pub fn search(&self, query: &str) -> Vec<SearchHit> {
        let (index, catalog) = (&self.index, &self.index.catalog);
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
                let name = format!("Erg {number} · {}", index.erg_look(number).0);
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
        add(
            "Pass",
            &mut (1..catalog.paths.len() as u32)
                .map(PathId)
                .map(|path| (index.path_text(path), Term::Pass(path))),
        );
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
            last_word.len() >= 6 && it.hash.as_ref().is_some_and(|hash| hash.starts_with(last_word))
        });
        hits.extend(
            by_hash
                .map(|it| hit("Shader", format!("{} {}", it.id, it.name), Some(Term::Shader(it.id)), None)),
        );
        hits
    }
}
