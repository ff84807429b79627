//! Cost-complexity pruning, as in Breiman et al., "Classification and Regression Trees" (1984).
//!
//! A tree's risk is its error on the training rows. Every split has a price, the complexity
//! parameter, and is removed unless it lowers the risk by more than that.

use super::{Child, Criterion, Summary, Tree, TreeBuilder};

/// The price of a split, and the risk that it is set against.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pruning {
    /// As in rpart, the risk is the misclassified weight or the sum of squares, as a share of the
    /// root's.
    Cp(f64),
    /// As in scikit-learn, the risk is the leaves' impurity, each weighted by its share of the
    /// weight. A price of 0 prunes nothing.
    CcpAlpha(f64),
}

/// Figures that differ by less than this share are taken to differ by rounding alone.
pub(crate) const ROUNDING: f64 = 1e-12;

/// A weak split is kept if the splits below it save enough to pay for it. This says which count.
#[derive(Clone, Copy, PartialEq)]
enum Support {
    /// Any split below may count, which finds the exact weakest link.
    Descendants,
    /// Only splits that are pruned together with one of its children count, as in rpart. At times
    /// this prunes a branch that is worth its price, but it makes a `cp` give rpart's tree.
    Children,
}

/// For each split node of a tree, the lowest price at which it is pruned away.
#[derive(Clone, Debug)]
pub struct Complexities {
    /// A node's price is never above its parent's.
    prices: Vec<f64>,
    /// The risk that each split node saves, taken alone.
    gains: Vec<f64>,
    leaf_risk: f64,
    root_risk: f64,
    root_weight: f64,
}

/// One of the nested subtrees that pruning can give.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Subtree {
    /// The lowest price that gives it.
    pub price: f64,
    pub n_splits: usize,
    /// Its risk as a share of the root's.
    pub relative_risk: f64,
}

impl Complexities {
    /// Prices in the units of [`Pruning::Cp`].
    pub fn cp(tree: &Tree) -> Self {
        let misclassified = |node: &Summary, class| -> f64 {
            node.classes()
                .iter()
                .filter(|other| other.class != class)
                .map(|other| other.weight)
                .sum()
        };
        let risk = |node: &Summary| match node.majority() {
            Some(majority) => misclassified(node, majority.class),
            None => node.weight * node.variance(),
        };
        let gain = |node: &Summary, children: [&Summary; 2]| match node.majority() {
            // This form is exactly 0 where both children predict as their parent does.
            Some(majority) => {
                let saved = |child: &Summary| {
                    child.majority().map_or(0.0, |own| own.weight) - child.weight_of(majority.class)
                };
                saved(children[0]) + saved(children[1])
            }
            None => node.impurity_decrease(children, Criterion::SquaredError),
        };
        Self::new(tree, Support::Children, risk, gain, risk)
    }

    /// Prices in the units of [`Pruning::CcpAlpha`].
    pub fn ccp_alpha(tree: &Tree, criterion: Criterion) -> Self {
        Self::new(
            tree,
            Support::Descendants,
            |node| node.weight * node.impurity(criterion),
            |node, children| node.impurity_decrease(children, criterion),
            |root| root.weight,
        )
    }

    /// A split node is pruned together with those of its descendants that would outlast it alone.
    /// They form a cluster, whose price is their mean gain. Each subtree keeps its clusters in a
    /// heap by price, and a new node absorbs the top one until none has a higher price than its
    /// own. This takes O(n log n) in all.
    fn new(
        tree: &Tree,
        support: Support,
        risk: impl Fn(&Summary) -> f64,
        gain: impl Fn(&Summary, [&Summary; 2]) -> f64,
        unit: impl Fn(&Summary) -> f64,
    ) -> Self {
        let mut gains = vec![0.0; tree.n_splits()];
        let mut clusters = SkewHeaps(vec![Cluster::default(); tree.n_splits()]);
        let mut heaps: Vec<Heap> = Vec::new();
        let mut leaf_risk = 0.0;
        let root = tree.summarise(|node, summary, children| {
            let (Child::Split(split_node), Some(children)) = (node, children) else {
                leaf_risk += risk(summary);
                return heaps.push(None);
            };
            let saved = gain(summary, children);
            gains[split_node] = if saved > ROUNDING * risk(summary) { saved } else { 0.0 };
            let below = clusters.merge(heaps.pop().flatten(), heaps.pop().flatten());
            heaps.push(clusters.absorb(split_node, gains[split_node], below, support));
        });

        let unit = unit(&root);
        let relative =
            |cluster: &Cluster| if cluster.gain > 0.0 { cluster.price() / unit } else { 0.0 };
        let mut prices: Vec<f64> = clusters.0.iter().map(relative).collect();
        for (node, _) in tree.preorder() {
            let Child::Split(split_node) = node else { continue };
            for right in [false, true] {
                if let Child::Split(child) = tree.child(split_node, right) {
                    prices[child] = prices[child].min(prices[split_node]);
                }
            }
        }
        level_ties(&mut prices);
        Self { prices, gains, leaf_risk, root_risk: risk(&root), root_weight: root.weight }
    }

