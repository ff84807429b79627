//! How the leaves that a row reaches become the model's votes for it.
//!
//! Each tree is a [`Voter`], which adds the vote of one leaf to the row's sums, one sum for each
//! output. An [`Aggregation`] then turns the sums into the model's votes. Everything that predicts,
//! or explains a prediction, goes through these two types, so they cannot disagree.

use super::{Blend, Reached, Term};
use crate::metrics::majority;
use crate::tree::{LeafValue, Output, Tree, Voting};

/// The most votes that are spelled out for one tree.
const TABLE: usize = 512;

/// One tree as a member of a model: what each of its leaves adds to a row's sums.
#[derive(Clone, Copy, Debug)]
pub struct Voter<'a> {
    pub tree: &'a Tree,
    output: &'a Output,
    term: Term,
}

impl<'a> Voter<'a> {
    /// A tree of a model that has no blend.
    #[inline(always)]
    pub fn new(tree: &'a Tree, output: &'a Output) -> Self {
        Self::blended(tree, output, Term::PLAIN)
    }

    #[inline(always)]
    pub fn blended(tree: &'a Tree, output: &'a Output, term: Term) -> Self {
        Self { tree, output, term }
    }

    /// Calls `visit` with each output that a leaf votes for, in ascending order, and the vote.
    #[inline(always)]
    pub fn for_each_vote(self, leaf: usize, mut visit: impl FnMut(usize, f64)) {
        let weight = self.term.weight;
        match self.tree.leaves().value(leaf) {
            LeafValue::Mean { mean, .. } => match self.opposed_weights() {
                Some([first, second]) => {
                    visit(0, first * mean);
                    visit(1, second * mean);
                }
                None => visit(self.term.class.unwrap_or(0) as usize, weight * mean),
            },
            LeafValue::Means { means, .. } => {
                (0..).zip(means).for_each(|(target, mean)| visit(target, weight * mean))
            }
            LeafValue::Pure(class) => visit(class as usize, weight),
            LeafValue::Mixed(shares) => match self.output.voting() {
                Voting::Soft => {
                    shares.iter().for_each(|part| visit(part.class as usize, weight * part.share));
                }
                Voting::Hard => {
                    let winner = shares[majority(shares.iter().map(|part| part.share))];
                    visit(winner.class as usize, weight);
                }
            },
        }
    }

    /// The weight of a leaf's mean in each output, if the tree votes for one of just two classes.
    #[inline(always)]
    pub(crate) fn opposed_weights(self) -> Option<[f64; 2]> {
        let Term { weight, class } = self.term;
        let class = class.filter(|_| self.output.width() == 2)?;
        Some(if class == 0 { [weight, -weight] } else { [-weight, weight] })
    }

    /// Adds a leaf's vote to one row's sums.
    #[inline(always)]
    pub fn add_vote(self, leaf: usize, sums: &mut [f64]) {
        self.for_each_vote(leaf, |output, vote| sums[output] += vote);
    }

