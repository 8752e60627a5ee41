//! Which framebuffer a context draws to, and what its passes are called.

use std::sync::Arc;

use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Framebuffers {
    pub bound: u32,
    labels: FxHashMap<u32, Arc<str>>,
    /// The framebuffer that has each number, and the name that this gives it. The driver's own numbers differ between
    /// drivers, and grow in a program that makes one for each frame.
    numbered: Vec<(Option<u32>, Arc<str>)>,
}

impl Framebuffers {
    pub fn name(&mut self, framebuffer: u32) -> Arc<str> {
        if let Some(label) = self.labels.get(&framebuffer) {
            return Arc::clone(label);
        } else if framebuffer == 0 {
            return Arc::clone(self.labels.entry(0).or_insert("Default framebuffer".into()));
        }
        let find = |owner| self.numbered.iter().position(|it| it.0 == owner);
        let position = find(Some(framebuffer)).or_else(|| find(None)).unwrap_or_else(|| {
            self.numbered.push((None, format!("Framebuffer {}", self.numbered.len() + 1).into()));
            self.numbered.len() - 1
        });
        self.numbered[position].0 = Some(framebuffer);
        Arc::clone(&self.numbered[position].1)
    }

    pub fn label(&mut self, framebuffer: u32, label: Option<Arc<str>>) {
        match label {
            Some(label) => self.labels.insert(framebuffer, label),
            None => self.labels.remove(&framebuffer),
        };
    }

    pub fn delete(&mut self, framebuffer: u32) {
        self.labels.remove(&framebuffer);
        self.numbered.iter_mut().for_each(|(owner, _)| _ = owner.take_if(|it| *it == framebuffer));
        if self.bound == framebuffer {
            self.bound = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_follow_first_use_and_are_given_back() {
        let mut all = Framebuffers::default();
        all.label(5, Some("shadows".into()));
        let names = [70, 5, 0, 30, 70].map(|it| all.name(it).to_string());
        assert_eq!(
            names,
            ["Framebuffer 1", "shadows", "Default framebuffer", "Framebuffer 2", "Framebuffer 1"]
        );
        all.delete(70);
        assert_eq!(&*all.name(71), "Framebuffer 1");
    }
}
