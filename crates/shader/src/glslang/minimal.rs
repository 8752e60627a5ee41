//! GLSL that does less, for experiments in OpenGL. It keeps the text's own dialect and its `#if` branches.

use std::collections::{HashMap, HashSet};

use super::tokens::{directive, tokens, without_comments};
use crate::spirv::minimal::SHRINK;

/// The statements that store grey in the outputs of one declaration. `declared` holds its tokens after the `out`.
fn stores(declared: &[&str]) -> Option<String> {
    let mut output_type = None;
    let mut statements = String::new();
    for declarator in declared.split(|&token| token == ",") {
        let before_brackets = declarator.split(|&token| token == "[").next()?;
        let name = before_brackets.last()?;
        // Only the first declarator has the type, which stands right before its name.
        output_type = output_type.or(before_brackets.iter().nth_back(1));
        let index = if declarator.contains(&"[") { "[0]" } else { "" };
        statements += &format!("{name}{index} = {}(0.5); ", output_type?);
    }
    Some(statements)
}

/// A copy whose new `main` writes grey to each colour. A macro after each output's declaration tells it which
/// outputs the preprocessor has kept.
pub fn pixel_shader(text: &str) -> String {
    let text = without_comments(text);
    let mut out = String::new();
    let mut body = String::new();
    let mut depth = 0;
    // The tokens of the output that is being declared.
    let mut declared = None::<Vec<&str>>;
    // Each branch of an `#if` starts at the depth of brackets that the `#if` had.
    let mut depths_at_ifs = Vec::new();
    for line in text.split_inclusive('\n') {
        let is_code = directive(line, "").is_none();
        if directive(line, "if").is_some() {
            depths_at_ifs.push(depth);
        } else if directive(line, "el").is_some() {
            depth = depths_at_ifs.last().copied().unwrap_or(depth);
        } else if directive(line, "endif").is_some() {
            depths_at_ifs.pop();
        } else if line.contains("gl_FragData") && !out.ends_with("\\\n") {
            out += "#define ERGSCOPE_HAS_DATA\n";
        }
        for token in tokens(line) {
            out += if token == "main" { "ergscope_unused" } else { token };
            match token {
                _ if !is_code || token.trim().is_empty() => {}
                "(" | "{" => depth += 1,
                ")" | "}" => depth -= 1,
                "out" if depth == 0 => declared = Some(Vec::new()),
                ";" => {
                    if let Some(stores) = declared.take().and_then(|declaration| stores(&declaration)) {
                        let name = format!("ERGSCOPE_OUT_{}", out.len());
                        out += &format!("\n#define {name}\n#define ERGSCOPE_HAS_OUT\n");
                        body += &format!("#ifdef {name}\n{stores}\n#endif\n");
                    }
                }
                _ if depth == 0 => {
                    if let Some(declared) = &mut declared {
                        declared.push(token);
                    }
                }
                _ => {}
            }
        }
    }

    let legacy_store = match ["gl_FragData", "gl_FragColor"].map(|built_in| text.contains(built_in)) {
        [true, true] => "#ifdef ERGSCOPE_HAS_DATA\ngl_FragData[0]\n#else\ngl_FragColor\n#endif\n= vec4(0.5);",
        [true, false] => "gl_FragData[0] = vec4(0.5);",
        [false, true] => "gl_FragColor = vec4(0.5);",
        [false, false] => "",
    };
    body += &format!("#ifndef ERGSCOPE_HAS_OUT\n{legacy_store}\n#endif\n");
    format!("{out}\nvoid main() {{\n{body}}}\n")
}

/// The text that shrinks the coordinate in a call to this function, if the function reads a texture.
fn coordinate_suffix(name: &str) -> Option<String> {
    const PARTS: [&str; 14] = [
        "1D", "2D", "3D", "Cube", "Rect", "Array", "Proj", "Lod", "Grad", "Gather", "Offsets", "Offset",
        "ARB", "EXT",
    ];
    if matches!(name, "texelFetch" | "texelFetchOffset") {
        return Some(") & 1".into());
    }
    let mut rest = name
        .strip_prefix("texture")
        .or(name.strip_prefix("shadow").filter(|rest| rest.starts_with(['1', '2'])))?;
    while !rest.is_empty() {
        rest = PARTS.iter().find_map(|part| rest.strip_prefix(part))?;
    }
    Some(format!(") * {SHRINK:e} + 0.5"))
}

