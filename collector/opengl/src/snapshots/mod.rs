//! `--snapshots`: reads the attachments after each erg of one frame, and keeps the tiles that have changed.

mod attachments;

use std::ffi::CStr;
use std::sync::Arc;

use attachments::{Attachment, Calls, Key, Profile, Reader};
use ergscope_model::targets::{Cause, MOST_TARGET_BYTES, TILE};
use ergscope_probe::snapshots;
use ergscope_protocol::snapshots::{BatchSnapshots, OVER_BUDGET, Snapshot, Target};
use rustc_hash::FxHashMap;

use crate::device::Device;
use crate::gl::{self, Gl};
use crate::group::Group;
use crate::symbols::Address;

/// A target as its last snapshot left it.
struct Mirror {
    target: Arc<Target>,
    pixels: Vec<u8>,
}

/// An erg that is about to run.
pub struct Erg<'a> {
    pub gl: &'a Gl,
    pub group: &'a Group,
    pub framebuffer: u32,
    /// Among those of its batch.
    pub position: u32,
    /// Why no call may be made now.
    pub muted: Option<&'static str>,
}

pub struct Taker {
    calls: Calls,
    profile: Profile,
    is_able: bool,
    epoch: u64,
    /// `None` once the budget has run out.
    bytes_left: Option<u64>,
    mirrors: FxHashMap<Key, Mirror>,
    /// The targets of the last erg, if it had snapshots.
    seen: Vec<Key>,
    /// The framebuffer and the position of the erg that is running.
    running: Option<(u32, u32)>,
    /// Of the open batch.
    pub taken: Option<Box<BatchSnapshots>>,
}

impl Mirror {
    /// The tiles in which `now` differs, padded with zeros.
    fn update(&mut self, now: Vec<u8>, pixel_bytes: usize) -> Vec<(u32, Vec<u8>)> {
        let [width, height] = self.target.size.map(|it| it as usize);
        let [columns, rows] = self.target.tiles();
        let before = std::mem::replace(&mut self.pixels, now);
        let side = TILE as usize;
        let tile = |number: u32| {
            let [x, y] = [number % columns, number / columns].map(|it| it as usize * side);
            let line =
                |y: usize| (y * width + x) * pixel_bytes..(y * width + width.min(x + side)) * pixel_bytes;
            let lines = (y..height.min(y + side)).map(line);
            lines.clone().find(|line| before[line.clone()] != self.pixels[line.clone()])?;
            let mut pixels = vec![0; side * side * pixel_bytes];
            for (row, line) in pixels.chunks_mut(side * pixel_bytes).zip(lines) {
                row[..line.len()].copy_from_slice(&self.pixels[line]);
            }
            Some((number, pixels))
        };
        (0..columns * rows).filter_map(tile).collect()
    }
}

impl Taker {
    /// For the current context. `None` without `--snapshots`.
    pub fn new(device: &Device, find: fn(&CStr) -> Address) -> Option<Self> {
        let text = snapshots::budget_bytes().map(|_| device.gl.string(gl::VERSION))?;
        let (is_es, version, _) = crate::device::parse_version(&text)?;
        let (epoch, bytes_left, mirrors, seen, running, taken) = Default::default();
        Some(Self {
            calls: Calls::load(find),
            profile: match (is_es, device.has_fixed_function) {
                (true, _) => Profile::Es,
                (_, true) => Profile::Compatibility,
                _ => Profile::Core,
            },
            is_able: version >= (3, 0),
            epoch,
            bytes_left,
            mirrors,
            seen,
            running,
            taken,
        })
    }

