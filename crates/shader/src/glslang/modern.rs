//! Rewrites any GLSL as version 4.60 core, line for line. glslang makes SPIR-V of no old, compatibility or ES 2 shader.
//!
//! What was built in becomes ordinary inputs, outputs and uniforms, which cost the same.

use std::collections::{BTreeSet, HashSet};

use ergscope_model::Stage;

use super::tokens::{directive, tokens, without_comments};

/// This prefix goes before a name that 4.60 reserves.
pub const PREFIX: &str = "was_once_";
/// Words that 4.60 reserves, but that older shaders may declare themselves.
const NOW_RESERVED: &str = "texture sample patch buffer shared precise filter smooth flat layout coherent restrict readonly \
    writeonly common active partition resource inverse transpose determinant round trunc fma bitCount findMSB findLSB \
    packUnorm4x8 unpackUnorm4x8 packHalf2x16 unpackHalf2x16";
/// A desktop driver defines these macros for an ES shader without listing them.
const ES_MACROS: [&str; 2] = ["GL_ES", "GL_OES_standard_derivatives"];
/// The starts of the names of types.
const TYPES: [&str; 13] = [
    "void", "bool", "int", "uint", "float", "vec", "ivec", "uvec", "bvec", "mat", "sampler", "isampler",
    "usampler",
];

const MATERIAL: &str = "uniform struct { vec4 emission, ambient, diffuse, specular; float shininess; } @;";
const LIGHT: &str = "uniform struct { vec4 ambient, diffuse, specular, position, halfVector; vec3 spotDirection; \
    float spotExponent, spotCutoff, spotCosCutoff, constantAttenuation, linearAttenuation, quadraticAttenuation; } @[8];";

/// The declaration of what was `gl_NAME`, with `@` for its name.
fn declaration(stage: Stage, name: &str) -> Option<&'static str> {
    let by_stage = |in_vertex, later| if stage == Stage::Pixel { later } else { in_vertex };
    Some(match name {
        "FragColor" => "out vec4 @;",
        "FragData" => "out vec4 @[8];",
        "Vertex" | "Color" | "SecondaryColor" => "in vec4 @;",
        "Normal" => "in vec3 @;",
        "FogCoord" => "in float @;",
        "FrontColor" | "BackColor" | "FrontSecondaryColor" | "BackSecondaryColor" | "ClipVertex" => {
            "out vec4 @;"
        }
        "TexCoord" => by_stage("out vec4 @[8];", "in vec4 @[8];"),
        "FogFragCoord" => by_stage("out float @;", "in float @;"),
        "NormalMatrix" => "uniform mat3 @;",
        "NormalScale" => "uniform float @;",
        "NumSamples" => "uniform int @;",
        "ClipPlane" | "TextureEnvColor" => "uniform vec4 @[8];",
        "LightSource" => LIGHT,
        "FrontMaterial" | "BackMaterial" => MATERIAL,
        "LightModel" => "uniform struct { vec4 ambient; } @;",
        "FrontLightModelProduct" | "BackLightModelProduct" => "uniform struct { vec4 sceneColor; } @;",
        "FrontLightProduct" | "BackLightProduct" => {
            "uniform struct { vec4 ambient, diffuse, specular; } @[8];"
        }
        "Fog" => "uniform struct { vec4 color; float density, start, end, scale; } @;",
        "DepthRange" => "uniform struct { float near, far, diff; } @;",
        "MaxLights" | "MaxTextureCoords" | "MaxTextureUnits" | "MaxClipPlanes" => "const int @ = 8;",
        _ if name.starts_with("TextureMatrix") => "uniform mat4 @[8];",
        _ if name.starts_with("MultiTexCoord") => "in vec4 @;",
        _ if name.starts_with("EyePlane") || name.starts_with("ObjectPlane") => "uniform vec4 @[8];",
        _ if name.starts_with("ModelView") || name.starts_with("ProjectionMatrix") => "uniform mat4 @;",
        _ => return None,
    })
}

