//! Rewrites any GLSL as version 4.60 core, line for line. glslang makes SPIR-V of no old, compatibility or ES 2 shader.
//!
//! What was built in becomes ordinary inputs, outputs and uniforms, which cost the same.

use std::collections::BTreeSet;

use ergscope_model::Stage;

use super::words::{Piece, directive, pieces};

/// It takes the place of `gl_`, which is reserved.
const PREFIX: &str = "old_gl_";
/// Old shaders may use these as names of their own.
const RESERVED_SINCE_130: [&str; 6] = ["texture", "buffer", "shared", "inverse", "round", "trunc"];
const RESERVED_SINCE_400: [&str; 2] = ["sample", "patch"];

const MATERIAL: &str = "uniform struct { vec4 emission, ambient, diffuse, specular; float shininess; } @;";
const LIGHT: &str = "uniform struct { vec4 ambient, diffuse, specular, position, halfVector; vec3 spotDirection; \
    float spotExponent, spotCutoff, spotCosCutoff, constantAttenuation, linearAttenuation, quadraticAttenuation; } @[8];";

/// The declaration of what was `gl_NAME`, with `@` for its name.
fn declaration(stage: Stage, name: &str) -> Option<&'static str> {
    let either = |in_vertex, later| if stage == Stage::Pixel { later } else { in_vertex };
    Some(match name {
        "FragColor" => "out vec4 @;",
        "FragData" => "out vec4 @[8];",
        "Vertex" | "Color" | "SecondaryColor" => "in vec4 @;",
        "Normal" => "in vec3 @;",
        "FogCoord" => "in float @;",
        "FrontColor" | "BackColor" | "FrontSecondaryColor" | "BackSecondaryColor" | "ClipVertex" => {
            "out vec4 @;"
        }
        "TexCoord" => either("out vec4 @[8];", "in vec4 @[8];"),
        "FogFragCoord" => either("out float @;", "in float @;"),
        "NormalMatrix" => "uniform mat3 @;",
        "NormalScale" => "uniform float @;",
        "TextureMatrix" => "uniform mat4 @[8];",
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
        _ if name.starts_with("MultiTexCoord") => "in vec4 @;",
        _ if name.starts_with("EyePlane") || name.starts_with("ObjectPlane") => "uniform vec4 @[8];",
        _ if name.starts_with("ModelView") || name.starts_with("ProjectionMatrix") => "uniform mat4 @;",
        _ => return None,
    })
}

/// `texture2DProjLod` is now `textureProjLod`, and `shadow2D` gave a vector.
fn sampling(word: &str) -> Option<String> {
    let rest = word.strip_prefix("texture").or(word.strip_prefix("shadow"))?;
    let rest =
        ["2DRect", "2DArray", "1D", "2D", "3D", "Cube"].iter().find_map(|shape| rest.strip_prefix(shape))?;
    let rest = ["EXT", "ARB", "OES"].iter().find_map(|vendor| rest.strip_suffix(vendor)).unwrap_or(rest);
    let family = if word.starts_with("shadow") && !word.ends_with("EXT") { "old_shadow" } else { "texture" };
    matches!(rest, "" | "Proj" | "Lod" | "ProjLod" | "Grad" | "ProjGrad").then(|| format!("{family}{rest}"))
}

/// Lines then have the numbers that the viewer shows.
pub fn without_line_directives(text: &str) -> String {
    let line = |line| [if directive(line, "line").is_some() { "// " } else { "" }, line];
    text.split_inclusive('\n').flat_map(line).collect()
}

pub fn rewrite(stage: Stage, text: &str) -> String {
    let stated = text.lines().find_map(|line| directive(line, "version")).unwrap_or_default();
    let version = stated.split_whitespace().next().and_then(|it| it.parse().ok()).unwrap_or(110);
    let is_es = version == 100 || stated.split_whitespace().nth(1) == Some("es");
    let lines = text.lines().map(|line| match directive(line, "extension") {
        // One that is now core may be unknown by its old name, which is then only a warning.
        Some(_) => line.replace("require", "enable") + "\n",
        None if directive(line, "version").is_some() => "\n".to_owned(),
        None => format!("{line}\n"),
    });
    let (text, mut body, mut prologue) = (lines.collect::<String>(), String::new(), BTreeSet::new());
    let mut declare = |name: &str| {
        prologue.insert(declaration(stage, name)?.replace('@', &format!("{PREFIX}{name}")));
        Some(format!("{PREFIX}{name}"))
    };
    for piece in pieces(&text) {
        let word = match piece {
            Piece::Word(word) => word,
            Piece::Comment(comment) => {
                body.extend(comment.matches('\n').chain([" "]));
                continue;
            }
            Piece::Other(other) => {
                body.push(other);
                continue;
            }
        };
        let new = match word {
            "attribute" => Some("in".into()),
            "varying" => Some(if stage == Stage::Pixel { "in" } else { "out" }.into()),
            "__VERSION__" => Some(version.to_string()),
            "GL_ES" if is_es => Some("OLD_GL_ES".into()),
            "samplerExternalOES" => Some("sampler2D".into()),
            "gl_FragDepthEXT" => Some("gl_FragDepth".into()),
            "ftransform" => {
                declare("ModelViewProjectionMatrix").and(declare("Vertex")).map(|_| "old_ftransform".into())
            }
            _ if version < 130 && RESERVED_SINCE_130.contains(&word) => Some(format!("old_{word}")),
            _ if version < 320 && RESERVED_SINCE_400.contains(&word) => Some(format!("old_{word}")),
            _ => word.strip_prefix("gl_").map_or_else(|| sampling(word), &mut declare),
        };
        body += new.as_deref().unwrap_or(word);
    }
    format!(
        "#version 460 core\n#define OLD_GL_ES 1\n\
        #define old_ftransform() ({PREFIX}ModelViewProjectionMatrix * {PREFIX}Vertex)\n\
        #define old_shadow(s, p) vec4(texture(s, p))\n#define old_shadowProj(s, p) vec4(textureProj(s, p))\n\
        {}\n#line 1\n{body}",
        Vec::from_iter(prologue).join("\n")
    )
}
