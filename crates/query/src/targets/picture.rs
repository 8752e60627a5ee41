//! Turns a target's values into a picture for a screen.

use ergscope_api::heat;
use ergscope_api::targets::{LookQuery, Show};
use ergscope_model::texel::Numbers;

use super::film::{Film, Still};

const NOT_A_NUMBER: [u8; 3] = [0, 255, 255];
const MARK: [u8; 3] = [255, 0, 255];

/// For red, green and blue, the position of the channel that it shows. One alone is grey.
fn channels(film: &Film, show: Show) -> [Option<usize>; 3] {
    let letters = film.texel.letters();
    match show {
        _ if letters.len() == 1 => [Some(0); 3],
        Show::Colour | Show::Changes => ['R', 'G', 'B'].map(|letter| letters.find(letter)),
        one => [letters.find(&one.word().to_uppercase()); 3],
    }
}

/// The least and the greatest finite value that is shown, and what is black and white.
pub fn ranges(film: &Film, still: &Still, look: &LookQuery) -> (Option<[f64; 2]>, [f64; 2]) {
    let shown = channels(film, look.show);
    let is_depth = film.texel.letters() == "D";
    let widen = |range: &mut Option<[f64; 2]>, it: f64| {
        *range = Some(range.map_or([it; 2], |[low, high]| [low.min(it), high.max(it)]))
    };
    let mut all = None;
    let mut inner = None;
    let mut last = &[][..];
    for pixel in still.pixels.chunks(film.texel.bytes).filter(|&it| std::mem::replace(&mut last, it) != it) {
        let values = film.texel.values(pixel);
        for value in shown.iter().flatten().map(|&at| values[at]).filter(|it| it.is_finite()) {
            widen(&mut all, value);
            // The cleared far plane would leave no contrast for the rest.
            if value != 0.0 && value != 1.0 {
                widen(&mut inner, value);
            }
        }
    }
    let [black, white] = match film.texel.numbers {
        _ if is_depth => inner.filter(|[low, high]| low < high).unwrap_or([0.0, 1.0]),
        Numbers::Uint | Numbers::Sint => all.map_or([0.0, 1.0], |[low, high]| [low.min(0.0), high.max(1.0)]),
        Numbers::Snorm => [-1.0, 1.0],
        _ => [0.0, 1.0],
    };
    (all, [look.black.unwrap_or(black), look.white.unwrap_or(white)])
}

/// A PNG, with the top row first.
pub fn png(film: &Film, still: &Still, look: &LookQuery) -> Result<Vec<u8>, png::EncodingError> {
    let shown = channels(film, look.show);
    let (_, [black, white]) = ranges(film, still, look);
    // Colours in floats are linear light, and the others are shown as they are stored.
    let is_light = matches!(film.texel.numbers, Numbers::Sfloat | Numbers::Ufloat)
        && film.texel.letters() != "D"
        && look.show != Show::Alpha;
    let level = |value: f64| {
        let share = if white == black {
            f64::from(value > black)
        } else {
            ((value - black) / (white - black)).clamp(0.0, 1.0)
        };
        let encoded = match share {
            _ if !is_light => share,
            ..=0.003_130_8 => 12.92 * share,
            _ => 1.055 * share.powf(1.0 / 2.4) - 0.055,
        };
        (255.0 * encoded).round() as u8
    };
    let most = still.changes.iter().copied().max().unwrap_or(0).max(2);
    let colour = |at: usize| {
        if look.show == Show::Changes {
            return still.changes[at]
                .checked_sub(1)
                .map_or([0; 3], |more| heat(f64::from(more) / f64::from(most - 1)));
        }
        let values = film.texel.values(&still.pixels[at * film.texel.bytes..]);
        let values = shown.map(|channel| channel.map_or(black, |at| values[at]));
        if values.iter().any(|it| it.is_nan()) { NOT_A_NUMBER } else { values.map(level) }
    };
    let width = film.target.width as usize;
    let height = film.target.height as usize;
    let has_marks = look.highlight && still.is_marked.contains(&true);
    let mut data = Vec::with_capacity(3 * width * height);
    for y in (0..height).map(|row| if film.target.bottom_up { height - 1 - row } else { row }) {
        for at in y * width..(y + 1) * width {
            let own = colour(at);
            data.extend(match still.is_marked[at] {
                _ if !has_marks => own,
                true => [0, 1, 2].map(|it| own[it] - own[it] / 4 + MARK[it] / 4),
                false => own.map(|it| it / 3),
            });
        }
    }
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, film.target.width, film.target.height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&data)?;
    writer.finish().map(|()| bytes)
}
