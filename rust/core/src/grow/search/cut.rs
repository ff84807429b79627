//! What a search is given, and what it returns.

use std::ops::Range;

use fearless_simd::Simd;

use super::targets::NodeTargets;
use crate::data::Rows;
use crate::grow::lanes::MAX_LANES;
use crate::grow::rows::NodeRows;

/// A way to find a cut in one node, given the ranks of a batch of features.
///
/// The methods must be `#[inline(always)]`, to be compiled for the caller's instruction level.
pub trait CutSearch {
    fn padding(&self) -> Padding;

    /// The [`Padding::len`] rows whose ranks the search needs, for the node that holds `range`.
    fn rows<'a>(&self, rows: &'a NodeRows, range: Range<usize>) -> Rows<'a>;

    /// Starts to fetch what the search will read about `features`, besides their ranks.
    #[inline(always)]
    fn prefetch(&self, _features: &[u32]) {}

    /// Offers `ranks` for the slot with this index, and returns whether the search takes them. It
    /// may decline ranks that are all equal.
    ///
    /// If `span` is given, the ranks are known to differ, and it holds the lowest and the highest
    /// of them, not counting missing rows that go right.
    fn add<S: Simd>(
        &mut self,
        simd: S,
        targets: &NodeTargets,
        slot: usize,
        ranks: &[i32],
        span: Option<[i32; 2]>,
    ) -> bool;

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

/// How a search wants each feature's ranks to be padded.
#[derive(Clone, Copy, Debug)]
pub struct Padding {
    /// The number of rows in the node.
    pub n_rows: usize,
    /// The number of ranks to gather. Those beyond `n_rows` repeat the first.
    pub len: usize,
    /// The distance from one feature's ranks to the next one's, in whole vectors.
    pub stride: usize,
}

impl Padding {
    /// For a node of at most `SIZE` rows. In the smallest nodes the length is fixed.
    #[inline(always)]
    pub fn small<const SIZE: usize>(n_rows: usize) -> Self {
        if SIZE <= MAX_LANES {
            Self { n_rows, len: SIZE, stride: MAX_LANES }
        } else {
            Self { n_rows, len: n_rows.next_multiple_of(4).min(SIZE), stride: SIZE }
        }
    }

    #[inline(always)]
    pub fn large(n_rows: usize) -> Self {
        Self { n_rows, len: n_rows, stride: n_rows.next_multiple_of(MAX_LANES) }
    }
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
