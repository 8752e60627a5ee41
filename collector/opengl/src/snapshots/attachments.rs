//! Lists and reads the attachments of a framebuffer, and leaves all state as it was.

use std::ffi::{CStr, c_void};

use crate::gl::{self, Gl, call, functions};
use crate::group::{Group, Kind};
use crate::symbols::Address;

const DRAW_FRAMEBUFFER: u32 = 0x8CA9;
const COMPLETE: u32 = 0x8CD5;
const READ_BUFFER: u32 = 0x0C02;
const BACK: u32 = 0x0405;
const TEXTURE: u32 = 0x1702;
const RENDERBUFFER: u32 = 0x8D41;
const PIXEL_PACK_BUFFER: u32 = 0x88EB;
const FRAMEBUFFER_SRGB: u32 = 0x8DB9;
const UNSIGNED_BYTE: u32 = 0x1401;
const INT: u32 = 0x1404;
const UNSIGNED_INT: u32 = 0x1405;
const FLOAT: u32 = 0x1406;
const HALF_FLOAT: u32 = 0x140B;
const NORMALISED: u32 = 0x8C17;
const COMPONENT_TYPE: u32 = 0x8211;
const DEPTH_SIZE: u32 = 0x8216;
/// Alignment, row length, skipped rows, skipped pixels, and outside OpenGL ES the order of bytes.
const PACKING: [(u32, u32); 5] = [(0x0D05, 1), (0x0D02, 0), (0x0D03, 0), (0x0D04, 0), (0x0D00, 0)];
const CLAMP_READ_COLOR: u32 = 0x891C;
/// What the compatibility profile does to pixels that are read, with the values that leave them alone: the maps of
/// colours and stencil, the shift and offset of stencil, and a scale and a bias for each channel and for depth.
const TRANSFER: [(u32, f32); 14] = [
    (0x0D10, 0.0),
    (0x0D11, 0.0),
    (0x0D12, 0.0),
    (0x0D13, 0.0),
    (0x0D14, 1.0),
    (0x0D15, 0.0),
    (0x0D18, 1.0),
    (0x0D19, 0.0),
    (0x0D1A, 1.0),
    (0x0D1B, 0.0),
    (0x0D1C, 1.0),
    (0x0D1D, 0.0),
    (0x0D1E, 1.0),
    (0x0D1F, 0.0),
];
const LONGEST_SIDE: u32 = 16_384;

functions! {
    bind "glBindFramebuffer" (u32, u32);
    status "glCheckFramebufferStatus" (u32) -> u32;
    attachment "glGetFramebufferAttachmentParameteriv" (u32, u32, u32, *mut i32);
    read_buffer "glReadBuffer" (u32);
    store "glPixelStorei" (u32, u32);
    floats "glGetFloatv" (u32, *mut f32);
    transfer "glPixelTransferf" (u32, f32);
    clamp "glClampColor" (u32, u32);
    read "glReadPixels" (u32, u32, u32, u32, u32, u32, *mut c_void);
}

#[derive(Clone, Copy)]
pub struct Calls(Functions);