    fn shoot(
        &mut self,
        reader: &Reader,
        group: &Group,
        it: &Attachment,
        erg: u32,
        cause: Cause,
    ) -> Option<()> {
        let taken = self.taken.as_mut()?;
        let left = self.bytes_left?;
        let mut lack = |why| taken.missing.target(&it.key.name(group), why);
        let reading = it.key.reading.as_ref().map_err(|why| lack(why)).ok()?;
        let known = self.mirrors.get(&it.key).map(|mirror| mirror.target.size);
        let size = known.filter(|_| cause == Cause::Erg).unwrap_or_else(|| reader.size(it, reading));
        let bytes = size[0] as usize * size[1] as usize * reading.pixel_bytes;
        if !(1..=MOST_TARGET_BYTES).contains(&(bytes as u64)) {
            lack("it is empty, or larger than 512 MiB");
            return None;
        }
        if known != Some(size) {
            let target = Arc::new(Target {
                id: ergscope_probe::new_id(),
                name: it.key.name(group),
                format: reading.format.clone(),
                own_format: Some(reading.own_format.clone()).filter(|own| *own != reading.format),
                size,
                samples: reader.samples(),
                bottom_up: true,
            });
            self.mirrors.insert(it.key.clone(), Mirror { target, pixels: vec![0; bytes] });
        }
        let mirror = self.mirrors.get_mut(&it.key)?;
        let tiles = mirror.update(reader.read(it, reading, size, 0), reading.pixel_bytes);
        self.bytes_left = left.checked_sub(tiles.iter().map(|it| it.1.len() as u64).sum());
        let is_news =
            cause == Cause::Erg || !tiles.is_empty() || known != Some(size) || !self.seen.contains(&it.key);
        let tiles = tiles.into_iter().map(|(tile, pixels)| (tile, pixels.into())).collect();
        match self.bytes_left {
            Some(_) if !is_news => {}
            Some(_) => {
                taken.snapshots.push(Snapshot { erg, target: Arc::clone(&mirror.target), cause, tiles })
            }
            None => taken.missing.add(OVER_BUDGET.into(), 1),
        }
        Some(())
    }

    /// `erg` is `None` for one that draws to no framebuffer, and `open` are the passes around it. Returns the pixel at which
    /// it is to be tested. [`Taker::end`] follows the erg.
    #[inline(never)]
    pub fn begin<'a>(&mut self, erg: Option<Erg>, open: impl Iterator<Item = &'a str>) -> Option<[u32; 2]> {
        let seen = std::mem::take(&mut self.seen);
        let Some((wish, true)) = snapshots::current_request(0) else {
            self.mirrors.clear();
            return None;
        };
        let erg = erg.filter(|_| wish.takes(open))?;
        let epoch = snapshots::claim(true)?;
        if std::mem::replace(&mut self.epoch, epoch) != epoch {
            self.bytes_left = snapshots::budget_bytes();
            self.mirrors = FxHashMap::default();
        }
        let taken =
            self.taken.get_or_insert_with(|| BatchSnapshots { epoch, ..BatchSnapshots::default() }.into());
        if let Some(why) = erg.muted.or((!self.is_able).then_some("their context is older than version 3.0"))
        {
            taken.missing.erg(why);
            return None;
        }
        self.bytes_left?;
        let reader = Reader::new(erg.gl, self.calls, self.profile, erg.framebuffer);
        // Also right after another erg: an upload may have come between them.
        self.seen = seen;
        for it in reader.attachments() {
            self.shoot(&reader, erg.group, &it, erg.position, Cause::Earlier);
        }
        self.seen.clear();
        self.running = Some((erg.framebuffer, erg.position));
        wish.pixel
    }

    #[inline(never)]
    pub fn end(&mut self, gl: &Gl, group: &Group) {
        let Some((framebuffer, position)) = self.running.take() else { return };
        let reader = Reader::new(gl, self.calls, self.profile, framebuffer);
        for it in reader.attachments() {
            self.shoot(&reader, group, &it, position, Cause::Erg);
            self.seen.push(it.key);
        }
        self.taken.iter_mut().for_each(|taken| taken.read_ns = ergscope_platform::now_ns());
    }
}
