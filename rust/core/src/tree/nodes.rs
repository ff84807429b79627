//! A tree as a table with a row per node, for people to read.

use std::ops::Range;

use foldhash::HashMap;

use super::{Child, Criterion, Rule, Split, Targets, Tree};
use crate::Result;
use crate::data::{Feature, Threshold, UNSEEN, level_key};
use crate::limits::ensure_memory;

const REMEDY: &str = "prune the tree or limit max_depth";

/// A tree's nodes down to some depth. They are in preorder, so a split node's left child comes
/// right after it.
#[derive(Clone, Debug, Default)]
pub struct NodeTable {
    pub nodes: Vec<Node>,
    /// For each node, its mean or the share of each class.
    pub values: Vec<f64>,
    /// Indices of levels, which [`Test::Levels`] points into.
    pub levels: Vec<u32>,
}

#[derive(Clone, Debug, Default)]
pub struct Node {
    pub parent: Option<usize>,
    pub depth: usize,
    pub split: Option<NodeSplit>,
    /// Whether the node has children that are too deep for the table. It then has no `split`.
    pub is_cut: bool,
    pub n_rows: u32,
    pub weight: f64,
    pub impurity: f64,
}

#[derive(Clone, Debug)]
pub struct NodeSplit {
    pub right: usize,
    pub feature: usize,
    pub test: Test,
    pub missing_right: bool,
    /// Whether a level that the model does not know goes right. Only a split by levels has one.
    pub unseen_right: bool,
}

#[derive(Clone, Debug)]
pub enum Test {
    /// Values up to this one go left.
    AtMost(Threshold),
    /// The levels that go left and those that go right, of all that can reach the node.
    Levels([Range<usize>; 2]),
}

enum Step {
    Visit {
        node: Child,
        parent: Option<usize>,
    },
    /// From here on, only this part of a feature's levels can reach the nodes that are visited.
    Reach {
        feature: usize,
        part: Range<usize>,
    },
}

/// A feature's levels, arranged so that those that reach the current node are one run.
struct Reach {
    levels: Vec<u32>,
    part: Range<usize>,
}

impl Tree {
    /// The number of nodes at each depth that has any, from the root down to `max_depth`.
    pub fn nodes_per_depth(&self, max_depth: usize) -> Vec<usize> {
        let mut counts = Vec::new();
        for (_, depth) in self.preorder_to(max_depth) {
            counts.resize(counts.len().max(depth + 1), 0);
            counts[depth] += 1;
        }
        counts
    }
}

impl NodeTable {
    /// `n_outputs` is the number of classes, or 1 for regression.
    pub fn new(
        tree: &Tree,
        schema: &[Feature],
        n_outputs: usize,
        criterion: Criterion,
        max_depth: usize,
    ) -> Result<Self> {
        /// Callers copy the table into columns and texts, and an allocation there may abort too.
        const COPIES: usize = 3;
        let n_nodes = tree.nodes_per_depth(max_depth).iter().sum();
        let per_node = COPIES * (size_of::<Node>() + n_outputs * size_of::<f64>());
        ensure_memory(n_nodes * per_node + tree.n_nodes() * size_of::<Option<u32>>(), REMEDY)?;
        let mut table = Self { values: vec![0.0; n_nodes * n_outputs], ..Self::default() };
        table.nodes.reserve_exact(n_nodes);
        table.add_structure(tree, schema, max_depth)?;

        let mut numbers = vec![None; tree.n_nodes()];
        for (number, (node, _)) in (0u32..).zip(tree.preorder_to(max_depth)) {
            numbers[node.index()] = Some(number);
        }
        // Only leaves store figures, so even the root's come from a pass over the whole tree.
        tree.summarise(|node, summary, _| {
            let Some(number) = numbers[node.index()].map(|number| number as usize) else { return };
            let row = &mut table.nodes[number];
            (row.n_rows, row.weight) = (summary.n_rows, summary.weight);
            row.impurity = summary.impurity(criterion);
            let values = &mut table.values[number * n_outputs..][..n_outputs];
            match &summary.targets {
                Targets::Values { .. } | Targets::Several { .. } => {
                    values.copy_from_slice(summary.means())
                }
                Targets::Classes(classes) => {
                    for class in classes {
                        values[class.class as usize] = class.weight / summary.weight;
                    }
                }
            }
        });
        Ok(table)
    }