    /// The lowest price at which `node` is a leaf or gone.
    pub fn price(&self, node: Child) -> f64 {
        match node {
            Child::Split(split_node) => self.prices[split_node],
            Child::Leaf(_) => f64::NEG_INFINITY,
        }
    }

    /// Prunes `tree` at `price`. It must be the tree that these complexities were computed for.
    pub fn prune(&self, tree: &Tree, price: f64) -> Tree {
        tree.cut(|split_node| self.prices[split_node] <= price)
    }

    /// The root's risk per unit of weight.
    pub fn root_error(&self) -> f64 {
        self.root_risk / self.root_weight
    }

    /// Every subtree that a price of `floor` or more gives, from the root alone upwards.
    pub fn subtrees(&self, floor: f64) -> Vec<Subtree> {
        let split_nodes = by_ascending(&self.prices);
        let (mut price, mut risk) = (floor, self.leaf_risk);
        let mut subtrees = Vec::new();
        // Adding gains to the leaves' risk keeps the digits that subtracting them would lose.
        for (n_pruned, &split_node) in split_nodes.iter().enumerate() {
            if self.prices[split_node] > price {
                let (n_splits, relative_risk) =
                    (split_nodes.len() - n_pruned, risk / self.root_risk);
                subtrees.push(Subtree { price, n_splits, relative_risk });
                price = self.prices[split_node];
            }
            risk += self.gains[split_node];
        }
        subtrees.push(Subtree { price, n_splits: 0, relative_risk: 1.0 });
        subtrees.reverse();
        subtrees
    }
}

fn by_ascending(prices: &[f64]) -> Vec<usize> {
    let mut split_nodes: Vec<usize> = (0..prices.len()).collect();
    split_nodes.sort_by(|&a, &b| prices[a].total_cmp(&prices[b]));
    split_nodes
}

/// Gives prices that differ only by rounding the lowest one's value, so that they fall together.
fn level_ties(prices: &mut [f64]) {
    let mut lowest = 0.0;
    for split_node in by_ascending(prices) {
        if prices[split_node] > lowest * (1.0 + ROUNDING) {
            lowest = prices[split_node];
        }
        prices[split_node] = lowest;
    }
}

/// A heap is known by the split node whose cluster is on top. An empty heap is `None`.
type Heap = Option<u32>;

/// Split nodes that are pruned together. A cluster is stored at the index of its topmost node.
#[derive(Clone, Copy, Default)]
struct Cluster {
    gain: f64,
    n_splits: u32,
    below: [Heap; 2],
}

impl Cluster {
    fn price(&self) -> f64 {
        self.gain / f64::from(self.n_splits)
    }
}

/// Skew heaps of clusters, each with the highest price on top.
struct SkewHeaps(Vec<Cluster>);

impl SkewHeaps {
    fn merge(&mut self, mut a: Heap, mut b: Heap) -> Heap {
        let (mut top, mut last) = (None, None::<u32>);
        loop {
            let (next, done) = match (a, b) {
                (Some(x), Some(y)) => {
                    let y_first = self.0[y as usize].price() > self.0[x as usize].price();
                    let (first, other) = if y_first { (y, x) } else { (x, y) };
                    let below = &mut self.0[first as usize].below;
                    (a, b) = (below[1], Some(other));
                    below[1] = below[0];
                    (Some(first), false)
                }
                _ => (a.or(b), true),
            };
            match last {
                Some(last) => self.0[last as usize].below[0] = next,
                None => top = next,
            }
            if done {
                return top;
            }
            last = next;
        }
    }

    /// Starts a cluster at `split_node`, and returns the heap that its parent may draw on.
    fn absorb(&mut self, split_node: usize, gain: f64, mut heap: Heap, support: Support) -> Heap {
        let mut cluster = Cluster { gain, n_splits: 1, below: [None; 2] };
        while let Some(top) = heap.map(|top| self.0[top as usize])
            && top.price() * (1.0 + ROUNDING) >= cluster.price()
        {
            cluster.gain += top.gain;
            cluster.n_splits += top.n_splits;
            heap = self.merge(top.below[0], top.below[1]);
        }
        let left_over = heap.filter(|_| support == Support::Descendants);
        self.0[split_node] = Cluster { below: [left_over, None], ..cluster };
        Some(split_node as u32)
    }
}

impl Tree {
    /// The tree without the splits that do not save more than their price.
    pub fn pruned(&self, pruning: Pruning, criterion: Criterion) -> Self {
        let (complexities, price) = match pruning {
            Pruning::CcpAlpha(0.0) => return self.clone(),
            Pruning::CcpAlpha(alpha) => (Complexities::ccp_alpha(self, criterion), alpha),
            Pruning::Cp(cp) => (Complexities::cp(self), cp),
        };
        complexities.prune(self, price)
    }

