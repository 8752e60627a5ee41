//! Reads the ergs, and sorts them into classes and cells.

use bytemuck::Zeroable;
use ergscope_capture::{Batch, Texts, schema};
use ergscope_model::api::LaneKind;
use ergscope_model::{CommandId, ErgKind, PathId, ProgramId, Timing};
use rustc_hash::FxHashMap;

use super::lanes::Row;
use super::programs::Weights;
use super::split::{COUNTED, Splitter};
use super::{Builder, Check, Names, Step, check_id, passes, require};
use crate::index::erg::MARKED_SHARES;
use crate::index::layout::*;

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
    /// As in [`COUNTED`].
    counts: Vec<Vec<u64>>,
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
            counts: COUNTED.iter().map(|it| batch.u64s(it.word(), true)).collect::<Result<_, _>>()?,
        })
    }
}

#[derive(Default)]
struct Cells {
    all: Vec<Cell>,
    numbers: FxHashMap<[u32; 4], u32>,
    classes: Vec<Class>,
    class_numbers: FxHashMap<Class, u32>,
    sums: u32,
}

impl Cells {
    #[inline]
    fn number(&mut self, path: PathId, class: Class, shares: usize, words: u32) -> Check<u32> {
        let Class { kind, command, program, timed, counted, split } = class;
        let rest =
            u32::from_le_bytes([kind as u8, counted, split as u8, u8::from(timed) | (words as u8) << 1]);
        let key = [path.0, command.0, program.map_or(NO_ID, |it| it.0), rest];
        if let Some(&known) = self.numbers.get(&key) {
            return Ok(known);
        }
        let class = *self.class_numbers.entry(class).or_insert_with(|| {
            self.classes.push(class);
            self.classes.len() as u32 - 1
        });
        let (number, shares) = (self.all.len() as u32, shares as u32);
        self.all.push(Cell { path: path.0, class, sums: self.sums, shares, words, ..Cell::zeroed() });
        self.sums = self.sums.checked_add(1 + shares).ok_or("there are too many kinds of ergs")?;
        self.numbers.insert(key, number);
        Ok(number)
    }
}

impl Builder<'_> {
    pub(super) fn read_ergs(&mut self, passes: &mut [PassRecord], weights: &Weights) -> Step {
        let (tables, space, hardware) = (self.tables, self.space, self.space.view(&self.offsets)?);
        let ran_alone =
            tables.capture.manifest().about.devices.iter().all(|it| it.timing == Timing::Isolated);
        let mut splitter = Splitter::new(&self.catalog, &hardware, weights, ran_alone);
        let count = tables.count::<schema::Erg>()?;
        let (mut stored, mut keys) = (space.array(count), space.array(count));
        let (mut share_marks, mut shares) =
            (space.array(count.div_ceil(MARKED_SHARES)), space.array::<u32>(0));
        let (mut cells, mut commands, mut long) = (Cells::default(), Names::default(), Vec::new());
        tables.columns::<schema::Erg, _>(&columns(), Columns::of, |id, it, row| {
            let (track, pass, program) =
                (it.track[row], it.pass[row], super::id(it.program[row]).map(ProgramId));
            let (start_ns, duration_ns, gpu_time_ns) =
                (it.start_ns[row], it.duration_ns[row], it.gpu_time_ns[row]);
            check_id(id, it.id[row])?;
            self.check_track(track)?;
            require(
                program.is_none_or(|it| it.index() < self.catalog.programs.len()),
                "its program does not exist",
            )?;
            self.count_time(time(gpu_time_ns).unwrap_or(0))?;
            let around = passes::enter(passes, pass, id.into()..u64::from(id) + 1, gpu_time_ns)?;
            let lane_row = Row { on_gpu: true, track: Some(track), kind: LaneKind::Ergs, depth: 0 };
            let is_drawn = self.interval(start_ns, duration_ns)?;
            let lane = if is_drawn { self.lanes.place(lane_row, id, start_ns, duration_ns)? } else { 0 };

            let (start_ns, is_sampled) =
                (time(start_ns).unwrap_or(around.start_ns), self.sampled_tracks[track as usize]);
            let erg = ErgRecord { start_ns, duration_ns, gpu_time_ns, pass, is_sampled };
            let (counted, split, numbers) = splitter.split(program, &erg, |column| it.counts[column][row]);
            let kind = it.kind.look_up(row, |word| word.parse().unwrap_or(ErgKind::Other) as u32);
            let command = CommandId(it.name.look_up(row, |name| commands.number(name)));
            let (kind, timed) = (ErgKind::ALL[kind as usize], gpu_time_ns != NO_TIME);
            let words = if numbers.iter().any(|&number| number > u32::MAX.into()) { 2 } else { 1 };
            let class = Class { kind, command, program, timed, counted, split };
            let key = cells.number(around.path, class, numbers.len(), words)?;
            cells.all[key as usize].lanes |= lane;
            cells.all[key as usize].ergs += 1;

            if (id as usize).is_multiple_of(MARKED_SHARES) {
                share_marks.push(shares.len() as u64)?;
            }
            for &number in numbers {
                shares.push(number as u32)?;
                if words == 2 {
                    shares.push((number >> 32) as u32)?;
                }
            }
            keys.push(key)?;
            Ok(stored.push(erg.pack(id, &mut long))?)
        })?;
        let offsets = &mut self.offsets;
        (offsets.shares, offsets.share_marks) = (shares.finish()?, share_marks.finish()?);
        (offsets.stored_ergs, offsets.long_ergs) = (stored.finish()?, space.put(&long)?);
        (offsets.cells, offsets.erg_ledger.keys) = (space.put(&cells.all)?, keys.finish()?);
        (offsets.erg_ledger.key_count, offsets.erg_ledger.sum_count) = (cells.all.len(), cells.sums as usize);
        (self.catalog.classes, self.catalog.commands) = (cells.classes, commands.all);
        Ok(())
    }
}
