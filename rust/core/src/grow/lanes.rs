//! Vector helpers that the kernels share. Their results are the same at every instruction level.

use fearless_simd::prelude::*;

/// The number of lanes in the widest vector. Buffers are padded by this, so that kernels need no scalar tail.
pub const MAX_LANES: usize = 16;

#[inline(always)]
pub fn load<S: Simd, V: SimdBase<S>>(simd: S, values: &[V::Element], at: usize) -> V {
    V::from_slice(simd, &values[at..at + V::LEN])
}

#[inline(always)]
pub fn store<S: Simd, V: SimdBase<S>>(vector: V, values: &mut [V::Element], at: usize) {
    vector.store_slice(&mut values[at..at + V::LEN]);
}

#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f64) -> S::f64s {
    S::f64s::splat(simd, value)
}

/// Which lanes of a vector loaded at `at` lie before `end`.
#[inline(always)]
pub fn before<S: Simd>(simd: S, at: usize, end: usize) -> S::mask32s {
    S::i32s::from_fn(simd, |lane| lane as i32).simd_lt(end as i32 - at as i32)
}

/// Converts the low half of the lanes to floats if `half` is 0, and else the high half. No lane may
/// be negative.
#[inline(always)]
pub fn to_floats<S: Simd>(simd: S, integers: S::i32s, half: usize) -> S::f64s {
    let exponents = S::i32s::splat(simd, (ROUNDER.to_bits() >> 32) as i32);
    let words = if half == 0 { integers.zip_low(exponents) } else { integers.zip_high(exponents) };
    words.bitcast::<S::f64s>() - ROUNDER
}

/// Adds to each lane all the lanes before it, and `carry`.
#[inline(always)]
pub fn running_sums<S: Simd>(mut sums: S::f64s, carry: f64) -> S::f64s {
    sums += sums.shift_elements_right::<1>(0.0);
    if S::f64s::LEN > 2 {
        sums += sums.shift_elements_right::<2>(0.0);
    }
    if S::f64s::LEN > 4 {
        sums += sums.shift_elements_right::<4>(0.0);
    }
    sums + carry
}

/// Whether the first `len` ranks differ.
#[inline(always)]
pub fn varies<S: Simd>(simd: S, ranks: &[i32], len: usize) -> bool {
    let mut differs = S::mask32s::splat(simd, false);
    for at in (0..len).step_by(S::i32s::LEN) {
        differs |= before(simd, at, len) & load::<S, S::i32s>(simd, ranks, at).simd_ne(ranks[0]);
    }
    differs.any_true()
}

/// The lowest and highest of the first `len` ranks.
#[inline(always)]
pub fn span<S: Simd>(simd: S, ranks: &[i32], len: usize) -> [i32; 2] {
    let first = S::i32s::splat(simd, ranks[0]);
    let whole = (len - 1) / S::i32s::LEN * S::i32s::LEN;
    let tail = before(simd, whole, len).select(load(simd, ranks, whole), first);
    let (mut lowest, mut highest) = (tail, tail);
    for vector in ranks[..whole].chunks_exact(S::i32s::LEN) {
        let vector = S::i32s::from_slice(simd, vector);
        (lowest, highest) = (lowest.min(vector), highest.max(vector));
    }
    [lowest.reduce_min(), highest.reduce_max()]
}

/// Adding this to a float in `0..2^52` rounds it, and leaves the integer in the low bits.
pub const ROUNDER: f64 = (1u64 << 52) as f64;

/// The natural logarithm of positive normal numbers, from IEEE operations alone.
#[inline(always)]
pub fn ln<S: Simd>(simd: S, x: S::f64s) -> S::f64s {
    const MANTISSA: u64 = (1 << 52) - 1;
    // x = m * 2^e with m in [sqrt(1/2), sqrt(2)), and ln m = 2 atanh((m - 1) / (m + 1)).
    let low = std::f64::consts::FRAC_1_SQRT_2.to_bits();
    let bits = x.to_bits() + (1f64.to_bits() - low);
    let exponent = S::f64s::from_bits(bits >> 52 | ROUNDER.to_bits()) - (ROUNDER + 1023.0);
    let mantissa = S::f64s::from_bits((bits & MANTISSA) + low);
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    let fourth = square * square;
    let mut series = splat(simd, 0.0);
    for odd in [17.0, 13.0, 9.0, 5.0, 1.0] {
        series = series * fourth + (square * (2.0 / (odd + 2.0)) + 2.0 / odd);
    }
    exponent * std::f64::consts::LN_2 + ratio * series
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::simd::run;

    #[test]
    fn ln_agrees_with_libm() {
        for x in (-4000..4000).map(|step| 1.013f64.powi(step)).chain([1.0 + 1e-12, 1.0 - 1e-12]) {
            let found = run!(simd => ln(simd, splat(simd, x))[0]);
            assert!((found - libm::log(x)).abs() <= 1e-15 * libm::log(x).abs(), "ln {x}");
        }
    }
}
