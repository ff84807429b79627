//! Sends many rows through one fork.

use std::ops::Range;

/// `routing!(tree, split, goes_right => body)` compiles `body` once per kind of rule, with
/// `goes_right` bound to [`crate::tree::Tree::goes_right`] for that split, so that a loop over
/// rows holds no branch on the rule.
macro_rules! routing {
    ($tree:expr, $split:expr, $goes_right:ident => $body:expr) => {{
        use $crate::data::{Key, MISSING};
        use $crate::tree::Rule;
        let (tree, split) = ($tree, $split);
        let above = move |key: Key, last_left: Key| {
            (key > last_left) | (split.missing_right & (key == MISSING))
        };
        match split.rule {
            Rule::Threshold(threshold) => {
                let $goes_right = |key: Key| above(key, threshold);
                $body
            }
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
            Rule::Listed { .. } => {
                let $goes_right = |key: Key| tree.goes_right(&split, key);
                $body
            }
        }
    }};
}
pub(super) use routing;

/// Moves the items that go left to the front, without a branch, and counts them. Asks once about
/// each item.
#[inline(always)]
pub(super) fn partition<T: Copy>(items: &mut [T], mut goes_right: impl FnMut(T) -> bool) -> usize {
    let mut n_left = 0;
    for next in 0..items.len() {
        let item = items[next];
        items[next] = items[n_left];
        items[n_left] = item;
        n_left += usize::from(!goes_right(item));
    }
    n_left
}

/// The two sides of a span that [`partition`] has been applied to.
#[inline(always)]
pub(super) fn cut(span: Range<usize>, n_left: usize) -> [Range<usize>; 2] {
    [span.start..span.start + n_left, span.start + n_left..span.end]
}
