//! What kind of erg a call of Direct3D, Vulkan or OpenGL is.

use ergscope_model::ErgKind;

/// The words that tell a call's kind, in small letters. The first row that fits decides.
const WORDS: [(&[&str], ErgKind); 6] = [
    (&["tracerays", "dispatchrays"], ErgKind::Rays),
    (&["buildacceleration", "buildraytracing"], ErgKind::Build),
    (&["clear", "fillbuffer"], ErgKind::Clear),
    (&["draw", "dispatchmesh"], ErgKind::Draw),
    (&["dispatch"], ErgKind::Dispatch),
    (&["copy", "blit", "resolve", "updatebuffer", "updatesubresource", "generatemip"], ErgKind::Copy),
];

/// Finds the kind of a call. `has` says whether the call's name holds a word.
pub fn kind_of_call(has: impl Fn(&str) -> bool) -> Option<ErgKind> {
    WORDS.iter().find(|(words, _)| words.iter().any(|word| has(word))).map(|(_, kind)| *kind)
}
