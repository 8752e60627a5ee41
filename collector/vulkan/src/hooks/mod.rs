//! The hooks, filed by command family. `commands` lists them for the loader.

mod acceleration;
mod addresses;
mod barriers;
mod by_address;
mod command_buffers;
mod creation;
mod draws;
mod images;
mod labels;
mod offers;
mod passes;
mod pipelines;
mod queries;
mod queues;
mod shaders;
mod steering;
mod transfers;
mod unknown;
mod vendors;
mod waits;

pub use acceleration::*;
pub use addresses::*;
pub use barriers::*;
pub use by_address::*;
pub use command_buffers::*;
pub use creation::*;
pub use draws::*;
pub use images::*;
pub use labels::*;
pub use offers::*;
pub use passes::*;
pub use pipelines::*;
pub use queries::*;
pub use queues::*;
pub use shaders::*;
pub use steering::*;
pub use transfers::*;
pub use unknown::unknown_hook;
pub use vendors::*;
pub use waits::*;

/// Whether a command is hooked only for a flag that was not given.
pub fn is_unwanted(name: &str) -> bool {
    let is_watched = crate::crash::HANG_AFTER.is_some();
    let optional = [
        (&STEERED_ONLY[..], ergscope_probe::overrides::is_enabled()),
        (&ADDRESSED_ONLY, is_watched || *crate::structures::ARE_WANTED),
        (&WATCHED_ONLY, is_watched),
        (&SNAPSHOTS_ONLY, ergscope_probe::snapshots::budget_bytes().is_some()),
    ];
    optional
        .iter()
        .any(|(starts, is_wanted)| !is_wanted && starts.iter().any(|start| name.starts_with(start)))
}

/// What a hook returns for a handle that the layer has never seen, which a valid program cannot cause.
const UNKNOWN_HANDLE: vulkanalia_sys::Result = vulkanalia_sys::Result::ERROR_INITIALIZATION_FAILED;

/// Declares hooks that run `before` and then pass the command on unchanged.
macro_rules! command_hooks {
    ($($hook:ident($($param:ident: $type:ty),* $(,)?) => |$recording:ident| $before:expr;)+) => {$(
        pub unsafe extern "system" fn $hook(buffer: vk::CommandBuffer, $($param: $type),*) {
            // SAFETY: the command buffer is live, and the program's arguments go on unchanged.
            unsafe {
                let Some(hooked) = $crate::command_buffer::Hooked::of(buffer) else { return };
                hooked.track(|$recording| $before);
                let next: Option<unsafe extern "system" fn(vk::CommandBuffer, $($type),*)> =
                    $crate::commands::Command::get(&hooked.device.next.$hook);
                if let Some(next) = next {
                    next(buffer, $($param),*);
                }
            }
        }
    )+};
}

/// Declares the hooks of ergs: the command, its kind, the pipeline that it runs with the work that statistics
/// count, and the arguments to keep.
/// An argument without `= value` is the parameter of that name. The kind `Opaque` is for a command that runs
/// work of its own choosing.
macro_rules! erg_hooks {
    (@kind Opaque) => { (ergscope_model::ErgKind::Other, true) };
    (@kind $kind:ident) => { (ergscope_model::ErgKind::$kind, false) };
    (@point graphics) => { vk::PipelineBindPoint::GRAPHICS };
    (@point compute) => { vk::PipelineBindPoint::COMPUTE };
    (@point rays) => { vk::PipelineBindPoint::RAY_TRACING_KHR };
    (@value $key:ident) => { $key };
    (@value $key:ident $value:expr) => { $value };
    ($(
        $name:literal $kind:ident$(($bound:ident $(, $work:ident $(= $groups:expr)?)?))? $hook:ident($($param:ident: $type:ty),* $(,)?)
        { $($key:ident $(= $value:expr)?),* $(,)? } $(first |$noting:ident| $note:block)?
    )+) => {$(
        pub unsafe extern "system" fn $hook(buffer: vk::CommandBuffer, $($param: $type),*) {
            static ACTION: $crate::args::Action = $crate::args::Action {
                name: $name,
                kind: erg_hooks!(@kind $kind).0,
                keys: &[$(stringify!($key)),*],
                is_opaque: erg_hooks!(@kind $kind).1,
            };
            // SAFETY: the command buffer is live, the program's pointers are valid as the command requires,
            // and its arguments go on unchanged.
            unsafe {
                let Some(hooked) = $crate::command_buffer::Hooked::of(buffer) else { return };
                let work = None$($(.or(Some($crate::statistics::Work::$work)))?)?;
                let mut recording = hooked.recording().and_then(Option::as_mut);
                $(ergscope_probe::guard(|| recording.as_mut().map(|$noting| $note));)?
                let steered: $crate::steer::Steered = None$(.or_else(|| {
                    let recording = recording.as_mut().filter(|it| it.steer.is_some())?;
                    ergscope_probe::guard(|| {
                        let program = recording.programs.$bound(&hooked.device.objects.programs);
                        recording.steer_erg(ACTION.name, erg_hooks!(@point $bound), program)
                    })?
                }))?.unwrap_or_default();
                let next: Option<unsafe extern "system" fn(vk::CommandBuffer, $($type),*)> =
                    $crate::commands::Command::get(&hooked.device.next.$hook);
                if let Some(recording) = recording.as_mut().filter(|it| it.taker.is_some()) {
                    let again = move || next.into_iter().for_each(|next| next(buffer, $($param),*));
                    let is_draw = ACTION.kind == ergscope_model::ErgKind::Draw;
                    ergscope_probe::guard(|| recording.snap_before(is_draw.then_some(&again)));
                }
                let begun = ergscope_probe::guard(|| recording.as_mut()?.begin_erg(work)).flatten();
                if let Some(next) = next.filter(|_| !steered.is_skipped) {
                    next(buffer, $($param),*);
                }
                let (Some(mut begun), Some(recording)) = (begun, recording) else { return };
                ergscope_probe::guard(|| {
                    begun.counted.mesh_groups = None$($($(.or($groups))?)?)?;
                    let _objects = &hooked.device.objects;
                    $(recording.tracker.argument($crate::args::Arg::value(erg_hooks!(@value $key $($value)?), _objects));)*
                    let program = steered.variant$(.or(recording.programs.$bound(&_objects.programs)))?;
                    recording.end_erg(begun, (&ACTION, program));
                    if recording.taker.is_some() {
                        recording.snap_after();
                    }
                });
            }
        }
    )+};
}

/// Declares hooks for `vkDestroy…` that first run `forget`, so that a reused handle starts afresh.
macro_rules! destroy_hooks {
    ($($hook:ident($object:ident: $type:ty) => |$device:ident| $forget:expr;)+) => {$(
        pub unsafe extern "system" fn $hook(handle: vk::Device, $object: $type, allocator: *const vk::AllocationCallbacks) {
            // SAFETY: the device is live, nothing uses the object, and the arguments go on unchanged.
            unsafe {
                let Some($device) = $crate::device::Device::of(handle) else { return };
                ergscope_probe::guard(|| $forget);
                if $device.store.as_ref().is_some_and(|store| store.postpone($object, allocator.as_ref().copied())) {
                    return;
                }
                let next: Option<unsafe extern "system" fn(vk::Device, $type, *const vk::AllocationCallbacks)> =
                    $crate::commands::Command::get(&$device.next.$hook);
                if let Some(next) = next {
                    next(handle, $object, allocator);
                }
            }
        }
    )+};
}

use {command_hooks, destroy_hooks, erg_hooks};
