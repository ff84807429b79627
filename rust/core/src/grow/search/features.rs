//! The random choice of the features that a node searches.

use std::ops::Range;

use crate::grow::params::{Splitter, TreeParams};
use crate::rng::Rng;

/// The order of this many features is copied in the time that it takes to undo one swap.
const COPIED_PER_SWAP: usize = 32;

/// Draws a node's features without replacement, in time that does not depend on their number.
#[derive(Debug, Default)]
pub struct FeatureDraw {
    /// The features that can be drawn. Between nodes they are in column order.
    order: Vec<u32>,
    in_column_order: Vec<u32>,
    /// The index in `order` from which each of this node's draws was swapped to the front.
    picks: Vec<u32>,
    /// This is false if every cut of every feature is searched. The features are then taken in
    /// column order, and so a tie goes to the first column.
    shuffled: bool,
}

impl FeatureDraw {
    pub fn start_tree(&mut self, features: &[u32], params: &TreeParams) {
        self.order.clear();
        self.order.extend_from_slice(features);
        self.in_column_order.clone_from(&self.order);
        self.picks.resize(features.len(), 0);
        self.shuffled = params.max_features < features.len() || params.splitter == Splitter::Random;
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.order.len()
    }

    /// Whether a node takes every feature, in column order.
    #[inline(always)]
    pub fn takes_all(&self) -> bool {
        !self.shuffled
    }

    /// Makes the draws with these numbers, which follow on from the node's earlier ones.
    #[inline(always)]
    pub fn draw(&mut self, draws: Range<usize>, rng: &mut Rng) {
        if self.shuffled {
            let (order, mut local) = (&mut self.order[..], *rng);
            for (next, slot) in draws.clone().zip(&mut self.picks[draws]) {
                let pick = next + local.below(order.len() - next);
                order.swap(next, pick);
                *slot = pick as u32;
            }
            *rng = local;
        }
    }

    #[inline(always)]
    pub fn drawn(&self, draws: Range<usize>) -> &[u32] {
        &self.order[draws]
    }

    /// Undoes a node's draws, so that they cannot affect the next node's.
    #[inline(always)]
    pub fn put_back(&mut self, n_drawn: usize) {
        if self.shuffled && self.order.len() <= COPIED_PER_SWAP * (n_drawn + 4) {
            self.order.copy_from_slice(&self.in_column_order);
        } else if self.shuffled {
            for (next, &pick) in self.picks[..n_drawn].iter().enumerate().rev() {
                self.order.swap(next, pick as usize);
            }
        }
    }
}
