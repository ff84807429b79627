//! Metrics of predicted values.

use std::cell::LazyCell;

use super::{Score, Undefined, ValueLoss, Weights};
use crate::Result;

/// A metric of a regressor.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum ValueMetric {
    Rmse,
    Mse,
    Mae,
    R2,
}

/// True values beside what a model predicted for them.
#[derive(Clone, Copy, Debug)]
pub struct Regressed<'a> {
    pub(super) truth: &'a [f64],
    pub(super) predicted: &'a [f64],
    pub(super) weights: Weights<'a>,
}

impl<'a> Regressed<'a> {
    pub fn new(truth: &'a [f64], predicted: &'a [f64], weights: Weights<'a>) -> Result<Self> {
        weights.ensure_rows(truth.len(), "targets")?;
        weights.ensure_rows(predicted.len(), "predictions")?;
        Ok(Self { truth, predicted, weights })
    }

    pub fn score(&self, metrics: &[ValueMetric]) -> Vec<Score> {
        let mse = LazyCell::new(|| self.mean_loss(ValueLoss::Squared));
        let score = |metric: &ValueMetric| match metric {
            ValueMetric::Rmse => Ok((*mse)?.sqrt()),
            ValueMetric::Mse => *mse,
            ValueMetric::Mae => self.mean_loss(ValueLoss::Absolute),
            ValueMetric::R2 => Ok(1.0 - (*mse)? / self.truth_variance()?),
        };
        metrics.iter().map(score).collect()
    }

    #[inline]
    fn mean_loss(&self, loss: ValueLoss) -> Score {
        let mean = self.weights.mean(|row| loss.of(self.truth[row], self.predicted[row]));
        match self.truth {
            [] => Err(Undefined::NoRows),
            _ if mean.is_finite() => Ok(mean),
            _ => Err(Undefined::NotFinite),
        }
    }

    fn truth_variance(&self) -> Score {
        let (_, variance) = moments(self.truth, self.weights);
        match self.truth {
            [_] => Err(Undefined::OneRow),
            _ if variance > 0.0 => Ok(variance),
            _ => Err(Undefined::ConstantTarget),
        }
    }
}

/// Returns the mean and variance. The first value is subtracted from all, so that a large offset
/// costs no precision and equal values have a variance of exactly 0.
pub(super) fn moments(values: &[f64], weights: Weights) -> (f64, f64) {
    let origin = values.first().copied().unwrap_or(f64::NAN);
    let mean = weights.mean(|row| values[row] - origin);
    let variance = weights.mean(|row| ValueLoss::Squared.of(values[row] - origin, mean));
    (origin + mean, variance)
}
