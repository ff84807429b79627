//! Sorts a list in every lane of a vector at once, by a bitonic network.
//!
//! Element `i` of all the lists is vector `i`, so a comparison is one minimum and one maximum, with
//! no shuffle and no branch. Eight vectors at a time stay in registers through three stages.

use fearless_simd::prelude::*;

use crate::lanes::{load, store};

/// The longest list that can be sorted.
pub const MAX_LEN: usize = 128;

/// Puts each pair of `$vectors` in order.
macro_rules! compare {
    ($vectors:ident: $($low:literal $high:literal),+) => {{$(
        let pair = ($vectors[$low], $vectors[$high]);
        ($vectors[$low], $vectors[$high]) = (pair.0.min(pair.1), pair.0.max(pair.1));
    )+}};
}

/// Evaluates `$body` on `$count` vectors of `$keys`, and stores them again. `$index_of` gives the
/// index of each in `$keys`.
macro_rules! on_vectors {
    ($simd:ident, $keys:ident, $count:literal, $index_of:expr, $vectors:ident => $body:expr) => {{
        let (index_of, mut $vectors) = ($index_of, [S::i32s::splat($simd, 0); $count]);
        for (k, vector) in $vectors.iter_mut().enumerate() {
            *vector = load($simd, $keys, index_of(k) % MAX_LEN * S::i32s::LEN);
        }
        $body;
        for (k, &vector) in $vectors.iter().enumerate() {
            store(vector, $keys, index_of(k) % MAX_LEN * S::i32s::LEN);
        }
    }};
}

/// Sorts the first `len` vectors of `keys`, where `len` is 4 or a multiple of 8. `keys` must have
/// room for [`MAX_LEN`].
#[inline(always)]
pub fn sort_lanes<S: Simd>(simd: S, keys: &mut [i32], len: usize) {
    let keys = &mut keys[..MAX_LEN * S::i32s::LEN];
    if len == 4 {
        return on_vectors!(simd, keys, 4, |k| k, v => compare!(v: 0 1, 2 3, 0 2, 1 3, 1 2));
    }
    for keys in keys[..len * S::i32s::LEN].chunks_exact_mut(8 * S::i32s::LEN) {
        on_vectors!(simd, keys, 8, |k| k, v => {
            compare!(v: 0 2, 1 3, 4 6, 5 7, 0 4, 1 5, 2 6, 3 7, 0 1, 2 3, 4 5, 6 7);
            compare!(v: 2 4, 3 5, 1 4, 3 6, 1 2, 3 4, 5 6);
        });
    }
    // Every comparison sends the greater key up, so this padding never moves.
    keys[len * S::i32s::LEN..len.next_power_of_two() * S::i32s::LEN].fill(i32::MAX);
    let mut size = 16;
    while size < 2 * len {
        // Sorted halves of `size` are merged. The first stage compares one with the other reversed.
        let (mut step, mut end) = (size / 8, 0);
        while end + size / 2 < len {
            for low in end..end + step {
                let mirrored = 2 * end + step - 1 - low;
                let index_of = |k| k * step + if k < 4 { low } else { mirrored };
                on_vectors!(simd, keys, 8, index_of, v => {
                    compare!(v: 0 7, 1 6, 2 5, 3 4, 0 2, 1 3, 4 6, 5 7, 0 1, 2 3, 4 5, 6 7);
                });
            }
            end += size;
        }
        // A stage that is already done changes nothing, so the last pass may repeat some.
        while step > 1 {
            step = step.div_ceil(8);
            let mut start = 0;
            while start < end.min(len) {
                for first in start..start + step {
                    on_vectors!(simd, keys, 8, |k| first + k * step, v => {
                        compare!(v: 0 4, 1 5, 2 6, 3 7, 0 2, 1 3, 4 6, 5 7, 0 1, 2 3, 4 5, 6 7);
                    });
                }
                start += 8 * step;
            }
        }
        size *= 2;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rng::Rng;
    use crate::simd::run;

    fn check<S: Simd>(simd: S, len: usize, n_values: usize) {
        let (mut rng, lanes) = (Rng::new(len as u64), S::i32s::LEN);
        let mut keys: Vec<_> = (0..MAX_LEN * lanes).map(|_| rng.below(n_values) as i32).collect();
        let list = |keys: &[i32], lane: usize| -> Vec<i32> {
            keys[lane..].iter().step_by(lanes).take(len).copied().collect()
        };
        let mut expected: Vec<_> = (0..lanes).map(|lane| list(&keys, lane)).collect();
        expected.iter_mut().for_each(|list| list.sort_unstable());
        sort_lanes(simd, &mut keys, len);
        assert!((0..lanes).map(|lane| list(&keys, lane)).eq(expected), "{len} keys");
    }

    #[test]
    fn every_length_sorts_in_every_lane() {
        for len in (8..=MAX_LEN).step_by(8).chain([4]) {
            for n_values in [2, 7, 1 << 30] {
                run!(simd => check(simd, len, n_values));
            }
        }
    }
}
