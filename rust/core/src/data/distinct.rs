//! The distinct values of an ordered feature, which lead from ranks to values and back.

use super::key::{float_of, interpolate};
use super::{Key, MISSING, Scale};
use crate::simd;

/// This many neighbouring values are compared at once, which is faster than bisecting them.
pub(crate) const WINDOW: usize = 16;

/// The key of each rank of an ordered feature. A level's rank is its key.
///
/// The keys are followed by [`WINDOW`] copies of the highest, so that a window can start at any rank.
#[derive(Debug)]
pub(crate) enum Distinct {
    /// This takes half the memory, and serves columns that lose nothing as `f32`.
    Narrow(Vec<f32>),
    Wide(Vec<Key>),
}

/// Where a cut through a feature's values falls.
pub(crate) enum Cutoff {
    /// This is the highest rank on the left.
    Rank(i32),
    /// A bit is set for each of the listed ranks that is on the left.
    Listed(u64),
}

impl Distinct {
    pub(super) fn new(keys: &[Key]) -> Self {
        let mut narrow = vec![0.0; keys.len() + WINDOW];
        let mut fits = true;
        simd::run!(_ => for (value, &key) in narrow.iter_mut().zip(keys) {
            *value = if key == MISSING { f32::NAN } else { float_of(key) as f32 };
            fits &= Scale::Float.key_of_float((*value).into()) == key;
        });
        let last = keys.len() - 1;
        if fits {
            let highest = narrow[last];
            narrow[last..].fill(highest);
            Self::Narrow(narrow)
        } else {
            Self::Wide([keys, &[keys[last]; WINDOW]].concat())
        }
    }

    #[inline(always)]
    pub fn prefetch(&self, rank: u32) {
        simd::prefetch::<u8>(match self {
            Self::Narrow(values) => values.as_ptr().wrapping_add(rank as usize).cast(),
            Self::Wide(keys) => keys.as_ptr().wrapping_add(rank as usize).cast(),
        });
    }

    #[inline(always)]
    pub fn key(&self, rank: u32) -> Key {
        match self {
            Self::Narrow(values) => Scale::Float.key_of_float(values[rank as usize].into()),
            Self::Wide(keys) => keys[rank as usize],
        }
    }

    /// The key that lies `share / 2^64` of the way between the values of two ranks.
    #[inline(always)]
    pub fn interpolate(&self, scale: Scale, span: [i32; 2], share: u64) -> Key {
        scale.interpolate(self.key(span[0] as u32), self.key(span[1] as u32), share)
    }

    #[inline(always)]
    pub fn exceeds(&self, rank: i32, limit: Key) -> bool {
        match self {
            Self::Narrow(values) => f64::from(values[rank as usize]) > float_of(limit),
            Self::Wide(keys) => keys[rank as usize] > limit,
        }
    }

    /// The highest rank in `span` whose key is at most `limit`. It must be at most [`WINDOW`] above
    /// the lowest.
    #[inline(always)]
    pub fn last_up_to(&self, span: [i32; 2], limit: Key) -> i32 {
        match self {
            Self::Narrow(values) => {
                last_in_window(values, span, |value| f64::from(value) > float_of(limit))
            }
            Self::Wide(keys) => last_in_window(keys, span, |key| key > limit),
        }
    }

    /// Where the key that [`Self::interpolate`] gives falls among up to 64 `ranks`. A rank below
    /// `span` is left of it, and one beyond the feature's last is right of it.
    #[inline(always)]
    pub fn cutoff(&self, scale: Scale, span: [i32; 2], share: u64, ranks: &[i32]) -> Cutoff {
        match self {
            Self::Narrow(values) => {
                let value = |end: usize| f64::from(values[span[end] as usize]);
                let limit = match scale {
                    Scale::Float => interpolate(value(0), value(1), share),
                    Scale::Integer { .. } => float_of(self.interpolate(scale, span, share)),
                };
                cutoff(values, span, ranks, |value| f64::from(value) > limit)
            }
            Self::Wide(keys) => {
                let limit = self.interpolate(scale, span, share);
                cutoff(keys, span, ranks, |key| key > limit)
            }
        }
    }
}

#[inline(always)]
fn cutoff<T: Copy>(
    values: &[T],
    span: [i32; 2],
    ranks: &[i32],
    exceeds: impl Fn(T) -> bool,
) -> Cutoff {
    if ranks.len() > 4 && span[1] - span[0] <= WINDOW as i32 {
        return Cutoff::Rank(last_in_window(values, span, exceeds));
    }
    let is_right = |rank: i32| values.get(rank as u32 as usize).is_none_or(|&value| exceeds(value));
    Cutoff::Listed(
        !ranks.iter().rev().fold(0, |bits, &rank| bits + bits + u64::from(is_right(rank))),
    )
}

#[inline(always)]
fn last_in_window<T: Copy>(values: &[T], span: [i32; 2], exceeds: impl Fn(T) -> bool) -> i32 {
    let window = &values[span[0] as usize + 1..][..WINDOW];
    let n_left: i32 = window.iter().map(|&value| i32::from(!exceeds(value))).sum();
    span[1].min(span[0] + n_left)
}
