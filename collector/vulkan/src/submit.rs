//! Passes a submit on with the layer's own command buffers in it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock};

use ergscope_model::{NoticeKind, SpanKind};
use ergscope_platform::now_ns;
use ergscope_probe::{arming, defer, end_frame, guard, notice, span};
use vulkanalia_sys::{self as vk, Handle};

use crate::chain::Copies;
use crate::command_buffer::to_run;
use crate::device::{Device, Queue};
use crate::kit::{Around, Kit};
use crate::plan::{self, Run};
use crate::readback::Pending;
use crate::submit_info::SubmitInfo;
use crate::{on_host, resets};

pub const PROTECTED: &str = "they are protected";
/// Beyond this [`Pending::weight`], submits are dropped and counted, so that memory stays bounded.
const MOST_UNREAD: usize = 4 << 20;

/// The number of the submit at which the layer panics, for the test of what then happens.
static PANIC_AT: LazyLock<Option<u64>> =
    LazyLock::new(|| std::env::var("ERGSCOPE_TEST_PANIC").ok()?.parse().ok());

/// The batches to pass on, each with the list of command buffers that it is to point to.
type Batches<I> = Vec<(I, Vec<<I as SubmitInfo>::Entry>)>;

/// Puts command buffers before and after each run. A batch that cannot change gets batches around it.
///
/// # Safety
/// `infos` are valid, and `planned` holds the runs of each.
unsafe fn surround<I: SubmitInfo>(
    infos: &[I],
    planned: &[Vec<Run>],
    mut around: impl FnMut(&Run) -> (Vec<vk::CommandBuffer>, Option<vk::CommandBuffer>),
) -> Batches<I> {
    let mut batches = Vec::new();
    for (info, runs) in infos.iter().zip(planned) {
        // SAFETY: by the contract above.
        let (theirs, is_fixed) = unsafe { (info.entries(), info.is_fixed()) };
        let mut lists: [Vec<I::Entry>; 3] = Default::default();
        let (first, last) = if is_fixed { (0, 2) } else { (1, 1) };
        for run in runs {
            let (before, after) = around(run);
            lists[first].extend(before.into_iter().map(I::entry));
            lists[1].extend_from_slice(&theirs[run.buffers.clone()]);
            lists[last].extend(after.map(I::entry));
        }
        let [before, between, after] = lists;
        let own = |entries: Vec<_>| (!entries.is_empty()).then(|| (I::default(), entries));
        batches.extend(own(before).into_iter().chain([(*info, between)]).chain(own(after)));
    }
    batches
}

/// For a submit that is not timed. Its command buffers may hold stamps all the same, whose queries need resetting.
///
/// # Safety
/// As for [`surround`], and `infos` are being submitted to `queue`.
unsafe fn with_resets<I: SubmitInfo>(
    device: &Device,
    queue: &Queue,
    infos: &[I],
    planned: &[Vec<Run>],
) -> Batches<I> {
    // SAFETY: by the contract above.
    unsafe {
        surround(infos, planned, |run| {
            let mut before = Vec::new();
            run.visit(&mut |recorded| match device.reads_on_host(queue.family) {
                true => drop(on_host::renew(device, recorded)),
                false => before.extend(resets::before(device, queue.family, recorded)),
            });
            (before, None)
        })
    }
}

/// The kit and the submit's weight, or `None` if the submit is not recorded.
///
/// # Safety
/// As for [`with_resets`].
#[allow(clippy::type_complexity)]
unsafe fn with_stamps<I: SubmitInfo>(
    device: &Device,
    queue: &Queue,
    infos: &[I],
    planned: &[Vec<Run>],
) -> Option<(Result<(Kit, Batches<I>), &'static str>, usize)> {
    let runs: Vec<&Run> = planned.iter().flatten().collect();
    if device.unread_weight.load(Relaxed) > MOST_UNREAD {
        notice(NoticeKind::Dropped, "the program submitted work faster than it could be read back", 1);
        return None;
    }
    // SAFETY: by the contract above. A kit is prepared only for a family that takes timestamps.
    let timed = unsafe {
        let protected = infos.iter().any(|info| info.is_protected()).then_some(PROTECTED);
        device.untimed_family(queue.family).or(protected).map_or(Ok(()), Err).and_then(|()| {
            let prepared = Kit::prepare(device, queue.family, &runs);
            let (kit, arounds) = prepared.map_err(|_| "the device had no memory left for timestamps")?;
            let mut arounds = arounds.into_iter().map(|Around { before, after }| (vec![before], Some(after)));
            Ok((kit, surround(infos, planned, |_| arounds.next().unwrap_or_default())))
        })
    };
    Some((timed, Pending::weight(&runs)))
}

