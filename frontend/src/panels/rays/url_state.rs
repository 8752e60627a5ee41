//! The part of a link that belongs to the Rays panel.

use ergscope_model::{ParseError, word_enum};

use crate::browser::query_string::{join_numbers, parse_number, parse_numbers, unless_default};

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

/// The camera's direction and zoom.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Orbit {
    /// The degrees around the upright axis.
    pub yaw: i32,
    /// The degrees above the horizon.
    pub pitch: i32,
    pub zoom_steps: i32,
}

impl Orbit {
    /// A view from a corner, which shows three faces of every box.
    const INITIAL: Self = Self { yaw: -28, pitch: 22, zoom_steps: 0 };
    const MAX_ZOOM_STEPS: i32 = 40;

    pub fn within_limits(self) -> Self {
        Self {
            yaw: self.yaw % 360,
            pitch: self.pitch.clamp(-90, 90),
            zoom_steps: self.zoom_steps.clamp(0, Self::MAX_ZOOM_STEPS),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct RaysView {
    pub tab: RaysTab,
    /// The top-level structure that is shown. `None` shows the largest.
    pub structure: Option<u32>,
    /// The outlined instances: two that overlap, or one twice.
    pub instances: Option<[u32; 2]>,
    /// `None` until the user moves the camera.
    pub orbit: Option<Orbit>,
}

impl RaysView {
    pub fn current_orbit(&self) -> Orbit {
        self.orbit.unwrap_or(Orbit::INITIAL).within_limits()
    }

    /// Reads one pair of a link's query, and returns whether its key belongs to this panel.
    pub fn parse_pair(&mut self, key: &str, value: &str) -> Result<bool, ParseError> {
        match key {
            "rays" => self.tab = value.parse()?,
            "structure" => self.structure = Some(parse_number(value)?),
            "instances" => self.instances = Some(parse_numbers(value)?),
            "turn" => {
                let [yaw, pitch, zoom_steps] = parse_numbers(value)?;
                self.orbit = Some(Orbit { yaw, pitch, zoom_steps });
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// The panel's keys, each with its value unless that is the default.
    pub fn pairs(&self) -> [(&'static str, Option<String>); 4] {
        [
            ("rays", unless_default(&self.tab)),
            ("structure", self.structure.map(|id| id.to_string())),
            ("instances", self.instances.map(join_numbers)),
            ("turn", self.orbit.map(|orbit| join_numbers([orbit.yaw, orbit.pitch, orbit.zoom_steps]))),
        ]
    }
}
