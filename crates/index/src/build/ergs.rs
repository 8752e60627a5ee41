//! Reads the ergs, and sorts them into classes and cells.

use bytemuck::Zeroable;
use ergscope_api::LaneKind;
use ergscope_capture::{Batch, Texts, schema};
use ergscope_model::{CommandId, ErgKind, PathId, ProgramId, Timing};
use rustc_hash::FxHashMap;

use super::lanes::Row;
use super::programs::Weights;
use super::split::{COUNTED, Room, Splitter};
use super::{Builder, Check, Names, Step, check_id, passes, require};
use crate::erg::MARKED_SHARES;
use crate::layout::*;

pub fn columns() -> Vec<&'static str> {
    let own = ["id", "track", "kind", "name", "pass", "program", "start_ns", "duration_ns", "gpu_time_ns"];
    own.into_iter().chain(COUNTED.map(|statistic| statistic.word())).collect()
}

struct Columns {
    id: Vec<u32>,
    track: Vec<u32>,
    kind: Texts,
    name: Texts,
    pass: Vec<u32>,
    program: Vec<u32>,
    start_ns: Vec<u64>,
    duration_ns: Vec<u64>,
    gpu_time_ns: Vec<u64>,
    divisions: Vec<Division>,
    /// The words of all rows' shares.
    shares: Vec<u32>,
}

/// How one erg is split, in the terms of [`ErgClass`] and [`ErgGroup`].
#[derive(Clone, Copy)]
struct Division {
    counted: u8,
    split: TimeSplit,
    shares: u32,
    words: u8,
}

impl Columns {
    fn of(batch: &Batch) -> Result<Self, String> {
        Ok(Self {
            id: batch.u32s("id", false)?,
            track: batch.u32s("track", false)?,
            kind: batch.texts("kind", false)?,
            name: batch.texts("name", false)?,
            pass: batch.u32s("pass", true)?,
            program: batch.u32s("program", true)?,
            start_ns: batch.u64s("start_ns", true)?,
            duration_ns: batch.u64s("duration_ns", true)?,
            gpu_time_ns: batch.u64s("gpu_time_ns", true)?,
            divisions: Vec::with_capacity(batch.rows()),
            shares: Vec::new(),
        })
    }

    #[inline]
    fn erg(&self, row: usize, sampled_tracks: &[bool]) -> ErgRecord {
        ErgRecord {
            start_ns: self.start_ns[row],
            duration_ns: self.duration_ns[row],
            gpu_time_ns: self.gpu_time_ns[row],
            pass: self.pass[row],
            is_sampled: sampled_tracks.get(self.track[row] as usize) == Some(&true),
        }
    }

    /// This needs no earlier row, so the thread that decodes does it. The rows have not been checked yet.
    fn split(mut self, batch: &Batch, splitter: &Splitter, sampled_tracks: &[bool]) -> Result<Self, String> {
        let counts = COUNTED.iter().map(|it| batch.u64s(it.word(), true)).collect::<Result<Vec<_>, _>>()?;
        let mut room = Room::default();
        for (row, &program) in self.program.iter().enumerate() {
            let erg = self.erg(row, sampled_tracks);
            let (counted, split, numbers) =
                splitter.split(&mut room, program, &erg, |column| counts[column][row]);
            let words = if numbers.iter().any(|&number| number > u32::MAX.into()) { 2 } else { 1 };
            for &number in numbers {
                self.shares.push(number as u32);
                if words == 2 {
                    self.shares.push((number >> 32) as u32);
                }
            }
            self.divisions.push(Division { counted, split, shares: numbers.len() as u32, words });
        }
        Ok(self)
    }
}

#[derive(Default)]
struct Cells {
    all: Vec<ErgGroup>,
    numbers: FxHashMap<[u32; 4], u32>,
    classes: Vec<ErgClass>,
    class_numbers: FxHashMap<ErgClass, u32>,
    sums: u32,
}

impl Cells {
    #[inline]
    fn number(&mut self, path: PathId, class: ErgClass, shares: u32, words: u32) -> Check<u32> {
        let ErgClass { kind, command, program, timed, counted, split } = class;
        let rest =
            u32::from_le_bytes([kind as u8, counted, split as u8, u8::from(timed) | (words as u8) << 1]);
        let key = [path.0, command.0, program.map_or(NO_ID, |it| it.0), rest];
        if let Some(&measured_ns) = self.numbers.get(&key) {
            return Ok(measured_ns);
        }
        let class = *self.class_numbers.entry(class).or_insert_with(|| {
            self.classes.push(class);
            self.classes.len() as u32 - 1
        });
        let number = self.all.len() as u32;
        self.all.push(ErgGroup {
            path: path.0,
            class,
            first_sum: self.sums,
            shares,
            words,
            ..ErgGroup::zeroed()
        });
        self.sums = self.sums.checked_add(1 + shares).ok_or("there are too many kinds of ergs")?;
        self.numbers.insert(key, number);
        Ok(number)
    }
}

