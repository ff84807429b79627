//! A sum of floats that rounds nothing, and so does not depend on the order of its terms.

/// Each bin takes the terms of this many neighbouring exponents. A term then has at most 53 + 31
/// bits, which leaves room in 128 for more terms than a table has rows.
const BIN_WIDTH: usize = 32;
const N_BINS: usize = 2048 / BIN_WIDTH;

/// Terms are finite and not negative.
#[derive(Clone, Debug)]
pub(super) struct ExactSum([i128; N_BINS]);

impl ExactSum {
    pub const ZERO: Self = Self([0; N_BINS]);

    #[inline(always)]
    pub fn add(&mut self, term: f64) {
        let (bin, value) = split(term);
        self.0[bin] += value;
    }

    /// Takes out a term that was added, either to this sum or to one that it will be merged with.
    #[inline(always)]
    pub fn remove(&mut self, term: f64) {
        let (bin, value) = split(term);
        self.0[bin] -= value;
    }

    pub fn merge(&mut self, other: &Self) {
        self.0.iter_mut().zip(&other.0).for_each(|(bin, other)| *bin += other);
    }

    /// This sum divided by `whole`, even if either is too large for a float.
    pub fn ratio(&self, whole: &Self) -> f64 {
        let ((part, part_exponent), (whole, whole_exponent)) = (self.rounded(), whole.rounded());
        libm::scalbn(part / whole, part_exponent - whole_exponent)
    }

    /// The sum as a float and a power of two, in units of half the smallest float.
    fn rounded(&self) -> (f64, i32) {
        let top = self.0.iter().rposition(|&bin| bin != 0).unwrap_or(0);
        let step = (1u64 << BIN_WIDTH) as f64;
        let sum = self.0[..=top].iter().fold(0.0, |lower, &bin| lower / step + bin as f64);
        (sum, (top * BIN_WIDTH) as i32)
    }
}

/// A term's bin, and its value in that bin's units.
#[inline(always)]
fn split(term: f64) -> (usize, i128) {
    let bits = term.to_bits();
    let exponent = (bits >> 52) as usize & 0x7ff;
    let mantissa = bits & ((1 << 52) - 1) | u64::from(exponent > 0) << 52;
    (exponent / BIN_WIDTH, i128::from(mantissa) << (exponent.max(1) % BIN_WIDTH))
}

#[cfg(test)]
mod tests {
    use super::ExactSum;

    fn sum(terms: &[f64]) -> ExactSum {
        let mut sum = ExactSum::ZERO;
        terms.iter().for_each(|&term| sum.add(term));
        sum
    }

    #[test]
    fn a_term_of_any_size_outlasts_a_huge_one() {
        for small in [0.0, 5e-324, 3e-310, 1e-200, 0.1, 7e299] {
            let mut total = sum(&[1e300, small]);
            total.remove(1e300);
            assert_eq!(total.ratio(&sum(&[0.25, 0.75])), small);
        }
    }

    #[test]
    fn sums_beyond_the_largest_float_have_a_ratio() {
        assert_eq!(sum(&[f64::MAX; 8]).ratio(&sum(&[f64::MAX; 2])), 4.0);
        assert!(ExactSum::ZERO.ratio(&ExactSum::ZERO).is_nan());
    }
}
