//! CUPTI's PM sampling: starts and stops the hardware, and decodes its buffer into images.

use std::ffi::c_char;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use ergscope_cupti::{Cupti, Error, OUT_OF_MEMORY, Result, params, string};

use crate::host::{self, Chip, Names};
use crate::plan::Set;

/// A sample takes up to 30 kB here, and up to 170 kB in an image.
const HARDWARE_BUFFER_BYTES: usize = 32 << 20;
const IMAGE_BYTES: usize = 48 << 20;
const MOST_SAMPLES: usize = 1000;

params! {
    ChipName { device: usize, name: *const c_char }
    Availability { device: usize, size: usize, image: *mut u8 }
    Enable { device: usize, sampler: usize }
    OfSampler { sampler: usize }
    Configure {
        sampler: usize, size: usize, image: *const u8, buffer_bytes: usize, interval: u64,
        in_nanoseconds: u32, keep_latest: u32,
    }
    DataSize { sampler: usize, names: *const *const c_char, count: usize, samples: u32, size: usize }
    ResetData { sampler: usize, size: usize, image: *mut u8 }
    Decode { sampler: usize, image: *mut u8, size: usize, stop_reason: u32, overflow: u8 }
    DataInfo { image: *const u8, size: usize, total: usize, populated: usize, completed: usize }
    SampleInfo { sampler: usize, image: *const u8, size: usize, sample: usize, start: u64, end: u64 }
}

pub fn chip(cupti: Cupti, device: u32) -> Result<Chip> {
    let device = device as usize;
    host::initialize(cupti)?;
    // SAFETY: the first query gives the size of the image that the second fills.
    unsafe {
        let name = string(cupti.ask("cuptiDeviceGetChipName", ChipName { device, ..ChipName::new() })?.name);
        let query = "cuptiPmSamplingGetCounterAvailability";
        let size = cupti.ask(query, Availability { device, ..Availability::new() })?.size;
        let mut image = vec![0; size];
        cupti.ask(query, Availability { device, size, image: image.as_mut_ptr(), ..Availability::new() })?;
        Ok(Chip { cupti, name: name.unwrap_or_default(), availability: Some(image) })
    }
}

/// The hold on a GPU's counters, for one set. CUPTI 13.5 ignores a second configuration, so each set takes hold
/// anew.
pub struct Hardware {
    cupti: Cupti,
    sampler: usize,
    /// How many samples an image holds, and its size.
    pub capacity: usize,
    image_bytes: usize,
}

pub struct Decoded {
    /// Of each sample in the image, on the probes' clock.
    pub times: Vec<Range<u64>>,
    /// Whether more had come than fit. All that CUPTI decodes after that is wrong, until it takes hold anew.
    pub overflowed: bool,
}

impl Hardware {
    /// A chip that counts cycles runs at roughly one a nanosecond, and its samples carry their true times.
    pub fn take(
        cupti: Cupti,
        device: u32,
        set: &Set,
        interval: Duration,
        counts_cycles: bool,
    ) -> Result<Self> {
        let names = Names::new(&set.readings);
        // SAFETY: the sampler is live from the first call on, and the image and the names outlive the calls.
        unsafe {
            let sampler = cupti
                .ask("cuptiPmSamplingEnable", Enable { device: device as usize, ..Enable::new() })?
                .sampler;
            let mut hardware = Self { cupti, sampler, capacity: 0, image_bytes: 0 };
            let configure = Configure {
                sampler,
                size: set.configuration.len(),
                image: set.configuration.as_ptr(),
                buffer_bytes: HARDWARE_BUFFER_BYTES,
                interval: interval.as_nanos() as u64,
                in_nanoseconds: (!counts_cycles).into(),
                ..Configure::new()
            };
            cupti.ask("cuptiPmSamplingSetConfig", configure)?;
            let bytes_for = |samples: usize| {
                let (names, count, samples) = (names.pointers.as_ptr(), names.pointers.len(), samples as u32);
                let request = DataSize { sampler, names, count, samples, ..DataSize::new() };
                cupti.ask("cuptiPmSamplingGetCounterDataSize", request).map(|answer| answer.size)
            };
            hardware.capacity =
                (MOST_SAMPLES * IMAGE_BYTES / bytes_for(MOST_SAMPLES)?.max(IMAGE_BYTES)).max(16);
            hardware.image_bytes = bytes_for(hardware.capacity)?;
            Ok(hardware)
        }
    }

    fn tell(&self, function: &'static str) -> Result<()> {
        // SAFETY: the sampler is live, and these functions take nothing else.
        unsafe { self.cupti.ask(function, OfSampler { sampler: self.sampler, ..OfSampler::new() }) }.map(drop)
    }

    pub fn start(&self) -> Result<()> {
        self.tell("cuptiPmSamplingStart")
    }

    pub fn stop(&self) -> Result<()> {
        self.tell("cuptiPmSamplingStop")
    }

    /// Makes `image` ready to be decoded into.
    pub fn reset(&self, image: &mut Vec<u8>) -> Result<()> {
        image.resize(self.image_bytes, 0);
        let request = ResetData {
            sampler: self.sampler,
            size: image.len(),
            image: image.as_mut_ptr(),
            ..ResetData::new()
        };
        // SAFETY: the sampler is live, and the image has the size that CUPTI asked for.
        unsafe { self.cupti.ask("cuptiPmSamplingCounterDataImageInitialize", request) }.map(drop)
    }

    /// Moves all that the hardware holds into an image that has been reset.
    pub fn decode(&self, image: &mut [u8]) -> Result<Decoded> {
        const IMAGE_FULL: u32 = 1;
        let (cupti, sampler, size, image) = (self.cupti, self.sampler, image.len(), image.as_mut_ptr());
        // SAFETY: the sampler is live, and the image goes with its size.
        unsafe {
            let overflowed = match cupti
                .ask("cuptiPmSamplingDecodeData", Decode { sampler, image, size, ..Decode::new() })
            {
                Err(Error::Call { code: OUT_OF_MEMORY, .. }) => true,
                decoded => decoded.map(|it| it.overflow != 0 || it.stop_reason == IMAGE_FULL)?,
            };
            let count = cupti
                .ask("cuptiPmSamplingGetCounterDataInfo", DataInfo { image, size, ..DataInfo::new() })?
                .completed;
            let ahead_ns = real_time_ahead_ns();
            let time = |sample| {
                let request = SampleInfo { sampler, image, size, sample, ..SampleInfo::new() };
                let SampleInfo { start, end, .. } =
                    cupti.ask("cuptiPmSamplingCounterDataGetSampleInfo", request)?;
                Ok(start.saturating_sub(ahead_ns)..end.saturating_sub(ahead_ns))
            };
            Ok(Decoded { times: (0..count).map(time).collect::<Result<_>>()?, overflowed })
        }
    }
}

impl Drop for Hardware {
    fn drop(&mut self) {
        let _ = self.stop();
        let _ = self.tell("cuptiPmSamplingDisable");
    }
}

/// Samples carry the real-time clock. The closest of a few readings is taken, as any one may be interrupted.
fn real_time_ahead_ns() -> u64 {
    let read = |_| {
        let before = ergscope_probe::now_ns();
        let real = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
        let after = ergscope_probe::now_ns();
        (after - before, real.saturating_sub(before.midpoint(after)))
    };
    (0..5).map(read).min().map_or(0, |(_, ahead_ns)| ahead_ns)
}
