//! Reads one set for as long as its turn lasts.
//!
//! Decoding takes about 0.25 ms a sample, and must take all that is waiting at once. So one thread does nothing
//! else, and stops the hardware for a moment whenever the next image would overflow. Other threads work out the
//! values.

use std::ops::Range;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::time::{Duration, Instant};

use ergscope_cupti::Result;

use crate::hardware::Hardware;
use crate::host::{Host, Names};
use crate::metrics::Row;

/// How much of an image is planned for. The rest is for a late thread.
const FILL: f64 = 0.7;
const FIRST_GUESS: Duration = Duration::from_micros(250);
const READ_EVERY: Duration = Duration::from_millis(50);

/// An image, and the number and time of each sample in it that is to be kept.
type Filled = (Vec<u8>, Vec<(usize, Range<u64>)>);

pub struct Stream<'a> {
    pub hardware: &'a Hardware,
    pub interval: Duration,
    pub readings: &'a [String],
}

/// Keeps the samples that follow each other and are about as long as asked.
#[derive(Default)]
pub struct Sieve {
    latest_ns: u64,
    /// How many were the first of their image. Some of the SM's counters run on from sample to sample, so with
    /// CUPTI 13.5 such a sample has wild values for them.
    pub firsts: u64,
}

impl Sieve {
    /// The number and time of each sample of an image that is kept.
    fn keep(&mut self, times: Vec<Range<u64>>, interval_ns: u64) -> Vec<(usize, Range<u64>)> {
        self.firsts += u64::from(!times.is_empty());
        let is_sound = |(_, ns): &(usize, Range<u64>)| {
            let is_sound =
                self.latest_ns <= ns.start && ns.start < ns.end && ns.end - ns.start < interval_ns * 4;
            self.latest_ns = if is_sound { ns.end } else { self.latest_ns };
            is_sound
        };
        times.into_iter().enumerate().skip(1).filter(is_sound).collect()
    }
}

fn evaluate(hosts: &mut [Host], readings: &[String], (image, samples): &Filled) -> Result<Vec<Row>> {
    let shares = samples.chunks(samples.len().div_ceil(hosts.len()).max(1));
    std::thread::scope(|scope| {
        let mut threads = Vec::new();
        for (host, share) in hosts.iter_mut().zip(shares) {
            threads.push(scope.spawn(move || {
                let names = Names::new(readings);
                let row = |(sample, ns): &(usize, Range<u64>)| {
                    Ok(Row {
                        start_ns: ns.start,
                        end_ns: ns.end,
                        values: host.evaluate(image, *sample, &names)?,
                    })
                };
                share.iter().map(row).collect::<Vec<_>>()
            }));
        }
        threads.into_iter().flat_map(joined).collect()
    })
}

fn joined<T>(thread: std::thread::ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

impl Stream<'_> {
    /// Ends when `is_over` says so, or early after an overflow. `started` is called once the hardware runs.
    pub fn run(
        &self,
        hosts: &mut [Host],
        sieve: &mut Sieve,
        started: impl FnOnce(),
        is_over: impl Fn() -> bool,
        mut deliver: impl FnMut(Vec<Row>) + Send,
    ) -> Result<()> {
        let (free, free_images) = channel();
        let (filled, filled_images) = channel::<Filled>();
        for mut image in [Vec::new(), Vec::new()] {
            self.hardware.reset(&mut image)?;
            let _ = free.send(image);
        }
        std::thread::scope(|scope| {
            let worker = scope.spawn(move || {
                for mut batch in filled_images {
                    deliver(evaluate(hosts, self.readings, &batch)?);
                    self.hardware.reset(&mut batch.0)?;
                    let _ = free.send(batch.0);
                }
                Ok(())
            });
            let decoded = self.decode_all(sieve, started, is_over, &free_images, filled);
            joined(worker).and(decoded)
        })
    }

    fn decode_all(
        &self,
        sieve: &mut Sieve,
        started: impl FnOnce(),
        is_over: impl Fn() -> bool,
        free: &Receiver<Vec<u8>>,
        filled: Sender<Filled>,
    ) -> Result<()> {
        let hardware = self.hardware;
        let interval_ns = self.interval.as_nanos() as u64;
        let room = self.interval.mul_f64(hardware.capacity as f64 * FILL);
        hardware.start()?;
        let mut read_at = Instant::now();
        let mut cost = FIRST_GUESS;
        started();
        loop {
            // A decoder that cannot keep up takes whole bursts.
            let wait = if cost < self.interval { READ_EVERY.min(room / 2) } else { room };
            std::thread::sleep(wait.saturating_sub(read_at.elapsed()));
            let image = free.recv_timeout(room.saturating_sub(read_at.elapsed())).ok();
            let is_last = is_over();
            let decoding = read_at.elapsed().mul_f64(cost.div_duration_f64(self.interval));
            let pauses = is_last || image.is_none() || decoding > room;
            if pauses {
                hardware.stop()?;
            }
            // Without an image the worker has failed, and says why.
            let Some(mut image) = image.or_else(|| free.recv().ok()) else { return Ok(()) };
            read_at = Instant::now();
            let decoded = hardware.decode(&mut image)?;
            if decoded.times.len() >= hardware.capacity / 8 {
                cost = read_at.elapsed() / decoded.times.len() as u32;
            }
            let _ = filled.send((image, sieve.keep(decoded.times, interval_ns)));
            if is_last || decoded.overflowed {
                return Ok(());
            }
            if pauses {
                hardware.start()?;
                read_at = Instant::now();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unsound_samples_are_left_out() {
        let mut sieve = Sieve::default();
        let times = vec![8900..9000, 9000..9100, 9100..9200, 9100..9150, 0..0, 9200..9900, 9900..10_000];
        assert_eq!(sieve.keep(times, 100), [(1, 9000..9100), (2, 9100..9200), (6, 9900..10_000)]);
        assert_eq!(sieve.firsts, 1);
    }
}
