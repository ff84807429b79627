//! The distinct values of an ordered feature, which lead from ranks to values and back.

use std::hint::select_unpredictable;

use aligned_vec::{AVec, RuntimeAlign};
use fearless_simd::prelude::*;

use super::key::{float_of, interpolate};
use super::lattice::Lattice;
use super::ranks::CACHE_LINE;
use super::{Key, MISSING, Scale};
use crate::simd;

/// This many neighbouring values are compared at once.
const WINDOW: usize = 16;
/// This many tiers serve any number of ranks.
const MAX_TIERS: usize = 8;

/// The key of each rank of an ordered feature. A level's rank is its key.
///
/// The keys form tier 0, and each further *tier* repeats every [`WINDOW`]th key of the one before.
/// One window of each tier then leads to a rank, and only the last of them tends to miss the cache.
#[derive(Debug)]
#[repr(align(64))]
pub(crate) struct Distinct {
    values: Values,
    /// The index in `values` at which each tier starts.
    tiers: [u32; MAX_TIERS],
}

type Aligned<T> = AVec<T, RuntimeAlign>;

#[derive(Debug)]
enum Values {
    /// This takes half the memory, and serves columns that lose nothing as `f32`.
    Narrow(Aligned<f32>),
    Wide(Aligned<Key>),
    /// This needs no table, and no search.
    Computed(Lattice),
}

/// The search for the highest rank whose value does not exceed a limit.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Descent {
    /// The bits of an `f64` if the values are narrow, and else a key.
    limit: i64,
    /// The highest rank that is known not to exceed the limit.
    pub rank: u32,
    highest: u32,
    /// The rank is final once no tier is left.
    pub tiers_left: u32,
}

impl Descent {
    /// The lowest and the highest rank that can result, once one tier is left.
    #[inline(always)]
    pub fn last_window(self) -> [i32; 2] {
        [self.rank, self.rank + WINDOW as u32 - 1].map(u32::cast_signed)
    }
}

impl Distinct {
    /// For a categorical feature, which needs no table.
    pub(super) fn none() -> Self {
        Self { values: Values::Wide(Aligned::new(CACHE_LINE)), tiers: [0; MAX_TIERS] }
    }

    pub(super) fn computed(lattice: Lattice) -> Self {
        Self { values: Values::Computed(lattice), tiers: [0; MAX_TIERS] }
    }

    pub(super) fn new(keys: &[Key]) -> Self {
        let narrow = |key| if key == MISSING { f32::NAN } else { float_of(key) as f32 };
        let fits = |key| (key == MISSING) | (f64::from(narrow(key)) == float_of(key));
        let mut tiers = [0; MAX_TIERS];
        let values = simd::run!(_ => if keys.iter().fold(true, |all, &key| all & fits(key)) {
            Values::Narrow(in_tiers(keys, &mut tiers, narrow))
        } else {
            Values::Wide(in_tiers(keys, &mut tiers, |key| key))
        });
        Self { values, tiers }
    }

