//! Ranks that follow from keys by arithmetic, so that no column is sorted and no table is searched.
//!
//! The keys of most floats end in many zero bits: those of small integers, and of anything that an
//! `f32` holds. Without those bits, and without the empty stretch on either side of 0, the keys are
//! small numbers in the same order. They serve as ranks, although most of them belong to no row.

use std::hint::select_unpredictable;

use super::{Key, MISSING, Scale};

/// The ranks of a column may run up to this.
const MAX_RANKS: i64 = 1 << 30;

/// The keys 0 and `±((step + gap) << shift)` for `step` from 1 on. Step 0 has the rank `zero`, and
/// negative keys count down from it.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lattice {
    gap: i64,
    zero: i64,
    shift: u32,
    pub n_ranks: u32,
    /// If so, it has rank 0.
    pub has_missing: bool,
}

impl Lattice {
    /// The coarsest lattice that holds `keys`, unless it would have too many ranks.
    #[inline(always)]
    pub fn of(keys: &[Key]) -> Option<Self> {
        let (mut bits, mut least, mut lowest, mut highest) = (0, u64::MAX, Key::MAX, MISSING);
        for &key in keys {
            bits |= key;
            least = least.min(key.unsigned_abs().wrapping_sub(1));
            // This wraps a missing key around to the top.
            (lowest, highest) = (lowest.min(key.wrapping_sub(1)), highest.max(key));
        }
        if highest == MISSING {
            return None;
        }
        let shift = bits.trailing_zeros().min(Key::BITS - 2);
        let gap = (least.min(Key::MAX as u64) >> shift) as i64;
        let mut lattice =
            Self { gap, zero: 0, shift, n_ranks: 0, has_missing: keys.contains(&MISSING) };
        let [first, last] = [lowest + 1, highest].map(|key| lattice.last_up_to(key));
        let n_values = last.checked_sub(first).filter(|&span| span < MAX_RANKS)? + 1;
        lattice.zero = i64::from(lattice.has_missing) - first;
        lattice.n_ranks = n_values as u32 + u32::from(lattice.has_missing);
        Some(lattice)
    }

    #[inline(always)]
    pub fn rank(self, key: Key) -> u32 {
        if key == MISSING { 0 } else { self.last_up_to(key) as u32 }
    }

    #[inline(always)]
    pub fn key(self, rank: u32) -> Key {
        let is_missing = self.has_missing && rank == 0;
        if is_missing { MISSING } else { Scale::Float.key_of_float(self.value(rank)) }
    }

    /// The value of a rank that is not that of the missing values.
    #[inline(always)]
    pub fn value(self, rank: u32) -> f64 {
        let step = i64::from(rank) - self.zero;
        let magnitude = select_unpredictable(step == 0, 0, (step.abs() + self.gap) << self.shift);
        f64::from_bits((magnitude | step & Key::MIN) as u64)
    }

    /// The highest rank whose key is at most `key`, which may be any but [`MISSING`].
    #[inline(always)]
    pub fn last_up_to(self, key: Key) -> i64 {
        let floor = key >> self.shift;
        let (above, below) =
            (floor.wrapping_sub(self.gap).max(0), floor.wrapping_add(self.gap).min(-1));
        self.zero + select_unpredictable(key < 0, below, above)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn ranks_lead_back_to_the_keys_and_part_them_as_a_limit_does(
            steps in prop::collection::vec(prop::option::weighted(0.9, -40..40_i64), 1..12),
            (kind, shift, offset) in (0..3, 0..57, prop_oneof![Just(0), -99..99_i64]),
            limits in prop::collection::vec((any::<prop::sample::Index>(), -9..9_i64), 9),
        ) {
            let key_of = |step: i64| match kind {
                0 => Scale::Float.key_of_float((step + offset) as f64),
                1 => Scale::Float.key_of_float(f64::from(step as f32 / 7.0)),
                _ => step << shift,
            };
            let keys: Vec<Key> = steps.iter().map(|step| step.map_or(MISSING, key_of)).collect();
            let present: Vec<Key> = keys.iter().copied().filter(|&key| key != MISSING).collect();
            prop_assume!(!present.is_empty());
            let lattice = Lattice::of(&keys).unwrap();
            for &key in &keys {
                prop_assert!(lattice.rank(key) < lattice.n_ranks);
                prop_assert_eq!(lattice.key(lattice.rank(key)), key);
            }
            for limit in limits.iter().map(|(near, by)| near.get(&present) + by) {
                for &key in &present {
                    prop_assert_eq!(i64::from(lattice.rank(key)) <= lattice.last_up_to(limit), key <= limit);
                }
            }
        }
    }

    #[test]
    fn keys_that_use_all_their_bits_have_no_lattice() {
        assert!(Lattice::of(&[0.1, 0.7].map(|value| Scale::Float.key_of_float(value))).is_none());
        assert!(Lattice::of(&[MISSING + 1, 1, Key::MAX]).is_none());
    }
}
