//! Changes or removes a structure in the program's `pNext` chain, which may be read-only or shared, by copying up to it.

use std::ffi::c_void;

use vulkanalia_sys as vk;

use super::ffi::chain;

/// No structure that extends a create info is larger. The size of one that is newer than the layer is not known,
/// so this much is copied.
const MAX_STRUCTURE_WORDS: usize = 128;

/// Owns what a changed create info or submit info points to. The info is valid for as long as this lives.
#[derive(Default)]
pub struct InfoCopies {
    structures: Vec<Box<[u64]>>,
    arrays: Vec<Box<dyn std::any::Any>>,
}

impl InfoCopies {
    /// Keeps `items` alive, and returns their address.
    pub fn keep<T: 'static>(&mut self, items: Vec<T>) -> *const T {
        let address = items.as_ptr();
        self.arrays.push(Box::new(items));
        address
    }

    /// Makes `next` a chain in which `change` has been applied to the structure `s_type`. Returns whether the chain
    /// has that structure.
    ///
    /// # Safety
    /// `next` is a valid chain, and `T` is the structure that `s_type` stands for.
    pub unsafe fn edit<T>(
        &mut self,
        next: &mut *const c_void,
        s_type: vk::StructureType,
        change: impl FnOnce(&mut T),
    ) -> std::io::Result<bool> {
        // SAFETY: by the contract above.
        let links: Vec<_> = unsafe { chain(*next) }.collect();
        let Some(position) = links.iter().position(|(found, _)| *found == s_type) else { return Ok(false) };
        // SAFETY: by the contract above.
        unsafe { self.copy(next, &links[..=position], change) }.map(|()| true)
    }

    /// Makes `next` a chain without the structure `s_type`.
    ///
    /// # Safety
    /// `next` is a valid chain.
    pub unsafe fn remove(
        &mut self,
        next: &mut *const c_void,
        s_type: vk::StructureType,
    ) -> std::io::Result<()> {
        // SAFETY: by the contract above, and every structure begins as `BaseInStructure` does.
        unsafe {
            let links: Vec<_> = chain(*next).collect();
            let Some(position) = links.iter().position(|(found, _)| *found == s_type) else { return Ok(()) };
            let rest = links.get(position + 1).map_or(std::ptr::null(), |(_, at)| *at);
            if position == 0 {
                *next = rest;
            }
            self.copy(next, &links[..position], |last: &mut vk::BaseInStructure| last.next = rest.cast())
        }
    }

    /// Copies the start of a chain, and changes the last of those structures, which is a `T`.
    unsafe fn copy<T>(
        &mut self,
        next: &mut *const c_void,
        links: &[(vk::StructureType, *const c_void)],
        change: impl FnOnce(&mut T),
    ) -> std::io::Result<()> {
        let mut change = Some(change);
        let mut following = None::<*mut vk::BaseOutStructure>;
        for &(_, original) in links.iter().rev() {
            let mut bytes = [0; MAX_STRUCTURE_WORDS * size_of::<u64>()];
            if ergscope_platform::read_memory(original as usize, &mut bytes)?
                < size_of::<vk::BaseOutStructure>()
            {
                return Err(std::io::ErrorKind::UnexpectedEof.into());
            }
            self.structures.push(bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect());
            let last = self.structures.len() - 1;
            let copy = self.structures[last].as_mut_ptr();
            // SAFETY: the copy is aligned, and holds the whole structure. The first to be made is the `T`.
            unsafe {
                if let Some(change) = change.take() {
                    change(&mut *copy.cast());
                }
                if let Some(following) = following {
                    (*copy.cast::<vk::BaseOutStructure>()).next = following;
                }
            }
            following = Some(copy.cast());
        }
        *next = following.map_or(*next, |first| first.cast_const().cast());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::ffi::find;

    #[test]
    fn the_programs_structures_stay_as_they_were() {
        use vk::StructureType as Type;
        let mut last = vk::PhysicalDeviceMultiviewFeatures::default();
        let mut features = vk::PhysicalDeviceFeatures2 { next: (&raw mut last).cast(), ..Default::default() };
        let next = (&raw mut features).cast();
        let first = vk::PhysicalDeviceVulkan12Features {
            next,
            subgroup_broadcast_dynamic_id: 1,
            ..Default::default()
        };
        let mut copies = InfoCopies::default();
        let mut head = (&raw const first).cast();
        let enable = |core: &mut vk::PhysicalDeviceFeatures2| core.features.wide_lines = 1;
        // SAFETY: the chain is valid, and the types fit.
        unsafe {
            assert!(
                !copies.edit(&mut head, Type::APPLICATION_INFO, |_: &mut vk::ApplicationInfo| ()).unwrap()
            );
            assert!(copies.edit(&mut head, Type::PHYSICAL_DEVICE_FEATURES_2, enable).unwrap());
            let edited: &vk::PhysicalDeviceFeatures2 = find(head, features.s_type).unwrap();
            let copied: &vk::PhysicalDeviceVulkan12Features = find(head, first.s_type).unwrap();
            assert_eq!((edited.features.wide_lines, copied.subgroup_broadcast_dynamic_id), (1, 1));
            assert_eq!(chain(head).last(), Some((last.s_type, (&raw const last).cast())));
            head = (&raw const first).cast();
            for (gone, left) in
                [(features.s_type, &[first.s_type, last.s_type][..]), (first.s_type, &[last.s_type])]
            {
                copies.remove(&mut head, gone).unwrap();
                assert_eq!(chain(head).map(|(s_type, _)| s_type).collect::<Vec<_>>(), left);
            }
        }
        assert_eq!((features.features.wide_lines, first.next), (0, next));
    }
}
