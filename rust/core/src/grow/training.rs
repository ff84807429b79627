//! What growth is given: the data as one model sees it, and one tree's share of the rows.

use super::Growth;
use super::rows::{COUNT_BITS, COUNT_MASK};
use crate::data::{Dataset, Target};
use crate::rng::Rng;

/// A dataset as the trees of one model see it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Training<'a> {
    pub dataset: &'a Dataset,
    /// By row of the dataset.
    pub weights: Option<&'a [f64]>,
    pub n_classes: usize,
    /// The features that nodes can draw, ascending.
    pub features: &'a [u32],
    /// For each categorical feature, the dataset's keys of the model's levels, ascending.
    pub levels: &'a [Option<Vec<u32>>],
    /// A lone tree orders levels at each node, as CART does. In a forest that overfits, so each
    /// tree orders them once.
    pub order_levels_per_node: bool,
    pub growth: Growth,
}

impl Training<'_> {
    /// The targets by row, in regression.
    #[inline(always)]
    pub fn values(&self) -> Option<&[f64]> {
        match &self.dataset.outcomes().target {
            Target::Values(values) => Some(values),
            Target::Classes { .. } => None,
        }
    }

    #[inline(always)]
    pub(super) fn weight(&self, row: u32, tag: u32) -> f64 {
        f64::from(tag & COUNT_MASK) * self.row_weight(row)
    }

    #[inline(always)]
    pub(super) fn row_weight(&self, row: u32) -> f64 {
        self.weights.map_or(1.0, |weights| weights[row as usize])
    }
}

/// The rows that one tree drew, in class order, and its own stream of randomness.
#[derive(Debug, Default)]
pub(crate) struct Draw {
    rows: Vec<u32>,
    tags: Vec<u32>,
    pub rng: Rng,
}

impl Draw {
    /// Keeps the `rows` whose count is not zero.
    pub fn set(&mut self, rows: &[u32], classes: &[u16], counts: &[u32], rng: Rng) {
        self.rows.resize(rows.len(), 0);
        self.tags.resize(rows.len(), 0);
        let mut len = 0;
        for ((&row, &class), &count) in rows.iter().zip(classes).zip(counts) {
            // No more rows or groups are drawn than there are, so a count is about Poisson(1) and
            // never comes near the mask.
            (self.rows[len], self.tags[len]) =
                (row, u32::from(class) << COUNT_BITS | count.min(COUNT_MASK));
            len += usize::from(count > 0);
        }
        self.rows.truncate(len);
        self.tags.truncate(len);
        self.rng = rng;
    }

    pub fn rows(&self) -> &[u32] {
        &self.rows
    }

    pub(super) fn tags(&self) -> &[u32] {
        &self.tags
    }
}
