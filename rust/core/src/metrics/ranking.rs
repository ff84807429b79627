//! Metrics of how well a class's probability ranks its rows above the others.

use std::cmp::Reverse;

use super::{Probabilities, Score, Undefined, Weights};
use crate::data::{Key, Scale, float_of};
use crate::{Result, ensure};

/// The weights of the positive and negative rows whose probability is at least `threshold`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cut {
    pub threshold: f64,
    pub true_positives: f64,
    pub false_positives: f64,
}

/// A cut at each distinct probability of `class`, highest first.
pub fn threshold_curve(
    truth: &[u32],
    probabilities: Probabilities,
    weights: Weights,
    class: u32,
) -> Result<Vec<Cut>> {
    weights.ensure_codes(truth, probabilities.n_classes())?;
    weights.ensure_rows(probabilities.n_rows(), "predictions")?;
    ensure!((class as usize) < probabilities.n_classes(), "pos_label is not one of the classes");
    ensure!(probabilities.are_finite(), "{}", Undefined::NotFinite);
    let mut cuts = Vec::new();
    sweep(truth, probabilities, weights, class, |cut| {
        cuts.push(Cut {
            true_positives: weights.as_given(cut.true_positives),
            false_positives: weights.as_given(cut.false_positives),
            ..cut
        })
    });
    Ok(cuts)
}

/// The areas under one class's ROC and precision-recall curves.
pub(super) struct Areas {
    pub roc: Score,
    pub precision: Score,
}

impl Areas {
    pub fn new(truth: &[u32], probabilities: Probabilities, weights: Weights, class: u32) -> Self {
        // Weights are scaled so that the class weighs about 1, and products neither overflow nor
        // vanish. The scale is a power of two, so nothing is rounded.
        let in_class = |(row, &code)| weights.of(row) * f64::from(code == class);
        let class_weight: f64 =
            if weights.are_equal() { 1.0 } else { truth.iter().enumerate().map(in_class).sum() };
        let scale = libm::scalbn(1.0, -libm::ilogb(class_weight.max(f64::MIN_POSITIVE)));
        let (mut roc, mut precision, mut last) = (0.0, 0.0, Cut::default());
        sweep(truth, probabilities, weights, class, |cut| {
            let (hits, alarms) = (cut.true_positives, cut.false_positives);
            roc += (alarms - last.false_positives) * ((hits + last.true_positives) * scale);
            precision += (hits - last.true_positives) * (hits / (hits + alarms));
            last = cut;
        });
        let (positives, negatives) = (last.true_positives, last.false_positives);
        let both = positives > 0.0 && negatives > 0.0;
        let roc = (roc / (2.0 * positives * scale * negatives)).min(1.0);
        let precision = (precision / positives).min(1.0);
        Self {
            roc: if both { Ok(roc) } else { Err(Undefined::OneClass) },
            precision: if positives > 0.0 { Ok(precision) } else { Err(Undefined::NoPositives) },
        }
    }
}

fn sweep(
    truth: &[u32],
    probabilities: Probabilities,
    weights: Weights,
    class: u32,
    visit: impl FnMut(Cut),
) {
    let keys = probabilities.column(class as usize).map(|value| Scale::Float.key_of_float(value));
    let is_positive = truth.iter().map(|&code| code == class);
    // Without weights the sort moves bare keys, which is twice as fast.
    if weights.are_equal() {
        sweep_entries(keys.collect(), is_positive, |&key| key, |_| 1.0, visit);
    } else {
        let entries = keys.enumerate().map(|(row, key)| (key, weights.of(row))).collect();
        sweep_entries(entries, is_positive, |&(key, _)| key, |&(_, weight)| weight, visit);
    }
}

/// Sorts the positive and the negative rows separately, and then merges them, so that the sort need
/// not move class labels.
fn sweep_entries<T>(
    mut entries: Vec<T>,
    is_positive: impl Iterator<Item = bool>,
    key: impl Fn(&T) -> Key,
    weight: impl Fn(&T) -> f64,
    mut visit: impl FnMut(Cut),
) {
    let mut n_positives = 0;
    for (row, is_positive) in is_positive.enumerate() {
        entries.swap(n_positives, row);
        n_positives += usize::from(is_positive);
    }
    let (positives, negatives) = entries.split_at_mut(n_positives);
    positives.sort_unstable_by_key(|entry| Reverse(key(entry)));
    negatives.sort_unstable_by_key(|entry| Reverse(key(entry)));

    let (mut positives, mut negatives) = (positives.iter().peekable(), negatives.iter().peekable());
    let mut cut = Cut::default();
    while let Some(highest) =
        positives.peek().map(|entry| key(entry)).max(negatives.peek().map(|entry| key(entry)))
    {
        while let Some(entry) = positives.next_if(|entry| key(entry) == highest) {
            cut.true_positives += weight(entry);
        }
        while let Some(entry) = negatives.next_if(|entry| key(entry) == highest) {
            cut.false_positives += weight(entry);
        }
        cut.threshold = float_of(highest);
        visit(cut);
    }
}
