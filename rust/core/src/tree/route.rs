//! Which way a split sends a row.
//!
//! [`routing!`] is the definition. The walk in `predict` computes the same from the packed bits
//! of a node, and the tests hold it to this one.

use super::{Child, Split, Tree};
use crate::data::Key;

/// `routing!(tree, split, goes_right => body)` evaluates `body` with `goes_right` bound to a
/// function that says whether `split` sends a key to the right.
///
/// The body is compiled once for each kind of rule, so a loop over rows inside it does not branch
/// on the rule.
macro_rules! routing {
    ($tree:expr, $split:expr, $goes_right:ident => $body:expr) => {{
        use $crate::data::{Key, MISSING};
        use $crate::tree::Rule;
        let (tree, split) = ($tree, $split);
        // A missing value has the lowest key, so it goes left unless the split says otherwise.
        let above = move |key: Key, last_left: Key| {
            (key > last_left) | (split.missing_right & (key == MISSING))
        };
        match split.rule {
            Rule::Threshold(threshold) => {
                let $goes_right = |key: Key| above(key, threshold);
                $body
            }
            // The builder stores the side for missing values in bit 0, which their key selects.
            Rule::Mask(mask) => {
                let $goes_right = |key: Key| mask >> (key & 63) & 1 == 1;
                $body
            }
            Rule::Position(last_left) => {
                let orders = tree.orders();
                let order = &orders[orders.partition_point(|order| order.feature < split.feature)];
                let $goes_right = |key: Key| above(order.position(key), last_left.into());
                $body
            }
            Rule::Listed { keys, go_right } => {
                let $goes_right = |key: Key| match key {
                    MISSING => split.missing_right,
                    _ => keys.binary_search(&(key as u32)).is_ok() == go_right,
                };
                $body
            }
        }
    }};
}
pub(crate) use routing;

impl Tree {
    /// Whether `split`, which is one of this tree's, sends a row with this key to the right.
    #[inline]
    pub fn goes_right(&self, split: &Split<'_>, key: Key) -> bool {
        routing!(self, *split, goes_right => goes_right(key))
    }

    /// The leaf that one row reaches from `node`. `key_of` gives the row's key for a feature.
    #[inline]
    pub fn walk(&self, mut node: Child, key_of: impl Fn(usize) -> Key) -> usize {
        loop {
            match node {
                Child::Leaf(leaf) => return leaf,
                Child::Split(index) => {
                    let split = self.split(index);
                    node = self.child(index, self.goes_right(&split, key_of(split.feature)));
                }
            }
        }
    }
}
