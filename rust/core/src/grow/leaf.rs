//! Sums up a range of rows as a leaf.
//!
//! The figures do not depend on the order of the rows, so a node that was split further makes
//! the same leaf as one that never was.

use std::ops::Range;

use super::Training;
use super::pack::AHEAD;
use super::rows::{COUNT_BITS, COUNT_MASK};
use super::search::targets::scale_to;
use crate::simd;
use crate::tree::{ClassShare, LeafValue};

#[derive(Debug, Default)]
pub struct LeafMaker {
    /// Before each row: how many draws, and how many changes of class up to it. With these most
    /// leaves need no loop, whose end would be mispredicted.
    running: Vec<[u32; 2]>,
    by_class: Vec<(u32, u32)>,
    shares: Vec<ClassShare>,
}

impl LeafMaker {
    /// Takes the tags of all the tree's rows, and one more.
    #[inline(always)]
    pub fn start_tree(&mut self, tags: &[u32]) {
        let (mut draws, mut changes) = (0u32, 0);
        self.running.clear();
        self.running.push([0; 2]);
        self.running.extend(tags.windows(2).map(|pair| {
            draws += pair[0] & COUNT_MASK;
            changes += u32::from((pair[0] ^ pair[1]) >> COUNT_BITS != 0);
            [draws, changes]
        }));
    }

    /// The weight and the value of `range` of the tree's rows.
    #[inline(always)]
    pub fn leaf(
        &mut self,
        training: &Training<'_>,
        rows: &[u32],
        tags: &[u32],
        range: Range<usize>,
    ) -> (f64, LeafValue<'_>) {
        let [first, last, after] =
            [range.start, range.end - 1, range.end].map(|place| self.running[place]);
        if let (Some(values), Some(&ahead)) = (training.values(), rows.get(range.start + AHEAD)) {
            simd::prefetch(&values[ahead as usize]);
        }
        let (rows, tags) = (&rows[range.clone()], &tags[range]);
        let weights = rows.iter().zip(tags).map(|(&row, &tag)| training.weight(row, tag));
        let weight = match training.weights {
            None => f64::from(after[0] - first[0]),
            Some(_) if rows.len() == 1 => training.weight(rows[0], tags[0]),
            Some(_) => sum_in_any_order(weights.clone()),
        };
        let value = match training.values() {
            Some(values) if rows.len() == 1 => {
                LeafValue::Mean { mean: values[rows[0] as usize] + 0.0, variance: 0.0 }
            }
            Some(values) => mean_of(rows.iter().map(|&row| values[row as usize]), weights, weight),
            None if first[1] == last[1] => LeafValue::Pure(tags[0] >> COUNT_BITS),
            None => LeafValue::Mixed(self.shares(training, rows, tags, weight)),
        };
        (weight, value)
    }

    fn shares(
        &mut self,
        training: &Training<'_>,
        rows: &[u32],
        tags: &[u32],
        weight: f64,
    ) -> &[ClassShare] {
        self.shares.clear();
        if training.weights.is_none() && training.n_classes == 2 {
            let second = f64::from(
                tags.iter().map(|tag| (tag >> COUNT_BITS) * (tag & COUNT_MASK)).sum::<u32>(),
            );
            self.shares.extend(
                [(0, weight - second), (1, second)]
                    .map(|(class, part)| ClassShare { class, share: part / weight }),
            );
            return &self.shares;
        }
        self.by_class.clear();
        self.by_class.extend(tags.iter().copied().zip(rows.iter().copied()));
        self.by_class.sort_unstable_by_key(|(tag, _)| tag >> COUNT_BITS);
        let runs = self.by_class.chunk_by(|a, b| a.0 >> COUNT_BITS == b.0 >> COUNT_BITS);
        self.shares.extend(runs.map(|run| ClassShare {
            class: run[0].0 >> COUNT_BITS,
            share: sum_in_any_order(run.iter().map(|&(tag, row)| training.weight(row, tag)))
                / weight,
        }));
        &self.shares
    }
}

#[inline(always)]
fn mean_of(
    values: impl Iterator<Item = f64> + Clone,
    weights: impl Iterator<Item = f64> + Clone,
    weight: f64,
) -> LeafValue<'static> {
    let (low, high) = values
        .clone()
        .fold((f64::MAX, f64::MIN), |(low, high), value| (value.min(low), value.max(high)));
    if low == high {
        return LeafValue::Mean { mean: low + 0.0, variance: 0.0 };
    }
    let rows = values.zip(weights);
    let mean = (low
        + sum_in_any_order(rows.clone().map(|(value, weight)| weight * (value - low))) / weight)
        .min(high);
    let variance =
        sum_in_any_order(rows.map(|(value, weight)| weight * (value - mean) * (value - mean)))
            / weight;
    LeafValue::Mean { mean, variance }
}

/// Adds numbers that are not negative in fixed point, 62 bits below the largest.
#[inline(always)]
fn sum_in_any_order(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let scale = scale_to(terms.clone().fold(0.0, f64::max), 62);
    let total: u128 = terms.map(|term| (term * scale) as i64 as u128).sum();
    ((total >> 32) as i64 as f64 * 4_294_967_296.0 + f64::from(total as u32)) / scale
}
