//! Makes a tree's prediction rise or fall with some of its features.
//!
//! A split on such a feature sets a limit halfway between its children's means, and no leaf below
//! either child may cross it. Growth takes only cuts that keep to the limits, but a split on a free
//! feature can still overstep them, so the leaves are clipped in the end.

use super::{Child, ClassShare, LeafValue, LeavesBuilder, Summary, Targets, Tree};

/// How the prediction may change as one feature rises. Of two classes, it is the second's share.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Monotonic {
    Decreasing = -1,
    Free = 0,
    Increasing = 1,
}

/// The range of the predictions below a node.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Bounds {
    pub lowest: f64,
    pub highest: f64,
}

impl Bounds {
    pub const NONE: Self = Self { lowest: f64::NEG_INFINITY, highest: f64::INFINITY };

    /// The bounds of a node's left and right child. `means` is asked only if they matter.
    pub fn of_children(self, monotonic: Monotonic, means: impl FnOnce() -> [f64; 2]) -> [Self; 2] {
        if monotonic == Monotonic::Free {
            return [self; 2];
        }
        let [left, right] = means();
        let middle = self.clip(left.midpoint(right));
        let (below, above) = (Self { highest: middle, ..self }, Self { lowest: middle, ..self });
        if monotonic == Monotonic::Increasing { [below, above] } else { [above, below] }
    }

    fn clip(self, mean: f64) -> f64 {
        mean.max(self.lowest).min(self.highest)
    }
}

fn mean_of(node: &Summary) -> f64 {
    match node.targets {
        Targets::Classes(_) => node.weight_of(1) / node.weight,
        _ => node.means()[0],
    }
}

impl Tree {
    /// Clips the leaves to their bounds. `monotonic` has an entry for each feature.
    pub(crate) fn make_monotonic(&mut self, monotonic: &[Monotonic]) {
        let mut means = vec![0.0; self.n_nodes()];
        self.summarise(|node, summary, _| means[node.index()] = mean_of(summary));
        let (mut clipped, mut pending) =
            (LeavesBuilder::default(), vec![(self.root(), Bounds::NONE)]);
        while let Some((node, bounds)) = pending.pop() {
            let leaf = match node {
                Child::Leaf(leaf) => leaf,
                Child::Split(split_node) => {
                    let children = [false, true].map(|right| self.child(split_node, right));
                    let [left, right] = bounds
                        .of_children(monotonic[self.split(split_node).feature], || {
                            children.map(|child| means[child.index()])
                        });
                    pending.extend([(children[1], right), (children[0], left)]);
                    continue;
                }
            };
            let (mean, shares) =
                (bounds.clip(means[node.index()]), &mut [ClassShare { class: 0, share: 0.0 }; 2]);
            let value = match self.leaves.value(leaf) {
                value if mean == means[node.index()] => value,
                // The variance is the leaf's squared error, which clipping adds to.
                LeafValue::Mean { mean: own, variance } => {
                    LeafValue::Mean { mean, variance: variance + (own - mean) * (own - mean) }
                }
                _ if mean == 0.0 || mean == 1.0 => LeafValue::Pure(mean as u32),
                _ => {
                    (shares[0].share, shares[1]) =
                        (1.0 - mean, ClassShare { class: 1, share: mean });
                    LeafValue::Mixed(shares)
                }
            };
            clipped.push(self.leaves.n_rows(leaf), self.leaves.weight(leaf), value);
        }
        self.leaves = clipped.finish();
    }
}