    /// Adds the vote for each row that has `reached` a leaf. `sums` holds those of the whole
    /// block, row after row.
    #[inline(always)]
    pub(crate) fn add_votes(self, reached: Reached<'_>, sums: &mut [f64]) {
        let (width, means) = (self.output.width(), self.tree.leaves().means());
        let (Term { weight, class }, labels) = (self.term, self.tree.leaves().labels());
        // Each arm does what `add_vote` does, with the tests that it can settle out of the loop.
        match (self.output, class, self.opposed_weights()) {
            (Output::Value, ..) => {
                reached.for_each_sums(sums, 1, |sums, leaf| sums[0] += weight * means[leaf]);
            }
            (Output::Several(_), ..) => reached.for_each_sums(sums, width, |sums, leaf| {
                let means = &means[leaf * width..][..width];
                sums.iter_mut().zip(means).for_each(|(sum, mean)| *sum += weight * mean);
            }),
            (_, _, Some([first, second])) => reached.for_each_sums(sums, 2, |sums, leaf| {
                let mean = means[leaf];
                (sums[0], sums[1]) = (sums[0] + first * mean, sums[1] + second * mean);
            }),
            (_, Some(class), _) => reached.for_each_sums(sums, width, |sums, leaf| {
                sums[class as usize] += weight * means[leaf];
            }),
            // Adding to both sums is faster than adding to one whose place is not yet known.
            _ if !self.tree.leaves().has_mixed() && width == 2 => {
                let votes = [[weight, 0.0], [0.0, weight]];
                reached.for_each_sums(sums, 2, |sums, leaf| {
                    let [first, second] = votes[labels[leaf] as usize % 2];
                    (sums[0], sums[1]) = (sums[0] + first, sums[1] + second);
                });
            }
            _ if !self.tree.leaves().has_mixed() => {
                reached
                    .for_each_sums(sums, width, |sums, leaf| sums[labels[leaf] as usize] += weight);
            }
            // With few leaves, it pays to spell out the vote of each for every class.
            _ if labels.len() * width <= TABLE.min(2 * reached.len()) && width <= 16 => {
                let mut table = [0.0; TABLE];
                for (leaf, votes) in
                    table[..labels.len() * width].chunks_exact_mut(width).enumerate()
                {
                    self.add_vote(leaf, votes);
                }
                match width {
                    2 => add_from_table(reached, &table, 2, sums),
                    3 => add_from_table(reached, &table, 3, sums),
                    4 => add_from_table(reached, &table, 4, sums),
                    _ => add_from_table(reached, &table, width, sums),
                }
            }
            // Mixed leaves wait for a loop of their own, since a branch would be mispredicted.
            _ => {
                const BATCH: usize = 256;
                let (mut mixed, mut rows) = ([(0, 0); BATCH], reached.iter().peekable());
                while rows.peek().is_some() {
                    let mut n_mixed = 0;
                    for (row, leaf) in rows.by_ref().take(BATCH) {
                        let class = labels[leaf] as usize;
                        sums[row * width + class.min(width - 1)] +=
                            [weight, 0.0][usize::from(class >= width)];
                        mixed[n_mixed % BATCH] = (row as u32, leaf as u32);
                        n_mixed += usize::from(class >= width);
                    }
                    for &(row, leaf) in &mixed[..n_mixed] {
                        self.add_vote(leaf as usize, &mut sums[row as usize * width..]);
                    }
                }
            }
        }
    }

    /// No vote of this tree is larger in magnitude than this.
    pub fn largest_vote(self) -> f64 {
        let largest_mean =
            self.tree.leaves().means().iter().map(|mean| mean.abs()).reduce(f64::max);
        self.term.weight.abs() * largest_mean.unwrap_or(1.0)
    }
}

/// Adds `width` votes from `table` for each row. It is compiled for each width that is a constant.
#[inline(always)]
fn add_from_table(reached: Reached<'_>, table: &[f64], width: usize, sums: &mut [f64]) {
    reached.for_each_sums(sums, width, |sums, leaf| {
        sums.iter_mut().zip(&table[leaf * width..][..width]).for_each(|(sum, vote)| *sum += vote);
    });
}

/// Turns sums of the trees' votes into the model's votes: their mean, or a [`Blend`].
#[derive(Clone, Copy, Debug)]
pub struct Aggregation<'a> {
    divisor: f64,
    intercept: Option<&'a [f64]>,
}

impl<'a> Aggregation<'a> {
    /// The aggregation of sums to which `n_trees` trees have each added one vote.
    #[inline(always)]
    pub fn of_trees(n_trees: usize) -> Self {
        Self { divisor: n_trees as f64, intercept: None }
    }

    /// The aggregation of sums of votes that have had their weights already.
    pub fn of_blend(blend: &'a Blend) -> Self {
        Self { divisor: 1.0, intercept: Some(&blend.intercept) }
    }

    /// The aggregation of sums that run over `n_rows` rows as well, which gives their mean.
    pub fn over_rows(self, n_rows: usize) -> Self {
        Self { divisor: n_rows as f64 * self.divisor, ..self }
    }

    /// What a part of a sum contributes to the model's vote. This is linear in `votes`, so the
    /// contributions of the parts add up, as Shapley values must.
    #[inline(always)]
    pub fn contribution(self, votes: f64) -> f64 {
        votes / self.divisor
    }

    /// Replaces the complete sums of some rows with the model's votes. With no trees they are NaN.
    #[inline(always)]
    pub fn finish(self, sums: &mut [f64]) {
        sums.iter_mut().for_each(|sum| *sum = self.contribution(*sum));
        if let Some(intercept) = self.intercept {
            sums.iter_mut().zip(intercept.iter().cycle()).for_each(|(sum, start)| *sum += start);
        }
    }
}