    /// The number of values in all tiers.
    pub fn len(&self) -> usize {
        match &self.values {
            Values::Narrow(values) => values.len(),
            Values::Wide(keys) => keys.len(),
            Values::Computed(_) => 0,
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, rank: u32) {
        simd::prefetch::<u8>(match &self.values {
            Values::Narrow(values) => values.as_ptr().wrapping_add(rank as usize).cast(),
            Values::Wide(keys) => keys.as_ptr().wrapping_add(rank as usize).cast(),
            Values::Computed(_) => return,
        });
    }

    /// Starts to fetch what a descent within `span` reads first.
    #[inline(always)]
    pub fn prefetch_descent(&self, span: [i32; 2]) {
        if matches!(self.values, Values::Computed(_)) {
            return;
        }
        for (tier, start) in (0..3).zip(self.tiers) {
            for rank in span {
                self.prefetch(start + (rank as u32 >> (tier * WINDOW.ilog2())));
            }
        }
    }

    #[inline(always)]
    pub fn key(&self, rank: u32) -> Key {
        match &self.values {
            Values::Narrow(values) => Scale::Float.key_of_float(values[rank as usize].into()),
            Values::Wide(keys) => keys[rank as usize],
            Values::Computed(lattice) => lattice.key(rank),
        }
    }

    /// The key that lies `share / 2^64` of the way between the values of two ranks.
    #[inline(always)]
    pub fn interpolate(&self, scale: Scale, span: [i32; 2], share: u64) -> Key {
        scale.interpolate(self.key(span[0] as u32), self.key(span[1] as u32), share)
    }

    /// As [`Self::descent`], if the ranks are known to be computed.
    #[inline(always)]
    pub fn computed_descent(&self, span: [i32; 2], share: u64) -> Descent {
        let Values::Computed(lattice) = &self.values else { unreachable!("the ranks are dense") };
        let [below, above] = span.map(|rank| lattice.value(rank as u32));
        let limit = Scale::Float.key_of_float(interpolate(below, above, share));
        Descent { limit, rank: lattice.last_up_to(limit) as u32, highest: 0, tiers_left: 0 }
    }

    /// Starts the search for the key that [`Self::interpolate`] gives.
    #[inline(always)]
    pub fn descent(&self, scale: Scale, span: [i32; 2], share: u64) -> Descent {
        let [rank, highest] = span.map(i32::cast_unsigned);
        let limit = match (&self.values, scale) {
            (Values::Narrow(values), Scale::Float) => {
                let value = |rank: u32| f64::from(values[rank as usize]);
                interpolate(value(rank), value(highest), share).to_bits() as i64
            }
            (Values::Narrow(_), _) => {
                float_of(self.interpolate(scale, span, share)).to_bits() as i64
            }
            (Values::Wide(_), _) => self.interpolate(scale, span, share),
            (Values::Computed(_), _) => return self.computed_descent(span, share),
        };
        Descent { limit, rank, highest, tiers_left: tiers_for((highest - rank) as usize) }
    }

    /// The key that a descent searches for.
    #[inline(always)]
    pub fn limit(&self, descent: Descent) -> Key {
        match self.values {
            Values::Narrow(_) => Scale::Float.key_of_float(f64::from_bits(descent.limit as u64)),
            Values::Wide(_) | Values::Computed(_) => descent.limit,
        }
    }

    /// Searches the next tier, of which one must be left.
    #[inline(always)]
    pub fn descend<S: Simd>(&self, simd: S, descent: &mut Descent) {
        descent.tiers_left -= 1;
        let shift = descent.tiers_left * WINDOW.ilog2();
        let first = descent.rank >> shift;
        let start = (self.tiers[descent.tiers_left as usize % MAX_TIERS] + first) as usize;
        let mut n_above = 0;
        match &self.values {
            Values::Narrow(values) => {
                let limit = f64::from_bits(descent.limit as u64);
                for values in values[start..start + WINDOW].chunks_exact(S::f64s::LEN) {
                    let values = S::f64s::from_fn(simd, |lane| values[lane].into());
                    n_above += values.simd_gt(limit).to_bitmask().count_ones();
                }
            }
            Values::Wide(keys) => {
                for keys in keys[start..start + WINDOW].chunks_exact(S::i64s::LEN) {
                    let keys = S::i64s::from_slice(simd, keys);
                    n_above += keys.simd_gt(descent.limit).to_bitmask().count_ones();
                }
            }
            Values::Computed(_) => unreachable!("such a search has no tiers"),
        }
        descent.rank = (first + WINDOW as u32 - 1 - n_above).min(descent.highest >> shift) << shift;
    }

    /// Ends a search at once, if its result need only part `ranks` correctly.
    #[inline(always)]
    pub fn pick(&self, ranks: &[i32], descent: &mut Descent) {
        let (limit, highest) = (descent.limit, descent.highest as usize);
        descent.rank = match &self.values {
            Values::Narrow(values) => highest_within(&values[..=highest], ranks, |value| {
                f64::from(value) > f64::from_bits(limit as u64)
            }),
            Values::Wide(keys) => highest_within(&keys[..=highest], ranks, |key| key > limit),
            Values::Computed(_) => descent.rank,
        };
        descent.tiers_left = 0;
    }
}

/// The highest of `ranks` whose value does not exceed a limit. One beyond `values` counts as the last.
#[inline(always)]
fn highest_within<T: Copy>(values: &[T], ranks: &[i32], exceeds: impl Fn(T) -> bool) -> u32 {
    ranks.iter().fold(0, |highest, &rank| {
        let rank = (rank as u32 as usize).min(values.len() - 1);
        highest.max(select_unpredictable(exceeds(values[rank]), 0, rank as u32))
    })
}

/// The number of tiers that it takes to choose among so many neighbouring ranks. A window of the
/// top tier starts at or below the first of them, and so only `WINDOW - 1` of its steps count.
#[inline(always)]
fn tiers_for(n_ranks: usize) -> u32 {
    let reach = (n_ranks as u64 * WINDOW as u64).saturating_sub(WINDOW as u64 + 1);
    ((reach / (WINDOW as u64 - 1)) | 1).ilog2() / WINDOW.ilog2() + 1
}

/// Lays out the tiers, and notes where they start. Each starts on a whole window, and ends in
/// enough copies of the highest value that a window can start anywhere in it.
#[inline(always)]
fn in_tiers<T: Copy>(
    keys: &[Key],
    starts: &mut [u32; MAX_TIERS],
    value_of: impl Fn(Key) -> T,
) -> Aligned<T> {
    let starts = &mut starts[..tiers_for(keys.len()) as usize];
    let step = |tier: usize| WINDOW.pow(tier as u32);
    let mut len = 0;
    for (tier, start) in starts.iter_mut().enumerate() {
        *start = len as u32;
        len += keys.len().div_ceil(step(tier)).next_multiple_of(WINDOW) + WINDOW;
    }
    // The allocator is slow to align, which a wide table would feel in its many short columns.
    let alignment = if len > 16 * WINDOW { CACHE_LINE } else { align_of::<T>() };
    let mut values = Aligned::with_capacity(alignment, len);
    values.resize(len, value_of(keys[keys.len() - 1]));
    values.iter_mut().zip(keys).for_each(|(value, &key)| *value = value_of(key));
    for (tier, &start) in starts.iter().enumerate().skip(1) {
        for (value, &key) in
            values[start as usize..].iter_mut().zip(keys.iter().step_by(step(tier)))
        {
            *value = value_of(key);
        }
    }
    values
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rng::Rng;

    #[test]
    fn a_descent_finds_the_rank_that_bisection_finds() {
        let mut rng = Rng::new(0);
        // These sizes lie on either side of those at which a tier is added.
        for n_values in [1, 2, 16, 17, 18, 241, 242, 257, 3841, 3842, 4097, 70_000] {
            // Thirds do not fit an `f32`.
            for (unit, has_missing) in [(1.0, false), (1.0, true), (1.0 / 3.0, true)] {
                let values = (0..n_values).map(|step| (step as f64 - 9.0) * unit);
                let keys = values.map(|value| Scale::Float.key_of_float(value));
                let keys: Vec<Key> =
                    has_missing.then_some(MISSING).into_iter().chain(keys).collect();
                let distinct = Distinct::new(&keys);
                for trial in 0..500 {
                    let lowest = if trial < 50 { 0 } else { rng.below(n_values) };
                    let highest = n_values - 1 - trial % 2 * rng.below(n_values - lowest);
                    let span = [lowest, highest].map(|rank| rank as i32 + i32::from(has_missing));
                    let share = [0, u64::MAX, rng.next_u64()][trial % 3];
                    let limit = distinct.interpolate(Scale::Float, span, share);
                    let mut descent = distinct.descent(Scale::Float, span, share);
                    while descent.tiers_left > 0 {
                        simd::run!(simd => distinct.descend(simd, &mut descent));
                    }
                    assert_eq!(distinct.limit(descent), limit);
                    assert_eq!(
                        descent.rank as usize + 1,
                        keys.partition_point(|&key| key <= limit)
                    );
                }
            }
        }
    }
}
