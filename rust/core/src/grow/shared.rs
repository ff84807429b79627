//! Grows one tree on several threads, each of which takes whole branches.
//!
//! The first nodes are split one at a time, and their children are handed out, until the branches
//! are small enough to keep every thread busy. No node depends on another, so the tree is the same.

use std::sync::{Mutex, PoisonError};

use super::branch::BranchGrower;
use super::input::TreeContext;
use super::levels::LevelOrders;
use super::node::{GrownNode, GrownTree, PendingNode};
use crate::{Result, parallel};

/// A branch of fewer rows is not worth handing out.
pub const MIN_SHARED_ROWS: usize = 1 << 13;
/// A tree may be one long chain, whose rows should not be copied at every node.
const MAX_SHARED_DEPTH: u32 = 24;

struct Team<'a> {
    context: &'a TreeContext<'a>,
    tree: Mutex<&'a mut GrownTree>,
    /// The growers that are not in use. There are never more than threads.
    idle: Mutex<Vec<BranchGrower>>,
    /// A branch of up to this many rows is grown whole.
    whole_rows: usize,
}

/// Grows the tree of `context` into `grown`. `rows` and `tags` start as the drawn ones, and end up
/// in the order of the leaves. Returns the orders of levels that the splits refer to.
pub fn grow_shared(
    context: &TreeContext<'_>,
    rows: &mut [u32],
    tags: &mut [u32],
    grown: &mut GrownTree,
) -> Result<LevelOrders> {
    let whole_rows = MIN_SHARED_ROWS.max(rows.len() / (8 * parallel::n_threads()));
    grown.splits.clear();
    grown.nodes.clear();
    grown.splits.reserve(rows.len());
    grown.nodes.reserve(2 * rows.len());
    grown.nodes.push(GrownNode::default());
    let team = Team { context, tree: Mutex::new(grown), idle: Mutex::default(), whole_rows };
    let root =
        PendingNode { end: rows.len() as u32, rng: context.root_rng(), ..PendingNode::default() };
    team.grow(root, rows, tags)?;
    let growers = team.idle.into_inner().unwrap_or_else(PoisonError::into_inner);
    let orders = growers.into_iter().map(|grower| grower.splitter.into_levels());
    Ok(orders.reduce(LevelOrders::merged).unwrap_or_default())
}

impl Team<'_> {
    /// Grows the branch of `node`, whose index and rows are counted in the whole tree.
    fn grow(&self, node: PendingNode, rows: &mut [u32], tags: &mut [u32]) -> Result<()> {
        let (context, idle) =
            (self.context, || self.idle.lock().unwrap_or_else(PoisonError::into_inner));
        let known = idle().pop();
        let mut grower = known.unwrap_or_else(|| {
            let mut grower = BranchGrower::default();
            grower.splitter.start_tree(context);
            grower
        });
        let first = grower.start(context, rows, tags, node.depth, node.rng);
        let children = if rows.len() <= self.whole_rows || node.depth >= MAX_SHARED_DEPTH {
            grower.grow(context, first).map(|()| None)?
        } else {
            grower.split_once(context, first)?
        };
        let parted = grower.splitter.rows();
        rows.copy_from_slice(parted.ids(first.range()).ids());
        tags.copy_from_slice(&parted.tags_from(0)[first.range()]);
        let mut tree = self.tree.lock().unwrap_or_else(PoisonError::into_inner);
        let indices_from = graft(&mut tree, &grower.grown, node);
        drop(tree);
        idle().push(grower);
        let Some(children) = children else { return Ok(()) };
        let [left, right] = children.map(|child| PendingNode {
            start: node.start + child.start,
            end: node.start + child.end,
            index: indices_from + child.index,
            ..child
        });
        let (rows, tags) = (rows.split_at_mut(left.n_rows()), tags.split_at_mut(left.n_rows()));
        let results =
            parallel::join(|| self.grow(left, rows.0, tags.0), || self.grow(right, rows.1, tags.1));
        results.0.and(results.1)
    }
}

/// Appends the branch of `first` to `tree`. Returns what that adds to the indices of its later nodes.
fn graft(tree: &mut GrownTree, branch: &GrownTree, first: PendingNode) -> u32 {
    let n_splits = tree.splits.len() as u32;
    let mut nodes = branch.nodes.iter().map(|node| GrownNode {
        start: first.start + node.start,
        end: first.start + node.end,
        depth: node.depth,
        split: node.split + n_splits * u32::from(node.split != 0),
    });
    tree.nodes[first.index as usize] = nodes.next().expect("a branch has a node");
    tree.nodes.extend(nodes);
    tree.splits.extend_from_slice(&branch.splits);
    2 * n_splits
}
