//! The probe's own query objects in one context.

use ergscope_model::Statistic;
use rustc_hash::FxHashSet;

use crate::bindings::Bound;
use crate::gl::Gl;

/// The target of each statistic's query.
pub const COUNTERS: [(Statistic, u32); 10] = [
    (Statistic::Vertices, 0x82EE),
    (Statistic::Primitives, 0x82EF),
    (Statistic::VertexInvocations, 0x82F0),
    (Statistic::RasterisedPrimitives, 0x82F7),
    (Statistic::PixelInvocations, 0x82F4),
    (Statistic::GeometryInvocations, 0x887F),
    (Statistic::GeometryPrimitives, 0x82F3),
    (Statistic::Patches, 0x82F1),
    (Statistic::DomainInvocations, 0x82F2),
    (Statistic::ComputeInvocations, 0x82F5),
];
/// The kind of a timestamp's query. The others are positions in [`COUNTERS`].
pub const STAMP: usize = COUNTERS.len();

/// Some of [`COUNTERS`], a bit for each.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counters(u16);

impl Counters {
    pub const DISPATCH: Self = Self(0b10_0000_0000);

    /// Each takes time, and a context without a stage refuses its counters.
    pub fn draw(bound: &Bound) -> Self {
        Self(
            0b1_1111
                | (u16::from(bound.has_geometry) * 0b110_0000)
                | (u16::from(bound.has_tessellation) * 0b1_1000_0000),
        )
    }

    pub fn set(&mut self, target: u32, is_set: bool) {
        if let Some(kind) = COUNTERS.iter().position(|it| it.1 == target) {
            self.0 = (self.0 & !(1 << kind)) | (u16::from(is_set) << kind);
        }
    }

    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn kinds(self) -> impl Iterator<Item = usize> {
        (0..COUNTERS.len()).filter(move |kind| self.0 >> kind & 1 == 1)
    }
}

#[derive(Clone, Copy)]
pub struct Query {
    pub kind: usize,
    pub name: u32,
}

/// A query object keeps the kind that it first had.
#[derive(Default)]
pub struct Pool {
    free: [Vec<u32>; STAMP + 1],
    all: FxHashSet<u32>,
}

impl Pool {
    /// `None` once the context is lost.
    #[inline]
    pub fn take(&mut self, gl: &Gl, kind: usize) -> Option<Query> {
        if self.free[kind].is_empty() {
            let mut names = vec![0; (self.all.len() / 8).clamp(16, 1024)];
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

    /// None may be in use.
    pub fn delete_all(&mut self, gl: &Gl) {
        gl.delete_queries(&Vec::from_iter(std::mem::take(self).all));
    }
}