/// The new name of an old sampling function. `texture2DProjLod` is now `textureProjLod`, and `shadow2D` gave a
/// vector.
fn sampling(word: &str) -> Option<String> {
    let rest = word.strip_prefix("texture").or(word.strip_prefix("shadow"))?;
    let rest =
        ["2DRect", "2DArray", "1D", "2D", "3D", "Cube"].iter().find_map(|shape| rest.strip_prefix(shape))?;
    let rest = ["EXT", "ARB", "OES"].iter().find_map(|vendor| rest.strip_suffix(vendor)).unwrap_or(rest);
    let family =
        if word.starts_with("shadow") && !word.ends_with("EXT") { "SHADOW_texture" } else { "texture" };
    matches!(rest, "" | "Proj" | "Lod" | "ProjLod" | "Grad" | "ProjGrad").then(|| format!("{family}{rest}"))
}

/// Comments out each `#line`, so that lines have the numbers that the viewer shows.
pub fn without_line_directives(text: &str) -> String {
    let line = |line| [if directive(line, "line").is_some() { "// " } else { "" }, line];
    text.split_inclusive('\n').flat_map(line).collect()
}

fn is_type(word: &str) -> bool {
    TYPES
        .iter()
        .filter_map(|prefix| word.strip_prefix(prefix))
        .any(|rest| !rest.starts_with(|next: char| next.is_lowercase() || next == '_'))
}

/// Rewrites a shader as 4.60 core. `extensions` are the driver's. Its macros take the place of glslang's, so that
/// the same branches are compiled.
pub fn rewrite(stage: Stage, text: &str, extensions: &HashSet<String>) -> String {
    let text = without_comments(text);
    let stated = text.lines().find_map(|line| directive(line, "version")).unwrap_or_default();
    let version = stated.split_whitespace().next().unwrap_or("110");
    let is_es = version == "100" || stated.split_whitespace().nth(1) == Some("es");
    let words: Vec<_> = tokens(&text).filter(|token| !token.trim().is_empty()).collect();
    let declared: HashSet<_> = words.windows(2).filter(|pair| is_type(pair[0])).map(|pair| pair[1]).collect();

    let mut prologue = BTreeSet::new();
    // This gives a word's replacement, if it has one, and adds what the replacement needs to the prologue.
    let mut renamed = |word: &str, line: &str| {
        let prefixed = format!("{PREFIX}{word}");
        let built_in = word.strip_prefix("gl_").and_then(|name| declaration(stage, name));
        let needs = match word {
            "attribute" => return Some("in".into()),
            "varying" => return Some(if stage == Stage::Pixel { "in" } else { "out" }.into()),
            "invariant" if line.contains("varying") => return Some(String::new()),
            "__VERSION__" => return Some(version.into()),
            "samplerExternalOES" => return Some("sampler2D".into()),
            "gl_FragDepthEXT" | "gl_InstanceIDARB" => return Some(word[..word.len() - 3].into()),
            _ if declared.contains(word)
                && (built_in.is_some() || NOW_RESERVED.split(' ').any(|reserved| reserved == word)) =>
            {
                None
            }
            "shared" | "packed" if line.contains("layout") && !line.contains("local_size") => {
                return Some("std140".into());
            }
            "ftransform" => {
                Some("uniform mat4 @_matrix; in vec4 @_vertex;\n#define @() (@_matrix * @_vertex)")
            }
            "GL_FRAGMENT_PRECISION_HIGH" | "GL_core_profile" => return None,
            _ if word.starts_with("GL_") => {
                (extensions.contains(word) || (is_es && ES_MACROS.contains(&word))).then_some("#define @ 1")
            }
            _ if built_in.is_some() => built_in,
            _ => return sampling(word),
        };
        prologue.extend(needs.map(|needs| needs.replace('@', &prefixed)));
        Some(prefixed)
    };

    let mut body = String::new();
    for line in text.lines() {
        if directive(line, "extension").is_some() {
            // An extension that is now core may be unknown by its old name, which is then only a warning.
            body += &line.replace("require", "enable");
        } else if directive(line, "version").is_none() {
            body.extend(tokens(line).map(|token| renamed(token, line).unwrap_or_else(|| token.to_owned())));
        }
        body.push('\n');
    }

    for (kind, last) in [("", ""), ("Proj", ""), ("Lod", ", lod"), ("ProjLod", ", lod")] {
        prologue.insert(format!(
            "#define SHADOW_texture{kind}(image, at{last}) vec4(texture{kind}(image, at{last}))"
        ));
    }
    format!("#version 460 core\n{}\n#line 1\n{body}", Vec::from_iter(prologue).join("\n"))
}
