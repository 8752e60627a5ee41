//! Where a picture lies on a stage that zooms and pans.

use crate::geometry::Size;

/// The closest zoom, in screen pixels to one of the picture.
const MAX_SCALE: f64 = 128.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PictureTransform {
    pub scale: f64,
    /// The place in the picture that is in the middle of the stage.
    centre: [f64; 2],
    picture: [f64; 2],
    stage: [f64; 2],
}

impl PictureTransform {
    /// `zoom` is the scale and the centre's x and y, as a link has them. `None` fits the picture.
    pub fn new(zoom: Option<[f64; 3]>, picture: [u32; 2], stage: Size) -> Self {
        let picture = picture.map(|length| f64::from(length.max(1)));
        let stage = [stage.width.max(1.0), stage.height.max(1.0)];
        let fitting = (stage[0] / picture[0]).min(stage[1] / picture[1]);
        let [scale, x, y] = zoom.unwrap_or([fitting, picture[0] / 2.0, picture[1] / 2.0]);
        let centre = [x.clamp(0.0, picture[0]), y.clamp(0.0, picture[1])];
        Self { scale: scale.clamp(fitting.min(1.0), fitting.max(MAX_SCALE)), centre, picture, stage }
    }

    pub fn on_stage(&self, place: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|axis| self.stage[axis] / 2.0 + (place[axis] - self.centre[axis]) * self.scale)
    }

    fn in_picture(&self, px: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|axis| self.centre[axis] + (px[axis] - self.stage[axis] / 2.0) / self.scale)
    }

    /// The pixel under a place on the stage, counted from the picture's top left.
    pub fn pixel_at(&self, px: [f64; 2]) -> Option<[u32; 2]> {
        let place = self.in_picture(px);
        (0..2)
            .all(|axis| (0.0..self.picture[axis]).contains(&place[axis]))
            .then(|| place.map(|length| length as u32))
    }

    /// The zoom after the picture has been dragged this far.
    pub fn panned(&self, by_px: [f64; 2]) -> [f64; 3] {
        [self.scale, self.centre[0] - by_px[0] / self.scale, self.centre[1] - by_px[1] / self.scale]
    }

    /// The zoom after scaling by `factor`, so that what is under `px` stays there.
    pub fn zoomed(&self, factor: f64, px: [f64; 2]) -> [f64; 3] {
        let wanted = Some([self.scale * factor, 0.0, 0.0]);
        let scale = Self::new(
            wanted,
            self.picture.map(|length| length as u32),
            Size { width: self.stage[0], height: self.stage[1] },
        )
        .scale;
        let [x, y] =
            [0, 1].map(|axis| self.in_picture(px)[axis] - (px[axis] - self.stage[axis] / 2.0) / scale);
        [scale, x, y]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pixel_under_the_pointer_stays_there() {
        let transform = |zoom| PictureTransform::new(zoom, [100, 50], Size { width: 400.0, height: 400.0 });
        assert_eq!(
            (transform(None).pixel_at([41.0, 101.0]), transform(None).pixel_at([41.0, 99.0])),
            (Some([10, 0]), None)
        );
        for factor in [3.0, 1000.0] {
            assert_eq!(
                transform(Some(transform(None).zoomed(factor, [141.0, 183.0]))).pixel_at([141.0, 183.0]),
                Some([35, 20])
            );
        }
    }
}
