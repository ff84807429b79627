//! Cost-complexity pruning: splits go where they save less risk than their price.

use super::{Child, Criterion, Summary, Tree, TreeBuilder};

/// The price of a split, and the risk that it is set against.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Pruning {
    /// rpart's: misclassified weight or the sum of squares, as a share of the root's.
    Cp(f64),
    /// scikit-learn's: impurity, weighted by each leaf's share of the weight. 0 prunes nothing.
    CcpAlpha(f64),
}

/// Figures that differ by less than this share are taken to differ by rounding alone.
pub(crate) const ROUNDING: f64 = 1e-12;

/// Which of the forks below it a fork may count on to pay for it.
#[derive(Clone, Copy, PartialEq)]
enum Support {
    /// Any, which finds the exact weakest link.
    Descendants,
    /// Only those that fall with one of its children, as in rpart. At times this prunes a branch
    /// that is worth its price, but it is what makes a `cp` give rpart's tree.
    Children,
}

/// For each fork of a tree, the lowest price at which it is pruned away.
#[derive(Clone, Debug)]
pub struct Complexities {
    /// Never above the parent's.
    prices: Vec<f64>,
    /// The risk that each fork saves, taken alone.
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
            node.classes.iter().filter(|other| other.class != class).map(|other| other.weight).sum()
        };
        let risk = |node: &Summary| match node.majority() {
            Some(majority) => misclassified(node, majority.class),
            None => node.weight * node.variance,
        };
        let gain = |node: &Summary, children: [&Summary; 2]| match node.majority() {
            // Exactly 0 where both children predict as their parent does.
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

    /// A fork falls together with those of its descendants that would outlast it alone, at the
    /// price of their mean gain. Each subtree keeps its blocks of forks in a heap by that price,
    /// and a fork absorbs the dearest until none is above its own: O(n log n) in all.
    fn new(
        tree: &Tree,
        support: Support,
        risk: impl Fn(&Summary) -> f64,
        gain: impl Fn(&Summary, [&Summary; 2]) -> f64,
        unit: impl Fn(&Summary) -> f64,
    ) -> Self {
        let mut gains = vec![0.0; tree.n_forks()];
        let mut blocks = Blocks(vec![Block::default(); tree.n_forks()]);
        let mut heaps: Vec<Heap> = Vec::new();
        let mut leaf_risk = 0.0;
        let root = tree.summarise(|node, summary, children| {
            let (Child::Fork(fork), Some(children)) = (node, children) else {
                leaf_risk += risk(summary);
                return heaps.push(None);
            };
            let saved = gain(summary, children);
            gains[fork] = if saved > ROUNDING * risk(summary) { saved } else { 0.0 };
            let below = blocks.merge(heaps.pop().flatten(), heaps.pop().flatten());
            heaps.push(blocks.absorb(fork, gains[fork], below, support));
        });

        let unit = unit(&root);
        let relative = |block: &Block| if block.gain > 0.0 { block.price() / unit } else { 0.0 };
        let mut prices: Vec<f64> = blocks.0.iter().map(relative).collect();
        for (node, _) in tree.preorder() {
            let Child::Fork(fork) = node else { continue };
            for right in [false, true] {
                if let Child::Fork(child) = tree.child(fork, right) {
                    prices[child] = prices[child].min(prices[fork]);
                }
            }
        }
        level_ties(&mut prices);
        Self { prices, gains, leaf_risk, root_risk: risk(&root), root_weight: root.weight }
    }

    /// The lowest price at which `node` is a leaf or gone.
    pub fn price(&self, node: Child) -> f64 {
        match node {
            Child::Fork(fork) => self.prices[fork],
            Child::Leaf(_) => f64::NEG_INFINITY,
        }
    }

    /// What is left at `price` of `tree`, the one that these complexities are of.
    pub fn prune(&self, tree: &Tree, price: f64) -> Tree {
        tree.cut(|fork| self.prices[fork] <= price)
    }

    /// The root's risk per unit of weight.
    pub fn root_error(&self) -> f64 {
        self.root_risk / self.root_weight
    }

    /// Every subtree that a price of `floor` or more gives, from the root alone upwards.
    pub fn subtrees(&self, floor: f64) -> Vec<Subtree> {
        let forks = by_ascending(&self.prices);
        let (mut price, mut risk) = (floor, self.leaf_risk);
        let mut subtrees = Vec::new();
        // Adding gains to the leaves' risk keeps the digits that subtracting them would lose.
        for (n_pruned, &fork) in forks.iter().enumerate() {
            if self.prices[fork] > price {
                let (n_splits, relative_risk) = (forks.len() - n_pruned, risk / self.root_risk);
                subtrees.push(Subtree { price, n_splits, relative_risk });
                price = self.prices[fork];
            }
            risk += self.gains[fork];
        }
        subtrees.push(Subtree { price, n_splits: 0, relative_risk: 1.0 });
        subtrees.reverse();
        subtrees
    }
}

