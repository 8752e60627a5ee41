//! Follows the dynamic state that experiments and pixel tests change, so that the program's values can be put back.

use vulkanalia_sys as vk;

use crate::state::events::StateChange;
use crate::timing::stamps::StampWriter;

/// An array of dynamic state, as the program has set it.
#[derive(Default)]
pub struct StateArray<T> {
    values: Vec<Option<T>>,
    /// Whether the driver may have other values than the program's.
    is_changed: bool,
}

impl<T: Copy> StateArray<T> {
    fn set(&mut self, first: u32, values: &[T]) {
        let end = first as usize + values.len();
        self.values.resize(self.values.len().max(end), None);
        for (old, &new) in self.values[first as usize..end].iter_mut().zip(values) {
            *old = Some(new);
        }
    }

    pub fn contains(&self, value: T) -> bool
    where
        T: PartialEq,
    {
        self.values.contains(&Some(value))
    }

    /// Returns the values that the driver must be given now, from position 0: the changed ones if the change
    /// `is_wanted`, and otherwise the program's if the driver has others.
    pub fn values_to_set(&mut self, is_wanted: bool, change: impl Fn(T) -> T) -> Option<Vec<T>> {
        let was_changed = std::mem::replace(&mut self.is_changed, is_wanted);
        if !is_wanted && !was_changed {
            return None;
        }
        let original = self.values.iter().map_while(|&value| value);
        let values: Vec<_> = original.map(|value| if is_wanted { change(value) } else { value }).collect();
        (!values.is_empty()).then_some(values)
    }
}

/// The state as the program has set it.
#[derive(Default)]
pub struct ProgramState {
    pub scissors: StateArray<vk::Rect2D>,
    pub blend_enables: StateArray<vk::Bool32>,
    pub colour_masks: StateArray<vk::ColorComponentFlags>,
    pub depth_test: vk::Bool32,
    pub depth_write: vk::Bool32,
    pub depth_bounds_test: vk::Bool32,
    pub stencil_test: vk::Bool32,
    /// The write masks, in the order of [`STENCIL_FACES`].
    pub stencil_masks: StateArray<u32>,
}

pub const STENCIL_FACES: [vk::StencilFaceFlags; 2] =
    [vk::StencilFaceFlags::FRONT, vk::StencilFaceFlags::BACK];

impl ProgramState {
    pub fn apply(&mut self, change: StateChange) {
        match change {
            StateChange::Scissors { first, scissors } => self.scissors.set(first, scissors),
            StateChange::ScissorsWithCount(scissors) => {
                self.scissors.values.clear();
                self.scissors.set(0, scissors);
            }
            StateChange::BlendEnables { first, enables } => self.blend_enables.set(first, enables),
            StateChange::ColourWriteMasks { first, masks } => self.colour_masks.set(first, masks),
            StateChange::DepthTest(is_on) => self.depth_test = is_on,
            StateChange::DepthWrite(is_on) => self.depth_write = is_on,
            StateChange::DepthBoundsTest(is_on) => self.depth_bounds_test = is_on,
            StateChange::StencilTest(is_on) => self.stencil_test = is_on,
            StateChange::StencilWriteMask { faces, mask } => {
                for (position, face) in (0..).zip(STENCIL_FACES) {
                    if faces.contains(face) {
                        self.stencil_masks.set(position, &[mask]);
                    }
                }
            }
        }
    }
}

/// `is_counted` says whether the number of scissors is dynamic too.
///
/// # Safety
/// The buffer is recording, and its scissors are dynamic in this way.
pub unsafe fn set_scissors(writer: &StampWriter, all: &[vk::Rect2D], is_counted: bool) {
    let next = &writer.device.next;
    let count = all.len() as u32;
    // SAFETY: by the contract above.
    unsafe {
        match next.cmd_set_scissor_with_count.filter(|_| is_counted) {
            Some(set) => set(writer.buffer, count, all.as_ptr()),
            None => (next.cmd_set_scissor)(writer.buffer, 0, count, all.as_ptr()),
        }
    }
}
