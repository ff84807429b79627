//! What a search is given, and what it returns.

use fearless_simd::prelude::*;

use super::targets::NodeTargets;
use crate::data::Key;
use crate::lanes::MAX_LANES;

/// A way to find a cut in one node of a dense table, given the ranks of a batch of features.
///
/// The methods must be `#[inline(always)]`, to be compiled for the caller's instruction level.
pub trait CutSearch {
    /// Is called first, once the node's targets are prepared.
    fn start<S: Simd>(&mut self, simd: S, targets: &NodeTargets);

    /// Starts to fetch what the search will read about `features`, besides their ranks.
    #[inline(always)]
    fn prefetch(&self, _features: &[u32]) {}

    /// Takes `ranks` for the slot with this `index`. `span` holds the lowest and the highest of
    /// them, not counting missing rows that go right. A slot with no missing rows and a span of
    /// one rank is dropped, and its index is used again.
    fn add<S: Simd>(
        &mut self,
        simd: S,
        targets: &NodeTargets,
        index: usize,
        ranks: &[i32],
        span: [i32; 2],
        slot: Slot,
    );

    /// Gives the search's own part of the split, for the best cut that it has returned.
    #[inline(always)]
    fn drawn_threshold(&self) -> Key {
        0
    }

    /// The best cut of the slots that were taken. If no cut has a gain above `to_beat`, the result
    /// may be any cut whose gain is not above it either.
    fn best_cut<S: Simd>(
        &mut self,
        simd: S,
        targets: &NodeTargets,
        ranks: &[i32],
        slots: &[Slot],
        to_beat: f64,
    ) -> Cut;
}

/// The number of rows that a node of at most `SIZE` rows is padded to, by repeating its first.
#[inline(always)]
pub fn padded_len<const SIZE: usize>(n_rows: usize) -> usize {
    if SIZE <= MAX_LANES { SIZE } else { n_rows.min(SIZE).next_multiple_of(MAX_LANES) }
}

/// The distance from one slot's ranks to the next one's, which is whole vectors.
#[inline(always)]
pub fn stride<S: Simd, const SIZE: usize>(n_rows: usize) -> usize {
    padded_len::<SIZE>(n_rows).max(S::i32s::LEN)
}

/// One feature in a batch. A feature with missing rows fills two slots, one for each side that
/// those rows can take.
#[derive(Clone, Copy, Debug, Default)]
pub struct Slot {
    /// The index at which the slot's ranks start among the batch's.
    pub start: usize,
    pub feature: u32,
    /// This is `None` if none of the node's rows is missing.
    pub missing_right: Option<bool>,
}

/// A cut of one of the slots in a batch.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cut {
    pub gain: f64,
    pub slot: usize,
    /// Ranks up to and including this one go left.
    pub last_left: i32,
}

impl Cut {
    /// Keeps the cut with the higher gain. A tie goes to the first slot, then to the lowest rank.
    #[inline(always)]
    pub fn offer(&mut self, other: Self) {
        let earlier = (other.slot, other.last_left) < (self.slot, self.last_left);
        if other.gain > self.gain || (other.gain == self.gain && earlier) {
            *self = other;
        }
    }
}
