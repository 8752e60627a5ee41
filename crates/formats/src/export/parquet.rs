//! Copies a capture's tables into a folder.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use ergscope_capture::Capture;

use crate::{Error, Result};

/// The tables go only into a new or empty folder, so they replace nothing.
pub fn check_parquet_folder(folder: &Path) -> Result<()> {
    let refuse = |cause: &str| Err(Error::new(folder.display().to_string(), cause));
    if folder.exists() && !folder.is_dir() {
        return refuse("this is not a folder; name a new or empty one");
    }
    if folder.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return refuse("the folder is not empty; choose a new one");
    }
    Ok(())
}

/// Writes `manifest.json`, and the parts that it lists as `TABLE/PART.parquet`. The folder must be new or empty.
pub fn parquet(capture: &Capture, folder: &Path) -> Result<()> {
    let failed = |cause: io::Error| Error::new(folder.display().to_string(), cause);
    check_parquet_folder(folder)?;
    // This also proves that no part's name leads out of the folder.
    capture.check_integrity()?;
    fs::create_dir_all(folder).map_err(failed)?;
    for (table, file) in capture.manifest().parts().chain([("", "manifest.json")]) {
        let bytes = capture.entry(file)?;
        fs::create_dir_all(folder.join(table))
            .and_then(|()| fs::File::create_new(folder.join(file))?.write_all(&bytes))
            .map_err(failed)?;
    }
    Ok(())
}
