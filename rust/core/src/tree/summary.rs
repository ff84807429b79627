//! The figures of every node, derived from the leaves upwards.

use std::cmp::Ordering;

use super::{Child, ClassShare, Criterion, LeafValue, Leaves, Tree};
use crate::metrics;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ClassWeight {
    pub class: u32,
    pub weight: f64,
}

/// The training rows that reached a node.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Summary {
    /// Distinct rows.
    pub n_rows: u32,
    pub weight: f64,
    /// Zero in a classification tree, as is `variance`.
    pub mean: f64,
    pub variance: f64,
    /// The classes present, in ascending order. Empty in a regression tree.
    pub classes: Vec<ClassWeight>,
}

impl Summary {
    pub fn impurity(&self, criterion: Criterion) -> f64 {
        let shares = self.classes.iter().map(|class| class.weight / self.weight);
        let sum = |total, term| total + term;
        match criterion {
            Criterion::SquaredError => self.variance,
            Criterion::Gini => shares.map(|p| p * (1.0 - p)).fold(0.0, sum),
            Criterion::Entropy => {
                shares.filter(|&p| p > 0.0).map(|p| -p * libm::log2(p)).fold(0.0, sum)
            }
        }
    }

    /// The heaviest class, or the first of several.
    pub fn majority(&self) -> Option<ClassWeight> {
        self.classes.get(metrics::majority(self.classes.iter().map(|class| class.weight))).copied()
    }

    pub fn weight_of(&self, class: u32) -> f64 {
        let found = self.classes.binary_search_by_key(&class, |entry| entry.class);
        found.map_or(0.0, |index| self.classes[index].weight)
    }

    /// The node as a leaf. `shares` is scratch space.
    pub fn value<'a>(&self, shares: &'a mut Vec<ClassShare>) -> LeafValue<'a> {
        match self.classes[..] {
            [] => LeafValue::Mean { mean: self.mean, variance: self.variance },
            [only] => LeafValue::Pure(only.class),
            _ => {
                shares.clear();
                shares.extend(self.classes.iter().map(|&ClassWeight { class, weight }| {
                    ClassShare { class, share: weight / self.weight }
                }));
                LeafValue::Mixed(shares)
            }
        }
    }

    /// How much weight times impurity falls from this node to its children.
    pub fn impurity_decrease(&self, [left, right]: [&Self; 2], criterion: Criterion) -> f64 {
        if criterion == Criterion::SquaredError {
            let step = right.mean - left.mean;
            return left.weight * (right.weight / self.weight) * step * step;
        }
        let total = |node: &Self| node.weight * node.impurity(criterion);
        (total(self) - total(left) - total(right)).max(0.0)
    }

    fn read_leaf(&mut self, leaves: &Leaves, leaf: usize) {
        let weight = leaves.weight(leaf);
        (self.n_rows, self.weight) = (leaves.n_rows(leaf), weight);
        self.classes.clear();
        match leaves.value(leaf) {
            LeafValue::Mean { mean, variance } => (self.mean, self.variance) = (mean, variance),
            LeafValue::Pure(class) => self.classes.push(ClassWeight { class, weight }),
            LeafValue::Mixed(shares) => self.classes.extend(shares.iter().map(|share| {
                ClassWeight { class: share.class, weight: whole_if_close(share.share * weight) }
            })),
        }
    }

    fn merge(&mut self, left: &Self, right: &Self) {
        self.n_rows = left.n_rows + right.n_rows;
        self.weight = left.weight + right.weight;
        self.classes.clear();
        if left.classes.is_empty() {
            let (p, q) = (left.weight / self.weight, right.weight / self.weight);
            let step = right.mean - left.mean;
            // From the heavier side, so that a light outlier does not swamp the mean's digits.
            self.mean = if p >= q { left.mean + q * step } else { right.mean - p * step };
            self.variance = p * left.variance + q * right.variance + p * q * step * step;
            return;
        }
        let (mut a, mut b) = (&left.classes[..], &right.classes[..]);
        while let ([x, after_x @ ..], [y, after_y @ ..]) = (a, b) {
            let next;
            (next, a, b) = match x.class.cmp(&y.class) {
                Ordering::Less => (*x, after_x, b),
                Ordering::Greater => (*y, a, after_y),
                Ordering::Equal => {
                    (ClassWeight { weight: x.weight + y.weight, ..*x }, after_x, after_y)
                }
            };
            self.classes.push(next);
        }
        self.classes.extend(a.iter().chain(b));
    }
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
        // The first `height` wait for their parents; the others are kept for their buffers.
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
