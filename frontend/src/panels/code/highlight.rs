//! Splits a line of code into pieces, each with the class that colours it.

use std::ops::Range;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Syntax {
    /// The syntax of GLSL, HLSL, Slang, WGSL and CUDA, which are alike enough.
    CLike,
    Assembly,
}

const KEYWORDS: &str = "break buffer case cbuffer class const continue continuing default discard do else extern false flat fn \
    for groupshared highp if import in inline inout interface layout let loop lowp mediump namespace out override \
    precise precision readonly register restrict return shared static struct switch template true typedef uniform \
    using var volatile while writeonly __device__ __global__ __restrict__ __shared__";
/// The names of types. A size may follow one, as in `float4x4` and `vec3f`.
const TYPES: &str = "void bool char short int uint unsigned long half float double vec ivec uvec bvec dvec mat f16 f32 i32 u32 \
    f16vec array ptr atomic size_t";
/// What the names of the types of textures, samplers and buffers begin with.
const RESOURCES: [&str; 7] =
    ["sampler", "Sampler", "texture_", "Texture", "RWTexture", "StructuredBuffer", "RWStructuredBuffer"];

fn word_class(word: &str, after: &str) -> &'static str {
    let is_sized = |name: &str| {
        let size = word.strip_prefix(name);
        size.is_some_and(|size| {
            size.is_empty() || (size.starts_with(|first: char| first.is_ascii_digit()) && size.len() <= 4)
        })
    };
    if KEYWORDS.split(' ').any(|keyword| keyword == word) {
        "op"
    } else if TYPES.split(' ').any(is_sized) || RESOURCES.iter().any(|name| word.starts_with(name)) {
        "ref"
    } else if after.starts_with('(') {
        "call"
    } else {
        ""
    }
}

/// Tells registers from opcodes by their first letters, in SASS, AMD's assembly and SPIR-V.
fn assembly_class(word: &str) -> &'static str {
    match word.as_bytes() {
        [b'R' | b'P' | b'v' | b's', b'0'..=b'9', ..] | [b'U', b'R' | b'P', ..] | b"RZ" | b"PT" => "ref",
        [b'O', b'p', b'A'..=b'Z', ..] | [b'v' | b's', b'_', ..] | [b'A'..=b'Z', b'A'..=b'Z' | b'2', ..] => {
            "op"
        }
        _ => "",
    }
}

/// The pieces in order, and whether a block comment is open at the end. `in_comment` says so of the start.
pub fn pieces(line: &str, syntax: Syntax, mut in_comment: bool) -> (Vec<(&'static str, Range<usize>)>, bool) {
    let mut pieces = Vec::<(&str, Range<usize>)>::new();
    let mut at = 0;
    let is_c = syntax == Syntax::CLike;
    while let Some(first) = line[at..].chars().next() {
        let rest = &line[at..];
        let until = |ends: fn(char) -> bool| {
            rest[first.len_utf8()..].find(ends).map_or(rest.len(), |index| index + first.len_utf8())
        };
        let word = || until(|next| !next.is_alphanumeric() && next != '_');
        let (class, length) = match first {
            _ if in_comment || (is_c && rest.starts_with("/*")) => {
                let opening = if in_comment { 0 } else { 2 };
                let end = rest[opening..].find("*/").map(|end| opening + end + 2);
                in_comment = end.is_none();
                ("comment", end.unwrap_or(rest.len()))
            }
            '/' if rest.starts_with("//") => ("comment", rest.len()),
            ';' | 'O'
                if !is_c && [";", "OpLine", "OpNoLine"].iter().any(|prefix| rest.starts_with(prefix)) =>
            {
                ("comment", rest.len())
            }
            '"' => ("literal", (until(|next| next == '"') + 1).min(rest.len())),
            '0'..='9' => ("literal", until(|next| !next.is_alphanumeric() && next != '.')),
            '#' | '@' if is_c => ("op", word()),
            '%' if !is_c => ("ref", word()),
            'a'..='z' | 'A'..='Z' | '_' => {
                let (word, after) = rest.split_at(word());
                (if is_c { word_class(word, after) } else { assembly_class(word) }, word.len())
            }
            _ => ("", first.len_utf8()),
        };
        match pieces.last_mut() {
            Some((last, range)) if *last == class => range.end += length,
            _ => pieces.push((class, at..at + length)),
        }
        at += length;
    }
    (pieces, in_comment)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn classes(line: &str, syntax: Syntax, in_comment: bool) -> String {
        let shown = |(class, range): (&str, Range<usize>)| {
            if class.is_empty() { line[range].to_owned() } else { format!("<{class} {}>", &line[range]) }
        };
        pieces(line, syntax, in_comment).0.into_iter().map(shown).collect()
    }

    #[test]
    fn words_get_their_classes() {
        let c = classes("end */ return vec3(sin(material), 1.5e3); // if", Syntax::CLike, true);
        assert_eq!(
            c,
            "<comment end */> <op return> <ref vec3>(<call sin>(material), <literal 1.5e3>); <comment // if>"
        );
        assert_eq!(
            classes("%7 = OpFMul %float_2", Syntax::Assembly, false),
            "<ref %7> = <op OpFMul> <ref %float_2>"
        );
        assert!(pieces("a /*/", Syntax::CLike, false).1 && !pieces("// /*", Syntax::CLike, false).1);
    }

    proptest! {
        #[test]
        fn the_pieces_are_the_line(line in "[ -~é→]{0,30}", is_c: bool, in_comment: bool) {
            let (pieces, _) = pieces(&line, if is_c { Syntax::CLike } else { Syntax::Assembly }, in_comment);
            prop_assert_eq!(pieces.into_iter().map(|(_, range)| &line[range]).collect::<String>(), line);
        }
    }
}
