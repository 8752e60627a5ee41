//! Text for the terminal, in which a capture's names stay text.

use std::io::Write;
use std::path::Path;

/// Spells out control characters and the marks that reverse text, which a terminal would obey.
pub fn plain(text: &str) -> String {
    let obeyed = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    text.chars().map(|c| if obeyed(c) { c.escape_default().to_string() } else { c.to_string() }).collect()
}

/// One line on stderr. A closed stderr is no reason to fail.
pub fn say(line: &str) {
    let _ = writeln!(std::io::stderr(), "{}", plain(line));
}

/// The path as one word of a shell command.
pub fn word(path: &Path) -> String {
    let path = path.to_string_lossy();
    let path = if path.starts_with('-') { format!("./{path}") } else { path.into_owned() };
    shlex::try_quote(&path).map_or_else(|_| path.clone(), Into::into)
}
