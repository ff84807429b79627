//! What a tree knows of its leaves. Split nodes store no figures, since theirs follow from these.

use crate::data::Packed;
use crate::limits::{MAX_CLASSES, MAX_MAGNITUDE, MAX_ROWS};
use crate::simd::{prefetch, prefetch_all};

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
    /// Each of several targets' mean, and the mean of their variances.
    Means {
        means: &'a [f64],
        variance: f64,
    },
    Pure(u32),
    /// Two or more classes, in ascending order.
    Mixed(&'a [ClassShare]),
}

/// This bit marks a label as an index among the mixed leaves, and not a class.
const MIXED: u32 = 1 << 31;
const _: () = assert!(MAX_ROWS <= MIXED as usize);
const _: () = assert!(MAX_CLASSES <= MIXED as usize);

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

/// What the leaves hold, with a variant for each kind of [`super::Output`].
#[derive(Clone, Debug, PartialEq)]
enum Values {
    Means(Means),
    /// Each leaf has so many means, side by side.
    Several(Means, usize),
    Labels(Labels),
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Means {
    means: Vec<f64>,
    /// This is left empty if every variance is zero, as in a fully grown tree.
    variances: Vec<f64>,
}

#[derive(Clone, Debug, Default, PartialEq)]
struct Labels {
    /// For each leaf, its only class, or [`MIXED`] plus its index in `mixed_spans`.
    labels: Vec<u32>,
    /// Where each mixed leaf starts and ends in `mixed_shares`.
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

    pub fn total_weight(&self) -> f64 {
        (0..self.count()).map(|leaf| self.weight(leaf)).sum()
    }

    #[inline(always)]
    pub fn value(&self, leaf: usize) -> LeafValue<'_> {
        match &self.values {
            Values::Means(Means { means, variances }) => LeafValue::Mean {
                mean: means[leaf],
                variance: variances.get(leaf).copied().unwrap_or(0.0),
            },
            Values::Several(Means { means, variances }, width) => LeafValue::Means {
                means: &means[leaf * width..][..*width],
                variance: variances.get(leaf).copied().unwrap_or(0.0),
            },
            Values::Labels(Labels { labels, mixed_spans, mixed_shares }) => match labels[leaf] {
                class @ ..MIXED => LeafValue::Pure(class),
                label => {
                    let [start, end] = mixed_spans[(label - MIXED) as usize];
                    LeafValue::Mixed(&mixed_shares[start as usize..end as usize])
                }
            },
        }
    }

    /// Every leaf's mean, or means. The leaves of a classification tree have none.
    #[inline]
    pub fn means(&self) -> &[f64] {
        match &self.values {
            Values::Means(values) | Values::Several(values, _) => &values.means,
            Values::Labels(_) => &[],
        }
    }

    /// Every leaf's only class, or else a number above any class. A regression tree has none.
    #[inline]
    pub(crate) fn labels(&self) -> &[u32] {
        match &self.values {
            Values::Labels(values) => &values.labels,
            Values::Means(_) | Values::Several(..) => &[],
        }
    }

    /// Whether any leaf has several classes.
    #[inline]
    pub(crate) fn has_mixed(&self) -> bool {
        matches!(&self.values, Values::Labels(values) if !values.mixed_spans.is_empty())
    }

    pub(super) fn set_means(&mut self, means: impl Iterator<Item = f64>) {
        let means: Vec<f64> = means.map(|mean| mean.clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE)).collect();
        assert_eq!(means.len(), self.count());
        self.values = Values::Means(Means { means, variances: Vec::new() });
    }

    /// Starts to fetch the mean or the label of one leaf.
    #[inline(always)]
    pub(crate) fn prefetch_leaf(&self, leaf: usize) {
        match &self.values {
            Values::Means(values) => prefetch(values.means.as_ptr().wrapping_add(leaf)),
            Values::Several(values, width) => {
                prefetch(values.means.as_ptr().wrapping_add(leaf * width))
            }
            Values::Labels(values) => prefetch(values.labels.as_ptr().wrapping_add(leaf)),
        }
    }

    /// Fetches into the cache all that the leaves' votes are read from.
    pub(crate) fn prefetch(&self) {
        match &self.values {
            Values::Means(values) | Values::Several(values, _) => prefetch_all(&values.means),
            Values::Labels(values) => {
                prefetch_all(&values.labels);
                prefetch_all(&values.mixed_spans);
                prefetch_all(&values.mixed_shares);
            }
        }
    }

    pub(super) fn size_in_bytes(&self) -> usize {
        let weights = match &self.weights {
            Weights::Whole(weights) => weights.size_in_bytes(),
            Weights::Real(weights) => size_of_val(&weights[..]),
        };
        let values = match &self.values {
            Values::Means(Means { means, variances })
            | Values::Several(Means { means, variances }, _) => {
                size_of_val(&means[..]) + size_of_val(&variances[..])
            }
            Values::Labels(Labels { labels, mixed_spans, mixed_shares }) => {
                size_of_val(&labels[..])
                    + size_of_val(&mixed_spans[..])
                    + size_of_val(&mixed_shares[..])
            }
        };
        self.n_rows.size_in_bytes() + weights + values
    }
}

/// Collects the leaves of one tree after another. All of a tree's must be of one kind.
#[derive(Debug, Default)]
pub(crate) struct LeavesBuilder {
    n_rows: Vec<u32>,
    weights: Vec<f64>,
    means: Means,
    labels: Labels,
}

impl LeavesBuilder {
    pub fn count(&self) -> usize {
        self.n_rows.len()
    }

    #[inline(always)]
    pub fn push(&mut self, n_rows: u32, weight: f64, value: LeafValue<'_>) {
        self.n_rows.push(n_rows);
        self.weights.push(weight);
        let Labels { labels, mixed_spans, mixed_shares } = &mut self.labels;
        match value {
            LeafValue::Mean { mean, variance } => {
                self.means.means.push(mean);
                self.means.variances.push(variance);
            }
            LeafValue::Means { means, variance } => {
                self.means.means.extend_from_slice(means);
                self.means.variances.push(variance);
            }
            LeafValue::Pure(class) => labels.push(class),
            LeafValue::Mixed(shares) => {
                let start = mixed_shares.len() as u32;
                labels.push(MIXED + mixed_spans.len() as u32);
                mixed_spans.push([start, start + shares.len() as u32]);
                mixed_shares.extend_from_slice(shares);
            }
        }
    }

    /// Moves the leaves into vectors of their exact size, and keeps the buffers for the next tree.
    pub fn finish(&mut self) -> Leaves {
        let counts: Vec<u32> = self.weights.iter().map(|&weight| weight as u32).collect();
        let whole =
            counts.iter().zip(&self.weights).all(|(&count, &weight)| f64::from(count) == weight);
        if self.means.variances.iter().all(|&variance| variance == 0.0) {
            self.means.variances.clear();
        }
        let values = if self.means.means.len() == self.count() {
            Values::Means(self.means.clone())
        } else if !self.means.means.is_empty() {
            Values::Several(self.means.clone(), self.means.means.len() / self.count())
        } else {
            assert_eq!(self.labels.labels.len(), self.count(), "the leaves are of one kind");
            Values::Labels(self.labels.clone())
        };
        let leaves = Leaves {
            n_rows: Packed::new(&self.n_rows),
            weights: if whole {
                Weights::Whole(Packed::new(&counts))
            } else {
                Weights::Real(self.weights.clone())
            },
            values,
        };
        self.n_rows.clear();
        self.weights.clear();
        self.means.clone_from(&Means::default());
        self.labels.clone_from(&Labels::default());
        leaves
    }
}
