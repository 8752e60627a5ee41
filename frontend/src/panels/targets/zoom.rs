//! Where a picture lies on a stage that zooms and pans.

const MOST_SCALE: f64 = 128.0;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Lens {
    pub scale: f64,
    /// The place in the picture that is in the middle of the stage.
    centre: [f64; 2],
    picture: [f64; 2],
    stage: [f64; 2],
}

impl Lens {
    /// `zoom` is the scale and the centre.
    pub fn new(zoom: Option<[f64; 3]>, picture: [u32; 2], stage: (f64, f64)) -> Self {
        let picture = picture.map(|it| f64::from(it.max(1)));
        let stage = [stage.0.max(1.0), stage.1.max(1.0)];
        let fitting = (stage[0] / picture[0]).min(stage[1] / picture[1]);
        let [scale, x, y] = zoom.unwrap_or([fitting, picture[0] / 2.0, picture[1] / 2.0]);
        let centre = [x.clamp(0.0, picture[0]), y.clamp(0.0, picture[1])];
        Self { scale: scale.clamp(fitting.min(1.0), fitting.max(MOST_SCALE)), centre, picture, stage }
    }

    pub fn on_stage(&self, place: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|at| self.stage[at] / 2.0 + (place[at] - self.centre[at]) * self.scale)
    }

    fn in_picture(&self, px: [f64; 2]) -> [f64; 2] {
        [0, 1].map(|at| self.centre[at] + (px[at] - self.stage[at] / 2.0) / self.scale)
    }

    /// Counted from the picture's top left.
    pub fn pixel_at(&self, px: [f64; 2]) -> Option<[u32; 2]> {
        let place = self.in_picture(px);
        (0..2).all(|at| (0.0..self.picture[at]).contains(&place[at])).then(|| place.map(|it| it as u32))
    }

    pub fn panned(&self, by_px: [f64; 2]) -> [f64; 3] {
        [self.scale, self.centre[0] - by_px[0] / self.scale, self.centre[1] - by_px[1] / self.scale]
    }

    /// What is under `px` stays there.
    pub fn zoomed(&self, factor: f64, px: [f64; 2]) -> [f64; 3] {
        let wanted = Some([self.scale * factor, 0.0, 0.0]);
        let scale = Self::new(wanted, self.picture.map(|it| it as u32), self.stage.into()).scale;
        let [x, y] = [0, 1].map(|at| self.in_picture(px)[at] - (px[at] - self.stage[at] / 2.0) / scale);
        [scale, x, y]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_pixel_under_the_pointer_stays_there() {
        let lens = |zoom| Lens::new(zoom, [100, 50], (400.0, 400.0));
        assert_eq!(
            (lens(None).pixel_at([41.0, 101.0]), lens(None).pixel_at([41.0, 99.0])),
            (Some([10, 0]), None)
        );
        for factor in [3.0, 1000.0] {
            assert_eq!(
                lens(Some(lens(None).zoomed(factor, [141.0, 183.0]))).pixel_at([141.0, 183.0]),
                Some([35, 20])
            );
        }
    }
}
