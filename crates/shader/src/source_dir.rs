//! The folders of `--source-dir`. Only files that lie in them can be found, whatever a name says.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

const MAX_FILE_BYTES: u64 = 16 << 20;

#[derive(Debug, Clone, Default)]
pub struct SourceDir {
    /// The paths by their file names in lower case, since debug info from Windows may have any case.
    files: HashMap<String, Vec<PathBuf>>,
}

impl SourceDir {
    /// Lists the folders. Hidden files and links are passed over.
    pub fn new(folders: &[PathBuf]) -> io::Result<Self> {
        let mut files: HashMap<_, Vec<_>> = HashMap::new();
        for folder in folders {
            let named =
                |cause: io::Error| io::Error::new(cause.kind(), format!("{}: {cause}", folder.display()));
            let folder = folder.read_dir().and_then(|_| folder.canonicalize()).map_err(named)?;
            let is_shown = |entry: &walkdir::DirEntry| {
                entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
            };
            for entry in WalkDir::new(folder).into_iter().filter_entry(is_shown).flatten() {
                let namesakes = files.entry(entry.file_name().to_string_lossy().to_lowercase()).or_default();
                if entry.file_type().is_file() && !namesakes.iter().any(|path| path == entry.path()) {
                    namesakes.push(entry.into_path());
                }
            }
        }
        Ok(Self { files })
    }

    /// The file that a shader's name stands for, as in `blur.frag.spv (vertical)`.
    pub fn file_of(shader: &str) -> &str {
        let name = shader.rsplit_once(" (").map_or(shader, |(name, _)| name);
        name.strip_suffix(".spv").unwrap_or(name)
    }

    /// The file whose path ends most like `name`, if there is only one.
    pub fn find(&self, name: &str) -> Option<&Path> {
        let name = Some(name).filter(|_| !self.files.is_empty())?.to_lowercase();
        let parts = || name.rsplit(['/', '\\']).filter(|part| !["", "."].contains(part));
        let matching_components = |path: &Path| {
            path.iter()
                .rev()
                .zip(parts())
                .take_while(|(component, part)| component.to_string_lossy().to_lowercase() == *part)
                .count()
        };
        let namesakes = self.files.get(parts().next()?)?;
        let best_match = namesakes.iter().map(|path| matching_components(path)).max()?;
        let mut best = namesakes.iter().filter(|path| matching_components(path) == best_match);
        best.next().filter(|_| best.next().is_none()).map(PathBuf::as_path)
    }

    /// The text of the file that [`Self::find`] finds, unless it is too large or not text.
    pub fn read(&self, name: &str) -> Option<String> {
        let path = self
            .find(name)
            .filter(|path| path.metadata().is_ok_and(|metadata| metadata.len() <= MAX_FILE_BYTES))?;
        let bytes = std::fs::read(path).ok().filter(|bytes| !bytes.contains(&0))?;
        Some(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_finds_one_file_within_the_folder_or_none() {
        let root = tempfile::tempdir().unwrap();
        for file in ["in/sky/common.h", "in/sea/common.h", "in/Blur.frag", "in/.env", "outside"] {
            std::fs::create_dir_all(root.path().join(file).parent().unwrap()).unwrap();
            std::fs::write(root.path().join(file), file).unwrap();
        }
        let dir = SourceDir::new(&[root.path().join("in")]).unwrap();
        assert_eq!(dir.read("D:\\build\\SEA\\common.h").as_deref(), Some("in/sea/common.h"));
        assert_eq!(dir.read(SourceDir::file_of("blur.frag.spv (wide)")).as_deref(), Some("in/Blur.frag"));
        for name in
            ["common.h", "../outside", root.path().join("outside").to_str().unwrap(), ".env", "sky", ""]
        {
            assert_eq!(dir.read(name), None, "{name}");
        }
        assert!(SourceDir::new(&[root.path().join("nowhere")]).unwrap_err().to_string().contains("nowhere"));
    }
}
