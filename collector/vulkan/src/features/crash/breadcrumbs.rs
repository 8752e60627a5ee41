//! Breadcrumbs: wherever a timestamp stands, the GPU also writes how many ergs of its command buffer lie behind it.

use std::sync::Arc;

use ergscope_model::crash::Progress;
use parking_lot::Mutex;
use vulkanalia_sys::{self as vk, PipelineStageFlags as Stage};

use crate::state::device::Device;
use crate::state::memory::HostBuffer;
use crate::timing::feature_data::FeatureData;
use crate::timing::recorded::RecordedCommands;
use crate::timing::runs::Run;
use crate::timing::stamps::StampObserver;

const CELL_BYTES: u64 = 8;
/// Cells are allocated in blocks of this many.
const BLOCK_CELLS: u64 = 8192;

/// The numbers that are written to the cell of a whole run.
pub const RUN_BEGUN: u32 = 1;
pub const RUN_ENDED: u32 = 2;

/// What a cell holds.
#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
pub struct CellValue {
    /// The last number that the start of the pipeline has passed.
    pub begun: u32,
    /// The last number that the end of the pipeline has passed.
    pub ended: u32,
}

#[derive(Clone, Copy)]
struct CellLocation {
    block: HostBuffer,
    offset: u64,
}

/// The free cells of a device.
pub struct CellPool {
    /// The command of `VK_AMD_buffer_marker`, which can write a cell without waiting, and within a render pass.
    marker: Option<vk::PFN_vkCmdWriteBufferMarkerAMD>,
    free: Mutex<Vec<CellLocation>>,
}

impl CellPool {
    pub fn new(marker: Option<vk::PFN_vkCmdWriteBufferMarkerAMD>) -> Self {
        Self { marker, free: Mutex::default() }
    }

    pub fn has_markers(&self) -> bool {
        self.marker.is_some()
    }

    /// Returns `None` if the device has no memory left.
    pub fn take(self: &Arc<Self>, device: &Device) -> Option<ProgressCell> {
        let free = self.free.lock().pop();
        let location = free.or_else(|| {
            let block = HostBuffer::new(device, BLOCK_CELLS * CELL_BYTES).ok()?;
            self.free
                .lock()
                .extend((1..BLOCK_CELLS).map(|number| CellLocation { block, offset: number * CELL_BYTES }));
            Some(CellLocation { block, offset: 0 })
        })?;
        Some(ProgressCell { location, pool: Arc::clone(self) })
    }
}

/// Mapped memory in which the GPU leaves a [`CellValue`].
pub struct ProgressCell {
    location: CellLocation,
    pool: Arc<CellPool>,
}

impl Drop for ProgressCell {
    fn drop(&mut self) {
        self.pool.free.lock().push(self.location);
    }
}

impl ProgressCell {
    fn value(&self) -> *mut CellValue {
        self.location.block.mapped.as_ptr().wrapping_add(self.location.offset as usize).cast()
    }

    /// # Safety
    /// The device is live.
    pub unsafe fn read(&self) -> CellValue {
        // SAFETY: by the contract above, the memory is mapped.
        unsafe { self.value().read_volatile() }
    }

    /// # Safety
    /// The device is live, and no pending command writes the cell.
    pub unsafe fn clear(&self) {
        // SAFETY: by the contract above.
        unsafe { self.value().write_volatile(CellValue { begun: 0, ended: 0 }) }
    }

