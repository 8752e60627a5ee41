//! Names cut down to what tells them apart, for where there is little room.

/// A Vulkan command without its prefix, or a C++ function without its return type and namespaces.
pub fn short(name: &str) -> &str {
    let mut rest = name.strip_prefix("vkCmd").unwrap_or(name);
    rest = rest.strip_prefix("void ").filter(|_| name.ends_with(')')).unwrap_or(rest);
    loop {
        let is_plain = |space: &str| space.chars().all(|it| it.is_ascii_alphanumeric() || it == '_');
        match rest.split_once("::") {
            Some((space, inner))
                if !inner.is_empty() && (is_plain(space) || space == "(anonymous namespace)") =>
            {
                rest = inner
            }
            _ => return rest,
        }
    }
}

/// For a table or a sentence: a long C++ signature loses all its namespaces, and then its end. A long
/// identifier loses its middle. Other text stays.
pub fn brief(name: &str) -> String {
    const LONGEST: usize = 72;
    // A baseline has cut off its end already.
    let is_signature = name.starts_with("void ") || (name.ends_with(')') && name.contains("::"));
    if name.len() <= LONGEST {
        return name.to_owned();
    } else if !is_signature {
        // Libraries tell their kernels apart at both ends.
        let is_identifier = name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
        let ends = || format!("{}…{}", &name[..LONGEST / 2], &name[name.len() - LONGEST / 2..]);
        return if is_identifier { ends() } else { name.to_owned() };
    }
    let named = short(name.trim_start_matches("void ")).replace("(anonymous namespace)::", "");
    let pieces = named.split_inclusive("::").map(|piece| match piece.strip_suffix("::") {
        Some(scope) if scope.ends_with(['>', ')', '}']) => piece,
        Some(scope) => scope.trim_end_matches(|it: char| it.is_alphanumeric() || it == '_'),
        None => piece,
    });
    let bare: String = pieces.collect();
    bare.char_indices().nth(LONGEST).map_or_else(|| bare.clone(), |(end, _)| format!("{}…", &bare[..end]))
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
        let [start, end] = ["a", "z"].map(|it| it.repeat(36));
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