impl Calls {
    pub fn load(find: fn(&CStr) -> Address) -> Self {
        Self(Functions::load(find, ""))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Profile {
    Es,
    Core,
    Compatibility,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Aspect {
    Colour,
    Depth,
    Stencil,
}

/// Tells one target from another.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    kind: u32,
    /// For the default framebuffer, its buffer.
    object: u32,
    aspect: Aspect,
    level: u32,
    layer: u32,
    /// The error says why it cannot be read.
    pub reading: Result<Reading, &'static str>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Reading {
    layout: u32,
    numbers: u32,
    /// The size of a pixel as the driver returns it. OpenGL ES returns four channels, whatever the target has.
    read_bytes: usize,
    pub pixel_bytes: usize,
    /// The format of the pixels that are kept, which may be wider than the target's own.
    pub format: String,
    pub own_format: String,
}

/// The Vulkan name of a colour format, from the bits of its red, green, blue and alpha and a word such as `UNORM`.
fn format_name(bits: [u32; 4], numbers: &str) -> String {
    match bits {
        [11, 11, 10, 0] => "B10G11R11_UFLOAT_PACK32".to_owned(),
        [9, 9, 9, 0] => "E5B9G9R9_UFLOAT_PACK32".to_owned(),
        [10, 10, 10, 2] => format!("A2B10G10R10_{numbers}_PACK32"),
        _ => {
            let channels = "RGBA".chars().zip(bits).filter(|&(_, bits)| bits > 0);
            let fields: String = channels.map(|(letter, bits)| format!("{letter}{bits}")).collect();
            let is_packed = !bits[0].is_multiple_of(8) && bits.iter().sum::<u32>() == 16;
            format!("{fields}_{numbers}{}", if is_packed { "_PACK16" } else { "" })
        }
    }
}

pub struct Attachment {
    pub key: Key,
    point: u32,
}

impl Key {
    pub fn name(&self, group: &Group) -> String {
        let aspect = ["colour", "depth", "stencil"][self.aspect as usize];
        let label = |kind, word| {
            group
                .label(kind, self.object)
                .map_or_else(|| format!("{word} {}", self.object), |it| it.to_string())
        };
        let (name, is_plain) = match self.kind {
            TEXTURE => (label(Kind::Texture, "Texture"), self.aspect != Aspect::Stencil),
            RENDERBUFFER => (label(Kind::Renderbuffer, "Renderbuffer"), self.aspect != Aspect::Stencil),
            _ => ("Default framebuffer".to_owned(), self.aspect == Aspect::Colour),
        };
        let parts = [
            Some(name),
            (!is_plain).then(|| aspect.to_owned()),
            (self.level > 0).then(|| format!("level {}", self.level)),
            (self.layer > 0).then(|| format!("layer {}", self.layer)),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }
}

/// A framebuffer that is bound for reading. Dropping this undoes that.
pub struct Reader<'a> {
    gl: &'a Gl,
    calls: Calls,
    is_es: bool,
    framebuffer: u32,
    /// The program's framebuffers for drawing and reading, its pack buffer and its packing.
    bound: [u32; 3],
    packing: Vec<(u32, u32)>,
    transfer: Vec<(u32, f32)>,
    clamp: Option<u32>,
    read_buffer: u32,
    was_srgb: bool,
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        let Self { calls, bound: [draw, read, pack], .. } = *self;
        call!(calls.read_buffer(self.read_buffer));
        call!(calls.bind(DRAW_FRAMEBUFFER, draw));
        call!(calls.bind(gl::READ_FRAMEBUFFER, read));
        self.gl.bind_buffer(PIXEL_PACK_BUFFER, pack);
        self.packing.iter().for_each(|&(state, value)| _ = call!(calls.store(state, value)));
        self.transfer.iter().for_each(|&(state, value)| _ = call!(calls.transfer(state, value)));
        self.clamp.and_then(|value| call!(calls.clamp(CLAMP_READ_COLOR, value)));
        self.was_srgb.then(|| self.gl.switch(FRAMEBUFFER_SRGB, true));
    }
}

impl<'a> Reader<'a> {
    /// The context has OpenGL 3.0 or OpenGL ES 3.0.
    pub fn new(gl: &'a Gl, calls: Calls, profile: Profile, framebuffer: u32) -> Self {
        let is_es = profile == Profile::Es;
        let transfer =
            TRANSFER.iter().filter(|_| profile == Profile::Compatibility).filter_map(|&(state, own)| {
                let mut before = own;
                call!(calls.floats(state, &mut before));
                (before != own).then(|| call!(calls.transfer(state, own))).map(|_| (state, before))
            });
        // By default only normalised colours are clamped, which changes nothing.
        let clamp = (!is_es).then(|| gl.integer(CLAMP_READ_COLOR)).filter(|&is_on| is_on == 1);
        clamp.and_then(|_| call!(calls.clamp(CLAMP_READ_COLOR, 0)));
        let bound = [0x8CA6, 0x8CAA, gl::PIXEL_PACK_BUFFER_BINDING].map(|state| gl.integer(state));
        let packing = PACKING[..if is_es { 4 } else { 5 }].iter().map(|&(state, own)| {
            let before = gl.integer(state);
            call!(calls.store(state, own));
            (state, before)
        });
        [DRAW_FRAMEBUFFER, gl::READ_FRAMEBUFFER]
            .into_iter()
            .for_each(|target| _ = call!(calls.bind(target, framebuffer)));
        gl.bind_buffer(PIXEL_PACK_BUFFER, 0);
        let was_srgb = !is_es && gl.is_enabled(FRAMEBUFFER_SRGB);
        was_srgb.then(|| gl.switch(FRAMEBUFFER_SRGB, false));
        Self {
            gl,
            calls,
            is_es,
            framebuffer,
            bound,
            packing: packing.collect(),
            transfer: transfer.collect(),
            clamp,
            read_buffer: gl.integer(READ_BUFFER),
            was_srgb,
        }
    }

