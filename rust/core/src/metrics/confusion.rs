//! Metrics of predicted labels.

use foldhash::HashMap;

use super::{LabelMetric, Score, Undefined, Weights};
use crate::Result;

/// One class's weight on the diagonal of the confusion matrix, and off it in its row and column.
#[derive(Clone, Copy, Debug, Default)]
struct Tally {
    hit: f64,
    missed: f64,
    mistaken: f64,
}

impl Tally {
    fn actual(&self) -> f64 {
        self.hit + self.missed
    }

    fn predicted(&self) -> f64 {
        self.hit + self.mistaken
    }

    fn precision(&self) -> Score {
        ratio(self.hit, self.predicted(), Undefined::NoPredictedPositives)
    }

    fn recall(&self) -> Score {
        ratio(self.hit, self.actual(), Undefined::NoPositives)
    }

    fn f1(&self) -> Score {
        ratio(2.0 * self.hit, self.actual() + self.predicted(), Undefined::NoPositives)
    }
}

fn ratio(part: f64, whole: f64, otherwise: Undefined) -> Score {
    if whole > 0.0 { Ok(part / whole) } else { Err(otherwise) }
}

/// All that any label metric needs of the confusion matrix, in memory linear in the classes.
pub(super) struct Confusion(Vec<Tally>);

impl Confusion {
    pub fn new(truth: &[u32], labels: &[u32], n_classes: usize, weights: Weights) -> Self {
        // Indexed by whether the label is right, since a branch on that would be mispredicted.
        let mut actual = vec![[0.0; 2]; n_classes];
        let mut predicted = vec![[0.0; 2]; n_classes];
        for (row, (&class, &label)) in truth.iter().zip(labels).enumerate() {
            let (right, weight) = (usize::from(class == label), weights.of(row));
            actual[class as usize][right] += weight;
            predicted[label as usize][right] += weight;
        }
        let tally =
            |([missed, hit], [mistaken, _]): ([f64; 2], [f64; 2])| Tally { hit, missed, mistaken };
        Self(actual.into_iter().zip(predicted).map(tally).collect())
    }

    pub fn score(&self, metric: LabelMetric, positive: Option<u32>) -> Score {
        let positive =
            positive.map(|class| &self.0[class as usize]).ok_or(Undefined::NoPositiveClass);
        match metric {
            LabelMetric::Accuracy => Ok(self.sum(|tally| tally.hit) / self.sum(Tally::actual)),
            LabelMetric::BalancedAccuracy => {
                Ok(mean(self.0.iter().filter_map(|tally| tally.recall().ok())))
            }
            LabelMetric::Precision => positive?.precision(),
            LabelMetric::Recall => positive?.recall(),
            LabelMetric::F1 => positive?.f1(),
            LabelMetric::PrecisionMacro => Ok(self.macro_mean(Tally::precision)),
            LabelMetric::RecallMacro => Ok(self.macro_mean(Tally::recall)),
            LabelMetric::F1Macro => Ok(self.macro_mean(Tally::f1)),
            LabelMetric::PrecisionWeighted => Ok(self.weighted_mean(Tally::precision)),
            LabelMetric::RecallWeighted => Ok(self.weighted_mean(Tally::recall)),
            LabelMetric::F1Weighted => Ok(self.weighted_mean(Tally::f1)),
            LabelMetric::Mcc => self.mcc(),
            LabelMetric::Kappa => {
                let expected = self.disagreement(Tally::actual, Tally::predicted);
                ratio(expected - self.error_rate(), expected, Undefined::OneClass)
            }
        }
    }

    fn sum(&self, term: impl Fn(&Tally) -> f64) -> f64 {
        self.0.iter().map(term).sum()
    }

    fn error_rate(&self) -> f64 {
        self.sum(|tally| tally.missed) / self.sum(Tally::actual)
    }

    /// The mean over the classes that occur or are predicted, in which an undefined term is 0.
    fn macro_mean(&self, term: fn(&Tally) -> Score) -> f64 {
        let seen = self.0.iter().filter(|tally| tally.actual() + tally.predicted() > 0.0);
        mean(seen.map(|tally| term(tally).unwrap_or(0.0)))
    }

    /// The mean over the classes, each counted by its weight, in which an undefined term is 0.
    fn weighted_mean(&self, term: fn(&Tally) -> Score) -> f64 {
        self.sum(|tally| tally.actual() * term(tally).unwrap_or(0.0)) / self.sum(Tally::actual)
    }

    /// The chance that two classes differ, if they are drawn independently from two margins of the
    /// confusion matrix. It is exactly 0 if both margins hold only the same class. It is computed
    /// from shares, so that no weights make it overflow.
    fn disagreement(&self, first: fn(&Tally) -> f64, second: fn(&Tally) -> f64) -> f64 {
        let totals = (self.sum(first), self.sum(second));
        self.sum(|tally| first(tally) / totals.0 * ((totals.1 - second(tally)) / totals.1))
    }

    fn mcc(&self) -> Score {
        let actual = self.disagreement(Tally::actual, Tally::actual);
        let predicted = self.disagreement(Tally::predicted, Tally::predicted);
        if actual == 0.0 {
            return Err(Undefined::OneClass);
        }
        if predicted == 0.0 {
            return Ok(0.0);
        }
        let covariance = self.disagreement(Tally::actual, Tally::predicted) - self.error_rate();
        // The product of two tiny shares would vanish.
        let larger = actual.max(predicted);
        Ok((covariance / larger / (actual.min(predicted) / larger).sqrt()).clamp(-1.0, 1.0))
    }
}

fn mean(terms: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = terms.fold((0.0, 0.0), |(sum, count), term| (sum + term, count + 1.0));
    sum / count
}

/// The weight of the rows of class `truth` that were predicted as `label`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cell {
    pub truth: u32,
    pub label: u32,
    pub weight: f64,
}

/// The confusion matrix, row by row. Past 100 classes, its empty cells are left out.
pub fn confusion_cells(
    truth: &[u32],
    labels: &[u32],
    n_classes: usize,
    weights: Weights,
) -> Result<Vec<Cell>> {
    const MOST_CLASSES_IN_FULL: usize = 100;
    weights.ensure_codes(truth, n_classes)?;
    weights.ensure_codes(labels, n_classes)?;
    let pairs = truth.iter().copied().zip(labels.iter().copied()).enumerate();
    if n_classes <= MOST_CLASSES_IN_FULL {
        let side = n_classes as u32;
        let empty = |index| Cell { truth: index / side, label: index % side, weight: 0.0 };
        let mut cells: Vec<_> = (0..side * side).map(empty).collect();
        for (row, (class, label)) in pairs {
            cells[(class * side + label) as usize].weight += weights.as_given(weights.of(row));
        }
        return Ok(cells);
    }
    let mut filled = HashMap::<_, f64>::default();
    for (row, pair) in pairs {
        *filled.entry(pair).or_default() += weights.as_given(weights.of(row));
    }
    let mut cells: Vec<_> =
        filled.into_iter().map(|((truth, label), weight)| Cell { truth, label, weight }).collect();
    cells.sort_unstable_by_key(|cell| (cell.truth, cell.label));
    Ok(cells)
}
