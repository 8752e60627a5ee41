//! Splits GLSL into tokens, and removes what does not change its meaning.

fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// The tokens of a text: each name or number, and every other character alone, white space included.
pub fn tokens(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let first = text.chars().next()?;
        let length = if is_word(first) {
            text.find(|character| !is_word(character)).unwrap_or(text.len())
        } else {
            first.len_utf8()
        };
        let (token, rest) = text.split_at(length);
        text = rest;
        Some(token)
    })
}

/// The text without its comments. Lines keep their numbers.
pub fn without_comments(mut text: &str) -> String {
    let mut stripped = String::new();
    while let Some(at) = text.as_bytes().windows(2).position(|pair| pair == b"//" || pair == b"/*") {
        let (before, rest) = text.split_at(at);
        let end =
            if rest.starts_with("//") { rest.find('\n') } else { rest[2..].find("*/").map(|end| end + 4) };
        let (comment, after) = rest.split_at(end.unwrap_or(rest.len()));
        text = after;
        stripped.extend([before, " "].into_iter().chain(comment.matches('\n')));
    }
    stripped + text
}

/// What follows the name of a directive, if the line is one of that name.
pub fn directive<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    line.trim_start().strip_prefix('#')?.trim_start().strip_prefix(name)
}

/// The text without comments, line numbers and layout. Its hash identifies a shader.
pub fn normalised(text: &str) -> String {
    let stripped = without_comments(text);
    let mut kept = Vec::new();
    for line in stripped.lines().filter(|line| directive(line, "line").is_none()) {
        match directive(line, "") {
            // In a directive, a space before a bracket matters, and so does the end of the line.
            Some(_) => kept.extend(line.split_whitespace().chain(["\n"])),
            None => kept.extend(tokens(line).filter(|token| !token.trim().is_empty())),
        }
    }
    kept.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_layout_are_no_part_of_a_shader() {
        let plain = normalised("#define A 1\nvoid main() { x = A / 2; }");
        assert_eq!(
            normalised("// é\r\n  #define A  1 /* c */\n#line 7\nvoid main()\n{\n\tx=A/2; /**/ } // d"),
            plain
        );
        assert_ne!(normalised("#define A 1 void main() { x = A / 2; }"), plain);
        assert_ne!(normalised("#define A 2\nvoid main() { x = A / 2; }"), plain);
    }
}
