//! A model as flat arrays, in the terms of ONNX's `TreeEnsemble` operator.
//!
//! That operator reads a matrix of doubles. Each split tests one of its columns, either against a
//! limit or for membership of a set. Each leaf adds one number to one of the operator's targets.
//!
//! - An ordered feature's column holds its values, with NaN where they are missing.
//! - A categorical feature's column holds its keys, with [`MISSING_CODE`] for a missing value.
//! - A tree that orders a feature's levels gets a further column, of their positions. Sets of levels
//!   would grow with the number of levels times the number of splits.

use foldhash::HashMap;

use crate::data::{Feature, Key, MISSING};
use crate::forest::Forest;
use crate::limits::ensure_memory;
use crate::predict::Voter;
use crate::tree::{Child, LevelOrder, Rule, Tree};
use crate::{Monitor, Result, ensure};

/// What stands for [`MISSING`] among a categorical feature's keys. No level has this key.
pub const MISSING_CODE: Key = 0;

const REMEDY: &str = "export a model with fewer or smaller trees";

/// Some trees of a model.
#[derive(Debug, Default)]
pub struct FlatTrees {
    /// Each tree's first entry in `splits`. A tree that is one leaf has a split that leads only there.
    pub roots: Vec<usize>,
    pub splits: Vec<FlatSplit>,
    /// The set of each split that has one, in their order. A NaN ends each set.
    pub members: Vec<f64>,
    /// For each column after the features' own: a feature, and the position of each of its codes.
    pub orders: Vec<(usize, Vec<f64>)>,
    /// For each leaf, a target and the number that the leaf adds to it.
    pub leaves: Vec<(usize, f64)>,
    /// The table of [`Encoding::Tabled`], with a vote for each output in each row.
    pub votes: Vec<f64>,
}

#[derive(Clone, Copy, Debug)]
pub struct FlatSplit {
    pub column: usize,
    /// A value passes if it is at most this. Without a limit, it passes if it is in the split's set.
    pub limit: Option<f64>,
    pub nan_passes: bool,
    /// Where a value goes if it passes, and where if it does not.
    pub children: [Child; 2],
}

/// How a tree's votes are fitted into leaves that each add one number to one target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Encoding {
    /// Each leaf votes for one output, which is its target.
    Direct,
    /// Each leaf gives the second of two classes what it takes from the first. There is one target.
    Opposed,
    /// Each tree has a target of its own, and a leaf's number is a row of a table of votes.
    Tabled,
}

/// The cheapest encoding for each tree.
///
/// Rounding decides between classes that nearly tie. So if a plain forest needs a table at all,
/// every tree uses it, and their votes can then be added in order.
pub fn encodings(forest: &Forest) -> Vec<Encoding> {
    let encoding_of = |voter: Voter<'_>| {
        let has_one_vote = |leaf| {
            let mut n_votes = 0;
            voter.for_each_vote(leaf, |_, _| n_votes += 1);
            n_votes == 1
        };
        match voter.opposed_weights() {
            Some(_) => Encoding::Opposed,
            None if (0..voter.tree.leaves().count()).all(has_one_vote) => Encoding::Direct,
            None => Encoding::Tabled,
        }
    };
    let mut encodings: Vec<_> = forest.predictor().voters().map(encoding_of).collect();
    if forest.blend.is_none() && encodings.contains(&Encoding::Tabled) {
        encodings.fill(Encoding::Tabled);
    }
    encodings
}

impl FlatTrees {
    /// `encoding` must be what [`encodings`] gives for each of `trees`.
    pub fn new(
        forest: &Forest,
        trees: &[usize],
        encoding: Encoding,
        monitor: &Monitor,
    ) -> Result<Self> {
        /// Callers copy the arrays on their way into a file.
        const BYTES_PER_NODE: usize = 4 * size_of::<FlatSplit>();
        ensure!(trees.iter().all(|&tree| tree < forest.trees.len()), "the model lacks a tree");
        let voters = trees.iter().map(|&tree| forest.predictor().voter(tree));
        let n_nodes: usize = voters.clone().map(|voter| voter.tree.n_nodes()).sum();
        ensure_memory(n_nodes * BYTES_PER_NODE, REMEDY)?;

        let (mut flat, mut table) = (Self::default(), VoteTable::default());
        for (index, voter) in voters.enumerate() {
            monitor.check()?;
            flat.add_splits(voter.tree, &forest.schema)?;
            for leaf in 0..voter.tree.leaves().count() {
                let mut last = (0, 0.0);
                voter.for_each_vote(leaf, |output, vote| last = (output, vote));
                flat.leaves.push(match encoding {
                    Encoding::Direct => last,
                    Encoding::Opposed => (0, last.1),
                    Encoding::Tabled => (index, table.row_of(voter, leaf) as f64),
                });
            }
        }
        flat.votes = table.spelled_out(forest.n_outputs())?;
        Ok(flat)
    }

