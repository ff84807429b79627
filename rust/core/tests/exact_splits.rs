//! Every split that growth chooses is as good as the best that a plain sort and scan finds.

mod common;

use common::{Case, Table, cases, seeded};
use proptest::prelude::*;
use rfcv_core::data::{Scale, Target};
use rfcv_core::forest::Sample;
use rfcv_core::tree::{Child, Criterion};

/// A row, and its weight times how often it was drawn.
type Row = (usize, f64);

#[derive(Clone)]
struct Totals {
    weight: f64,
    /// Each class's weight, or the sums of y, y² and y ln y.
    sums: Vec<f64>,
}

impl Totals {
    fn of(table: &Table, rows: &[Row]) -> Self {
        let mut totals = Self { weight: 0.0, sums: vec![0.0; 12] };
        rows.iter().for_each(|&row| totals.add(table, row));
        totals
    }

    fn add(&mut self, table: &Table, (row, weight): Row) {
        self.weight += weight;
        match &table.dataset.outcomes().target {
            Target::Classes { codes, .. } => self.sums[codes[row] as usize] += weight,
            Target::Values(values) | Target::Several { values, .. } => {
                self.sums[0] += weight * values[row];
                self.sums[1] += weight * values[row] * values[row];
                self.sums[2] += weight * values[row] * values[row].max(1e-300).ln();
            }
        }
    }

    /// Impurity times weight.
    fn risk(&self, criterion: Criterion) -> f64 {
        let present = self.sums.iter().filter(|&&sum| sum > 1e-9);
        match criterion {
            Criterion::SquaredError => self.sums[1] - self.sums[0] * self.sums[0] / self.weight,
            // No cut may leave a side with only zeros.
            Criterion::Poisson if self.sums[0] < 1e-7 => f64::INFINITY,
            Criterion::Poisson => self.sums[2] - self.sums[0] * (self.sums[0] / self.weight).ln(),
            Criterion::Gini => present.map(|sum| sum * (1.0 - sum / self.weight)).sum(),
            Criterion::Entropy => present.map(|sum| -sum * (sum / self.weight).ln()).sum(),
        }
    }
}

fn lowest_risk(case: &Case, table: &Table, rows: &[Row]) -> Option<f64> {
    let mut risks = Vec::new();
    for (feature, missing) in
        (0..case.n_features).flat_map(|feature| [(feature, -1.0), (feature, 2.0)])
    {
        let value = |&(row, _): &Row| {
            Some(table.x[[row, feature]]).filter(|value| !value.is_nan()).unwrap_or(missing)
        };
        let mut sorted = rows.to_vec();
        sorted.sort_by(|a, b| value(a).total_cmp(&value(b)));
        let (mut left, mut right) = (Totals::of(table, &[]), Totals::of(table, rows));
        for n_left in 1..rows.len() {
            let (row, weight) = sorted[n_left - 1];
            left.add(table, (row, weight));
            right.add(table, (row, -weight));
            if value(&sorted[n_left - 1]) < value(&sorted[n_left])
                && n_left.min(rows.len() - n_left) >= case.min_samples_leaf
            {
                risks.push(left.risk(case.criterion) + right.risk(case.criterion));
            }
        }
    }
    risks.into_iter().filter(|risk| risk.is_finite()).reduce(f64::min)
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn every_split_is_the_best_and_no_leaf_could_split(case in cases()) {
        let (table, params) = (case.table(), case.settings(1).check().unwrap());
        let (forest, outcomes) = (table.fit(&params), table.dataset.outcomes());
        let tree = &forest.trees[0];
        let drawn = Sample::new(outcomes, None, &params).unwrap().drawn_rows(0);
        let copies = drawn.chunk_by(|a, b| a == b);
        let rows: Vec<Row> = copies.map(|copies| (copies[0] as usize, copies.len() as f64 * outcomes.weight(copies[0]))).collect();

        let mut pending = vec![(tree.root(), rows)];
        while let Some((node, rows)) = pending.pop() {
            let risk = |rows: &[Row]| Totals::of(&table, rows).risk(case.criterion);
            let best = lowest_risk(&case, &table, &rows);
            match node {
                Child::Leaf(leaf) => {
                    prop_assert_eq!(tree.leaves().n_rows(leaf) as usize, rows.len());
                    prop_assert!(best.is_none() || risk(&rows) < 1e-9);
                }
                Child::Split(split_node) => {
                    let split = tree.split(split_node);
                    let goes_right = |&(row, _): &Row| tree.goes_right(&split, Scale::Float.key_of_float(table.x[[row, split.feature]]));
                    let (right, left): (Vec<Row>, Vec<Row>) = rows.iter().copied().partition(goes_right);
                    prop_assert!(left.len().min(right.len()) >= case.min_samples_leaf);
                    let tolerance = if rows.len() > 64 { 1e-11 } else { 1e-6 } * risk(&rows) + 1e-9;
                    prop_assert!(risk(&left) + risk(&right) <= best.unwrap() + tolerance, "in a node of {} rows", rows.len());
                    pending.extend([(tree.child(split_node, false), left), (tree.child(split_node, true), right)]);
                }
            }
        }
    }
}
