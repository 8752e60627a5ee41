//! What the probe keeps for a context, and how a hook gets at that of its thread.

use std::cell::Cell;
use std::sync::Arc;

use ergscope_model::{SpanKind, Timing};
use ergscope_probe::{arming, guard};

use crate::action::{Action, Runs, Target, Value, labelled};
use crate::bindings::{Bindings, Bound};
use crate::device::{Device, Track};
use crate::framebuffers::Framebuffers;
use crate::gl;
use crate::group::Group;
use crate::lists::Compiling;
use crate::meter::Meter;
use crate::queries::Counters;
use crate::readback::Readback;
use crate::snapshots::{self, Taker};
use crate::steer::{self, Steer};
use crate::timeline::{Op, Timeline};

/// Bounds a batch of a program that never flushes.
const MOST_OPS: usize = 16_384;
const IN_LIST: &str = "they ran while a display list was being compiled";
const OPEN_LIST: &str = "a display list has glBegin or glEnd without the other";

// It has no destructor, which would run before the exit handlers that still need it.
thread_local!(static CURRENT: Cell<*mut Context> = const { Cell::new(std::ptr::null_mut()) });

/// The thread's context, taken out of its place. A hook that the driver calls meanwhile finds none, and only passes on.
pub struct Held(pub Option<Box<Context>>);

impl Held {
    #[inline]
    pub fn take() -> Self {
        let context = CURRENT.replace(std::ptr::null_mut());
        // SAFETY: it came from `Box::into_raw` below, and is no longer in its place.
        Self((!context.is_null()).then(|| unsafe { Box::from_raw(context) }))
    }

    /// Between `glBegin` and `glEnd`, every other hooked call fails or is a part of that erg.
    #[inline]
    pub fn run<T>(&mut self, work: impl FnOnce(&mut Context) -> T) -> Option<T> {
        let context = self.0.as_deref_mut().filter(|context| !context.is_between)?;
        guard(|| work(context))
    }
}

impl Drop for Held {
    #[inline]
    fn drop(&mut self) {
        if let Some(context) = self.0.take() {
            CURRENT.set(Box::into_raw(context));
        }
    }
}

#[inline]
pub fn with<T>(work: impl FnOnce(&mut Context) -> T) -> Option<T> {
    Held::take().run(work)
}

/// Runs a call that sends the thread's work to the GPU. After one that `waits`, that work may be done.
pub fn submit<T>(name: &'static str, waits: bool, call: impl FnOnce() -> T) -> T {
    let mut held = Held::take();
    if !matches!(name, "glFlush" | "glFinish") {
        held.run(|context| context.timeline.flush_held_work());
    }
    let Some(submit) = held.run(Context::close) else { return call() };
    let (result, span) = ergscope_probe::pending_span(name, SpanKind::Call, call);
    span.send_for_submit(submit);
    held.run(|context| context.poll(usize::from(submit.is_some() && !waits)));
    result
}

pub struct Context {
    pub group: Arc<Group>,
    pub bindings: Bindings,
    pub framebuffers: Framebuffers,
    pub timeline: Timeline,
    pub readback: Readback,
    /// The viewport's pixels, if they are known.
    pub area: Option<u64>,
    pub compiling: Option<Compiling>,
    pub is_between: bool,
    steer: Option<Steer>,
    taker: Option<Taker>,
    /// Whether an erg is being recorded.
    is_in_erg: bool,
    /// Since the last batch, recorded or not.
    has_work: bool,
    track: Option<Track>,
}

impl Context {
    pub fn new(device: Device, group: Arc<Group>, steer: Option<Steer>, taker: Option<Taker>) -> Self {
        Self {
            group,
            steer,
            taker,
            bindings: Bindings::default(),
            framebuffers: Framebuffers::default(),
            timeline: Timeline::new(Meter::new(device)),
            readback: Readback::new(),
            area: None,
            compiling: None,
            is_between: false,
            is_in_erg: false,
            has_work: false,
            track: None,
        }
    }

    pub fn device(&self) -> &Device {
        &self.timeline.meter.device
    }

    /// A list may hold the program's call instead of running it.
    pub fn set_compiling(&mut self, compiling: Option<Compiling>) {
        self.timeline.meter.muted = compiling.as_ref().map(|_| IN_LIST);
        self.compiling = compiling;
    }

    /// Returns whether a call that sets state takes effect now.
    pub fn sets_state(&self) -> bool {
        self.compiling
            .as_ref()
            .inspect(|_| self.group.has_stateful_lists.raise())
            .is_none_or(|it| it.executes)
    }

