//! A list that is written with commas, as in links.

use std::fmt;
use std::str::FromStr;

use ergscope_model::{ParseError, ShaderId, serde_as_text};

use crate::report::GroupKey;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct List<T>(pub Vec<T>);

impl<T> Default for List<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: PartialEq> List<T> {
    /// Removes the item if the list has it, and else adds it.
    pub fn toggle(&mut self, item: T) {
        match self.0.iter().position(|listed| *listed == item) {
            Some(position) => drop(self.0.remove(position)),
            None => self.0.push(item),
        }
    }
}

impl<T: fmt::Display> fmt::Display for List<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.iter().map(T::to_string).collect::<Vec<_>>().join(","))
    }
}

impl<T: FromStr> FromStr for List<T> {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let item =
            |part: &str| part.parse().map_err(|_| ParseError::new(part, "something that this list can hold"));
        text.split(',').filter(|part| !part.is_empty()).map(item).collect::<Result<_, _>>().map(Self)
    }
}

serde_as_text!(List<u32>);
serde_as_text!(List<GroupKey>);
serde_as_text!(List<ShaderId>);