    fn add_splits(&mut self, tree: &Tree, schema: &[Feature]) -> Result<()> {
        let (first_split, first_leaf) = (self.splits.len(), self.leaves.len());
        let renumbered = |child| match child {
            Child::Split(index) => Child::Split(first_split + index),
            Child::Leaf(index) => Child::Leaf(first_leaf + index),
        };
        let Child::Split(root) = tree.root() else {
            let children = [Child::Leaf(first_leaf); 2];
            self.roots.push(first_split);
            self.splits.push(FlatSplit { column: 0, limit: Some(0.0), nan_passes: true, children });
            return Ok(());
        };
        self.roots.push(first_split + root);

        let first_order = schema.len() + self.orders.len();
        for order in tree.orders() {
            self.orders.push((order.feature, positions_by_code(order)?));
        }
        for index in 0..tree.n_splits() {
            let split = tree.split(index);
            let (mut column, mut passing_go_right) = (split.feature, false);
            let limit = match (&schema[split.feature], split.rule) {
                (Feature::Ordered(scale), Rule::Threshold(key)) => {
                    Some(scale.value_of(key).as_float())
                }
                (Feature::Ordered(_), _) => unreachable!("only thresholds split ordered features"),
                (_, Rule::Position(last_left)) => {
                    let orders = tree.orders();
                    column = first_order + orders.partition_point(|order| order.feature < column);
                    Some(last_left.into())
                }
                (Feature::Categorical(levels), _) => {
                    passing_go_right = self.add_set(tree, index, levels.n_keys());
                    None
                }
            };
            let sides = [passing_go_right, !passing_go_right];
            self.splits.push(FlatSplit {
                column,
                limit,
                nan_passes: split.missing_right == passing_go_right,
                children: sides.map(|right| renumbered(tree.child(index, right))),
            });
        }
        Ok(())
    }

    /// Lists the codes on one side of a split, and says whether that is the right side.
    fn add_set(&mut self, tree: &Tree, index: usize, n_keys: usize) -> bool {
        let split = &tree.split(index);
        let goes_right = |&code: &Key| tree.goes_right(split, key_of(code));
        let (codes, right): (Vec<Key>, bool) = match split.rule {
            Rule::Listed { keys, go_right } => (
                [MISSING_CODE].into_iter().chain(keys.iter().map(|&key| key.into())).collect(),
                go_right,
            ),
            _ => {
                let n_right = (0..n_keys as Key).filter(goes_right).count();
                ((0..n_keys as Key).collect(), 2 * n_right < n_keys)
            }
        };
        let start = self.members.len();
        let on_that_side = codes.into_iter().filter(|code| goes_right(code) == right);
        self.members.extend(on_that_side.map(|code| code as f64));
        // onnxruntime merges a split with the next one on the same column if the leaves on their
        // passing sides have equal weights, even for different targets. It leaves a set with a
        // negative member alone. Such a member also fills a set that would be empty.
        let is_chained = matches!(tree.child(index, !right), Child::Split(next) if tree.split(next).feature == split.feature);
        if is_chained || self.members.len() == start {
            self.members.push(-1.0);
        }
        self.members.push(f64::NAN);
        right
    }
}

fn key_of(code: Key) -> Key {
    if code == MISSING_CODE { MISSING } else { code }
}

fn positions_by_code(order: &LevelOrder) -> Result<Vec<f64>> {
    ensure_memory(4 * order.positions.len() * size_of::<f64>(), REMEDY)?;
    let positions = (0..order.positions.len() as Key).map(|code| order.position(key_of(code)));
    Ok(positions.map(|place| if place == MISSING { f64::NAN } else { place as f64 }).collect())
}

/// The distinct votes of some leaves. Most leaves of a deep tree are pure, and so share a few rows.
#[derive(Default)]
struct VoteTable {
    /// Maps a leaf's outputs, each with the bits of its vote, to their row.
    rows: HashMap<Vec<(usize, u64)>, usize>,
}

impl VoteTable {
    fn row_of(&mut self, voter: Voter<'_>, leaf: usize) -> usize {
        let (mut votes, next) = (Vec::new(), self.rows.len());
        voter.for_each_vote(leaf, |output, vote| votes.push((output, vote.to_bits())));
        *self.rows.entry(votes).or_insert(next)
    }

    fn spelled_out(self, n_outputs: usize) -> Result<Vec<f64>> {
        ensure_memory(4 * self.rows.len() * n_outputs * size_of::<f64>(), REMEDY)?;
        let mut table = vec![0.0; self.rows.len() * n_outputs];
        for (votes, row) in self.rows {
            for (output, bits) in votes {
                table[row * n_outputs + output] = f64::from_bits(bits);
            }
        }
        Ok(table)
    }
}
