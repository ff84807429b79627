//! A classifier's predictions, and the way from them to each metric.

use std::borrow::Cow;
use std::cell::LazyCell;

use super::confusion::Confusion;
use super::ranking::Areas;
use super::{ProbabilityLoss, Score, Undefined, Weights};
use crate::{Result, ensure};

/// A metric of a classifier. The names of `Label` and `Loss` metrics parse as their own types.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Metric {
    #[strum(disabled)]
    Label(LabelMetric),
    #[strum(disabled)]
    Loss(ProbabilityLoss),
    /// With more than two classes, this is the mean of each class against the rest.
    RocAuc,
    /// As `RocAuc`, with each class counted by its weight.
    RocAucWeighted,
    /// This scores the positive class. If none is named, it is the mean of each class against the
    /// rest.
    AveragePrecision,
}

/// A metric of predicted labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum LabelMetric {
    Accuracy,
    BalancedAccuracy,
    Precision,
    Recall,
    F1,
    PrecisionMacro,
    RecallMacro,
    F1Macro,
    PrecisionWeighted,
    RecallWeighted,
    F1Weighted,
    Mcc,
    Kappa,
}

/// A rule for two classes: predict `class` if its probability is at least `probability`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Threshold {
    pub class: u32,
    pub probability: f64,
}

/// A probability for each row and class, row by row.
#[derive(Clone, Copy, Debug)]
pub struct Probabilities<'a> {
    values: &'a [f64],
    n_classes: usize,
}

impl<'a> Probabilities<'a> {
    pub fn new(values: &'a [f64], n_classes: usize) -> Result<Self> {
        ensure!(
            n_classes > 0 && values.len().is_multiple_of(n_classes),
            "{} probabilities do not make rows of {n_classes} classes",
            values.len()
        );
        Ok(Self { values, n_classes })
    }

    pub fn n_rows(&self) -> usize {
        self.values.len() / self.n_classes
    }

    pub fn n_classes(&self) -> usize {
        self.n_classes
    }

    #[inline]
    pub(super) fn row(&self, row: usize) -> &'a [f64] {
        &self.values[row * self.n_classes..][..self.n_classes]
    }

    pub(super) fn column(&self, class: usize) -> impl Iterator<Item = f64> {
        self.values.chunks_exact(self.n_classes).map(move |row| row[class])
    }

    pub(super) fn are_finite(&self) -> bool {
        self.values.iter().fold(true, |finite, value| finite & value.is_finite())
    }

    /// Each row's predicted class: by the threshold, or else the first of the most probable.
    pub fn labels(&self, threshold: Option<Threshold>) -> Result<Vec<u32>> {
        let Some(Threshold { class, probability }) = threshold else {
            let rows = self.values.chunks_exact(self.n_classes);
            return Ok(rows.map(|row| majority(row.iter().copied()) as u32).collect());
        };
        ensure!(self.n_classes == 2 && class < 2, "threshold needs exactly two classes");
        let reached = self.column(class as usize).map(|value| value >= probability);
        Ok(reached.map(|reached| class ^ u32::from(!reached)).collect())
    }
}

/// The index of the class with the most weight, votes or probability. The first wins a tie.
#[inline(always)]
pub fn majority(mut weights: impl Iterator<Item = f64>) -> usize {
    let (mut best, mut highest) = (0, weights.next().unwrap_or(0.0));
    for (class, weight) in (1..).zip(weights) {
        best = std::hint::select_unpredictable(weight > highest, class, best);
        highest = highest.max(weight);
    }
    best
}

/// True classes beside what a model predicted for them.
#[derive(Clone, Copy, Debug)]
pub struct Classified<'a> {
    pub truth: &'a [u32],
    pub n_classes: usize,
    pub weights: Weights<'a>,
    pub probabilities: Option<Probabilities<'a>>,
    /// The model's own labels; without them, labels follow from the probabilities.
    pub labels: Option<&'a [u32]>,
    pub threshold: Option<Threshold>,
    pub positive: Option<u32>,
}

