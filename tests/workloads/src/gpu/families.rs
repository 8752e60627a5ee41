//! Chooses the queues to create, and fetches them.

use vulkanalia::prelude::v1_3::*;
use vulkanalia::vk::QueueFlags;

use super::Queue;

/// The queues besides the main one. Each is the main one where the device has no other for that role.
#[derive(Clone, Copy)]
pub struct Queues {
    pub graphics: Queue,
    pub compute: Queue,
    pub transfer: Queue,
}

/// The family and the index of the main queue, and then of each of the `Queues`.
pub(super) struct QueuePlan {
    places: [(u32, u32); 4],
    more: bool,
}

impl QueuePlan {
    pub fn new(instance: &Instance, physical: vk::PhysicalDevice, family: u32, more: bool) -> Self {
        // SAFETY: the physical device came from this instance.
        let families = unsafe { instance.get_physical_device_queue_family_properties(physical) };
        let main = (family, 0);
        let only = |wanted: QueueFlags| {
            let ignored = QueueFlags::TRANSFER | QueueFlags::SPARSE_BINDING | QueueFlags::PROTECTED;
            let fits = |flags: QueueFlags| flags.contains(wanted) && (wanted | ignored).contains(flags);
            families
                .iter()
                .position(|family| fits(family.queue_flags))
                .map_or(main, |index| (index as u32, 0))
        };
        let second = (family, u32::from(families[family as usize].queue_count > 1));
        let places = [main, second, only(QueueFlags::COMPUTE), only(QueueFlags::TRANSFER)];
        Self { places: if more { places } else { [main; 4] }, more }
    }

    pub fn families(&self) -> Vec<u32> {
        let mut families = self.places.map(|(family, _)| family).to_vec();
        families.sort_unstable();
        families.dedup();
        families
    }

    pub fn create_infos(&self) -> Vec<vk::DeviceQueueCreateInfoBuilder<'static>> {
        let info = |family| {
            let priorities: &[f32] = if self.places.contains(&(family, 1)) { &[1.0; 2] } else { &[1.0] };
            vk::DeviceQueueCreateInfo::builder().queue_family_index(family).queue_priorities(priorities)
        };
        self.families().into_iter().map(info).collect()
    }

    /// With more queues, the main one comes only through `vkGetDeviceQueue2`.
    pub fn fetch(&self, device: &Device) -> (Queue, Queues) {
        let [main, graphics, compute, transfer] = self.places.map(|(family, index)| {
            let info = vk::DeviceQueueInfo2::builder().queue_family_index(family).queue_index(index);
            // SAFETY: the device was created with this plan.
            let raw = unsafe {
                if self.more && (family, index) == self.places[0] {
                    device.get_device_queue2(&info)
                } else {
                    device.get_device_queue(family, index)
                }
            };
            Queue { raw, family }
        });
        (main, Queues { graphics, compute, transfer })
    }
}