/// The batches to pass on, and what is to be read back with its weight. `None` for a submit without work.
///
/// # Safety
/// `infos` are being submitted to `queue`.
#[allow(clippy::type_complexity)]
unsafe fn instrument<I: SubmitInfo>(
    device: &Device,
    queue: &Queue,
    infos: &[I],
) -> Option<(Batches<I>, Option<(Pending, usize)>)> {
    // SAFETY: by the contract above.
    unsafe {
        let plan = |info: &I| {
            plan::runs(info.entries().iter().map(I::buffer).map(to_run).collect(), !info.is_fixed())
        };
        let mut planned: Vec<Vec<Run>> = infos.iter().map(plan).collect();
        planned.iter().flatten().next()?;
        if let Some(snapshots) = &device.snapshots {
            planned.iter_mut().flatten().for_each(|run| snapshots.claim(queue.id, run));
        }
        let is_armed = arming::is_armed();
        let number = arming::count_submit();
        let stamped = guard(|| {
            assert!(*PANIC_AT != Some(number), "a test asked for this panic");
            is_armed.then(|| with_stamps(device, queue, infos, &planned))?
        });
        let Some((timed, weight)) = stamped.flatten() else {
            return Some((with_resets(device, queue, infos, &planned), None));
        };
        let (kit, batches) = match timed {
            Ok((kit, batches)) => (Ok(kit), batches),
            Err(reason) => (Err(reason), with_resets(device, queue, infos, &planned)),
        };
        let runs = infos
            .iter()
            .zip(planned)
            .flat_map(|(info, runs)| runs.into_iter().map(|run| (run, !info.is_fixed())));
        Some((batches, Some((Pending { number, at_ns: now_ns(), runs: runs.collect(), kit }, weight))))
    }
}

/// # Safety
/// `next` is the queue's submit command, and the other arguments are valid for it.
pub unsafe fn submit<I: SubmitInfo>(
    name: &'static str,
    device: Arc<Device>,
    handle: vk::Queue,
    infos: &[I],
    fence: vk::Fence,
    next: unsafe extern "system" fn(vk::Queue, u32, *const I, vk::Fence) -> vk::Result,
) -> vk::Result {
    // SAFETY: the program's batches go on with nothing but command buffers added, and it holds the queue.
    let call = |infos: &[I], fence| unsafe { next(handle, infos.len() as u32, infos.as_ptr(), fence) };
    let mut infos = infos.to_vec();
    let mut copies = Copies::default();
    let mut ends_frame = false;
    let queue = device.objects.queues.get(&handle).map(|queue| Arc::clone(&queue));
    // SAFETY: by the contract above.
    let instrumented = guard(|| unsafe {
        infos.iter_mut().for_each(|info| ends_frame |= info.take_boundary(&device, &mut copies));
        instrument(&device, queue.as_ref()?, &infos)
    });
    let (batches, pending) = instrumented.flatten().unzip();
    if let Some(batches) = &batches {
        infos = batches.iter().map(|(info, entries)| info.with_entries(entries)).collect();
    }
    let result = match queue.zip(pending.flatten()) {
        None => span(name, SpanKind::Call, || call(&infos, fence)),
        Some((queue, (mut pending, weight))) => {
            let own_fence = pending.kit.as_ref().map_or(vk::Fence::null(), |kit| kit.fence);
            pending.runs.iter().for_each(|(run, _)| run.depart(queue.id));
            let (result, span) = ergscope_probe::pending_span(name, SpanKind::Call, || {
                call(&infos, if fence.is_null() { own_fence } else { fence })
            });
            if result != vk::Result::SUCCESS {
                pending.runs.iter().for_each(|(run, _)| run.arrive());
                crate::crash::note(&device, result);
                return result;
            }
            // The program may reset its fence at any time, so the layer needs one of its own.
            let fenced = if fence.is_null() || own_fence.is_null() { result } else { call(&[], own_fence) };
            // The breadcrumbs of a lost device are still wanted.
            if fenced != vk::Result::SUCCESS
                && (fenced != vk::Result::ERROR_DEVICE_LOST || device.watch.is_none())
            {
                pending.kit = Err("the device was lost");
            }
            device.unread_weight.fetch_add(weight, Relaxed);
            let device = Arc::clone(&device);
            let number = pending.number;
            let read = move || {
                let records = pending.read(&device, &queue);
                device.unread_weight.fetch_sub(weight, Relaxed);
                records
            };
            guard(|| defer(read));
            span.send_for_submit(Some(number));
            result
        }
    };
    crate::crash::note(&device, result);
    if ends_frame {
        guard(|| end_frame(None));
    }
    result
}
