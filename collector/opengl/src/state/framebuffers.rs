//! Which framebuffer a context draws to, and what its passes are called.

use std::sync::Arc;

use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Framebuffers {
    /// The framebuffer that is bound for drawing.
    pub bound: u32,
    labels: FxHashMap<u32, Arc<str>>,
    /// The names of framebuffers without a label. They are numbered in the order of first use, because the driver's own
    /// numbers differ between drivers, and grow in a program that makes a framebuffer for each frame.
    numbered: Vec<NumberedName>,
}

struct NumberedName {
    name: Arc<str>,
    /// The framebuffer that has the name, or `None` while the name is free.
    owner: Option<u32>,
}

impl Framebuffers {
    pub fn name(&mut self, framebuffer: u32) -> Arc<str> {
        if let Some(label) = self.labels.get(&framebuffer) {
            return Arc::clone(label);
        } else if framebuffer == 0 {
            return Arc::clone(self.labels.entry(0).or_insert("Default framebuffer".into()));
        }
        let find = |owner| self.numbered.iter().position(|numbered| numbered.owner == owner);
        let position = find(Some(framebuffer)).or_else(|| find(None)).unwrap_or_else(|| {
            let name = format!("Framebuffer {}", self.numbered.len() + 1).into();
            self.numbered.push(NumberedName { name, owner: None });
            self.numbered.len() - 1
        });
        self.numbered[position].owner = Some(framebuffer);
        Arc::clone(&self.numbered[position].name)
    }

    pub fn label(&mut self, framebuffer: u32, label: Option<Arc<str>>) {
        match label {
            Some(label) => self.labels.insert(framebuffer, label),
            None => self.labels.remove(&framebuffer),
        };
    }

    pub fn delete(&mut self, framebuffer: u32) {
        self.labels.remove(&framebuffer);
        for numbered in &mut self.numbered {
            numbered.owner.take_if(|owner| *owner == framebuffer);
        }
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
        let names = [70, 5, 0, 30, 70].map(|framebuffer| all.name(framebuffer).to_string());
        assert_eq!(
            names,
            ["Framebuffer 1", "shadows", "Default framebuffer", "Framebuffer 2", "Framebuffer 1"]
        );
        all.delete(70);
        assert_eq!(&*all.name(71), "Framebuffer 1");
    }
}
