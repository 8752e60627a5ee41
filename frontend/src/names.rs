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

#[cfg(test)]
mod tests {
    use super::short;

    #[test]
    fn only_what_leads_up_to_the_name_is_cut() {
        assert_eq!(short("vkCmdDraw"), "Draw");
        assert_eq!(short("void at::(anonymous namespace)::pool<at::Half>(int)"), "pool<at::Half>(int)");
        assert_eq!(short("void pass.frag"), "void pass.frag");
    }
}
