//! The figures of every node, derived from the leaves upwards.

use std::cmp::Ordering;

use super::{Child, ClassShare, Criterion, LeafValue, Leaves, Tree};
use crate::metrics::{self, poisson_divergence};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClassWeight {
    pub class: u32,
    pub weight: f64,
}

/// The training rows that reached a node.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Summary {
    /// The number of distinct rows.
    pub n_rows: u32,
    pub weight: f64,
    pub targets: Targets,
}

/// The targets of the rows that reached a node, with a variant for each kind of [`super::Output`].
#[derive(Clone, Debug, PartialEq)]
pub enum Targets {
    Values {
        mean: f64,
        variance: f64,
    },
    /// Each target's mean, and the mean of their variances.
    Several {
        means: Vec<f64>,
        variance: f64,
    },
    /// The classes that are present, in ascending order.
    Classes(Vec<ClassWeight>),
}

impl Default for Targets {
    fn default() -> Self {
        Self::Classes(Vec::new())
    }
}

impl Targets {
    /// Returns an empty list of classes, which has this one's buffer if there is one.
    fn take_buffer(&mut self) -> Vec<ClassWeight> {
        let Self::Classes(mut classes) = std::mem::take(self) else { return Vec::new() };
        classes.clear();
        classes
    }
}

impl Summary {
    /// The mean of each target that is a number. A tree of classes has none.
    pub fn means(&self) -> &[f64] {
        match &self.targets {
            Targets::Values { mean, .. } => std::slice::from_ref(mean),
            Targets::Several { means, .. } => means,
            Targets::Classes(_) => &[],
        }
    }

    /// The mean over the targets of `term`, which takes one's mean in this node and in `other`.
    fn mean_with(&self, other: &Self, term: impl Fn(f64, f64) -> f64) -> f64 {
        let pairs = self.means().iter().zip(other.means());
        pairs.map(|(&own, &other)| term(own, other)).sum::<f64>() / self.means().len() as f64
    }

    /// The variance of the target, which is 0 in a classification tree.
    pub fn variance(&self) -> f64 {
        match self.targets {
            Targets::Values { variance, .. } | Targets::Several { variance, .. } => variance,
            Targets::Classes(_) => 0.0,
        }
    }

    /// The classes that are present, in ascending order. A regression tree has none.
    pub fn classes(&self) -> &[ClassWeight] {
        match &self.targets {
            Targets::Values { .. } | Targets::Several { .. } => &[],
            Targets::Classes(classes) => classes,
        }
    }

    /// Leaves do not keep their Poisson deviance, so every regression gives the variance here.
    pub fn impurity(&self, criterion: Criterion) -> f64 {
        let term = |share: f64| match criterion {
            Criterion::Entropy if share > 0.0 => -share * libm::log2(share),
            Criterion::Entropy => 0.0,
            _ => share * (1.0 - share),
        };
        match (criterion, &self.targets) {
            (Criterion::SquaredError | Criterion::Poisson, _) => self.variance(),
            (_, Targets::Several { .. }) => {
                self.mean_with(self, |yes, _| term(yes) + term(1.0 - yes))
            }
            _ => {
                self.classes().iter().fold(0.0, |sum, class| sum + term(class.weight / self.weight))
            }
        }
    }

    /// The heaviest class, or the first of several.
    pub fn majority(&self) -> Option<ClassWeight> {
        self.classes()
            .get(metrics::majority(self.classes().iter().map(|class| class.weight)))
            .copied()
    }

    pub fn weight_of(&self, class: u32) -> f64 {
        let found = self.classes().binary_search_by_key(&class, |entry| entry.class);
        found.map_or(0.0, |index| self.classes()[index].weight)
    }

    /// What the node would hold if it were a leaf. `shares` is scratch space.
    pub fn value<'a>(&'a self, shares: &'a mut Vec<ClassShare>) -> LeafValue<'a> {
        match &self.targets {
            &Targets::Values { mean, variance } => LeafValue::Mean { mean, variance },
            Targets::Several { means, variance } => LeafValue::Means { means, variance: *variance },
            Targets::Classes(classes) if classes.len() == 1 => LeafValue::Pure(classes[0].class),
            Targets::Classes(classes) => {
                shares.clear();
                shares.extend(classes.iter().map(|&ClassWeight { class, weight }| ClassShare {
                    class,
                    share: weight / self.weight,
                }));
                LeafValue::Mixed(shares)
            }
        }
    }

    /// How much weight times impurity falls from this node to its children.
    pub fn impurity_decrease(&self, [left, right]: [&Self; 2], criterion: Criterion) -> f64 {
        match criterion {
            // This form loses no digits to a subtraction of variances.
            Criterion::SquaredError => {
                let weight = left.weight * (right.weight / self.weight);
                left.mean_with(right, |left, right| weight * (right - left) * (right - left))
            }
            Criterion::Poisson => {
                let term = |child: &Self| child.weight * child.mean_with(self, poisson_divergence);
                term(left) + term(right)
            }
            Criterion::Gini | Criterion::Entropy => {
                let total = |node: &Self| node.weight * node.impurity(criterion);
                (total(self) - total(left) - total(right)).max(0.0)
            }
        }
    }