    fn ask(&self, point: u32, property: u32) -> u32 {
        let calls = self.calls;
        let mut value = 0;
        call!(calls.attachment(DRAW_FRAMEBUFFER, point, property, &mut value));
        value as u32
    }

    fn colour(&self, point: u32) -> Result<Reading, &'static str> {
        let bits = [0x8212, 0x8213, 0x8214, 0x8215].map(|channel| self.ask(point, channel));
        let most = bits.into_iter().max().unwrap_or(0);
        let is_srgb = self.ask(point, 0x8210) == 0x8C40;
        let component_type = self.ask(point, COMPONENT_TYPE);
        let (numbers, bytes, word) = match component_type {
            _ if bits[0] == 0 => return Err("its format has no red, and is not supported"),
            NORMALISED if most <= 8 => (UNSIGNED_BYTE, 1, if is_srgb { "SRGB" } else { "UNORM" }),
            NORMALISED if self.is_es => return Err("OpenGL ES would cut its format to 8 bits"),
            FLOAT if most <= 16 && !self.is_es => (HALF_FLOAT, 2, "SFLOAT"),
            FLOAT | NORMALISED => (FLOAT, 4, "SFLOAT"),
            INT => (INT, 4, "SINT"),
            UNSIGNED_INT => (UNSIGNED_INT, 4, "UINT"),
            _ => return Err("its signed normalised format is not supported"),
        };
        let own_word = if component_type == NORMALISED && word == "SFLOAT" { "UNORM" } else { word };
        let count = 1 + bits.iter().rposition(|&it| it > 0).unwrap_or(0);
        let read_count = if self.is_es { 4 } else { count };
        let layouts = if matches!(numbers, INT | UNSIGNED_INT) {
            [0x8D94, 0x8228, 0x8D98, 0x8D99]
        } else {
            [0x1903, 0x8227, 0x1907, 0x1908]
        };
        let kept_bits = std::array::from_fn(|channel| if channel < count { 8 * bytes as u32 } else { 0 });
        Ok(Reading {
            layout: layouts[read_count - 1],
            numbers,
            read_bytes: read_count * bytes,
            pixel_bytes: count * bytes,
            format: format_name(kept_bits, word),
            own_format: format_name(bits, own_word),
        })
    }

    /// As in Vulkan, the stencil beside it is a target of its own.
    fn depth_format(&self, point: u32) -> String {
        match (self.ask(point, DEPTH_SIZE), self.ask(point, COMPONENT_TYPE)) {
            (_, FLOAT) => "D32_SFLOAT".to_owned(),
            (24, _) => "X8_D24_UNORM_PACK32".to_owned(),
            (bits, _) => format!("D{bits}_UNORM"),
        }
    }

