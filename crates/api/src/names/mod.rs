//! Names cut down to what tells them apart, for where there is little room.

mod kernels;

pub use kernels::{distinct_kernels, kernel};

/// A Vulkan command without its prefix, or a C++ function without its return type and namespaces.
pub fn short(name: &str) -> &str {
    let mut rest = name.strip_prefix("vkCmd").unwrap_or(name);
    rest = rest.strip_prefix("void ").filter(|_| name.ends_with(')')).unwrap_or(rest);
    loop {
        let is_plain = |namespace: &str| namespace.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        match rest.split_once("::") {
            Some((namespace, inner))
                if !inner.is_empty() && (is_plain(namespace) || namespace == "(anonymous namespace)") =>
            {
                rest = inner
            }
            _ => return rest,
        }
    }
}

/// Shortens a name for a table or a sentence. A long C++ signature loses all its namespaces, and then its end. A long
/// identifier loses its middle. Other text stays.
pub fn brief(name: &str) -> String {
    const MAX_LENGTH: usize = 72;
    // A signature from a baseline has lost its end already, so its start must do.
    let is_signature = name.starts_with("void ") || (name.ends_with(')') && name.contains("::"));
    if name.len() <= MAX_LENGTH {
        return name.to_owned();
    } else if !is_signature {
        // Libraries tell their kernels apart at both ends.
        let is_identifier = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let ends = || format!("{}…{}", &name[..MAX_LENGTH / 2], &name[name.len() - MAX_LENGTH / 2..]);
        return if is_identifier { ends() } else { name.to_owned() };
    }
    let named = short(name.trim_start_matches("void ")).replace("(anonymous namespace)::", "");
    let pieces = named.split_inclusive("::").map(|piece| match piece.strip_suffix("::") {
        Some(scope) if scope.ends_with(['>', ')', '}']) => piece,
        Some(scope) => scope.trim_end_matches(|c: char| c.is_alphanumeric() || c == '_'),
        None => piece,
    });
    let bare: String = pieces.collect();
    bare.char_indices().nth(MAX_LENGTH).map_or_else(|| bare.clone(), |(end, _)| format!("{}…", &bare[..end]))
}

#[cfg(test)]
mod tests {
    use super::{brief, short};

    #[test]
    fn a_long_signature_keeps_what_tells_it_apart() {
        let name =
            "void at::native::elementwise<8, at::native::(anonymous namespace)::clamp<c10::Half>::run>(int)";
        assert_eq!(brief(name), "elementwise<8, clamp<Half>::run>(int)");
        assert_eq!(brief(&format!("void {}(int)", "é".repeat(99))), "é".repeat(72) + "…");
        assert_eq!(brief(&name[..80]), "elementwise<8, clamp<Ha");
        let start = "a".repeat(36);
        let end = "z".repeat(36);
        assert_eq!(brief(&format!("{start}_middle_{end}")), format!("{start}…{end}"));
        assert_eq!(brief("Scene::draw()"), "Scene::draw()");
    }

    #[test]
    fn only_what_leads_up_to_the_name_is_cut() {
        assert_eq!(short("vkCmdDraw"), "Draw");
        assert_eq!(short("void at::(anonymous namespace)::pool<at::Half>(int)"), "pool<at::Half>(int)");
        assert_eq!(short("void pass.frag"), "void pass.frag");
    }
}
