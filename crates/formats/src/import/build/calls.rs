//! What kind of erg a call of Direct3D, Vulkan or OpenGL is.

use ergscope_model::ErgKind;

/// In small letters. The first that fits stands.
const WORDS: [(&[&str], ErgKind); 6] = [
    (&["tracerays", "dispatchrays"], ErgKind::Rays),
    (&["buildacceleration", "buildraytracing"], ErgKind::Build),
    (&["clear", "fillbuffer"], ErgKind::Clear),
    (&["draw", "dispatchmesh"], ErgKind::Draw),
    (&["dispatch"], ErgKind::Dispatch),
    (&["copy", "blit", "resolve", "updatebuffer", "updatesubresource", "generatemip"], ErgKind::Copy),
];

/// `has` says whether the call's name has a word.
pub fn kind_of_call(has: impl Fn(&str) -> bool) -> Option<ErgKind> {
    WORDS.iter().find(|(words, _)| words.iter().any(|word| has(word))).map(|(_, kind)| *kind)
}