fn by_ascending(prices: &[f64]) -> Vec<usize> {
    let mut forks: Vec<usize> = (0..prices.len()).collect();
    forks.sort_by(|&a, &b| prices[a].total_cmp(&prices[b]));
    forks
}

/// Gives prices that differ only by rounding the lowest one's value, so that they fall together.
fn level_ties(prices: &mut [f64]) {
    let mut lowest = 0.0;
    for fork in by_ascending(prices) {
        if prices[fork] > lowest * (1.0 + ROUNDING) {
            lowest = prices[fork];
        }
        prices[fork] = lowest;
    }
}

/// The fork whose block is on top, if there is any.
type Heap = Option<u32>;

/// Forks that are pruned at once, filed under the topmost.
#[derive(Clone, Copy, Default)]
struct Block {
    gain: f64,
    n_forks: u32,
    below: [Heap; 2],
}

impl Block {
    fn price(&self) -> f64 {
        self.gain / f64::from(self.n_forks)
    }
}

/// Skew heaps of blocks, dearest on top.
struct Blocks(Vec<Block>);

impl Blocks {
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

    /// Starts a block at `fork`, and returns the heap that its parent may draw on.
    fn absorb(&mut self, fork: usize, gain: f64, mut heap: Heap, support: Support) -> Heap {
        let mut block = Block { gain, n_forks: 1, below: [None; 2] };
        while let Some(top) = heap.map(|top| self.0[top as usize])
            && top.price() * (1.0 + ROUNDING) >= block.price()
        {
            block.gain += top.gain;
            block.n_forks += top.n_forks;
            heap = self.merge(top.below[0], top.below[1]);
        }
        let left_over = heap.filter(|_| support == Support::Descendants);
        self.0[fork] = Block { below: [left_over, None], ..block };
        Some(fork as u32)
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

    /// The tree in which the chosen forks have become leaves.
    pub fn cut(&self, chosen: impl Fn(usize) -> bool) -> Self {
        let mut kept = Vec::new();
        let mut ends = vec![false; self.n_forks()];
        let mut pending = vec![self.root()];
        while let Some(node) = pending.pop() {
            kept.push(node);
            match node {
                Child::Fork(fork) if chosen(fork) => ends[fork] = true,
                Child::Fork(fork) => pending.extend([true, false].map(|r| self.child(fork, r))),
                Child::Leaf(_) => {}
            }
        }

        // Disjoint subtrees come from left to right in both orders.
        let mut builder = TreeBuilder::default();
        let mut kept = kept.into_iter().peekable();
        let mut shares = Vec::new();
        self.summarise(|node, summary, _| {
            while let Some(&Child::Fork(fork)) = kept.peek()
                && !ends[fork]
            {
                builder.fork(self.split(fork));
                kept.next();
            }
            let value = match kept.next_if_eq(&node) {
                Some(Child::Leaf(leaf)) => self.leaves.value(leaf),
                Some(Child::Fork(_)) => summary.value(&mut shares),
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
        let Child::Fork(fork) = node else { return (own, 0) };
        let [a, b] = [false, true].map(|right| best(tree, risks, tree.child(fork, right), price));
        let split = a.0 + b.0 + price;
        if split < own - 1e-9 { (split, a.1 + b.1 + 1) } else { (own, 0) }
    }

    fn risks(tree: &Tree, risk: impl Fn(&Summary) -> f64) -> Vec<(Child, f64)> {
        let mut risks = Vec::new();
        tree.summarise(|node, summary, _| risks.push((node, risk(summary))));
        risks
    }

    fn error(node: &Summary) -> f64 {
        node.majority().map_or(node.weight * node.variance, |class| node.weight - class.weight)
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
                    prop_assert_eq!(pruned.n_forks(), subtree.n_splits);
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
            prop_assert_eq!(tree.pruned(Pruning::CcpAlpha(alpha), criterion).n_forks(), n_splits);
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
        assert_eq!(tree.pruned(Pruning::Cp(0.0), Criterion::Gini).n_forks(), 199_999);
        assert_eq!(tree.pruned(Pruning::Cp(0.5), Criterion::Gini).n_forks(), 0);
    }
}
