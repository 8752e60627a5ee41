//! Cuts GLSL into words, comments and what lies between.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Piece<'a> {
    /// A name or a number.
    Word(&'a str),
    Comment(&'a str),
    Other(char),
}

pub fn pieces(mut text: &str) -> impl Iterator<Item = Piece<'_>> {
    let is_word = |it: char| it.is_ascii_alphanumeric() || it == '_';
    std::iter::from_fn(move || {
        let first = text.chars().next()?;
        let length = if text.starts_with("//") {
            text.find('\n')
        } else if text.starts_with("/*") {
            text[2..].find("*/").map(|at| at + 4)
        } else if is_word(first) {
            text.find(|it| !is_word(it))
        } else {
            text = &text[first.len_utf8()..];
            return Some(Piece::Other(first));
        };
        let (piece, rest) = text.split_at(length.unwrap_or(text.len()));
        text = rest;
        Some(if is_word(first) { Piece::Word(piece) } else { Piece::Comment(piece) })
    })
}

/// What follows the name of a directive, if the line is one of that name.
pub fn directive<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    line.trim_start().strip_prefix('#')?.trim_start().strip_prefix(name)
}

/// The text without comments, line numbers and layout. Its hash identifies a shader.
pub fn essence(text: &str) -> String {
    let mut bare = String::new();
    for piece in pieces(text) {
        match piece {
            Piece::Word(word) => bare += word,
            Piece::Comment(_) => bare.push(' '),
            Piece::Other(other) => bare.push(other),
        }
    }
    let lines = bare.lines().filter(|line| directive(line, "line").is_none());
    // Only a directive ends with its line.
    let words = lines.flat_map(|line| line.split_whitespace().chain(directive(line, "").map(|_| "\n")));
    words.collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_layout_are_no_part_of_a_shader() {
        let plain = essence("#define A 1\nvoid main() { x = A / 2; }");
        assert_eq!(
            essence("// é\r\n  #define A  1 /* c */\n#line 7\nvoid main()\n{\n\tx = A / 2; /**/ } // d"),
            plain
        );
        assert_ne!(essence("#define A 1 void main() { x = A / 2; }"), plain);
        assert_ne!(essence("#define A 2\nvoid main() { x = A / 2; }"), plain);
    }
}
