//! Divides many rows between the two sides of a split.

use std::ops::Range;

/// Tests at most 64 items, and returns a bit for each.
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

/// Yields the indices of the bits that are set, from the lowest.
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

/// Returns the two sides of a span that [`partition`] has been applied to.
#[inline(always)]
pub(super) fn cut(span: Range<usize>, n_left: usize) -> [Range<usize>; 2] {
    [span.start..span.start + n_left, span.start + n_left..span.end]
}
