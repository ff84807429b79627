//! How much an importance owes to the rows that happened to be at hand.
//!
//! An importance is a mean over cases. In a shuffle, a case is a row that has taken a cell from a
//! donor row, so it depends on two rows. The rows are dealt into random parts, and each part is
//! credited with every case that depends on one of its rows.
//!
//! The parts are independent, and the spread of their credits gives the standard error. This is the
//! grouped jackknife of a U-statistic, to first order.

use crate::rng::Rng;

/// Deals `n_units` rows, or groups of rows, evenly into `n_parts`, and returns each one's part.
pub(super) fn deal(n_units: usize, n_parts: usize, seed: u64) -> Vec<u8> {
    /// No tree and no repeat has this random stream.
    const PARTS: u64 = u64::MAX - 1;
    let mut parts: Vec<u8> = (0..n_parts as u8).cycle().take(n_units).collect();
    Rng::new(seed).stream(PARTS).shuffle(&mut parts);
    parts
}

/// `credits` is what each part's cases add to the importance, and may be empty if that is nothing.
/// `sizes` is the weight of each part's cases.
pub(super) fn standard_error(credits: &[f64], sizes: &[f64]) -> f64 {
    let (total, size): (f64, f64) = (credits.iter().sum(), sizes.iter().sum());
    let excesses = credits.iter().zip(sizes).map(|(credit, own)| credit - total * (own / size));
    let n_parts = sizes.len() as f64;
    norm(excesses) * (n_parts / (n_parts - 1.0)).sqrt()
}

/// `hypot` adds squares without forming them, and a squared error may be too large to square.
pub(super) fn norm(values: impl Iterator<Item = f64>) -> f64 {
    values.fold(0.0, libm::hypot)
}
