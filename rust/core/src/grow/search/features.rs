use std::ops::Range;

use crate::rng::Rng;

/// Draws a node's features without replacement, in time that does not depend on their number.
#[derive(Debug, Default)]
pub struct FeatureDraw {
    /// Every feature that can be drawn, in column order between nodes.
    order: Vec<u32>,
    /// Where each of this node's draws came from.
    picks: Vec<u32>,
    /// When every feature is tried, they come in column order.
    shuffled: bool,
}

impl FeatureDraw {
    pub fn start_tree(&mut self, features: &[u32], max_features: usize) {
        self.order.clear();
        self.order.extend_from_slice(features);
        self.picks.resize(features.len(), 0);
        self.shuffled = max_features < features.len();
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.order.len()
    }

    /// Makes the draws with these numbers, which follow on from the node's earlier ones.
    #[inline(always)]
    pub fn draw(&mut self, draws: Range<usize>, rng: &mut Rng) {
        if self.shuffled {
            for next in draws {
                let pick = next + rng.below(self.order.len() - next);
                self.order.swap(next, pick);
                self.picks[next] = pick as u32;
            }
        }
    }

    #[inline(always)]
    pub fn drawn(&self, draws: Range<usize>) -> &[u32] {
        &self.order[draws]
    }

    /// Undoes a node's draws, so that the next node owes nothing to this one.
    #[inline(always)]
    pub fn put_back(&mut self, n_drawn: usize) {
        if self.shuffled {
            for (next, &pick) in self.picks[..n_drawn].iter().enumerate().rev() {
                self.order.swap(next, pick as usize);
            }
        }
    }
}
