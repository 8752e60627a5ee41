//! Counts, sums and finds the rows of each key, at a cost that follows the number of keys and not that of rows.
//!
//! An erg's key is its cell, and a pass's its path. Rows are cut into chunks. At each cut stand the totals of all
//! keys so far, and each chunk lists its rows by key. A range's totals are then the difference of two cuts, and a scan
//! from each of its ends to the nearest cut. They equal a scan of the whole range.

use std::io;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::layout::{Arrays, NO_ID, PrefixSumOffsets};
use super::space::Space;
use crate::ranges::Ranges;

/// Longer chunks make the index smaller, and the ragged ends longer.
const ROWS_PER_KEY: usize = 16;
const LEAST_CHUNK: usize = 256;

/// A key at a cut.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
struct Mark {
    /// Its rows before the cut.
    count: u32,
    /// Where in `postings` its rows of the next chunk begin.
    postings: u32,
}

#[derive(Clone, Copy)]
pub struct PrefixSums<'a> {
    /// The key of each row.
    pub keys: &'a [u32],
    postings: &'a [u32],
    marks: &'a [Mark],
    sums: &'a [u64],
    key_count: usize,
    sum_count: usize,
    chunk: usize,
}

pub struct KeyTotals {
    pub counts: Vec<u32>,
    pub sums: Vec<u64>,
}

enum Piece {
    Rows(Range<u32>),
    /// All rows between these two cuts.
    Cuts(usize, usize),
}

impl Arrays {
    #[inline]
    fn prefix_sums(&self, offsets: &PrefixSumOffsets) -> PrefixSums<'_> {
        let PrefixSumOffsets { key_count, sum_count, .. } = *offsets;
        PrefixSums {
            keys: self.at(&offsets.keys),
            postings: self.at(&offsets.postings),
            marks: self.at(&offsets.marks),
            sums: self.at(&offsets.sums),
            key_count,
            sum_count,
            chunk: (ROWS_PER_KEY * key_count.max(sum_count / 4)).max(LEAST_CHUNK),
        }
    }

    #[inline]
    pub fn erg_prefix_sums(&self) -> PrefixSums<'_> {
        self.prefix_sums(&self.offsets.erg_prefix_sums)
    }

    pub fn pass_prefix_sums(&self) -> PrefixSums<'_> {
        self.prefix_sums(&self.offsets.pass_prefix_sums)
    }
}

