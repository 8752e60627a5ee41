//! Stores each name once.

use std::collections::HashMap;

/// Numbers names in the order of their first appearance.
#[derive(Default)]
pub struct NameTable {
    numbers: HashMap<String, u32>,
    pub all: Vec<String>,
}

impl NameTable {
    pub fn number(&mut self, name: &str) -> u32 {
        if let Some(&number) = self.numbers.get(name) {
            return number;
        }
        let number = self.all.len() as u32;
        self.all.push(name.to_owned());
        self.numbers.insert(name.to_owned(), number);
        number
    }
}
