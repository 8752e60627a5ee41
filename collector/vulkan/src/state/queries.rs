//! The kinds of query that the layer uses, and the device's lists of free ones.

use std::sync::Arc;

use ergscope_model::Statistic;
use parking_lot::Mutex;
use vulkanalia_sys::{self as vk, QueryPipelineStatisticFlags as Flags};

/// The kind of erg that a statistics query is for. Each kind allows other counters.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StatisticsKind {
    /// Each counter takes time, so a draw with only vertex and pixel shaders has fewer.
    PlainDraw,
    Draw,
    Mesh,
    Dispatch,
}

impl StatisticsKind {
    pub const ALL: [Self; 4] = [Self::PlainDraw, Self::Draw, Self::Mesh, Self::Dispatch];

    /// Lists the counters in the order of their bits, which is the order of the results.
    pub fn counters(self) -> &'static [(Flags, Statistic)] {
        match self {
            Self::PlainDraw => &[
                (Flags::INPUT_ASSEMBLY_VERTICES, Statistic::Vertices),
                (Flags::INPUT_ASSEMBLY_PRIMITIVES, Statistic::Primitives),
                (Flags::VERTEX_SHADER_INVOCATIONS, Statistic::VertexInvocations),
                (Flags::CLIPPING_PRIMITIVES, Statistic::RasterisedPrimitives),
                (Flags::FRAGMENT_SHADER_INVOCATIONS, Statistic::PixelInvocations),
            ],
            Self::Draw => &[
                (Flags::INPUT_ASSEMBLY_VERTICES, Statistic::Vertices),
                (Flags::INPUT_ASSEMBLY_PRIMITIVES, Statistic::Primitives),
                (Flags::VERTEX_SHADER_INVOCATIONS, Statistic::VertexInvocations),
                (Flags::GEOMETRY_SHADER_INVOCATIONS, Statistic::GeometryInvocations),
                (Flags::GEOMETRY_SHADER_PRIMITIVES, Statistic::GeometryPrimitives),
                (Flags::CLIPPING_PRIMITIVES, Statistic::RasterisedPrimitives),
                (Flags::FRAGMENT_SHADER_INVOCATIONS, Statistic::PixelInvocations),
                (Flags::TESSELLATION_CONTROL_SHADER_PATCHES, Statistic::Patches),
                (Flags::TESSELLATION_EVALUATION_SHADER_INVOCATIONS, Statistic::DomainInvocations),
            ],
            // Counting task and mesh invocations is reported to slow such draws tens of times on NVIDIA.
            Self::Mesh => &[(Flags::FRAGMENT_SHADER_INVOCATIONS, Statistic::PixelInvocations)],
            Self::Dispatch => &[(Flags::COMPUTE_SHADER_INVOCATIONS, Statistic::ComputeInvocations)],
        }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum QueryKind {
    #[default]
    Stamp,
    Statistics(StatisticsKind),
    Occlusion,
}

impl QueryKind {
    /// Returns how many 64-bit words the result of one query takes.
    pub fn words(self) -> usize {
        if let Self::Statistics(work) = self { work.counters().len() } else { 1 }
    }

    /// Returns the position of this kind in [`FreeChunks`].
    pub fn index(self) -> usize {
        match self {
            Self::Stamp => 0,
            Self::Occlusion => 1,
            Self::Statistics(work) => 2 + work as usize,
        }
    }
}

/// Consecutive queries of one pool.
#[derive(Clone, Copy)]
pub struct QueryRange {
    pub kind: QueryKind,
    pub pool: vk::QueryPool,
    pub first: u32,
    pub count: u32,
}

/// The chunks of queries that no command buffer is using, for each kind of query.
pub type FreeChunks = Arc<[Mutex<Vec<QueryRange>>; 2 + StatisticsKind::ALL.len()]>;
