//! Keys in 32 bits, which settle nearly every comparison of a cell with a threshold.
//!
//! A *short key* keeps a value's sign, an exponent as wide as an `f32`'s and 20 bits of mantissa,
//! and says whether that lost anything. If a cell's short key differs from a threshold's, it orders
//! as the cell does. The two are equal only if both lost something, and the full keys then decide.

use super::{Key, MISSING, Scale};

pub(crate) type ShortKey = i32;

/// Every short key is below this.
pub(crate) const SHORT_LIMIT: ShortKey = 1 << 30;
/// These are below and above the short key of every value.
pub(crate) const SHORT_MISSING: [ShortKey; 2] = [-SHORT_LIMIT, SHORT_LIMIT - 1];

/// The short key of a cell on [`Scale::Float`]. It is a multiple of 4 if it is exact, and otherwise
/// lies halfway between two of those.
#[inline(always)]
fn short_float(key: Key) -> ShortKey {
    const LEAST: i32 = 896 << 20;
    const MOST: i32 = LEAST + (255 << 20);
    let magnitude = key.wrapping_abs();
    let (high, low, sign) = ((magnitude >> 32) as i32, magnitude as i32, (key >> 32) as i32 >> 31);
    let is_inexact = ((high | low) != 0) & ((low != 0) | (high <= LEAST) | (high >= MOST));
    let short = 4 * (high.clamp(LEAST, MOST) - LEAST) + 2 * ShortKey::from(is_inexact);
    if high < 0 { SHORT_MISSING[0] } else { (short ^ sign) - sign }
}

#[inline(always)]
fn short_key(scale: Scale, key: Key) -> ShortKey {
    match scale {
        // A large integer loses digits as a float, so it never counts as exact.
        Scale::Integer { .. } if key != MISSING => {
            short_float(Scale::Float.key_of_float(key as f64)) | 2
        }
        _ => short_float(key),
    }
}

/// Writes the short key of each of `keys`.
#[inline(always)]
pub(crate) fn write_short_keys(scale: Scale, keys: &[Key], shorts: &mut [ShortKey]) {
    let cells = shorts.iter_mut().zip(keys);
    if scale == Scale::Float {
        for (short, &key) in cells {
            *short = short_float(key);
        }
    } else {
        for (short, &key) in cells {
            *short = short_key(scale, key);
        }
    }
}

/// The short key of a threshold. An exact one is raised by 1, so that it equals no cell's.
#[inline(always)]
pub(crate) fn short_threshold(scale: Scale, key: Key) -> ShortKey {
    let short = short_key(scale, key);
    short + ShortKey::from(short & 3 == 0)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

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
                let limit = short_threshold(scale, threshold);
                prop_assert!(SHORT_MISSING[0] < limit && limit < SHORT_MISSING[1]);
                for key in [other, threshold.saturating_add(step << bits)] {
                    let short = short_key(scale, key);
                    prop_assert!(short == limit || (short > limit) == (key > threshold));
                }
            }
        }
    }
}
