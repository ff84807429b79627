//! Keys in 32 bits, which settle nearly every comparison of a cell with a threshold.
//!
//! A *short key* keeps a value's sign, an exponent as wide as an `f32`'s and 20 bits of mantissa,
//! and says whether that lost anything. If a cell's short key differs from a threshold's, it orders
//! as the cell does. The two are equal only if both lost something, and the full keys then decide.

use fearless_simd::prelude::*;

use super::{Key, MISSING, Scale};
use crate::lanes::{halves, load};

pub(crate) type ShortKey = i32;

/// Every short key is below this.
pub(crate) const SHORT_LIMIT: ShortKey = 1 << 30;
/// These are below and above the short key of every value.
pub(crate) const SHORT_MISSING: [ShortKey; 2] = [-SHORT_LIMIT, SHORT_LIMIT - 1];

/// A categorical feature with up to this many keys has a bit for each in a short key.
pub(crate) const MASK_KEYS: usize = 29;

/// The short key of a level of such a feature. It is below all other short keys, and apart from its
/// sign has only its key's bit set. Missing has bit 0.
#[inline(always)]
pub(crate) fn level_bit(key: Key) -> ShortKey {
    ShortKey::MIN | 1 << (key as u32).min(MASK_KEYS as u32)
}

/// A key on [`Scale::Float`] that keeps the order of the keys on `scale`. A large integer loses
/// digits as a float, so its last bit is set, and it never counts as exact.
#[inline(always)]
pub(crate) fn on_float_scale(scale: Scale, key: Key) -> Key {
    match scale {
        Scale::Integer { .. } if key != MISSING => Scale::Float.key_of_float(key as f64) | 1,
        _ => key,
    }
}

/// The short keys of the cells from index `at` on, given their `keys` on [`Scale::Float`]. A short
/// key is a multiple of 4 if it is exact, and otherwise lies halfway between two of those.
#[inline(always)]
pub(crate) fn short_keys<S: Simd>(simd: S, keys: &[Key], at: usize) -> S::i32s {
    const LEAST: i32 = 896 << 20;
    const MOST: i32 = LEAST + (255 << 20);
    let keys = &keys[at..at + S::i32s::LEN];
    let (first, second): (S::i64s, S::i64s) = (load(simd, keys, 0), load(simd, keys, S::i64s::LEN));
    let [low, high] = halves::<S>(first.cast_unsigned(), second.cast_unsigned());
    let (high, is_round, zero) = (high.cast_signed(), low.simd_eq(0), S::i32s::splat(simd, 0));
    // This is the high half of the magnitude, which overflows only for a missing cell.
    let sign = high >> 31;
    let magnitude = (high ^ sign) - is_round.select(sign, zero);
    let is_within = magnitude.simd_gt(LEAST) & magnitude.simd_lt(MOST);
    let is_exact = is_round & (is_within | high.simd_eq(0));
    let short = ((magnitude.max(LEAST).min(MOST) - LEAST) << 2) + is_exact.select(zero, zero + 2);
    magnitude.simd_lt(0).select(zero + SHORT_MISSING[0], (short ^ sign) - sign)
}

/// A threshold's short key, given that of a cell with its value. An exact one is raised by 1, so
/// that it equals no cell's.
#[inline(always)]
pub(crate) fn as_threshold(short: ShortKey) -> ShortKey {
    short + ShortKey::from(short & 3 == 0)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn short_key(scale: Scale, key: Key) -> ShortKey {
        crate::simd::run!(simd => short_keys(simd, &[on_float_scale(scale, key); 16], 0)[0])
    }

    fn keys() -> impl Strategy<Value = Key> {
        let floats = prop_oneof![
            any::<f64>(),
            (-9..9).prop_map(f64::from),
            Just(2f64.powi(-127)),
            Just(2f64.powi(128))
        ];
        prop_oneof![
            floats.prop_map(|value| Scale::Float.key_of_float(value)),
            any::<Key>(),
            Just(Key::MAX)
        ]
    }

    proptest! {
        #![proptest_config(ProptestConfig::with_cases(20_000))]

        #[test]
        fn short_keys_that_differ_order_as_the_keys_do(threshold in keys(), other in keys(), step in -2..=2 as Key, bits in 0..40) {
            let threshold = threshold.max(MISSING + 1);
            for scale in [Scale::Float, Scale::Integer { origin: 0 }] {
                let limit = as_threshold(short_key(scale, threshold));
                prop_assert!(SHORT_MISSING[0] < limit && limit < SHORT_MISSING[1]);
                for key in [other, threshold.saturating_add(step << bits)] {
                    let short = short_key(scale, key);
                    prop_assert!(short == limit || (short > limit) == (key > threshold));
                }
            }
        }
    }
}
