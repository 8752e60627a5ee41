//! CUPTI's PM sampling: starts and stops the hardware, and decodes its buffer into images.

use std::ops::Range;
use std::time::{Duration, SystemTime};

use ergscope_cupti::sys::pm_sampling::*;
use ergscope_cupti::sys::result::OUT_OF_MEMORY;
use ergscope_cupti::{Cupti, Error, Result, string};

use crate::host::{self, Chip, Names};
use crate::plan::Set;

/// A sample takes up to 30 kB here, and up to 170 kB in an image.
const HARDWARE_BUFFER_BYTES: usize = 32 << 20;
const IMAGE_BYTES: usize = 48 << 20;
const MOST_SAMPLES: usize = 1000;

pub fn chip(cupti: Cupti, device: u32) -> Result<Chip> {
    let device = device as usize;
    host::initialize(cupti)?;
    // SAFETY: the first query gives the size of the image that the second fills.
    unsafe {
        let name =
            string(cupti.ask("cuptiDeviceGetChipName", ChipName { device, ..ChipName::default() })?.name);
        let query = "cuptiPmSamplingGetCounterAvailability";
        let size = cupti.ask(query, Availability { device, ..Availability::default() })?.size;
        let mut image = vec![0; size];
        cupti.ask(
            query,
            Availability { device, size, image: image.as_mut_ptr(), ..Availability::default() },
        )?;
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
                .ask("cuptiPmSamplingEnable", Enable { device: device as usize, ..Enable::default() })?
                .sampler;
            let mut hardware = Self { cupti, sampler, capacity: 0, image_bytes: 0 };
            let configure = Configure {
                sampler,
                size: set.configuration.len(),
                image: set.configuration.as_ptr(),
                buffer_bytes: HARDWARE_BUFFER_BYTES,
                interval: interval.as_nanos() as u64,
                trigger: if counts_cycles { EVERY_CYCLES } else { EVERY_NANOSECONDS },
                when_full: KEEP_OLDEST,
                ..Configure::default()
            };
            cupti.ask("cuptiPmSamplingSetConfig", configure)?;
            let bytes_for = |samples: usize| {
                let (names, count, samples) = (names.pointers.as_ptr(), names.pointers.len(), samples as u32);
                let request = DataSize { sampler, names, count, samples, ..DataSize::default() };
                cupti.ask("cuptiPmSamplingGetCounterDataSize", request).map(|answer| answer.size)
            };
            hardware.capacity =
                (MOST_SAMPLES * IMAGE_BYTES / bytes_for(MOST_SAMPLES)?.max(IMAGE_BYTES)).max(16);
            hardware.image_bytes = bytes_for(hardware.capacity)?;
            Ok(hardware)
        }
    }

    pub fn start(&self) -> Result<()> {
        let request = Start { sampler: self.sampler, ..Start::default() };
        // SAFETY: the sampler is live.
        unsafe { self.cupti.ask("cuptiPmSamplingStart", request) }.map(drop)
    }

    pub fn stop(&self) -> Result<()> {
        let request = Stop { sampler: self.sampler, ..Stop::default() };
        // SAFETY: the sampler is live.
        unsafe { self.cupti.ask("cuptiPmSamplingStop", request) }.map(drop)
    }

    /// Makes `image` ready to be decoded into.
    pub fn reset(&self, image: &mut Vec<u8>) -> Result<()> {
        image.resize(self.image_bytes, 0);
        let request = ResetData {
            sampler: self.sampler,
            size: image.len(),
            image: image.as_mut_ptr(),
            ..ResetData::default()
        };
        // SAFETY: the sampler is live, and the image has the size that CUPTI asked for.
        unsafe { self.cupti.ask("cuptiPmSamplingCounterDataImageInitialize", request) }.map(drop)
    }

    /// Moves all that the hardware holds into an image that has been reset.
    pub fn decode(&self, image: &mut [u8]) -> Result<Decoded> {
        let cupti = self.cupti;
        let sampler = self.sampler;
        let size = image.len();
        let image = image.as_mut_ptr();
        // SAFETY: the sampler is live, and the image goes with its size.
        unsafe {
            let overflowed = match cupti
                .ask("cuptiPmSamplingDecodeData", Decode { sampler, image, size, ..Decode::default() })
            {
                Err(Error::Call { code: OUT_OF_MEMORY, .. }) => true,
                decoded => decoded.map(|it| it.overflow != 0 || it.stop_reason == IMAGE_FULL)?,
            };
            let count = cupti
                .ask("cuptiPmSamplingGetCounterDataInfo", DataInfo { image, size, ..DataInfo::default() })?
                .completed;
            let ahead_ns = real_time_ahead_ns();
            let time = |sample| {
                let request = SampleInfo { sampler, image, size, sample, ..SampleInfo::default() };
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
        let request = Disable { sampler: self.sampler, ..Disable::default() };
        // SAFETY: the sampler is live, and is not used again.
        let _ = unsafe { self.cupti.ask("cuptiPmSamplingDisable", request) };
    }
}

/// Samples carry the real-time clock. The closest of a few readings is taken, as any one may be interrupted.
fn real_time_ahead_ns() -> u64 {
    let read = |_| {
        let before = ergscope_platform::now_ns();
        let real = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
        let after = ergscope_platform::now_ns();
        (after - before, real.saturating_sub(before.midpoint(after)))
    };
    (0..5).map(read).min().map_or(0, |(_, ahead_ns)| ahead_ns)
}