    fn attachment(&self, point: u32, aspect: Aspect) -> Option<Attachment> {
        let kind = Some(self.ask(point, 0x8CD0)).filter(|&kind| kind != 0)?;
        let of_texture = |property| if kind == TEXTURE { self.ask(point, property) } else { 0 };
        let plain = |layout, numbers, pixel_bytes, format: &str, own_format| {
            Ok(Reading {
                layout,
                numbers,
                read_bytes: pixel_bytes,
                pixel_bytes,
                format: format.into(),
                own_format,
            })
        };
        let reading = match aspect {
            Aspect::Depth | Aspect::Stencil
                if self.ask(point, if aspect == Aspect::Depth { DEPTH_SIZE } else { 0x8217 }) == 0 =>
            {
                return None;
            }
            _ if self.framebuffer != 0 && self.gl.integer(0x80A8) > 0 => {
                Err("a multisampled framebuffer cannot be read")
            }
            Aspect::Colour => self.colour(point),
            _ if self.is_es => Err("OpenGL ES cannot read depth or stencil"),
            Aspect::Depth => plain(0x1902, FLOAT, 4, "D32_SFLOAT", self.depth_format(point)),
            Aspect::Stencil => plain(0x1901, UNSIGNED_BYTE, 1, "S8_UINT", "S8_UINT".to_owned()),
        };
        // The six faces of a cube map count as layers.
        let layer = of_texture(0x8CD4) + of_texture(0x8CD3).saturating_sub(0x8515);
        let object = if self.framebuffer == 0 { point } else { self.ask(point, 0x8CD1) };
        Some(Attachment {
            key: Key { kind, object, aspect, level: of_texture(0x8CD2), layer, reading },
            point,
        })
    }

    /// Those that it draws to. An incomplete framebuffer has none.
    pub fn attachments(&self) -> Vec<Attachment> {
        let calls = self.calls;
        if call!(calls.status(DRAW_FRAMEBUFFER)) != Some(COMPLETE) {
            return Vec::new();
        }
        let buffers =
            (0..self.gl.integer(0x8824)).map(|index| self.gl.integer(0x8825 + index)).filter(|&it| it != 0);
        let colours = buffers.map(|buffer| match buffer {
            _ if self.framebuffer != 0 || self.is_es => buffer,
            // Of the several that a name such as BACK stands for, the left one. A surface may have a front alone.
            BACK | 0x0408 if self.ask(0x0402, 0x8CD0) != 0 => 0x0402,
            0x0400..=0x0403 => buffer,
            _ => 0x0400,
        });
        let [depth, stencil] = if self.framebuffer == 0 { [0x1801, 0x1802] } else { [0x8D00, 0x8D20] };
        let all = colours
            .map(|point| (point, Aspect::Colour))
            .chain([(depth, Aspect::Depth), (stencil, Aspect::Stencil)]);
        all.filter_map(|(point, aspect)| self.attachment(point, aspect)).collect()
    }

    pub fn samples(&self) -> u32 {
        self.gl.integer(0x80A9).max(1)
    }

    /// Pixels beyond the attachment stay as `filler`. Rows lie `width` apart.
    pub fn read(&self, it: &Attachment, reading: &Reading, [width, height]: [u32; 2], filler: u8) -> Vec<u8> {
        let calls = self.calls;
        let mut pixels = vec![filler; width as usize * height as usize * reading.read_bytes];
        if it.key.aspect == Aspect::Colour {
            call!(calls.read_buffer(it.point));
        }
        call!(calls.read(0, 0, width, height, reading.layout, reading.numbers, pixels.as_mut_ptr().cast()));
        if reading.read_bytes == reading.pixel_bytes {
            return pixels;
        }
        pixels.chunks(reading.read_bytes).flat_map(|pixel| &pixel[..reading.pixel_bytes]).copied().collect()
    }

    /// OpenGL does not tell the size of a window, nor before 4.5 that of a texture of unknown kind. But drivers leave
    /// the memory alone for pixels outside. Where one does not, the viewport stands in.
    pub fn size(&self, it: &Attachment, reading: &Reading) -> [u32; 2] {
        let viewport = self.gl.integers(gl::VIEWPORT);
        [0, 1].map(|axis| {
            let line = if axis == 0 { [LONGEST_SIDE + 1, 1] } else { [1, LONGEST_SIDE + 1] };
            let [dark, light] = [0, 255].map(|filler| self.read(it, reading, line, filler));
            let outside = dark.iter().zip(light).position(|(a, b)| *a != b);
            outside.map_or((viewport[axis] + viewport[axis + 2]).clamp(0, LONGEST_SIDE as i32) as u32, |at| {
                (at / reading.pixel_bytes) as u32
            })
        })
    }
}
