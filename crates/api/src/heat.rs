//! The colours of heat maps.

/// From cold at 0 to hot at 1. Its lightness rises all the way, so it reads without colour vision.
pub fn heat(share: f64) -> [u8; 3] {
    const STOPS: [[u8; 3]; 5] =
        [[52, 44, 110], [128, 40, 130], [208, 66, 96], [250, 140, 60], [250, 235, 130]];
    let place = share.clamp(0.0, 1.0) * 4.0;
    let from = place as usize;
    let rest = place.fract();
    [0, 1, 2].map(|at| {
        (f64::from(STOPS[from][at]) * (1.0 - rest) + f64::from(STOPS[(from + 1).min(4)][at]) * rest) as u8
    })
}
