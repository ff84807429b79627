//! Fixed-point arithmetic, in which a sum does not depend on the order of its terms.

/// The power of two that brings `magnitude` into `2^(bits - 1)..2^bits`.
///
/// Multiplying by a power of two rounds nothing, so whole numbers that tie still tie.
#[inline(always)]
pub fn scale_to(magnitude: f64, bits: u32) -> f64 {
    let exponent = (magnitude.to_bits() >> 52) as u32;
    f64::from_bits(u64::from((2045 + bits - exponent).min(2046)) << 52)
}

/// Adds numbers that are not negative, each truncated 62 bits below the largest of them.
#[inline(always)]
pub fn sum_in_any_order(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let scale = scale_to(terms.clone().fold(0.0, f64::max), 62);
    let total: u128 = terms.map(|term| (term * scale) as i64 as u128).sum();
    ((total >> 32) as i64 as f64 * 4_294_967_296.0 + f64::from(total as u32)) / scale
}
