//! Pipeline statistics: how much work an erg gave each stage.

use serde::{Deserialize, Serialize};

use crate::{Stage, word_enum};

word_enum! {
    Statistic, "a pipeline statistic" {
        Vertices = "vertices",
        Primitives = "primitives",
        VertexInvocations = "vertex_invocations",
        Patches = "patches",
        DomainInvocations = "domain_invocations",
        GeometryInvocations = "geometry_invocations",
        GeometryPrimitives = "geometry_primitives",
        MeshGroups = "mesh_groups",
        RasterisedPrimitives = "rasterised_primitives",
        PixelInvocations = "pixel_invocations",
        ComputeInvocations = "compute_invocations",
        TargetPixels = "target_pixels",
    }
}

impl Statistic {
    /// The stage that a program must have for this statistic to mean anything.
    pub const fn needs(self) -> Option<Stage> {
        match self {
            Self::Patches | Self::DomainInvocations => Some(Stage::Domain),
            Self::GeometryInvocations | Self::GeometryPrimitives => Some(Stage::Geometry),
            _ => None,
        }
    }
}

/// The pipeline statistics of one erg. Each may be unknown.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Statistics([Option<u64>; Statistic::ALL.len()]);

impl Statistics {
    pub fn get(&self, statistic: Statistic) -> Option<u64> {
        self.0[statistic as usize]
    }

    pub fn set(&mut self, statistic: Statistic, count: Option<u64>) {
        self.0[statistic as usize] = count;
    }

    /// The statistics that have a count.
    pub fn known(&self) -> impl Iterator<Item = (Statistic, u64)> {
        Statistic::ALL.iter().filter_map(|&statistic| Some((statistic, self.get(statistic)?)))
    }

    /// How often the erg shaded each pixel of its render area, on average.
    pub fn overdraw(&self) -> Option<f64> {
        let area = self.get(Statistic::TargetPixels).filter(|&pixels| pixels > 0)?;
        Some(self.get(Statistic::PixelInvocations)? as f64 / area as f64)
    }
}

impl FromIterator<(Statistic, u64)> for Statistics {
    fn from_iter<I: IntoIterator<Item = (Statistic, u64)>>(counts: I) -> Self {
        let mut all = Self::default();
        for (statistic, count) in counts {
            all.set(statistic, Some(count));
        }
        all
    }
}
