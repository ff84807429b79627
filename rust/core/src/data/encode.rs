//! Turns a column of keys into dense ranks, once for all trees, folds and candidates.

use super::distinct::Distinct;
use super::lattice::Lattice;
use super::{Feature, Key, MISSING, RankColumn, Scale};
use crate::{Monitor, Result, simd};

/// How the values of an ordered feature are numbered. It changes the speed of growth, and no tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ranking {
    /// Every rank has a value. This suits the search for the best cut, which sums rows by rank.
    Dense,
    /// Where it can be, a rank is computed from its value. This needs no sort, and suits cuts that are
    /// drawn by value.
    Spaced,
}

/// Scratch space for encoding one column after another.
#[derive(Debug, Default)]
pub(super) struct Encoder {
    distinct: Vec<Key>,
    table: Vec<Key>,
    slots: Vec<u16>,
    sorted: Vec<u64>,
    spare: Vec<u64>,
}

impl Encoder {
    pub fn encode(
        &mut self,
        feature: &Feature,
        keys: &[Key],
        ranking: Ranking,
        monitor: &Monitor,
    ) -> Result<(RankColumn, Distinct)> {
        if let Feature::Categorical(levels) = feature {
            let mut ranks =
                RankColumn::zeroed(keys.len(), levels.n_keys() as u32, keys.contains(&MISSING));
            ranks.scatter(keys.iter().map(|&key| key.max(0) as u32).enumerate());
            return Ok((ranks, Distinct::none()));
        }
        if ranking == Ranking::Spaced
            && matches!(feature, Feature::Ordered(Scale::Float))
            && let Some(lattice) = simd::run!(_ => Lattice::of(keys))
        {
            let mut ranks = RankColumn::zeroed(keys.len(), lattice.n_ranks, lattice.has_missing);
            simd::run!(_ => ranks.scatter(keys.iter().map(|&key| lattice.rank(key)).enumerate()));
            return Ok((ranks, Distinct::computed(lattice)));
        }
        let ranks = match self.rank_by_hashing(keys) {
            Some(ranks) => ranks,
            None => self.rank_by_sorting(keys, monitor)?,
        };
        Ok((ranks, Distinct::new(&self.distinct)))
    }

    fn empty_ranks(&self, n_rows: usize) -> RankColumn {
        RankColumn::zeroed(
            n_rows,
            self.distinct.len() as u32,
            self.distinct.first() == Some(&MISSING),
        )
    }

    /// Ranks a column of few distinct values in one pass, and gives up on any other column.
    fn rank_by_hashing(&mut self, keys: &[Key]) -> Option<RankColumn> {
        const VACANT: Key = Key::MAX;
        const MAX_PROBES: usize = 32;
        let max_distinct = (keys.len() / 8).clamp(4, 2048).next_power_of_two();
        let n_slots = max_distinct * 8;
        let slot_of = |table: &[Key], key: Key| {
            let folded = (key ^ (key >> 32)) as u64;
            let home = (folded.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 48) as usize;
            (home..home + MAX_PROBES)
                .map(|slot| slot & (n_slots - 1))
                .find(|&slot| table[slot] == key || table[slot] == VACANT)
        };
        self.table.clear();
        self.table.resize(n_slots, VACANT);
        self.slots.resize(keys.len(), 0);
        self.distinct.clear();
        for (&key, row_slot) in keys.iter().zip(&mut self.slots) {
            let slot = slot_of(&self.table, key)?;
            if self.table[slot] == VACANT {
                if self.distinct.len() == max_distinct || key == VACANT {
                    return None;
                }
                self.table[slot] = key;
                self.distinct.push(key);
            }
            *row_slot = slot as u16;
        }
        self.distinct.sort_unstable();
        self.spare.resize(n_slots, 0);
        for (rank, &key) in (0..).zip(&self.distinct) {
            self.spare[slot_of(&self.table, key)?] = rank;
        }
        let mut ranks = self.empty_ranks(keys.len());
        ranks.scatter(
            self.slots.iter().map(|&slot| self.spare[usize::from(slot)] as u32).enumerate(),
        );
        Some(ranks)
    }

