//! Tells whether a table's last row is whole.

use super::number::{self, Reading};

/// What the last cells of the rows so far have in common. A file that lacks its last line end may be whole, or cut
/// within a number, and only this can tell.
#[derive(Default)]
pub struct Endings {
    numbers: u32,
    has_texts: bool,
    has_blanks: bool,
    last: String,
    decimals_vary: bool,
    has_fallen: bool,
}

impl Endings {
    /// Fewer numbers show no habit.
    const ENOUGH: u32 = 3;

    fn decimals(cell: &str) -> usize {
        cell.rfind(['.', ',']).map_or(0, |at| cell.len() - at)
    }

    pub fn add(&mut self, cell: &str) {
        match number::read(cell) {
            Reading::NoNumber => self.has_texts = true,
            Reading::Missing => self.has_blanks |= matches!(cell, "" | "-"),
            _ => {
                self.decimals_vary |= self.numbers > 0 && Self::decimals(cell) != Self::decimals(&self.last);
                self.has_fallen |= (cell.len(), cell) <= (self.last.len(), &self.last);
                self.numbers = self.numbers.saturating_add(1);
                cell.clone_into(&mut self.last);
            }
        }
    }

    pub fn is_cut(&self, cell: &str) -> bool {
        let is_unusual = match number::read(cell) {
            Reading::NoNumber => true,
            Reading::Missing => matches!(cell, "" | "-") && !self.has_blanks,
            _ if self.decimals_vary => false,
            // Fewer decimals than all others, or a clock that has lost digits.
            _ => {
                Self::decimals(cell) < Self::decimals(&self.last)
                    || (!self.has_fallen && cell.len() < self.last.len())
            }
        };
        is_unusual && self.numbers >= Self::ENOUGH && !self.has_texts
    }
}
