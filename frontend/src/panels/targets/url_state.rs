//! The parts of a link that belong to the Rays and Targets panels.

use ergscope_api::targets::Show;
use ergscope_model::{ParseError, word_enum};

use crate::state::view_state::{chosen, number};

word_enum! {
    #[derive(Default)]
    RaysTab, "a page of the Rays panel" {
        #[default]
        Scene = "scene",
        Structures = "structures",
        Instances = "instances",
        Calls = "calls",
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct RaysView {
    pub tab: RaysTab,
    pub structure: Option<u32>,
    /// Two that overlap, or one twice.
    pub instances: Option<[u32; 2]>,
    /// The degrees around the upright axis and above the horizon, and steps of zoom.
    pub turn: Option<[i32; 3]>,
}

fn numbers<T: std::str::FromStr, const N: usize>(text: &str) -> Result<[T; N], ParseError> {
    let all = text.split(',').map(number).collect::<Result<Vec<_>, _>>()?;
    all.try_into().map_err(|_| ParseError::new(text, "a list of the right length"))
}

fn joined<T: ToString, const N: usize>(all: Option<[T; N]>) -> Option<String> {
    Some(all?.map(|it| it.to_string()).join(","))
}

impl RaysView {
    pub fn turn(&self) -> [i32; 3] {
        let [yaw, pitch, zoom] = self.turn.unwrap_or([-28, 22, 0]);
        [yaw % 360, pitch.clamp(-90, 90), zoom.clamp(0, 40)]
    }

    /// Returns whether the key is one of its own.
    pub fn take(&mut self, key: &str, value: &str) -> Result<bool, ParseError> {
        match key {
            "rays" => self.tab = value.parse()?,
            "structure" => self.structure = Some(number(value)?),
            "instances" => self.instances = Some(numbers(value)?),
            "turn" => self.turn = Some(numbers(value)?),
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn pairs(&self) -> [(&'static str, Option<String>); 4] {
        [
            ("rays", chosen(&self.tab)),
            ("structure", self.structure.map(|it| it.to_string())),
            ("instances", joined(self.instances)),
            ("turn", joined(self.turn)),
        ]
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct TargetsView {
    /// Without these two, the view follows the selection.
    pub target: Option<u32>,
    pub after: Option<u32>,
    pub pixel: Option<[u32; 2]>,
    pub show: Show,
    pub range: Option<[f64; 2]>,
    pub is_plain: bool,
    /// Screen pixels to one of the target, and the place in its picture that is in the middle. `None` fits it.
    pub zoom: Option<[f64; 3]>,
}

impl TargetsView {
    /// Returns whether the key is one of its own.
    pub fn take(&mut self, key: &str, value: &str) -> Result<bool, ParseError> {
        match key {
            "target" => self.target = Some(number(value)?),
            "after" => self.after = Some(number(value)?),
            "pixel" => self.pixel = Some(numbers(value)?),
            "show" => self.show = value.parse()?,
            "range" => self.range = Some(finite(value)?),
            "highlight" => self.is_plain = value == "0",
            "zoom" => self.zoom = Some(finite(value)?),
            _ => return Ok(false),
        }
        Ok(true)
    }

    pub fn pairs(&self) -> [(&'static str, Option<String>); 7] {
        [
            ("target", self.target.map(|it| it.to_string())),
            ("after", self.after.map(|it| it.to_string())),
            ("pixel", joined(self.pixel)),
            ("show", chosen(&self.show)),
            ("range", joined(self.range)),
            ("highlight", self.is_plain.then(|| "0".to_owned())),
            ("zoom", joined(self.zoom.map(|all| all.map(|it| (it * 100.0).round() / 100.0)))),
        ]
    }
}

fn finite<const N: usize>(text: &str) -> Result<[f64; N], ParseError> {
    Some(numbers::<f64, N>(text)?)
        .filter(|all| all.iter().all(|it| it.is_finite()))
        .ok_or_else(|| ParseError::new(text, "a list of numbers"))
}