/// A copy whose texture fetches all read the same 2×2 texels, as [`crate::spirv::minimal::textures`] makes of
/// SPIR-V.
pub fn textures(text: &str) -> Option<String> {
    let text = without_comments(text);
    let words: Vec<_> = tokens(&text).filter(|token| !token.trim().is_empty()).collect();
    let is_data =
        |kind: &str| kind.starts_with("isampler") || kind.starts_with("usampler") || kind == "samplerBuffer";
    let data_samplers: HashSet<_> = (1..words.len())
        .filter(|&at| is_data(words[at - 1]))
        .flat_map(|at| {
            words[at..]
                .iter()
                .take_while(|&&token| !matches!(token, ";" | ")") && !token.starts_with("sampler"))
        })
        .collect();
    let aliases: HashMap<_, _> = words
        .windows(3)
        .filter(|definition| definition[0] == "define")
        .map(|definition| (definition[1], definition[2]))
        .collect();

    let mut out = String::new();
    // For each open bracket, what follows its second argument, and how many commas it has had.
    let mut open = Vec::<(Option<String>, u32)>::new();
    let mut position = 0usize;
    let mut is_changed = false;
    for token in tokens(&text) {
        if let ("," | ")", Some((Some(ending), 1))) = (token, open.last()) {
            out += ending;
            is_changed = true;
        }
        out += token;
        match (token, open.last_mut()) {
            ("(", _) => {
                let word = |back| position.checked_sub(back).map_or("", |at| words[at]);
                let is_left_alone = matches!(word(2), "define" | "vec4" | "float")
                    || words.get(position + 1).is_some_and(|sampler| data_samplers.contains(sampler));
                open.push((
                    coordinate_suffix(word(1))
                        .or_else(|| coordinate_suffix(aliases.get(word(1))?))
                        .filter(|_| !is_left_alone),
                    0,
                ));
            }
            (")", _) => drop(open.pop()),
            (",", Some((ending, commas))) => {
                *commas += 1;
                out += if ending.is_some() && *commas == 1 { "(" } else { "" };
            }
            _ => {}
        }
        position += usize::from(!token.trim().is_empty());
    }
    is_changed.then_some(out)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn coordinates_shrink_and_data_is_left_alone() {
        let text = "#define texture2D(a, b) texture(a,b)\nusampler2D ids; c = textureLod(t,f(u, texelFetch(s,p,0).x),1.0);";
        let expected = "#define texture2D(a, b) texture(a,(b) * 1e-6 + 0.5)\n\
            usampler2D ids; c = textureLod(t,(f(u, texelFetch(s,(p) & 1,0).x)) * 1e-6 + 0.5,1.0);";
        assert_eq!(textures(text).unwrap(), expected);
        assert!(textures("#define TEX texture\nc = TEX(t, u);").unwrap().contains("( u) * 1e-6"));
        assert_eq!(
            textures("usampler2D others, ids; texelFetch(ids, p, 0); textureSize(t, 0); textureColor(a, b);"),
            None
        );
    }

    #[test]
    fn each_output_is_written_where_it_is_declared() {
        let text = pixel_shader(
            "layout(location = 0) out highp vec4 a, b[2];\nvoid f(out int x) {}\nvoid main() {}",
        );
        assert!(text.contains("a = vec4(0.5); b[0] = vec4(0.5);") && !text.contains("x = "), "{text}");
        assert_eq!(text.matches("void main").count(), 1);
        let branches = "#ifdef A\nvoid f() {\n#else\nvoid f(int x) {\n#endif\n}\nout vec4 c;\nvoid main() {}";
        assert!(pixel_shader(branches).contains("c = vec4(0.5)"));
        assert!(pixel_shader("void main() { gl_FragColor = c; }").contains("gl_FragColor = vec4(0.5)"));
    }
}
