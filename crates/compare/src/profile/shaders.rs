//! Follows each shader through the frames of one capture, and gathers its times.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use ergscope_api::compare::{PassProfile, ShaderProfile};
use ergscope_index::{Index, TimeSum};
use ergscope_model::PathId;

use super::frame_times::FrameTimes;
use super::passes::PassKey;
use super::per_frame::sum_by_group;

/// A profile keeps this many shaders at most: the costliest.
pub const MAX_SHADERS: usize = 100;
const MAX_PASSES_OF_A_SHADER: usize = 32;
const MAX_NAME_CHARACTERS: usize = 200;

#[derive(Default)]
struct TrackedShader {
    times: FrameTimes,
    /// The sum over all frames, which decides whether the shader is kept.
    total: TimeSum,
    /// The innermost passes in which the shader runs.
    passes: BTreeSet<PassKey>,
}

#[derive(Default)]
pub struct ShaderTracker {
    /// The key is the shader's position in the index's catalog.
    shaders: HashMap<usize, TrackedShader>,
}

fn shortened(text: &str) -> String {
    text.chars().take(MAX_NAME_CHARACTERS).collect()
}

impl ShaderTracker {
    /// Counts one frame. `passes` says which pass each path is in that frame.
    pub fn add_frame(
        &mut self,
        index: &Index,
        frame: usize,
        ergs: Range<u32>,
        passes: &HashMap<PathId, PassKey>,
    ) {
        let mut by_class_and_path: BTreeMap<(u32, PathId), TimeSum> = BTreeMap::new();
        for (group, sum) in sum_by_group(index, ergs) {
            *by_class_and_path.entry((group.class, PathId(group.path))).or_default() += sum;
        }

        let mut by_shader: HashMap<usize, TimeSum> = HashMap::new();
        for ((class, path), sum) in by_class_and_path {
            for shader in index.shaders_of(&index.catalog.classes[class as usize]) {
                *by_shader.entry(shader.index()).or_default() += sum;
                self.shaders.entry(shader.index()).or_default().passes.insert(passes[&path]);
            }
        }

        for (shader, sum) in by_shader {
            let tracked = self.shaders.entry(shader).or_default();
            tracked.times.add_at(frame, (sum.untimed == 0).then_some(sum.ns));
            tracked.total += sum;
        }
    }

    /// The profiles of the costliest shaders, costliest first.
    pub fn finish(
        self,
        index: &Index,
        passes: &[(PassKey, PassProfile)],
        frames: usize,
    ) -> Vec<ShaderProfile> {
        let mut shaders: Vec<_> = self.shaders.into_iter().collect();
        shaders
            .sort_by_key(|(position, tracked)| (Reverse((tracked.total.ns, tracked.total.count)), *position));

        let profile = |(position, tracked): (usize, TrackedShader)| {
            let shader = &index.catalog.shaders[position];
            let passes = passes.iter().filter(|(key, _)| tracked.passes.contains(key));
            ShaderProfile {
                id: shader.id,
                name: shortened(&shader.name),
                hash: shader.hash.as_deref().map(shortened),
                passes: passes.map(|(_, pass)| pass.id).take(MAX_PASSES_OF_A_SHADER).collect(),
                counters: Default::default(),
                mean: tracked.times.mean(frames),
                erg_time: tracked.times.median(frames),
            }
        };
        shaders.into_iter().take(MAX_SHADERS).map(profile).collect()
    }
}
