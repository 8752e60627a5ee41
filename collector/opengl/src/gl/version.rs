//! The version of a context.

/// A major and a minor version.
pub type VersionNumber = (u32, u32);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Version {
    pub is_es: bool,
    pub number: VersionNumber,
}

impl Version {
    /// Parses the text of `GL_VERSION`. Returns the version, and what the driver says about itself after it.
    pub fn parse(text: &str) -> Option<(Self, &str)> {
        let from_number = text.trim_start_matches(|letter: char| !letter.is_ascii_digit());
        let (number, rest) = from_number.split_once(' ').unwrap_or((from_number, ""));
        let mut parts = number.split('.').map(|part| part.parse().ok());
        let version = Self { is_es: text.starts_with("OpenGL ES"), number: (parts.next()??, parts.next()??) };
        let driver = rest.split_once("Profile)").map_or(rest, |(_, driver)| driver);
        Some((version, driver.trim()))
    }

    /// Whether this is OpenGL from version `desktop` on, or OpenGL ES from version `es` on.
    pub fn is_at_least(self, desktop: VersionNumber, es: VersionNumber) -> bool {
        self.number >= if self.is_es { es } else { desktop }
    }

    pub fn is_desktop_since(self, desktop: VersionNumber) -> bool {
        !self.is_es && self.number >= desktop
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_as_drivers_write_them() {
        for (text, is_es, number, driver) in [
            ("4.5 (Core Profile) Mesa 22.3.6", false, (4, 5), "Mesa 22.3.6"),
            ("4.6.0 NVIDIA 580.65.06", false, (4, 6), "NVIDIA 580.65.06"),
            ("OpenGL ES 3.2 Mesa 22.3.6", true, (3, 2), "Mesa 22.3.6"),
            ("OpenGL ES-CM 1.1", true, (1, 1), ""),
        ] {
            assert_eq!(Version::parse(text), Some((Version { is_es, number }, driver)));
        }
        assert_eq!(Version::parse(""), None);
    }
}
