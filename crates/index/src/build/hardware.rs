//! Reads counters and stalls into the index.

use ergscope_capture::{Batch, Sorter, schema};
use ergscope_model::counters::{Group, describe, group};

use super::streams::Streams;
use super::{Builder, Check, Fault, LONGEST_CAPTURE_NS, Names, Step, check_id, require};
use crate::layout::*;

const MOST_COUNTERS: u32 = 1000;
const MOST_REASONS: usize = 256;
pub const SAMPLE_COLUMNS: [&str; 6] =
    ["counter", "start_ns", "duration_ns", "value", "weight", "exact_value"];

impl Builder<'_> {
    pub(super) fn counter(&mut self, position: u32, row: schema::Counter) -> Check {
        check_id(position, row.id)?;
        require(position < MOST_COUNTERS, "there are more than 1,000 counters")?;
        if position == 0 {
            self.sampled_tracks = self.track_devices.iter().map(|&device| device == row.device).collect();
        }
        let schema::Counter { name, unit, source, kind, .. } = row;
        self.catalog.counters.push(CounterEntry {
            is_total: kind == Some(ergscope_model::CounterKind::Total),
            is_slow: group(&name) == Group::Board,
            is_rounded: false,
            name,
            unit,
            source,
            shortest_ns: NO_TIME,
            samples: 0..0,
            sums: 0..0,
            axis_max: 0.0,
        });
        Ok(())
    }

    pub(super) fn read_samples(&mut self) -> Step {
        let mut streams = Streams::default();
        let counters = &mut self.catalog.counters;
        counters.iter().for_each(|_| streams.open());
        let mut ends_ns = vec![None; counters.len()];
        let columns = |it: &Batch| {
            let times = (it.u64s("start_ns", false)?, it.u64s("duration_ns", false)?);
            let values = (it.floats("value")?, it.doubles("exact_value")?);
            Ok((it.u32s("counter", false)?, times, values, it.floats("weight")?))
        };
        self.tables.columns::<schema::CounterSample, _>(&SAMPLE_COLUMNS, columns, |_, columns, row| {
            let (ids, (starts_ns, durations_ns), (values, exact_values), weights) = columns;
            let id = ids[row] as usize;
            let start_ns = starts_ns[row];
            let duration_ns = durations_ns[row];
            let counter = counters.get_mut(id).ok_or("its counter does not exist")?;
            let end_ns = start_ns + duration_ns;
            require(end_ns < LONGEST_CAPTURE_NS, "it ends after more than 104 days")?;
            let weight = weights[row].map_or(duration_ns as f64, f64::from);
            require(weight >= 0.0 && weight.is_finite(), "its weight is negative or no number")?;
            let last_ns = ends_ns[id].replace(end_ns);
            require(last_ns <= Some(start_ns), "it starts before the sample before it has ended")?;
            if last_ns != Some(start_ns) {
                streams.push(id, SampleRecord::gap(start_ns));
            }
            counter.is_rounded |=
                exact_values[row].is_none() && values[row].is_some_and(schema::is_rounded_count);
            let reading = exact_values[row].or(values[row].map(f64::from)).filter(|value| value.is_finite());
            let (value, weight) = reading.map_or((0.0, 0.0), |value| (value, weight));
            counter.shortest_ns = counter.shortest_ns.min(duration_ns);
            counter.axis_max = counter.axis_max.max(value);
            streams.push(id, SampleRecord { end_ns, value, weight });
            Ok(streams.relieve()?)
        })?;
        if self.tables.count::<schema::Erg>()? == 0 {
            self.catalog.end_ns = ends_ns.into_iter().flatten().max().unwrap_or(0);
        }
        self.store_samples(&streams)
    }

    fn store_samples(&mut self, streams: &Streams<SampleRecord>) -> Step {
        let mut stored = self.space.array(0);
        for (id, counter) in self.catalog.counters.iter_mut().enumerate() {
            counter.samples = stored.len()..stored.len() + streams.len(id);
            streams.read(id, |samples| stored.extend(samples))?;
        }
        self.offsets.samples = stored.finish()?;
        let arrays = self.space.view(&self.offsets)?;
        let mut sums = self.space.array(0);
        for counter in &mut self.catalog.counters {
            let samples = &arrays.samples()[counter.samples.clone()];
            let first_sum = sums.len();
            let mut sum = SampleSum::default();
            for start in (0..=samples.len()).step_by(SUMMED_SAMPLES) {
                sums.push(sum)?;
                sum += SampleSum::of(samples, start..samples.len().min(start + SUMMED_SAMPLES));
            }
            counter.sums = first_sum..sums.len();
            counter.axis_max = describe(&counter.name).and_then(|it| it.most).unwrap_or(counter.axis_max);
            if self.catalog.interval_ns.is_none() && !counter.is_slow {
                self.catalog.interval_ns = sum.ns.checked_div(sum.count);
            }
        }
        self.offsets.sample_sums = sums.finish()?;
        Ok(())
    }

    pub(super) fn read_stalls(&mut self) -> Step {
        let mut sorter = Sorter::new(|stall: &StallRecord| stall.erg);
        let mut reasons = Names::default();
        let ergs = self.tables.count::<schema::Erg>()?;
        self.tables.rows(|_, schema::Stall { shader, erg, offset, reason, samples }| {
            require((shader as usize) < self.catalog.shaders.len(), "its shader does not exist")?;
            require(erg.is_none_or(|erg| (erg as usize) < ergs), "its erg does not exist")?;
            let erg = erg.unwrap_or(NO_ID);
            let offset = offset.unwrap_or(NO_ID);
            let reason = reasons.number(&reason);
            require(reasons.all.len() <= MOST_REASONS, "there are more than 256 reasons")?;
            sorter.push(StallRecord { erg, shader, offset, reason, samples })
        })?;
        let mut stored = self.space.array(0);
        sorter.drain(|stall| stored.push(stall).map_err(Fault::Io))?;
        self.offsets.stalls = stored.finish()?;
        self.catalog.reasons = reasons.all;
        Ok(())
    }
}