    /// [`Context::end_erg`] follows the program's `call`.
    #[inline]
    pub fn begin_erg(&mut self, action: &'static Action, target: Target, values: &[Value], call: &dyn Fn()) {
        if self.compiling.as_ref().is_some_and(|list| !list.executes) {
            return;
        }
        self.has_work = true;
        let is_stateful = action.runs == Runs::List && self.group.has_stateful_lists.is_raised();
        if is_stateful {
            self.bindings.forget_program();
            self.area = None;
        }
        if !arming::is_armed() {
            return;
        }
        // The context may then be between the two, where any call of the probe's would be an error.
        let is_blind =
            matches!(action.runs, Runs::List | Runs::Immediate) && self.group.has_open_lists.is_raised();
        if is_blind {
            self.timeline.meter.muted = Some(OPEN_LIST);
        }
        let device = &self.timeline.meter.device;
        let (mut bound, counters) = match action.runs {
            Runs::Nothing | Runs::Unknown => (Bound::default(), None),
            _ if is_blind || is_stateful => {
                (Bound { unknown: Some("a display list may set any program"), ..Bound::default() }, None)
            }
            Runs::Compute => (self.bindings.bound(device, &self.group, true), Some(Counters::DISPATCH)),
            _ => {
                let bound = self.bindings.bound(device, &self.group, false);
                (bound, Some(Counters::draw(&bound)))
            }
        };
        let wants_area =
            device.statistics == Some(Ok(())) && counters.is_some_and(|it| it != Counters::DISPATCH);
        let area = wants_area.then(|| {
            *self.area.get_or_insert_with(|| {
                let [_, _, width, height] = device.gl.integers(gl::VIEWPORT);
                width as u64 * height as u64
            })
        });
        let framebuffer = match target {
            Target::Neither => None,
            Target::Bound => Some(self.framebuffers.bound),
            Target::Named(framebuffer) => Some(framebuffer),
        };
        self.timeline.enter(framebuffer, |it| self.framebuffers.name(it));
        self.timeline.noted.values.extend(labelled(values, &self.group));
        let Meter { device, muted, .. } = &self.timeline.meter;
        let group = &self.group;
        let position = self.timeline.noted.ergs;
        let pixel = self.taker.as_mut().and_then(|taker| {
            let erg = framebuffer.map(|framebuffer| snapshots::Erg {
                gl: &device.gl,
                group,
                framebuffer,
                position,
                muted: *muted,
            });
            let name = framebuffer.map(|it| self.framebuffers.name(it));
            taker.begin(erg, self.timeline.labels().iter().chain(&name).map(|it| &**it))
        });
        if let Some(steer) =
            self.steer.as_mut().filter(|_| !matches!(action.runs, Runs::Nothing | Runs::Unknown))
        {
            let erg = steer::Erg {
                gl: &device.gl,
                group,
                runs: action.runs,
                program: (self.bindings.in_use(), bound.program),
                place: self.timeline.place(),
                is_listed: is_blind || action.runs == Runs::List || self.compiling.is_some(),
            };
            if let Some((pixel, taken)) = pixel.zip(self.taker.as_mut().and_then(|it| it.taken.as_mut())) {
                match steer.test(&erg, device.has_fixed_function, pixel, call) {
                    Ok(outcome) => taken.tests.push(ergscope_protocol::snapshots::PixelTest {
                        erg: position,
                        pixel,
                        outcome,
                    }),
                    Err(why) => taken.missing.test(why),
                }
            }
            steer.meet_command(action.name);
            let mark = steer.begin(&erg);
            self.timeline.noted.ops.extend(mark.map(|mark| Op::OverrideTag(Box::new(mark))));
            bound.program = steer.variant().or(bound.program);
        }
        self.timeline.begin_erg(action, bound, counters, area);
        self.is_in_erg = true;
    }

    /// Whether an experiment leaves the current erg out.
    #[inline]
    pub fn skips_erg(&self) -> bool {
        self.steer.as_ref().is_some_and(|steer| steer.is_skipped)
    }

    #[inline]
    pub fn end_erg(&mut self) {
        if !std::mem::take(&mut self.is_in_erg) {
            return;
        }
        self.timeline.end_erg();
        self.steer.iter_mut().for_each(|steer| steer.end(&self.timeline.meter.device.gl));
        self.taker.iter_mut().for_each(|taker| taker.end(&self.timeline.meter.device.gl, &self.group));
        if self.timeline.meter.muted == Some(OPEN_LIST) {
            self.timeline.meter.muted = self.compiling.as_ref().map(|_| IN_LIST);
        } else if self.timeline.noted.ops.len() >= MOST_OPS {
            self.timeline.flush_held_work();
            self.close();
            self.poll(1);
        }
    }

    fn send_batch(&mut self) -> Option<u64> {
        let number = std::mem::take(&mut self.has_work).then(arming::count_submit)?;
        let mut noted = self.timeline.close()?;
        noted.snapshots = self.taker.as_mut().and_then(|it| it.taken.take());
        let meter = &mut self.timeline.meter;
        let track = self.track.get_or_insert_with(|| Track::take(meter.device.id));
        self.readback.add(meter, track.id, number, noted);
        Some(number)
    }

    /// Ends the batch. Returns the number of its submit, if one was recorded.
    pub fn close(&mut self) -> Option<u64> {
        let submit = self.send_batch();
        if submit.is_some() && self.device().policy.timing == Timing::Isolated {
            self.device().gl.finish();
            self.poll(0);
        }
        submit
    }

    pub fn poll(&mut self, spared: usize) {
        self.readback.poll(&mut self.timeline.meter, spared);
    }

    pub fn drain(&mut self) {
        self.close();
        self.readback.drain(&mut self.timeline.meter);
    }

    /// Ends the batch without a call to the driver, and gives up what has not been read.
    pub fn abandon(&mut self) {
        let muted = self.timeline.meter.muted.replace("their context had ended");
        self.send_batch();
        self.readback.abandon();
        self.timeline.meter.muted = muted;
    }

    /// The program is about to use these names. Outside the core profile it may make them up.
    pub fn yield_queries(&mut self, names: &[u32]) {
        if names.iter().any(|&name| self.timeline.meter.pool.owns(name)) {
            self.drain();
            self.readback.abandon();
            let meter = &mut self.timeline.meter;
            meter.pool.delete_all(&meter.device.gl);
        }
    }
}