impl Classified<'_> {
    /// All label metrics share one pass over the rows, and both ranking metrics one sort.
    pub fn score(&self, metrics: &[Metric]) -> Result<Vec<Score>> {
        self.check()?;
        if self.truth.is_empty() {
            return Ok(vec![Err(Undefined::NoRows); metrics.len()]);
        }
        let probabilities = LazyCell::new(|| match self.probabilities {
            Some(probabilities) if probabilities.are_finite() => Ok(probabilities),
            Some(_) => Err(Undefined::NotFinite),
            None => Err(Undefined::NoProbabilities),
        });
        let confusion = LazyCell::new(|| {
            let labels = match self.labels {
                Some(labels) => Cow::Borrowed(labels),
                None => (*probabilities)?.labels(self.threshold).expect("checked above").into(),
            };
            Ok(Confusion::new(self.truth, &labels, self.n_classes, self.weights))
        });
        // With two classes, each ranks the rows in the reverse of the other's order.
        let ranked = match self.n_classes {
            2 => vec![self.positive.unwrap_or(1)],
            n_classes => (0..n_classes as u32).collect(),
        };
        let areas = LazyCell::new(|| {
            let probabilities = (*probabilities)?;
            let of = |&class| Areas::new(self.truth, probabilities, self.weights, class);
            Ok(ranked.iter().map(of).collect::<Vec<_>>())
        });
        let mean_area = |pick: fn(&Areas) -> Score| -> Score {
            let areas = areas.as_ref().map_err(|&reason| reason)?;
            let sum = areas.iter().map(pick).sum::<Score>();
            let sum = if areas.len() > 2 { sum.or(Err(Undefined::AbsentClass)) } else { sum };
            Ok(sum? / areas.len() as f64)
        };
        let score = |metric: &Metric| match (*metric, self.positive) {
            (Metric::Label(metric), positive) => {
                confusion.as_ref().map_err(|&reason| reason)?.score(metric, positive)
            }
            (Metric::Loss(loss), _) => Ok(loss.mean(self.truth, (*probabilities)?, self.weights)),
            (Metric::RocAucWeighted, _) if self.n_classes > 2 => {
                let areas = areas.as_ref().map_err(|&reason| reason)?;
                let shares = self.weights.shares(self.truth, self.n_classes);
                let present = areas.iter().zip(shares).filter(|&(_, share)| share > 0.0);
                present.map(|(areas, share)| Ok(areas.roc? * share)).sum()
            }
            (Metric::RocAuc | Metric::RocAucWeighted, _) => mean_area(|areas| areas.roc),
            (Metric::AveragePrecision, None) if self.n_classes == 2 => {
                Err(Undefined::NoPositiveClass)
            }
            (Metric::AveragePrecision, Some(class)) if self.n_classes > 2 => {
                areas.as_ref().map_err(|&reason| reason)?[class as usize].precision
            }
            (Metric::AveragePrecision, _) => mean_area(|areas| areas.precision),
        };
        Ok(metrics.iter().map(score).collect())
    }

    fn check(&self) -> Result<()> {
        let n_classes = self.n_classes;
        self.weights.ensure_codes(self.truth, n_classes)?;
        if let Some(labels) = self.labels {
            self.weights.ensure_codes(labels, n_classes)?;
        }
        if let Some(probabilities) = self.probabilities {
            self.weights.ensure_rows(probabilities.n_rows(), "predictions")?;
            ensure!(
                probabilities.n_classes == n_classes,
                "there are {} probabilities a row for {n_classes} classes",
                probabilities.n_classes
            );
        }
        ensure!(
            self.threshold.is_none_or(|threshold| n_classes == 2 && threshold.class < 2),
            "threshold needs exactly two classes"
        );
        ensure!(
            self.positive.is_none_or(|class| (class as usize) < n_classes),
            "pos_label is not one of the {n_classes} classes"
        );
        Ok(())
    }
}
