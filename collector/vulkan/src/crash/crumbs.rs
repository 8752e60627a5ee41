//! Breadcrumbs: wherever a timestamp stands, the GPU also writes how many ergs of its command buffer lie behind it.

use std::sync::Arc;

use ergscope_model::crash::Progress;
use parking_lot::Mutex;
use vulkanalia_sys::{self as vk, PipelineStageFlags as Stage};

use crate::device::Device;
use crate::memory::HostBuffer;
use crate::plan::Run;
use crate::recorded::Recorded;

const CELL_BYTES: u64 = 8;
const BLOCK_CELLS: u64 = 8192;

pub type FreeCells = Arc<Mutex<Vec<(HostBuffer, u64)>>>;

/// Two numbers: the last that the start of the pipeline has passed, and the last that its end has.
pub struct Cell {
    place: (HostBuffer, u64),
    home: FreeCells,
}

impl Drop for Cell {
    fn drop(&mut self) {
        self.home.lock().push(self.place);
    }
}

impl Cell {
    /// `None` without `--crash-report`, or without memory.
    pub fn take(device: &Device) -> Option<Self> {
        let home = Arc::clone(&device.watch.as_ref()?.free_cells);
        let place = home.lock().pop();
        let place = place.or_else(|| {
            let block = HostBuffer::new(device, BLOCK_CELLS * CELL_BYTES).ok()?;
            home.lock().extend((1..BLOCK_CELLS).map(|number| (block, number * CELL_BYTES)));
            Some((block, 0))
        })?;
        Some(Self { place, home })
    }

    fn numbers(&self) -> *mut [u32; 2] {
        self.place.0.mapped.as_ptr().wrapping_add(self.place.1 as usize).cast()
    }

    /// # Safety
    /// The device is live.
    pub unsafe fn read(&self) -> [u32; 2] {
        // SAFETY: by the contract above, the memory is mapped.
        unsafe { self.numbers().read_volatile() }
    }

    /// # Safety
    /// The device is live, and no pending command writes the cell.
    pub unsafe fn clear(&self) {
        // SAFETY: by the contract above.
        unsafe { self.numbers().write_volatile([0; 2]) }
    }

    /// # Safety
    /// `buffer` is recording, and is outside a render pass unless the device has markers.
    pub unsafe fn write(&self, device: &Device, buffer: vk::CommandBuffer, number: u32) {
        let target = self.place.0.buffer;
        let offset = self.place.1;
        // SAFETY: by the contract above.
        unsafe {
            if let Some(mark) = super::marker(device) {
                mark(buffer, Stage::TOP_OF_PIPE, target, offset, number);
                mark(buffer, Stage::BOTTOM_OF_PIPE, target, offset + 4, number);
            } else {
                device.drain(buffer);
                (device.next.cmd_fill_buffer)(buffer, target, offset, CELL_BYTES, number);
                device.drain(buffer);
            }
        }
    }
}

/// The breadcrumbs of one command buffer. Each writes one more than the ergs before it.
pub struct Trail {
    pub cell: Cell,
    pub ergs_before: Vec<u32>,
}

impl Trail {
    /// Whether these numbers of its cell are those of a run that has ended.
    pub fn ends_with(&self, numbers: [u32; 2]) -> bool {
        self.ergs_before.last().is_none_or(|before| numbers == [before + 1; 2])
    }

    /// # Safety
    /// As for [`Cell::write`].
    #[inline(never)]
    pub unsafe fn drop_crumb(&mut self, device: &Device, buffer: vk::CommandBuffer, ergs: u32) {
        self.ergs_before.push(ergs);
        // SAFETY: by the contract above.
        unsafe { self.cell.write(device, buffer, ergs + 1) };
    }
}

/// `ergs_before` is that of each breadcrumb, and `[begun, ended]` are the cell's numbers.
fn judge(ergs_before: &[u32], [begun, ended]: [u32; 2], ergs: &mut [Progress]) {
    let unreached = ergs_before.iter().find(|&&before| before >= begun.max(ended)).copied();
    for (position, erg) in (0..).zip(ergs).filter(|(_, erg)| **erg == Progress::Running) {
        if position + 1 < ended {
            *erg = Progress::Finished;
        } else if unreached.is_some_and(|before| position >= before) {
            *erg = Progress::Waiting;
        }
    }
}

/// The numbers of a run's own cell.
pub const BEGUN: u32 = 1;
pub const ENDED: u32 = 2;

/// Of each of the run's ergs.
///
/// # Safety
/// The device is live.
pub unsafe fn progress(run: &Run, own: &Cell) -> Vec<Progress> {
    // SAFETY: by the contract above.
    let whole = match unsafe { own.read() } {
        [_, ENDED] => Progress::Finished,
        [0, 0] => Progress::Waiting,
        _ => Progress::Running,
    };
    let mut all = vec![whole; run.recorded.iter().map(|it| it.ergs as usize).sum()];
    run.visit_placed(&mut |recorded: &Recorded, first| {
        if let Some((trail, ergs)) =
            recorded.trail.as_ref().zip(all.get_mut(first as usize..(first + recorded.ergs) as usize))
        {
            // SAFETY: by the contract above.
            judge(&trail.ergs_before, unsafe { trail.cell.read() }, ergs);
        }
    });
    // A command buffer without breadcrumbs takes what its neighbours show.
    let finished = all.iter().rposition(|it| *it == Progress::Finished).map_or(0, |last| last + 1);
    let waiting = all[finished..]
        .iter()
        .position(|it| *it == Progress::Waiting)
        .map_or(all.len(), |first| finished + first);
    all[..finished].fill(Progress::Finished);
    all[waiting..].fill(Progress::Waiting);
    all
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ergs_between_the_last_crumb_passed_and_the_first_not_reached_may_be_running() {
        let judged = |ergs_before: &[u32], numbers| {
            let mut ergs = [Progress::Running; 4];
            judge(ergs_before, numbers, &mut ergs);
            ergs.map(|it| &it.word()[..1]).concat()
        };
        assert_eq!(judged(&[0, 1, 2, 3, 4], [3, 3]), "ffrw");
        assert_eq!(judged(&[0, 1, 2, 3, 4], [3, 2]), "frrw");
        assert_eq!(judged(&[0, 1, 2, 3, 4], [0, 0]), "wwww");
        assert_eq!(judged(&[0, 3, 4], [1, 1]), "rrrw");
        assert_eq!(judged(&[], [0, 0]), "rrrr");
    }
}
