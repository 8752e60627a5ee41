//! Pixels that are filled in memory. A canvas takes a microsecond for each rectangle, and a wide view has 20,000.

use std::ops::Range;

pub type Rgb = [u8; 3];

/// The grey that stands in for a colour that cannot be read.
const FALLBACK_COLOUR: u32 = 0x80_8080;

/// Reads `#rrggbb`, as the style sheet has its colours.
pub fn rgb(css: &str) -> Rgb {
    let [_, red, green, blue] =
        u32::from_str_radix(css.trim().trim_start_matches('#'), 16).unwrap_or(FALLBACK_COLOUR).to_be_bytes();
    [red, green, blue]
}

/// An image in memory, which starts out transparent.
pub struct Raster {
    pub width: usize,
    pub height: usize,
    /// Red, green, blue and alpha, as `ImageData` takes them.
    pub pixels: Vec<[u8; 4]>,
}

/// Rounds a range to whole pixels below `limit`. A range that is in sight gets at least one.
fn snap(px: Range<f64>, limit: usize) -> Range<usize> {
    let start = (px.start + 0.5).floor();
    (start as usize).min(limit)..((px.end + 0.5).max(start + 1.0) as usize).min(limit)
}

impl Raster {
    pub fn new(width: usize, height: usize) -> Self {
        Self { width, height, pixels: vec![[0; 4]; width * height] }
    }

    /// Lays a colour over what is there.
    pub fn fill(&mut self, x_px: Range<f64>, y_px: Range<f64>, [red, green, blue]: Rgb, alpha: f64) {
        let columns = snap(x_px, self.width);
        let alpha = (alpha * 255.0 + 0.5) as u8;
        for row in snap(y_px, self.height) {
            for pixel in &mut self.pixels[row * self.width..][columns.clone()] {
                *pixel = over([red, green, blue, alpha], *pixel);
            }
        }
    }
}

/// Blends one pixel over another. Neither has its alpha premultiplied.
fn over(above: [u8; 4], below: [u8; 4]) -> [u8; 4] {
    if above[3] == u8::MAX || below[3] == 0 {
        return above;
    }
    let above_weight = u32::from(above[3]) * 255;
    let below_weight = u32::from(below[3]) * u32::from(255 - above[3]);
    let total_weight = above_weight + below_weight;
    let mix = |channel: usize| {
        ((u32::from(above[channel]) * above_weight + u32::from(below[channel]) * below_weight) / total_weight)
            as u8
    };
    [mix(0), mix(1), mix(2), (total_weight / 255) as u8]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn thin_boxes_get_a_pixel_and_colours_lie_over_each_other() {
        let mut raster = Raster::new(4, 1);
        raster.fill(-9.0..1.2, 0.0..1.0, rgb("#ff0000"), 1.0);
        raster.fill(0.1..0.2, 0.0..1.0, rgb("#0000ff"), 0.2);
        raster.fill(2.6..99.0, 0.0..1.0, rgb("#00ff00"), 0.2);
        raster.fill(-5.0..-4.0, 0.0..1.0, rgb("#ffffff"), 1.0);
        assert_eq!(raster.pixels, [[204, 0, 51, 255], [0; 4], [0; 4], [0, 255, 0, 51]]);
    }
}