    /// Sorts rows by 32 bits. Unless those hold the keys whole, they are the leading ones in which
    /// keys differ, and the few rows that tie are settled afterwards.
    fn rank_by_sorting(&mut self, keys: &[Key], monitor: &Monitor) -> Result<RankColumn> {
        self.sorted.resize(keys.len(), 0);
        let are_narrow = simd::run!(_ => {
            let (mut min, mut max, mut are_narrow) = (Key::MAX, MISSING, true);
            for (row, (entry, &key)) in self.sorted.iter_mut().zip(keys).enumerate() {
                (min, max) = (min.min(if key == MISSING { Key::MAX } else { key }), max.max(key));
                are_narrow &= widened(narrowed(key)) == key;
                *entry = u64::from(narrowed(key)) << 32 | row as u64;
            }
            let shift = 32u32.saturating_sub(max.abs_diff(min).leading_zeros());
            if !are_narrow {
                for (row, (entry, &key)) in self.sorted.iter_mut().zip(keys).enumerate() {
                    *entry = (key.max(min).wrapping_sub(min) as u64 >> shift) << 32 | row as u64;
                }
            }
            are_narrow
        });
        if keys.len() < 200 {
            self.sorted.sort_unstable();
        } else if keys.len() < 1 << 13 {
            radix_sort::<8, 256, 4>(&mut self.sorted, &mut self.spare, monitor)?;
        } else {
            radix_sort::<11, 2048, 3>(&mut self.sorted, &mut self.spare, monitor)?;
        }

        let key_of = |entry: u64| keys[entry as u32 as usize];
        self.distinct.clear();
        if are_narrow {
            self.distinct.resize(keys.len(), 0);
            simd::run!(_ => for (key, entry) in self.distinct.iter_mut().zip(&self.sorted) {
                *key = widened((entry >> 32) as u32);
            });
        } else {
            self.distinct.extend(self.sorted.iter().map(|&entry| key_of(entry)));
        }
        monitor.check()?;
        if !are_narrow && !self.distinct.is_sorted() {
            let mut start = 0;
            for run in self.sorted.chunk_by_mut(|a, b| a >> 32 == b >> 32) {
                let keys = &mut self.distinct[start..start + run.len()];
                if !keys.is_sorted() {
                    monitor.check()?;
                    run.sort_unstable_by_key(|&entry| key_of(entry));
                    keys.iter_mut().zip(run.iter()).for_each(|(key, &entry)| *key = key_of(entry));
                }
                start += run.len();
            }
        }
        let distinct = &mut self.distinct[..];
        let (mut rank, mut last) = (0, distinct[0]);
        for (index, entry) in self.sorted.iter_mut().enumerate() {
            rank += usize::from(distinct[index] != last);
            last = distinct[index];
            distinct[rank] = last;
            *entry = (rank as u64) << 32 | u64::from(*entry as u32);
        }
        self.distinct.truncate(rank + 1);
        monitor.check()?;
        let mut ranks = self.empty_ranks(keys.len());
        ranks.scatter(
            self.sorted.iter().map(|&entry| (entry as u32 as usize, (entry >> 32) as u32)),
        );
        Ok(ranks)
    }
}

/// The exponent of an `f64` is this much greater than that of an equal `f32`.
const EXPONENT_GAP: Key = 896 << 52;

/// 32 bits that order as the keys do, among those of the values that an `f32` holds, and missing.
#[inline(always)]
fn narrowed(key: Key) -> u32 {
    let magnitude =
        (key.wrapping_abs().wrapping_sub(EXPONENT_GAP).max(0) >> 29) as u32 & (u32::MAX >> 1);
    match key {
        MISSING => 0,
        _ if key < 0 => (1 << 31) - magnitude,
        _ => (1 << 31) + magnitude,
    }
}

/// The inverse of [`narrowed`].
#[inline(always)]
fn widened(bits: u32) -> Key {
    let signed = Key::from(bits) - (1 << 31);
    if bits == 0 { MISSING } else { (signed << 29) + signed.signum() * EXPONENT_GAP }
}

/// Sorts by the high 32 bits, in `PASSES` digits of `BITS` bits.
fn radix_sort<const BITS: usize, const DIGITS: usize, const PASSES: usize>(
    entries: &mut Vec<u64>,
    spare: &mut Vec<u64>,
    monitor: &Monitor,
) -> Result<()> {
    let digit = |entry: u64, pass: usize| (entry >> (32 + BITS * pass)) as usize % DIGITS;
    let mut counts = [[0u32; DIGITS]; PASSES];
    for &entry in entries.iter() {
        for (pass, counts) in counts.iter_mut().enumerate() {
            counts[digit(entry, pass)] += 1;
        }
    }
    spare.resize(entries.len(), 0);
    for (pass, offsets) in counts.iter_mut().enumerate() {
        monitor.check()?;
        if offsets[digit(entries[0], pass)] as usize == entries.len() {
            continue;
        }
        offsets.iter_mut().fold(0, |start, count| start + std::mem::replace(count, start));
        for &entry in entries.iter() {
            let offset = &mut offsets[digit(entry, pass)];
            spare[*offset as usize] = entry;
            *offset += 1;
        }
        std::mem::swap(entries, spare);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn ranks_are_dense_and_lead_back_to_the_keys(
            pool in prop::collection::vec(prop_oneof![any::<Key>(), -3..3 as Key, Just(MISSING), Just(Key::MAX)], 0..30),
            floats in prop::collection::vec(prop_oneof![any::<f32>(), Just(f32::NAN)], 1..30),
            only_floats: bool,
            picks in prop::collection::vec(any::<prop::sample::Index>(), 1..400),
        ) {
            let floats = floats.into_iter().map(|value| Scale::Float.key_of_float(value.into()));
            let pool: Vec<Key> = pool.into_iter().filter(|_| !only_floats).chain(floats).collect();
            let keys: Vec<Key> = picks.iter().map(|pick| *pick.get(&pool)).collect();
            let feature = Feature::Ordered(Scale::Integer { origin: 0 });
            let (column, keys_by_rank) = Encoder::default().encode(&feature, &keys, Ranking::Dense, &Monitor::default()).unwrap();
            let distinct = std::collections::BTreeSet::from_iter(keys.iter().copied());
            prop_assert_eq!(column.ranks().has_missing(), distinct.contains(&MISSING));
            for (row, &key) in (0..).zip(&keys) {
                let rank = column.ranks().get(row);
                prop_assert_eq!(rank as usize, distinct.range(..key).count());
                prop_assert_eq!(keys_by_rank.key(rank), key);
            }
        }
    }
}
