//! The part of a link that belongs to the Targets panel.

use ergscope_api::targets::Show;
use ergscope_model::ParseError;

use crate::browser::query_string::{join_numbers, parse_number, parse_numbers, unless_default};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct TargetsView {
    /// The render target that is shown. `None` follows the selection.
    pub target: Option<u32>,
    /// The erg after which the target is shown. `None` follows the selection.
    pub after: Option<u32>,
    /// The pixel whose history is shown.
    pub pixel: Option<[u32; 2]>,
    pub show: Show,
    /// The values that are shown as black and as white.
    pub range: Option<[f64; 2]>,
    /// Whether the pixels that the selected ergs changed are left unmarked.
    pub hides_highlight: bool,
    /// The screen pixels to one of the target, and the x and y that are in the middle. `None` fits the picture.
    pub zoom: Option<[f64; 3]>,
}

impl TargetsView {
    /// Reads one pair of a link's query, and returns whether its key belongs to this panel.
    pub fn parse_pair(&mut self, key: &str, value: &str) -> Result<bool, ParseError> {
        match key {
            "target" => self.target = Some(parse_number(value)?),
            "after" => self.after = Some(parse_number(value)?),
            "pixel" => self.pixel = Some(parse_numbers(value)?),
            "show" => self.show = value.parse()?,
            "range" => self.range = Some(parse_finite(value)?),
            "highlight" => self.hides_highlight = value == "0",
            "zoom" => self.zoom = Some(parse_finite(value)?),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The panel's keys, each with its value unless that is the default.
    pub fn pairs(&self) -> [(&'static str, Option<String>); 7] {
        let to_hundredths = |number: f64| (number * 100.0).round() / 100.0;
        [
            ("target", self.target.map(|id| id.to_string())),
            ("after", self.after.map(|erg| erg.to_string())),
            ("pixel", self.pixel.map(join_numbers)),
            ("show", unless_default(&self.show)),
            ("range", self.range.map(join_numbers)),
            ("highlight", self.hides_highlight.then(|| "0".to_owned())),
            ("zoom", self.zoom.map(|zoom| join_numbers(zoom.map(to_hundredths)))),
        ]
    }
}

fn parse_finite<const N: usize>(text: &str) -> Result<[f64; N], ParseError> {
    let numbers: [f64; N] = parse_numbers(text)?;
    if numbers.iter().all(|number| number.is_finite()) {
        Ok(numbers)
    } else {
        Err(ParseError::new(text, "a list of numbers"))
    }
}