    fn read_leaf(&mut self, leaves: &Leaves, leaf: usize) {
        let weight = leaves.weight(leaf);
        (self.n_rows, self.weight) = (leaves.n_rows(leaf), weight);
        self.targets = match leaves.value(leaf) {
            LeafValue::Mean { mean, variance } => Targets::Values { mean, variance },
            LeafValue::Means { means, variance } => {
                Targets::Several { means: means.to_vec(), variance }
            }
            LeafValue::Pure(class) => {
                let mut classes = self.targets.take_buffer();
                classes.push(ClassWeight { class, weight });
                Targets::Classes(classes)
            }
            LeafValue::Mixed(shares) => {
                let mut classes = self.targets.take_buffer();
                classes.extend(shares.iter().map(|&ClassShare { class, share }| ClassWeight {
                    class,
                    weight: whole_if_close(share * weight),
                }));
                Targets::Classes(classes)
            }
        };
    }

    /// Makes this the summary of the parent of `left` and `right`.
    fn merge(&mut self, left: &Self, right: &Self) {
        self.n_rows = left.n_rows + right.n_rows;
        self.weight = left.weight + right.weight;
        let (p, q) = (left.weight / self.weight, right.weight / self.weight);
        // Starting from the heavier side keeps a light outlier from swamping the digits.
        let mean = |left: f64, right: f64| {
            if p >= q { left + q * (right - left) } else { right - p * (right - left) }
        };
        let variance = || {
            let between =
                left.mean_with(right, |left, right| p * q * (right - left) * (right - left));
            p * left.variance() + q * right.variance() + between
        };
        self.targets = match &left.targets {
            &Targets::Values { mean: own, .. } => {
                Targets::Values { mean: mean(own, right.means()[0]), variance: variance() }
            }
            Targets::Several { means, .. } => {
                let means =
                    means.iter().zip(right.means()).map(|(&left, &right)| mean(left, right));
                Targets::Several { means: means.collect(), variance: variance() }
            }
            Targets::Classes(classes) => {
                let mut merged = self.targets.take_buffer();
                merge_classes(classes, right.classes(), &mut merged);
                Targets::Classes(merged)
            }
        };
    }
}

/// Merges two ascending lists of classes, and adds the weights of a class that is in both.
fn merge_classes(mut a: &[ClassWeight], mut b: &[ClassWeight], merged: &mut Vec<ClassWeight>) {
    while let ([x, after_x @ ..], [y, after_y @ ..]) = (a, b) {
        let next;
        (next, a, b) = match x.class.cmp(&y.class) {
            Ordering::Less => (*x, after_x, b),
            Ordering::Greater => (*y, a, after_y),
            Ordering::Equal => {
                (ClassWeight { weight: x.weight + y.weight, ..*x }, after_x, after_y)
            }
        };
        merged.push(next);
    }
    merged.extend(a.iter().chain(b));
}

/// Undoes the rounding in a count that was stored as a share, so that tied counts stay tied.
fn whole_if_close(weight: f64) -> f64 {
    let whole = weight.round();
    if (weight - whole).abs() <= 4.0 * f64::EPSILON * weight { whole } else { weight }
}

impl Tree {
    /// Visits every node, children before parents and left before right, with its summary and,
    /// if it is a split node, those of its children. Returns the root's summary.
    pub fn summarise(
        &self,
        mut visit: impl FnMut(Child, &Summary, Option<[&Summary; 2]>),
    ) -> Summary {
        let mut pending = vec![(self.root(), false)];
        // The first `height` summaries wait for their parents. The rest are kept for their buffers.
        let (mut stack, mut height) = (Vec::<Summary>::new(), 0);
        let mut parent = Summary::default();
        while let Some((node, children_done)) = pending.pop() {
            match node {
                Child::Leaf(leaf) => {
                    if height == stack.len() {
                        stack.push(Summary::default());
                    }
                    stack[height].read_leaf(&self.leaves, leaf);
                    visit(node, &stack[height], None);
                    height += 1;
                }
                Child::Split(_) if children_done => {
                    height -= 1;
                    let (left, right) = (&stack[height - 1], &stack[height]);
                    parent.merge(left, right);
                    visit(node, &parent, Some([left, right]));
                    std::mem::swap(&mut stack[height - 1], &mut parent);
                }
                Child::Split(split_node) => {
                    let [left, right] = [false, true].map(|right| self.child(split_node, right));
                    pending.extend([(node, true), (right, false), (left, false)]);
                }
            }
        }
        stack.swap_remove(0)
    }
}
