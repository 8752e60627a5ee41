//! Cuts GLSL into words and what lies between.

fn is_word(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

/// Names and numbers, and every other character alone.
pub fn pieces(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let first = text.chars().next()?;
        let length = if is_word(first) {
            text.find(|it| !is_word(it)).unwrap_or(text.len())
        } else {
            first.len_utf8()
        };
        let piece;
        (piece, text) = text.split_at(length);
        Some(piece)
    })
}

/// Lines keep their numbers.
pub fn without_comments(mut text: &str) -> String {
    let mut bare = String::new();
    while let Some(at) = text.as_bytes().windows(2).position(|it| it == b"//" || it == b"/*") {
        let (before, rest) = text.split_at(at);
        let end =
            if rest.starts_with("//") { rest.find('\n') } else { rest[2..].find("*/").map(|end| end + 4) };
        let comment;
        (comment, text) = rest.split_at(end.unwrap_or(rest.len()));
        bare.extend([before, " "].into_iter().chain(comment.matches('\n')));
    }
    bare + text
}

/// What follows the name of a directive, if the line is one of that name.
pub fn directive<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    line.trim_start().strip_prefix('#')?.trim_start().strip_prefix(name)
}

/// The text without comments, line numbers and layout. Its hash identifies a shader.
pub fn essence(text: &str) -> String {
    let bare = without_comments(text);
    let mut all = Vec::new();
    for line in bare.lines().filter(|line| directive(line, "line").is_none()) {
        match directive(line, "") {
            // There a space before a bracket matters, and so does the end of the line.
            Some(_) => all.extend(line.split_whitespace().chain(["\n"])),
            None => all.extend(pieces(line).filter(|piece| !piece.trim().is_empty())),
        }
    }
    all.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_layout_are_no_part_of_a_shader() {
        let plain = essence("#define A 1\nvoid main() { x = A / 2; }");
        assert_eq!(
            essence("// é\r\n  #define A  1 /* c */\n#line 7\nvoid main()\n{\n\tx=A/2; /**/ } // d"),
            plain
        );
        assert_ne!(essence("#define A 1 void main() { x = A / 2; }"), plain);
        assert_ne!(essence("#define A 2\nvoid main() { x = A / 2; }"), plain);
    }
}
