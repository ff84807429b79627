//! The search in nodes of two rows.

use super::random::{cut_rng, threshold_at};
use super::workspace::Workspace;
use crate::grow::input::{DenseContext, Response, TreeContext};
use crate::grow::node::{GrownSplit, MISSING_RIGHT, PendingNode};
use crate::grow::params::Splitter;

/// Every cut of two rows has the same gain, so the first feature drawn that tells them apart wins.
/// This search therefore computes no gain, and reads one feature at a time instead of a batch.
pub struct PairSearch;

impl PairSearch {
    /// Whether the tree's limits can be applied without knowing a cut's gain or weights.
    #[inline(always)]
    pub fn suits(context: &TreeContext<'_>) -> bool {
        !context.needs_decrease
            && context.min_weight == 0.0
            && context.training.monotonic.is_empty()
    }

    #[inline(always)]
    pub fn split(
        workspace: &mut Workspace,
        context: &DenseContext<'_>,
        node: PendingNode,
    ) -> Option<GrownSplit> {
        let Workspace { rows, levels, features, .. } = workspace;
        let (training, range, mut rng) = (&context.training, node.range(), node.rng);
        let pair: [u32; 2] = *rows.ids(range.clone()).ids().first_chunk()?;
        let has_no_cut = match training.response {
            Response::Values(values) => {
                let [first, second] = pair.map(|row| values[row as usize]);
                (first == second)
                    | (context.params.criterion.is_rate() & (first.min(second) == 0.0))
            }
            Response::Several { .. } => {
                let mut differing = training
                    .columns()
                    .map(|values| pair.map(|row| values[row as usize]))
                    .filter(|[first, second]| first != second)
                    .peekable();
                differing.peek().is_none()
                    || (context.params.criterion.is_rate()
                        && differing.any(|values| values.contains(&0.0)))
            }
            Response::Classes { .. } => false,
        };
        if has_no_cut {
            return None;
        }
        for next in 0..features.count() {
            features.draw(next..next + 1, &mut rng);
            let feature = features.drawn(next..next + 1)[0];
            levels.refresh(context, feature, rows, range.clone());
            let column = context.dense.ranks(feature as usize, true);
            let rank_of = |row| {
                let rank = levels.position(feature, column.get(row)) as i32;
                if column.has_missing() & (rank == 0) { MISSING_RIGHT } else { rank }
            };
            let (first, second) = (rank_of(pair[0]), rank_of(pair[1]));
            if first != second {
                features.put_back(next + 1);
                let sides = rows.partition_pair(range.start, [first, second]);
                let missing_right = (sides.neighbours[1] == MISSING_RIGHT).then_some(true);
                let mut split = workspace.describe(context, node, feature, missing_right, sides);
                if context.params.splitter == Splitter::Random && missing_right.is_none() {
                    let share = cut_rng(rng).next_u64();
                    split.drawn_threshold =
                        threshold_at(training.dataset, feature, sides.neighbours, share);
                }
                return Some(split);
            }
        }
        features.put_back(features.count());
        None
    }
}
