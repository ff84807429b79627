//! Grows one tree on several threads, each of which takes whole branches.
//!
//! The first nodes are split one at a time, and their children are handed out, until the branches
//! are small enough to keep every thread busy. No node depends on another, so the tree is the same.

use std::sync::{Mutex, PoisonError};

use super::branch::BranchGrower;
use super::input::TreeContext;
use super::levels::LevelOrders;
use super::node::{GrownTree, PendingNode};
use crate::{Result, parallel};

/// A branch of fewer rows is not worth handing out.
pub const MIN_SHARED_ROWS: usize = 1 << 13;
/// A tree may be one long chain, whose rows should not be copied at every node.
const MAX_SHARED_DEPTH: u32 = 24;

/// What one thread grew, and the branches that continue it.
struct Branch {
    /// Its first node, whose index is that in the branch above, and whose rows are the tree's.
    node: PendingNode,
    grown: GrownTree,
    below: Vec<Branch>,
}

struct Team<'a> {
    context: &'a TreeContext<'a>,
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
    let team = Team { context, idle: Mutex::default(), whole_rows };
    let root =
        PendingNode { end: rows.len() as u32, rng: context.root_rng(), ..PendingNode::default() };
    let top = team.grow(root, rows, tags)?;
    grown.splits.clear();
    grown.nodes.clear();
    grown.nodes.push(top.grown.nodes[0]);
    graft(grown, top, 0);
    let growers = team.idle.into_inner().unwrap_or_else(PoisonError::into_inner);
    let orders = growers.into_iter().map(|grower| grower.splitter.into_levels());
    Ok(orders.reduce(LevelOrders::merged).unwrap_or_default())
}

impl Team<'_> {
    fn grow(&self, node: PendingNode, rows: &mut [u32], tags: &mut [u32]) -> Result<Branch> {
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
        let mut branch =
            Branch { node, grown: std::mem::take(&mut grower.grown), below: Vec::new() };
        idle().push(grower);
        if let Some([left, right]) = children {
            let (rows, tags) = (rows.split_at_mut(left.n_rows()), tags.split_at_mut(left.n_rows()));
            let placed = |child: PendingNode| PendingNode {
                start: node.start + child.start,
                end: node.start + child.end,
                ..child
            };
            let (left, right) = parallel::join(
                || self.grow(placed(left), rows.0, tags.0),
                || self.grow(placed(right), rows.1, tags.1),
            );
            branch.below = vec![left?, right?];
        }
        Ok(branch)
    }
}

/// Appends a branch to `tree`, in which its first node has this index.
fn graft(tree: &mut GrownTree, branch: Branch, index: usize) {
    let (n_splits, n_nodes, offset) =
        (tree.splits.len() as u32, tree.nodes.len(), branch.node.start);
    let mut nodes = branch.grown.nodes.into_iter().map(|mut node| {
        (node.start, node.end) = (node.start + offset, node.end + offset);
        node.split += n_splits * u32::from(node.split != 0);
        node
    });
    tree.nodes[index] = nodes.next().expect("a branch has a node");
    tree.nodes.extend(nodes);
    tree.splits.extend(branch.grown.splits);
    for below in branch.below {
        let index = n_nodes - 1 + below.node.index as usize;
        graft(tree, below, index);
    }
}
