use crate::data::WeightRange;
use crate::{Result, ensure};

/// The weights of some rows: 1 each, unless given. They are counted in a unit that makes equal
/// weights the same as none, and keeps the digits of tiny ones.
#[derive(Clone, Copy, Debug)]
pub struct Weights<'a> {
    /// `None` if every row weighs one unit.
    given: Option<&'a [f64]>,
    unit: f64,
    /// The factor that converts a given weight to units.
    lift: f64,
    n_rows: usize,
    total: f64,
}

impl<'a> Weights<'a> {
    /// Given weights must be positive; leave out the rows that have none.
    pub fn new(given: Option<&'a [f64]>, n_rows: usize) -> Result<Self> {
        let equal = Self { given: None, unit: 1.0, lift: 1.0, n_rows, total: n_rows as f64 };
        let Some(given) = given else { return Ok(equal) };
        ensure!(given.len() == n_rows, "there are {} weights for {n_rows} rows", given.len());
        let total = sum(n_rows, |row| if given[row] > 0.0 { given[row] } else { f64::NAN });
        ensure!(total.is_finite(), "the weights of scored rows must be positive and finite");
        let range = WeightRange::of(given.iter().copied());
        Ok(match (range.common_weight(), range.lift()) {
            (Some(unit), _) => Self { unit, ..equal },
            (None, lift) => {
                Self { given: Some(given), unit: 1.0 / lift, lift, n_rows, total: total * lift }
            }
        })
    }

    pub(super) fn are_equal(&self) -> bool {
        self.given.is_none()
    }

    /// Turns a sum of these weights back into the terms that they were given in.
    pub(super) fn as_given(&self, units: f64) -> f64 {
        units * self.unit
    }

    pub(super) fn total(&self) -> f64 {
        self.total
    }

    #[inline]
    pub(super) fn of(&self, row: usize) -> f64 {
        self.given.map_or(1.0, |given| given[row] * self.lift)
    }

    /// The weighted mean of a term per row.
    #[inline]
    pub(super) fn mean(&self, term: impl Fn(usize) -> f64) -> f64 {
        let sum = match self.given {
            Some(given) => sum(self.n_rows, |row| given[row] * self.lift * term(row)),
            None => sum(self.n_rows, term),
        };
        sum / self.total
    }

    /// Each class's share of the weight. The codes must be below `n_classes`.
    pub(super) fn shares(&self, codes: &[u32], n_classes: usize) -> Vec<f64> {
        let mut totals = vec![0.0; n_classes];
        for (row, &code) in codes.iter().enumerate() {
            totals[code as usize] += self.of(row);
        }
        totals.into_iter().map(|weight| weight / self.total).collect()
    }

    pub(super) fn ensure_rows(&self, n_rows: usize, what: &str) -> Result<()> {
        ensure!(n_rows == self.n_rows, "there are {n_rows} {what} for {} rows", self.n_rows);
        Ok(())
    }

    pub(super) fn ensure_codes(&self, codes: &[u32], n_classes: usize) -> Result<()> {
        self.ensure_rows(codes.len(), "labels")?;
        let largest = codes.iter().fold(0, |largest, &code| code.max(largest));
        ensure!((largest as usize) < n_classes, "class {largest} is not one of {n_classes}");
        Ok(())
    }
}

/// Adds the terms in several running sums, so that no addition waits for the one before. The order
/// is fixed, so the result is the same on every machine.
#[inline]
fn sum(n_terms: usize, term: impl Fn(usize) -> f64) -> f64 {
    const LANES: usize = 4;
    let mut lanes = [0.0; LANES];
    for block in 0..n_terms / LANES {
        for (lane, sum) in lanes.iter_mut().enumerate() {
            *sum += term(block * LANES + lane);
        }
    }
    let rest = (n_terms - n_terms % LANES..n_terms).map(term);
    lanes.into_iter().chain(rest).sum()
}
