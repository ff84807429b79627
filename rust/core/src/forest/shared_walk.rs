//! Lets the models of one family share the walk of each tree.
//!
//! Their trees are all cut from one growth. A row's leaf in the largest therefore lies below its
//! leaf in nearly every other, and one walk finds them all.

use crate::tree::Tree;

/// A tree to walk, and the models that take their votes from that.
pub(super) struct SharedWalk<'a> {
    pub tree: &'a Tree,
    pub members: Vec<Member<'a>>,
}

pub(super) struct Member<'a> {
    pub model: usize,
    pub tree: &'a Tree,
    /// The member's leaf above each leaf of the tree that is walked, unless they are the same.
    pub leaves: Option<Vec<u32>>,
}

/// Plans the walks for each model's tree of one index. All must be cut from the same grown tree.
pub(super) fn share_walks<'a>(
    trees: impl Iterator<Item = (usize, &'a Tree)>,
) -> Vec<SharedWalk<'a>> {
    let mut trees: Vec<_> = trees.collect();
    trees.sort_by_key(|(_, tree)| std::cmp::Reverse(tree.n_splits()));
    let mut walks: Vec<SharedWalk<'a>> = Vec::new();
    for (model, tree) in trees {
        match walks.iter_mut().find_map(|walk| Some((leaves_above(walk.tree, tree)?, walk))) {
            Some((leaves, walk)) => walk.members.push(Member { model, tree, leaves: Some(leaves) }),
            None => {
                walks.push(SharedWalk { tree, members: vec![Member { model, tree, leaves: None }] })
            }
        }
    }
    walks
}

/// The leaf of `cut` above each leaf of `tree`, or `None` if `cut` has a split that `tree` lacks.
/// The leaves of both divide the same training rows in the same order, so their sizes tell.
fn leaves_above(tree: &Tree, cut: &Tree) -> Option<Vec<u32>> {
    let (own, cut) = (tree.leaves(), cut.leaves());
    let (mut above, mut n_rows) = (0, 0);
    let leaves = (0..own.count()).map(|leaf| {
        let found = above as u32;
        n_rows += own.n_rows(leaf);
        let is_full = n_rows == cut.n_rows(above.min(cut.count() - 1));
        (above, n_rows) = (above + usize::from(is_full), n_rows * u32::from(!is_full));
        found
    });
    let leaves = leaves.collect();
    (above == cut.count()).then_some(leaves)
}