impl PrefixSums<'_> {
    /// The last cut follows the last row.
    fn last_cut(&self) -> usize {
        self.keys.len().div_ceil(self.chunk)
    }

    fn row_at(&self, cut: usize) -> u32 {
        (cut * self.chunk).min(self.keys.len()) as u32
    }

    fn mark(&self, cut: usize, key: u32) -> Mark {
        self.marks[cut * self.key_count + key as usize]
    }

    fn rows_of(&self, key: u32, chunk: usize) -> &[u32] {
        let start = self.mark(chunk, key);
        let end = self.mark(chunk + 1, key);
        &self.postings[start.postings as usize..][..(end.count - start.count) as usize]
    }

    pub fn keys_in(&self, rows: Range<u32>) -> &[u32] {
        &self.keys[rows.start as usize..rows.end as usize]
    }

    /// How many rows of `key` come before `row`.
    pub fn rank(&self, key: u32, row: u32) -> u32 {
        let chunk = row as usize / self.chunk;
        if chunk >= self.last_cut() {
            return self.mark(self.last_cut(), key).count;
        }
        self.mark(chunk, key).count + self.rows_of(key, chunk).partition_point(|&it| it < row) as u32
    }

    /// The first row of `key` from `row` on.
    pub fn next(&self, key: u32, row: u32) -> Option<u32> {
        let rank = self.rank(key, row);
        if rank == self.mark(self.last_cut(), key).count {
            return None;
        }
        let mut chunk = row as usize / self.chunk;
        let mut step = 1;
        // Most keys come again soon, so the search gallops.
        while step > 0 {
            if chunk + step < self.last_cut() && self.mark(chunk + step, key).count <= rank {
                chunk += step;
                step *= 2;
            } else {
                step /= 2;
            }
        }
        Some(self.rows_of(key, chunk)[(rank - self.mark(chunk, key).count) as usize])
    }

    fn pieces(&self, rows: &Ranges) -> impl Iterator<Item = Piece> {
        let cut_up = |rows: Range<u32>| {
            let from = (rows.start as usize).div_ceil(self.chunk);
            let ends_all = rows.end as usize == self.keys.len();
            let to = if ends_all { self.last_cut() } else { rows.end as usize / self.chunk };
            if from >= to {
                return [Piece::Rows(rows), Piece::Rows(0..0), Piece::Rows(0..0)];
            }
            [
                Piece::Rows(rows.start..self.row_at(from)),
                Piece::Cuts(from, to),
                Piece::Rows(self.row_at(to)..rows.end),
            ]
        };
        rows.iter().flat_map(cut_up).filter(|piece| !matches!(piece, Piece::Rows(rows) if rows.is_empty()))
    }

    /// Pieces that hold `rows`, and the rows that they hold too many. Neither scan is longer than half a chunk.
    fn rounded(&self, rows: &Ranges) -> (Vec<Piece>, Vec<Range<u32>>) {
        let mut pieces = Vec::new();
        let mut surplus = Vec::new();
        let nearest = |row: u32| {
            let before = row as usize / self.chunk;
            before + usize::from(self.row_at(before + 1) - row < row - self.row_at(before))
        };
        for rows in rows.iter() {
            let from = nearest(rows.start);
            let to = nearest(rows.end);
            let whole = self.row_at(from)..self.row_at(to);
            let scanned = whole.start.abs_diff(rows.start) as usize + whole.end.abs_diff(rows.end) as usize;
            if scanned + self.key_count >= rows.len() {
                pieces.push(Piece::Rows(rows));
                continue;
            }
            pieces.push(Piece::Cuts(from, to));
            let lacking = [rows.start..whole.start, whole.end..rows.end];
            pieces.extend(lacking.into_iter().filter(|it| !it.is_empty()).map(Piece::Rows));
            surplus.extend(
                [whole.start..rows.start, rows.end..whole.end].into_iter().filter(|it| !it.is_empty()),
            );
        }
        (pieces, surplus)
    }

    /// `add` adds some rows to the sums, as it did when the ledger was written. It must let them wrap.
    pub fn totals(&self, rows: &Ranges, add: impl Fn(Range<u32>, &mut [u64])) -> KeyTotals {
        let mut sums = vec![0u64; self.sum_count];
        let (pieces, surplus) = self.rounded(rows);
        if !surplus.is_empty() {
            surplus.into_iter().for_each(|rows| add(rows, &mut sums));
            sums.iter_mut().for_each(|sum| *sum = sum.wrapping_neg());
        }
        for piece in pieces {
            match piece {
                Piece::Rows(rows) => add(rows, &mut sums),
                Piece::Cuts(from, to) => {
                    let [before, after] = [from, to].map(|cut| &self.sums[cut * self.sum_count..]);
                    for ((sum, before), after) in sums.iter_mut().zip(before).zip(after) {
                        *sum = sum.wrapping_add(after.wrapping_sub(*before));
                    }
                }
            }
        }
        KeyTotals { counts: self.counts(rows), sums }
    }

    pub fn counts(&self, rows: &Ranges) -> Vec<u32> {
        let mut counts = vec![0u32; self.key_count];
        let (pieces, surplus) = self.rounded(rows);
        let scan = |counts: &mut [u32], rows: Range<u32>, step: i32| {
            for &key in self.keys_in(rows) {
                counts[key as usize] = counts[key as usize].wrapping_add_signed(step);
            }
        };
        surplus.into_iter().for_each(|rows| scan(&mut counts, rows, -1));
        for piece in pieces {
            match piece {
                Piece::Rows(rows) => scan(&mut counts, rows, 1),
                Piece::Cuts(from, to) => {
                    for (key, count) in (0..).zip(&mut counts) {
                        *count = count.wrapping_add(self.mark(to, key).count - self.mark(from, key).count);
                    }
                }
            }
        }
        counts
    }

    /// The first row of each key, or `NO_ID`.
    pub fn first_rows(&self, rows: &Ranges) -> Vec<u32> {
        let mut first_rows = vec![NO_ID; self.key_count];
        for piece in self.pieces(rows) {
            match piece {
                Piece::Rows(rows) => {
                    for (row, &key) in rows.clone().zip(self.keys_in(rows)) {
                        first_rows[key as usize] = first_rows[key as usize].min(row);
                    }
                }
                Piece::Cuts(from, to) => {
                    for (key, first) in (0..).zip(&mut first_rows) {
                        if *first == NO_ID && self.mark(to, key).count > self.mark(from, key).count {
                            *first = self.next(key, self.row_at(from)).unwrap_or(NO_ID);
                        }
                    }
                }
            }
        }
        first_rows
    }

    /// Writes the rest of a ledger that has only its keys.
    pub fn write(
        &self,
        space: &Space,
        offsets: &mut PrefixSumOffsets,
        add: impl Fn(Range<u32>, &mut [u64]),
    ) -> io::Result<()> {
        let cuts = self.last_cut() + 1;
        let mut postings = space.array::<u32>(self.keys.len());
        let mut all_marks = space.array(cuts * self.key_count);
        let mut all_sums = space.array(cuts * self.sum_count);
        let mut marks = vec![Mark::default(); self.key_count];
        let mut sums = vec![0; self.sum_count];
        let mut places = vec![0u32; self.key_count];
        let mut sorted = Vec::new();
        for cut in 0..cuts {
            let rows = self.row_at(cut)..self.row_at(cut + 1);
            places.fill(0);
            self.keys_in(rows.clone()).iter().for_each(|&key| places[key as usize] += 1);
            let mut next = 0;
            for (mark, place) in marks.iter_mut().zip(&mut places) {
                all_marks.push(Mark { postings: rows.start + next, ..*mark })?;
                mark.count += *place;
                next += std::mem::replace(place, next);
            }
            all_sums.extend(&sums)?;
            sorted.resize(rows.len(), 0);
            for (row, &key) in rows.clone().zip(self.keys_in(rows.clone())) {
                sorted[places[key as usize] as usize] = row;
                places[key as usize] += 1;
            }
            postings.extend(&sorted)?;
            if !rows.is_empty() {
                add(rows, &mut sums);
            }
        }
        (offsets.postings, offsets.marks, offsets.sums) =
            (postings.finish()?, all_marks.finish()?, all_sums.finish()?);
        Ok(())
    }
}
