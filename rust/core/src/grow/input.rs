//! What a tree is grown from: a model's training set, and the rows that the tree drew from it.

use super::params::TreeParams;
use super::rows::{COUNT_BITS, COUNT_MASK};
use crate::Monitor;
use crate::data::{Dataset, DenseRanks};
use crate::rng::Rng;
use crate::tree::Monotonic;

/// The data that all the trees of one model share.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TrainingSet<'a> {
    /// The encoded features. Growth never reads the dataset's own target or weights.
    pub dataset: &'a Dataset,
    /// The rows of the dataset that trees can draw. Rows of one class are adjacent, and the
    /// classes ascend.
    pub rows: &'a [u32],
    pub response: Response<'a>,
    /// The weight of each row of the dataset.
    pub weights: Option<&'a [f64]>,
    /// The features that nodes can draw, in ascending order.
    pub features: &'a [u32],
    /// For each categorical feature, the dataset's keys of the model's levels, in ascending order.
    pub levels: &'a [Option<Vec<u32>>],
    /// Each feature's constraint. The list is empty if no feature has one.
    pub monotonic: &'a [Monotonic],
}

/// What a tree learns to predict. It need not be the dataset's own target.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Response<'a> {
    /// The value of each row of the dataset.
    Values(&'a [f64]),
    /// The values of one target for each row of the dataset, and then of the next.
    Several { values: &'a [f64], n_targets: usize },
    /// `labels[i]` is the class of [`TrainingSet::rows`]`[i]`, and is below `n_classes`.
    Classes { labels: &'a [u16], n_classes: usize },
}

impl Response<'_> {
    /// The number of targets that are numbers.
    #[inline(always)]
    pub fn n_targets(self) -> usize {
        match self {
            Self::Values(_) => 1,
            Self::Several { n_targets, .. } => n_targets,
            Self::Classes { .. } => 0,
        }
    }
}

impl<'a> TrainingSet<'a> {
    /// The values of each target that is a number.
    #[inline(always)]
    pub(super) fn columns(&self) -> std::slice::ChunksExact<'a, f64> {
        match self.response {
            Response::Values(values) | Response::Several { values, .. } => values,
            Response::Classes { .. } => &[],
        }
        .chunks_exact(self.dataset.n_rows())
    }

    /// A row's weight, times the number of times that it was drawn.
    #[inline(always)]
    pub(super) fn weight(&self, row: u32, tag: u32) -> f64 {
        f64::from(tag & COUNT_MASK) * self.row_weight(row)
    }

    #[inline(always)]
    pub(super) fn row_weight(&self, row: u32) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row as usize])
    }
}

/// The rows that one tree drew at least once, in the training set's order, and their tags.
#[derive(Debug, Default)]
pub struct DrawnRows {
    pub rows: Vec<u32>,
    pub tags: Vec<u32>,
}

/// The rows of a [`TrainingSet`] that one tree drew.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Draw<'a> {
    /// The number of times that it drew each of [`TrainingSet::rows`].
    pub counts: &'a [u32],
    /// The indices of the counts that are not 0, in order, if they are few.
    pub indices: Option<&'a [u32]>,
}

impl DrawnRows {
    pub fn set(&mut self, training: &TrainingSet<'_>, draw: Draw<'_>) {
        match draw.indices {
            Some(indices) => {
                self.keep(training, draw.counts, indices.iter().map(|&at| at as usize))
            }
            None => self.keep(training, draw.counts, 0..training.rows.len()),
        }
    }

    fn keep(
        &mut self,
        training: &TrainingSet<'_>,
        counts: &[u32],
        indices: impl ExactSizeIterator<Item = usize>,
    ) {
        let labels = match training.response {
            Response::Values(_) | Response::Several { .. } => &[],
            Response::Classes { labels, .. } => labels,
        };
        self.rows.resize(indices.len(), 0);
        self.tags.resize(indices.len(), 0);
        let (rows, tags, mut len) = (&mut self.rows[..], &mut self.tags[..], 0);
        for at in indices {
            let (row, count, class) =
                (training.rows[at], counts[at], labels.get(at).copied().unwrap_or(0));
            // No more rows or groups are drawn than there are, so a count is about Poisson(1) and
            // never comes near the mask.
            let tag = u32::from(class) << COUNT_BITS | count.min(COUNT_MASK);
            (rows[len], tags[len]) = (row, tag);
            len += usize::from(count > 0);
        }
        self.rows.truncate(len);
        self.tags.truncate(len);
    }
}

/// A [`TreeContext`] whose dataset has these dense ranks.
#[derive(Clone, Copy)]
pub struct DenseContext<'a> {
    pub tree: &'a TreeContext<'a>,
    pub dense: &'a DenseRanks,
}

impl<'a> std::ops::Deref for DenseContext<'a> {
    type Target = TreeContext<'a>;

    #[inline(always)]
    fn deref(&self) -> &TreeContext<'a> {
        self.tree
    }
}

/// Everything that stays the same while one tree grows.
#[derive(Clone, Copy)]
pub struct TreeContext<'a> {
    pub training: TrainingSet<'a>,
    pub params: TreeParams,
    pub drawn: &'a DrawnRows,
    pub monitor: &'a Monitor,
    rng: Rng,
    /// The least weight of a leaf.
    pub min_weight: f64,
    /// The least decrease in impurity times weight.
    pub min_decrease: f64,
    /// Whether any limit depends on the splits' decreases in impurity.
    pub needs_decrease: bool,
}

impl<'a> TreeContext<'a> {
    pub fn new(
        training: TrainingSet<'a>,
        params: TreeParams,
        drawn: &'a DrawnRows,
        rng: Rng,
        monitor: &'a Monitor,
    ) -> Self {
        let mut root_weight = 0.0;
        if params.min_weight_leaf > 0.0 || params.min_decrease > 0.0 {
            let rows = drawn.rows.iter().zip(&drawn.tags);
            root_weight = rows.map(|(&row, &tag)| training.weight(row, tag)).sum();
        }
        Self {
            training,
            params,
            drawn,
            monitor,
            rng,
            min_weight: params.min_weight_leaf * root_weight,
            min_decrease: params.min_decrease * root_weight,
            needs_decrease: params.max_leaves.is_some() || params.min_decrease > 0.0,
        }
    }

    /// The random numbers of the root, from which every other node derives its own.
    pub fn root_rng(&self) -> Rng {
        self.rng.stream(0)
    }

    /// The random numbers with which this tree orders a feature's levels.
    pub fn level_rng(&self, feature: usize) -> Rng {
        // Features that cannot be drawn are not counted, so they do not change this stream.
        let index = self.training.features.partition_point(|&other| (other as usize) < feature);
        self.rng.stream(1).stream(index as u64)
    }
}
