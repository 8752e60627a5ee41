//! CUPTI's PM sampling: starts and stops the hardware, and reads its buffer in small batches.

use std::ffi::c_char;
use std::time::{Duration, SystemTime};

use ergscope_cupti::{Cupti, Error, OUT_OF_MEMORY, Result, params, string};

use crate::host::{self, Chip, Host, Names};
use crate::metrics::Row;
use crate::plan::Set;

const HARDWARE_BUFFER_BYTES: usize = 96 << 20;
/// A decoded sample takes up to 122 kB.
const BATCH_SAMPLES: u32 = 256;
const MOST_THREADS: usize = 4;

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

/// The hold on a GPU's counters.
pub struct Hardware {
    cupti: Cupti,
    sampler: usize,
    image: Vec<u8>,
}

/// Works out the samples of one set, on several threads.
pub struct Evaluator<'a> {
    pub set: &'a Set,
    hosts: Vec<Host>,
}

pub struct Batch {
    /// On the probes' clock.
    pub rows: Vec<Row>,
    pub has_more: bool,
    pub overflowed: bool,
}

impl<'a> Evaluator<'a> {
    pub fn new(chip: &Chip, set: &'a Set) -> Result<Self> {
        let threads =
            std::thread::available_parallelism().map_or(1, |cores| (cores.get() / 4).clamp(1, MOST_THREADS));
        Ok(Self { set, hosts: (0..threads).map(|_| chip.host(set.group.as_deref())).collect::<Result<_>>()? })
    }

    fn values(&mut self, image: &[u8], count: usize) -> Result<Vec<Vec<f64>>> {
        let (each, readings) = (count.div_ceil(self.hosts.len()), &self.set.readings);
        std::thread::scope(|scope| {
            let start = |(number, host): (usize, _)| {
                let host: &mut Host = host;
                scope.spawn(move || {
                    let (names, samples) =
                        (Names::new(readings), number * each..count.min((number + 1) * each));
                    samples.map(|sample| host.evaluate(image, sample, &names)).collect::<Vec<_>>()
                })
            };
            let threads: Vec<_> = self.hosts.iter_mut().enumerate().map(start).collect();
            threads
                .into_iter()
                .flat_map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        })
    }
}

impl Hardware {
    pub fn take(cupti: Cupti, device: u32) -> Result<Self> {
        // SAFETY: the struct holds no pointer.
        let sampler = unsafe {
            cupti.ask("cuptiPmSamplingEnable", Enable { device: device as usize, ..Enable::new() })
        }?
        .sampler;
        Ok(Self { cupti, sampler, image: Vec::new() })
    }

    fn tell(&self, function: &'static str) -> Result<()> {
        // SAFETY: the sampler is live, and these functions take nothing else.
        unsafe { self.cupti.ask(function, OfSampler { sampler: self.sampler, ..OfSampler::new() }) }.map(drop)
    }

    /// A chip that counts cycles runs at roughly one a nanosecond, and its samples carry their true times.
    pub fn start(&mut self, set: &Set, interval: Duration, counts_cycles: bool) -> Result<()> {
        let (sampler, names) = (self.sampler, Names::new(&set.readings));
        let configure = Configure {
            sampler,
            size: set.configuration.len(),
            image: set.configuration.as_ptr(),
            buffer_bytes: HARDWARE_BUFFER_BYTES,
            interval: interval.as_nanos() as u64,
            in_nanoseconds: (!counts_cycles).into(),
            ..Configure::new()
        };
        let (names, count) = (names.pointers.as_ptr(), names.pointers.len());
        let size = DataSize { sampler, names, count, samples: BATCH_SAMPLES, ..DataSize::new() };
        // SAFETY: the sampler is live, and the image and the names outlive the calls.
        unsafe {
            self.cupti.ask("cuptiPmSamplingSetConfig", configure)?;
            self.image.resize(self.cupti.ask("cuptiPmSamplingGetCounterDataSize", size)?.size, 0);
        }
        self.tell("cuptiPmSamplingStart")
    }

    pub fn stop(&mut self) -> Result<()> {
        self.tell("cuptiPmSamplingStop")
    }

    pub fn read(&mut self, evaluator: &mut Evaluator) -> Result<Batch> {
        const IMAGE_FULL: u32 = 1;
        let (cupti, sampler, size, image) =
            (self.cupti, self.sampler, self.image.len(), self.image.as_mut_ptr());
        // SAFETY: the sampler is live, and the image has the size that CUPTI asked for.
        let (decoded, times) = unsafe {
            cupti.ask(
                "cuptiPmSamplingCounterDataImageInitialize",
                ResetData { sampler, size, image, ..ResetData::new() },
            )?;
            let decoded = match cupti
                .ask("cuptiPmSamplingDecodeData", Decode { sampler, image, size, ..Decode::new() })
            {
                Err(Error::Call { code: OUT_OF_MEMORY, .. }) => Decode { overflow: 1, ..Decode::new() },
                decoded => decoded?,
            };
            let count = cupti
                .ask("cuptiPmSamplingGetCounterDataInfo", DataInfo { image, size, ..DataInfo::new() })?
                .completed;
            let info = |sample| SampleInfo { sampler, image, size, sample, ..SampleInfo::new() };
            let times =
                (0..count).map(|sample| cupti.ask("cuptiPmSamplingCounterDataGetSampleInfo", info(sample)));
            (decoded, times.collect::<Result<Vec<_>>>()?)
        };
        let ahead_ns = real_time_ahead_ns();
        let row = |(time, values): (&SampleInfo, _)| Row {
            start_ns: time.start.saturating_sub(ahead_ns),
            end_ns: time.end.saturating_sub(ahead_ns),
            values,
        };
        let rows = times.iter().zip(evaluator.values(&self.image, times.len())?).map(row).collect();
        Ok(Batch { rows, has_more: decoded.stop_reason == IMAGE_FULL, overflowed: decoded.overflow != 0 })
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