    fn add_structure(&mut self, tree: &Tree, schema: &[Feature], max_depth: usize) -> Result<()> {
        let mut reaches = HashMap::<usize, Reach>::default();
        let mut steps = vec![Step::Visit { node: tree.root(), parent: None }];
        while let Some(step) = steps.pop() {
            let (node, parent) = match step {
                Step::Visit { node, parent } => (node, parent),
                Step::Reach { feature, part } => {
                    reaches.entry(feature).and_modify(|reach| reach.part = part);
                    continue;
                }
            };
            let number = self.add_node(parent);
            let Child::Split(split_node) = node else { continue };
            if self.nodes[number].depth == max_depth {
                self.nodes[number].is_cut = true;
                continue;
            }
            let split = tree.split(split_node);
            let Split { feature, missing_right, .. } = split;
            let [left, right] = [false, true].map(|right| Step::Visit {
                node: tree.child(split_node, right),
                parent: Some(number),
            });
            let test = match (&schema[feature], split.rule) {
                (Feature::Ordered(scale), Rule::Threshold(key)) => {
                    steps.extend([right, left]);
                    Test::AtMost(scale.value_of(key))
                }
                (Feature::Ordered(_), _) => unreachable!("only thresholds split ordered features"),
                (Feature::Categorical(levels), _) => {
                    let n_levels = levels.texts().len();
                    let everything =
                        || Reach { levels: (0..n_levels as u32).collect(), part: 0..n_levels };
                    let reach = reaches.entry(feature).or_insert_with(everything);
                    let Range { start, end } = reach.part;
                    let [to_left, to_right] =
                        self.add_levels(tree, &split, &mut reach.levels[start..end])?;
                    let middle = start + to_left.len();
                    let [all, on_right, on_left] = [start..end, middle..end, start..middle]
                        .map(|part| Step::Reach { feature, part });
                    steps.extend([all, right, on_right, left, on_left]);
                    Test::Levels([to_left, to_right])
                }
            };
            let unseen_right = matches!(test, Test::Levels(_)) && tree.goes_right(&split, UNSEEN);
            self.nodes[number].split =
                Some(NodeSplit { right: 0, feature, test, missing_right, unseen_right });
        }
        Ok(())
    }

    fn add_node(&mut self, parent: Option<usize>) -> usize {
        let number = self.nodes.len();
        let depth = parent.map_or(0, |parent| self.nodes[parent].depth + 1);
        // Both children write this. The right one comes second, so its number stays.
        if let Some(split) = parent.and_then(|parent| self.nodes[parent].split.as_mut()) {
            split.right = number;
        }
        self.nodes.push(Node { parent, depth, ..Node::default() });
        number
    }

    /// Moves the levels that go left to the front, and lists both sides.
    fn add_levels(
        &mut self,
        tree: &Tree,
        split: &Split<'_>,
        levels: &mut [u32],
    ) -> Result<[Range<usize>; 2]> {
        let goes_right = |level: u32| tree.goes_right(split, level_key(level as usize));
        levels.sort_by_key(|&level| (goes_right(level), level));
        let (start, end) = (self.levels.len(), self.levels.len() + levels.len());
        if end > self.levels.capacity() {
            ensure_memory(2 * end * size_of::<u32>(), REMEDY)?;
        }
        self.levels.extend_from_slice(levels);
        let middle = start + levels.partition_point(|&level| !goes_right(level));
        Ok([start..middle, middle..end])
    }
}
