//! Adds the sampler's counters and their samples.

use ergscope_capture::CaptureBuilder;
use ergscope_capture::builder::{CounterHandle, NewCounter, NewSample, Reading};
use ergscope_model::Notice;
use ergscope_model::counters::describe;

use super::notices::NoticeTally;
use super::timeline::Timeline;
use crate::items::CounterSamples;

#[derive(Default)]
pub struct Counters {
    /// The handle of each counter, by the number that the sampler gives it.
    handles: Vec<CounterHandle>,
    pub sampler_notices: NoticeTally,
    is_discarded: bool,
}

impl Counters {
    /// The sampler's counters measure a whole GPU, and so belong to no process.
    pub fn define(&mut self, builder: &mut CaptureBuilder, name: &str, source: &str, gpu: u32) {
        if !self.is_discarded {
            let unit = describe(name).map_or("", |description| description.unit);
            let counter = NewCounter { name, unit, source, device: Some(gpu), ..NewCounter::default() };
            self.handles.push(builder.add_counter(counter));
        }
    }

    /// Samples from before the capture's start are left out.
    pub fn add_samples(&self, timeline: &mut Timeline, samples: &CounterSamples) {
        let Some(&counter) = self.handles.get(samples.counter as usize) else { return };
        for sample in &samples.samples {
            let Some(start_ns) = sample.start_ns.checked_sub(timeline.origin_ns) else { continue };
            let Some(duration_ns) = sample.end_ns.checked_sub(sample.start_ns) else { continue };
            let reading = sample.value.map_or(Reading::Undefined, Reading::Single);
            timeline
                .builder
                .add_sample(counter, NewSample { start_ns, duration_ns, reading, weight: sample.weight });
        }
    }

    /// Leaves out all that the sampler has sent and will send, because it had to stop before any work was done.
    pub fn discard(&mut self, builder: &mut CaptureBuilder) {
        self.is_discarded = true;
        self.handles.clear();
        builder.discard_counters();
    }

    pub fn notices(&self) -> Vec<Notice> {
        if self.is_discarded { Vec::new() } else { self.sampler_notices.to_notices() }
    }
}
