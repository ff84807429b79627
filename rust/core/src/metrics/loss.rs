//! Losses that each row has on its own. Their no-information rate is their mean over all
//! pairings of one row's truth with any row's prediction, found here without forming the pairs.

use super::regression::moments;
use super::{Probabilities, Regressed, Weights};
use crate::Result;

/// A loss of predicted probabilities.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum ProbabilityLoss {
    /// The squared error summed over the classes, and halved if there are two.
    Brier,
    /// Probabilities are clipped to the machine epsilon, which keeps it finite.
    #[strum(serialize = "log_loss")]
    Log,
}

impl ProbabilityLoss {
    #[inline]
    fn of(self, class: u32, row: &[f64]) -> f64 {
        match (self, row) {
            (Self::Brier, &[_, second]) => ValueLoss::Squared.of(f64::from(class), second),
            (Self::Brier, _) => {
                let error = |(code, &value)| ValueLoss::Squared.of(f64::from(code == class), value);
                (0..).zip(row).map(error).sum()
            }
            (Self::Log, _) => {
                -libm::log(row[class as usize].clamp(f64::EPSILON, 1.0 - f64::EPSILON))
            }
        }
    }

    pub(super) fn mean(self, truth: &[u32], probabilities: Probabilities, weights: Weights) -> f64 {
        weights.mean(|row| self.of(truth[row], probabilities.row(row)))
    }

    pub fn per_row(self, truth: &[u32], probabilities: Probabilities) -> Result<Vec<f64>> {
        Weights::new(None, probabilities.n_rows())?
            .ensure_codes(truth, probabilities.n_classes())?;
        let loss = |(row, &class)| self.of(class, probabilities.row(row));
        Ok(truth.iter().enumerate().map(loss).collect())
    }

    pub fn no_information(
        self,
        truth: &[u32],
        probabilities: Probabilities,
        weights: Weights,
    ) -> Result<f64> {
        weights.ensure_codes(truth, probabilities.n_classes())?;
        weights.ensure_rows(probabilities.n_rows(), "predictions")?;
        let shares = weights.shares(truth, probabilities.n_classes());
        let expected = |row: &[f64]| -> f64 {
            if self == Self::Brier && row.len() != 2 {
                let term = |(share, value): (&f64, &f64)| share + value * (value - 2.0 * share);
                return shares.iter().zip(row).map(term).sum();
            }
            (0..).zip(&shares).map(|(class, share)| share * self.of(class, row)).sum()
        };
        Ok(weights.mean(|row| expected(probabilities.row(row))))
    }
}

/// The no-information rate of misclassification.
pub fn no_information_error_rate(
    truth: &[u32],
    labels: &[u32],
    n_classes: usize,
    weights: Weights,
) -> Result<f64> {
    weights.ensure_codes(truth, n_classes)?;
    weights.ensure_codes(labels, n_classes)?;
    let shares = weights.shares(truth, n_classes);
    Ok(weights.mean(|row| 1.0 - shares[labels[row] as usize]))
}

/// A loss of predicted values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueLoss {
    Squared,
    Absolute,
}

impl ValueLoss {
    #[inline]
    pub(super) fn of(self, truth: f64, predicted: f64) -> f64 {
        let error = truth - predicted;
        match self {
            Self::Squared => error * error,
            Self::Absolute => error.abs(),
        }
    }

    pub fn per_row(self, rows: Regressed) -> Vec<f64> {
        rows.truth
            .iter()
            .zip(rows.predicted)
            .map(|(&truth, &value)| self.of(truth, value))
            .collect()
    }

    pub fn no_information(self, rows: Regressed) -> f64 {
        let Regressed { truth, predicted, weights } = rows;
        if self == Self::Squared {
            let (truth, predicted) = (moments(truth, weights), moments(predicted, weights));
            return truth.1 + predicted.1 + self.of(truth.0, predicted.0);
        }
        // A gap between neighbouring values adds its length once for each pair of a truth and a
        // prediction that lie on opposite sides of it.
        let share = |row| weights.of(row) / weights.total();
        let mut points: Vec<_> = (0..truth.len())
            .flat_map(|row| [(truth[row], share(row), 0.0), (predicted[row], 0.0, share(row))])
            .collect();
        points.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let (mut truths, mut predictions, mut sum) = (0.0, 0.0, 0.0);
        for (point, next) in points.iter().zip(points.iter().skip(1)) {
            truths += point.1;
            predictions += point.2;
            sum +=
                (next.0 - point.0) * (truths * (1.0 - predictions) + predictions * (1.0 - truths));
        }
        sum
    }
}
