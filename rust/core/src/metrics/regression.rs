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
    /// The mean absolute error as a share of the target.
    Mape,
    PoissonDeviance,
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
            ValueMetric::Mape if self.truth.contains(&0.0) => Err(Undefined::ZeroTarget),
            ValueMetric::Mape => {
                self.mean_of(|truth, predicted| ((truth - predicted) / truth).abs())
            }
            ValueMetric::PoissonDeviance if !self.are_rates() => Err(Undefined::NotARate),
            ValueMetric::PoissonDeviance => Ok(2.0 * self.mean_of(poisson_divergence)?),
        };
        metrics.iter().map(score).collect()
    }

    #[inline]
    fn mean_loss(&self, loss: ValueLoss) -> Score {
        self.mean_of(|truth, predicted| loss.of(truth, predicted))
    }

    fn are_rates(&self) -> bool {
        let mut rows = self.truth.iter().zip(self.predicted);
        !rows.any(|(&truth, &predicted)| {
            truth.min(predicted) < 0.0 || (truth > 0.0 && predicted == 0.0)
        })
    }

    #[inline]
    fn mean_of(&self, loss: impl Fn(f64, f64) -> f64) -> Score {
        let mean = self.weights.mean(|row| loss(self.truth[row], self.predicted[row]));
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

/// Half the Poisson deviance of a count from its predicted rate.
pub(crate) fn poisson_divergence(count: f64, rate: f64) -> f64 {
    if count > 0.0 { (count * libm::log(count / rate) + (rate - count)).max(0.0) } else { rate }
}

/// Returns the mean and variance. The first value is subtracted from all, so that a large offset
/// costs no precision and equal values have a variance of exactly 0.
pub(super) fn moments(values: &[f64], weights: Weights) -> (f64, f64) {
    let origin = values.first().copied().unwrap_or(f64::NAN);
    let mean = weights.mean(|row| values[row] - origin);
    let variance = weights.mean(|row| ValueLoss::Squared.of(values[row] - origin, mean));
    (origin + mean, variance)
}