impl Builder<'_> {
    /// Checks an erg, and enters it in its pass and its lane. Returns it with its path and its lane's bit.
    #[inline]
    fn place_erg(
        &mut self,
        id: u32,
        (it, row): (&Columns, usize),
        passes: &mut [PassRecord],
    ) -> Step<(ErgRecord, PathId, u64)> {
        let erg = it.erg(row, &self.sampled_tracks);
        let track = it.track[row];
        let program = super::optional_id(it.program[row]);
        check_id(id, it.id[row])?;
        self.check_track(track)?;
        require(
            program.is_none_or(|it| (it as usize) < self.catalog.programs.len()),
            "its program does not exist",
        )?;
        self.count_time(optional_time(erg.gpu_time_ns).unwrap_or(0))?;
        let around = passes::enter(passes, erg.pass, id.into()..u64::from(id) + 1, erg.gpu_time_ns)?;
        let lane_row = Row { on_gpu: true, track: Some(track), kind: LaneKind::Ergs, depth: 0 };
        let is_drawn = self.interval(erg.start_ns, erg.duration_ns)?;
        let lane = if is_drawn { self.lanes.place(lane_row, id, erg.start_ns, erg.duration_ns)? } else { 0 };
        Ok((
            ErgRecord { start_ns: optional_time(erg.start_ns).unwrap_or(around.start_ns), ..erg },
            around.path,
            lane,
        ))
    }

    /// Each step has a short loop of its own, in which the processor can wait for several cache misses at once.
    pub(super) fn read_ergs(&mut self, passes: &mut [PassRecord], weights: &Weights) -> Step {
        let tables = self.tables;
        let space = self.space;
        let hardware = self.space.view(&self.offsets)?;
        let ran_alone =
            tables.capture.manifest().about.devices.iter().all(|it| it.timing == Timing::Isolated);
        let splitter = Splitter::new(&self.catalog, &hardware, weights, ran_alone);
        let count = tables.count::<schema::Erg>()?;
        let sampled_tracks = self.sampled_tracks.clone();
        let mut stored = space.array(count);
        let mut keys = space.array(count);
        let mut share_marks = space.array(count.div_ceil(MARKED_SHARES));
        let mut shares = space.array::<u32>(0);
        let mut groups = Cells::default();
        let mut commands = Names::default();
        let mut long = Vec::new();
        let mut places = Vec::new();
        let mut numbers = Vec::new();
        let prepare = |batch: &Batch| Columns::of(batch)?.split(batch, &splitter, &sampled_tracks);
        tables.batches::<schema::Erg, _>(&columns(), prepare, |ids, mut it| {
            let mut words = shares.len() as u64;
            for (row, id) in ids.enumerate() {
                let placed = self.place_erg(id, (&it, row), passes);
                let (erg, path, lane) =
                    placed.map_err(|fault| fault.at::<schema::Erg>(tables.capture, id))?;
                stored.push(erg.pack(id, &mut long))?;
                places.push((path, lane));
                if (id as usize).is_multiple_of(MARKED_SHARES) {
                    share_marks.push(words)?;
                }
                words += u64::from(it.divisions[row].shares) * u64::from(it.divisions[row].words);
            }
            shares.extend(&it.shares)?;

            numbers.clear();
            for (row, (&(path, _), division)) in places.iter().zip(&it.divisions).enumerate() {
                let Division { counted, split, shares, words } = *division;
                let kind = it.kind.look_up(row, |word| word.parse().unwrap_or(ErgKind::Other) as u32);
                let command = CommandId(it.name.look_up(row, |name| commands.number(name)));
                let kind = ErgKind::ALL[kind as usize];
                let timed = it.gpu_time_ns[row] != NO_TIME;
                let program = super::optional_id(it.program[row]).map(ProgramId);
                let class = ErgClass { kind, command, program, timed, counted, split };
                numbers.push(groups.number(path, class, shares, words.into())?);
            }
            for (&number, (_, lane)) in numbers.iter().zip(places.drain(..)) {
                let group = &mut groups.all[number as usize];
                (group.lanes, group.ergs) = (group.lanes | lane, group.ergs + 1);
            }
            Ok(keys.extend(&numbers)?)
        })?;
        let offsets = &mut self.offsets;
        (offsets.shares, offsets.share_marks) = (shares.finish()?, share_marks.finish()?);
        (offsets.stored_ergs, offsets.long_ergs) = (stored.finish()?, space.put(&long)?);
        (offsets.groups, offsets.erg_prefix_sums.keys) = (space.put(&groups.all)?, keys.finish()?);
        offsets.erg_prefix_sums.key_count = groups.all.len();
        offsets.erg_prefix_sums.sum_count = groups.sums as usize;
        self.catalog.classes = groups.classes;
        self.catalog.commands = commands.all;
        Ok(())
    }
}
