//! Sends many rows through one split node.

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

/// A bit for each of at most 64 items.
///
/// Callers test a block first and store afterwards. Some processors hold back a load until the
/// addresses of all earlier stores are known, so a loop that does both fetches one key at a time.
#[inline(always)]
pub(super) fn test_block<T: Copy>(items: &[T], test: impl Fn(T) -> bool) -> u64 {
    let mut bits = 0;
    for (index, &item) in items.iter().enumerate() {
        bits |= u64::from(test(item)) << index;
    }
    bits
}

/// The indices of the bits that are set, from the lowest.
#[inline(always)]
pub(super) fn ones(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then(|| bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

/// Moves the items that go left to the front, and counts them.
#[inline(always)]
pub(super) fn partition<T: Copy>(items: &mut [T], goes_right: impl Fn(T) -> bool) -> usize {
    let (mut first, mut n_left) = (0, 0);
    while first < items.len() {
        let block = &items[first..items.len().min(first + 64)];
        for index in ones(test_block(block, |item| !goes_right(item))) {
            items.swap(n_left, first + index);
            n_left += 1;
        }
        first += 64;
    }
    n_left
}

/// The two sides of a span that [`partition`] has been applied to.
#[inline(always)]
pub(super) fn cut(span: Range<usize>, n_left: usize) -> [Range<usize>; 2] {
    [span.start..span.start + n_left, span.start + n_left..span.end]
}