    /// # Safety
    /// `buffer` is recording, and is outside a render pass unless the device has markers.
    pub unsafe fn write(&self, device: &Device, buffer: vk::CommandBuffer, number: u32) {
        let target = self.location.block.buffer;
        let offset = self.location.offset;
        // SAFETY: by the contract above.
        unsafe {
            if let Some(mark) = self.pool.marker {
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

/// The breadcrumbs of one command buffer. Each writes one more than the number of ergs before it.
pub struct Breadcrumbs {
    pub cell: ProgressCell,
    /// How many ergs come before each breadcrumb.
    ergs_before: Vec<u32>,
}

impl Breadcrumbs {
    pub fn new(cell: ProgressCell) -> Self {
        Self { cell, ergs_before: Vec::new() }
    }

    /// Whether `value` is what the cell holds once the command buffer has run to its end.
    pub fn ends_with(&self, value: CellValue) -> bool {
        self.ergs_before
            .last()
            .is_none_or(|before| value == CellValue { begun: before + 1, ended: before + 1 })
    }
}

impl StampObserver for Breadcrumbs {
    unsafe fn before_stamp(
        &mut self,
        device: &Device,
        buffer: vk::CommandBuffer,
        ergs: u32,
        inside_pass: bool,
    ) {
        if !inside_pass || self.cell.pool.has_markers() {
            self.ergs_before.push(ergs);
            // SAFETY: the buffer is recording, and is outside a render pass unless the device has markers.
            unsafe { self.cell.write(device, buffer, ergs + 1) };
        }
    }

    fn finish(self: Box<Self>, data: &mut FeatureData) {
        data.insert(*self);
    }
}

/// Marks the running `ergs` of one command buffer as finished or waiting, where its cell shows that.
fn refine_progress(ergs_before: &[u32], CellValue { begun, ended }: CellValue, ergs: &mut [Progress]) {
    let unreached = ergs_before.iter().find(|&&before| before >= begun.max(ended)).copied();
    for (position, erg) in (0..).zip(ergs).filter(|(_, erg)| **erg == Progress::Running) {
        if position + 1 < ended {
            *erg = Progress::Finished;
        } else if unreached.is_some_and(|before| position >= before) {
            *erg = Progress::Waiting;
        }
    }
}

/// Returns how far each of a run's ergs has come. `run_cell` is the cell of the whole run.
///
/// # Safety
/// The device is live.
pub unsafe fn erg_progress(run: &Run, run_cell: &ProgressCell) -> Vec<Progress> {
    // SAFETY: by the contract above.
    let whole = match unsafe { run_cell.read() } {
        CellValue { ended: RUN_ENDED, .. } => Progress::Finished,
        CellValue { begun: 0, ended: 0 } => Progress::Waiting,
        _ => Progress::Running,
    };
    let mut all = vec![whole; run.recorded.iter().map(|recorded| recorded.ergs as usize).sum()];
    run.visit_with_first_erg(&mut |recorded: &RecordedCommands, first| {
        if let Some(breadcrumbs) = recorded.feature_data.get::<Breadcrumbs>()
            && let Some(ergs) = all.get_mut(first as usize..(first + recorded.ergs) as usize)
        {
            // SAFETY: by the contract above.
            refine_progress(&breadcrumbs.ergs_before, unsafe { breadcrumbs.cell.read() }, ergs);
        }
    });

    // A command buffer without breadcrumbs takes what its neighbours show.
    let finished = all.iter().rposition(|erg| *erg == Progress::Finished).map_or(0, |last| last + 1);
    let waiting = all[finished..]
        .iter()
        .position(|erg| *erg == Progress::Waiting)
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
        let judged = |ergs_before: &[u32], [begun, ended]: [u32; 2]| {
            let mut ergs = [Progress::Running; 4];
            refine_progress(ergs_before, CellValue { begun, ended }, &mut ergs);
            ergs.map(|erg| &erg.word()[..1]).concat()
        };
        assert_eq!(judged(&[0, 1, 2, 3, 4], [3, 3]), "ffrw");
        assert_eq!(judged(&[0, 1, 2, 3, 4], [3, 2]), "frrw");
        assert_eq!(judged(&[0, 1, 2, 3, 4], [0, 0]), "wwww");
        assert_eq!(judged(&[0, 3, 4], [1, 1]), "rrrw");
        assert_eq!(judged(&[], [0, 0]), "rrrr");
    }
}
