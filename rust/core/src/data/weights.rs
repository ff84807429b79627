//! Row weights, restated so that their overall size has no effect on a model.

use super::Outcomes;

/// Weights are kept between `2^-EXPONENT` and `2^EXPONENT` where their range allows it. Their
/// products with squared targets are then normal numbers.
const EXPONENT: i32 = 330;
/// This is the least weight that the grower can scale up to a whole number. Lighter weights are
/// raised to it, which happens only below 10⁻³⁷⁹ of the heaviest.
const LIGHTEST: f64 = 1e-280;
const SMALLEST_FLOAT: f64 = f64::from_bits(1);

/// The weights of some rows of a table, as multiples of a unit.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct RelativeWeights {
    pub unit: f64,
    /// This has an entry for every row of the table, which is 0 for the rows that are not included.
    /// It is `None` if every row weighs one unit.
    multiples: Option<Vec<f64>>,
}

impl RelativeWeights {
    /// The sample weights of `rows`, which must all be positive.
    pub fn of(outcomes: &Outcomes, rows: impl Iterator<Item = u32> + Clone) -> Self {
        match &outcomes.weights {
            Some(weights) => Self::new(weights.len(), rows.map(|row| (row, weights[row as usize]))),
            None => Self { unit: 1.0, multiples: None },
        }
    }

    /// Takes rows, of a table of `n_rows`, each with its positive weight.
    ///
    /// Weights in the ratios of whole numbers become those numbers, whose sums are exact. Cuts
    /// that tie under weights 1 and 2 then also tie under 1.1 and 2.2.
    pub fn new(n_rows: usize, rows: impl Iterator<Item = (u32, f64)> + Clone) -> Self {
        /// The lightest row is tried as 1 unit, then 2, and so on up to this many.
        const MAX_UNITS: u32 = 16;
        let weights = rows.clone().map(|(_, weight)| weight);
        let range = WeightRange::of(weights.clone());
        if let Some(unit) = range.common_weight() {
            return Self { unit, multiples: None };
        }
        let in_units = |weight: f64, units: f64| weight / range.lightest * units;
        let units = (1..=MAX_UNITS)
            .map(f64::from)
            .find(|&units| weights.clone().all(|weight| is_whole(in_units(weight, units))));
        let lift = range.lift();
        let mut multiples = vec![0.0; n_rows];
        for (row, weight) in rows {
            multiples[row as usize] = units
                .map_or((weight * lift).max(LIGHTEST), |units| in_units(weight, units).round());
        }
        let unit = units.map_or(1.0 / lift, |units| (range.lightest / units).max(SMALLEST_FLOAT));
        Self { unit, multiples: Some(multiples) }
    }

    /// The same multiples, if the weights that they came from were themselves counted in `unit`s.
    pub fn in_units_of(self, unit: f64) -> Self {
        Self { unit: (self.unit * unit).max(SMALLEST_FLOAT), ..self }
    }

    pub fn multiples(&self) -> Option<&[f64]> {
        self.multiples.as_deref()
    }

    #[inline]
    pub fn of_row(&self, row: u32) -> f64 {
        self.multiples().map_or(1.0, |multiples| multiples[row as usize])
    }
}

/// Whether `ratio` is a whole number, allowing for rounding in the two weights that were divided.
fn is_whole(ratio: f64) -> bool {
    ratio <= f64::from(u32::MAX) && (ratio - ratio.round()).abs() <= 4.0 * f64::EPSILON * ratio
}

/// The extremes of some positive weights.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WeightRange {
    lightest: f64,
    heaviest: f64,
}

impl WeightRange {
    pub fn of(weights: impl Iterator<Item = f64>) -> Self {
        let (lightest, heaviest) = weights
            .fold((f64::MAX, 0.0), |(low, high), weight| (weight.min(low), weight.max(high)));
        Self { lightest, heaviest }
    }

    /// The weight of every row, if they are equal but for rounding.
    pub fn common_weight(self) -> Option<f64> {
        let ratio = self.heaviest / self.lightest;
        (is_whole(ratio) && ratio.round() == 1.0).then_some(self.lightest)
    }

    /// The power of two that raises tiny weights to where arithmetic on them keeps its digits.
    /// It is 1 for ordinary weights.
    pub fn lift(self) -> f64 {
        let wanted = (-EXPONENT).saturating_sub(libm::ilogb(self.lightest));
        let room = EXPONENT.saturating_sub(libm::ilogb(self.heaviest));
        libm::scalbn(1.0, wanted.min(room).max(0))
    }
}
