//! Reads the viewer's files from `static/`. `build.rs` embeds them, and a debug build reads them for each request.

use std::path::Path;
use std::{fs, io};

/// The files of `static/` that are served under their own names.
const PLAIN_FILES: [&str; 2] = ["icon.svg", "start.js"];
/// The name under which all style sheets are served together.
const STYLE_SHEET: &str = "style.css";

/// The names of all files that [`read`] gives.
pub fn names() -> impl Iterator<Item = &'static str> {
    PLAIN_FILES.into_iter().chain([STYLE_SHEET])
}

/// Reads one of [`names`] from the checkout that this was built from.
pub fn read(name: &str) -> io::Result<Vec<u8>> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("static");
    if name != STYLE_SHEET {
        return fs::read(folder.join(name));
    }

    let list = fs::read_to_string(folder.join("sheets.txt"))?;
    let mut joined = Vec::new();
    for sheet in list.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        joined.extend(fs::read(folder.join(sheet))?);
    }
    Ok(joined)
}
