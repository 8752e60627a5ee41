//! Turns a target's values into a picture for a screen.

use ergscope_api::heat;
use ergscope_api::targets::{LookQuery, Show};
use ergscope_model::texel::Numbers;

use super::snapshots::{TargetImage, TargetSnapshots};

/// The colour of a pixel with a channel that is not a number.
const NOT_A_NUMBER: [u8; 3] = [0, 255, 255];
/// The tint of the pixels that selected ergs changed.
const MARK: [u8; 3] = [255, 0, 255];

/// For red, green and blue, the position of the channel that it shows. One alone is grey.
fn channels(history: &TargetSnapshots, show: Show) -> [Option<usize>; 3] {
    let letters = history.texel.letters();
    match show {
        _ if letters.len() == 1 => [Some(0); 3],
        Show::Colour | Show::Changes => ['R', 'G', 'B'].map(|letter| letters.find(letter)),
        one => [letters.find(&one.word().to_uppercase()); 3],
    }
}

/// The least and the greatest finite value that is shown, and what is black and white.
pub fn ranges(
    history: &TargetSnapshots,
    image: &TargetImage,
    look: &LookQuery,
) -> (Option<[f64; 2]>, [f64; 2]) {
    let shown = channels(history, look.show);
    let is_depth = history.texel.letters() == "D";
    let widen = |range: &mut Option<[f64; 2]>, value: f64| {
        *range = Some(range.map_or([value; 2], |[low, high]| [low.min(value), high.max(value)]))
    };
    let mut extremes = None;
    let mut inner = None;
    let mut last = &[][..];
    // A pixel that equals the one before it cannot widen a range.
    for pixel in
        image.pixels.chunks(history.texel.bytes).filter(|&pixel| std::mem::replace(&mut last, pixel) != pixel)
    {
        let values = history.texel.values(pixel);
        for value in shown.iter().flatten().map(|&channel| values[channel]).filter(|value| value.is_finite())
        {
            widen(&mut extremes, value);
            // The cleared far plane would leave no contrast for the rest.
            if value != 0.0 && value != 1.0 {
                widen(&mut inner, value);
            }
        }
    }
    let [black, white] = match history.texel.numbers {
        _ if is_depth => inner.filter(|[low, high]| low < high).unwrap_or([0.0, 1.0]),
        Numbers::Uint | Numbers::Sint => {
            extremes.map_or([0.0, 1.0], |[low, high]| [low.min(0.0), high.max(1.0)])
        }
        Numbers::Snorm => [-1.0, 1.0],
        _ => [0.0, 1.0],
    };
    (extremes, [look.black.unwrap_or(black), look.white.unwrap_or(white)])
}

/// Encodes the image as a PNG, with the top row first.
pub fn png(
    history: &TargetSnapshots,
    image: &TargetImage,
    look: &LookQuery,
) -> Result<Vec<u8>, png::EncodingError> {
    let shown = channels(history, look.show);
    let (_, [black, white]) = ranges(history, image, look);
    // Colours in floats are linear light, and the others are shown as they are stored.
    let is_linear = matches!(history.texel.numbers, Numbers::Sfloat | Numbers::Ufloat)
        && history.texel.letters() != "D"
        && look.show != Show::Alpha;
    let level = |value: f64| {
        let share = if white == black {
            f64::from(value > black)
        } else {
            ((value - black) / (white - black)).clamp(0.0, 1.0)
        };
        // This is the transfer function of sRGB.
        let encoded = match share {
            _ if !is_linear => share,
            ..=0.003_130_8 => 12.92 * share,
            _ => 1.055 * share.powf(1.0 / 2.4) - 0.055,
        };
        (255.0 * encoded).round() as u8
    };
    let max_changes = image.changes.iter().copied().max().unwrap_or(0).max(2);
    let colour = |pixel: usize| {
        if look.show == Show::Changes {
            return image.changes[pixel]
                .checked_sub(1)
                .map_or([0; 3], |more| heat(f64::from(more) / f64::from(max_changes - 1)));
        }
        let values = history.texel.values(&image.pixels[pixel * history.texel.bytes..]);
        let values = shown.map(|channel| channel.map_or(black, |channel| values[channel]));
        if values.iter().any(|value| value.is_nan()) { NOT_A_NUMBER } else { values.map(level) }
    };
    let width = history.target.width as usize;
    let height = history.target.height as usize;
    let has_marks = look.highlight && image.is_marked.contains(&true);
    let mut data = Vec::with_capacity(3 * width * height);
    for y in (0..height).map(|row| if history.target.bottom_up { height - 1 - row } else { row }) {
        for pixel in y * width..(y + 1) * width {
            let rgb = colour(pixel);
            // A marked pixel gets a quarter of the tint, and the others are dimmed to a third.
            data.extend(match image.is_marked[pixel] {
                _ if !has_marks => rgb,
                true => [0, 1, 2].map(|channel| rgb[channel] - rgb[channel] / 4 + MARK[channel] / 4),
                false => rgb.map(|level| level / 3),
            });
        }
    }
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, history.target.width, history.target.height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&data)?;
    writer.finish().map(|()| bytes)
}
