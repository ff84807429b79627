//! Vector helpers that the kernels share. Their results are the same at every instruction level.

use fearless_simd::{i32x4, prelude::*, u8x16};

/// The number of lanes in the widest vector. Buffers are padded by this, so that kernels need no scalar tail.
pub const MAX_LANES: usize = 16;

/// The number of 32-bit lanes, for code that has a token but cannot name its type.
#[inline(always)]
pub fn lanes_of<S: Simd>(_: S) -> usize {
    S::i32s::LEN
}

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

/// Converts the low half of the lanes to floats if `half` is 0, and else the high half.
#[inline(always)]
pub fn to_floats<S: Simd>(simd: S, integers: S::i32s, half: usize) -> S::f64s {
    S::f64s::from_fn(simd, |lane| integers[half * S::f64s::LEN + lane].into())
}

/// The low and the high 32 bits of the lanes of two vectors.
#[inline(always)]
pub fn halves<S: Simd>(first: S::u64s, second: S::u64s) -> [S::u32s; 2] {
    let (even, odd) = first.bitcast::<S::u32s>().deinterleave(second.bitcast::<S::u32s>());
    if cfg!(target_endian = "little") { [even, odd] } else { [odd, even] }
}

/// Given four values for each lane, returns a vector of the first values, one of the second, and
/// so on. This takes far fewer instructions than filling the lanes one by one.
#[inline(always)]
pub fn transpose<S: Simd>(simd: S, quad_of: impl Fn(usize) -> i32x4<S>) -> [S::i32s; 4] {
    let lane = S::i32s::from_fn(simd, |lane| lane as i32);
    let mut stacked = [lane; 4];
    for (first, vector) in stacked.iter_mut().enumerate() {
        *vector = S::i32s::block_splat(quad_of(first));
        for block in 1..S::i32s::LEN / 4 {
            let quad = S::i32s::block_splat(quad_of(4 * block + first));
            *vector = (lane >> 2).simd_eq(block as i32).select(quad, *vector);
        }
    }
    // Within each four lanes, this swaps every other run of `$width` with the other vector's.
    macro_rules! exchange {
        ($one:expr, $other:expr, $width:literal) => {{
            let (is_first, one, other) = ((lane & $width).simd_eq(0), $one, $other);
            let raised = other.slide_within_blocks::<{ 4 - $width }>(other);
            (
                is_first.select(one, raised),
                is_first.select(one.slide_within_blocks::<$width>(one), other),
            )
        }};
    }
    let ((a, b), (c, d)) =
        (exchange!(stacked[0], stacked[1], 1), exchange!(stacked[2], stacked[3], 1));
    let ((a, c), (b, d)) = (exchange!(a, c, 2), exchange!(b, d, 2));
    [a, b, c, d]
}

/// Replaces each lane, which must be below 16, with that element of `table`, whose first is 0.
#[inline(always)]
pub fn look_up<S: Simd>(simd: S, table: &[u8; 16], indices: S::i32s) -> S::i32s {
    let table = S::u8s::block_splat(u8x16::load_array_ref(simd, table));
    table.swizzle_dyn_within_blocks(indices.bitcast::<S::u8s>()).bitcast()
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

/// The lowest and highest of the first `len` ranks.
#[inline(always)]
pub fn span<S: Simd>(simd: S, ranks: &[i32], len: usize) -> [i32; 2] {
    let first = S::i32s::splat(simd, ranks[0]);
    let whole = (len - 1) / S::i32s::LEN * S::i32s::LEN;
    span_with(
        simd,
        before(simd, whole, len).select(load(simd, ranks, whole), first),
        &ranks[..whole],
    )
}

/// As [`span`], for whole vectors.
#[inline(always)]
pub fn whole_span<S: Simd>(simd: S, ranks: &[i32]) -> [i32; 2] {
    span_with(simd, load(simd, ranks, 0), &ranks[S::i32s::LEN..])
}

#[inline(always)]
fn span_with<S: Simd>(simd: S, first: S::i32s, others: &[i32]) -> [i32; 2] {
    let (mut lowest, mut highest) = (first, first);
    for vector in others.chunks_exact(S::i32s::LEN) {
        let vector = S::i32s::from_slice(simd, vector);
        (lowest, highest) = (lowest.min(vector), highest.max(vector));
    }
    [lowest.reduce_min(), highest.reduce_max()]
}

/// The indices of the bits that are set, in ascending order.
#[inline(always)]
pub fn set_bits(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let index = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        index
    })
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
    fn transposing_gives_each_lane_its_own_four_values() {
        run!(simd => {
            let quad_of = |lane: usize| i32x4::from_fn(simd, |index| (10 * lane + index) as i32);
            for (index, vector) in (0..).zip(transpose(simd, quad_of)) {
                assert!((0..).zip(vector.as_slice()).all(|(lane, &found)| found == 10 * lane + index));
            }
        });
    }

    #[test]
    fn ln_agrees_with_libm() {
        for x in (-4000..4000).map(|step| 1.013f64.powi(step)).chain([1.0 + 1e-12, 1.0 - 1e-12]) {
            let found = run!(simd => ln(simd, splat(simd, x))[0]);
            assert!((found - libm::log(x)).abs() <= 1e-15 * libm::log(x).abs(), "ln {x}");
        }
    }
}
