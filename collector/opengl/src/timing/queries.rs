//! The probe's own query objects in one context.

use ergscope_model::Statistic;
use rustc_hash::FxHashSet;

use crate::gl::{self, Gl};
use crate::state::bindings::BoundProgram;

/// Each statistic with the target of its query.
const STATISTICS: [(Statistic, u32); 10] = [
    (Statistic::Vertices, gl::VERTICES_SUBMITTED),
    (Statistic::Primitives, gl::PRIMITIVES_SUBMITTED),
    (Statistic::VertexInvocations, gl::VERTEX_SHADER_INVOCATIONS),
    (Statistic::RasterisedPrimitives, gl::CLIPPING_OUTPUT_PRIMITIVES),
    (Statistic::PixelInvocations, gl::FRAGMENT_SHADER_INVOCATIONS),
    (Statistic::GeometryInvocations, gl::GEOMETRY_SHADER_INVOCATIONS),
    (Statistic::GeometryPrimitives, gl::GEOMETRY_SHADER_PRIMITIVES_EMITTED),
    (Statistic::Patches, gl::TESS_CONTROL_SHADER_PATCHES),
    (Statistic::DomainInvocations, gl::TESS_EVALUATION_SHADER_INVOCATIONS),
    (Statistic::ComputeInvocations, gl::COMPUTE_SHADER_INVOCATIONS),
];
/// The kind of a timestamp's query. The others are positions in [`STATISTICS`].
pub const STAMP: usize = STATISTICS.len();

/// The pool grows by an eighth of its size at a time, within these limits.
const MIN_GROWTH: usize = 16;
const MAX_GROWTH: usize = 1024;

/// Some of [`STATISTICS`], a bit for each.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct StatisticSet(u16);

impl StatisticSet {
    const EVERY_DRAW: u16 = 0b00_0001_1111;
    const GEOMETRY: u16 = 0b00_0110_0000;
    const TESSELLATION: u16 = 0b01_1000_0000;
    pub const DISPATCH: Self = Self(0b10_0000_0000);

    /// Returns the statistics of the stages that a draw runs. Each query takes time, and a context without a stage
    /// refuses the queries of that stage.
    pub fn for_draw(bound: &BoundProgram) -> Self {
        let geometry = if bound.has_geometry { Self::GEOMETRY } else { 0 };
        let tessellation = if bound.has_tessellation { Self::TESSELLATION } else { 0 };
        Self(Self::EVERY_DRAW | geometry | tessellation)
    }

    /// Adds or removes the statistic of a query target. Other targets are ignored.
    pub fn set(&mut self, target: u32, is_set: bool) {
        if let Some(kind) = STATISTICS.iter().position(|&(_, other)| other == target) {
            self.0 = (self.0 & !(1 << kind)) | (u16::from(is_set) << kind);
        }
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// Returns the kind of each statistic's query.
    pub fn kinds(self) -> impl Iterator<Item = usize> {
        (0..STATISTICS.len()).filter(move |kind| self.0 >> kind & 1 == 1)
    }
}

/// Returns the statistic that a query of this kind counts.
pub fn statistic_of(kind: usize) -> Statistic {
    STATISTICS[kind].0
}

/// Returns the target at which a query of this kind begins and ends.
pub fn target_of(kind: usize) -> u32 {
    STATISTICS[kind].1
}

#[derive(Clone, Copy)]
pub struct Query {
    pub kind: usize,
    pub name: u32,
}

/// The probe's queries. OpenGL ties a query object to the kind that it first had, so each kind has its own free list.
#[derive(Default)]
pub struct QueryPool {
    free: [Vec<u32>; STAMP + 1],
    all: FxHashSet<u32>,
}

impl QueryPool {
    /// Returns a free query, or `None` once the context is lost.
    #[inline]
    pub fn take(&mut self, gl: &Gl, kind: usize) -> Option<Query> {
        if self.free[kind].is_empty() {
            let mut names = vec![0; (self.all.len() / 8).clamp(MIN_GROWTH, MAX_GROWTH)];
            gl.gen_queries(&mut names);
            names.retain(|&name| name != 0);
            self.all.extend(&names);
            self.free[kind] = names;
        }
        Some(Query { kind, name: self.free[kind].pop()? })
    }

    pub fn give_back(&mut self, query: Query) {
        self.free[query.kind].push(query.name);
    }

    pub fn owns(&self, name: u32) -> bool {
        self.all.contains(&name)
    }

    /// Deletes all queries. None of them may be in use.
    pub fn delete_all(&mut self, gl: &Gl) {
        gl.delete_queries(&Vec::from_iter(std::mem::take(self).all));
    }
}