    /// The tree in which the chosen split nodes have become leaves.
    pub fn cut(&self, chosen: impl Fn(usize) -> bool) -> Self {
        let mut kept = Vec::new();
        let mut ends = vec![false; self.n_splits()];
        let mut pending = vec![self.root()];
        while let Some(node) = pending.pop() {
            kept.push(node);
            match node {
                Child::Split(split_node) if chosen(split_node) => ends[split_node] = true,
                Child::Split(split_node) => {
                    pending.extend([true, false].map(|r| self.child(split_node, r)))
                }
                Child::Leaf(_) => {}
            }
        }

        // `kept` is in preorder and `summarise` visits in postorder, but both meet the new leaves
        // from left to right.
        let mut builder = TreeBuilder::default();
        let mut kept = kept.into_iter().peekable();
        let mut shares = Vec::new();
        self.summarise(|node, summary, _| {
            while let Some(&Child::Split(split_node)) = kept.peek()
                && !ends[split_node]
            {
                builder.split(self.split(split_node));
                kept.next();
            }
            let value = match kept.next_if_eq(&node) {
                Some(Child::Leaf(leaf)) => self.leaves.value(leaf),
                Some(Child::Split(_)) => summary.value(&mut shares),
                None => return,
            };
            builder.leaf(summary.n_rows, summary.weight, value);
        });
        builder.finish(self.orders.clone())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::samples::{chain, random_tree};
    use super::*;

    /// The least cost of any subtree at `node`, and the fewest splits that reach it.
    fn best(tree: &Tree, risks: &[(Child, f64)], node: Child, price: f64) -> (f64, usize) {
        let own = risks.iter().find(|(other, _)| *other == node).unwrap().1;
        let Child::Split(split_node) = node else { return (own, 0) };
        let [a, b] =
            [false, true].map(|right| best(tree, risks, tree.child(split_node, right), price));
        let split = a.0 + b.0 + price;
        if split < own - 1e-9 { (split, a.1 + b.1 + 1) } else { (own, 0) }
    }

    fn risks(tree: &Tree, risk: impl Fn(&Summary) -> f64) -> Vec<(Child, f64)> {
        let mut risks = Vec::new();
        tree.summarise(|node, summary, _| risks.push((node, risk(summary))));
        risks
    }

    fn error(node: &Summary) -> f64 {
        node.majority().map_or(node.weight * node.variance(), |class| node.weight - class.weight)
    }

    proptest! {
        #[test]
        fn each_listed_subtree_is_what_its_range_of_cp_gives(seed: u64, n_classes in 0..4u32) {
            let tree = random_tree(seed, 40, n_classes);
            let root_risk = error(&tree.summarise(|_, _, _| ()));
            let subtrees = Complexities::cp(&tree).subtrees(0.0);
            for (row, subtree) in subtrees.iter().enumerate() {
                let above = row.checked_sub(1).map_or(2.0, |row| subtrees[row].price);
                for cp in [subtree.price, 0.001 * subtree.price + 0.999 * above] {
                    let pruned = tree.pruned(Pruning::Cp(cp), Criterion::Gini);
                    prop_assert_eq!(pruned.n_splits(), subtree.n_splits);
                    let risks = risks(&pruned, error).into_iter();
                    let leaves = risks.filter(|(node, _)| matches!(node, Child::Leaf(_)));
                    let risk: f64 = leaves.map(|(_, risk)| risk).sum();
                    prop_assert!((subtree.relative_risk * root_risk - risk).abs() < 1e-8);
                }
            }
        }

        #[test]
        fn ccp_alpha_gives_the_smallest_best(seed: u64, alpha in 1e-4..0.05f64, task in 0..3usize) {
            let criterion = [Criterion::SquaredError, Criterion::Gini, Criterion::Entropy][task];
            let tree = random_tree(seed, 40, if task == 0 { 0 } else { 3 });
            let weight = tree.summarise(|_, _, _| ()).weight;
            let risks = risks(&tree, |node| node.weight * node.impurity(criterion));
            let (_, n_splits) = best(&tree, &risks, tree.root(), alpha * weight);
            prop_assert_eq!(tree.pruned(Pruning::CcpAlpha(alpha), criterion).n_splits(), n_splits);
        }

        #[test]
        fn pruning_in_two_steps_is_pruning_once(seed: u64, n_classes in 0..4u32, cp in 0.0..0.1) {
            let prune = |tree: &Tree, cp| tree.pruned(Pruning::Cp(cp), Criterion::Gini);
            let tree = random_tree(seed, 40, n_classes);
            prop_assert_eq!(prune(&prune(&tree, cp / 2.0), cp), prune(&tree, cp));
        }
    }

    #[test]
    fn a_deep_chain_is_pruned_without_recursion() {
        let tree = chain(200_000);
        assert_eq!(tree.pruned(Pruning::Cp(0.0), Criterion::Gini).n_splits(), 199_999);
        assert_eq!(tree.pruned(Pruning::Cp(0.5), Criterion::Gini).n_splits(), 0);
    }
}
