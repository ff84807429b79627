//! What a tree knows of its leaves. Inner nodes store nothing: their figures follow from these.

use crate::data::Packed;
use crate::simd::prefetch_all;

/// One class's part of a leaf's weight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClassShare {
    pub class: u32,
    pub share: f64,
}

/// The training targets that reached a leaf.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LeafValue<'a> {
    Mean {
        mean: f64,
        variance: f64,
    },
    Pure(u32),
    /// Two or more classes, in ascending order.
    Mixed(&'a [ClassShare]),
}

/// Marks a label as an index into the mixed leaves.
pub(crate) const MIXED: u32 = 1 << 31;

/// A tree's leaves, numbered from left to right.
#[derive(Clone, Debug, PartialEq)]
pub struct Leaves {
    n_rows: Packed,
    weights: Weights,
    values: Values,
}

#[derive(Clone, Debug, PartialEq)]
enum Weights {
    Whole(Packed),
    Real(Vec<f64>),
}

/// A regression tree fills the first two fields, and a classification tree the others.
#[derive(Clone, Debug, Default, PartialEq)]
struct Values {
    means: Vec<f64>,
    /// Empty if all are zero.
    variances: Vec<f64>,
    labels: Vec<u32>,
    mixed_spans: Vec<[u32; 2]>,
    mixed_shares: Vec<ClassShare>,
}

impl Leaves {
    pub fn count(&self) -> usize {
        self.n_rows.len()
    }

    /// The number of distinct training rows in a leaf.
    pub fn n_rows(&self, leaf: usize) -> u32 {
        self.n_rows.get(leaf)
    }

    /// The sum over a leaf's rows of weight times the number of times drawn.
    pub fn weight(&self, leaf: usize) -> f64 {
        match &self.weights {
            Weights::Whole(weights) => weights.get(leaf).into(),
            Weights::Real(weights) => weights[leaf],
        }
    }

    #[inline(always)]
    pub fn value(&self, leaf: usize) -> LeafValue<'_> {
        let values = &self.values;
        match values.labels.get(leaf) {
            Some(&class) if class < MIXED => LeafValue::Pure(class),
            Some(&label) => {
                let [start, end] = values.mixed_spans[(label - MIXED) as usize];
                LeafValue::Mixed(&values.mixed_shares[start as usize..end as usize])
            }
            None => LeafValue::Mean {
                mean: values.means[leaf],
                variance: values.variances.get(leaf).copied().unwrap_or(0.0),
            },
        }
    }

    /// Every leaf's mean; empty in a classification tree.
    pub fn means(&self) -> &[f64] {
        &self.values.means
    }

    /// Asks for what votes are taken from.
    pub(crate) fn prefetch(&self) {
        prefetch_all(&self.values.means);
        prefetch_all(&self.values.labels);
        prefetch_all(&self.values.mixed_spans);
        prefetch_all(&self.values.mixed_shares);
    }

    pub(super) fn size_in_bytes(&self) -> usize {
        let values = &self.values;
        let weights = match &self.weights {
            Weights::Whole(weights) => weights.size_in_bytes(),
            Weights::Real(weights) => size_of_val(&weights[..]),
        };
        self.n_rows.size_in_bytes()
            + weights
            + size_of_val(&values.means[..])
            + size_of_val(&values.variances[..])
            + size_of_val(&values.labels[..])
            + size_of_val(&values.mixed_spans[..])
            + size_of_val(&values.mixed_shares[..])
    }
}

#[derive(Debug, Default)]
pub(super) struct LeavesBuilder {
    n_rows: Vec<u32>,
    weights: Vec<f64>,
    values: Values,
}

impl LeavesBuilder {
    pub fn count(&self) -> usize {
        self.n_rows.len()
    }

    #[inline(always)]
    pub fn push(&mut self, n_rows: u32, weight: f64, value: LeafValue<'_>) {
        self.n_rows.push(n_rows);
        self.weights.push(weight);
        let values = &mut self.values;
        match value {
            LeafValue::Mean { mean, variance } => {
                values.means.push(mean);
                values.variances.push(variance);
            }
            LeafValue::Pure(class) => values.labels.push(class),
            LeafValue::Mixed(shares) => {
                let start = values.mixed_shares.len() as u32;
                values.labels.push(MIXED + values.mixed_spans.len() as u32);
                values.mixed_spans.push([start, start + shares.len() as u32]);
                values.mixed_shares.extend_from_slice(shares);
            }
        }
    }

    /// Moves the leaves into vectors of their exact size, and keeps the buffers for the next tree.
    pub fn finish(&mut self) -> Leaves {
        let counts: Vec<u32> = self.weights.iter().map(|&weight| weight as u32).collect();
        let whole =
            counts.iter().zip(&self.weights).all(|(&count, &weight)| f64::from(count) == weight);
        if self.values.variances.iter().all(|&variance| variance == 0.0) {
            self.values.variances.clear();
        }
        let leaves = Leaves {
            n_rows: Packed::new(&self.n_rows),
            weights: if whole {
                Weights::Whole(Packed::new(&counts))
            } else {
                Weights::Real(self.weights.clone())
            },
            values: self.values.clone(),
        };
        self.n_rows.clear();
        self.weights.clear();
        self.values.clone_from(&Values::default());
        leaves
    }
}
