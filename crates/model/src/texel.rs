//! How the bytes of a pixel hold its channels. A format has its Vulkan name, whatever the API.

/// How the bits of a channel stand for a number, in Vulkan's words.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Numbers {
    Unorm,
    Snorm,
    Srgb,
    Uint,
    Sint,
    Ufloat,
    Sfloat,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
struct Channel {
    letter: char,
    shift: u32,
    bits: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Texel {
    /// The channels, in the order R, G, B, A.
    channels: Vec<Channel>,
    pub numbers: Numbers,
    pub bytes: usize,
}

/// Decodes a float that has five bits of exponent and no sign.
fn small_float(bits: u32, fraction_bits: u32) -> f64 {
    let fraction = f64::from(bits & ((1 << fraction_bits) - 1)) / f64::from(1 << fraction_bits);
    match bits >> fraction_bits & 31 {
        0 => fraction * 2f64.powi(-14),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        exponent => (1.0 + fraction) * f64::from(1 << exponent) / 32768.0,
    }
}

/// Decodes a 16-bit float.
pub fn half(bits: u16) -> f64 {
    small_float(bits.into(), 10) * if bits >> 15 == 1 { -1.0 } else { 1.0 }
}

impl Texel {
    /// Parses a format's name. Returns `None` for a format without plain channels: one that is compressed, planar,
    /// scaled, 64-bit, or has a shared exponent.
    pub fn of(format: &str) -> Option<Self> {
        use Numbers::*;
        let (format, is_packed) =
            format.split_once("_PACK").map_or((format, false), |(unpacked, _)| (unpacked, true));
        let (fields, numbers) = format.rsplit_once('_')?;
        let words = [
            ("UNORM", Unorm),
            ("SNORM", Snorm),
            ("SRGB", Srgb),
            ("UINT", Uint),
            ("SINT", Sint),
            ("UFLOAT", Ufloat),
            ("SFLOAT", Sfloat),
        ];
        let (_, numbers) = words.into_iter().find(|(word, _)| *word == numbers)?;

        let fields = fields.replace('_', "");
        let widths = fields
            .split(char::is_alphabetic)
            .skip(1)
            .map(|bits| bits.parse::<u32>().ok().filter(|bits| (1..=32).contains(bits)));
        let mut fields: Vec<_> = fields
            .chars()
            .filter(|letter| letter.is_alphabetic())
            .zip(widths.collect::<Option<Vec<_>>>()?)
            .collect();
        if is_packed {
            fields.reverse();
        }

        let mut channels = Vec::new();
        let mut shift = 0;
        for (letter, bits) in fields {
            channels.extend((letter != 'X').then_some(Channel { letter, shift, bits }));
            shift += bits;
        }

        let fits = |channel: &Channel| match numbers {
            Sfloat => matches!(channel.bits, 16 | 32),
            Ufloat => matches!(channel.bits, 10 | 11),
            _ => channel.bits > 1 || numbers != Snorm,
        };
        let order = |channel: &Channel| "RGBADS".find(channel.letter);
        channels.sort_by_key(order);
        let is_plain = channels.iter().all(|channel| fits(channel) && order(channel).is_some())
            && (1..=4).contains(&channels.len());
        (is_plain && shift % 8 == 0 && shift <= 128).then_some(Self {
            channels,
            numbers,
            bytes: shift as usize / 8,
        })
    }

    pub fn letters(&self) -> String {
        self.channels.iter().map(|channel| channel.letter).collect()
    }

    /// Decodes a pixel into the values of its channels, with zeros beyond the last. sRGB stays as it is stored.
    pub fn values(&self, bytes: &[u8]) -> [f64; 4] {
        let mut word = [0; 16];
        let mut values = [0.0; 4];
        word[..self.bytes].copy_from_slice(&bytes[..self.bytes]);
        for (value, &Channel { shift, bits, .. }) in values.iter_mut().zip(&self.channels) {
            let max_raw = u32::MAX >> (32 - bits);
            let raw = (u128::from_le_bytes(word) >> shift) as u32 & max_raw;
            let signed = f64::from((raw << (32 - bits)).cast_signed() >> (32 - bits));
            *value = match self.numbers {
                Numbers::Unorm | Numbers::Srgb => f64::from(raw) / f64::from(max_raw),
                Numbers::Snorm => (signed / f64::from(max_raw >> 1)).max(-1.0),
                Numbers::Uint => raw.into(),
                Numbers::Sint => signed,
                Numbers::Ufloat => small_float(raw, bits - 5),
                Numbers::Sfloat if bits == 16 => half(raw as u16),
                Numbers::Sfloat => f32::from_bits(raw).into(),
            };
        }
        values
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_layout_gives_its_channels_in_one_order() {
        for (format, word, letters, values) in [
            ("B8G8R8A8_SRGB", 0xff00_33ffu64, "RGBA", [0.0, 0.2, 1.0, 1.0]),
            ("A2B10G10R10_UINT_PACK32", 3 << 30 | 7 << 20 | 5 << 10 | 1023, "RGBA", [1023.0, 5.0, 7.0, 3.0]),
            (
                "B10G11R11_UFLOAT_PACK32",
                (31 << 5) << 22 | (16 << 6 | 32) << 11 | 15 << 6,
                "RGB",
                [1.0, 3.0, f64::INFINITY, 0.0],
            ),
            ("R5G6B5_UNORM_PACK16", 0xf800, "RGB", [1.0, 0.0, 0.0, 0.0]),
            ("R16G16_SFLOAT", 0x0001_c100, "RG", [-2.5, 2f64.powi(-24), 0.0, 0.0]),
            ("R8G8_SNORM", 0x7f80, "RG", [-1.0, 1.0, 0.0, 0.0]),
            ("R32G32_SINT", 0x7fff_ffff_ffff_fffe, "RG", [-2.0, 2_147_483_647.0, 0.0, 0.0]),
            ("X8_D24_UNORM_PACK32", 0x12ff_ffff, "D", [1.0, 0.0, 0.0, 0.0]),
            ("S8_UINT", 9, "S", [9.0, 0.0, 0.0, 0.0]),
        ] {
            let texel = Texel::of(format).unwrap();
            assert_eq!((&*texel.letters(), texel.values(&word.to_le_bytes())), (letters, values), "{format}");
        }
        for format in [
            "E5B9G9R9_UFLOAT_PACK32",
            "R64_UINT",
            "R8G8_USCALED",
            "BC7_SRGB_BLOCK",
            "G8_B8R8_2PLANE_420_UNORM",
            "_UINT",
            "",
        ] {
            assert_eq!(Texel::of(format), None, "{format}");
        }
    }
}
